#include "common/escape.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <optional>

#include <fmt/format.h>

namespace verbench::tools {
namespace {

struct character {
  char32_t code;
  std::size_t bytes;
};

/// Empty unless `text` begins with well-formed UTF-8.
std::optional<character> first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto bytes = static_cast<std::size_t>(std::countl_one(lead));
  if (bytes == 0) return character{lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return std::nullopt;
  char32_t code = lead & (0x7FU >> bytes);
  for (const char each : text.substr(1, bytes - 1)) {
    const auto next = static_cast<unsigned char>(each);
    if (std::countl_one(next) != 1) return std::nullopt;
    code = (code << 6U) | (next & 0x3FU);
  }
  constexpr std::array<char32_t, 3> min_for_length{0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < min_for_length.at(bytes - 2) || surrogate || code > 0x10FFFF) return std::nullopt;
  return character{code, bytes};
}

bool is_spacing(char32_t code) {
  return code == '\t' || code == '\n' || code == '\r' || code == 0x2028 || code == 0x2029;
}

bool is_showable(char32_t code) {
  const bool control = code < ' ' || (code >= 0x7F && code <= 0x9F);
  // Bidirectional overrides could reverse the digits that follow a name.
  const bool reorders = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return !control && !reorders && code != 0xFFFE && code != 0xFFFF;
}

bool is_markdown_syntax(std::string_view text, std::size_t at) {
  const std::string_view before = text.substr(0, at);
  const std::string_view after = text.substr(at + 1);
  const auto in_word = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; };
  switch (text[at]) {
    // An underscore inside a word, as in ib_send_bw, needs no escape.
    case '_':
      return before.empty() || after.empty() || !in_word(before.back()) || !in_word(after[0]);
    // GitHub makes links of bare addresses.
    case ':': return after.starts_with("//");
    case '.': return before.ends_with("www");
    default: return std::string_view("\\`*[]<>|&~$#").find(text[at]) != std::string_view::npos;
  }
}

}  // namespace

std::string legible(std::string_view text, std::size_t max) {
  std::string shown;
  for (std::size_t count = 0; count < max && !text.empty(); ++count) {
    const std::optional<character> next = first_character(text);
    if (next && is_spacing(next->code)) {
      shown += ' ';
    } else if (next && is_showable(next->code)) {
      shown += text.substr(0, next->bytes);
    } else {
      shown += "\uFFFD";
    }
    text.remove_prefix(next ? next->bytes : 1);
  }
  return text.empty() ? shown : shown + "…";
}

std::string html_text(std::string_view text) {
  std::string safe;
  for (const char c : legible(text)) {
    switch (c) {
      case '&': safe += "&amp;"; break;
      case '<': safe += "&lt;"; break;
      case '>': safe += "&gt;"; break;
      case '"': safe += "&quot;"; break;
      case '\'': safe += "&#39;"; break;
      default: safe += c;
    }
  }
  return safe;
}

std::string markdown_text(std::string_view text) {
  const std::string plain = legible(text);
  std::string safe;
  for (std::size_t at = 0; at < plain.size(); ++at) {
    if (is_markdown_syntax(plain, at)) safe += '\\';
    safe += plain[at];
  }
  return safe;
}

std::string csv_field(std::string_view text, std::size_t max) {
  std::string plain = legible(text, max);
  // A spreadsheet runs what begins like a formula, between quotes too.
  const std::size_t start = plain.find_first_not_of(' ');
  if (start != std::string::npos && plain.find_first_of("=+-@") == start)
    plain.insert(plain.begin(), '\'');
  if (plain.find_first_of(",;\"") == std::string::npos) return plain;
  std::string quoted(1, '"');
  for (const char c : plain) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string label_value(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::optional<character> next = first_character(text);
    const bool showable = next && is_showable(next->code);
    const std::string_view piece = text.substr(0, showable ? next->bytes : 1);
    if (piece == "\n") {
      safe += "\\n";
    } else if (!showable) {
      safe += fmt::format(R"(\\x{:02x})", static_cast<unsigned char>(piece.front()));
    } else {
      safe.append(piece == "\\" || piece == "\"" ? "\\" : "").append(piece);
    }
    text.remove_prefix(piece.size());
  }
  return safe;
}

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("%+,-./:=@_").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string inside;
  for (const char c : word) {
    if (c == '\n') {
      inside += "\\n";
    } else if (c < ' ' || c > '~' || c == '\'' || c == '\\') {
      inside += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    } else {
      inside += c;
    }
  }
  return fmt::format("{}'{}'", inside == word ? "" : "$", inside);
}

}  // namespace verbench::tools
