#pragma once

#include <stop_token>

#include <verbench/os/wait.hpp>

#include "check/arguments.hpp"
#include "check/observation.hpp"

namespace verbench::tools::check {

/// Looks at the host, and returns before `args.time_limit` has passed since `began`. This process
/// calls no driver itself, so that a driver which hangs or crashes is only a finding.
observation observe(const arguments& args, deadline began, const std::stop_token& stop);

}  // namespace verbench::tools::check
