#pragma once
// Hot loops as text, in the compiler's order, with the source lines on the right.

#include <string>

#include "asm/hot_loop.hpp"
#include "asm/sources.hpp"

namespace verbench::tools::inspect {

std::string listing_of(const hot_loop& loop, sources& files);

/// Instructions that do the same job share a row, and the marks between are those of `diff -y`.
std::string side_by_side(const hot_loop& left, const hot_loop& right, sources& files);

}  // namespace verbench::tools::inspect
