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

/// The variants of verbench mix, RC first.
std::vector<compiled_variant> mix_slice();

/// The `main` of a benchmark program. The first of `variants` is the default. A subcommand's `argv`
/// starts at its own name, and `whole_argv` at the program's.
int run_program(std::string_view name, variant_list variants, std::span<char*> argv,
                test_mode mode = test_mode::plain, char** whole_argv = nullptr) noexcept;

}  // namespace verbench::tools
