#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "results/text/perftest.hpp"

namespace verbench::tools::results {
namespace {

constexpr std::string_view server_row_reason = "a server's, whose client's figures are used";

bool ends_with_numbers(words line, std::size_t count) {
  return line.size() > count && leading_numbers(line.last(count)) == count;
}

/// The number of leading rows whose sizes rise.
std::size_t length_of_sweep(const std::vector<measurement>& rows) {
  const auto last =
      std::ranges::adjacent_find(rows, std::greater_equal(), &measurement::size_bytes);
  return last == rows.end() ? rows.size() : static_cast<std::size_t>(last - rows.begin()) + 1;
}

/// Removes the second of each two equal rows. Returns whether two unequal rows have the same size.
bool remove_repeated_rows(std::vector<measurement>& rows, row_tracker& tracker) {
  using figures = std::tuple<std::uint64_t, std::optional<double>, std::optional<double>>;
  std::map<std::uint64_t, std::set<figures>> unrepeated_by_size;
  std::vector<measurement> kept;
  for (measurement& row : rows) {
    std::set<figures>& unrepeated = unrepeated_by_size[row.size_bytes];
    const figures key{row.iterations, row[figure::messages_per_s], row[figure::mean_us]};
    if (unrepeated.erase(key) != 0) {
      tracker.skip_row(row.line, "the other end's copy of a row");
    } else {
      unrepeated.insert(key);
      kept.push_back(std::move(row));
    }
  }
  rows = std::move(kept);
  return std::ranges::any_of(unrepeated_by_size,
                             [](const auto& size) { return size.second.size() > 1; });
}

/// Higher for the side whose figures are preferred. With -b, both sides post requests.
int priority_of(const perftest_run& run) {
  if (!run.posts_requests()) return 0;
  return run.waited_for_client ? 1 : 2;
}

}  // namespace

void perftest_parser::read(const text_line& line) {
  const std::string_view first = line.words.front();
  // On a terminal, verbench prints a summary line between the table and any missed limit.
  if (!line.contains(": measured ")) ++current_.lines_since_closing;
  if (line.contains("* Waiting for client to connect")) {
    next_.waited_for_client = true;
  } else if (perftest_run::is_title(line.words)) {
    read_title(line);
  } else if (perftest_table::is_heading(line.words)) {
    read_heading(line);
  } else if (first.starts_with("-----")) {
    read_rule();
  } else if (first == "#," && current_.table) {
    if (has_word(line.words, "cycles")) throw_cycles_error();
    current_.stage = stage::samples;
  } else if (line.text == "Local results:" || line.text == "Remote results:") {
    current_.next_row_is_one_way = current_.table.has_value();
  } else if (current_.table && begins_as_row(line.words)) {
    read_row(line);
  } else {
    read_other(line);
  }
}

void perftest_parser::read_title(const text_line& line) {
  perftest_run begun = std::exchange(next_, {});
  begun.read_title(line);

  std::optional<overlap> earlier;
  if (current_.stage != stage::outside) {
    perftest_run& last = runs_.back();
    // The dashes just above a title belong to that title. A paste may have lost the previous
    // table's closing dashes, so a table of one row is taken as complete.
    const bool closed = current_.stage == stage::closed && current_.lines_since_closing > 1;
    if (!closed && last.logged.test.measurements.size() != 1) last.logged.ended = false;
    const bool is_other_end = last.waited_for_client && !begun.waited_for_client &&
                              !last.has_rows() && last.title == begun.title && !current_.earlier;
    if (!closed && last.logged.failure == failure_level::none &&
        (is_other_end || !last.is_passive()))
      earlier = {last.logged.line, current_.headings != 0, last.has_rows(), is_other_end};
  }
  end_run();
  runs_.push_back(std::move(begun));
  current_ = {.stage = stage::banner, .earlier = earlier};
}

bool perftest_parser::heading_continues_run() const {
  if (current_.stage == stage::banner || current_.stage == stage::samples ||
      current_.next_row_is_one_way)
    return true;
  return current_.earlier && current_.earlier->is_other_end && !current_.earlier->had_heading &&
         current_.headings == 1;
}

void perftest_parser::read_heading(const text_line& line) {
  perftest_table table(line.words);
  if (!heading_continues_run() || table.kind() != runs_.back().kind()) {
    if (current_.earlier && !current_.earlier->had_heading && !current_.earlier->is_other_end)
      throw_interleaved(current_.earlier->line, runs_.back().logged.line);
    end_run();
    runs_.push_back(std::exchange(next_, {}));
    runs_.back().begin_untitled(line, table.kind());
  }
  if (current_.stage != stage::samples && !current_.next_row_is_one_way) ++current_.headings;
  if (table.is_of_flow_rules()) runs_.back().note_flow_rules();
  runs_.back().logged.note_progress();
  current_.stage = stage::table;
  current_.table = std::move(table);
}

void perftest_parser::read_rule() {
  if (current_.stage != stage::table) return;
  if (!runs_.back().has_rows() && !runs_.back().is_burst_test()) return;
  current_.stage = stage::closed;
  current_.lines_since_closing = 0;
  runs_.back().logged.ended = true;
}

void perftest_parser::read_row(const text_line& line) {
  logged_run& run = runs_.back().logged;
  if (current_.stage == stage::closed) {
    if (!current_.earlier || leading_numbers(line.words) != current_.table->width()) return;
    if (!current_.earlier->is_other_end) throw_interleaved(current_.earlier->line, run.line);
  }
  // Skip a lone number after a failure message, such as an exit code.
  if (run.failure != failure_level::none && line.words.size() == 1) return;

  measurement row = current_.table->read_row(line, *tracker_);
  if (std::exchange(current_.next_row_is_one_way, false)) {
    tracker_->skip_row(line.number, "one direction of --report-both, whose sum is used");
  } else {
    run.test.measurements.push_back(std::move(row));
  }
  run.note_progress();
  run.ended = false;
  current_.stage = stage::table;
}

void perftest_parser::read_other(const text_line& line) {
  if (current_.stage == stage::table && ends_with_numbers(line.words, current_.table->width())) {
    throw_usage("the row has other text before it, so it may be another run's",
                "remove that text, or put the same before the heading");
  }
  if (perftest_run::is_command(line.words)) next_.read_command(line.words);
  perftest_run& owner = current_.stage == stage::banner ? runs_.back() : next_;
  owner.read_memory(line);
  // Between a heading and its first row, banner lines come from the other side.
  if (current_.stage != stage::table || runs_.back().has_rows()) owner.read_banner(line);
}

bool perftest_parser::take_failure(const failure_report& report) {
  if (current_.stage == stage::outside) return false;
  // verbench closes the table before it prints why it failed.
  const bool is_over = current_.stage == stage::closed &&
                       (report.level != failure_level::certain || current_.lines_since_closing > 1);
  logged_run& run = runs_.back().logged;
  if (is_over) return run.failure != failure_level::none;
  run.note_failure(report);
  return true;
}

void perftest_parser::end_run() {
  if (current_.earlier)
    current_.earlier->is_other_end ? merge_client_and_server() : check_not_interleaved();
  current_ = {};
}

/// The later of the two runs has received all rows, and is kept as the client's.
void perftest_parser::merge_client_and_server() {
  perftest_run& later = runs_.back();
  const perftest_run& first = runs_[runs_.size() - 2];
  const bool both_printed = current_.headings + (current_.earlier->had_heading ? 1 : 0) > 1;
  const bool two_clients =
      first.posts_requests() && later.posts_requests() && !later.is_bidirectional();
  if (both_printed) {
    // Only --run_infinitely, which never closes its table, prints many rows beside a silent server.
    const bool rows_differ = remove_repeated_rows(later.logged.test.measurements, *tracker_);
    if (two_clients || (rows_differ && (later.logged.ended || later.server_has_own_figures())))
      throw_interleaved(first.logged.line, later.logged.line);
  }
  if (two_clients) return;
  // In one terminal, either side may have printed a line about its GPU, before either title.
  if (later.memory == "host") later.memory = first.memory;
  if (later.peer_memory.empty()) later.peer_memory = first.peer_memory;
  later.memory_of_side.insert(first.memory_of_side.begin(), first.memory_of_side.end());
  if (!later.posts_requests()) {
    // The client's banner came first, so take its settings.
    saved_test& test = later.logged.test;
    for (const auto& [key, value] : first.logged.test.options) set_fact(test.options, key, value);
    for (const auto& [key, value] : first.logged.test.local) set_fact(test.local, key, value);
  }
  runs_.erase(runs_.end() - 2);
}

void perftest_parser::check_not_interleaved() {
  const logged_run& run = runs_.back().logged;
  const std::vector<measurement>& rows = run.test.measurements;
  const std::size_t sweep = length_of_sweep(rows);
  if (sweep == rows.size()) return;
  // --repeat and --run_infinitely print the same sizes over again.
  const bool repeats =
      rows.size() >= 2 * sweep &&
      std::ranges::equal(std::span(rows).subspan(sweep), std::span(rows).first(rows.size() - sweep),
                         {}, &measurement::size_bytes, &measurement::size_bytes);
  if (!repeats || !current_.earlier->had_rows) throw_interleaved(current_.earlier->line, run.line);
  tracker_->add_note(
      run.line, "the run before this one has no end, so if both ran at once, their rows are mixed");
}

std::vector<logged_run> drop_server_copies(std::vector<perftest_run> runs, row_tracker& tracker) {
  std::map<std::string, int> best_priority;
  std::set<std::string> client_targets;
  std::map<std::string, std::string> gpu_of_qp;
  for (perftest_run& run : runs) {
    run.name();
    int& best = best_priority[run.logged.test.name];
    best = std::max(best, priority_of(run));
    if (run.posts_requests()) client_targets.insert(run.remote_qp);
    if (run.memory != "host" && !run.local_qp.empty()) gpu_of_qp[run.local_qp] = run.memory;
  }

  std::vector<logged_run> kept;
  for (perftest_run& run : runs) {
    const saved_test& test = run.logged.test;
    // In a log of several hosts, a server's run may be the only record of its link.
    const bool lacks_client = !run.logged.prefix.empty() && !run.local_qp.empty() &&
                              !client_targets.contains(run.local_qp) &&
                              !client_targets.contains("");
    const bool is_server_copy =
        !run.title.empty() && priority_of(run) < best_priority[test.name] && !lacks_client;
    if (!is_server_copy && !(run.is_passive() && !run.has_rows())) {
      if (gpu_of_qp.contains(run.remote_qp)) run.peer_memory = gpu_of_qp.at(run.remote_qp);
      run.add_memory();
      kept.push_back(std::move(run.logged));
      continue;
    }
    for (const measurement& row : test.measurements) tracker.skip_row(row.line, server_row_reason);
    if (run.logged.failure != failure_level::none)
      tracker.add_note(run.logged.line, fmt::format("this server failed: {}", test.reason));
  }
  return kept;
}

}  // namespace verbench::tools::results
