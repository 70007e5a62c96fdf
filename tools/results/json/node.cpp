#include <tuple>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <verbench/error.hpp>

#include "results/json/envelope.hpp"

namespace verbench::tools::results {
namespace {

constexpr std::size_t max_depth = 32;
/// An ordered object is searched linearly, so parsing time grows with the square of its keys.
constexpr std::size_t max_keys = 1024;

/// The position of the quote that closes the string, or the end of the text.
std::size_t end_of_string(std::string_view text, std::size_t quote) {
  std::size_t at = quote + 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2U : 1U;
  return at;
}

/// Runs before the parser, which has no limits of its own.
void check_limits(std::string_view text) {
  std::vector<std::size_t> keys_at_depth;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      at = end_of_string(text, at);
    } else if (c == '{' || c == '[') {
      keys_at_depth.push_back(0);
      if (keys_at_depth.size() > max_depth)
        throw_usage(fmt::format("it nests deeper than the limit of {} levels", max_depth));
    } else if (keys_at_depth.empty()) {
      continue;
    } else if (c == '}' || c == ']') {
      keys_at_depth.pop_back();
    } else if (c == ':' && ++keys_at_depth.back() > max_keys) {
      throw_usage(fmt::format("an object has more than the limit of {} keys", max_keys));
    }
  }
}

/// The parser's message, without its error number and without the input that it quotes.
std::string_view message_of(const json_tree::exception& problem) {
  std::string_view said = problem.what();
  said.remove_prefix(said.find(' ') + 1);
  return said.substr(0, said.find("; last read")).substr(0, 200);
}

bool is_at_end(const json_tree::exception& problem, std::string_view text) {
  const auto* syntax = dynamic_cast<const json_tree::parse_error*>(&problem);
  return syntax != nullptr && syntax->byte > text.size();
}

std::string scalar_text(const json_tree& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_number_float() ? fmt::format("{:g}", value.get<double>()) : value.dump();
}

std::string as_text(const json_tree& value) {
  if (!value.is_array()) return scalar_text(value);
  std::string list;
  for (const json_tree& item : value) list += (list.empty() ? "" : ", ") + scalar_text(item);
  return list;
}

}  // namespace

std::shared_ptr<const json_tree> parse_json(std::string_view text) {
  check_limits(text);
  try {
    return std::make_shared<const json_tree>(json_tree::parse(text));
  } catch (const json_tree::exception& problem) {
    if (is_at_end(problem, text)) throw_usage("it is truncated: its JSON stops short of the end");
    throw_usage(fmt::format("it is not valid JSON: {}", message_of(problem)));
  }
}

bool is_truncated_json(std::string_view text) {
  check_limits(text);
  try {
    std::ignore = json_tree::parse(text);
    return false;
  } catch (const json_tree::exception& problem) {
    return is_at_end(problem, text);
  }
}

json_node::operator bool() const { return value_ != nullptr && !value_->is_null(); }

json_node json_node::operator[](std::string_view key) const {
  std::string path = path_.empty() ? path_ : path_ + '.';
  path += key;
  if (!*this) return {nullptr, std::move(path)};
  if (!value_->is_object()) throw_expected("an object");
  const auto found = value_->find(std::string(key));
  return {found == value_->end() ? nullptr : &*found, std::move(path)};
}

void json_node::each(const visitor& visit) const {
  if (!*this || !value_->is_array()) throw_expected("an array");
  std::size_t index = 0;
  for (const json_tree& item : *value_) visit({&item, fmt::format("{}[{}]", path_, index++)});
}

std::vector<std::string> json_node::keys() const {
  if (!*this || !value_->is_object()) throw_expected("an object");
  std::vector<std::string> found;
  for (const auto& member : value_->items()) found.push_back(member.key());
  return found;
}

std::size_t json_node::size() const {
  if (!*this || !value_->is_array()) throw_expected("an array");
  return value_->size();
}

double json_node::number() const {
  if (!*this || !value_->is_number() || value_->get<double>() < 0)
    throw_expected("a number from 0 up");
  return value_->get<double>();
}

std::uint64_t json_node::integer() const {
  if (!*this || !value_->is_number_unsigned()) throw_expected("a whole number from 0 up");
  return value_->get<std::uint64_t>();
}

int json_node::exit_status() const {
  if (integer() > 255) throw_expected("an exit status");
  return static_cast<int>(integer());
}

bool json_node::boolean() const {
  if (!*this || !value_->is_boolean()) throw_expected("true or false");
  return value_->get<bool>();
}

std::string json_node::text() const {
  if (!*this || !value_->is_string()) throw_expected("text");
  return value_->get<std::string>();
}

facts json_node::members_as_text() const {
  facts found;
  if (!*this) return found;
  if (!value_->is_object()) throw_expected("an object");
  for (const auto& [key, value] : value_->get_ref<const json_tree::object_t&>()) {
    if (value.is_null() || value.is_object()) continue;
    if (std::string shown = as_text(value); !shown.empty())
      found.emplace_back(key, std::move(shown));
  }
  return found;
}

void json_node::throw_expected(std::string_view expected) const {
  if (value_ == nullptr) throw_usage(path_ + " is missing");
  const std::string found =
      value_->is_structured() ? fmt::format("an {}", value_->type_name()) : value_->dump();
  throw_usage(fmt::format("{} is {}, not {}", path_, found.substr(0, 40), expected));
}

}  // namespace verbench::tools::results
