#pragma once
// Splitting text without copying it.

#include <algorithm>
#include <string_view>

namespace verbench::tools::assembly {

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

/// Takes all before the first of `separators` off the front of `text`, and drops that separator.
inline std::string_view take_until(std::string_view& text, std::string_view separators) {
  const std::string_view taken = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

/// All that follows the last of `separators`, or the whole text if it has none.
inline std::string_view after_last(std::string_view text, std::string_view separators) {
  const std::size_t last = text.find_last_of(separators);
  return last == std::string_view::npos ? text : text.substr(last + 1);
}

}  // namespace verbench::tools::assembly
