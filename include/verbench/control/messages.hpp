#pragma once
// The control protocol's messages. Append new fields and kinds; never reorder or reuse them.

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <verbench/config/option_table.hpp>
#include <verbench/control/codec.hpp>
#include <verbench/control/features.hpp>
#include <verbench/measure/result.hpp>

namespace verbench::detail {

/// A GID of a port. If rdma_cm connects the QPs, an IP address of the port.
struct path_end {
  gid address{};
  std::uint32_t gid_index = 0;
  std::uint32_t gid_type = 0;
  bool on_route = false;  ///< The control connection uses this address.
  static void fields(auto& m, auto visit) { visit(m.address, m.gid_index, m.gid_type, m.on_route); }
};

struct port_offer {
  host identity;
  std::uint16_t lid = 0;
  bool needs_gid = false;
  bool on_route = false;
  std::uint32_t mtu = 0;
  std::uint32_t max_message = 0;
  std::uint8_t initiator_reads = 0;
  std::uint8_t responder_reads = 0;
  bool atomics = false;
  std::vector<path_end> ends;
  bool second_only = false;   ///< Offered only as the other port of a dual-port run.
  bool exact_reads = false;   ///< Takes a number of outstanding reads that is no power of two.
  bool out_of_order = false;  ///< Would place this test's data out of order.
  static void fields(auto& m, auto visit) {
    visit(m.identity, m.lid, m.needs_gid, m.on_route, m.mtu, m.max_message, m.initiator_reads,
          m.responder_reads, m.atomics, m.ends, m.second_only, m.exact_reads, m.out_of_order);
  }
};

namespace message {

// `failed`, `heartbeat`, `sent_all`, `bye` and `reading` may arrive at any time.

struct failed {
  static constexpr std::uint8_t kind = 1;
  std::uint8_t exit_code = 0;
  std::string cause;
  std::string remedy;
  bool interrupted = false;
  bool rejected = false;  ///< The server refused this client and keeps running.
  static void fields(auto& m, auto visit) {
    visit(m.exit_code, m.cause, m.remedy, m.interrupted, m.rejected);
  }

  static failed of(const error& problem) {
    return {static_cast<std::uint8_t>(problem.kind()), problem.cause().substr(0, wire::max_items),
            problem.remedy(), false, dynamic_cast<const rejection*>(&problem) != nullptr};
  }

  /// The error for the receiver of this message to report.
  [[nodiscard]] error as_error_from(std::string_view sender) const {
    const auto said = static_cast<failure>(exit_code);
    const bool passes_on = said == failure::bad_usage || said == failure::unsupported;
    return {passes_on ? said : failure::run_failed,
            rejected ? cause : "the " + std::string(sender) + " stopped: " + cause, remedy};
  }
};

struct heartbeat {
  static constexpr std::uint8_t kind = 2;
  std::uint64_t progress = 0;
  static void fields(auto& m, auto visit) { visit(m.progress); }
};

struct sent_all {
  static constexpr std::uint8_t kind = 3;
  std::uint64_t count = 0;
  std::vector<std::uint64_t> by_thread{};
  static void fields(auto& m, auto visit) { visit(m.count, m.by_thread); }
};

/// Each side sends this at the end of a run, even a failed one.
struct bye {
  static constexpr std::uint8_t kind = 12;
  std::vector<counter> counters;
  bool far_from_device = false;
  std::optional<gpu_link> loaded_link{};
  std::vector<std::string> steady_counters{};
  std::vector<std::string> stuck_counters{};
  std::optional<std::uint32_t> traffic_class{};
  static void fields(auto& m, auto visit) {
    visit(m.counters, m.far_from_device, m.loaded_link, m.steady_counters, m.stuck_counters,
          m.traffic_class);
  }

  static bye of(const host& end) {
    return {end.counters,        end.far_from_device, end.memory.path.loaded_link,
            end.steady_counters, end.stuck_counters,  end.traffic_class};
  }

