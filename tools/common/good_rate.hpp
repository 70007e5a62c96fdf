#pragma once
// The rate that a NIC is held to, when nothing is expected but that it is like its siblings.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

namespace verbench::tools {

/// The best rate but for `lucky` of them, so that luck condemns no others. But luck explains only a
/// small lead: if the best is far ahead, all the others are slow. `lucky` is below `rates.size()`.
inline double good_rate_among(std::vector<double> rates, std::size_t lucky) {
  constexpr double far_behind_share = 0.6;
  std::ranges::sort(rates, std::greater());
  return rates[lucky] < far_behind_share * rates.front() ? rates.front() : rates[lucky];
}

/// Takes a quarter of the rates to be lucky, which stays right when most are slow. 0 if none.
inline double good_rate_among(const std::vector<double>& rates) {
  return rates.empty() ? 0 : good_rate_among(rates, (rates.size() - 1) / 4);
}

}  // namespace verbench::tools
