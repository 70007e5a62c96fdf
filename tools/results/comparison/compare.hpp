#pragma once
// The entry point for `verbench compare`, and for --baseline in `suite` and `report`.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <verbench/error.hpp>

#include "common/command_line.hpp"
#include "results/model/result.hpp"

namespace verbench::tools::results {

struct criteria {
  std::optional<double> tolerance_percent{};
  std::vector<figure> figures{};  ///< From --figure. Empty for the default figures.
  bool allow_missing = false;     ///< From --allow-missing.
  bool fail_unclear = false;
  bool ignore_memory = false;  ///< Match a GPU run with a run on other memory.
  bool short_form = false;     ///< The text shows only what changed.

  bool operator==(const criteria&) const = default;
};

/// The flags that fill in `chosen`, which must outlive them.
std::vector<flag> criteria_flags(criteria& chosen);

/// From best to worst. Of those that apply, a comparison has the worst.
enum class overall_verdict : std::uint8_t { no_regression, unclear, unfinished, regressed };

struct comparison;
struct fabric_comparison;

struct comparison_outcome {
  std::string text;                    ///< The summary, safe to print.
  std::vector<std::string> regressed;  ///< The names of the tests that got worse or are missing.
  bool incomplete = false;             ///< The newer result ends too early to pass.
  std::size_t unclear = 0;             ///< The number of unclear rows.
  std::string conclusion{};            ///< The last line of `text`.

  // The details are valid only while both results live. Either `tests` or `fabric` is set.
  const saved_result* older = nullptr;
  const saved_result* newer = nullptr;
  std::shared_ptr<const comparison> tests{};
  std::shared_ptr<const fabric_comparison> fabric{};

  [[nodiscard]] overall_verdict verdict() const;
};

/// Throws a usage `error` if the two results have nothing in common.
comparison_outcome compare_results(const saved_result& older, const saved_result& newer,
                                   const criteria& chosen);

/// The part of `compare_results` for fabric results. Both must be fabrics that ran the same test.
comparison_outcome compare_fabrics(const saved_result& older, const saved_result& newer,
                                   const criteria& chosen);

/// The error whose kind is the exit code of `verbench compare`. Empty if that is 0.
std::optional<error> problem_with(const comparison_outcome& found, const criteria& chosen);

/// Throws a usage `error` if a row is unclear and --fail-unclear was given.
void throw_if_unclear(const comparison_outcome& found, const criteria& chosen);

}  // namespace verbench::tools::results
