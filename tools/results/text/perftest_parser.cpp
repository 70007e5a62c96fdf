#include "results/text/perftest_parser.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include <verbench/error.hpp>

namespace verbench::tools::results {
namespace {

constexpr std::string_view of_a_server = "a server's, whose client's figures are used";

/// Other programs' lines may begin with a number too, but go on with words.
bool begins_as_row(words line) {
  return number_in<std::uint64_t>(line.front()) && (line.size() == 1 || is_numeric(line[1]));
}

bool ends_with_numbers(words line, std::size_t count) {
  return line.size() > count && leading_numbers(line.last(count)) == count;
}

/// How many rows there are before a size fails to rise.
std::size_t length_of_sweep(const std::vector<measurement>& rows) {
  const auto last =
      std::ranges::adjacent_find(rows, std::greater_equal(), &measurement::size_bytes);
  return last == rows.end() ? rows.size() : static_cast<std::size_t>(last - rows.begin()) + 1;
}

/// Removes the second of each two equal rows. Returns whether two others are of one size.
bool remove_repeated_rows(std::vector<measurement>& rows, row_ledger& ledger) {
  using figures = std::tuple<std::uint64_t, std::optional<double>, std::optional<double>>;
  std::map<std::uint64_t, std::set<figures>> unrepeated_by_size;
  std::vector<measurement> kept;
  for (measurement& row : rows) {
    std::set<figures>& unrepeated = unrepeated_by_size[row.size_bytes];
    const figures key{row.iterations, row[figure::messages_per_s], row[figure::mean_us]};
    if (unrepeated.erase(key) != 0) {
      ledger.leave_out(row.line, "the other end's copy of a row");
    } else {
      unrepeated.insert(key);
      kept.push_back(std::move(row));
    }
  }
  rows = std::move(kept);
  return std::ranges::any_of(unrepeated_by_size,
                             [](const auto& size) { return size.second.size() > 1; });
}

/// Higher for the end whose figures are the better evidence. With -b both post requests.
int standing_of(const perftest_run& run) {
  if (!run.posts_requests()) return 0;
  return run.awaited_client ? 1 : 2;
}

}  // namespace

void perftest_stream::read(const text_line& line) {
  const std::string_view first = line.words.front();
  // On a terminal, our programs sum up a run between its table and any missed limit.
  if (!line.contains(": measured ")) ++now_.lines_since_closing;
  if (line.contains("* Waiting for client to connect")) {
    next_.awaited_client = true;
  } else if (perftest_run::is_title(line.words)) {
    read_title(line);
  } else if (perftest_table::is_heading(line.words)) {
    read_heading(line);
  } else if (first.starts_with("-----")) {
    read_rule();
  } else if (first == "#," && now_.table) {
    if (has_word(line.words, "cycles")) refuse_cycles();
    now_.stage = stage::samples;
  } else if (line.text == "Local results:" || line.text == "Remote results:") {
    now_.next_row_is_one_way = now_.table.has_value();
  } else if (now_.table && begins_as_row(line.words)) {
    read_row(line);
  } else {
    read_other(line);
  }
}

void perftest_stream::read_title(const text_line& line) {
  perftest_run begun = std::exchange(next_, {});
  begun.read_title(line);

  std::optional<overlap> earlier;
  if (now_.stage != stage::outside) {
    perftest_run& last = runs_.back();
    // The rule just above a title is the title's own. A paste may have lost the one before it,
    // so a lone row is taken as a whole table.
    const bool closed = now_.stage == stage::closed && now_.lines_since_closing > 1;
    if (!closed && last.printed.test.measurements.size() > 1) last.printed.ended = false;
    const bool is_other_end = last.awaited_client && !begun.awaited_client && !last.has_rows() &&
                              last.has_title_of(begun) && !now_.earlier;
    if (!closed && last.printed.failure == failure_sign::none &&
        (is_other_end || !last.is_passive()))
      earlier = {last.printed.line, now_.headings != 0, last.has_rows(), is_other_end};
  }
  end_run();
  runs_.push_back(std::move(begun));
  now_ = {.stage = stage::banner, .earlier = earlier};
}

bool perftest_stream::heading_continues_run() const {
  if (now_.stage == stage::banner || now_.stage == stage::samples || now_.next_row_is_one_way)
    return true;
  return now_.earlier && now_.earlier->is_other_end && !now_.earlier->had_heading &&
         now_.headings == 1;
}

void perftest_stream::read_heading(const text_line& line) {
  perftest_table table(line.words);
  if (!heading_continues_run() || table.kind() != runs_.back().kind()) {
    if (now_.earlier && !now_.earlier->had_heading && !now_.earlier->is_other_end)
      refuse_as_interleaved(now_.earlier->line, runs_.back().printed.line);
    end_run();
    runs_.push_back(std::exchange(next_, {}));
    runs_.back().begin_untitled(line, table.kind());
  }
  if (now_.stage != stage::samples && !now_.next_row_is_one_way) ++now_.headings;
  runs_.back().printed.note_progress();
  now_.stage = stage::table;
  now_.table = std::move(table);
}

void perftest_stream::read_rule() {
  if (now_.stage != stage::table || !runs_.back().has_rows()) return;
  now_.stage = stage::closed;
  now_.lines_since_closing = 0;
  runs_.back().printed.ended = true;
}

void perftest_stream::read_row(const text_line& line) {
  printed_run& run = runs_.back().printed;
  if (now_.stage == stage::closed) {
    if (!now_.earlier || leading_numbers(line.words) != now_.table->width()) return;
    if (!now_.earlier->is_other_end) refuse_as_interleaved(now_.earlier->line, run.line);
  }
  // Such as the exit code, after the words of a failure.
  if (run.failure != failure_sign::none && line.words.size() == 1) return;

  measurement row = now_.table->read_row(line, *ledger_);
  if (std::exchange(now_.next_row_is_one_way, false)) {
    ledger_->leave_out(line.number, "one direction of --report-both, whose sum is used");
  } else {
    run.test.measurements.push_back(std::move(row));
  }
  run.note_progress();
  run.ended = false;
  now_.stage = stage::table;
}

void perftest_stream::read_other(const text_line& line) {
  if (now_.stage == stage::table && ends_with_numbers(line.words, now_.table->width())) {
    throw_usage("the row has other text before it, so it may be another run's",
                "remove that text, or put the same before the heading");
  }
  if (perftest_run::is_command(line.words)) next_.read_command(line.words);
  perftest_run& owner = now_.stage == stage::banner ? runs_.back() : next_;
  owner.read_memory(line);
  // Within a table, these are the other end's.
  if (now_.stage != stage::table || runs_.back().has_rows()) owner.read_banner(line);
}

bool perftest_stream::take_failure(const failure_report& report) {
  if (now_.stage == stage::outside) return false;
  // Our programs close the table before they say why they failed.
  const bool is_over = now_.stage == stage::closed &&
                       (report.sign != failure_sign::certain || now_.lines_since_closing > 1);
  printed_run& run = runs_.back().printed;
  if (is_over) return run.failure != failure_sign::none;
  run.note_failure(report);
  return true;
}

void perftest_stream::end_run() {
  if (now_.earlier) now_.earlier->is_other_end ? join_both_ends() : check_rows_are_its_own();
  now_ = {};
}

/// All rows have gone to the later of the two runs, which becomes the client's.
void perftest_stream::join_both_ends() {
  perftest_run& later = runs_.back();
  const perftest_run& first = runs_[runs_.size() - 2];
  const bool both_printed = now_.headings + (now_.earlier->had_heading ? 1 : 0) > 1;
  const bool two_clients =
      first.posts_requests() && later.posts_requests() && !later.is_bidirectional();
  if (both_printed) {
    // Only --run_infinitely, which has no last rule, gives many rows beside a silent server.
    const bool rows_differ = remove_repeated_rows(later.printed.test.measurements, *ledger_);
    if (two_clients || (rows_differ && (later.printed.ended || later.server_has_own_figures())))
      refuse_as_interleaved(first.printed.line, later.printed.line);
  }
  if (two_clients) return;
  if (!later.posts_requests()) later.read_banner_of(first);
  runs_.erase(runs_.end() - 2);
}

void perftest_stream::check_rows_are_its_own() {
  const printed_run& run = runs_.back().printed;
  const std::vector<measurement>& rows = run.test.measurements;
  const std::size_t sweep = length_of_sweep(rows);
  if (sweep == rows.size()) return;
  // --repeat and --run_infinitely print the same sizes over again.
  const bool repeats =
      rows.size() >= 2 * sweep &&
      std::ranges::equal(std::span(rows).subspan(sweep), std::span(rows).first(rows.size() - sweep),
                         {}, &measurement::size_bytes, &measurement::size_bytes);
  if (!repeats || !now_.earlier->had_rows) refuse_as_interleaved(now_.earlier->line, run.line);
  ledger_->remark(
      run.line, "the run before this one has no end, so if both ran at once, their rows are mixed");
}

std::vector<printed_run> without_echoes(std::vector<perftest_run> runs, row_ledger& ledger) {
  std::map<std::string, int> best_standing;
  std::set<std::string> queues_reached;
  for (perftest_run& run : runs) {
    run.name();
    int& best = best_standing[run.printed.test.name];
    best = std::max(best, standing_of(run));
    if (run.posts_requests()) queues_reached.insert(run.remote_queue);
  }

  std::vector<printed_run> kept;
  for (perftest_run& run : runs) {
    const saved_test& test = run.printed.test;
    // Among several hosts, a server may be all that there is of its link.
    const bool lacks_client = !run.printed.prefix.empty() && !run.local_queue.empty() &&
                              !queues_reached.contains(run.local_queue) &&
                              !queues_reached.contains("");
    const bool is_echo =
        run.has_title() && standing_of(run) < best_standing[test.name] && !lacks_client;
    if (!is_echo && !(run.is_passive() && !run.has_rows())) {
      kept.push_back(std::move(run.printed));
      continue;
    }
    for (const measurement& row : test.measurements) ledger.leave_out(row.line, of_a_server);
    if (run.printed.failure != failure_sign::none)
      ledger.remark(run.printed.line, fmt::format("this server failed: {}", test.reason));
  }
  return kept;
}

}  // namespace verbench::tools::results
