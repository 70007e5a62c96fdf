#include "suite/text.hpp"

#include <cstddef>

#include "common/escape.hpp"

namespace verbench::tools::suite {
namespace {

/// The length of the {word} with which `text` starts, or 0.
std::size_t placeholder_length(std::string_view text) {
  if (!text.starts_with('{') || text.size() < 3 || text[1] < 'a' || text[1] > 'z') return 0;
  const std::size_t end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-", 1);
  return end != std::string_view::npos && text[end] == '}' ? end + 1 : 0;
}

}  // namespace

std::string fill_in(std::string_view text,
                    const std::function<std::string(const std::string&)>& value_of) {
  std::string filled;
  while (!text.empty()) {
    const std::size_t inner = placeholder_length(text.substr(1));
    std::size_t taken = 1;
    if (text.starts_with("${")) {
      filled += text.substr(0, taken = 2);
    } else if (text.starts_with('{') && inner != 0 && text.substr(1 + inner).starts_with('}')) {
      filled += text.substr(1, inner);
      taken = inner + 2;
    } else if (const std::size_t length = placeholder_length(text); length != 0) {
      filled += value_of(std::string(text.substr(1, length - 2)));
      taken = length;
    } else {
      filled += text.front();
    }
    text.remove_prefix(taken);
  }
  return filled;
}

std::string one_line(std::string_view text) {
  std::string line = legible(text);
  line.erase(line.find_last_not_of(' ') + 1);
  return line;
}

}  // namespace verbench::tools::suite
