#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include <verbench/measure/result.hpp>

namespace verbench {

/// What a caller may ask for. Whatever is left empty takes perftest's default, lowered to fit the
/// devices. Messages name an option by the flag shown beside it.
struct options {
  using number = std::optional<std::uint64_t>;

  // What to measure. The client's word counts.
  number size{};                 ///< -s, in bytes
  bool all_sizes = false;        ///< -a
  number iterations{};           ///< -n
  number duration_s{};           ///< -D
  number queue_pairs{};          ///< -q
  bool data_validation = false;  ///< --data_validation
  bool bidirectional = false;    ///< -b

  // How to do it. A server takes the client's values where it has none of its own.
  number tx_depth{};               ///< -t
  number rx_depth{};               ///< -r
  number post_list{};              ///< -l
  number signal_interval{};        ///< -Q
  number inline_size{};            ///< -I
  number outstanding_reads{};      ///< -o
  number mtu{};                    ///< -m
  bool use_old_post_send = false;  ///< --use_old_post_send
  number timeout_s{};              ///< --timeout

  // Local to one side.
  std::string device{};   ///< -d
  number device_port{};   ///< -i
  number gid_index{};     ///< -x
  number control_port{};  ///< -p
  number max_memory{};    ///< --max_memory, in bytes
  std::stop_token stop{};

  // Called on the caller's thread, and never inside a timed loop.
  std::function<void(std::uint16_t port)> on_listening{};
  std::function<void(const result&)> on_connected{};
  std::function<void(const result&, const row&)> on_row{};
  std::function<void(std::string_view)> on_notice{};
};

namespace detail {

inline constexpr std::uint16_t default_control_port = 18515;
inline constexpr std::uint64_t default_timeout_s = 10;
inline constexpr std::uint64_t default_server_memory = std::uint64_t{8} << 30;
inline constexpr std::uint32_t atomic_bytes = 8;

inline std::uint16_t control_port_of(const options& given) {
  return static_cast<std::uint16_t>(given.control_port.value_or(default_control_port));
}

inline void notify(const options& given, std::string_view text) {
  if (given.on_notice) given.on_notice(text);
}

// Who does what.
constexpr role other(role side) { return side == role::client ? role::server : role::client; }

constexpr bool sends(variant_id variant, role side, bool bidirectional) {
  return side == role::client || bidirectional || is_ping_pong(variant);
}

constexpr bool is_target(variant_id variant, role side, bool bidirectional) {
  return sends(variant, other(side), bidirectional);
}

}  // namespace detail
}  // namespace verbench
