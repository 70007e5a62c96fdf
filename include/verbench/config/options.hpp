#pragma once
// The options of a run.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory_resource>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/config/run_group.hpp>
#include <verbench/error.hpp>
#include <verbench/measure/roles.hpp>
#include <verbench/memory/device_memory.hpp>
#include <verbench/variant/knobs.hpp>
#include <verbench/verbs/address.hpp>
#include <verbench/verbs/ethernet.hpp>

namespace verbench {

// These values travel in the control protocol: append, never renumber.
enum class rate_unit : std::uint8_t { gigabits, mebibytes, messages };
enum class rate_limiter : std::uint8_t { software, static_rate, packet_pacing };

/// A limit on what each sender sends in a second.
struct rate_cap {
  double value = 0;
  rate_unit unit = rate_unit::gigabits;
  rate_limiter by = rate_limiter::software;  ///< The NIC's two limiters limit each QP.

  [[nodiscard]] double messages_per_s(std::uint32_t size) const {
    if (unit == rate_unit::messages) return value;
    return value * (unit == rate_unit::gigabits ? 1e9 / 8 : 1 << 20) / size;
  }

  friend bool operator==(const rate_cap&, const rate_cap&) = default;
};

enum class link_layer : std::uint8_t { infiniband, ethernet };

/// What a caller may ask for. An empty field takes perftest's default, lowered to fit the devices.
/// Every field has an entry in option_table.hpp, which gives its range, its owner and its flag.
struct options {
  using number = std::optional<std::uint64_t>;

  // What to measure. The client decides, and its values replace the server's.
  number size{};                  ///< Bytes in each message.
  bool all_sizes = false;         ///< Measure every power of two from 2 bytes to 8 MiB.
  number iterations{};            ///< Messages for each QP and size.
  number duration_s{};            ///< Run each size for this long, and ignore `iterations`.
  number queue_pairs{};           ///< QPs for each thread and port.
  bool data_validation = false;   ///< Check every byte of every message.
  bool bidirectional = false;     ///< Both sides send at once.
  number margin_s{};              ///< Unmeasured time at each end of `duration_s`.
  bool endless = false;           ///< Report a row every `duration_s`, until `stop` is requested.
  bool reversed = false;          ///< The server sends, or starts the ping-pong.
  bool dual_port = false;         ///< Use two ports of the device.
  bool time_each_port = false;    ///< With `dual_port`, also measure each port's rate.
  bool multicast = false;         ///< Send to a UD multicast group.
  bool warm_whole_queue = false;  ///< Warm up with at least `tx_depth` messages.
  std::optional<rate_cap> rate_limit{};
  number burst_size{};      ///< Messages in each burst of `rate_limit` or `reply_every`.
  number latency_gap_us{};  ///< Untimed pause before each message of a latency test.
  number threads{};         ///< Run the loops on this many pinned threads.
  number rounds{};          ///< Measure every size this many times.
  number taper_bytes{};     ///< Lower `iterations` so that a QP sends at most this much of a size.

  // Tuning. The server takes the client's value unless it has its own.
  number tx_depth{};               ///< Depth of each send queue.
  number rx_depth{};               ///< Receive WRs kept posted on each QP, or on the SRQ.
  number post_list{};              ///< Send WRs in each post.
  number signal_interval{};        ///< Ask for a completion on every Nth send WR.
  number inline_size{};            ///< Largest message that is sent inline, in bytes.
  number outstanding_reads{};      ///< Reads or atomics in flight on a QP. Local: never sent.
  number mtu{};                    ///< Path MTU, or the largest raw Ethernet frame, in bytes.
  bool use_old_post_send = false;  ///< Post with ibv_post_send even if the device has ibv_wr_*.
  number timeout_s{};              ///< Fail after this long without progress.
  bool shared_receives = false;    ///< The QPs share one SRQ.
  number receive_list{};           ///< Receive WRs in each post.
  number poll_batch{};             ///< Completions asked for in each poll.
  bool events = false;             ///< Sleep on completion events instead of busy-polling.
  number service_level{};          ///< The SL, or the VLAN priority of raw Ethernet frames.
  number traffic_class{};          ///< The GRH's traffic class: DSCP and ECN on RoCE v2.
  number type_of_service{};        ///< The traffic class, as rdma_cm and IP name it.
  number ack_timeout{};            ///< A QP resends after 4.096 us times 2 to this power.
  number retry_count{};            ///< Resends after an ACK timeout, before the QP fails.
  std::vector<std::uint32_t> flow_labels{};  ///< Assigned to the QPs in turn.
  std::optional<gid> multicast_group{};      ///< The MGID for `multicast`.
  std::vector<std::uint8_t> pattern{};       ///< Each payload repeats these bytes.
  bool keep_locks = false;                   ///< Use no thread domain or single-threaded CQ.

