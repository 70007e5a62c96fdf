#pragma once
// Compares each NIC of a run with the others.

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/measure/result.hpp>

#include "rails/pairing.hpp"

namespace verbench::tools {

/// The rate of the slower port. 0 if it is unknown.
inline double line_rate_gbps_of(const rail& ends) {
  return std::min(ends.local.line_rate_gbps, ends.peer.line_rate_gbps);
}

/// One NIC's figure as a share of the median of its siblings' figures. Its siblings are the other
/// NICs with the same line rate, so that NICs for storage are not held to the rest. A NIC that is
/// alone at its rate may have trained too low, so it is compared with the fastest ports.
inline std::optional<double> share_of_siblings(std::span<const rail> rails,
                                               std::span<const double> figures, std::size_t nic) {
  std::map<double, std::vector<double>> others_by_rate;
  for (std::size_t i = 0; i < rails.size(); ++i) {
    if (i != nic) others_by_rate[line_rate_gbps_of(rails[i])].push_back(figures[i]);
  }
  if (others_by_rate.empty()) return std::nullopt;
  const auto alike = others_by_rate.find(line_rate_gbps_of(rails[nic]));
  std::vector<double>& siblings =
      alike != others_by_rate.end() ? alike->second : others_by_rate.rbegin()->second;
  std::ranges::sort(siblings);
  if (siblings[siblings.size() / 2] == 0) return std::nullopt;
  return figures[nic] / siblings[siblings.size() / 2];
}

/// A notice for each line rate below the highest.
inline std::vector<std::string> slower_rails(std::span<const rail> rails) {
  std::map<double, std::vector<std::string>> by_rate;
  for (const rail& ends : rails) {
    if (line_rate_gbps_of(ends) == 0) continue;
    const bool is_far_end = ends.peer.line_rate_gbps < ends.local.line_rate_gbps;
    by_rate[line_rate_gbps_of(ends)].push_back(
        is_far_end ? fmt::format("{} (at its peer, {})", nic_name(ends.local), nic_name(ends.peer))
                   : nic_name(ends.local));
  }
  std::vector<std::string> notices;
  for (const auto& [gbps, names] : by_rate) {
    const double highest = by_rate.rbegin()->first;
    if (gbps == highest) break;
    notices.push_back(fmt::format("{}: the line rate is {:.4g} Gb/s, where other NICs have {:.4g}",
                                  fmt::join(names, ", "), gbps, highest));
  }
  return notices;
}

}  // namespace verbench::tools
