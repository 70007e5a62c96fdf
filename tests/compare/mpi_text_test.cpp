// OSU's and IMB's text. tests/mpi holds verbench-mpi's own to its JSON.

#include <string>
#include <utility>
#include <vector>

#include <doctest/doctest.h>

#include "compare/made_up_text.hpp"
#include "compare/samples.hpp"

namespace made_up_text {
namespace {

using samples::parsed;
using samples::refusal_to_read;
using support::has;

const std::string osu_bandwidth =
    "# OSU MPI Bandwidth Test v5.6.2\n# Size      Bandwidth (MB/s)\n"
    "1                       2.50\n1048576             12500.00\n";

std::string imb_table(const std::string& name, int ranks, const std::string& rest) {
  return fmt::format("#-----\n# Benchmarking {}\n# #processes = {}\n#-----\n{}", name, ranks, rest);
}

std::string ping_pong(const std::string& rows) {
  return imb_table("PingPong", 2, "   #bytes #repetitions      t[usec]   Mbytes/sec\n" + rows);
}

}  // namespace

TEST_CASE("OSU's titles become the names of its programs") {
  const std::vector<std::pair<std::string, std::string>> programs_by_title{
      {"MPI Latency", "osu_latency"},
      {"MPI Multi-threaded Latency", "osu_latency_mt"},
      {"MPI All-to-Allv Personalized Exchange Latency", "osu_alltoallv"},
      {"MPI Non-blocking Broadcast Latency", "osu_ibcast"},
      {"MPI_Get_accumulate latency", "osu_get_acc_latency"},
      {"MPI-CUDA Allreduce Latency", "osu_allreduce CUDA"},
  };
  for (const auto& [title, program] : programs_by_title) {
    CHECK(summary_of(parsed("# OSU " + title + " Test v7.0\n# Size Latency (us)\n8 1.25\n")) ==
          program + ": 1.25");
  }
}

TEST_CASE("OSU's columns become figures, in which a MB is 10^6 bytes") {
  CHECK(summary_of(parsed(osu_bandwidth)) == "osu_bw: 0.02 100");
  CHECK(parsed(osu_bandwidth).printed_by == "OSU");
  CHECK(summary_of(parsed("# OSU MPI Barrier Latency Test\n# Avg Latency(us)\n  3.25\n")) ==
        "osu_barrier: 3.25");
  const std::string full =
      "# OSU MPI Reduce Latency Test\n"
      "# Size Avg Latency(us) Min Latency(us) Max Latency(us) Iterations Validation\n"
      "# Datatype: MPI_INT.\n4 2.50 1.00 4.00 1000 Pass\n# Datatype: MPI_FLOAT.\n4 3.50 1.00 6.00 "
      "1000 Fail\n";
  CHECK(summary_of(parsed(full)) == "osu_reduce MPI_INT: 2.5; osu_reduce MPI_FLOAT: FAIL 3.5");
  CHECK(refusal_to_read(osu_bandwidth + "2097152 125") == has("line 5: the row is truncated"));
  CHECK(refusal_to_read("# Size Bandwidth (GB/s)\n1 2.00\n") == has("no bandwidth in MB/s"));
}

TEST_CASE("OSU's runs are rounds, unless their host or their buffers differ") {
  CHECK(summary_of(parsed(osu_bandwidth + osu_bandwidth)) == "osu_bw: 0.02 100 0.02 100");
  CHECK(summary_of(
            parsed(interleaved(prefixed("a: ", osu_bandwidth), prefixed("b: ", osu_bandwidth)))) ==
        "osu_bw on a: 0.02 100; osu_bw on b: 0.02 100");
  const std::string larger =
      "# OSU MPI Bandwidth Test\n# Size Bandwidth (MB/s)\n"
      "2 5.00\n4 10.00\n8 20.00\n";
  CHECK(summary_of(parsed(osu_bandwidth + larger)) == "osu_bw: 0.02 100 0.04 0.08 0.16");
  CHECK(summary_of(parsed(larger + "16 40.00\n" + larger)) == has("osu_bw: FAIL"));
  CHECK(refusal_to_read(interleaved(osu_bandwidth, osu_bandwidth)) == has("are interleaved"));
  const auto from = [](const std::string& memory) {
    return "# OSU MPI-CUDA Bandwidth Test\n# Send Buffer on " + memory +
           " and Receive Buffer on DEVICE (D)\n# Size Bandwidth (MB/s)\n8 125.00\n";
  };
  CHECK(summary_of(parsed(from("DEVICE (D)") + from("HOST (H)"))) ==
        "osu_bw DEVICE to DEVICE CUDA: 1; osu_bw HOST to DEVICE CUDA: 1");
}

TEST_CASE("after other text, only rows that carry on an MPI table are its own") {
  CHECK(summary_of(parsed(osu_bandwidth + "UCX WARN slow\n2097152 250.00\n")) ==
        "osu_bw: 0.02 100 2");
  const auto cut = parsed(osu_bandwidth + "And the latency:\n8 1.25\n");
  CHECK(summary_of(parsed(osu_bandwidth + "$ osu_latency | tail -1\n4194304 350.25\n")) ==
        "osu_bw: 0.02 100");
  CHECK(summary_of(cut) == "osu_bw: 0.02 100");
  CHECK(cut.notes.at(0) == has("line 6: left out"));
  CHECK(summary_of(parsed(osu_bandwidth + banner{}.text() + table(80) + osu_bandwidth)) ==
        "osu_bw: 0.02 100 0.02 100; ib_write_bw RC: 80");
}

TEST_CASE("IMB's tables are named by their suite, ranks and mode") {
  const std::string spread = "#bytes #repetitions t_min[usec] t_max[usec] t_avg[usec]\n";
  CHECK(summary_of(
            parsed(ping_pong("0 1000 1.25 0.00\n1000 1000 2.00 500.00\n") +
                   imb_table("Bcast", 2, spread + "8 1000 1.00 3.00 2.00\n") +
                   imb_table("Bcast", 4, spread + "8 1000 1.00 5.00 3.00\n") +
                   imb_table("Accumulate", 2,
                             "# MODE: NON-AGGREGATE\n" + spread + "8 100 1.00 5.00 4.00\n"))) ==
        "IMB-MPI1 PingPong: 1.25 4; IMB-MPI1 Bcast 2 ranks: 2; IMB-MPI1 Bcast 4 ranks: 3; "
        "IMB-EXT Accumulate 2 ranks, non-aggregate: 4");
}

TEST_CASE("IMB's megabytes are checked against size over time") {
  // A MiB in a millisecond is 8.389 Gb/s.
  for (const char* megabytes : {"1048.58", "1000.00"}) {
    CHECK(summary_of(parsed(ping_pong(fmt::format("1048576 40 1000.00 {}\n", megabytes)))) ==
          "IMB-MPI1 PingPong: 8.389");
  }
}

TEST_CASE("an MPI run that died has failed, and one that was cut short is unfinished") {
  CHECK(summary_of(parsed(prefixed("[1,0]<stdout>:", osu_bandwidth) +
                          "mpirun noticed that process rank 1 exited on signal 9 (Killed).\n")) ==
        "osu_bw: FAIL 0.02 100");
  const std::string begun = "# List of Benchmarks to run:\n" + ping_pong("0 1000 1.25 0.00\n");
  CHECK(!parsed(begun).finished);
  const auto whole = parsed(begun + "8 time-out.\n# All processes entering MPI_Finalize\n");
  CHECK(whole.finished);
  CHECK(whole.notes.at(0) == "line 8: left out, as a size that IMB did not measure");
}

}  // namespace made_up_text
