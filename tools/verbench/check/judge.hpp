#pragma once
// Turns what a check has seen into findings and a verdict. It uses no device.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "check/arguments.hpp"
#include "check/observation.hpp"

namespace verbench::tools::check {

/// From best to worst. A finding that is `ok` is a note.
enum class verdict : std::uint8_t { ok, unknown, bad };

struct finding {
  verdict weight = verdict::ok;
  std::string_view topic;  ///< One word of a fixed set, for programs.
  std::string subject;     ///< The port or device as the output names it. Empty for the host.
  port_id port;
  std::string cause;
  std::string remedy;
};

/// The worst first, and a cause before its effects.
std::vector<finding> judge(const observation& seen, const arguments& args);

verdict verdict_of(std::span<const finding> findings);

/// The counter of flaps, or else of errors, that rose most. Empty if the port has none.
std::optional<counter_rise> largest_rise(const observed_port& port, bool of_flaps);

}  // namespace verbench::tools::check
