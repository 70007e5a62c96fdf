#pragma once
// Hot loops as text, in the compiler's order, with the source lines on the right.

#include <string>

#include "asm/hot_loop.hpp"
#include "asm/source_files.hpp"

namespace verbench::tools::assembly {

std::string listing_of(const hot_loop& loop, source_cache& files);

/// Instructions that do the same job share a row, and the marks are those of `diff -y`.
std::string side_by_side(const hot_loop& left, const hot_loop& right, source_cache& files);

}  // namespace verbench::tools::assembly
