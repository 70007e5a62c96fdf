#pragma once
// What a host should have. Each flag here is also a key of the expectations file.

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "check/observation.hpp"
#include "check/traits.hpp"
#include "common/command_line.hpp"

namespace verbench::tools::check {

inline constexpr std::uint64_t max_ports = 256;
inline constexpr std::chrono::seconds longest_window{7 * 24 * 3600};
inline constexpr std::uint64_t unlimited_memlock = ~std::uint64_t{0};

enum class loopback_memory : std::uint8_t { none, host, cuda, rocm };

std::string_view name(loopback_memory memory);

/// By the keys of their traits.
using levels = std::map<std::string_view, level>;

struct port_expectations {
  port_id name;
  levels own;
};

struct expectations {
  std::optional<std::uint64_t> ports{};  ///< Not counting those that are unused or mixed.
  std::vector<port_id> required{};
  std::vector<port_id> unused{};
  std::vector<port_id> mixed{};
  levels common{};  ///< For every port that is not mixed.
  std::vector<port_expectations> by_port{};
  std::optional<std::uint64_t> gpus{};
  std::optional<std::uint64_t> memlock_bytes{};
  std::uint64_t max_flaps = 0;
  std::optional<std::uint64_t> max_errors{};  ///< The default depends on the counter.
  std::chrono::seconds window{900};
  loopback_memory loopback = loopback_memory::host;

  /// A port's own expectation wins over its device's, and that over the common one.
  [[nodiscard]] std::optional<level> of(const port_id& port, const trait& property) const;
};

bool is_among(const port_id& port, std::span<const port_id> names);

/// From "mlx5_0,mlx4_0:2". A PCI address, if it is allowed, stands as the name of a device.
std::vector<port_id> read_port_ids(const flag_value& given, bool allows_pci_address = false);

/// The flags that set `wanted`, which must outlive them.
std::vector<flag> expectation_flags(expectations& wanted);
std::vector<flag> trait_flags(levels& wanted);

}  // namespace verbench::tools::check
