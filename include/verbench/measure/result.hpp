#pragma once
// The result of a run, from which every output is made. docs/measurement.md defines the figures.

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/measure/memory_info.hpp>
#include <verbench/measure/request_class.hpp>
#include <verbench/variant/knobs.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench {

enum class role : std::uint8_t { client, server };

constexpr std::string_view name(role side) { return side == role::client ? "client" : "server"; }

/// Raw Ethernet has two more latency tests than the ping-pong. They share its variant.
enum class test_mode : std::uint8_t {
  plain,      ///< The variant's own test.
  bursts,     ///< The client sends bursts, and the server replies to every Nth frame.
  flow_rules  ///< No traffic: a sample is the creation of one flow steering rule.
};

constexpr std::string_view name(test_mode mode) {
  if (mode == test_mode::plain) return "plain";
  return mode == test_mode::bursts ? "bursts" : "flow_rules";
}

/// The options in force on one side, after defaults and the limits of both devices.
struct settings {
  std::vector<std::uint32_t> sizes;
  std::uint64_t iterations = 0;  ///< For each queue pair and size. 0 in a timed run.
  std::uint32_t duration_s = 0;  ///< 0 in a counted run.
  std::uint32_t margin_s = 0;    ///< Unmeasured time at each end of the duration.
  std::uint32_t queue_pairs = 1;
  bool bidirectional = false;
  std::uint32_t tx_depth = 0;  ///< 0 on a side that posts no requests.
  std::uint32_t rx_depth = 0;  ///< 0 on a side that posts no receives.
  std::uint32_t post_list = 1;
  std::uint32_t signal_interval = 1;
  std::uint32_t inline_size = 0;
  std::uint32_t outstanding_reads = 0;
  std::uint32_t mtu = 0;
  std::uint32_t cycle_bytes = 0;       ///< Small messages cycle through this much memory.
  std::uint32_t cache_line_bytes = 0;  ///< Each of them starts at a multiple of this.
  bool extended_posting = false;       ///< ibv_wr_*, as opposed to ibv_post_send.
  bool rdma_cm_queue_pairs = false;
  bool credits = false;
  bool relaxed_ordering = false;
  bool data_validation = false;
  bool bound_to_numa_node = false;
  /// Write latency only: whether this device promises that a message's last byte lands last.
  std::optional<bool> last_byte_in_order;
  bool reversed = false;  ///< The client and the server swap their roles in the traffic.
  bool endless = false;   ///< A row every `duration_s`, until the run is stopped.
  bool dual_port = false;
  bool multicast = false;
  bool forwarding = false;  ///< Raw Ethernet: this side sends every frame back.
  bool shared_receives = false;
  std::uint32_t receive_list = 1;
  std::uint32_t least_warmup = 0;
  std::optional<std::uint32_t> completion_vector{};  ///< Set if the loops wait for events.
  std::optional<std::uint32_t> type_of_service{};
  std::optional<std::uint32_t> service_level{};
  std::uint16_t pkey_index = 0;
  bool paced = false;         ///< By a rate limit or a gap between messages.
  bool offered_load = false;  ///< Latency under a rate limit, which only the initiator measures.
  std::uint32_t threads = 1;  ///< Each has an equal share of `queue_pairs`.
  std::vector<std::uint32_t> thread_cores{};  ///< Empty if the caller's thread ran the loops.
  bool thread_domains = false;  ///< Every QP is in a thread domain that only its own thread uses.
  bool single_threaded_cqs = false;  ///< How they were created. The provider may still lock them.
  std::uint32_t rounds = 1;          ///< Each round measures every size.
  std::uint64_t taper_bytes = 0;  ///< A QP sends at most this many bytes per size. 0 for no limit.
  bool direct_posting = false;    ///< mlx5 WQEs and CQEs by hand. `extended_posting` is then false.
  // DC only: each DCI has 2^N streams, and its WRs take the first 2^M of them in turn.
  std::optional<std::uint32_t> log_dci_streams{};
  std::optional<std::uint32_t> log_active_dci_streams{};
  bool unsolicited_writes = false;
  bool out_of_order = false;       ///< Both NICs may place data in memory out of order.
  bool lock_free_polling = false;  ///< The loops polled in a way that takes no lock on mlx5.
  bool nic_timestamps = false;
  test_mode mode = test_mode::plain;           ///< Set even if the run fails before its set-up.
  std::optional<std::uint32_t> reply_every{};  ///< Set only in a burst test.
  std::optional<std::uint32_t> burst_size{};   ///< Set only in a burst test.

