// verbench report: shows result files as HTML, Markdown or CSV.

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/command_line.hpp"
#include "common/output.hpp"
#include "common/whole_file.hpp"
#include "report/chart.hpp"
#include "report/formats.hpp"
#include "report/soak/formats.hpp"
#include "results/read.hpp"
#include "subcommands.hpp"

namespace verbench::tools {
namespace report {
namespace {

/// Nearly ten years of weekly runs.
constexpr std::size_t max_files = 500;

constexpr std::string_view usage =
    "Usage: verbench report FILE... -o report.html\n"
    "       verbench report FILE... --csv|--markdown [-o FILE]\n\n"
    "Shows results as a web page with charts, as Markdown or as CSV.\n"
    "Each FILE is a --json file of a benchmark, of verbench suite or of verbench-mpi, or saved\n"
    "output of perftest, OSU or IMB. Give up to {} files to see their tests on the same charts.\n"
    "With two files, or with --baseline, the report has the verdict of verbench compare.\n"
    "With 3 to {} files, it has each test's trend by date, and the run in which it changed.\n"
    "A result of verbench-mpi fabric is drawn as a heat map, alone or with a baseline.\n"
    "The --log of verbench soak is drawn as a timeline with its outages, and must be the only "
    "FILE.\n\n"
    "Flags:\n{}";

struct arguments {
  std::vector<std::string> inputs;  ///< The baseline comes first.
  bool has_baseline = false;
  results::criteria chosen;
  bool ignore_hosts = false;
  std::optional<std::filesystem::path> output;
  bool csv = false;
  bool markdown = false;

