// verbench compare: compares two result files, and exits with 3 on a regression.

#include "results/comparison/compare.hpp"

#include <optional>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/command_line.hpp"
#include "common/output.hpp"
#include "common/whole_file.hpp"
#include "results/comparison/json.hpp"
#include "results/read.hpp"
#include "subcommands.hpp"

namespace verbench::tools {

int compare(std::span<char*> arguments) {
  results::criteria chosen;
  std::optional<std::string> json_path;
  bool wants_help = false;
  std::vector<flag> table = results::criteria_flags(chosen);
  table.push_back({0, "json", "FILE", "Write the whole comparison as JSON to FILE; - means stdout",
                   [&](const flag_value& given) { json_path = given.text(); }});
  table.push_back(
      {'h', "help", "", "Show this help", [&](const flag_value&) { wants_help = true; }});
  const std::vector<std::string> files = parse(arguments, table);
  if (wants_help) {
    print(
        "Usage: verbench compare OLD NEW [FLAGS]\n\n"
        "Compares two results, test by test and size by size, and tells regressions from noise.\n"
        "OLD and NEW are --json files of a benchmark, of verbench suite or of verbench-mpi, or\n"
        "saved output of perftest, OSU or IMB. Example: verbench compare before.json after.json\n\n"
        "Exit 0: no regression. A change that noise or a busy host could explain is \"unclear\".\n"
        "Exit 2: NEW is unfinished, or the two files have nothing in common to compare.\n"
        "Exit 3: a test in NEW is slower, fails or is missing.\n\n"
        "Flags:\n" +
        describe(table));
    return 0;
  }
  if (files.size() != 2) {
    throw_usage(fmt::format("compare takes two files, not {}", files.size()),
                "use verbench compare OLD NEW");
  }

  if (json_path) results::check_output_file("--json", *json_path, files);

  std::vector<results::saved_result> inputs;
  results::comparison_outcome found;
  try {
    inputs = results::read_inputs(files);
    found = results::compare_results(inputs[0], inputs[1], chosen);
    print(found.text);
  } catch (const error& problem) {
    // Otherwise a script could take the file of an earlier comparison for this one's.
    if (json_path) write_whole_file(*json_path, results::as_json(problem, chosen));
    throw;
  }
  if (json_path) write_whole_file(*json_path, results::as_json(found, chosen));
  const std::optional<error> problem = results::problem_with(found, chosen);
  if (!problem) return 0;
  // The text has named each regression already.
  if (found.regressed.empty()) say("verbench", problem->what());
  return static_cast<int>(problem->kind());
}

}  // namespace verbench::tools
