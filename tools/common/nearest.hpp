#pragma once

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace verbench::tools {

/// Ignores letter case, and treats - and _ alike.
inline int normalized(unsigned char c) { return c == '_' ? '-' : std::tolower(c); }

/// The Levenshtein distance.
inline std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t i = 0; i < to.size(); ++i) {
      const bool same = normalized(static_cast<unsigned char>(letter)) ==
                        normalized(static_cast<unsigned char>(to[i]));
      const std::size_t cheapest =
          std::min({diagonal + (same ? 0 : 1), costs[i] + 1, costs[i + 1] + 1});
      diagonal = std::exchange(costs[i + 1], cheapest);
    }
  }
  return costs.back();
}

/// The word of `known` that is most like `typed`, for "did you mean" messages.
inline std::string nearest(std::string_view typed, std::span<const std::string> known) {
  constexpr std::size_t longest_compared = 256;
  typed = typed.substr(0, longest_compared);
  // Favour a common prefix, so that an abbreviation finds its word.
  return *std::ranges::min_element(known, {}, [&](const std::string& word) {
    const std::ptrdiff_t same_start =
        std::ranges::mismatch(typed, word, {}, normalized, normalized).in1 - typed.begin();
    return static_cast<std::ptrdiff_t>(edit_distance(typed, word)) - same_start;
  });
}

}  // namespace verbench::tools
