#pragma once

#include <span>
#include <string_view>

#include <verbench/kernel/compiled_variant.hpp>

namespace verbench::tools {

/// The `main` of a benchmark program. The first of `variants` is the default.
int run_program(std::string_view name, variant_list variants, std::span<char*> argv) noexcept;

}  // namespace verbench::tools
