#pragma once
// Recognises the notices in which a run with a GPU says where each side's messages are.

#include <optional>
#include <string_view>

#include <verbench/measure/result.hpp>

namespace verbench::tools::results {

struct memory_notice {
  std::optional<role> side;  ///< Empty for the side that gave the notice.
  memory_kind kind;
  std::string_view gpu{};  ///< Its number, if it has one.
  std::string_view allocation{};
};

/// `line` may start with a program's name.
inline std::optional<memory_notice> read_memory_notice(std::string_view line) {
  const auto after = [&](std::string_view lead,
                         std::optional<role> side) -> std::optional<memory_notice> {
    const std::size_t at = line.find(lead);
    if (at == std::string_view::npos) return std::nullopt;
    const std::string_view place = line.substr(at + lead.size());
    if (place.starts_with("in host memory")) return memory_notice{side, memory_kind::host};
    if (place.starts_with("on device memory")) return memory_notice{side, memory_kind::device};
    constexpr std::string_view cuda = "on CUDA GPU ";
    constexpr std::string_view rocm = "on ROCm GPU ";
    if (!place.starts_with(cuda) && !place.starts_with(rocm)) return std::nullopt;
    const std::string_view number = place.substr(cuda.size());
    memory_notice found{side, place.starts_with(cuda) ? memory_kind::cuda : memory_kind::rocm,
                        number.substr(0, number.find_first_of(" ,"))};
    // As in "(NAME, ADDRESS, managed memory)".
    if (const std::size_t end = place.find(" memory), "); end != std::string_view::npos) {
      const std::size_t start = place.rfind(',', end) + 2;
      if (start < end) found.allocation = place.substr(start, end - start);
    }
    return found;
  };
  if (const auto own = after(" bytes of GPU buffer ", std::nullopt)) return own;
  if (const auto client = after("the client's messages are ", role::client)) return client;
  return after("the server's messages are ", role::server);
}

}  // namespace verbench::tools::results
