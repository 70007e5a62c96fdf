#pragma once
// Compares each NIC of a run with the others.

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/measure/result.hpp>

#include "common/good_rate.hpp"
#include "rails/pairing.hpp"

namespace verbench::tools {

/// How a notice begins if --limit_balance auto had nothing to judge. verbench suite passes it on.
inline constexpr std::string_view nics_not_compared = "the NICs are not compared";

/// The rate of the slower port. 0 if it is unknown.
inline double line_rate_gbps_of(const rail& ends) {
  return std::min(ends.local.line_rate_gbps, ends.peer.line_rate_gbps);
}

/// The positions of the NICs with the vendor and part number of `nic`, itself included. The line
/// rate does not count, since several links may have trained too low.
inline std::vector<std::size_t> nics_of_same_model(std::span<const rail> rails, std::size_t nic) {
  const host& own = rails[nic].local;
  std::vector<std::size_t> alike;
  for (std::size_t i = 0; i < rails.size(); ++i) {
    if (rails[i].local.vendor_id == own.vendor_id && rails[i].local.part_id == own.part_id)
      alike.push_back(i);
  }
  return alike;
}

/// One NIC's figure as a share of a good sibling's.
inline std::optional<double> share_of_siblings(std::span<const rail> rails,
                                               std::span<const double> figures, std::size_t nic) {
  std::vector<double> alike;
  for (const std::size_t i : nics_of_same_model(rails, nic)) alike.push_back(figures[i]);
  const double good = good_rate_among(alike);
  if (alike.size() == 1 || good == 0) return std::nullopt;
  return figures[nic] / good;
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
