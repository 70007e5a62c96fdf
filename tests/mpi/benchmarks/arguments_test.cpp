// From command lines to the tables that they plan, and to refusals.

#include <fstream>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "mpi/benchmarks/plan.hpp"
#include "mpi/benchmarks/rig.hpp"
#include "mpi/command.hpp"

namespace mpi_tests {
namespace {

std::vector<benchmarks::table_plan> tables_of(const std::string& line, int ranks = 2) {
  return benchmarks::plan(arguments_of(line), ranks);
}

/// "bytes/iterations/warm-up" for each step of a table.
std::string steps_of(const std::string& line, std::size_t table = 0, int ranks = 2) {
  std::vector<std::string> steps;
  const std::vector<benchmarks::table_plan> tables = tables_of(line, ranks);
  for (const benchmarks::row_plan& each : tables.at(table).steps)
    steps.push_back(fmt::format("{}/{}/{}", each.bytes, each.iterations, each.warmup));
  return fmt::format("{}", fmt::join(steps, " "));
}

/// "name:ranks" for each table.
std::string runs_of(const std::string& line, int ranks) {
  std::vector<std::string> runs;
  for (const benchmarks::table_plan& each : tables_of(line, ranks))
    runs.push_back(fmt::format("{}:{}", each.test->name, each.ranks));
  return fmt::format("{}", fmt::join(runs, " "));
}

/// The exit code and the message.
std::string error_of(const std::string& line) {
  try {
    tables_of(line);
  } catch (const verbench::error& problem) {
    return fmt::format("{}: {}", static_cast<int>(problem.kind()), problem.what());
  }
  return "accepted";
}

}  // namespace

TEST_SUITE("tables") {
  TEST_CASE("each listed name is unique, and is read as that test") {
    const std::vector<std::string> names = verbench::tools::mpi::mpi_test_names();
    CHECK(std::set(names.begin(), names.end()).size() == 169);
    for (const std::string& name : names) {
      const benchmarks::arguments args = arguments_of(name);
      REQUIRE(args.tests.size() == 1);
      CHECK(args.tests.front()->full_name() == name);
    }
  }

  TEST_CASE("OSU's defaults depend on the group and on the size") {
    CHECK(steps_of("osu_latency").starts_with("1/10000/100 2/"));
    CHECK(steps_of("osu_latency").ends_with(" 4194304/1000/10"));
    CHECK(steps_of("osu_get_latency -m 8K:16K") == "8192/10000/100 16384/1000/10");
    CHECK(steps_of("osu_bw -m 8K:16K") == "8192/100/10 16384/20/2");
    CHECK(steps_of("osu_mbw_mr -m 8K:16K") == "8192/100/10 16384/100/10");
    CHECK(steps_of("osu_bcast -m 8K:16K") == "8192/1000/100 16384/100/10");
    CHECK(steps_of("osu_bcast -m 512K:") == "524288/100/10 1048576/100/10");
    CHECK(steps_of("osu_bcast -m 0:2 -i 3 -x 4") == "0/3/4 1/3/4 2/3/4");
    CHECK(steps_of("osu_reduce -m 8 -i 1 -x 0 -T all", 1) == "4/1/0 8/1/0");
    CHECK(steps_of("osu_fop_latency -T mpi_int") == "4/10000/100");
    CHECK(tables_of("osu_bw H H").at(0).window == 64);
  }

  TEST_CASE("Intel's repetitions fall with the size") {
    CHECK(steps_of("IMB-MPI1 PingPong").starts_with("0/1000/100 1/1000/100 "));
    CHECK(steps_of("IMB-MPI1 PingPong") == has(" 65536/640/64 "));
    CHECK(steps_of("IMB-MPI1 PingPong").ends_with(" 4194304/10/10"));
    CHECK(steps_of("IMB-MPI1 Allreduce -msglog 3") == "0/1000/100 4/1000/100 8/1000/100");
    CHECK(steps_of("IMB-RMA Unidir_put -msglog 0", 1) == "0/100/10 1/100/10");
    CHECK(steps_of("IMB-IO S_Read_Indv -msglog 0 -folder /tmp") == "0/1000/0 1/1000/0");
    CHECK(steps_of("IMB-MPI1 PingPong -msglog 19:19 -iter 50,2") == "0/50/10 524288/4/4");
    CHECK(
        steps_of("IMB-MPI1 PingPong -msglog 22:22 -iter_policy off -zero_size off -warm_up off") ==
        "4194304/1000/0");
    CHECK(tables_of("IMB-MPI1 Biband").at(0).window == 256);

    const scratch_folder folder;
    std::ofstream(folder / "sizes") << "100\r\n\n# a comment\n 3\n";
    CHECK(steps_of("IMB-MPI1 PingPong -iter 1 -msglen " + folder / "sizes") == "100/1/1 3/1/1");
  }

  TEST_CASE("sizes that need too much memory are left out, with a notice") {
    CHECK(steps_of("osu_alltoall -m 128:1K -M 1K -i 1 -x 0", 0, 4) == "128/1/0 256/1/0");
    CHECK(tables_of("osu_alltoall -M 1K", 4).at(0).notice == has("leaves out 512 bytes"));
    CHECK(steps_of("IMB-MPI1 PingPong -mem 0.001").ends_with(" 524288/80/10"));
    CHECK(steps_of("osu_alltoallv -m 512K:1M -M 8G", 0, 2048) == "524288/100/10");
  }

  TEST_CASE("names, -include, -exclude and -npmin choose Intel's tables") {
    CHECK(runs_of("IMB-MPI1 pingpong Bcast", 11) == "PingPong:2 Bcast:2 Bcast:4 Bcast:8 Bcast:11");
    CHECK(runs_of("IMB-MPI1 Bcast -npmin 3", 7) == "Bcast:3 Bcast:6 Bcast:7");
    CHECK(runs_of("IMB-IO S_Read_Expl C_Read_Expl -folder /tmp", 2) ==
          "S_Read_Expl:1 C_Read_Expl:1 C_Read_Expl:2");
    CHECK_FALSE(contains(runs_of("IMB-MPI1", 2), "Uniband"));
    const std::string chosen =
        runs_of("IMB-MPI1 -include Uniband Biband -exclude PingPong,PingPing", 2);
    CHECK(chosen.starts_with("Sendrecv:2 "));
    CHECK(chosen.ends_with(" Uniband:2 Biband:2"));
  }

  TEST_CASE("long flags take - and _ alike") {
    CHECK(steps_of("IMB-MPI1 PingPong -msglog 0 -zero-size off --warm-up=off") == "1/1000/0");
    CHECK(tables_of("osu_bw --window_size 3").at(0).window == 3);
    CHECK(error_of("osu_bw --windwo-size 3") == has("the nearest is --window-size"));
  }

  TEST_CASE("help shows just the flags that apply") {
    CHECK(arguments_of("osu_bw --help").help == has("--window-size"));
    CHECK_FALSE(contains(arguments_of("osu_latency -h").help, "--window-size"));
    CHECK(arguments_of("osu_latency_mp -h").help == has("child processes"));
    CHECK_FALSE(contains(arguments_of("osu_ibcast -h").help, "child processes"));
    CHECK(arguments_of("IMB-IO -help").help == has("-folder FOLDER"));
    CHECK_FALSE(contains(arguments_of("IMB-RMA -h").help, "-folder"));
  }

  TEST_CASE("what cannot be done is refused by name") {
    const std::vector<std::pair<std::string, std::string>> errors{
        {"osu_latancy", "2: OSU has no test 'osu_latancy'; the nearest is osu_latency,"},
        {"PingPong", "2: unknown command 'PingPong'; the nearest is IMB-MPI1 PingPong,"},
        {"IMB-MPI2", "2: unknown command 'IMB-MPI2'; the nearest is IMB-MPI1"},
        {"IMB-NBC Bcast", "2: IMB-NBC has no test 'Bcast'"},
        {"osu_latency extra", "2: unexpected 'extra'"},
        {"osu_latency -q", "2: unknown flag -q"},
        {"osu_latency -W 4", "2: -W does not apply to osu_latency"},
        {"osu_latency osu_bw -f", "2: -f does not apply to any of these tests"},
        {"osu_barrier -m 4", "2: -m does not apply"},
        {"osu_init -i 4", "2: -i does not apply"},
        {"osu_bcast -l", "2: -l does not apply"},
        {"osu_allreduce -k rotate", "2: -k does not apply"},
        {"osu_bcast_persistent -k rotate", "2: -k rotate does not apply"},
        {"osu_bcast -k fixed:2", "2: -k fixed:2 needs at least 3 ranks"},
        {"osu_bcast -k fixed", "2: -k 'fixed' is not understood"},
        {"osu_latency -i 0", "2: -i 0 is out of range"},
        {"osu_latency -m 8:4", "2: -m 8:4 has its MIN above"},
        {"osu_latency -m 1:2 -T mpi_int", "2: the sizes given to osu_latency"},
        {"osu_latency -m 2G", "2: -m 2G is more than MPI can count"},
        {"osu_latency -z0", "2: -z '0' is not understood"},
        {"osu_alltoall -M 1", "2: osu_alltoall leaves out 1 bytes"},
        {"osu_mbw_mr -p 2", "2: -p 2 needs at least 4 ranks"},
        {"osu_mbw_mr -V -W 2", "2: -V and -W conflict"},
        {"osu_put_bibw -s flush", "2: osu_put_bibw cannot have a passive target"},
        {"osu_cas_latency -T mpi_float", "2: -T mpi_float does not apply"},
        {"osu_neighbor_alltoall -N cart:2", "2: -N 'cart:2' is not understood"},
        {"osu_neighbor_alltoall -N graph:/dev/null", "2: -N '/dev/null' lists nothing"},
        {"osu_latency -d rocm", "77: -d rocm asks for an accelerator"},
        {"osu_latency H D", "77: D asks for an accelerator"},
        {"IMB-MPI1 -iter", "2: -iter needs a value"},
        {"IMB-MPI1 -msglog 5:4", "2: -msglog 4 is out of range"},
        {"IMB-MPI1 -msglen /proc/none", "2: -msglen '/proc/none' cannot be read"},
        {"IMB-MPI1 -time 1 -iter_policy off", "2: -time and -iter_policy off conflict"},
        {"IMB-MPI1 -npmin 3", "2: -npmin 3 needs at least 3 ranks"},
        {"IMB-MPI1 -map 2x2", "2: -map 2x2 needs exactly 4 ranks"},
        {"IMB-MPI1 PingPong -root_shift on", "2: -root_shift does not apply to IMB-MPI1 PingPong"},
        {"IMB-MPI1 PingPong -exclude PingPong", "2: -exclude leaves no test"},
        {"IMB-MPI1 -folder /tmp", "2: -folder does not apply"},
        {"IMB-MPI1 -iter_policy auto", "77: verbench lacks -iter_policy auto"},
        {"IMB-MPI1 -off_cache -1", "77: verbench lacks a default for -off_cache"},
        {"IMB-MPI1 -msglogg 3", "2: unknown flag -msglogg; the nearest is -msglog,"},
        {"IMB-IO -folder /proc/none", "2: -folder cannot write in '/proc/none'"},
        {"IMB-IO P_IWrite_Indv", "77: verbench lacks P_IWrite_Indv"},
    };
    for (const auto& [line, start] : errors) CHECK(error_of(line).substr(0, start.size()) == start);
  }
}

}  // namespace mpi_tests
