#pragma once
// The text of `options::device` and `options::peer_device`.

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>

namespace verbench::detail {

/// "mlx5_0", or "mlx5_0:1" for one of its ports.
struct port_name {
  std::string device;
  std::optional<std::uint32_t> number{};

  static port_name from(std::string_view text) {
    const std::size_t colon = text.rfind(':');
    if (colon == std::string_view::npos) return {std::string(text)};
    std::uint32_t number = 0;
    const char* const end = text.data() + text.size();
    const auto [stop, problem] = std::from_chars(text.data() + colon + 1, end, number);
    if (problem != std::errc{} || stop != end || colon == 0 || number < 1 || number > 255) {
      throw_usage(fmt::format("'{}' names no port", to_printable(text)),
                  "write DEVICE or DEVICE:PORT, as in mlx5_0:1");
    }
    return {std::string(text.substr(0, colon)), number};
  }

  [[nodiscard]] bool matches(std::string_view other, std::uint32_t port) const {
    return device == other && number.value_or(port) == port;
  }
};

/// Whether `text` is "all", a list with commas, or "^" and the NICs to leave out.
constexpr bool names_many_devices(std::string_view text) {
  return text == "all" || text.starts_with('^') || text.find(',') != std::string_view::npos;
}

struct device_list {
  static constexpr std::size_t max_names = 64;

  std::vector<port_name> names;
  bool excludes = true;  ///< The list stands for every port but those of `names`.

  /// Empty text allows every port.
  explicit device_list(std::string_view text) {
    if (text.empty() || text == "all") return;
    excludes = text.starts_with('^');
    for (std::size_t begin = excludes ? 1 : 0, end = 0; begin <= text.size(); begin = end + 1) {
      end = std::min(text.find(',', begin), text.size());
      if (begin == end) {
        throw_usage(fmt::format("the list of devices '{}' has an empty name", to_printable(text)),
                    "write it as mlx5_0,mlx5_1");
      }
      add(port_name::from(text.substr(begin, end - begin)));
    }
  }

  [[nodiscard]] bool allows(std::string_view device, std::uint32_t port) const {
    const auto is_it = [&](const port_name& each) { return each.matches(device, port); };
    return std::ranges::any_of(names, is_it) != excludes;
  }

  [[nodiscard]] bool allows_a_port_of(std::string_view device) const {
    const auto is_it = [&](const port_name& each) {
      return each.device == device && !(excludes && each.number);
    };
    return std::ranges::any_of(names, is_it) != excludes;
  }

 private:
  void add(const port_name& next) {
    if (names.size() == max_names)
      throw_usage(fmt::format("a list of devices has at most {} names", max_names));
    for (const port_name& earlier : names) {
      if (earlier.matches(next.device, next.number.value_or(earlier.number.value_or(0))))
        throw_usage(fmt::format("the list of devices has '{}' twice", to_printable(next.device)));
    }
    names.push_back(next);
  }
};

}  // namespace verbench::detail
