#pragma once
// The command line of verbench asm.

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "asm/build.hpp"
#include "asm/instantiation.hpp"

namespace verbench::tools::assembly {

struct arguments {
  enum class kind : std::uint8_t { help, listing, table, source };

  kind wants = kind::listing;
  std::vector<instantiation> loops;
  std::vector<toolchain> toolchains;  ///< In a listing, one for each loop. Otherwise one for all.
  std::string source_file;
  std::chrono::seconds limit{300};
  std::string help;
};

/// Throws `error` on bad usage.
arguments parse_arguments(std::span<char*> words);

}  // namespace verbench::tools::assembly
