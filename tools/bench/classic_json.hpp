#pragma once

#include <string>

#include <verbench/measure/result.hpp>

#include "bench/arguments.hpp"

namespace verbench::tools {

/// What --out_json writes: one row, with perftest's keys, one to a line.
std::string classic_json(const result& run, const row& done, const output_options& shown);

}  // namespace verbench::tools
