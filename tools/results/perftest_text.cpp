// Finds the runs in a saved terminal session, and gathers those of one test as its rounds.

#include "results/perftest_text.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "results/names.hpp"
#include "results/perftest_run.hpp"

namespace verbench::tools::results {
namespace {

/// No line of perftest's has as many.
constexpr std::size_t most_words = 64;

/// Mail and ticket systems keep a table's columns with no-break spaces.
std::string with_plain_spaces(std::string_view text) {
  constexpr std::string_view no_break_space = "\u00A0";
  std::string plain(text);
  for (std::size_t at = 0; (at = plain.find(no_break_space, at)) != std::string::npos;)
    plain.replace(at, no_break_space.size(), no_break_space.size(), ' ');
  return plain;
}

void split_into(std::vector<std::string_view>& found, std::string_view line) {
  constexpr std::string_view spacing = " \t\r";
  found.clear();
  std::size_t start = line.find_first_not_of(spacing);
  while (start != std::string_view::npos && found.size() < most_words) {
    const std::size_t end = line.find_first_of(spacing, start);
    found.push_back(line.substr(start, end - start));
    start = line.find_first_not_of(spacing, end);
  }
}

struct printed_run {
  perftest_run run;
  bool awaited_client;

  [[nodiscard]] bool by_server() const { return awaited_client || !run.posts_requests(); }
};

std::vector<printed_run> runs_in(std::string_view text) {
  std::vector<printed_run> runs;
  std::vector<std::string_view> line;
  bool awaits_client = false;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view whole = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(whole.size() + 1, text.size()));
    split_into(line, whole);
    if (whole.find("* Waiting for client to connect") != std::string_view::npos) {
      awaits_client = true;
    } else if (std::optional<perftest_run> begun = perftest_run::titled(line)) {
      runs.push_back({std::move(*begun), std::exchange(awaits_client, false)});
    } else if (!runs.empty()) {
      try {
        runs.back().run.read(line);
      } catch (const error& problem) {
        detail::refuse(fmt::format("line {}: {}", number, problem.cause()), problem.remedy());
      }
    }
  }
  return runs;
}

/// A server repeats its client's figures, and must not pass for another round of them.
void drop_echoes(std::vector<printed_run>& runs) {
  std::set<std::string> from_clients;
  for (const printed_run& each : runs) {
    if (!each.by_server()) from_clients.insert(each.run.test().name);
  }
  std::erase_if(runs, [&](const printed_run& each) {
    const saved_test test = each.run.test();
    return (each.run.is_passive() && test.measurements.empty()) ||
           (each.by_server() && from_clients.contains(test.name));
  });
}

/// Runs are rounds of one test if their settings are the same. perftest fits some settings to the
/// size and the iterations, so those tell runs apart only at one size.
class test_sorter {
 public:
  explicit test_sorter(std::vector<saved_test>& tests) : tests_(&tests) {}

  /// Returns the place of the test that the run went to.
  std::size_t add(saved_test run, const facts& local) {
    facts fixed = local;
    fixed.emplace_back("name", run.name);
    facts fitted;
    for (const auto& setting : run.options) {
      const bool is_fitted =
          setting.first.ends_with("_depth") || setting.first == "signal_interval";
      (is_fitted ? fitted : fixed).push_back(setting);
    }
    const std::uint64_t size = run.measurements.empty() ? 0 : run.measurements.front().size_bytes;
    std::map<facts, std::size_t>& seen = fittings_[{fixed, size}];
    const std::size_t fitting = seen.try_emplace(fitted, seen.size()).first->second;
    const auto [place, is_new] = places_.try_emplace({fixed, fitting}, tests_->size());
    if (is_new) {
      tests_->push_back(std::move(run));
    } else {
      std::ranges::move(run.measurements,
                        std::back_inserter(tests_->at(place->second).measurements));
    }
    return place->second;
  }

 private:
  std::vector<saved_test>* tests_;
  std::map<std::pair<facts, std::uint64_t>, std::map<facts, std::size_t>> fittings_;
  std::map<std::pair<facts, std::size_t>, std::size_t> places_;
};

/// A good round must not hide one that died, before its first row or in the middle of its table.
void gather_tests(const std::vector<printed_run>& runs, std::vector<saved_test>& tests) {
  struct row_counts {
    std::size_t most = 0;
    std::size_t fewest = std::numeric_limits<std::size_t>::max();
  };
  std::map<std::size_t, row_counts> by_test;
  test_sorter sorter(tests);
  for (const printed_run& each : runs) {
    saved_test round = each.run.test();
    const std::size_t rows = round.measurements.size();
    row_counts& counts = by_test[sorter.add(std::move(round), each.run.local())];
    counts.most = std::max(counts.most, rows);
    // The next run's first rule looks like this one's last, so only a lone row is taken as meant.
    if (rows != 1 || each.run.in_table()) counts.fewest = std::min(counts.fewest, rows);
  }
  for (const auto& [place, counts] : by_test) {
    if (counts.most != 0 && counts.fewest >= counts.most) continue;
    saved_test& test = tests.at(place);
    test.outcome = verdict::fail;
    test.status = static_cast<int>(failure::run_failed);
    test.reason = counts.most == 0 ? "it printed no rows" : "one of its runs broke off";
  }
}

}  // namespace

saved_result read_perftest_text(std::string_view text) {
  std::vector<printed_run> runs = runs_in(with_plain_spaces(text));
  if (runs.empty()) {
    detail::refuse("it is neither a result in JSON nor perftest's output",
                   "use --json, or save the whole output from the title down");
  }
  drop_echoes(runs);

  saved_result found;
  found.kind = origin::perftest;
  gather_tests(runs, found.tests);
  const auto has_no_rows = [](const saved_test& test) { return test.measurements.empty(); };
  if (std::ranges::all_of(found.tests, has_no_rows)) {
    detail::refuse("it has perftest's banner but no rows, so it is truncated or the run failed",
                   "save the client's whole output");
  }
  make_names_unique(found.tests);
  found.local = runs.front().run.local();
  found.finished =
      !has_no_rows(runs.back().run.test()) &&
      std::ranges::none_of(runs, [](const printed_run& each) { return each.run.in_table(); });
  return found;
}

}  // namespace verbench::tools::results
