#pragma once

#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include <doctest/doctest.h>

namespace support {

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

/// Splits at white space.
inline std::vector<std::string> words(const std::string& text) {
  std::istringstream stream(text);
  std::vector<std::string> found;
  for (std::string word; stream >> word;) found.push_back(word);
  return found;
}

inline std::vector<std::string> lines(const std::string& text) {
  std::istringstream stream(text);
  std::vector<std::string> found;
  for (std::string line; std::getline(stream, line);) found.push_back(line);
  return found;
}

/// CHECK(text == has("part")) tests for a substring, and prints both strings if it fails.
struct has {
  explicit has(std::string wanted) : part(std::move(wanted)) {}
  friend bool operator==(const std::string& text, const has& wanted) {
    return contains(text, wanted.part);
  }
  friend std::ostream& operator<<(std::ostream& out, const has& wanted) {
    return out << "has(" << wanted.part << ')';
  }
  std::string part;
};

}  // namespace support
