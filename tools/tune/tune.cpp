#include <verbench/error.hpp>

#include "verbench/subcommands.hpp"

int verbench::tools::tune(std::span<char*> /*arguments*/) {
  detail::unsupported("verbench tune is not in this build");
}
