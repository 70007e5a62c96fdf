#pragma once
// How bad each pair of a fabric is.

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
  double ratio = 1;               ///< Of that to a good pair's.
};

/// Steps of the run's own tolerance away from a good pair. They do not stretch to fit the figures,
/// which would make drama of a healthy cluster's noise.
class heat_scale {
 public:
  explicit heat_scale(const results::saved_fabric& fabric);

  [[nodiscard]] rated_pair rate(const results::saved_pair& pair) const;
  [[nodiscard]] heat heat_of(const rated_pair& rated) const;
  /// A failure is worse than any figure.
  [[nodiscard]] bool is_worse(const rated_pair& one, const rated_pair& other) const;

  /// What a good pair has.
  [[nodiscard]] std::vector<std::string> remarks() const;
  [[nodiscard]] std::vector<std::pair<heat, std::string>> legend() const;

 private:
  const results::saved_fabric* fabric_;
  double good_ = 0;  ///< 0 if no pair ran.
  /// Pairs that never reach the wire are rated among themselves, as the run judged them.
  std::optional<double> good_within_host_;
  std::array<double, 3> edges_{};  ///< The ratios past which a pair is warm, hot and burning.
};

}  // namespace verbench::tools::report
