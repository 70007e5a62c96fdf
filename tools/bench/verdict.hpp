#pragma once
// Checks a run against --limit_bw, --limit_msgrate and --limit_lat.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <verbench/measure/result.hpp>

#include "bench/arguments.hpp"

namespace verbench::tools {

/// A row's average, in the unit that the table shows. Empty if this side has no such figure.
std::optional<double> figure_of(const row& done, output_metric wanted, const report::style& look);

/// Checks each row as it arrives, because an endless run keeps only its latest rows.
///
/// Each round or interval must meet each limit. Within a round the best size counts, as in
/// perftest.
class limit_checker {
 public:
  limit_checker(const pass_limits& required, report::bandwidth_unit unit);

  void add(const result& run, const row& done);

  /// Throws if a limit was missed or could not be checked, or if no row has a figure.
  void check(const result& run) const;

 private:
  struct limit {
    output_metric kind;
    std::string_view flag;
    std::string_view unit;
    double value;
    std::optional<double> best_of_round{};  ///< Empty if no round trip ended in this round.
    std::optional<double> worst{};
    std::uint32_t worst_round = 0;
    std::uint32_t misses = 0;

    [[nodiscard]] bool is_better(std::optional<double> a, std::optional<double> b) const;
  };

  report::style look_;
  std::vector<limit> limits_;
  std::uint32_t rounds_ = 0;  ///< The rounds for which this side had figures.
  bool has_figure_ = false;
};

/// Checks all rows of a finished run.
void check_limits(const result& run, const pass_limits& required, report::bandwidth_unit unit);

}  // namespace verbench::tools
