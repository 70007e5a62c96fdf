#pragma once
// A generic square heat map, drawn as an HTML figure with inline SVG.

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "report/chart.hpp"

namespace verbench::tools::report {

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

}  // namespace verbench::tools::report
