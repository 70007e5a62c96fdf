#pragma once

#include <cstdint>
#include <functional>
#include <memory_resource>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/measure/result.hpp>
#include <verbench/verbs/address.hpp>
#include <verbench/verbs/ethernet.hpp>

namespace verbench {

// These values travel in the control protocol: append, never renumber.
enum class rate_unit : std::uint8_t { gigabits, mebibytes, messages };
enum class rate_limiter : std::uint8_t { software, static_rate, packet_pacing };

/// A cap on what each sender sends in a second.
struct rate_cap {
  double value = 0;                          ///< --rate_limit
  rate_unit unit = rate_unit::gigabits;      ///< --rate_units
  rate_limiter by = rate_limiter::software;  ///< --rate_limit_type

  [[nodiscard]] double messages_per_s(std::uint32_t size) const {
    if (unit == rate_unit::messages) return value;
    return value * (unit == rate_unit::gigabits ? 1e9 / 8 : 1 << 20) / size;
  }

  friend bool operator==(const rate_cap&, const rate_cap&) = default;
};

enum class link_layer : std::uint8_t { infiniband, ethernet };

/// What a caller may ask for. Whatever is left empty takes perftest's default, lowered to fit the
/// devices. Messages name an option by the flag shown beside it, and docs/options.md explains each.
struct options {
  using number = std::optional<std::uint64_t>;

  // What to measure. The client's word counts.
  number size{};                         ///< -s, in bytes
  bool all_sizes = false;                ///< -a
  number iterations{};                   ///< -n
  number duration_s{};                   ///< -D
  number queue_pairs{};                  ///< -q
  bool data_validation = false;          ///< --data_validation
  bool bidirectional = false;            ///< -b
  number margin_s{};                     ///< -f
  bool endless = false;                  ///< --run_infinitely
  bool reversed = false;                 ///< --reversed
  bool dual_port = false;                ///< -O
  bool time_each_port = false;           ///< --report-per-port
  bool multicast = false;                ///< -g
  bool warm_whole_queue = false;         ///< --perform_warm_up
  std::optional<rate_cap> rate_limit{};  ///< --rate_limit
  number burst_size{};                   ///< --burst_size
  number latency_gap_us{};               ///< --latency_gap
  number threads{};                      ///< --threads
  number rounds{};                       ///< --repeat
  number taper_bytes{};                  ///< --taper

  // How to do it. A server takes the client's values where it has none of its own.
  number tx_depth{};                         ///< -t
  number rx_depth{};                         ///< -r
  number post_list{};                        ///< -l
  number signal_interval{};                  ///< -Q
  number inline_size{};                      ///< -I
  number outstanding_reads{};                ///< -o
  number mtu{};                              ///< -m
  bool use_old_post_send = false;            ///< --use_old_post_send
  number timeout_s{};                        ///< --timeout
  bool shared_receives = false;              ///< --use-srq
  number receive_list{};                     ///< --recv_post_list
  number poll_batch{};                       ///< --cqe_poll
  bool events = false;                       ///< -e
  number service_level{};                    ///< -S
  number traffic_class{};                    ///< --tclass
  number type_of_service{};                  ///< -T
  number ack_timeout{};                      ///< -u
  number retry_count{};                      ///< --retry_count
  std::vector<std::uint32_t> flow_labels{};  ///< --flow_label
  std::optional<gid> multicast_group{};      ///< -M
  std::vector<std::uint8_t> pattern{};       ///< The contents of --payload_file_path
  bool keep_locks = false;                   ///< --keep_locks

  // Local to one side.
  std::string device{};                            ///< -d
  number device_port{};                            ///< -i
  number gid_index{};                              ///< -x
  number control_port{};                           ///< -p
  number max_memory{};                             ///< --max_memory, in bytes
  number time_limit_s{};                           ///< The run fails once it has lasted so long.
  std::string token{};                             ///< The contents of --token-file
  local_end control_end{};                         ///< --bind_source_ip and --ipv6-addr
  bool prefer_ipv6_gid = false;                    ///< --ipv6
  std::optional<link_layer> force_link{};          ///< --force-link
  number pkey_index{};                             ///< --pkey_index
  number peer_lid{};                               ///< --dlid
  number completion_vector{};                      ///< -X
  bool region_per_queue_pair = false;              ///< --mr_per_qp
  bool huge_pages = false;                         ///< --use_hugepages
  bool on_demand_paging = false;                   ///< --odp
  bool strict_ordering = false;                    ///< --disable_pcie_relaxed
  std::string mapped_file{};                       ///< --mmap
  number mapped_offset{};                          ///< --mmap-offset
  std::vector<std::uint32_t> cores{};              ///< --pin_cores
  number numa_node{};                              ///< --numa_node
  bool ignore_numa = false;                        ///< --disable_numa
  bool keep_samples = false;                       ///< -U and -H
  std::vector<std::string> counters{};             ///< -W
  bool explain_validation = false;                 ///< --data_validation_debug
  number wait_before_teardown_s{};                 ///< --wait_destroy
  frame_options frames{};                          ///< Raw Ethernet
  std::pmr::memory_resource* allocator = nullptr;  ///< Of the messages' memory.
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
inline constexpr std::size_t max_token_bytes = 256;
inline constexpr std::uint32_t atomic_bytes = 8;
inline constexpr std::uint64_t max_kept_samples = std::uint64_t{1} << 24;

inline std::uint16_t control_port_of(const options& opts) {
  return static_cast<std::uint16_t>(opts.control_port.value_or(default_control_port));
}

/// For options whose range has been validated.
template <class Narrow = std::uint32_t>
Narrow or_default(const options::number& value, std::uint64_t fallback) {
  return static_cast<Narrow>(value.value_or(fallback));
}

template <class Narrow = std::uint32_t>
std::optional<Narrow> narrow(const options::number& value) {
  return value ? std::optional(static_cast<Narrow>(*value)) : std::nullopt;
}

inline void notify(const options& opts, std::string_view text) {
  if (opts.on_notice) opts.on_notice(text);
}

constexpr role other(role side) { return side == role::client ? role::server : role::client; }

/// The side that sends in a one-way run, and that speaks first in a ping-pong.
constexpr role leader(const auto& options_or_settings) {
  return options_or_settings.reversed ? role::server : role::client;
}

constexpr bool sends(variant_id variant, role side, const auto& options_or_settings) {
  return side == leader(options_or_settings) || options_or_settings.bidirectional ||
         is_ping_pong(variant);
}

}  // namespace detail
}  // namespace verbench
