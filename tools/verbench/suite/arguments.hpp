#pragma once
// The command line of verbench suite.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/arguments.hpp"
#include "results/comparison/compare.hpp"
#include "suite/plan.hpp"

namespace verbench::tools::suite {

inline constexpr std::string_view program_name = "verbench suite";

struct arguments {
  enum class action : std::uint8_t { run, list, print, help };

  action wanted = action::run;
  std::string suite;
  benchmark_arguments link;  ///< The host or --loopback, and the device.
  std::string token_file;
  std::uint32_t rounds = 1;
  std::optional<std::string> json_path;
  std::optional<std::string> junit_path;
  std::optional<std::string> baseline_path;
  results::criteria criteria;

  /// As if --json had named `path`, with the same checks.
  void write_json_to(const std::string& path);

  /// A row's whole command line.
  [[nodiscard]] std::vector<std::string> command_for(const planned_row& row) const;
};

/// The placeholders before a device is opened. Those that depend on the device expand to
/// themselves.
placeholders static_placeholders(const arguments& args);

/// Prints the help if it is asked for. Throws `error` on bad usage.
arguments parse_arguments(std::span<char*> argv);

}  // namespace verbench::tools::suite
