#include "mpi/fabric/text_file.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <utility>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/whole_file.hpp"

namespace verbench::tools::mpi::fabric {
namespace {

constexpr std::string_view blanks = " \t\v\f";

/// Splits at the commas that are outside brackets.
std::vector<std::string_view> comma_separated(std::string_view list) {
  std::vector<std::string_view> items;
  bool in_brackets = false;
  std::size_t begin = 0;
  for (std::size_t at = 0; at < list.size(); ++at) {
    if (list[at] == '[' || list[at] == ']') in_brackets = list[at] == '[';
    if (list[at] != ',' || in_brackets) continue;
    items.push_back(list.substr(begin, at - begin));
    begin = at + 1;
  }
  items.push_back(list.substr(begin));
  return items;
}

std::optional<std::uint32_t> decimal(std::string_view digits) {
  std::uint32_t value = 0;
  const auto [stop, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (problem != std::errc{} || stop != digits.data() + digits.size() || digits.size() > 10)
    return std::nullopt;
  return value;
}

/// Removes one line from `text`. It may end with LF, CRLF or CR.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  return line;
}

std::string short_name(const std::string& name) { return name.substr(0, name.find('.')); }

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string quoted_word(std::string_view word) {
  constexpr std::size_t max_shown = 80;
  return fmt::format("'{}{}'", to_printable(word.substr(0, max_shown)),
                     word.size() > max_shown ? "..." : "");
}

text_file::text_file(std::string name, std::string text) : name_(std::move(name)) {
  if (text.size() > max_file_mebibytes << 20U)
    reject(0, fmt::format("it is larger than the limit of {} MiB", max_file_mebibytes));
  if (text.find('\0') != std::string::npos)
    reject(0, "it has NUL bytes, so it is binary or UTF-16", "save it as UTF-8 text");
  // Text that was copied from a web page has these in place of spaces.
  constexpr std::string_view no_break_space = "\xc2\xa0";
  for (std::size_t at = 0; (at = text.find(no_break_space, at)) != std::string::npos;)
    text.replace(at, no_break_space.size(), "  ");
  text_ = std::move(text);
}

text_file text_file::read(std::string_view flag, const std::string& path) {
  const std::string name = fmt::format("{} '{}'", flag, to_printable(path));
  return {name, read_start_of(path, name, (max_file_mebibytes << 20U) + 1)};
}

void text_file::reject(std::size_t line_number, const std::string& cause,
                       const std::string& remedy) const {
  const std::string place = line_number == 0 ? "" : fmt::format(", line {}", line_number);
  throw_usage(fmt::format("{}{}: {}", name_, place, cause), remedy);
}

std::vector<text_file::line> text_file::lines(std::string_view separators) const {
  std::vector<line> found;
  std::size_t number = 0;
  for (std::string_view rest = text_; !rest.empty();) {
    const std::size_t first = number + 1;
    std::string whole;
    for (bool continues = true; continues && !rest.empty(); ++number) {
      std::string_view part = take_line(rest);
      part = part.substr(0, part.find('#'));
      part = part.substr(0, part.find_last_not_of(blanks) + 1);
      continues = part.ends_with('\\');
      whole += part.substr(0, part.size() - (continues ? 1 : 0));
    }
    if (std::vector<std::string> words = words_of(first, whole, separators); !words.empty())
      found.push_back({first, std::move(words)});
  }
  return found;
}

std::vector<std::string> text_file::words_of(std::size_t line_number, std::string_view text,
                                             std::string_view separators) const {
  std::vector<std::string> words(1);
  bool in_quotes = false;
  bool in_brackets = false;
  for (const char c : text) {
    const bool is_blank = blanks.find(c) != std::string_view::npos;
    const bool ends_word = is_blank || separators.find(c) != std::string_view::npos;
    if (c == '[' || c == ']') in_brackets = c == '[';
    if (c == '"') {
      in_quotes = !in_quotes;
    } else if (ends_word && !in_quotes && !in_brackets) {
      if (!words.back().empty()) words.emplace_back();
    } else if (!is_blank || !in_brackets) {
      words.back() += c;
    }
  }
  if (in_quotes) reject(line_number, "a quotation mark is not closed");
  if (in_brackets) reject(line_number, "a [ is not closed");
  if (words.back().empty()) words.pop_back();
  return words;
}

void text_file::check_count(std::size_t line_number, std::size_t more_names) const {
  if (names_listed_ + more_names <= max_listed_names) return;
  reject(line_number, fmt::format("the file's lists expand to more than the limit of {} names",
                                  max_listed_names));
}

std::vector<std::string> text_file::expand(std::size_t line_number, std::string_view list) {
  std::vector<std::string> names;
  for (const std::string_view pattern : comma_separated(list)) {
    if (pattern.empty()) continue;
    for (std::string& name : expand_name(line_number, pattern)) {
      check_count(line_number, 1);
      ++names_listed_;
      names.push_back(std::move(name));
    }
  }
  if (names.empty()) reject(line_number, "a list has no name");
  return names;
}

std::vector<std::string> text_file::expand_name(std::size_t line_number,
                                                std::string_view pattern) const {
  std::vector<std::string> names(1);
  for (std::string_view rest = pattern; !rest.empty();) {
    const bool is_range = rest.starts_with('[');
    const std::size_t end = is_range ? rest.find(']') : std::min(rest.find('['), rest.size());
    const std::string_view part = is_range ? rest.substr(1, end - 1) : rest.substr(0, end);
    if (end == std::string_view::npos || part.find_first_of("[]") != std::string_view::npos)
      reject(line_number, fmt::format("the brackets of {} do not match", quoted_word(pattern)));
    rest.remove_prefix(end + (is_range ? 1 : 0));

    const std::vector<std::string> endings =
        is_range ? expand_ranges(line_number, part) : std::vector{std::string(part)};
    check_count(line_number, names.size() * endings.size());
    if (names.back().size() + endings.back().size() > max_name_length) {
      reject(line_number, fmt::format("{} is longer than the limit of {} characters",
                                      quoted_word(pattern), max_name_length));
    }
    std::vector<std::string> longer;
    for (const std::string& start : names) {
      for (const std::string& ending : endings) longer.push_back(start + ending);
    }
    names = std::move(longer);
  }
  return names;
}

std::vector<std::string> text_file::expand_ranges(std::size_t line_number,
                                                  std::string_view ranges) const {
  std::vector<std::string> numbers;
  for (const std::string_view range : comma_separated(ranges)) {
    const std::size_t dash = range.find('-');
    const std::string_view first = range.substr(0, dash);
    const std::optional<std::uint32_t> low = decimal(first);
    const std::optional<std::uint32_t> high =
        dash == std::string_view::npos ? low : decimal(range.substr(dash + 1));
    if (!low || !high || *low > *high) {
      reject(line_number, fmt::format("{} is not a number or a rising range", quoted_word(range)),
             "write a host list as gpu[001-032,040]");
    }
    check_count(line_number, numbers.size() + (*high - *low) + 1);
    // Leading zeros set the width.
    for (std::uint64_t number = *low; number <= *high; ++number)
      numbers.push_back(fmt::format("{:0{}}", number, first.size()));
  }
  return numbers;
}

host_index::host_index(std::span<const std::string> names) {
  for (std::size_t place = 0; place < names.size(); ++place) {
    const std::string name = lower_case(names[place]);
    if (whole_.emplace(name, place).second) without_domain_.emplace(short_name(name), place);
  }
}

std::optional<std::size_t> host_index::find(std::string_view name) const {
  const std::string wanted = lower_case(name);
  for (const std::string& spelling : {wanted, short_name(wanted)}) {
    if (const auto found = whole_.find(spelling); found != whole_.end()) return found->second;
  }
  if (without_domain_.count(wanted) != 1) return std::nullopt;
  return without_domain_.find(wanted)->second;
}

}  // namespace verbench::tools::mpi::fabric
