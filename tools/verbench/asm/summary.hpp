#pragma once
// Hot loops in figures.

#include <span>
#include <string>

#include "asm/hot_loop.hpp"
#include "asm/instantiation.hpp"
#include "asm/sources.hpp"

namespace verbench::tools::inspect {

/// A row for each cycle, and the totals.
std::string summary_of(const hot_loop& loop, sources& files);

/// A row of totals for each loop.
std::string table_of(std::span<const instantiation> asked, std::span<const hot_loop> loops);

}  // namespace verbench::tools::inspect
