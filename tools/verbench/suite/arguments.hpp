#pragma once
// What the command line of verbench suite asks for.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/arguments.hpp"
#include "results/comparison/compare.hpp"
#include "suite/plan.hpp"

namespace verbench::tools::suites {

inline constexpr std::string_view program_name = "verbench suite";

struct order {
  enum class action : std::uint8_t { run, list, print, help };

  action wanted = action::run;
  std::string help;
  std::string suite;
  benchmark_arguments
      link;  ///< The host or --loopback, and the device, as a benchmark would have them.
  std::string token_file;
  std::uint32_t rounds = 1;
  std::optional<std::string> json_path;
  std::optional<std::string> junit_path;
  std::optional<std::string> baseline_path;
  comparing::criteria criteria;

  /// A row's whole command line.
  [[nodiscard]] std::vector<std::string> command_for(const planned_row& row) const;
};

/// Those that only the device can tell stand for themselves.
placeholders placeholders_before_the_run(const order& given);

/// Throws `error` on bad usage.
order read_order(std::span<char*> arguments);

}  // namespace verbench::tools::suites
