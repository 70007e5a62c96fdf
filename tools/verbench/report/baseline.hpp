#pragma once
// The comparison with a baseline, as a report shows it. The verdict is that of `verbench compare`.

#include <optional>
#include <string>

#include "report/sections.hpp"
#include "results/comparison/compare.hpp"

namespace verbench::tools::report {

/// Points into both results.
class baseline_comparison {
 public:
  /// Does not throw if the two cannot be compared: that is a verdict too.
  baseline_comparison(const results::saved_result& older, const results::saved_result& newer,
                      results::criteria chosen);

  [[nodiscard]] const results::saved_result& newer() const { return *newer_; }
  /// Why the two cannot be compared. Empty if they were.
  [[nodiscard]] const std::string& problem() const { return problem_; }

  [[nodiscard]] banner verdict() const;
  [[nodiscard]] std::string html() const;
  [[nodiscard]] std::string markdown() const;
  /// The columns that the comparison adds to the lines of the newer result.
  [[nodiscard]] csv_columns columns() const;

 private:
  const results::saved_result* older_;
  const results::saved_result* newer_;
  results::criteria chosen_;
  std::optional<results::comparison_outcome> found_;
  std::string problem_;
};

}  // namespace verbench::tools::report
