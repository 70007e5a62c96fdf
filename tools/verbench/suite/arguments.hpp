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
  benchmark_arguments link;  ///< The host or --loopback, the device and the memory.
  std::string token_file;
  std::vector<std::string> gpu_flags;  ///< Those for this side's memory, as they were given.
  /// For rows that ask for a GPU of any vendor, if `gpu_flags` is empty.
  std::string gpu_vendor = "{vendor}";
  std::optional<error> lack_of_gpu;  ///< Why there is no such vendor.
  std::uint32_t rounds = 1;
  std::optional<std::string> json_path;
  std::optional<std::string> junit_path;
  std::optional<std::string> baseline_path;
  results::criteria criteria;

  /// As if --json had named `path`, with the same checks.
  void write_json_to(const std::string& path);

  [[nodiscard]] bool uses_gpu(const planned_row& row) const;
  [[nodiscard]] bool peer_uses_gpu(const planned_row& row) const;
  /// Throws if no row would use a flag that chooses memory.
  void check_memory_flags(const plan& rows) const;

  /// A row's whole command line.
  [[nodiscard]] std::vector<std::string> command_for(const planned_row& row) const;

 private:
  [[nodiscard]] std::vector<std::string> memory_flags_for(const planned_row& row) const;
};

/// The placeholders before a device is opened. Those that depend on the device expand to
/// themselves.
placeholders static_placeholders(const arguments& args);

/// Prints the help if it is asked for. Throws `error` on bad usage.
arguments parse_arguments(std::span<char*> argv);

}  // namespace verbench::tools::suite
