#include <verbench/error.hpp>

#include "verbench/subcommands.hpp"

int verbench::tools::assembly(std::span<char*> /*arguments*/) {
  detail::unsupported("verbench asm is not in this build");
}
