#pragma once
// The command line of verbench tune.

#include <chrono>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/kernel/compiled_variant.hpp>

#include "bench/arguments.hpp"
#include "tune/goal.hpp"

namespace verbench::tools::tune {

inline constexpr std::string_view program_name = "verbench tune";
inline constexpr double least_budget_s = 1;
inline constexpr double most_budget_s = 3600;

struct arguments {
  std::optional<goal_kind> goal;  ///< Empty on the server.
  std::string_view test;          ///< The benchmark program.
  std::chrono::duration<double> budget{30};
  std::optional<std::filesystem::path> json_path;
  benchmark_arguments benchmark;           ///< The flags, as that benchmark would parse them.
  std::vector<std::string> words;          ///< The flags as typed, without the knobs and the size.
  std::vector<compiled_variant> variants;  ///< Of every benchmark.
};

/// Throws `error` on bad usage.
arguments parse_arguments(std::span<char*> words);

}  // namespace verbench::tools::tune
