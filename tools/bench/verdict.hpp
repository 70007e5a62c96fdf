#pragma once
// A row as one number, and a run against its limits.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <verbench/measure/result.hpp>

#include "bench/arguments.hpp"

namespace verbench::tools {

/// In the unit that the table shows. Nothing on a side that has no such figure.
std::optional<double> figure_of(const row& done, output_metric wanted, const report::style& look);

/// Judges rows as they come, since an endless run keeps only its latest.
///
/// Each round or interval must meet each limit. Within a round the best size counts, as in
/// perftest.
class verdict {
 public:
  verdict(const pass_limits& required, report::bandwidth_unit unit);

  void add(const result& run, const row& done);

  /// Throws at a limit that was missed or could not be checked, and if no row has a figure.
  void check(const result& run) const;

 private:
  struct limit {
    output_metric kind;
    std::string_view flag;
    std::string_view unit;
    double value;
    std::optional<double> best_of_round{};  ///< Empty where no round trip ended, as is the next.
    std::optional<double> worst{};
    std::uint32_t worst_round = 0;
    std::uint32_t misses = 0;

    [[nodiscard]] bool is_better(std::optional<double> a, std::optional<double> b) const;
  };

  report::style look_;
  std::vector<limit> limits_;
  std::uint32_t rounds_ = 0;  ///< Those that this side could judge.
  bool has_figure_ = false;
};

/// The verdict on a whole result.
void check_limits(const result& run, const pass_limits& required, report::bandwidth_unit unit);

}  // namespace verbench::tools