  // These five are set in a run that posts from rings of prebuilt requests.
  std::optional<std::uint64_t> working_set_bytes{};
  std::optional<std::uint32_t> sges{};
  std::optional<std::uint32_t> regions{};
  std::optional<access_pattern> access{};
  std::optional<std::uint64_t> seed{};

  // A mix has its weighted mean size in `sizes`.
  std::vector<request_class> mix{};
  std::optional<std::uint64_t> load_per_s{};
  bool load_sweep = false;
  std::optional<arrival_process> arrivals{};  ///< Set if any row has an open loop.
  std::optional<latency_slo> slo{};
  std::optional<request_class> probe{};
  std::optional<std::uint64_t> probe_per_s{};
  std::optional<std::uint32_t> probe_service_level{};
  std::optional<std::uint32_t> probe_dscp{};
  std::uint32_t probe_queue_pairs = 0;  ///< Those of `queue_pairs` that carry only the probe.

  [[nodiscard]] bool uses_rings() const { return working_set_bytes.has_value(); }
  [[nodiscard]] std::uint32_t loaded_queue_pairs() const { return queue_pairs - probe_queue_pairs; }

  /// It is the last of its thread's QPs.
  [[nodiscard]] bool is_probe_qp(std::size_t qp_index) const {
    return probe_queue_pairs != 0 && (qp_index + 1) % queue_pairs_per_thread() == 0;
  }

  /// `iterations`, lowered to stay within `taper_bytes`, but not below 10.
  [[nodiscard]] std::uint64_t iterations_at(std::uint32_t size) const {
    if (taper_bytes == 0) return iterations;
    return std::min(iterations, std::max<std::uint64_t>(taper_bytes / size, 10));
  }

  [[nodiscard]] posting_api posting() const {
    if (direct_posting) return posting_api::direct;
    return extended_posting ? posting_api::wr : posting_api::post_send;
  }

  [[nodiscard]] std::uint32_t queue_pairs_per_thread() const { return queue_pairs / threads; }
};

/// How much a port counter rose. Its name is such as "hw_counters/X" or "ethtool/X".
struct counter {
  std::string name;
  std::uint64_t increase = 0;
};

struct host {
  std::string name;
  std::string kernel;
  std::string verbench_version;
  std::string device;
  std::string firmware;
  std::uint32_t vendor_id = 0;
  std::uint32_t part_id = 0;
  std::uint32_t device_port = 0;
  bool iwarp = false;
  bool ethernet = false;
  bool software = false;      ///< No hardware backs the device, so its figures describe a CPU.
  double line_rate_gbps = 0;  ///< The port's data rate, after encoding. 0 if unknown.
  double pcie_gbps = 0;       ///< Of the slowest link up to the root. 0 if unknown.
  std::optional<std::uint32_t> numa_node{};  ///< The device's.
  std::string cpu_governor{};
  bool far_from_device = false;  ///< The run was confined to CPUs of other NUMA nodes.
  std::vector<counter> counters{};
  std::string perftest_version{};  ///< Set if the peer is perftest. Nothing else is known of it.
  std::string driver{};            ///< The device's kernel driver. Empty if unknown.
  std::string rdma_core{};         ///< The release of the loaded libibverbs. Empty if unknown.
  bool efa = false;                ///< An AWS Elastic Fabric Adapter.
  double bond_member_gbps = 0;     ///< Set if `line_rate_gbps` is the sum of a bond's members.
  /// The PCI address of the bridge below the slowest link. Empty if that is the device's own link.
  std::string pcie_bridge{};
  std::string pci_address{};  ///< The device's. Empty if it is on no PCI bus.
  memory_info memory{};       ///< Where the run kept this side's messages. Unknown for perftest.
  // `counters` has those that rose. A counter in none of the three lists is absent or unknown.
  std::vector<std::string> steady_counters{};    ///< They did not change during the run.
  std::vector<std::string> stuck_counters{};     ///< They are at their maximum, and cannot rise.
  std::optional<std::uint32_t> traffic_class{};  ///< The byte that this side set in its packets.

