#pragma once

#include <string>

#include <verbench/measure/result.hpp>

#include "bench/arguments.hpp"

namespace verbench::tools {

/// The text of --out_json: one row, with perftest's keys, one key on each line.
std::string classic_json(const result& run, const row& done, const output_options& shown);

}  // namespace verbench::tools
