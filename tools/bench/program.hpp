#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <verbench/kernel/compiled_variant.hpp>

#include "bench/program_set.hpp"

namespace verbench::tools {

/// The variants of one program, the default one first. Only slice.cpp.in compiles their loops.
template <program_set Program>
std::vector<compiled_variant> slice();

/// The `main` of a benchmark program. The first of `variants` is the default.
int run_program(std::string_view name, variant_list variants, std::span<char*> argv,
                test_mode mode = test_mode::plain) noexcept;

}  // namespace verbench::tools
