#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "check/expectations.hpp"

namespace verbench::tools::check {

enum class exit_style : std::uint8_t { verbench, node_problem_detector, nagios };

struct arguments {
  expectations wanted{};
  std::vector<port_id> only{};  ///< Empty for all of the host's ports.
  bool skips_gpus = false;
  std::chrono::milliseconds watch{2500};
  std::chrono::milliseconds time_limit{};
  std::optional<std::string> state_file{};  ///< Empty if nothing is kept between checks.
  std::optional<std::string> save{};
  std::optional<std::string> json{};
  std::optional<std::string> prometheus{};
  std::string help{};  ///< Set if it was asked for.

  /// With the number 0, whether any port of the device is checked.
  [[nodiscard]] bool checks(const port_id& port) const;
  /// Those that -d, --require or a table of the expectations file says must exist.
  [[nodiscard]] std::vector<port_id> required() const;
  /// Whether the device or one of its ports is required or mixed.
  [[nodiscard]] bool names(const std::string& device) const;
};

/// Throws a usage `error`.
arguments read_arguments(std::span<char*> argv);

// These work even on a command line that has mistakes.
exit_style exit_style_in(std::span<char*> argv);
std::optional<std::string> json_path_in(std::span<char*> argv);

}  // namespace verbench::tools::check
