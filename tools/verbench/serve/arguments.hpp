#pragma once
// What the command line of verbench serve allows, and to whom.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <verbench/config/options.hpp>

namespace verbench::tools::serving {

inline constexpr std::string_view program_name = "verbench serve";

struct terms {
  options own;  ///< With the caps on memory and time.
  std::uint64_t max_queue_pairs = 1024;
  std::optional<std::string> help;  ///< To print in place of serving.

  /// Throws if a client asks for more than the caps allow, as far as that can be told beforehand.
  void vet(const options& wanted) const;
};

/// Throws `error` on bad usage.
terms read_terms(std::span<char*> arguments);

}  // namespace verbench::tools::serving
