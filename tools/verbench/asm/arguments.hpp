#pragma once
// The command line of verbench asm.

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "asm/build.hpp"
#include "asm/instantiation.hpp"

namespace verbench::tools::inspect {

struct request {
  enum class kind : std::uint8_t { help, listing, table, source };

  kind wants = kind::listing;
  std::vector<instantiation> loops;
  std::vector<toolchain> toolchains;  ///< In a listing, one for each loop. Otherwise one for all.
  std::string source_file;
  std::chrono::seconds limit{300};
  std::string help;
};

/// Throws `error` on bad usage.
request read_request(std::span<char*> arguments);

}  // namespace verbench::tools::inspect
