// What a run prints must read as the JSON of the same run does.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <string>

#include "mpi/benchmarks/catalogue.hpp"
#include "mpi/benchmarks/rig.hpp"
#include "results/read.hpp"

namespace mpi_tests {
namespace {

/// IMB's single time is the slowest rank's, where the JSON has the mean over the ranks.
bool prints_slowest(const std::string& program) {
  return std::ranges::any_of(benchmarks::catalogue(), [&](const benchmarks::test_info& each) {
    return each.full_name() == program && !each.is_osu() &&
           each.layout != benchmarks::layout::spread &&
           each.layout != benchmarks::layout::spread_and_bandwidth;
  });
}

void check_same_row(const std::string& program,
                    const verbench::tools::results::measurement& printed,
                    const verbench::tools::results::measurement& saved) {
  using verbench::tools::results::figure;
  CHECK(printed.size_bytes == saved.size_bytes);
  for (const figure which : {figure::mean_us, figure::bytes_per_s})
    REQUIRE(printed[which].has_value() == saved[which].has_value());
  // Each may be off by half of the last digit that is printed.
  CHECK(std::abs(printed[figure::bytes_per_s].value_or(0) -
                 saved[figure::bytes_per_s].value_or(0)) <= 5001);
  const double rounding_us = program == "osu_init" ? 500.1 : 0.00501;
  const double mean_us = saved[figure::mean_us].value_or(0);
  CHECK(printed[figure::mean_us].value_or(0) >= mean_us - rounding_us);
  CHECK(printed[figure::mean_us].value_or(0) <=
        (mean_us * (prints_slowest(program) ? 2 : 1)) + rounding_us);
}

void check_text_reads_as_json(const std::string& arguments) {
  namespace results = verbench::tools::results;
  const scratch_folder folder;
  const finished ran =
      run_job(spied(launchers().back(), 2, arguments + " --json " + folder / "run.json"));
  INFO(arguments, "\n", ran.err);
  REQUIRE(ran.exit_code == 0);
  const results::saved_result printed = results::read_text(ran.out, "text");
  const results::saved_result saved = results::read_file(folder / "run.json");
  CHECK(printed.finished);
  CHECK(printed.notes.empty());
  REQUIRE(printed.tests.size() == saved.tests.size());
  for (std::size_t i = 0; i < saved.tests.size(); ++i) {
    const results::saved_test& test = printed.tests[i];
    INFO(test.name);
    CHECK(test.name == saved.tests[i].name);
    CHECK(test.outcome == results::verdict::pass);
    REQUIRE(test.measurements.size() == saved.tests[i].measurements.size());
    for (std::size_t row = 0; row < test.measurements.size(); ++row)
      check_same_row(test.program, test.measurements[row], saved.tests[i].measurements[row]);
  }
}

}  // namespace

TEST_SUITE("results") {
  TEST_CASE("the text of every test has the names and figures of its JSON") {
    std::map<std::string, std::string> names_by_suite;
    for (const benchmarks::test_info& each : benchmarks::catalogue())
      names_by_suite[std::string(benchmarks::name_of(each.suite))] += ' ' + each.name;
    const scratch_folder files;
    for (const auto& [suite, names] : names_by_suite) {
      const std::string folder = suite == "IMB-IO" ? " -folder " + files / "" : "";
      check_text_reads_as_json(
          suite == "OSU"
              ? names + " -m 64:128 -i 2 -x 0 -f -z"
              : fmt::format("{}{} -msglog 9:9 -iter 2 -iter_policy off{}", suite, names, folder));
    }
    check_text_reads_as_json("osu_mbw_mr -V -T all -c -m 8:8 -i 2 -x 0");
    check_text_reads_as_json("IMB-MPI1 Bcast -multi 1 -npmin 1 -msglog 3:3 -iter 2");
  }
}

}  // namespace mpi_tests