  /// The part of the line rate that this many QPs can use. Each uses only one member of a bond.
  [[nodiscard]] double line_rate_gbps_for(std::uint32_t queue_pairs) const {
    if (bond_member_gbps == 0) return line_rate_gbps;
    return std::min(line_rate_gbps, bond_member_gbps * queue_pairs);
  }

  [[nodiscard]] std::string_view network() const {
    if (efa) return "EFA";
    if (iwarp) return "iWARP";
    return ethernet ? "RoCE" : "InfiniBand";
  }
};

using gid = std::array<std::uint8_t, 16>;

struct queue_address {
  std::uint32_t number = 0;
  std::uint32_t first_psn = 0;
  std::uint64_t memory = 0;                   ///< The address for RDMA to this QP.
  std::optional<std::uint32_t> rkey{};        ///< Set if it differs from `addressing::rkey`.
  std::optional<std::uint32_t> srq_number{};  ///< Set if it differs from the side's.
};

struct port_address {
  std::uint16_t lid = 0;
  std::optional<std::uint32_t> gid_index{};
  verbench::gid gid{};
};

/// The addresses of one side's port, QPs and memory.
struct addressing {
  std::uint16_t lid = 0;
  std::optional<std::uint32_t> gid_index;  ///< Empty where packets carry no GID.
  verbench::gid gid{};
  std::uint32_t rkey = 0;
  /// With XRC, the queue pairs that send come before those that receive.
  std::vector<queue_address> queues;
  std::optional<std::uint32_t> srq_number{};  ///< XRC.
  std::optional<port_address> second_port{};  ///< The second half of the QPs is on this port.
  bool multicast = false;                     ///< `lid` and `gid` are those of a group.

  [[nodiscard]] port_address port(bool second) const {
    return second && second_port ? *second_port : port_address{lid, gid_index, gid};
  }
};

struct histogram_bucket {
  double us = 0;
  std::uint64_t count = 0;
};

struct latency_figures {
  std::uint64_t samples = 0;
  bool halved = false;  ///< Half of a round trip, as opposed to a whole one.
  double min_us = 0;
  double max_us = 0;
  double median_us = 0;
  double mean_us = 0;
  double stdev_us = 0;
  double p99_us = 0;
  double p99_9_us = 0;
  double round_trips_per_s = 0;
  std::vector<histogram_bucket> histogram;
  std::vector<double> samples_us{};  ///< In time order. Empty unless they were asked for.
  double ticks_per_us = 0;           ///< The rate of the clock that timed the samples.
};

/// The distribution of one part of the round trips. No figure is halved.
struct delay_figures {
  std::uint64_t samples = 0;
  std::uint64_t negative_samples = 0;  ///< These count as 0 in the figures.
  double min_us = 0;
  double max_us = 0;
  double median_us = 0;
  double mean_us = 0;
  double p99_us = 0;
  double p99_9_us = 0;
  /// How far a sample can be wrong either way. Set if it spans the NIC's clock and the CPU's.
  std::optional<double> clock_uncertainty_us{};
};

