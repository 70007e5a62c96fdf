#pragma once
// Counts of a hot loop's instructions, branches and calls.

#include <span>
#include <string>

#include "asm/hot_loop.hpp"
#include "asm/instantiation.hpp"
#include "asm/source_files.hpp"

namespace verbench::tools::assembly {

/// A row for each nested loop, and the totals.
std::string summary_of(const hot_loop& loop, source_cache& files);

/// A row of totals for each loop.
std::string table_of(std::span<const instantiation> choices, std::span<const hot_loop> loops);

}  // namespace verbench::tools::assembly