  void record_in(host& end) const {
    end.counters = counters;
    end.far_from_device = far_from_device;
    end.memory.path.loaded_link = loaded_link;
    end.steady_counters = steady_counters;
    end.stuck_counters = stuck_counters;
    end.traffic_class = traffic_class;
  }
};

// The other messages come in the order that docs/architecture.md gives.

/// An ib_* server accepts only `one_run` and `rails`. verbench serve accepts them all.
enum class request_kind : std::uint8_t { one_run, series_of_runs, server_info, soak, rails };

struct request {
  static constexpr std::uint8_t kind = 4;
  variant_id variant;
  options wanted;
  request_kind purpose = request_kind::one_run;
  std::vector<std::string> needs = needed_features(variant, wanted);
  static void fields(auto& m, auto visit) { visit(m.variant, m.wanted, m.purpose, m.needs); }
};

struct offer {
  static constexpr std::uint8_t kind = 5;
  std::vector<port_offer> ports;
  std::uint32_t page_bytes = 0;
  std::uint32_t cache_line_bytes = 0;
  bool knows_rounds = false;  ///< Supports `rounds` and `taper_bytes`. An older peer ignores them.
  std::vector<std::string> features{};
  static void fields(auto& m, auto visit) {
    visit(m.ports, m.page_bytes, m.cache_line_bytes, m.knows_rounds, m.features);
  }
};

/// The port of an rdma_cm listener for the measured queue pairs.
struct cm_port {
  static constexpr std::uint8_t kind = 6;
  std::uint16_t port = 0;
  static void fields(auto& m, auto visit) { visit(m.port); }
};

struct qp_info {
  static constexpr std::uint8_t kind = 7;
  addressing address{};
  std::uint64_t credit_address = 0;
  std::uint32_t credit_rkey = 0;
  std::uint32_t rx_depth = 0;  ///< The receives that are guaranteed to be posted for each QP.
  std::uint32_t post_list = 1;
  std::uint16_t signal_interval = 1;
  std::vector<std::uint8_t>
      pattern{};  ///< The payload that this side sends. Empty for the default.
  memory_info memory{};
  std::vector<std::uint32_t>
      region_rkeys{};  ///< Of each region of the working set, if there is one.
  static void fields(auto& m, auto visit) {
    visit(m.address, m.credit_address, m.credit_rkey, m.rx_depth, m.post_list, m.signal_interval,
          m.pattern, m.memory, m.region_rkeys);
  }
};

/// Both directions of a barrier carry the sender's steady clock.
struct barrier {
  static constexpr std::uint8_t kind = 8;
  std::uint64_t clock_ns = 0;
  static void fields(auto& m, auto visit) { visit(m.clock_ns); }
};

struct start {
  static constexpr std::uint8_t kind = 9;
  std::uint64_t server_clock_ns = 0;
  static void fields(auto& m, auto visit) { visit(m.server_clock_ns); }
};

struct counts {
  static constexpr std::uint8_t kind = 10;
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
  std::optional<throughput> sending;
  std::optional<throughput> receiving;
  std::vector<double> port_rates{};  ///< Messages per second on each port.
  std::optional<double> cpu_ns_per_message{};
  std::optional<disturbance> disturbed{};
  std::optional<latency_figures> latency{};  ///< Sent if the peer measures no latency itself.
  // From the client of a mix.
  std::uint64_t without_receive = 0;  ///< Those of `sent` that consume no receive.
  std::optional<double> mean_bytes{};
  static void fields(auto& m, auto visit) {
    visit(m.sent, m.received, m.sending, m.receiving, m.port_rates, m.cpu_ns_per_message,
          m.disturbed, m.latency, m.without_receive, m.mean_bytes);
  }
};

/// What one side found in its own memory after a row.
struct payload_check {
  static constexpr std::uint8_t kind = 11;
  std::optional<std::uint32_t> intact_bytes;
  std::optional<std::uint64_t> atomic_counter;
  static void fields(auto& m, auto visit) { visit(m.intact_bytes, m.atomic_counter); }
};

/// Ends a path probe, at whichever step the probe has reached.
struct probe_result {
  static constexpr std::uint8_t kind = 13;
  std::optional<std::string> problem;
  static void fields(auto& m, auto visit) { visit(m.problem); }
};

/// The next `count` messages on each QP of a validated row. A count of 0 ends the row.
struct validation_batch {
  static constexpr std::uint8_t kind = 14;
  std::uint64_t count = 0;
  bool measured = false;
  std::uint64_t seed = 0;
  static void fields(auto& m, auto visit) { visit(m.count, m.measured, m.seed); }
};

/// The answer of verbench serve to `request_kind::server_info`. In a raw Ethernet run, both sides
/// send this to swap their MAC addresses.
struct server_info {
  static constexpr std::uint8_t kind = 15;
  host identity;
  mac_address mac{};
  std::vector<std::string> features{};
  static void fields(auto& m, auto visit) { visit(m.identity, m.mac, m.features); }
};

/// The next warm-up messages on each QP. Needs `feature::capped_warmup`.
struct warmup_step {
  static constexpr std::uint8_t kind = 16;
  std::uint64_t count = 0;
  bool last = false;
  static void fields(auto& m, auto visit) { visit(m.count, m.last); }
};

/// One side's counts for one interval of an endless run. Needs `feature::continuous_load`.
struct reading {
  static constexpr std::uint8_t kind = 17;
  std::uint64_t number = 0;  ///< The leader numbers the intervals, and the other side echoes it.
  counts counted;
  static void fields(auto& m, auto visit) { visit(m.number, m.counted); }

