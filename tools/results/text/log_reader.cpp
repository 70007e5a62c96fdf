// Groups the lines of a saved log by their prefix, and passes each group to the parsers.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "results/read.hpp"
#include "results/text/line.hpp"
#include "results/text/logged_run.hpp"
#include "results/text/mpi.hpp"
#include "results/text/perftest.hpp"

namespace verbench::tools::results {
namespace {

/// No benchmark prints this many words on a line.
constexpr std::size_t max_words = 256;
constexpr std::size_t max_prefixes = 65536;

/// Calls `visit(number, as_saved, plain)` for each line that is not blank. A carriage return ends a
/// line but does not advance the line number, so that numbers match an editor's.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  for (std::size_t number = 1; !text.empty();) {
    const auto* const end =
        std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
    const std::string_view line(text.begin(), end);
    if (const std::string plain = without_timestamps(plain_text(line)); !plain.empty())
      visit(number, line, plain);
    if (end != text.end() && *end == '\n') ++number;
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
}

void split_into(std::vector<std::string_view>& found, std::string_view plain) {
  found.clear();
  while (!plain.empty() && found.size() < max_words) {
    found.push_back(plain.substr(0, plain.find(' ')));
    plain.remove_prefix(std::min(found.back().size() + 1, plain.size()));
  }
}

/// Parses the lines that have one prefix. Only one program prints them at a time.
struct host_parser {
  perftest_parser perftest;
  mpi_parser mpi;

  void read(const text_line& line) {
    if (perftest_parser::begins_run(line.words)) mpi.end_run();
    if (mpi_parser::begins_run(line)) perftest.end_run();
    perftest.read(line);
    mpi.read(line);
  }
};

class log_reader {
 public:
  saved_result read(std::string_view text) {
    for_each_line(text, [&](std::size_t, std::string_view, std::string_view plain) {
      prefixes_.learn_from(plain);
    });
    for_each_line(text, [&](std::size_t number, std::string_view as_saved, std::string_view plain) {
      try {
        read_line(number, as_saved, plain);
      } catch (const error& problem) {
        throw_usage(fmt::format("line {}: {}", number, problem.cause()), problem.remedy());
      }
    });

    saved_result found;
    found.kind = origin::log;
    std::vector<logged_run> runs = take_runs(found.printed_by);
    if (std::ranges::all_of(runs, [](const auto& run) { return run.test.measurements.empty(); }))
      throw_no_rows(runs, !found.printed_by.empty());
    gather_tests(std::move(runs), found);
    found.notes = tracker_.notes(found.tests);
    return found;
  }

 private:
  void read_line(std::size_t number, std::string_view as_saved, std::string_view plain) {
    const std::string_view prefix = prefixes_.find_in(plain);
    plain.remove_prefix(prefix.size());
    if (plain.starts_with(' ')) plain.remove_prefix(1);
    if (plain.empty()) return;
    split_into(words_, plain);
    const text_line line{number, plain, words_};

    if (looks_like_row(line.words)) tracker_.saw_row(number, as_saved);
    host_parser& parser = parser_for(prefix);
    parser.read(line);
    if (!prefix.empty()) last_with_prefix_ = &parser;

    const failure_report report = failure_in(line);
    if (report.level == failure_level::none) return;
    if (parser.mpi.take_failure(report) || parser.perftest.take_failure(report)) return;
    // Errors from the launcher and from other ranks lack the prefix of the rank that prints the
    // table.
    if (last_with_prefix_ != nullptr && last_with_prefix_->mpi.take_failure(report)) return;
    tracker_.add_note(number, fmt::format("a failure outside any run ('{:.200}')", plain));
  }

  host_parser& parser_for(std::string_view prefix) {
    if (const auto known = parsers_.find(prefix); known != parsers_.end()) return known->second;
    if (parsers_.size() > max_prefixes)
      throw_usage(fmt::format("there are more prefixes than the limit of {}", max_prefixes));
    return parsers_.emplace(prefix, host_parser{perftest_parser(tracker_), mpi_parser(tracker_)})
        .first->second;
  }

  std::vector<logged_run> take_runs(std::string& printed_by) {
    std::vector<perftest_run> of_perftest;
    std::vector<logged_run> runs;
    std::set<std::string_view> programs;
    for (auto& [prefix, parser] : parsers_) {
      parser.perftest.end_run();
      parser.mpi.end_run();
      for (perftest_run& run : parser.perftest.runs()) {
        programs.emplace("perftest");
        run.logged.prefix = prefix;
        of_perftest.push_back(std::move(run));
      }
      for (logged_run& run : parser.mpi.runs()) {
        programs.emplace(suite_of(run.test));
        run.prefix = prefix;
        runs.push_back(std::move(run));
      }
    }
    printed_by = fmt::to_string(fmt::join(programs, " and "));
    name_osu_tests(runs);
    std::ranges::move(drop_server_copies(std::move(of_perftest), tracker_),
                      std::back_inserter(runs));
    return runs;
  }

  static std::string_view suite_of(const saved_test& test) {
    if (test.program.empty()) return "an MPI benchmark";
    return test.program.starts_with("osu_") ? "OSU" : "IMB";
  }

  [[noreturn]] void throw_no_rows(const std::vector<logged_run>& runs, bool has_banner) const {
    std::string cause =
        has_banner ? "it has a banner but no rows, so it is truncated or the run failed"
                   : "it is neither a result in JSON nor perftest's, OSU's or IMB's output";
    const auto failed = std::ranges::find_if(
        runs, [](const logged_run& run) { return run.failure != failure_level::none; });
    if (failed != runs.end()) cause += fmt::format(" ('{}')", failed->test.reason);
    if (const std::size_t line = tracker_.first_row(); line != 0)
      cause += fmt::format(", and the figures from line {} on have no heading", line);
    throw_usage(cause, "use --json, or save the client's whole output");
  }

  line_prefixes prefixes_;
  row_tracker tracker_;
  std::map<std::string, host_parser, std::less<>> parsers_;
  host_parser* last_with_prefix_ = nullptr;
  std::vector<std::string_view> words_;
};

}  // namespace

saved_result read_log(std::string_view text) { return log_reader().read(text); }

}  // namespace verbench::tools::results
