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

inline constexpr std::string_view default_remote_shell =
    "ssh -o BatchMode=yes -o ConnectTimeout=20";
inline constexpr std::size_t max_suites = 16;

struct arguments {
  enum class action : std::uint8_t { run, list, print, agent, help };

  action wanted = action::run;
  std::vector<std::string> suites;
  std::vector<std::string> only;
  placeholders settings;  ///< Of --set.
  bool allow_changes = false;
  std::optional<std::string> remote_shell;
  std::string peer_device;
  options::number peer_port;
  benchmark_arguments link;  ///< The host or --loopback, the device and the memory.
  std::string token_file;
  std::vector<std::string> gpu_flags;  ///< Those for this side's memory, as they were given.
  /// For rows that ask for a GPU of any vendor, if `gpu_flags` is empty.
  std::string gpu_vendor = "{vendor}";
  std::optional<error> lack_of_gpu;  ///< Why there is no such vendor.
  std::uint32_t rounds = 1;
  std::optional<std::string> json_path;
  std::optional<std::string> junit_path;
  std::optional<std::string> prometheus_path;
  std::optional<std::string> baseline_path;
  results::criteria criteria;

  /// As if --json had named `path`, with the same checks.
  void write_json_to(const std::string& path);

  [[nodiscard]] bool uses_gpu(const planned_row& row) const;
  [[nodiscard]] bool peer_uses_gpu(const planned_row& row) const;
  /// Throws or gives a notice if a flag would apply to no row, or if rows lack --allow-changes.
  void check_against(const plan& rows) const;

  /// The context before a device is opened.
  [[nodiscard]] plan_context static_context() const;
  /// -d and -i for a program on the server.
  [[nodiscard]] std::vector<std::string> peer_port_flags() const;

  /// A row's whole command line.
  [[nodiscard]] std::vector<std::string> command_for(const planned_row& row) const;

 private:
  void check_memory_flags(const plan& rows) const;
  [[nodiscard]] std::vector<std::string> memory_flags_for(const planned_row& row) const;
};

/// Prints the help if it is asked for. Throws `error` on bad usage.
arguments parse_arguments(std::span<char*> argv);

}  // namespace verbench::tools::suite
