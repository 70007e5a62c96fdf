#pragma once
// The records of a soak's log. Each `elapsed_s` counts from the start on a steady clock, so that a
// step of the wall clock changes no duration. A NIC's number is its place in `soak_start::nics`.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/error.hpp>
#include <verbench/measure/result.hpp>

#include "common/counter_limits.hpp"

namespace verbench::tools::results {

inline constexpr std::size_t max_soak_nics = 64;

using wall_time = std::chrono::system_clock::time_point;

/// A local port, and the server's port on the same rail.
struct soak_nic {
  std::string device;
  std::uint32_t port = 1;
  std::string peer_device;
  std::uint32_t peer_port = 1;
  double line_rate_gbps = 0;  ///< Of the slower of the two ports. 0 if unknown.
  bool software = false;
  std::uint32_t part_id = 0;  ///< Only NICs of one model are expected to be equally fast.
};

/// What each NIC must meet.
struct soak_limits {
  /// The least bandwidth of an interval. It replaces the two rules that use `tolerance_percent`.
  std::optional<double> gbps{};
  std::optional<double> p99_us{};  ///< The most for an interval's 99th percentile.
  std::uint64_t outages = 0;
  /// How far a NIC's median may be below that of its siblings. Its worst interval may be twice as
  /// far below its own median.
  double tolerance_percent = 25;
  std::vector<counter_limit>
      counters{};            ///< These replace the default for the counters they match.
  std::uint64_t losses = 0;  ///< The default for each counter of resends or discards.
};

struct soak_start {
  wall_time time{};
  std::string host;
  std::string peer;  ///< The server's own host name.
  double interval_s = 1;
  std::optional<double> duration_s{};  ///< Empty for a soak that runs until it is stopped.
  double timeout_s = 10;               ///< A stall of this length is an outage.
  std::uint32_t size_bytes = 0;
  std::vector<soak_nic> nics{};
  soak_limits limits{};
  std::vector<std::string> unseen{};  ///< What the verdict cannot cover, for lack of counters.
};

/// One NIC in one interval.
struct nic_interval {
  double gbps = 0;           ///< In each direction, over the whole interval, outages included.
  std::uint64_t probes = 0;  ///< If 0, the three latencies are unknown.
  double p50_us = 0;         ///< The round trip of a small read.
  double p99_us = 0;
  double max_us = 0;
  std::vector<counter> counters{};  ///< Only those that rose.
  std::vector<counter> peer_counters{};
};

struct soak_interval {
  wall_time time{};  ///< This and `elapsed_s` are its end.
  double elapsed_s = 0;
  double duration_s = 0;
  std::vector<nic_interval> nics{};
};

/// A NIC's load stops with an `outage` or a `corruption`, and goes on with a `recovery`.
enum class soak_event_kind : std::uint8_t { outage, corruption, recovery };

constexpr std::string_view name(soak_event_kind kind) {
  if (kind == soak_event_kind::outage) return "outage";
  return kind == soak_event_kind::corruption ? "corruption" : "recovery";
}

/// An outage is dated at the last completion before it. It is recorded when it is noticed, so it
/// can follow the intervals that it covers.
struct soak_event {
  soak_event_kind kind = soak_event_kind::outage;
  std::size_t nic = 0;
  wall_time time{};
  double elapsed_s = 0;
  std::string cause{};  ///< Empty for a recovery.
  double outage_s = 0;  ///< Only for a recovery: how long the load stood still.
};

struct soak_end {
  wall_time time{};
  double elapsed_s = 0;
  bool interrupted = false;        ///< It was stopped before its duration was over.
  std::optional<error> problem{};  ///< Why it did not pass.
};

}  // namespace verbench::tools::results
