// Damaged data, stalls and bad input, and the results that runs leave.

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>

#include <fmt/format.h>

#include "mpi/benchmarks/rig.hpp"
#include "results/read.hpp"

namespace mpi_tests {
namespace {

namespace results = verbench::tools::results;

/// A folder with a file of the user's in it, which a run must leave exactly as it is.
class users_folder {
 public:
  users_folder() { std::ofstream(folder_ / "data.0.0") << "precious"; }

  [[nodiscard]] std::string path() const { return folder_ / ""; }
  [[nodiscard]] std::string flag() const { return " -folder " + path(); }
  [[nodiscard]] bool is_unchanged() const {
    return names_in(folder_ / "").size() == 1 && contents_of(folder_ / "data.0.0") == "precious";
  }

 private:
  scratch_folder folder_;
};

}  // namespace

TEST_SUITE("failures") {
  TEST_CASE("validation finds damage in each pattern, and names the rank, size and offset") {
    struct damage {
      std::string test;
      std::string call;
      int on_rank;
      std::string found;
    };
    const std::vector<damage> damages{
        {"osu_latency", "Send", 1, "rank 0 found wrong data at size 16, offset 5"},
        {"osu_bw", "Isend", 0, "rank 1 found wrong data at size 16, offset 5"},
        {"osu_bibw_persistent", "Startall", 1, "rank 0 found wrong data at size 16, offset 5"},
        {"IMB-MPI1 Sendrecv", "Sendrecv", 0, "rank 1 found wrong data at size 16, offset 5"},
        {"IMB-MPI1 Exchange", "Isend", 0, "rank 1 found wrong data at size 16, offset 5"},
        {"osu_bcast", "Bcast", 0, "rank 0 found wrong data at size 16, offset 5"},
        {"osu_allreduce", "Allreduce", 1, "rank 0 found wrong data at size 16, offset 5"},
        {"IMB-NBC Ialltoall", "Ialltoall", 1, "rank 0 found wrong data at size 16, offset 5"},
        {"osu_neighbor_allgather", "Neighbor_allgather", 0,
         "rank 1 found wrong data at size 16, offset 5"},
        {"osu_put_bw", "Put", 0, "rank 1 found wrong data at size 16, offset 5"},
        {"IMB-EXT Unidir_Get", "Get", 0, "rank 0 found wrong data at size 16, offset 15"},
        {"osu_acc_latency", "Accumulate", 0, "rank 1 found wrong data at size 16, offset 5"},
        {"IMB-RMA Compare_and_swap", "Compare_and_swap", 0,
         "rank 1 found wrong data at size 4, offset 0"},
        {"IMB-EXT Window", "Put", 0, "rank 1 found wrong data at size 16, offset 0"},
        {"IMB-IO P_Write_Expl", "File_write_at", 1, "rank 1 found wrong data at size 16, offset 5"},
        {"IMB-IO S_Read_Indv", "File_read", 0, "rank 0 found wrong data at size 16, offset 5"},
        {"IMB-IO Open_Close", "File_write_at", 1, "rank 1 found wrong data at size 0, offset 0"},
    };
    for (const launcher& mpi : some_launchers()) {
      for (const auto& [test, call, on_rank, found] : damages) {
        INFO(mpi.name, ": ", test);
        const users_folder folder;
        std::string line = test + (test.starts_with("osu") ? " -c -i 2 -x 0" : " -c -iter 2");
        if (arguments_of(test + (test.starts_with("IMB-IO") ? folder.flag() : ""))
                .tests[0]
                ->has_sizes())
          line += test.starts_with("osu") ? " -m 16:32" : " -msglog 4:5";
        if (test.starts_with("IMB-IO")) line += folder.flag();
        const finished ran = run_job(spied(
            mpi, 2, line, fmt::format("SPY_FAULT=damage SPY_CALL={} SPY_RANK={}", call, on_rank)));
        check_one_message(ran, 1, fmt::format("{}: {}", test, found));
        if (test.starts_with("osu")) CHECK(ran.out.ends_with("Fail\n"));
        CHECK(folder.is_unchanged());
      }
    }
  }

  TEST_CASE("bad input gives one message from one rank") {
    for (const launcher& mpi : launchers()) {
      const auto on_three = [&](const std::string& line) { return run_job(spied(mpi, 3, line)); };
      check_one_message(on_three("osu_latency"), 2, "osu_latency needs exactly 2 ranks, and has 3");
      check_one_message(on_three("fabrik"), 2, "the nearest is fabric");
      check_one_message(on_three("IMB-MPI1 -bogus"), 2, "unknown flag -bogus");
      check_one_message(on_three("osu_bcast --json /proc/none/result.json"), 2,
                        "--json cannot write");
      check_one_message(on_three("osu_bcast -d cuda"), 77, "-d cuda");
    }
  }

  TEST_CASE("an MPI error is printed, and saved in the result") {
    for (const launcher& mpi : launchers()) {
      for (const int rank : {0, 1}) {
        const finished ran =
            run_job(spied(mpi, 2, "osu_latency -m 8:8",
                          fmt::format("SPY_FAULT=fail SPY_CALL=Send SPY_RANK={}", rank)));
        INFO(mpi.name);
        CHECK(ran.exit_code > 0);
        CHECK(ran.err ==
              has(fmt::format("MPI failed on rank {} in osu_latency at 8 bytes: ", rank)));
        CHECK(ran.err == has("nvalid rank"));
      }
      if (mpi.name != "ompi-c") continue;
      const scratch_folder saved;
      check_one_message(run_job(spied(mpi, 2, "osu_put_latency --json " + saved / "result.json",
                                      "OMPI_MCA_osc=^sm,rdma,pt2pt,ucx")),
                        1, "--mca osc pt2pt");
      CHECK(results::read_file(saved / "result.json").tests.at(0).reason == has("MPI_ERR_WIN"));
    }
  }

  TEST_CASE("a stall ends the job, saves the rows so far and removes the files") {
    for (const launcher& mpi : some_launchers()) {
      const users_folder folder;
      const scratch_folder saved;
      const finished ran = run_job(spied(
          mpi, 2,
          "IMB-IO S_Read_Indv -iter 1 -timeout 1 -json " + saved / "result.json" + folder.flag(),
          "SPY_FAULT=stall SPY_CALL=File_read"));
      CHECK(ran.exit_code > 0);
      CHECK(ran.err == has("made no progress for"));
      CHECK(folder.is_unchanged());
      CHECK(results::read_file(saved / "result.json").tests.at(0).outcome ==
            results::verdict::fail);
    }
  }

  TEST_CASE("ranks that wait outlast the timeout while others make progress" *
            doctest::skip(!is_thorough())) {
    // The target waits inside MPI, and rank 2 has no part. A busy machine may stall a run for
    // longer.
    const finished ran = run_job(
        spied(launchers().back(), 3,
              "IMB-RMA Truly_passive_put -msglog 0:0 -zero_size off -iter 120 -iter_policy off "
              "-warm_up off -timeout 3",
              "SPY_FAULT=delay SPY_CALL=Put"));
    INFO(ran.err);
    CHECK(ran.exit_code == 0);
  }

  TEST_CASE("an IO test runs in the current folder, and leaves it as it was") {
    for (const launcher& mpi : some_launchers()) {
      const users_folder folder;
      const finished ran = run_job(command{"env", "-C", folder.path(), mpi.program} +
                                   words("IMB-IO S_Read_indv -msglog 2"));
      INFO(mpi.name, ran.err);
      CHECK(ran.exit_code == 0);
      CHECK(ran.out == has("# Benchmarking S_Read_Indv"));
      CHECK(folder.is_unchanged());
    }
  }

  TEST_CASE("an IO error or SIGTERM fails the run, and the files are removed") {
    for (const launcher& mpi : some_launchers()) {
      const users_folder folder;
      const scratch_folder saved;
      const std::string line =
          "IMB-IO P_Write_Expl -npmin 2 -iter 1 -json " + saved / "result.json" + folder.flag();
      const finished full =
          run_job(spied(mpi, 2, line, "SPY_FAULT=fail SPY_CALL=File_write_at SPY_RANK=0"));
      CHECK(full.exit_code > 0);
      CHECK(results::read_file(saved / "result.json").tests.at(0).reason == has("cannot write"));
      CHECK(folder.is_unchanged());

      process job(spied(mpi, 1,
                        "IMB-IO S_Write_Expl -json " + saved / "result.json" + folder.flag(),
                        "SPY_FAULT=stall SPY_CALL=File_sync SPY_LOG=" + saved / "calls"));
      REQUIRE(
          eventually([&] { return contains(contents_of(saved / "calls.0"), "File_sync"); }, 120s));
      CHECK_FALSE(folder.is_unchanged());
      CHECK(results::read_file(saved / "result.json").tests.at(0).reason == "it did not finish");
      ::kill(std::stoi(ranks_under(job).at(0)), SIGTERM);
      CHECK(job.wait().exit_code > 0);
      CHECK(results::read_file(saved / "result.json").tests.at(0).reason == "ended by a signal");
      CHECK(folder.is_unchanged());
    }
  }
}

TEST_SUITE("results") {
  TEST_CASE("compare and report read a run, and a suite's row that holds one") {
    const scratch_folder folder;
    const std::string run_file = folder / "run.json";
    const finished ran =
        run_job(spied(launchers().back(), 2,
                      "IMB-RMA Unidir_put All_put_all -msglog 3 -iter 4 -json " + run_file));
    REQUIRE(ran.exit_code == 0);
    const results::saved_result saved = results::read_file(run_file);
    CHECK(std::string(results::value_of(saved.local, "mpi")) ==
          has(launchers().back().name == "mvapich" ? "MVAPICH Version: 4" : "MPI"));
    CHECK_FALSE(results::value_of(saved.local, "kernel").empty());
    REQUIRE(saved.tests.size() == 3);
    CHECK(saved.tests[1].name == "IMB-RMA Unidir_put non-aggregate");
    CHECK(saved.tests[2].name == "IMB-RMA All_put_all 2 ranks");
    CHECK(saved.tests[0].measurements.at(4)[results::figure::gbps] > 0);

    const std::string suite_file = folder / "suite.json";
    std::ofstream(suite_file) << fmt::format(
        R"({{"schema": 1, "kind": "suite", "suite": "mpi", "status": "ok", "rows": [
              {{"name": "one-sided", "result": "PASS", "status": 0, "runs": [{0}, {0}]}}]}})",
        contents_of(run_file));
    const results::saved_result suite = results::read_file(suite_file);
    REQUIRE(suite.tests.size() == 3);
    CHECK(suite.tests[0].name == "one-sided");
    CHECK(suite.tests[2].measurements.size() == 2 * 5);

    const std::string verbench = TOOLS_DIR "/verbench/verbench";
    const finished compared = run({verbench, "compare", run_file, suite_file});
    INFO(compared.out, compared.err);
    CHECK(compared.exit_code == 0);
    CHECK(compared.out == has("IMB-RMA All_put_all 2 ranks"));
    CHECK(run({verbench, "report", run_file, suite_file, "-o", folder / "page.html"}).exit_code ==
          0);
    const std::string page = contents_of(folder / "page.html");
    CHECK(page == has("IMB-RMA Unidir_put non-aggregate"));
    // No logarithmic axis may trip over the size of 0 bytes.
    for (const char* broken : {"\"nan", "-nan", " nan", "\"inf\"", "-inf", " inf "})
      CHECK_FALSE(contains(page, broken));
  }

  TEST_CASE("a rank 0 that dies leaves what had finished, and that is no pass") {
    const scratch_folder folder;
    const std::string verbench = TOOLS_DIR "/verbench/verbench";
    const std::string line = "osu_latency osu_allreduce -m 4:8 -i 2 -x 0 --json ";
    REQUIRE(run_job(spied(launchers().back(), 2, line + folder / "old.json")).exit_code == 0);
    run_job(spied(launchers().back(), 2, line + folder / "new.json",
                  "SPY_FAULT=exit SPY_CALL=Allreduce SPY_RANK=0"));
    const results::saved_result saved = results::read_file(folder / "new.json");
    CHECK_FALSE(saved.finished);
    REQUIRE(saved.tests.size() == 2);
    CHECK(saved.tests[0].measurements.size() == 2);
    CHECK(saved.tests[1].reason == "it did not finish");
    CHECK(run({verbench, "compare", folder / "old.json", folder / "new.json"}).exit_code == 3);
  }

  TEST_CASE("an older result is replaced even if MPI never starts") {
    for (const std::string name : {"osu_latency", "fabric"}) {
      const scratch_folder folder;
      std::ofstream(folder / "run.json") << "the last run's";
      run_job(spied(launchers().back(), 1, name + " --json " + folder / "run.json",
                    "SPY_FAULT=exit SPY_CALL=Init"));
      CHECK_FALSE(results::read_file(folder / "run.json").finished);
      const finished page = run(words(
          TOOLS_DIR "/verbench/verbench report --markdown -o /dev/stdout " + folder / "run.json"));
      CHECK(page.out == has(name == "fabric" ? "INCOMPLETE" : "FAIL"));
    }
  }

  TEST_CASE("--json - puts the result on stdout, and nothing else") {
    const scratch_folder folder;
    for (const char* line :
         {"osu_latency -m 8:8 -i 2 --json -", "IMB-MPI1 PingPong -msglog 0 -iter 2 -json -",
          "fabric -d soft0 -n 5 --tolerance 99 --json -"}) {
      const finished ran = run_job(spied(launchers().back(), 2, line));
      INFO(std::string(line), ran.out, ran.err);
      std::ofstream(folder / "out") << ran.out;
      CHECK(ran.out.starts_with('{'));
      CHECK(results::read_file(folder / "out").finished);
    }
  }

  TEST_CASE("a ping-pong's samples are all in its histogram, and a refusal is saved too") {
    const scratch_folder folder;
    const std::string line = "osu_latency -m 8:8 -i 50 --json " + folder / "run.json";
    REQUIRE(run_job(spied(launchers().back(), 2, line)).exit_code == 0);
    const results::measurement row =
        results::read_file(folder / "run.json").tests.at(0).measurements.at(0);
    std::uint64_t samples = 0;
    double total_us = 0;
    for (const auto& [us, count] : row.histogram) {
      samples += count;
      total_us += us * static_cast<double>(count);
    }
    CHECK(samples == 50);
    CHECK(total_us / 50 / *row[results::figure::mean_us] == doctest::Approx(1).epsilon(0.005));

    CHECK(run_job(spied(launchers().back(), 1, line)).exit_code == 2);
    const results::saved_test refused = results::read_file(folder / "run.json").tests.at(0);
    CHECK(refused.status == 2);
    CHECK(refused.reason == has("needs exactly 2 ranks"));
  }
}

}  // namespace mpi_tests
