#include "report/fabric/heat_scale.hpp"

#include <algorithm>
#include <cstddef>
#include <numeric>

#include <fmt/format.h>

#include "report/fabric/sections.hpp"
#include "report/numbers.hpp"

namespace verbench::tools::report {
namespace {

std::optional<double> better_quartile(const saved_fabric& fabric, bool within_host) {
  std::vector<double> values;
  for (const saved_pair& pair : fabric.pairs) {
    if (pair.probe || fabric.is_within_host(pair) != within_host) continue;
    if (const auto value = fabric.figure_of(pair)) values.push_back(*value);
  }
  if (values.empty()) return std::nullopt;
  const auto quartile = values.begin() + (std::ssize(values) / 4);
  std::ranges::nth_element(values, quartile,
                           [&](double a, double b) { return fabric.is_worse(b, a); });
  return *quartile;
}

}  // namespace

heat_scale::heat_scale(const saved_fabric& fabric) : fabric_(&fabric) {
  const std::optional<double> between = better_quartile(fabric, false);
  const std::optional<double> within = better_quartile(fabric, true);
  good_ = fabric.reference.value_or(between.value_or(within.value_or(0)));
  if (between) good_within_host_ = within;
  const double tolerated = fabric.ratio_when_worse_by(fabric.tolerance_percent);
  edges_ = {std::midpoint(1.0, tolerated), tolerated,
            fabric.more_is_better() ? tolerated / 2 : tolerated * 2};
}

rated_pair heat_scale::rate(const saved_pair& pair) const {
  const std::optional<double> value = fabric_->figure_of(pair);
  const double good =
      good_within_host_ && fabric_->is_within_host(pair) ? *good_within_host_ : good_;
  return {&pair, value, value && good > 0 ? *value / good : 1};
}

heat heat_scale::heat_of(const rated_pair& rated) const {
  if (!rated.value) return heat::failed;
  constexpr std::array levels{heat::normal, heat::marginal, heat::slow, heat::very_slow};
  const auto passed = std::ranges::count_if(
      edges_, [&](double edge) { return fabric_->is_worse(rated.ratio, edge); });
  return levels.at(static_cast<std::size_t>(passed));
}

bool heat_scale::is_worse(const rated_pair& one, const rated_pair& other) const {
  return other.value && (!one.value || fabric_->is_worse(one.ratio, other.ratio));
}

std::vector<std::string> heat_scale::remarks() const {
  std::vector<std::string> lines;
  if (good_ > 0) lines.push_back("a good pair has " + with_unit(good_, *fabric_));
  if (good_within_host_)
    lines.push_back("pairs within a host are shaded against " +
                    with_unit(*good_within_host_, *fabric_));
  return lines;
}

std::vector<std::pair<heat, std::string>> heat_scale::legend() const {
  std::vector<std::pair<heat, std::string>> items;
  if (good_ > 0) {
    const bool rising = fabric_->more_is_better();
    const auto past = [&](double edge) {
      return fmt::format("{} {}", rising ? "Below" : "Above", rounded(good_ * edge));
    };
    items = {{heat::normal, fmt::format("{} or {}", with_unit(good_ * edges_[0], *fabric_),
                                        rising ? "more" : "less")},
             {heat::marginal, past(edges_[0])},
             {heat::slow, fmt::format("{}, past the tolerance of {:g}%", past(edges_[1]),
                                      fabric_->tolerance_percent)},
             {heat::very_slow, past(edges_[2])}};
  }
  items.emplace_back(heat::failed, "Failed");
  items.emplace_back(heat::unmeasured, "Not measured");
  return items;
}

}  // namespace verbench::tools::report