/// What the NICs' completion timestamps show. Both sides have the same figures.
struct timestamp_figures {
  // From the completion that a side waited for to its poll. Empty for a side that polls nothing.
  std::optional<delay_figures> client_poll_delay;
  std::optional<delay_figures> server_poll_delay;
  /// UD: from a message's arrival at the responder's NIC to the departure of the reply.
  std::optional<delay_figures> responder_turnaround;
  /// UD: from a message's departure to the arrival of the reply, less `responder_turnaround`.
  std::optional<delay_figures> network_round_trip;
};

struct interval {
  std::uint64_t duration_ns = 0;
  std::uint64_t messages = 0;
};

namespace detail {
/// In a shorter run, one interruption or the start of congestion control can decide the bandwidth.
inline constexpr std::uint64_t shortest_steady_run_ns = 100'000'000;
}  // namespace detail

/// Completions over the measured time, as one side saw them.
struct throughput {
  std::uint64_t start_ns = 0;  ///< Since the agreed start of the row.
  std::uint64_t duration_ns = 0;
  std::uint64_t messages = 0;
  double peak_per_s = 0;
  std::vector<interval> intervals;  ///< At most 1,024, with no gaps between them.

  [[nodiscard]] double average_per_s() const {
    if (duration_ns == 0) return 0;
    return static_cast<double>(messages) * 1e9 / static_cast<double>(duration_ns);
  }

  /// The rate of the slowest interval, which shows a dropout that the average hides.
  [[nodiscard]] double worst_per_s() const {
    double worst = average_per_s();
    for (const interval& part : intervals) {
      if (part.duration_ns == 0) continue;
      worst = std::min(
          worst, static_cast<double>(part.messages) * 1e9 / static_cast<double>(part.duration_ns));
    }
    return worst;
  }
};

struct bandwidth_figures {
  double messages_per_s = 0;
  double peak_messages_per_s = 0;
  double bytes_per_s = 0;
  double peak_bytes_per_s = 0;
  std::optional<double> share_of_line_rate{};  ///< Of the slower port, for each direction in use.
};

/// The messages that one side sent, and how many arrived.
struct traffic {
  std::uint64_t warmup = 0;  ///< Untimed messages, which are not part of the counts below.
  std::uint64_t sent = 0;
  std::optional<std::uint64_t> delivered;  ///< Empty if unknown, as for a stream of UC writes.
  /// How many bytes of the last message arrived unchanged, on the QP with the fewest.
  std::optional<std::uint32_t> intact_bytes;
  /// The sum of the words that the atomics incremented. It includes the warm-up.
  std::optional<std::uint64_t> atomic_counter;
  std::optional<throughput> at_sender;           ///< Bandwidth tests.
  std::optional<throughput> at_receiver;         ///< Bandwidth tests in which receives complete.
  std::vector<double> messages_per_s_by_port{};  ///< At the sender, if that was asked for.

  [[nodiscard]] std::optional<std::uint64_t> lost() const {
    if (!delivered) return std::nullopt;
    return sent > *delivered ? sent - *delivered : 0;
  }
};

/// The CPU time of a side's timed loops, per message sent or received. It is 0
/// for the passive target of one-sided verbs, and unknown for a peer that is not verbench.
struct cpu_cost {
  std::optional<double> client_ns;
  std::optional<double> server_ns;
};

/// What kept a side's timed loops from running. The first three are sums over its threads.
struct disturbance {
  std::uint64_t elapsed_ns = 0;  ///< 0 on a passive side, which has no loop.
  std::uint64_t involuntary_switches = 0;
  std::optional<std::uint64_t> run_queue_wait_ns{};  ///< Ready to run, while another thread ran.
  std::optional<std::uint64_t> steal_ns{};  ///< The most that a hypervisor took from one CPU.
};