  [[nodiscard]] bool has_criteria() const { return chosen != results::criteria{}; }
  [[nodiscard]] bool compares() const { return has_baseline || inputs.size() == 2; }
};

void check_output(const arguments& args) {
  const std::filesystem::path& path = *args.output;
  // Guards against `-o *.json`, which would overwrite the first result.
  if (path.extension() == ".json") {
    throw_usage(fmt::format("-o '{}' is named like a result", path.string()),
                "a report is HTML, CSV or Markdown");
  }
  results::check_output_file("-o", path, args.inputs);
  if (!args.csv && !args.markdown && (path.extension() == ".csv" || path.extension() == ".md"))
    throw_usage(fmt::format("-o '{}' would get HTML", path.string()), "add --csv or --markdown");
  if ((args.csv || args.markdown) && path.extension() == ".html")
    throw_usage(fmt::format("-o '{}' would not get HTML", path.string()),
                "leave out --csv and --markdown");
}

void check_judging_flags(const arguments& args) {
  if (args.has_criteria() && args.inputs.size() == 1)
    throw_usage("a flag for comparing needs another file", "give --baseline FILE");
  reject_if_missing(args.chosen.fail_unclear && !args.compares(), "--fail-unclear", "--baseline");
  reject_if_missing(args.ignore_hosts && args.inputs.size() < results::min_runs_for_trend,
                    "--ignore-hosts", "three or more files");
  reject_if_both(args.chosen.short_form && args.csv, "--short", "--csv");
}

void check_arguments(const arguments& args) {
  if (args.inputs.size() == (args.has_baseline ? 1 : 0))
    throw_usage("report needs a file", "name a benchmark's or a suite's --json");
  if (args.inputs.size() > max_files) {
    throw_usage(
        fmt::format("{} files are more than the limit of {}", args.inputs.size(), max_files),
        "make several reports, or run the tests as one suite");
  }
  check_judging_flags(args);
  if (args.csv && args.markdown) throw_usage("--csv and --markdown conflict", "choose one");
  if (args.output) return check_output(args);
  if (!args.csv && !args.markdown)
    throw_usage("the page needs -o FILE", "or ask for the tables with --csv or --markdown");
}

/// The baseline is compared with the latest of the other files.
std::optional<baseline_comparison> compare_with_baseline(const arguments& args,
                                                         const results::result_list& saved) {
  if (!args.compares()) return std::nullopt;
  const results::result_list others = results::by_date({saved.begin() + 1, saved.end()});
  baseline_comparison made(*saved.front(), *others.back(), args.chosen);
  // Two files with no flag may be there only to share a page, as a latency and a bandwidth test do.
  const bool was_asked_for = args.has_baseline || args.has_criteria() || others.back()->fabric;
  if (!was_asked_for && (args.csv || !made.problem().empty())) return std::nullopt;
  if (!made.problem().empty()) say("verbench", made.problem());
  return made;
}

std::string render_fabric(const arguments& args, const results::result_list& saved) {
  const auto is_fabric = [](const results::saved_result* each) { return each->fabric != nullptr; };
  if (saved.size() > 2 || !std::ranges::all_of(saved, is_fabric)) {
    throw_usage(fmt::format("'{}' is a fabric result, which cannot be overlaid",
                            (*std::ranges::find_if(saved, is_fabric))->source),
                "make a report of it alone, or with one other fabric result as its baseline");
  }
  if (args.csv && saved.size() > 1)
    throw_usage("--csv cannot compare fabric results", "use verbench compare --json");
  if (args.csv) return fabric_csv_report(*saved.back());
  const judgements judged{.baseline = compare_with_baseline(args, saved),
                          .is_short = args.chosen.short_form};
  return args.markdown ? fabric_markdown_report(*saved.back(), judged)
                       : fabric_html_report(*saved.back(), judged);
}

/// A trend counts each run once, since a copy would seem to confirm it. Of two copies the later
/// stays, so that it is never the baseline.
results::result_list distinct_runs(const results::result_list& saved,
                                   std::vector<std::string>& notes) {
  results::result_list runs;
  for (const results::saved_result* each : saved) {
    std::erase_if(runs, [&](const results::saved_result* earlier) {
      if (!is_same_run(*earlier, *each)) return false;
      if (earlier->source != each->source)
        notes.push_back(fmt::format("{} and {} are one run.", earlier->source, each->source));
      return true;
    });
    runs.push_back(each);
  }
  return runs;
}

/// A page has room for `pen_count` files. Beyond that, only the current ones are drawn.
results::result_list files_to_draw(const results::result_list& saved,
                                   const results::result_list& current, judgements& judged) {
  if (saved.size() <= pen_count) return saved;
  if (current.size() > pen_count) {
    throw_usage(
        fmt::format("{} files are more than the limit of {} for files that are not earlier runs in "
                    "a trend",
                    current.size(), pen_count),
        "make several reports, or give --ignore-hosts if they are one series");
  }
  judged.shows_latest_only = true;
  return current;
}

std::string render(const arguments& args, const std::vector<results::saved_result>& inputs) {
  const results::result_list saved = results::list_of(inputs);
  if (std::ranges::any_of(inputs, [](const auto& each) { return each.fabric != nullptr; }))
    return render_fabric(args, saved);

  judgements judged{.baseline = compare_with_baseline(args, saved),
                    .is_short = args.chosen.short_form};
  // The files whose tests count in the PASS or FAIL of the report.
  results::result_list current = saved;
  if (saved.size() >= results::min_runs_for_trend) {
    current = distinct_runs(saved, judged.notes);
    judged.trends = results::find_trends(current, args.chosen, args.ignore_hosts);
    for (const results::saved_result* each : judged.trends.superseded) std::erase(current, each);
  }
  if (args.has_baseline) {
    std::erase(current, saved.front());
    const results::saved_result* newer = &judged.baseline->newer();
    if (std::ranges::count(current, newer) == 0) current.push_back(newer);
  }
  if (args.csv) return csv_report(grouped_results(saved), judged);

  grouped_results all(files_to_draw(saved, current, judged));
  for (input_file& file : all.files)
    file.is_superseded = std::ranges::count(current, file.saved) == 0;
  return args.markdown ? markdown_report(all, judged) : html_report(all, judged);
}

void write_soak_report(const arguments& args, file_reader& file,
                       const std::filesystem::path& output) {
  const std::string& name = args.inputs.front();
  const results::soak_source source{file, name, [&](const std::string& sentence) {
                                      say("verbench", fmt::format("'{}': {}", name, sentence));
                                    }};
  if (args.csv) return write_soak_csv(source, output);
  const soak_log log = read_soaks(source);
  write_whole_file(output, args.markdown ? soak_markdown_report(log) : soak_html_report(log));
}

void write_report(const arguments& args) {
  const std::filesystem::path output = args.output.value_or("-");
  std::function<void(file_reader&)> report_soak;
  if (args.inputs.size() == 1)
    report_soak = [&](file_reader& file) { write_soak_report(args, file, output); };
  const std::vector<results::saved_result> inputs = results::read_inputs(args.inputs, report_soak);
  if (!inputs.empty()) write_whole_file(output, render(args, inputs));
}

}  // namespace
}  // namespace report

int make_report(std::span<char*> argv) {
  report::arguments args;
  bool wants_help = false;
  std::optional<std::string> baseline;
  std::vector<flag> table{
      {'o', "output", "FILE",
       "Write the report to FILE; required for HTML (default stdout for CSV and Markdown)",
       [&](const flag_value& given) {
         args.output = given.value == "-" ? "/dev/stdout" : given.text();
       }},
      {0, "csv", "", "Write CSV instead of HTML, with every figure of every round or interval",
       [&](const flag_value& /*given*/) { args.csv = true; }},
      {0, "markdown", "", "Write Markdown instead of HTML, with the verdict and the tables",
       [&](const flag_value& /*given*/) { args.markdown = true; }},
      {0, "baseline", "FILE",
       "Show the verdict of comparing the latest file with the result in FILE",
       [&](const flag_value& given) { baseline = given.text(); }},
      {0, "ignore-hosts", "",
       "Draw one trend even if the files come from different hosts or devices",
       [&](const flag_value& /*given*/) { args.ignore_hosts = true; }},
  };
  for (const flag& each : results::criteria_flags(args.chosen)) table.push_back(each);
  std::ranges::find(table, "fail-unclear", &flag::name)->help =
      "Show an unclear comparison with the baseline in red, as a failure";
  table.push_back(
      {'h', "help", "", "Show this help", [&](const flag_value& /*given*/) { wants_help = true; }});
  args.inputs = parse(argv, table);
  if (wants_help) {
    print(fmt::format(report::usage, report::pen_count, report::max_files, describe(table)));
    return 0;
  }
  args.has_baseline = baseline.has_value();
  if (baseline) args.inputs.insert(args.inputs.begin(), *baseline);
  report::check_arguments(args);
  report::write_report(args);
  return 0;
}

}  // namespace verbench::tools
