#pragma once
// From one [[test]] of a suite file to its rows.

#include <chrono>
#include <vector>

#include "suite/plan.hpp"
#include "suite/toml_reader.hpp"

namespace verbench::tools::suite {

/// A row for each combination of the entry's lists, of which there may be `room`. Each benchmark's
/// options are checked as its command line would be.
std::vector<planned_row> expand(const toml::table& entry, const placeholders& run_values,
                                std::chrono::seconds suite_timeout, std::size_t room);

std::string network_from(const field& given);
std::chrono::seconds timeout_from(const field& given, std::chrono::seconds otherwise);

}  // namespace verbench::tools::suite