  /// Adds an earlier interval to this one. Of the two latencies, it keeps the higher.
  void merge(const counts& earlier) {
    counted.sent += earlier.sent;
    counted.received += earlier.received;
    for (const auto side : {&counts::sending, &counts::receiving}) {
      std::optional<throughput>& whole = counted.*side;
      const std::optional<throughput>& part = earlier.*side;
      if (!whole || !part) continue;
      whole->start_ns = part->start_ns;
      whole->duration_ns += part->duration_ns;
      whole->messages += part->messages;
      whole->peak_per_s = std::max(whole->peak_per_s, part->peak_per_s);
      whole->intervals = {{whole->duration_ns, whole->messages}};
    }
    if (earlier.latency &&
        (!counted.latency || earlier.latency->mean_us > counted.latency->mean_us))
      counted.latency = earlier.latency;
  }
};

/// The next `count` measured round trips on each QP, with `nic_timestamps`. 0 ends the row.
struct timestamp_batch {
  static constexpr std::uint8_t kind = 18;
  std::uint64_t count = 0;
  static void fields(auto& m, auto visit) { visit(m.count); }
};

/// One side's times for each round trip of such a batch, in order, thread after thread.
struct nic_times {
  static constexpr std::uint8_t kind = 19;
  std::vector<std::uint64_t> poll_delay_ns{};
  std::uint32_t negative_delays = 0;  ///< They are sent as 0.
  double clock_uncertainty_ns = 0;
  /// UD: between this side's send and its receive, in the order that its role gives them.
  std::vector<std::uint64_t> turnaround_ns{};
  static void fields(auto& m, auto visit) {
    visit(m.poll_delay_ns, m.negative_delays, m.clock_uncertainty_ns, m.turnaround_ns);
  }
};

/// Both sides send this after each row of a mix. The client's counts.
struct mix_step {
  static constexpr std::uint8_t kind = 20;
  bool round_goes_on = false;
  std::optional<load_figures> load{};
  static void fields(auto& m, auto visit) { visit(m.round_goes_on, m.load); }
};

}  // namespace message

// The fields of the types of other layers.
namespace wire {

template <class T, class Plain>
concept maybe_const = std::same_as<std::remove_const_t<T>, Plain>;

void fields(maybe_const<variant_id> auto& m, auto visit) {
  visit(m.test, m.verb, m.connection, m.rdma_cm, m.mixed);
}

void fields(maybe_const<request_class> auto& m, auto visit) { visit(m.verb, m.size, m.weight); }

void fields(maybe_const<load_figures> auto& m, auto visit) {
  visit(m.offered_per_s, m.share_of_highest, m.refines_slo, m.overloaded, m.unsent, m.slo_us,
        m.meets_slo);
}

void fields(maybe_const<latency_slo> auto& m, auto visit) { visit(m.percentile, m.limit_us); }

void fields(maybe_const<rate_cap> auto& m, auto visit) { visit(m.value, m.unit, m.by); }

static_assert(max_option_items <= max_items);

void fields(maybe_const<options> auto& m, auto visit) {
  if constexpr (std::is_const_v<std::remove_reference_t<decltype(m)>>) {
    // A DSCP travels as its traffic class, which every release knows.
    options sent = m;
    if (m.dscp) sent.traffic_class = traffic_class_of_dscp(*m.dscp);
    for (const std::size_t index : wire_order) option_table[index].visit(visit, sent);
  } else {
    for (const std::size_t index : wire_order) option_table[index].visit(visit, m);
  }
}

void fields(maybe_const<host> auto& m, auto visit) {
  visit(m.name, m.kernel, m.verbench_version, m.device, m.firmware, m.vendor_id, m.part_id,
        m.device_port, m.iwarp, m.ethernet, m.software, m.line_rate_gbps, m.pcie_gbps, m.numa_node,
        m.cpu_governor, m.driver, m.rdma_core, m.efa, m.bond_member_gbps, m.pcie_bridge,
        m.pci_address);
}

void fields(maybe_const<gpu_link> auto& m, auto visit) {
  visit(m.pci_address, m.lanes, m.max_lanes, m.gt_per_s, m.gbps);
}

void fields(maybe_const<gpu_path> auto& m, auto visit) {
  visit(m.distance, m.virtual_machine, m.acs_redirects, m.acs_bridge, m.ats, m.iommu_translates,
        m.bar1_bytes, m.narrowest_link, m.loaded_link);
}

void fields(maybe_const<memory_info> auto& m, auto visit) {
  visit(m.kind, m.registration, m.ordinal, m.gpu_name, m.pci_address, m.driver_version,
        m.allocation, m.path, m.loopback_read_us);
}

void fields(maybe_const<counter> auto& m, auto visit) { visit(m.name, m.increase); }

void fields(maybe_const<queue_address> auto& m, auto visit) {
  visit(m.number, m.first_psn, m.memory, m.rkey, m.srq_number);
}

void fields(maybe_const<port_address> auto& m, auto visit) { visit(m.lid, m.gid_index, m.gid); }

void fields(maybe_const<addressing> auto& m, auto visit) {
  visit(m.lid, m.gid_index, m.gid, m.rkey, m.queues, m.srq_number, m.second_port, m.multicast);
}

void fields(maybe_const<interval> auto& m, auto visit) { visit(m.duration_ns, m.messages); }

void fields(maybe_const<throughput> auto& m, auto visit) {
  visit(m.start_ns, m.duration_ns, m.messages, m.peak_per_s, m.intervals);
}

void fields(maybe_const<disturbance> auto& m, auto visit) {
  visit(m.elapsed_ns, m.involuntary_switches, m.run_queue_wait_ns, m.steal_ns);
}

void fields(maybe_const<histogram_bucket> auto& m, auto visit) { visit(m.us, m.count); }

void fields(maybe_const<latency_figures> auto& m, auto visit) {
  visit(m.samples, m.halved, m.min_us, m.max_us, m.median_us, m.mean_us, m.stdev_us, m.p99_us,
        m.p99_9_us, m.round_trips_per_s, m.histogram, m.ticks_per_us);
}

}  // namespace wire
}  // namespace verbench::detail
