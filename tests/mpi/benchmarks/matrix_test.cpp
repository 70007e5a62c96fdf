// Every listed test, validated, under each MPI and at 2, 3 and 4 ranks.

#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "mpi/benchmarks/plan.hpp"
#include "mpi/benchmarks/rig.hpp"
#include "results/read.hpp"

namespace mpi_tests {
namespace {

namespace results = verbench::tools::results;

/// By the word that starts their command line, which for OSU's is none.
std::map<std::string, std::vector<std::string>> listed_tests() {
  std::map<std::string, std::vector<std::string>> found;
  for (const std::string& line : lines(run({launchers().front().program, "--list"}).out)) {
    const std::vector<std::string> typed = words(line);
    found[typed.size() == 2 ? typed.front() : ""].push_back(typed.back());
  }
  return found;
}

bool can_run_with(const std::string& osu_test, int ranks) {
  if (osu_test == "osu_multi_lat") return ranks % 2 == 0;
  const bool of_two = contains(osu_test, "latency") || contains(osu_test, "bw");
  return ranks == 2 || !of_two || osu_test == "osu_mbw_mr";
}

/// Runs the tests in one launch, and finds a validated table of each in its result.
void check_validated(const launcher& mpi, int ranks, const std::string& suite,
                     const std::vector<std::string>& names, const std::string& flags) {
  const scratch_folder folder;
  std::string line = suite;
  for (const std::string& name : names) line += ' ' + name;
  line += fmt::format(" {} -c --timeout 300 --json {}", flags, folder / "result.json");
  if (suite == "IMB-IO") line += " -folder " + folder / "";
  const finished ran = run_job(spied(mpi, ranks, line));
  INFO(mpi.name, " with ", ranks, " ranks: ", line, "\n", ran.err);
  REQUIRE(ran.exit_code == 0);
  CHECK(names_in(folder / "") == std::vector<std::string>{"result.json"});

  std::set<std::string> done;
  for (const results::saved_test& table : results::read_file(folder / "result.json").tests) {
    INFO(table.name);
    done.insert(words(table.program).back());
    const bool moves_nothing =
        contains(table.name, "arrier") || table.name == "osu_init" || table.name == "osu_hello";
    CHECK(results::value_of(table.options, "data_validation") ==
          (moves_nothing ? "false" : "true"));
    CHECK(table.measurements.empty() == (table.name == "osu_hello"));
  }
  CHECK(done == std::set(names.begin(), names.end()));
}

std::vector<std::string> osu_tests_where(bool (benchmarks::test_info::*holds)() const) {
  std::vector<std::string> names;
  for (const benchmarks::test_info& each : benchmarks::catalogue()) {
    if (each.is_osu() && (each.*holds)()) names.push_back(each.name);
  }
  return names;
}

}  // namespace

TEST_SUITE("matrix") {
  TEST_CASE("every listed test passes its validation at 2, 3 and 4 ranks") {
    const scratch_folder folder;
    // Sizes that the ranks do not divide, on both sides of the libraries' eager limits.
    std::ofstream(folder / "sizes") << (is_thorough() ? "0\n1\n52\n70004\n1048580\n" : "52\n");
    const std::string osu_flags =
        is_thorough() ? "-m 13:300000 -i 4 -x 1 -T all" : "-m 52:52 -i 2 -x 0";
    const auto listed = listed_tests();
    REQUIRE(listed.size() == 6);
    for (const launcher& mpi : launchers()) {
      for (const int ranks : {2, 3, 4}) {
        for (auto [suite, names] : listed) {
          if (suite.empty())
            std::erase_if(names,
                          [&](const std::string& name) { return !can_run_with(name, ranks); });
          const std::string imb_flags = fmt::format(
              "-msglen {} {}", folder / "sizes",
              is_thorough() ? "-iter 4" : fmt::format("-iter 2 -iter_policy off -npmin {}", ranks));
          check_validated(mpi, ranks, suite, names, suite.empty() ? osu_flags : imb_flags);
        }
      }
    }
  }

  TEST_CASE("collectives are valid in place, and with each rank as the root") {
    for (const launcher& mpi : some_launchers()) {
      check_validated(mpi, 3, "", osu_tests_where(&benchmarks::test_info::can_be_in_place),
                      "-l -k fixed:2 -m 52:52 -i 2 -x 0 -T mpi_int");
      std::vector<std::string> rooted = osu_tests_where(&benchmarks::test_info::has_root);
      std::erase_if(rooted, [](const std::string& name) { return name.ends_with("persistent"); });
      check_validated(mpi, 3, "", rooted, "-k rotate -m 52:52 -i 4 -x 0 -T mpi_float");
    }
  }

  TEST_CASE("one-sided tests are valid with each window and synchronisation") {
    const std::vector<std::string> names{
        "osu_put_latency", "osu_get_latency", "osu_acc_latency", "osu_get_acc_latency",
        "osu_cas_latency", "osu_fop_latency", "osu_put_bw",      "osu_get_bw"};
    const std::vector<std::string> windows{"create", "allocate", "dynamic"};
    const std::vector<std::string> syncs{"pscw",     "fence", "lock",
                                         "lock_all", "flush", "flush_local"};
    for (const launcher& mpi : some_launchers()) {
      for (std::size_t sync = 0; sync < syncs.size(); ++sync) {
        for (std::size_t window = 0; window < windows.size(); ++window) {
          if (!is_thorough() && window != sync % windows.size()) continue;
          check_validated(
              mpi, 2, "", names,
              fmt::format("-w {} -s {} -W 3 -m 52:52 -i 3 -x 1", windows[window], syncs[sync]));
        }
      }
    }
  }

  TEST_CASE("groups that run at once are valid") {
    const std::string flags =
        "-multi 1 -map 2x2 -msglog 6:6 -iter 2 -iter_policy off -off_cache 0.01";
    for (const launcher& mpi : launchers())
      check_validated(mpi, 4, "IMB-EXT", {"Window"},
                      "-multi 0 -msglog 6:6 -iter 20 -iter_policy off");
    for (const launcher& mpi : some_launchers()) {
      check_validated(mpi, 4, "IMB-MPI1", {"PingPong", "Exchange", "Alltoall"}, flags);
      check_validated(mpi, 4, "IMB-RMA", {"Bidir_put", "Exchange_get"}, flags);
      check_validated(mpi, 4, "IMB-IO", {"S_Write_Indv", "P_Read_Priv", "C_Write_Shared"}, flags);
    }
  }
}

TEST_SUITE("tables") {
  TEST_CASE("a test that the matrix leaves out refuses that number of ranks") {
    for (const benchmarks::test_info& each : benchmarks::catalogue()) {
      for (const int ranks : {2, 3, 4}) {
        if (!each.is_osu() || can_run_with(each.name, ranks)) continue;
        CHECK_THROWS_WITH_AS(benchmarks::plan(arguments_of(each.name), ranks),
                             doctest::Contains(fmt::format("ranks, and has {}", ranks).c_str()),
                             verbench::error);
      }
    }
  }
}

}  // namespace mpi_tests
