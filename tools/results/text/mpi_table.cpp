#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <utility>

#include <verbench/error.hpp>

#include "results/text/mpi.hpp"

namespace verbench::tools::results {
namespace {

using column = mpi_table::column;

/// Column titles without their spaces, which differ between releases. The minimum and maximum over
/// the ranks are not figures in the JSON, so they are not read as figures here.
constexpr auto mpi_columns = std::to_array<std::pair<std::string_view, column>>({
    {"Size", column::size},
    {"Iterations", column::iterations},
    {"AvgLatency(us)", column::time},
    {"Latency(us)", column::time},
    {"Overall(us)", column::time},
    {"Bandwidth(MB/s)", column::megabytes},
    {"Bi-Bandwidth(MB/s)", column::megabytes},
    {"MB/s", column::megabytes},
    {"Messages/s", column::messages},
    {"Validation", column::validation},
    {"#bytes", column::size},
    {"#repetitions", column::iterations},
    {"#Group", column::group},
    {"t[usec]", column::time},
    {"t_avg[usec]", column::time},
    {"t_ovrl[usec]", column::time},
    {"t_max[usec]", column::slowest_time},
    {"Mbytes/sec", column::megabytes},
    {"Msg/sec", column::messages},
    {"defects", column::validation},
});

constexpr double decimal_megabyte = 1e6;
constexpr double binary_megabyte = 1U << 20U;

bool is_cell(std::string_view word) { return is_numeric(word) || word == "Pass" || word == "Fail"; }

std::size_t count_of_cells(words line) {
  return static_cast<std::size_t>(std::ranges::find_if_not(line, is_cell) - line.begin());
}

/// Older releases of IMB print MiB under the same heading. An iteration moves 1, 2 or 4 messages,
/// so size over time shows which unit a row with enough digits uses.
bool shows_binary_megabytes(double size, double us, double megabytes) {
  if (us < 1 || megabytes < 1) return false;
  const double bytes = megabytes * binary_megabyte * us / 1e6;
  return std::ranges::any_of(std::array{1, 2, 4}, [&](int messages) {
    return std::abs(bytes - (messages * size)) < 0.012 * bytes;
  });
}

}  // namespace

bool mpi_table::is_heading(const text_line& line) {
  const std::string_view text = line.text;
  return text.starts_with("#bytes #repetitions") || text.starts_with("#Group #") ||
         text.starts_with("#repetitions t_") || text.starts_with("# Avg Latency(us)") ||
         text.starts_with("# Overall(us)") ||
         (text.starts_with("# Size ") && (line.contains("(us)") || line.contains("B/s")));
}

mpi_table::mpi_table(const text_line& heading) : is_imb_(heading.words.front() != "#") {
  // A title of several words ends with its unit.
  std::string title;
  for (const std::string_view word : heading.words.subspan(is_imb_ ? 0 : 1)) {
    title += word;
    const column which = lookup(mpi_columns, title).value_or(column::other);
    if (which == column::other && !is_imb_ && !word.ends_with(')')) continue;
    columns_.push_back(which);
    title.clear();
  }
  if (!title.empty() || !(has(column::time) || has(column::megabytes)))
    throw_usage("the header is truncated, or has no time in us and no bandwidth in MB/s");
}

bool mpi_table::has(column wanted) const { return std::ranges::count(columns_, wanted) != 0; }

bool mpi_table::begins_as_row(words line) const {
  if (columns_.front() == column::time) return count_of_cells(line) == line.size();
  return results::begins_as_row(line);
}

bool mpi_table::is_whole_row(words line) const {
  return count_of_cells(line) == columns_.size() && looks_like_row(line);
}

void mpi_table::read_row(const text_line& line, logged_run& run, row_tracker& tracker) {
  const std::size_t cells = count_of_cells(line.words);
  check_row_width(cells, columns_.size(), columns_.size());

  measurement& row = run.test.measurements.emplace_back();
  row.line = line.number;
  std::optional<double> megabytes;
  std::optional<double> slowest_us;
  for (std::size_t i = 0; i < cells; ++i) {
    const std::string_view word = line.words[i];
    switch (columns_[i]) {
      case column::size: row.size_bytes = count_in(word); break;
      case column::iterations: row.iterations = count_in(word); break;
      case column::time: row[figure::mean_us] = figure_in(word); break;
      case column::slowest_time: slowest_us = figure_in(word); break;
      case column::megabytes: megabytes = figure_in(word); break;
      case column::messages:
        row[figure::messages_per_s] =
            is_imb_ ? static_cast<double>(count_in(word)) : figure_in(word);
        break;
      case column::validation:
        if (word != "Pass" && number_in<double>(word) != 0.0)
          run.note_failure({failure_level::certain, "its validation found wrong data"});
        break;
      case column::group:
      case column::other: break;
    }
  }
  // An empty message has no bandwidth.
  if (!megabytes || row.size_bytes == 0) return;
  set_bandwidth(*megabytes, slowest_us.value_or(row[figure::mean_us].value_or(0)), run, tracker);
}

/// Sets the bandwidth of the last row of `run`. `us` is the time that it was computed from, or 0.
void mpi_table::set_bandwidth(double megabytes, double us, logged_run& run, row_tracker& tracker) {
  measurement& row = run.test.measurements.back();
  const auto size = static_cast<double>(row.size_bytes);
  if (!has_binary_megabytes_ && shows_binary_megabytes(size, us, megabytes)) {
    has_binary_megabytes_ = true;
    tracker.add_note(run.line, "Mbytes are read as 2^20 bytes, which size over time gives");
    for (measurement& earlier : run.test.measurements) {
      for (const figure which : {figure::bytes_per_s, figure::gbps, figure::messages_per_s}) {
        if (earlier[which]) *earlier[which] *= binary_megabyte / decimal_megabyte;
      }
    }
  }
  const double bytes_per_s =
      megabytes * (has_binary_megabytes_ ? binary_megabyte : decimal_megabyte);
  row[figure::bytes_per_s] = bytes_per_s;
  row[figure::gbps] = gbps_of(bytes_per_s);
  if (!row[figure::messages_per_s]) row[figure::messages_per_s] = bytes_per_s / size;
}

}  // namespace verbench::tools::results