  // Local. Each side has its own, and the peer's values never replace them.
  std::string device{};     ///< Such as "mlx5_0". Empty for an active one that reaches the peer.
  number device_port{};     ///< The device's port, counted from 1.
  number gid_index{};       ///< The entry of the port's GID table.
  number control_port{};    ///< Port of the control connection. With 0 a server picks a free one.
  number max_memory{};      ///< Limit on buffers and queues, in bytes. A server's default is 8 GiB.
  number time_limit_s{};    ///< The run fails once it has lasted this long.
  std::string token{};      ///< A shared secret. A client sends its own, and a server compares it.
  local_end control_end{};  ///< This host's address for the control connection.
  bool prefer_ipv6_gid = false;
  std::optional<link_layer> force_link{};  ///< Overrides the link layer that the port reports.
  number pkey_index{};                     ///< The entry of the port's P_Key table.
  number peer_lid{};                       ///< Send to this LID instead of the peer's own.
  number completion_vector{};              ///< The CQs' interrupt vector, with `events`.
  bool region_per_queue_pair = false;      ///< Register one MR for each QP.
  bool huge_pages = false;                 ///< Allocate the buffers from 2 MiB pages.
  bool on_demand_paging = false;           ///< Register the buffers with ODP, without pinning.
  bool strict_ordering = false;            ///< Register them without PCIe relaxed ordering.
  std::string mapped_file{};               ///< Map this file as the buffers, and overwrite it.
  number mapped_offset{};                  ///< Where the mapping starts in the file, in bytes.
  std::vector<std::uint32_t> cores{};      ///< Run on these CPUs.
  number numa_node{};                      ///< Run on this node. The default is the device's.
  bool ignore_numa = false;                ///< Do not bind to the device's NUMA node.
  bool keep_samples = false;               ///< Keep every latency sample in the result.
  std::vector<std::string> counters{};     ///< Names or patterns of port counters, for each row.
  bool explain_validation = false;         ///< Give a notice for each batch of `data_validation`.
  number wait_before_teardown_s{};         ///< Keep the QPs and MRs this long after the run.
  frame_options frames{};                  ///< The headers of raw Ethernet frames.
  std::pmr::memory_resource* allocator = nullptr;  ///< Supplies the message buffers.
  std::stop_token stop{};                          ///< Ends the run early.

  // These are called on the caller's thread, and never inside a timed loop.
  std::function<void(std::uint16_t port)> on_listening{};
  std::function<void(const result&)> on_connected{};
  std::function<void(const result&, const row&)> on_row{};
  std::function<void(std::string_view)> on_notice{};

  // New fields go here, at the end, so that existing initialisers keep compiling.
  number connect_timeout_s{};  ///< How long a client retries, or a server waits for a request.
  std::optional<posting_api> posting{};  ///< A server without its own takes the client's.
  number log_dci_streams{};              ///< DC: each DCI has 2 to this power streams.
  number log_active_dci_streams{};       ///< DC: its WRs take 2 to this power of them in turn.
  bool unsolicited_writes = false;       ///< SRD: a write with immediate consumes no receive WR.
  bool in_order_placement = false;       ///< Turn off out-of-order placement, for both sides.
  bool nic_timestamps = false;  ///< Latency: also time the parts of each round trip, by the NIC.

  // GPU memory. All but `peer_memory` are local. A GPU is a number, a PCI address, or "auto" for
  // the one nearest the NIC.
  std::string cuda_gpu{};          ///< Keep the messages in the memory of this CUDA GPU.
  std::string cuda_bus_id{};       ///< The same, by PCI address. It wins over `cuda_gpu`.
  bool cuda_dmabuf = false;        ///< Register a dma-buf, and never fall back to peer memory.
  bool cuda_pcie_mapping = false;  ///< Export the dma-buf through BAR1. Implies `cuda_dmabuf`.
  bool data_direct = false;        ///< Use the NIC's Data Direct function. Implies both of those.
  number cuda_memory_type{};       ///< 0 is device memory, 1 managed memory, and 4 the plain heap.
  std::string rocm_gpu{};          ///< Keep the messages in the memory of this ROCm GPU.
  bool rocm_dmabuf = false;        ///< Register a dma-buf, and never fall back to peer memory.
  std::string peer_memory{};       ///< The server's memory: "host", "cuda:GPU" or "rocm:GPU".
  /// Supplies at least this many bytes of any device's memory for the messages.
  std::function<device_memory(std::size_t bytes)> allocate_device_memory{};

