#pragma once
// Escapes untrusted text for a terminal, HTML, Markdown or CSV.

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
std::string csv_field(std::string_view text);

}  // namespace verbench::tools
