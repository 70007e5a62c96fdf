#pragma once
// The TOML file of --expect and --save.

#include <string>

#include "check/expectations.hpp"
#include "check/observation.hpp"

namespace verbench::tools::check {

/// Throws a usage `error` that has the line and the cause of a mistake.
expectations read_expectations(const std::string& path);

/// The text of a file that holds other hosts to what this one has. `given` is what it passed.
std::string expectations_from(const observation& seen, const expectations& given);

}  // namespace verbench::tools::check
