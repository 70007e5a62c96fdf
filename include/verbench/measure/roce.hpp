#pragma once
// What a run's counters say of a RoCE fabric: pauses, congestion control and priorities.

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <verbench/measure/counter_names.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/measure/roles.hpp>

namespace verbench {

/// Pause frames in one direction.
struct pause_figures {
  std::uint64_t frames = 0;
  std::optional<std::uint64_t> duration_us{};  ///< Of the priority that was paused longest.
  std::vector<std::uint32_t> priorities{};     ///< Empty if only the whole link was paused.
};

/// One end of a run. A member is empty if the port has no counter for it. The counters include
/// the traffic of other programs.
struct roce_figures {
  std::optional<pause_figures> paused_by_network;
  std::optional<pause_figures> paused_network;
  std::optional<std::uint64_t> ecn_marked_packets;  ///< Of those that this end received.
  std::optional<std::uint64_t> cnps_sent;
  std::optional<std::uint64_t> cnps_handled;
  std::optional<std::uint64_t> cnps_ignored;
  // The priority of the run's data. Also empty if there was too little, or other traffic hides it.
  std::optional<std::uint32_t> sent_priority;
  std::optional<std::uint32_t> received_priority;
};

namespace detail {

/// The increases of a port's counters of one meaning.
struct counter_tally {
  /// Several counters may count the same events, so this is the largest increase and not the sum.
  std::optional<std::uint64_t> whole_port;
  std::map<std::uint32_t, std::uint64_t> by_priority;

  counter_tally(const host& end, const counter_meaning& wanted) {
    const auto add = [&](const std::string& name, std::uint64_t increase) {
      const counter_identity found = identify_counter(name);
      if (found.meaning != &wanted) return;
      if (found.priority) {
        by_priority[*found.priority] = increase;
      } else {
        whole_port = std::max(whole_port.value_or(0), increase);
      }
    };
    for (const std::string& name : end.steady_counters) add(name, 0);
    for (const counter& each : end.counters) add(each.name, each.increase);
  }

  [[nodiscard]] bool is_absent() const { return !whole_port && by_priority.empty(); }
};

inline std::optional<pause_figures> pauses_of(const host& end, const counter_meaning& frames,
                                              const counter_meaning& microseconds) {
  const counter_tally counted(end, frames);
  if (counted.is_absent()) return std::nullopt;
  pause_figures found;
  for (const auto& [priority, increase] : counted.by_priority) {
    found.frames += increase;
    if (increase != 0) found.priorities.push_back(priority);
  }
  // The port's own counter may include those of the priorities.
  found.frames = std::max(found.frames, counted.whole_port.value_or(0));

  const counter_tally timed(end, microseconds);
  found.duration_us = timed.whole_port;
  for (const auto& [priority, increase] : timed.by_priority)
    found.duration_us = std::max(found.duration_us.value_or(0), increase);
  return found;
}

/// At least this many bytes of data left `side`. A read's data flows against its request.
inline double payload_bytes_from(const result& run, role side) {
  const role initiator = run.variant.verb == verb_kind::read ? other(side) : side;
  double bytes = 0;
  for (const row& done : run.rows) {
    for (const class_figures& each : done.classes) {
      if ((each.of.verb == verb_kind::read) == (side == role::server))
        bytes += static_cast<double>(each.messages) * each.of.size;
    }
    if (run.variant.is_mix()) continue;
    const std::uint64_t messages = initiator == role::client
                                       ? done.from_client.sent
                                       : done.from_server.value_or(traffic{}).sent;
    bytes += static_cast<double>(messages) * done.size;
  }
  return bytes;
}

/// The only priority that counted enough bytes to have carried the payload. Half is enough, since
/// a second port may have carried the rest.
inline std::optional<std::uint32_t> priority_of(const counter_tally& bytes, const result& run,
                                                role sender) {
  const double payload_bytes = payload_bytes_from(run, sender);
  // A NIC does not count what a port sends to itself, so a little other traffic would pass for it.
  const bool to_itself = run.local.name == run.peer.name && run.local.device == run.peer.device;
  if (payload_bytes < (to_itself ? 65536 : 1024)) return std::nullopt;
  std::optional<std::uint32_t> found;
  for (const auto& [priority, increase] : bytes.by_priority) {
    if (static_cast<double>(increase) < payload_bytes / 2) continue;
    if (found) return std::nullopt;
    found = priority;
  }
  return found;
}

}  // namespace detail

inline bool is_over_roce(const result& run) {
  return !run.local.device.empty() && run.local.network() == "RoCE" && !run.variant.is_raw();
}

inline roce_figures roce_figures_of(const result& run, role side) {
  namespace meanings = detail::meanings;
  const host& end = detail::end_of(run, side);
  const auto total = [&](const detail::counter_meaning& wanted) {
    return detail::counter_tally(end, wanted).whole_port;
  };
  const auto priority = [&](const detail::counter_meaning& bytes, role sender) {
    return detail::priority_of({end, bytes}, run, sender);
  };
  return {
      .paused_by_network = detail::pauses_of(end, meanings::pause_received, meanings::paused_us),
      .paused_network = detail::pauses_of(end, meanings::pause_sent, meanings::pausing_us),
      .ecn_marked_packets = total(meanings::ecn_marked),
      .cnps_sent = total(meanings::cnp_sent),
      .cnps_handled = total(meanings::cnp_handled),
      .cnps_ignored = total(meanings::cnp_ignored),
      .sent_priority = priority(meanings::bytes_sent, side),
      .received_priority = priority(meanings::bytes_received, detail::other(side))};
}

}  // namespace verbench
