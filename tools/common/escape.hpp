#pragma once
// Text from a file or another program, made to stay text wherever it is shown.

#include <cstddef>
#include <string>
#include <string_view>

namespace verbench::tools {

/// A name is repeated on every row, so a huge one must not be.
inline constexpr std::size_t most_characters = 1000;

/// One line of valid UTF-8, which ends in an ellipsis if it had more than `most` characters.
/// Whatever a terminal would obey or XML would refuse becomes U+FFFD.
std::string legible(std::string_view text, std::size_t most = most_characters);

// Each of these is `legible` too.
std::string html_text(std::string_view text);  ///< It suits XML as well.
std::string markdown_text(std::string_view text);
std::string csv_field(std::string_view text);

}  // namespace verbench::tools