  // Each of these turns raw Ethernet's latency test into another `test_mode`.
  number reply_every{};           ///< Send bursts, and get a reply to every Nth frame.
  bool times_flow_rules = false;  ///< Time the creation of flow steering rules, with no peer.

  number dscp{};  ///< Sets the traffic class to 4 x this, which leaves the ECN bits to the NIC.

  std::string peer_device{};  ///< The server's NIC, such as "mlx5_0" or "mlx5_0:1".

  // For verbench's own programs, which make a run on each NIC at the same time.
  bool shared_start = false;  ///< Each row starts at a time that the client's `group` chooses.
  detail::run_group* group = nullptr;

  // The application's own traffic. The client decides. docs/mixes.md explains them.
  std::vector<std::uint32_t> sizes{};      ///< A row for each of these sizes, in rising order.
  number sges{};                           ///< Split each message over this many scatter entries.
  number working_set_bytes{};              ///< Spread the messages over this much memory.
  std::optional<access_pattern> access{};  ///< In which order the messages use that memory.
  number regions{};                        ///< Register that memory as this many MRs.
  number seed{};  ///< Of the addresses, the order of the classes, and the times of a load.
  std::vector<request_class> mix{};  ///< For `verb::mix`: the verb, size and weight of each class.
  number load_per_s{};               ///< Offer this many requests a second, in an open loop.
  bool load_sweep = false;           ///< Find the highest rate, and step the load up to it.
  std::optional<arrival_process> arrivals{};  ///< When the requests of an open loop fall due.
  std::optional<latency_slo> slo{};      ///< Judge each load by this. Alone, it implies a sweep.
  std::optional<request_class> probe{};  ///< Time a light stream of these beside the mix.
  number probe_per_s{};                  ///< The rate of that stream.
  bool probe_shares_qp = false;          ///< The probe uses a QP of the mix, and not its own.
  number probe_service_level{};          ///< The SL of the probe's own QP.
  number probe_dscp{};                   ///< The DSCP of the probe's own QP.
};

/// The two low bits of a traffic class are for ECN.
constexpr std::uint64_t traffic_class_of_dscp(std::uint64_t dscp) { return dscp << 2; }
constexpr std::uint64_t dscp_of_traffic_class(std::uint64_t byte) { return byte >> 2; }

inline test_mode mode_of(variant_id variant, const options& opts) {
  if (variant.test != test_kind::latency || !variant.is_raw()) return test_mode::plain;
  if (opts.times_flow_rules) return test_mode::flow_rules;
  return opts.reply_every ? test_mode::bursts : test_mode::plain;
}

inline constexpr std::size_t max_token_bytes = 256;
inline constexpr std::size_t max_sizes = 256;
/// The most bytes in `pattern`, and the most labels in `flow_labels`.
inline constexpr std::size_t max_option_items = 16384;

namespace detail {

inline constexpr std::uint16_t default_control_port = 18515;
inline constexpr std::uint64_t default_timeout_s = 10;
inline constexpr std::uint64_t default_iterations = 1000;
inline constexpr std::uint64_t default_server_memory = std::uint64_t{8} << 30;
inline constexpr std::uint32_t atomic_bytes = 8;
inline constexpr std::uint64_t max_kept_samples = std::uint64_t{1} << 24;
inline constexpr std::uint64_t day_s = std::uint64_t{24} * 3600;

/// The timeout, plus one more timeout for every 64 MiB that must cross before anything completes.
inline std::chrono::seconds stall_limit_for(const options& opts, std::uint64_t bytes_awaited) {
  const std::uint64_t seconds =
      opts.timeout_s.value_or(default_timeout_s) * (1 + (bytes_awaited >> 26));
  return std::chrono::seconds(std::min(seconds, 365 * day_s));
}

/// The API that the options ask for, in either of their two spellings.
inline posting_api posting_of(const options& opts) {
  if (opts.use_old_post_send) return posting_api::post_send;
  return opts.posting.value_or(posting_api::automatic);
}

inline std::uint16_t control_port_of(const options& opts) {
  return static_cast<std::uint16_t>(opts.control_port.value_or(default_control_port));
}

/// Narrows without a check, so call it only after `check_ranges`.
template <class Narrow = std::uint32_t>
Narrow or_default(const options::number& value, std::uint64_t fallback) {
  return static_cast<Narrow>(value.value_or(fallback));
}

template <class Narrow = std::uint32_t>
std::optional<Narrow> narrow(const options::number& value) {
  return value ? std::optional(static_cast<Narrow>(*value)) : std::nullopt;
}

inline void notify(const options& opts, std::string_view text) {
  if (opts.on_notice) opts.on_notice(name_options(text));
}

}  // namespace detail
}  // namespace verbench
