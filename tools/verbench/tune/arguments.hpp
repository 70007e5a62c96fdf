#pragma once
// What the command line of verbench tune asks for.

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/kernel/compiled_variant.hpp>

#include "bench/arguments.hpp"

namespace verbench::tools::tuning {

inline constexpr std::string_view program_name = "verbench tune";

enum class goal : std::uint8_t { rate, bandwidth, latency };

struct order {
  std::optional<goal> aim;  ///< Empty on the far side.
  std::string_view test;    ///< The benchmark program.
  std::chrono::duration<double> budget{30};
  benchmark_arguments asked;               ///< As that program would read the same flags.
  std::vector<std::string> words;          ///< Those flags, but for the knobs and the size.
  std::vector<compiled_variant> variants;  ///< Of every test.
};

/// Throws `error` on bad usage.
order read_order(std::span<char*> arguments);

}  // namespace verbench::tools::tuning
