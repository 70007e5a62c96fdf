#pragma once
// Why a run did badly, as far as the two hosts can tell.

#include <infiniband/verbs.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/config/options.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/os/wait.hpp>
#include <verbench/verbs/counters.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::detail {

/// What an asynchronous event says of a queue, unless it is harmless.
inline std::optional<error> queue_error_of(ibv_event_type type, const std::string& device) {
  const auto because = [&](std::string_view what, std::string_view event, const char* remedy) {
    return error(failure::run_failed, fmt::format("{} reports {} ({})", device, what, event),
                 remedy);
  };
  switch (type) {
    case IBV_EVENT_CQ_ERR:
      return because("a CQ overrun or a fault in a CQ", "IBV_EVENT_CQ_ERR",
                     "lower -t, -r or -q, and see dmesg");
    case IBV_EVENT_QP_FATAL:
      return because("a fatal error on a QP", "IBV_EVENT_QP_FATAL", "see dmesg on both hosts");
    case IBV_EVENT_QP_REQ_ERR:
      return because("an invalid request from the peer", "IBV_EVENT_QP_REQ_ERR",
                     "check that both sides agree on -m, and on -o for reads and atomics");
    case IBV_EVENT_QP_ACCESS_ERR:
      return because("an access error, as the peer named memory that it may not use",
                     "IBV_EVENT_QP_ACCESS_ERR",
                     "check that both sides agree on -s and -a, and see dmesg for IOMMU faults");
    case IBV_EVENT_SRQ_ERR:
      return because("a fatal error on an SRQ", "IBV_EVENT_SRQ_ERR", "see dmesg");
    default: return std::nullopt;
  }
}

/// Throws if a port or the device has failed, and returns the first error of a queue. The device's
/// event descriptor must be non-blocking.
inline std::optional<error> check_device_events(const port& device, int second_port) {
  std::optional<error> first;
  ibv_async_event event{};
  while (ibv_get_async_event(device.context.get(), &event) == 0) {
    ibv_ack_async_event(&event);
    if (event.event_type == IBV_EVENT_PORT_ERR &&
        (std::cmp_equal(event.element.port_num, device.number) ||
         std::cmp_equal(event.element.port_num, second_port))) {
      throw_failure(
          label(device.device_name(), static_cast<std::uint32_t>(event.element.port_num)) +
              " went down",
          "check its cable and switch port, and see dmesg");
    }
    if (event.event_type == IBV_EVENT_DEVICE_FATAL)
      throw_failure(device.device_name() + " stopped working", "see dmesg");
    if (!first) first = queue_error_of(event.event_type, device.device_name());
  }
  return first;
}

inline constexpr double poor_share = 0.7;

/// Smaller messages are limited by their rate, and say nothing about the link.
inline std::optional<double> line_rate_share(const result& run) {
  if (run.rows.empty() || !run.rows.back().bandwidth || run.rows.back().size < 4096)
    return std::nullopt;
  return run.rows.back().bandwidth->share_of_line_rate;
}

inline bool looks_poor(const row& done) {
  const bool lost = done.from_client.lost().value_or(0) != 0 ||
                    (done.from_server && done.from_server->lost().value_or(0) != 0);
  return lost || (done.latency && done.latency->max_us > 100 * done.latency->median_us);
}

inline std::string likely_limit(const result& run) {
  for (const role side : {run.side, other(run.side)}) {
    const host& end = side == run.side ? run.local : run.peer;
    if (end.pcie_gbps != 0 && end.pcie_gbps < end.line_rate_gbps) {
      return fmt::format("the PCIe link of the {}'s {} carries only {:.0f} Gb/s", name(side),
                         end.device, end.pcie_gbps);
    }
    if (end.far_from_device) {
      return fmt::format("the {} is confined to CPUs outside NUMA node {}, which holds its {}",
                         name(side), end.numa_node.value_or(0), end.device);
    }
  }
  if (run.settings.mtu < 1024) return fmt::format("the MTU is only {}", run.settings.mtu);
  return "one core or queue pair may be the limit, so try --threads, or a larger -q, -t, -l or -s";
}

/// Notices for a run that failed or did poorly. A good one gets none.
inline std::vector<std::string> explain_result(const result& run, bool failed) {
  std::vector<std::string> notices;
  const std::optional<double> share = line_rate_share(run);
  const bool slow = !run.settings.paced && share.value_or(1) < poor_share;
  if (!failed && !run.local.software && !run.peer.software && slow) {
    notices.push_back(fmt::format("at {} bytes this is {:.0f}% of the line rate of {:g} Gb/s; {}",
                                  run.rows.back().size, *share * 100,
                                  std::min(run.local.line_rate_gbps, run.peer.line_rate_gbps),
                                  likely_limit(run)));
  }
  if (!run.local.software && share.value_or(0) > 1) {
    notices.emplace_back(
        "this is above the line rate, so the traffic cannot have crossed the link");
  }
  if (!failed && !slow && std::ranges::none_of(run.rows, looks_poor)) return notices;
  for (const role side : {run.side, other(run.side)}) {
    std::vector<std::string> moved;
    for (const counter& each : (side == run.side ? run.local : run.peer).counters) {
      const std::string_view trouble = trouble_shown_by(each.name);
      // Scripts search a good run's output for this word.
      const bool hides_name = !failed && each.name.find("error") != std::string::npos;
      if (!trouble.empty())
        moved.push_back(
            fmt::format("{}+{} ({})", hides_name ? "" : each.name + ' ', each.increase, trouble));
    }
    if (!moved.empty())
      notices.push_back(fmt::format("counters on the {}: {}", name(side), fmt::join(moved, ", ")));
  }
  return notices;
}

}  // namespace verbench::detail