/// One class of a mix, in one row.
struct class_figures {
  request_class of;
  std::uint64_t messages = 0;
  double messages_per_s = 0;
  std::optional<latency_figures> latency{};  ///< Of its signalled requests, from when each was due.

  [[nodiscard]] double bytes_per_s() const { return messages_per_s * of.size; }
};

/// The load of an open loop, and whether the link carried it.
struct load_figures {
  double offered_per_s = 0;
  std::optional<double> share_of_highest{};  ///< In a sweep: of the closed loop's rate.
  bool refines_slo = false;                  ///< A row between two steps of the sweep.
  /// The backlog kept growing, so the latency depends on how long the row ran.
  bool overloaded = false;
  std::uint64_t unsent = 0;        ///< About so many requests fell due and were never posted.
  std::optional<double> slo_us{};  ///< At the SLO's percentile. Empty with too few samples.
  std::optional<bool> meets_slo{};
};

struct probe_figures {
  request_class of;
  std::optional<latency_figures> latency{};       ///< Beside the mix.
  std::optional<latency_figures> idle_latency{};  ///< With no other traffic, before the round.
};

struct row {
  std::uint32_t size = 0;
  std::uint64_t iterations = 0;  ///< The table's `#iterations`.
  std::optional<latency_figures>
      latency;  ///< Empty for bandwidth tests, and on a read or atomic server.
  std::optional<bandwidth_figures> bandwidth;  ///< Both directions together.
  traffic from_client;                         ///< All zero if only the server sends.
  std::optional<traffic> from_server;          ///< Ping-pongs, and bidirectional and reversed runs.
  double cpu_share = 0;             ///< Of one core, used by the threads that ran this side.
  std::vector<counter> counters{};  ///< The port counters that were asked for.
  cpu_cost cpu_per_message{};
  std::uint32_t round = 1;
  std::optional<disturbance> client_disturbance{};  ///< Empty if the peer does not report it.
  std::optional<disturbance> server_disturbance{};  ///< Empty if the peer does not report it.
  /// The client's latency, on a server that measures none. A client that measures none has the
  /// server's in `latency`.
  std::optional<latency_figures> peer_latency{};
  std::optional<timestamp_figures> nic_timestamps{};
  // A mix's row has both `latency` and `bandwidth`, of all classes. Its server has only `load`.
  std::vector<class_figures> classes{};
  std::optional<load_figures> load{};  ///< Empty for a closed loop.
  std::optional<probe_figures> probe{};
};

struct result {
  variant_id variant;
  role side = role::client;
  std::string exchange;
  verbench::settings settings;
  host local;
  host peer;
  addressing local_address;
  addressing peer_address;
  std::vector<row> rows;
};

/// The highest load, in requests per second, that met the SLO. Of several rounds, the worst counts.
inline std::optional<double> highest_load_within_slo(const result& run) {
  std::map<std::uint32_t, std::optional<double>> by_round;
  for (const row& done : run.rows) {
    if (!done.load) continue;
    std::optional<double>& highest = by_round[done.round];
    if (done.load->meets_slo == true)
      highest = std::max(highest.value_or(0), done.load->offered_per_s);
  }
  std::optional<double> worst = by_round.empty() ? std::nullopt : by_round.begin()->second;
  for (const auto& [round, highest] : by_round) worst = std::min(worst, highest);
  return worst;
}

namespace detail {

/// Validation pauses after each batch, which empties the queues. The latency under a load or of a
/// probe would come out too low, so such a row is measured apart from its validation.
inline bool measures_validated_batches(const settings& chosen) {
  return chosen.data_validation && !chosen.arrivals && !chosen.probe;
}

/// What the run's QPs can carry in one direction through one port at each end. 0 if unknown.
inline double line_rate_gbps_of(const result& run) {
  return std::min(run.local.line_rate_gbps_for(run.settings.queue_pairs),
                  run.peer.line_rate_gbps_for(run.settings.queue_pairs));
}

}  // namespace detail

}  // namespace verbench
