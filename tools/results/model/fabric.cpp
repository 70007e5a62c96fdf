#include "results/model/fabric.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "results/stats/median.hpp"

namespace verbench::tools::results {

std::string saved_rank::place() const {
  const std::string_view device = value_of(about, "device");
  if (device.empty()) return std::string(host());
  const std::string_view port = value_of(about, "port");
  return fmt::format("{} {}{}{}", host(), device, port.empty() ? "" : ":", port);
}

double saved_fabric::ratio_when_worse_by(double percent) const {
  return more_is_better() ? std::max(0.0, 1 - (percent / 100)) : 1 + (percent / 100);
}

std::uint64_t saved_fabric::key_of(rank_number from, rank_number to) const {
  if (symmetric && from > to) std::swap(from, to);
  return (std::uint64_t{from} << 32U) | to;
}

std::optional<double> saved_fabric::figure_of(const saved_pair& pair) const {
  const std::optional<double> first = median_of(pair.values);
  if (!pair.again || (pattern != "all-pairs" && pattern != "rails" && pattern != "listed"))
    return first;
  return !first || is_worse(*first, *pair.again) ? pair.again : first;
}

bool saved_fabric::has_software_device() const {
  return std::ranges::any_of(
      ranks, [](const saved_rank& rank) { return value_of(rank.about, "software") == "true"; });
}

pair_distribution::pair_distribution(const saved_fabric& fabric,
                                     std::optional<std::uint32_t> only_distance) {
  for (const saved_pair& pair : fabric.pairs) {
    if (pair.probe || only_distance.value_or(pair.distance) != pair.distance) continue;
    if (const auto value = fabric.figure_of(pair)) {
      worst_first_.push_back(*value);
    } else {
      ++failed_;
    }
  }
  std::ranges::sort(worst_first_);
  if (!fabric.more_is_better()) std::ranges::reverse(worst_first_);
}

std::optional<double> pair_distribution::at(double share) const {
  if (worst_first_.empty()) return std::nullopt;
  const double place = share * static_cast<double>(worst_first_.size() - 1);
  return std::lerp(worst_first_[static_cast<std::size_t>(place)],
                   worst_first_[static_cast<std::size_t>(std::ceil(place))],
                   place - std::floor(place));
}

}  // namespace verbench::tools::results
