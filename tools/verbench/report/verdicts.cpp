#include <algorithm>
#include <cstddef>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/escape.hpp"
#include "report/mix/sections.hpp"
#include "report/numbers.hpp"
#include "report/sections.hpp"

namespace verbench::tools::report {
namespace {

using results::origin;
using results::saved_result;
using results::saved_test;
using results::verdict;

struct test_counts {
  std::size_t passed = 0;
  std::size_t failed = 0;
  std::size_t known = 0;
  std::size_t skipped = 0;

  explicit test_counts(std::span<const input_file> files) {
    for (const input_file& file : files) {
      for (const saved_test& test : file.saved->tests) {
        if (test.outcome == verdict::pass) ++passed;
        if (test.outcome == verdict::skip) ++skipped;
        if (test.outcome == verdict::fail) ++(is_new_failure(test) ? failed : known);
      }
    }
  }

  [[nodiscard]] std::size_t ran() const { return passed + failed + known; }

  [[nodiscard]] std::string text() const {
    std::vector<std::string> parts;
    const auto mention = [&](std::size_t count, std::string_view what) {
      if (count > 0)
        parts.push_back(fmt::format("{} {}", compact_number(static_cast<double>(count)), what));
    };
    mention(failed, "failed");
    mention(passed, "passed");
    mention(known, "failed with a known issue");
    mention(skipped, "skipped");
    if (ran() == 0) parts.emplace_back("nothing ran");
    return fmt::format("{}: {}", count_of(ran() + skipped, "test"), fmt::join(parts, ", "));
  }
};

bool is_suite_that_ran_nothing(const input_file& file) {
  return file.saved->kind == origin::suite && file.saved->finished &&
         test_counts({&file, 1}).ran() == 0;
}

bool is_unfinished(const input_file& file) { return !file.saved->finished; }

bool has_problem(const input_file& file) { return !file.saved->problem.empty(); }

bool passes_with_known_issue(const saved_test& test) {
  return test.outcome == verdict::pass && !test.known_issue.empty();
}

cell verdict_on(std::span<const input_file> files) {
  const test_counts counts(files);
  if (counts.failed > 0 || std::ranges::any_of(files, has_problem) ||
      std::ranges::any_of(files, is_suite_that_ran_nothing))
    return {"FAIL", cell_style::bad};
  if (std::ranges::any_of(files, is_unfinished)) return {"INCOMPLETE", cell_style::doubtful};
  if (counts.ran() == 0) return {"SKIP", cell_style::quiet};
  return {"PASS", cell_style::good};
}

std::vector<std::string> reasons_in(const grouped_results& all) {
  constexpr std::size_t max_named = 5;
  std::vector<std::string> names;
  std::size_t failed = 0;
  for (const test_group& test : all.groups) {
    if (test.has_new_failure() && ++failed <= max_named) names.push_back(legible(test.name, 80));
  }
  if (failed > max_named) names.push_back("and " + count_of(failed - max_named, "other"));
  std::vector<std::string> sentences;
  if (failed > 0) sentences.push_back(fmt::format("Failed: {}.", fmt::join(names, ", ")));
  for (const input_file& file : all.files) {
    if (!has_problem(file) || file.is_superseded) continue;
    sentences.push_back(fmt::format(
        "{} failed: {}.", all.has_several_files() ? file.letter : "The run", file.saved->problem));
  }
  return sentences;
}

std::vector<std::string> caveats_on(const grouped_results& all) {
  std::vector<std::string> found;
  const auto warn_of = [&](bool (*applies)(const input_file&), std::string_view warning) {
    std::vector<std::string_view> letters;
    for (const input_file& file : all.files) {
      if (applies(file)) letters.emplace_back(file.letter);
    }
    if (letters.empty()) return;
    const std::string where = fmt::format(" ({})", fmt::join(letters, ", "));
    found.push_back(fmt::format(fmt::runtime(warning), all.has_several_files() ? where : ""));
  };
  warn_of(is_unfinished,
          "Unfinished{}: the run was cut short, and only what it completed is here.");
  warn_of(is_suite_that_ran_nothing, "Nothing ran{}: a suite in which nothing ran is a failure.");
  warn_of(
      [](const input_file& file) {
        return std::ranges::any_of(file.saved->tests, passes_with_known_issue);
      },
      "A test with a known issue passes{}: the issue may have been fixed.");
  warn_of([](const input_file& file) { return file.software; },
          "Software device{}: these figures describe a CPU, not a NIC.");
  for (const input_file& file : all.files) {
    for (const std::string& note : file.saved->notes)
      found.push_back(
          fmt::format("In {}, {}.", all.has_several_files() ? file.letter : "the file", note));
  }
  return found;
}

std::string kind_of(const saved_result& saved) {
  if (saved.kind == origin::suite) return "Suite " + saved.suite;
  return saved.kind == origin::benchmark ? "Benchmark" : saved.printed_by + "'s output";
}

std::string host_and_device(const results::facts& end) {
  const std::string_view host = results::value_of(end, "host");
  const std::string_view device = results::value_of(end, "device");
  return fmt::format("{}{}{}", host, host.empty() || device.empty() ? "" : " ", device);
}

cell outcome_of(const saved_test& test) {
  const std::string word(name_of(test.outcome));
  if (test.outcome == verdict::skip) return {word, cell_style::quiet};
  if (test.outcome == verdict::pass) return {word, cell_style::good};
  return is_new_failure(test) ? cell{word, cell_style::bad}
                              : cell{word + ", known", cell_style::doubtful};
}

std::string note_on(const saved_test& test) {
  if (test.known_issue.empty()) return test.reason;
  if (passes_with_known_issue(test)) return "Passes despite a known issue: " + test.known_issue;
  return fmt::format("{}{}Known issue: {}", test.reason, test.reason.empty() ? "" : ". ",
                     test.known_issue);
}

/// The latency at the smallest size, or the highest bandwidth at any size.
std::string headline_of(const file_test& one) {
  if (one.test->mix) return mix_headline(one);
  const figure typical = one.typical_latency();
  std::string headline;
  double best_gbps = -1;
  for (const size_rounds& each : one.sizes) {
    if (const auto us = each[typical]) {
      return fmt::format("{} µs {} at {}", rounded(us->middle),
                         typical == figure::median_us ? "median" : "mean",
                         size_name(each.size_bytes));
    }
    if (const auto gbps = each[figure::gbps]; gbps && gbps->middle > best_gbps) {
      best_gbps = gbps->middle;
      headline = fmt::format("{} Gb/s at {}", rounded(best_gbps), size_name(each.size_bytes));
    }
  }
  return headline;
}

}  // namespace

page_header header_of(const grouped_results& all) {
  std::vector<input_file> current = all.files;
  std::erase_if(current, [](const input_file& file) { return file.is_superseded; });
  std::string counts = test_counts(current).text();
  if (current.size() < all.files.size()) {
    std::vector<std::string_view> names;
    names.reserve(current.size());
    for (const input_file& file : current) names.emplace_back(file.saved->source);
    counts = fmt::format("In {}, {}", fmt::join(names, " and "), counts);
  }
  return {"RDMA benchmark report", verdict_on(current), counts, reasons_in(all), caveats_on(all)};
}

cell verdict_on(const saved_result& saved) {
  const input_file file{&saved, 0, "", "", false};
  return verdict_on({&file, 1});
}

std::string link_of(const saved_result& saved) {
  const std::string local = host_and_device(saved.local);
  const std::string peer = host_and_device(saved.peer);
  return peer.empty() ? local : fmt::format("{} ↔ {}", local, peer);
}

std::string readable_time(std::string stamp) {
  constexpr std::string_view model = "2026-01-31T12:00:00Z";
  if (stamp.size() != model.size() || !stamp.ends_with('Z')) return stamp;
  stamp[model.find('T')] = ' ';
  stamp.pop_back();
  return stamp + " UTC";
}

std::string anchor_of(const test_group& test) { return fmt::format("test-{}", test.index + 1); }

table files_table(const grouped_results& all) {
  table made{{{""},
              {"File", content::prose},
              {"Kind"},
              {"Link", content::prose},
              {"Started"},
              {"Result"},
              {"Tests", content::prose}}};
  for (const input_file& file : all.files) {
    const saved_result& saved = *file.saved;
    // With one file, the report's verdict just above says the same.
    const bool several = all.has_several_files();
    made.rows.push_back({{several ? file.letter : ""},
                         {saved.source},
                         {kind_of(saved)},
                         {link_of(saved)},
                         {readable_time(saved.started)},
                         several ? verdict_on({&file, 1}) : cell{},
                         {several ? test_counts({&file, 1}).text() : ""}});
  }
  made.drop_empty_columns();
  return made;
}

table results_table(const grouped_results& all) {
  table made{{{"Result"},
              {"Status", content::number},
              {"Test", content::prose},
              {"File"},
              {"Headline"},
              {"Notes", content::prose}}};
  for (const test_group& test : all.groups) {
    const cell name{test.name, cell_style::plain, test.has_figures() ? anchor_of(test) : ""};
    for (const file_test& each : test.entries) {
      made.rows.push_back({outcome_of(*each.test),
                           {std::to_string(each.test->status)},
                           name,
                           {all.has_several_files() ? each.file->letter : ""},
                           {headline_of(each)},
                           {note_on(*each.test)}});
    }
  }
  made.drop_empty_columns();
  return made;
}

}  // namespace verbench::tools::report
