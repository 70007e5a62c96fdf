#pragma once
// The parts of a report on a fabric. report/formats.cpp arranges them.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "report/chart.hpp"
#include "report/sections.hpp"
#include "report/table.hpp"
#include "results/model/fabric.hpp"

namespace verbench::tools::report {

using results::outlier_kind;
using results::pair_distribution;
using results::rank_number;
using results::saved_fabric;
using results::saved_outlier;
using results::saved_pair;

// heat_map.cpp: a generic square heat map, drawn as an HTML figure with inline SVG.

/// With more cells along a side, one cell would be too small to see.
inline constexpr std::size_t max_heat_cells = 128;
/// With more cells along a side, a cell has no room for text.
inline constexpr std::size_t max_cells_with_text = 20;

/// From best to worst. `normal` to `very_slow` are darker and darker colours.
enum class heat : std::uint8_t { none, unmeasured, normal, marginal, slow, very_slow, failed };

struct heat_cell {
  heat level = heat::unmeasured;
  bool marked = false;
  std::string text{};
  std::string tip{};
};

/// The label of a row and of the column with the same index.
struct heat_label {
  std::string text;
  bool marked = false;
};

struct heat_map {
  caption heading;
  std::string down;
  std::string across;
  std::vector<heat_label> labels{};
  std::vector<heat_cell> cells{};  ///< Row by row.
  std::vector<std::pair<heat, std::string>> legend{};
  std::string meaning_of_marks{};
};

std::string as_html(const heat_map& map);

// pair_map.cpp: rates each pair against a good pair, and draws the ratings as a heat map.

struct rated_pair {
  const saved_pair* pair = nullptr;
  std::optional<double> value{};  ///< Empty if it failed.
  double ratio = 1;               ///< `value` divided by a good pair's value.
};

/// The levels are fixed by the scan's tolerance. A scale that stretched to fit the values would
/// make a healthy cluster's noise look alarming.
class heat_scale {
 public:
  explicit heat_scale(const saved_fabric& fabric);

  [[nodiscard]] rated_pair rate(const saved_pair& pair) const;
  [[nodiscard]] heat heat_of(const rated_pair& rated) const;
  /// A failure is worse than any figure.
  [[nodiscard]] bool is_worse(const rated_pair& one, const rated_pair& other) const;

  /// The reference values, for the caption.
  [[nodiscard]] std::vector<std::string> remarks() const;
  [[nodiscard]] std::vector<std::pair<heat, std::string>> legend() const;

 private:
  const saved_fabric* fabric_;
  double good_ = 0;  ///< 0 if no pair ran.
  /// Pairs within one host have their own reference, as they do in the scan.
  std::optional<double> good_within_host_;
  std::array<double, 3> edges_{};  ///< The ratios at which marginal, slow and very_slow begin.
};

/// With more than `max_heat_cells` ranks, a cell covers a block of pairs and shows the worst.
heat_map map_of(const saved_fabric& fabric, const heat_scale& rating);

// tables.cpp: ranks and pairs in words, the verdict and the tables.

std::string_view unit_of(const saved_fabric& fabric);
std::string with_unit(double value, const saved_fabric& fabric);

/// Such as "node3 mlx5_0:1 (rank 6)".
std::string rank_name(const saved_fabric& fabric, rank_number rank);

/// A pair's range over the repeats, its retest and its errors. Empty for most pairs.
std::string notes_on(const saved_pair& pair, const saved_fabric& fabric);

/// The scan's own verdict, with its error and its first few outliers as the reasons.
page_header header_of(const results::saved_result& saved, const pair_distribution& figures);

table run_table(const results::saved_result& saved);
/// Empty if the verdict already lists every outlier.
table outliers_table(const saved_fabric& fabric);
table absent_ranks_table(const saved_fabric& fabric);
table distribution_table(const saved_fabric& fabric, const pair_distribution& figures);
/// The `most` worst pairs, failures first, without probes.
table worst_pairs_table(const saved_fabric& fabric, const heat_scale& rating, std::size_t most);

/// The ranks, grouped by identical environment.
struct rank_environments {
  /// Largest group first, with a column for each key that varies. Differences from the first group
  /// are marked.
  table groups;
  table shared;  ///< The keys that are equal in all groups.
};

rank_environments environments_of(const saved_fabric& fabric);

}  // namespace verbench::tools::report
