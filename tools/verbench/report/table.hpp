#pragma once
// A table of plain text, and its forms in HTML and Markdown.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace verbench::tools::report {

enum class cell_style : std::uint8_t { plain, good, bad, doubtful, quiet, differs };

/// The CSS class.
std::string_view class_of(cell_style style);

struct cell {
  std::string text;
  cell_style style = cell_style::plain;
  std::string anchor{};   ///< The id that the cell links to, if any.
  std::string drawing{};  ///< Markup that a page shows in place of the text.
};

enum class content : std::uint8_t { word, prose, number };

struct column {
  std::string title;
  content holds = content::word;
};

struct table {
  std::vector<column> columns;
  std::vector<std::vector<cell>> rows{};

  void drop_empty_columns();
  /// Replaces the rows after the first `most` with "and N others", in the first prose column.
  void cut_after(std::size_t most);
};

// A table with no rows gives no text.
std::string as_html(const table& shown);
std::string as_markdown(const table& shown);

}  // namespace verbench::tools::report
