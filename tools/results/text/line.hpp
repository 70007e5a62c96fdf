#pragma once
// One line of saved output, as words and numbers.

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

namespace verbench::tools::results {

/// A line without its spacing, which editors, mail and terminals do not preserve.
using words = std::span<const std::string_view>;

/// A line of output, without the prefix that a launcher or a logger added.
struct text_line {
  std::size_t number;     ///< In the file, from 1.
  std::string_view text;  ///< With one space between words. Never empty.
  results::words words;

  [[nodiscard]] bool contains(std::string_view part) const {
    return text.find(part) != std::string_view::npos;
  }
};

/// Without colour codes and control characters, and with one space between words.
std::string plain_text(std::string_view line);

bool has_word(words line, std::string_view word);

template <class Number>
std::optional<Number> number_in(std::string_view word) {
  Number value{};
  const auto [end, problem] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (problem != std::errc{} || end != word.data() + word.size()) return std::nullopt;
  return value;
}

/// Also true of a damaged number, such as "-nan", "12." or "12,5".
bool is_numeric(std::string_view word);
/// How many words at the start of `line` are numeric.
std::size_t leading_numbers(words line);

/// Both throw `error` if `word` is damaged or truncated. A figure has at least two decimals.
std::uint64_t count_in(std::string_view word);
double figure_in(std::string_view word);

/// Whether the line starts like a table's row. Other programs' lines can start with a number too,
/// but words follow it.
bool begins_as_row(words line);

/// Throws `error` unless a row has from `required` to `columns` numbers.
void check_row_width(std::size_t numbers, std::size_t required, std::size_t columns);

/// Whether the line has what look like a benchmark's figures, even after other text.
bool looks_like_row(words line);

enum class failure_level : std::uint8_t {
  none,
  possible,  ///< A program may continue after such a message.
  certain,
};

struct failure_report {
  failure_level level = failure_level::none;
  std::string_view text;
};

/// Recognises the messages with which perftest, verbench, MPI launchers and shells report a
/// failure.
failure_report failure_in(const text_line& line);

// line_prefix.cpp: what pdsh, srun, mpirun, kubectl, a logger or a mail program puts before a line.

/// Removes the parts of a prefix that change from line to line: timestamps, and <stdout> or
/// <stderr> tags. `line` must come from `plain_text`.
std::string without_timestamps(std::string_view line);

/// Learns prefixes from the log itself: a prefix is whatever precedes a table's heading.
class line_prefixes {
 public:
  void learn_from(std::string_view line);
  /// The longest known prefix of `line`. Empty if there is none.
  [[nodiscard]] std::string_view find_in(std::string_view line) const;

 private:
  std::set<std::string, std::less<>> known_;
  std::set<std::size_t, std::greater<>> lengths_;
};

/// The host that a prefix names, such as "node1" or "rank 0". Empty if it names none.
std::string host_in(std::string_view prefix);

}  // namespace verbench::tools::results
