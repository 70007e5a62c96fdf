#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace verbench::tools::results {

/// JSON keys with their values as text, in the file's order. Unknown values are left out.
using facts = std::vector<std::pair<std::string, std::string>>;

/// Empty if it is unknown.
inline std::string_view value_of(const facts& known, std::string_view key) {
  for (const auto& [name, value] : known) {
    if (name == key) return value;
  }
  return {};
}

}  // namespace verbench::tools::results
