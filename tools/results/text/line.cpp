#include "results/text/line.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include <verbench/error.hpp>

namespace verbench::tools::results {
namespace {

constexpr std::string_view digits = "0123456789";

/// The length of the terminal escape sequence at the start of `text`, or 0.
std::size_t escape_length(std::string_view text) {
  const char first = text.front();
  if (first != '\x1B' && first != '^' && first != '\\' && first != '[') return 0;
  const auto through = [&](std::size_t last) { return std::min(last, text.size() - 1) + 1; };
  if (text.starts_with("\x1B[")) return through(text.find_first_not_of("0123456789;:?<=>", 2));
  if (text.starts_with("\x1B]")) {
    // A window title. If it has no terminator, skip only its start, so that no row is lost.
    const std::size_t last = text.substr(0, 256).find_first_of("\a\\");
    return last == std::string_view::npos ? 2 : last + 1;
  }
  if (text.starts_with("\x1B(")) return through(2);
  if (text.starts_with("^C")) return 2;  // The echo of Ctrl-C, which precedes the next output.
  // Pasted colour codes have the escape character spelled out or missing.
  for (const std::string_view start : {"^[[", "\\033[", "\\x1b[", "\\e[", "["}) {
    if (!text.starts_with(start)) continue;
    const std::size_t last = text.find_first_not_of("0123456789;", start.size());
    const bool is_code = last != std::string_view::npos && text[last] == 'm';
    return is_code && (start != "[" || last > 1) ? last + 1 : 0;
  }
  return 0;
}

/// The length of the white space character at the start of `text`, or 0.
std::size_t blank_length(std::string_view text) {
  if (const auto first = static_cast<unsigned char>(text.front()); first < 0x80)
    return first <= ' ' ? 1 : 0;
  // Mail programs insert no-break spaces, and concatenated files keep their byte-order marks.
  for (const std::string_view blank : {"\u00A0", "\uFEFF"}) {
    if (text.starts_with(blank)) return blank.size();
  }
  return 0;
}

bool has_decimals(std::string_view word) {
  return word.find_first_of(".,") != std::string_view::npos;
}

/// These are searched anywhere in a line, because perftest ends a row's line only when it prints
/// the next row.
constexpr auto certain_failures = std::to_array<std::string_view>({
    "Completion with error",
    "Failed status ",
    "Failed to complete run_iter",
    "Did not get Message for",
    "Test exited with Error",
    "Error: BW result is below",
    "Error: Msg rate",
    "Segmentation fault",
    "(core dumped)",
    "MPI_ABORT was invoked",
    "application called MPI_Abort",
    "*** An error occurred in MPI",
    "Fatal error in ",
    "BAD TERMINATION",
    "Primary job terminated",
    "noticed that process rank",
    "exited with non-zero status",
    "srun: error:",
    "*** STEP ",
    "*** JOB ",
    "DATA VALIDATION ERROR",
});

/// verbench prefixes notices and errors alike with the program's name, so errors are recognised by
/// their wording. Keep the wording of every release here.
constexpr auto our_failures = std::to_array<std::string_view>({
    " failed: ",
    " failed with ",
    " went away",
    " stopped working",
    " went down",
    ": out of ",
    " its time limit",
    " made no progress",
    " has been silent",
    " misses --limit_",
    " found wrong data",
    " has no figure",
    "(IBV_EVENT_",
    " was not checked",
    ": ended by",
    ": interrupted",
    "MPI_ERR_",
});

constexpr auto possible_failures = std::to_array<std::string_view>({
    "Couldn't ",
    "Unable to ",
    "Failed to ",
    "Error:",
    "Killed",
    "Terminated",
    "Aborted",
    "ssh: ",
});

std::string_view without_our_name(const text_line& line) {
  const std::string_view first = line.words.front();
  const bool is_ours =
      first.ends_with("_bw:") || first.ends_with("_lat:") || first.starts_with("verbench-mpi");
  return is_ours && first.ends_with(':') ? line.text.substr(first.size() - 1) : std::string_view();
}

}  // namespace

std::string plain_text(std::string_view line) {
  const bool is_in_markdown_table = line.starts_with('|');
  std::string plain;
  plain.reserve(line.size());
  while (!line.empty()) {
    std::size_t length = escape_length(line);
    if (length == 0) {
      length = is_in_markdown_table && line.front() == '|' ? 1 : blank_length(line);
      if (length == 0) {
        // perftest reports a missed limit on the same line as the row, with no space.
        if (line.starts_with("Error: ") && !plain.empty() && !plain.ends_with(' ')) plain += ' ';
        plain += line.front();
      } else if (!plain.empty() && !plain.ends_with(' ')) {
        plain += ' ';
      }
    }
    line.remove_prefix(std::max<std::size_t>(length, 1));
  }
  if (plain.ends_with(' ')) plain.pop_back();
  return plain;
}

bool has_word(words line, std::string_view word) {
  return std::ranges::find(line, word) != line.end();
}

bool is_numeric(std::string_view word) {
  if (word.starts_with('-')) word.remove_prefix(1);
  if (word == "nan" || word == "inf") return true;
  if (word.empty() || word.ends_with(',')) return false;
  const std::size_t point = word.find_first_not_of(digits);
  if (point == std::string_view::npos) return true;
  return point != 0 && has_decimals(word.substr(point, 1)) &&
         word.find_first_not_of(digits, point + 1) == std::string_view::npos;
}

std::size_t leading_numbers(words line) {
  return static_cast<std::size_t>(std::ranges::find_if_not(line, is_numeric) - line.begin());
}

std::uint64_t count_in(std::string_view word) {
  const auto value = number_in<std::uint64_t>(word);
  if (!value) throw_usage(fmt::format("the row is damaged at '{}'", word.substr(0, 40)));
  return *value;
}

double figure_in(std::string_view word) {
  const std::optional<double> value = number_in<double>(word);
  const std::size_t point = word.find('.');
  if (!value || *value < 0 || point == std::string_view::npos || word.size() - point <= 2)
    throw_usage(fmt::format("the row is truncated or damaged at '{}'", word.substr(0, 40)));
  return *value;
}

bool begins_as_row(words line) {
  return number_in<std::uint64_t>(line.front()) && (line.size() == 1 || is_numeric(line[1]));
}

void check_row_width(std::size_t numbers, std::size_t required, std::size_t columns) {
  if (numbers < required) throw_usage("the row is truncated");
  if (numbers > columns)
    throw_usage(
        fmt::format("the row has {} numbers, and its heading has {} columns", numbers, columns));
}

bool looks_like_row(words line) {
  for (std::size_t at = 0; at < line.size(); ++at) {
    const words numbers = line.subspan(at, leading_numbers(line.subspan(at)));
    const bool ends_line = at + numbers.size() == line.size();
    // OSU's rows have two numbers. Rows of --output and of a barrier test have one.
    const std::size_t fewest = 3U - (at == 0 ? 1 : 0) - (ends_line ? 1 : 0);
    if (numbers.size() >= fewest && std::ranges::any_of(numbers, has_decimals)) return true;
    at += numbers.size();
  }
  return false;
}

failure_report failure_in(const text_line& line) {
  if (const std::string_view message = without_our_name(line); !message.empty()) {
    const auto is_in_message = [&](std::string_view part) {
      return message.find(part) != std::string_view::npos;
    };
    if (is_in_message("still waiting")) return {};  // A server dropped a stray connection.
    // Notices also begin with "at 64 bytes", but only an error names the link in brackets.
    const bool size_failed = is_in_message(": at ") && is_in_message(" [");
    if (size_failed || std::ranges::any_of(our_failures, is_in_message))
      return {failure_level::certain, message.substr(2)};
    const bool never_started = message.starts_with(": cannot ") || message.starts_with(": no ");
    return never_started ? failure_report{failure_level::possible, line.text} : failure_report{};
  }
  const words after_row = line.words.subspan(leading_numbers(line.words));
  if (after_row.empty()) return {};
  const std::string_view text =
      line.text.substr(static_cast<std::size_t>(after_row.front().data() - line.text.data()));
  if (std::ranges::any_of(certain_failures, [&](auto part) { return line.contains(part); }))
    return {failure_level::certain, text};
  // The prefix of a host that never printed a heading is unknown, so it is still in the line.
  const std::string_view unprefixed = line.words.size() > 1 && line.words.front().ends_with(':')
                                          ? line.text.substr(line.words.front().size() + 1)
                                          : text;
  const auto begins_it = [&](auto start) {
    return text.starts_with(start) || unprefixed.starts_with(start);
  };
  if (std::ranges::any_of(possible_failures, begins_it)) return {failure_level::possible, text};
  return {};
}

}  // namespace verbench::tools::results
