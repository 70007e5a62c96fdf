#pragma once
// Expands one [[test]] of a suite file into rows.

#include <chrono>
#include <vector>

#include "suite/plan.hpp"
#include "suite/toml_reader.hpp"

namespace verbench::tools::suite {

/// Returns a row for each combination of the entry's lists, and throws if that is over `max_count`.
/// A benchmark's options are checked by its own command-line parser.
std::vector<planned_row> expand(const toml::table& entry, const placeholders& run_values,
                                std::chrono::seconds suite_timeout, std::size_t max_count);

std::string network_from(const field& given);
std::chrono::seconds timeout_from(const field& given, std::chrono::seconds otherwise);

}  // namespace verbench::tools::suite
