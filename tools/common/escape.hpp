#pragma once
// Escapes untrusted text for a terminal, a shell, HTML, Markdown, CSV or Prometheus.

#include <cstddef>
#include <string>
#include <string_view>

namespace verbench::tools {

/// Limits the output size, since a name may be repeated on every row.
inline constexpr std::size_t max_characters = 1000;

/// Returns one line of valid UTF-8, cut to `max` characters with an ellipsis. Control characters,
/// and characters that XML forbids, become U+FFFD.
std::string legible(std::string_view text, std::size_t max = max_characters);

// These apply `legible` first.
std::string html_text(std::string_view text);  ///< Also valid in XML.
std::string markdown_text(std::string_view text);
std::string csv_field(std::string_view text, std::size_t max = max_characters);

/// What goes between the quotes of a Prometheus label. Nothing is cut, and a byte that cannot be
/// shown becomes the text \xNN, so that names which differ stay different series.
std::string label_value(std::string_view text);

/// Printable ASCII that bash reads back as `word`.
std::string shell_word(std::string_view word);

}  // namespace verbench::tools
