// verbench compare: compares two result files, and exits with 3 on a regression.

#include "results/comparison/compare.hpp"

#include <string>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/command_line.hpp"
#include "common/output.hpp"
#include "results/read.hpp"
#include "subcommands.hpp"

namespace verbench::tools {

int compare(std::span<char*> arguments) {
  results::criteria chosen;
  bool wants_help = false;
  std::vector<flag> table = results::criteria_flags(chosen);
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

  const std::vector<results::saved_result> inputs = results::read_inputs(files);
  const results::comparison_outcome found = results::compare_results(inputs[0], inputs[1], chosen);
  print(found.text);
  if (!found.regressed.empty()) return static_cast<int>(failure::missed_limit);
  if (found.incomplete) {
    throw_usage(fmt::format("'{}' is unfinished, so it cannot pass", files[1]),
                "run it again to its end");
  }
  results::throw_if_unclear(found, chosen);
  return 0;
}

}  // namespace verbench::tools
