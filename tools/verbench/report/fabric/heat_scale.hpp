#pragma once
// Rates each pair of a fabric against a good pair.

#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "report/fabric/heat_map.hpp"
#include "results/model/fabric.hpp"

namespace verbench::tools::report {

struct rated_pair {
  const results::saved_pair* pair = nullptr;
  std::optional<double> value{};  ///< Empty if it failed.
  double ratio = 1;               ///< `value` divided by a good pair's value.
};

/// The levels are fixed by the scan's tolerance. A scale that stretched to fit the values would
/// make a healthy cluster's noise look alarming.
class heat_scale {
 public:
  explicit heat_scale(const results::saved_fabric& fabric);

  [[nodiscard]] rated_pair rate(const results::saved_pair& pair) const;
  [[nodiscard]] heat heat_of(const rated_pair& rated) const;
  /// A failure is worse than any figure.
  [[nodiscard]] bool is_worse(const rated_pair& one, const rated_pair& other) const;

  /// The reference values, for the caption.
  [[nodiscard]] std::vector<std::string> remarks() const;
  [[nodiscard]] std::vector<std::pair<heat, std::string>> legend() const;

 private:
  const results::saved_fabric* fabric_;
  double good_ = 0;  ///< 0 if no pair ran.
  /// Pairs within one host have their own reference, as they do in the scan.
  std::optional<double> good_within_host_;
  std::array<double, 3> edges_{};  ///< The ratios at which marginal, slow and very_slow begin.
};

}  // namespace verbench::tools::report
