// The one source that compiles toml++ itself.
#define TOML_IMPLEMENTATION
#include "toml/reader.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/nearest.hpp"

namespace verbench::tools {
namespace {

/// toml++ limits the nesting of lists and inline tables, but not that of dotted keys.
constexpr std::size_t max_line_bytes = 1000;

void check_size(std::string_view text, const std::string& file_name, std::string_view kind) {
  if (text.size() > max_toml_bytes)
    throw_usage(fmt::format("{}: {} has at most {} bytes", file_name, kind, max_toml_bytes));
  for (std::size_t line = 1; !text.empty(); ++line) {
    const std::size_t length = std::min(text.find('\n'), text.size());
    if (length > max_line_bytes) {
      throw_usage(
          fmt::format("{}:{}: a line has at most {} bytes", file_name, line, max_line_bytes),
          "break it, and end lines with LF or CRLF");
    }
    text.remove_prefix(std::min(length + 1, text.size()));
  }
}

}  // namespace

toml::table parse_toml(std::string_view text, const std::string& file_name, std::string_view kind) {
  check_size(text, file_name, kind);
  try {
    return toml::parse(text, std::string_view(file_name));
  } catch (const toml::parse_error& problem) {
    throw_at(problem.source(), std::string(problem.description()),
             fmt::format("{} is TOML, saved as UTF-8 (not UTF-16 or Latin-1) with LF or CRLF, and "
                         "its quotes are straight",
                         kind));
  }
}

void throw_at(const toml::source_region& place, const std::string& cause,
              const std::string& remedy) {
  throw_usage(fmt::format("{}:{}: {}", place.path ? *place.path : "", place.begin.line, cause),
              remedy);
}

void check_word(const toml::source_region& place, std::string_view kind_of_word,
                std::string_view word, const std::vector<std::string>& known) {
  if (std::ranges::find(known, word) != known.end()) return;
  throw_at(place, fmt::format("unknown {} '{}'", kind_of_word, word),
           fmt::format("the nearest is '{}'", nearest(word, known)));
}

void check_keys(const toml::table& table, const std::vector<std::string>& known) {
  for (const auto& [key, value] : table) check_word(key.source(), "key", key.str(), known);
}

std::string field::text() const {
  const toml::value<std::string>* const found = value->as_string();
  if (found == nullptr) reject("must be text", "put it in quotes");
  if (found->get().find('\0') != std::string::npos) reject("holds a null character");
  return found->get();
}

bool field::boolean() const {
  if (!value->is_boolean()) reject("must be true or false");
  return value->as_boolean()->get();
}

double field::real() const {
  const double number = value->is_number() ? value->value_or(-1.0) : -1;
  if (!std::isfinite(number) || number < 0) reject("must be a number from 0 up");
  return number;
}

std::int64_t field::whole(std::int64_t least, std::int64_t most) const {
  const std::int64_t number = value->is_integer() ? value->as_integer()->get() : least - 1;
  if (number < least || number > most)
    reject(fmt::format("must be a whole number from {} to {}", least, most));
  return number;
}

std::string field::word() const {
  if (value->is_integer()) return std::to_string(value->as_integer()->get());
  if (value->is_floating_point()) return fmt::format("{}", value->as_floating_point()->get());
  if (!value->is_string()) reject("must be text or a number");
  return text();
}

const toml::table& field::table() const {
  if (!value->is_table()) reject("must be a table");
  return *value->as_table();
}

std::vector<field> field::items() const {
  if (value == nullptr) return {};
  if (!value->is_array()) return {*this};
  std::vector<field> found;
  for (const toml::node& item : *value->as_array()) found.emplace_back(key, item);
  if (found.empty()) reject("is an empty list", "fill it, or leave it out");
  return found;
}

std::vector<field> field::members() const {
  if (value == nullptr) return {};
  std::vector<field> found;
  for (const auto& [name, member] : table()) found.emplace_back(name.str(), member);
  std::ranges::sort(found, {}, [](const field& each) {
    const toml::source_position& start = each.value->source().begin;
    return std::pair(start.line, start.column);
  });
  return found;
}

void field::reject(const std::string& cause, const std::string& remedy) const {
  throw_at(value->source(), fmt::format("'{}' {}", key, cause), remedy);
}

}  // namespace verbench::tools
