#pragma once
// Explains a slow or failed run from the two hosts' ports, PCIe links, NUMA placement and counters.

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/measure/result.hpp>
#include <verbench/measure/roles.hpp>
#include <verbench/run/explain_gpu.hpp>
#include <verbench/verbs/counters.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::detail {

inline constexpr double poor_share = 0.7;

/// Empty for messages under 4 KiB, which are limited by the message rate and not by the link.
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

/// Names the fastest of this side's `ports`, if the run uses a slower one.
inline std::optional<std::string> explain_faster_port(const result& run,
                                                      std::span<const port> ports) {
  if (ports.size() < 2) return std::nullopt;
  host best = run.local;
  for (const port& each : ports) {
    if (run.variant.is_raw() && !each.ethernet()) continue;
    if (host other = each.identity(); speed_of(other) > speed_of(best)) best = std::move(other);
  }
  if (speed_of(best) == speed_of(run.local)) return std::nullopt;
  const auto describe = [](const host& end) {
    return fmt::format("{} ({})", label(end.device, end.device_port),
                       describe_rate(end.line_rate_gbps, end.bond_member_gbps));
  };
  return fmt::format(
      "this run uses {}, and not the faster {}; `device` and `device_port` choose the port",
      describe(run.local), describe(best));
}

inline std::string describe_pcie_limit(const host& end, role side) {
  if (end.pcie_bridge.empty()) {
    return fmt::format("the PCIe link of the {}'s {} carries only {:.0f} Gb/s", name(side),
                       end.device, end.pcie_gbps);
  }
  return fmt::format("the PCIe link of bridge {}, above the {}'s {}, carries only {:.0f} Gb/s",
                     end.pcie_bridge, name(side), end.device, end.pcie_gbps);
}

inline std::string likely_limit(const result& run, double share) {
  const double line_gbps = line_rate_gbps_of(run);
  for (const role side : {run.side, other(run.side)}) {
    const host& end = end_of(run, side);
    // Traffic to a GPU may never cross the links above the NIC's switch.
    const bool to_root = !uses_gpu_path(end) || !end.memory.path.narrowest_link;
    // A virtual machine's bridges can claim less than the run has just carried.
    if (to_root && end.pcie_gbps >= share * line_gbps && end.pcie_gbps != 0 &&
        end.pcie_gbps < line_gbps)
      return describe_pcie_limit(end, side);
    if (end.far_from_device) {
      return fmt::format("the {} is confined to CPUs outside NUMA node {}, which holds its {}",
                         name(side), end.numa_node.value_or(0), end.device);
    }
  }
  if (run.settings.mtu < 1024) return fmt::format("the MTU is only {}", run.settings.mtu);
  const row& last = run.rows.back();
  const traffic& flow =
      run.settings.reversed && last.from_server ? *last.from_server : last.from_client;
  if (flow.at_sender && flow.at_sender->duration_ns < shortest_steady_run_ns) {
    return fmt::format("the run lasted only {:.3g} ms, so repeat it with `duration_s`",
                       static_cast<double>(flow.at_sender->duration_ns) / 1e6);
  }
  const double member_gbps =
      std::min(run.local.line_rate_gbps_for(1), run.peer.line_rate_gbps_for(1));
  if (member_gbps < line_gbps && share * line_gbps >= poor_share * member_gbps)
    return "the QPs may not be spread over all members of the bond, so try a larger `queue_pairs`";
  for (const role side : {run.side, other(run.side)}) {
    if (std::ranges::any_of(findings_of(run, side, share * line_gbps), &path_finding::certain))
      return fmt::format("the path to the {}'s GPU may be the limit", name(side));
  }
  return "one core or queue pair may be the limit, so try `threads`, or a larger `queue_pairs`, "
         "`tx_depth`, `post_list` or `size`";
}

inline std::vector<std::string> explain_slow(const result& run, double share) {
  const double line_gbps = line_rate_gbps_of(run);
  std::vector<std::string> notices{
      fmt::format("at {} bytes this is {:.0f}% of the line rate of {:g} Gb/s; {}",
                  run.rows.back().size, share * 100, line_gbps, likely_limit(run, share))};
  for (const role side : {run.side, other(run.side)}) {
    for (std::string& each : explain_slow_gpu(run, side, share * line_gbps))
      notices.push_back(std::move(each));
  }
  return notices;
}

/// Returns notices for a run that failed or was slow, and none for a good run.
inline std::vector<std::string> explain_result(const result& run, bool failed) {
  std::vector<std::string> notices;
  const std::optional<double> share = line_rate_share(run);
  const bool slow = !run.settings.paced && !run.variant.is_mix() && share.value_or(1) < poor_share;
  if (!failed && !run.local.software && !run.peer.software && slow)
    notices = explain_slow(run, share.value_or(0));
  if (!run.local.software && share.value_or(0) > 1) {
    notices.emplace_back(
        run.local.name == run.peer.name
            ? "this is above the line rate, so the traffic cannot have crossed the link"
            : "this is above the line rate, so a port reports too low a rate, or both hosts share "
              "one NIC");
  }
  if (!failed && !slow && std::ranges::none_of(run.rows, looks_poor)) return notices;
  for (const role side : {run.side, other(run.side)}) {
    std::vector<std::string> moved;
    for (const counter& each : end_of(run, side).counters) {
      // A fast link corrects bits all the time.
      if (identify_counter(each.name).meaning == &meanings::corrected_bits) continue;
      const std::string_view trouble = trouble_shown_by(each.name);
      // Scripts grep the output of a successful run for "error".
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
