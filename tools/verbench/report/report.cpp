// verbench report: shows result files as HTML, Markdown or CSV.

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
#include "results/read.hpp"
#include "subcommands.hpp"

namespace verbench::tools {
namespace report {
namespace {

constexpr std::size_t max_files = pen_count;

constexpr std::string_view usage =
    "Usage: verbench report FILE... -o report.html\n"
    "       verbench report FILE... --csv|--markdown [-o FILE]\n\n"
    "Shows results as a web page with charts, as Markdown or as CSV.\n"
    "Each FILE is a --json file of a benchmark, of verbench suite or of verbench-mpi, or saved\n"
    "output of perftest, OSU or IMB. Give up to {} files to see their tests on the same charts.\n"
    "A result of verbench-mpi fabric is drawn as a heat map, and must be the only FILE.\n\n"
    "Flags:\n{}";

struct arguments {
  std::vector<std::string> inputs;
  std::optional<std::filesystem::path> output;
  bool csv = false;
  bool markdown = false;
};

bool holds_a_result(const std::filesystem::path& path) {
  if (is_stream(path)) return false;
  try {
    results::read_file(path);
    return true;
  } catch (const error&) {
    return false;
  }
}

void check_output(const arguments& args) {
  const std::filesystem::path& path = *args.output;
  for (const std::string& source : args.inputs) {
    if (std::error_code absent; std::filesystem::equivalent(source, path, absent)) {
      throw_usage(fmt::format("-o '{}' is the input '{}'", path.string(), source),
                  "name another file");
    }
  }
  // Guards against `-o *.json`, which would overwrite the first result.
  if (path.extension() == ".json") {
    throw_usage(fmt::format("-o '{}' is named like a result", path.string()),
                "a report is HTML, CSV or Markdown");
  }
  check_writable("-o", path);
  if (holds_a_result(path))
    throw_usage(fmt::format("-o '{}' holds a result, which would be lost", path.string()),
                "name another file");
  if (!args.csv && !args.markdown && (path.extension() == ".csv" || path.extension() == ".md"))
    throw_usage(fmt::format("-o '{}' would get HTML", path.string()), "add --csv or --markdown");
  if ((args.csv || args.markdown) && path.extension() == ".html")
    throw_usage(fmt::format("-o '{}' would not get HTML", path.string()),
                "leave out --csv and --markdown");
}

void check_arguments(const arguments& args) {
  if (args.inputs.empty())
    throw_usage("report needs a file", "name a benchmark's or a suite's --json");
  if (args.inputs.size() > max_files) {
    throw_usage(
        fmt::format("{} files are more than the limit of {}", args.inputs.size(), max_files),
        "make several reports, or run the tests as one suite");
  }
  if (args.csv && args.markdown) throw_usage("--csv and --markdown conflict", "choose one");
  if (args.output) return check_output(args);
  if (!args.csv && !args.markdown)
    throw_usage("the page needs -o FILE", "or ask for the tables with --csv or --markdown");
}

std::string render(const arguments& args) {
  const std::vector<results::saved_result> saved = results::read_inputs(args.inputs);
  for (const results::saved_result& input : saved) {
    if (!input.fabric) continue;
    if (saved.size() > 1) {
      throw_usage(fmt::format("'{}' is a fabric result, which cannot be overlaid", input.source),
                  "make a report of it alone, or use verbench compare");
    }
    if (args.csv) return fabric_csv_report(input);
    return args.markdown ? fabric_markdown_report(input) : fabric_html_report(input);
  }
  const grouped_results all(saved);
  if (args.csv) return csv_report(all);
  return args.markdown ? markdown_report(all) : html_report(all);
}

}  // namespace
}  // namespace report

int make_report(std::span<char*> argv) {
  report::arguments args;
  bool wants_help = false;
  const std::vector<flag> table{
      {'o', "output", "FILE",
       "Write the report to FILE; required for HTML (default stdout for CSV and Markdown)",
       [&](const flag_value& given) {
         args.output = given.value == "-" ? "/dev/stdout" : given.text();
       }},
      {0, "csv", "", "Write CSV instead of HTML, with every figure of every round",
       [&](const flag_value& /*given*/) { args.csv = true; }},
      {0, "markdown", "", "Write Markdown instead of HTML, with the verdict and the tables",
       [&](const flag_value& /*given*/) { args.markdown = true; }},
      {'h', "help", "", "Show this help", [&](const flag_value& /*given*/) { wants_help = true; }},
  };
  args.inputs = parse(argv, table);
  if (wants_help) {
    print(fmt::format(report::usage, report::max_files, describe(table)));
    return 0;
  }
  report::check_arguments(args);
  const std::string text = report::render(args);
  args.output ? write_whole_file(*args.output, text) : print(text);
  return 0;
}

}  // namespace verbench::tools
