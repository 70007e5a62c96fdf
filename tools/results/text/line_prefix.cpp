
#include <algorithm>
#include <array>
#include <cctype>
#include <initializer_list>
#include <ranges>

#include "results/text/line.hpp"

namespace verbench::tools::results {
namespace {

constexpr std::size_t max_prefix_length = 256;

/// The starts of lines that only a benchmark prints.
constexpr auto heading_starts = std::to_array<std::string_view>({
    "Connection type :",
    "#bytes #",
    "#Group #",
    "#repetitions t_",
    "# Benchmarking ",
    "# OSU ",
    "# Size ",
    "# Avg Latency",
    "# Overall(us)",
});

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

/// If `text` starts with one of `shapes`, removes that start. In a shape, 9 matches any digit.
bool skip(std::string_view& text, std::initializer_list<std::string_view> shapes) {
  const auto fits = [](char shape, char c) { return shape == '9' ? is_digit(c) : shape == c; };
  for (const std::string_view shape : shapes) {
    if (!std::ranges::equal(shape, text.substr(0, shape.size()), fits)) continue;
    text.remove_prefix(shape.size());
    return true;
  }
  return false;
}

void skip_digits(std::string_view& text) {
  while (!text.empty() && is_digit(text.front())) text.remove_prefix(1);
}

/// The length of the time of day, with any date, at the start of `text`, or 0.
std::size_t time_length(std::string_view text) {
  std::string_view rest = text;
  const bool has_weekday = skip(rest, {"Mon ", "Tue ", "Wed ", "Thu ", "Fri ", "Sat ", "Sun "});
  if (skip(rest, {"Jan ", "Feb ", "Mar ", "Apr ", "May ", "Jun ", "Jul ", "Aug ", "Sep ", "Oct ",
                  "Nov ", "Dec "})) {
    skip(rest, {"99 ", "9 "});
  } else if (skip(rest, {"9999-99-99", "9999/99/99", "99/99/9999", "99.99.9999", "99/99/99"})) {
    skip(rest, {"T", " ", "_", "-"});
  }
  // If more digits follow, this is a GID.
  if (!skip(rest, {"99:99:99"}) || skip(rest, {"9", ":9"})) return 0;
  if (skip(rest, {".9", ",9"})) skip_digits(rest);
  skip(rest, {" AM", " PM"});
  skip(rest, {"Z", "+99:99", "-99:99", "+9999", "-9999", " +9999", " -9999", " UTC"});
  if (has_weekday) skip(rest, {" 9999"});
  return text.size() - rest.size();
}

/// The length of a timestamp in seconds. Only brackets or ten digits tell it from a figure.
std::size_t seconds_length(std::string_view text) {
  std::string_view rest = text;
  if (skip(rest, {"9999999999.9"})) {
    skip_digits(rest);
  } else if (skip(rest, {"[ 9", "[9"})) {
    skip_digits(rest);
    if (!skip(rest, {".9"})) return 0;
    skip_digits(rest);
    if (!skip(rest, {"]", "s]"})) return 0;
  }
  return text.size() - rest.size();
}

std::size_t timestamp_length(std::string_view line, std::size_t at) {
  const std::string_view rest = line.substr(at);
  if (rest.starts_with("<stdout>") || rest.starts_with("<stderr>")) return 8;
  if (at == 0) return std::max(seconds_length(rest), time_length(rest));
  const bool in_gid = at > 1 && line[at - 1] == ':' && is_digit(line[at - 2]);
  if (in_gid || is_alphanumeric(line[at - 1])) return 0;
  return rest.starts_with('[') ? seconds_length(rest) : time_length(rest);
}

/// A fast check that rules out most lines.
bool may_have_timestamp(std::string_view line) {
  const auto begins_stamp = [](char c, char next) {
    return (c == ':' && is_digit(next)) || (c == '[' && (next == ' ' || is_digit(next))) ||
           c == '<';
  };
  return std::ranges::adjacent_find(line, begins_stamp) != line.end() || seconds_length(line) != 0;
}

/// The rank of srun's "3", MPICH's "[3]", and Open MPI's "[1,3]" or "[job@1,3]".
std::string_view rank_in(std::string_view name) {
  const std::string_view last = name.substr(name.rfind(',') + 1);
  return number_in<unsigned>(last) ? last : std::string_view();
}

}  // namespace

std::string without_timestamps(std::string_view line) {
  if (!may_have_timestamp(line)) return std::string(line);
  std::string kept;
  std::size_t at = 0;
  while (at < std::min(line.size(), max_prefix_length)) {
    const std::size_t stamp = timestamp_length(line, at);
    if (stamp == 0 && !(line[at] == ' ' && (kept.empty() || kept.ends_with(' ')))) kept += line[at];
    at += std::max<std::size_t>(stamp, 1);
  }
  kept += line.substr(at);
  if (kept.ends_with(' ')) kept.pop_back();
  return kept;
}

void line_prefixes::learn_from(std::string_view line) {
  std::size_t start = std::string_view::npos;
  for (const std::string_view heading : heading_starts) start = std::min(start, line.find(heading));
  if (start == 0 || start > max_prefix_length) return;
  if (line[start - 1] == ' ') --start;
  known_.emplace(line.substr(0, start));
  lengths_.insert(start);
}

std::string_view line_prefixes::find_in(std::string_view line) const {
  for (const std::size_t length : lengths_) {
    if (length > line.size()) continue;
    const bool splits_word =
        length < line.size() && is_alphanumeric(line[length - 1]) && line[length] != ' ';
    if (!splits_word && known_.contains(line.substr(0, length))) return line.substr(0, length);
  }
  return {};
}

std::string host_in(std::string_view prefix) {
  constexpr std::string_view marks = "[]()<>:|#*+-";
  constexpr std::array<std::string_view, 5> log_levels{"INFO", "DEBUG", "info", "stdout", "F"};
  std::string host;
  for (const auto word : std::views::split(prefix, ' ')) {
    std::string_view name(&*word.begin(), static_cast<std::size_t>(std::ranges::distance(word)));
    name.remove_prefix(std::min(name.find_first_not_of(marks), name.size()));
    // Drop the pid of journald's "program[pid]:", which changes with each run.
    name = name.substr(0, name.find_first_of("[]"));
    name = name.substr(0, name.find_last_not_of(marks) + 1);
    if (name.empty() || has_word(log_levels, name)) continue;
    if (!host.empty()) host += ' ';
    const std::string_view rank = rank_in(name);
    host += rank.empty() ? std::string(name) : "rank " + std::string(rank);
  }
  return host;
}

}  // namespace verbench::tools::results
