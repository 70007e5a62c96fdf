// verbench compare: two files in, an account and an exit code out.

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
  table.push_back({'h', "help", "", "Show this", [&](const flag_value&) { wants_help = true; }});
  const std::vector<std::string> files = parse(arguments, table);
  if (wants_help) {
    print(
        "Usage: verbench compare OLD NEW [FLAGS]\n\n"
        "Compares two results row by row. Each is the --json of a benchmark, a suite or\n"
        "verbench-mpi, or saved output of perftest, OSU or IMB. Exits with 3 if NEW is worse or\n"
        "has lost a test, and with 2 if NEW is unfinished or nothing compares. A change that\n"
        "noise or a busy host could explain is called unclear, and exits with 0.\n\n"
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
