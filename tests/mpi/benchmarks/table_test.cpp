// Figures and their layouts from made-up times, and the data of validation.

#include <algorithm>
#include <array>

#include "mpi/benchmarks/data_validator.hpp"
#include "mpi/benchmarks/neighbours.hpp"
#include "mpi/benchmarks/rig.hpp"
#include "mpi/benchmarks/text.hpp"

namespace mpi_tests {
namespace {

/// The last table of a run, with a row of 1,000 bytes. The ranks took 10 and 30 microseconds.
std::string text_of(const std::string& line, int ranks = 2) {
  const benchmarks::arguments args = arguments_of(line);
  const benchmarks::table_plan planned = benchmarks::plan(args, ranks).back();
  const std::vector<benchmarks::rank_result> results{
      {0,
       {.us = 10, .pure_us = 8, .start_us = 1, .compute_us = 6, .test_us = 2, .wait_us = 1},
       {{10, 9}}},
      {planned.groups - 1,
       {.us = 30, .pure_us = 12, .start_us = 3, .compute_us = 24, .test_us = 0, .wait_us = 3},
       {{40, 1}}}};
  std::string text = benchmarks::heading_text(planned, args, ranks);
  for (const benchmarks::row& each : benchmarks::rows_from(results, planned, {1000, 7, 0}, args))
    text += benchmarks::row_text(each, planned, args);
  return text;
}

/// The header and the row, with single spaces.
std::string columns_of(const std::string& line, int ranks = 2) {
  const std::vector<std::string> all = lines(text_of(line, ranks));
  std::string text;
  for (const std::string& word : words(all.at(all.size() - 2) + " = " + all.back()))
    text += (text.empty() ? "" : " ") + word;
  return text;
}

}  // namespace

TEST_SUITE("tables") {
  TEST_CASE("OSU's layout has its widths and its lines") {
    const std::string latency = text_of("osu_latency");
    CHECK(latency.starts_with("\n# OSU MPI Latency Test (verbench "));
    CHECK(
        latency.ends_with("# Datatype: MPI_CHAR.\n"
                          "# Size         Avg Latency(us)\n"
                          "1000                     20.00\n"));
    CHECK(text_of("osu_latency_mp").ends_with("\n1000           20.00\n"));
    CHECK(text_of("osu_barrier").ends_with("\n# Avg Latency(us)\n               20.00\n"));
    CHECK(text_of("osu_mbw_mr", 4) == has("# [ pairs: 2 ] [ window size: 64 ]\n"));
    CHECK(text_of("osu_get_acc_latency") ==
          has("# Window creation: MPI_Win_create\n# Synchronization: MPI_Win_lock/unlock\n"));
    CHECK(text_of("osu_init").ends_with("\nnprocs: 2, min: 0 ms, max: 0 ms, avg: 0 ms\n"));
    CHECK(text_of("osu_hello", 3).ends_with("\nThis is a test with 3 processes\n"));
  }

  TEST_CASE("OSU's figures come from the mean over the ranks") {
    CHECK(columns_of("osu_bw") == "# Size Bandwidth (MB/s) = 1000 3200.00");
    CHECK(columns_of("osu_put_bibw -W 2") == "# Size Bandwidth (MB/s) = 1000 200.00");
    CHECK(columns_of("osu_mbw_mr", 4) == "# Size MB/s Messages/s = 1000 6400.00 6400000.00");
    CHECK(columns_of("osu_mbw_mr -R 0 -p 1", 4) == "# Size MB/s = 1000 3200.00");
    CHECK(columns_of("osu_get_latency -c") == "# Size Latency (us) Validation = 1000 20.00 Pass");
    CHECK(columns_of("osu_bcast -f") ==
          "# Size Avg Latency(us) Min Latency(us) Max Latency(us) Iterations = 1000 20.00 10.00 "
          "30.00 7");
    CHECK(
        columns_of("osu_ibcast") ==
        "# Size Overall(us) Compute(us) Pure Comm.(us) Overlap(%) = 1000 20.00 15.00 10.00 50.00");
    CHECK(columns_of("osu_ibarrier -f") ==
          "# Overall(us) Compute(us) Coll. Init(us) MPI_Test(us) MPI_Wait(us) Pure Comm.(us) Min "
          "Comm.(us) Max Comm.(us) Overlap(%) = 20.00 15.00 2.00 1.00 2.00 10.00 8.00 12.00 50.00");
    CHECK(columns_of("osu_latency -z10,99.9") ==
          "# Size Avg Latency(us) P10 Tail Lat(us) P99.9 Tail Lat(us) = 1000 20.00 10.00 40.00");
    CHECK(columns_of("osu_bw -z99") ==
          "# Size Bandwidth (MB/s) P99 Tail BW(MB/s) = 1000 3200.00 1600.00");
  }

  TEST_CASE("Intel's layout has its widths and its lines") {
    CHECK(text_of("IMB-RMA Unidir_put", 3) ==
          "\n#---------------------------------------------------\n"
          "# Benchmarking Unidir_put\n"
          "# #processes = 2\n"
          "# ( 1 additional process waiting in MPI_Barrier)\n"
          "#---------------------------------------------------\n"
          "#\n#    MODE: NON-AGGREGATE\n#\n"
          "       #bytes #repetitions      t[usec]   Mbytes/sec\n"
          "         1000            7        30.00        33.33\n");
    CHECK(text_of("IMB-MPI1 PingPong -multi 0 -map 2x3", 6) ==
          has("# Group 0: 0 2\n# Group 1: 4 1\n# Group 2: 3 5\n"));
  }

  TEST_CASE("Intel's figures come from the slowest rank") {
    const std::string spread = "#repetitions t_min[usec] t_max[usec] t_avg[usec]";
    CHECK(columns_of("IMB-MPI1 Sendrecv") ==
          "#bytes " + spread + " Mbytes/sec = 1000 7 10.00 30.00 20.00 66.67");
    CHECK(columns_of("IMB-MPI1 Exchange").ends_with(" 133.33"));
    CHECK(columns_of("IMB-MPI1 Biband -window_size 3", 5) ==
          "#bytes #repetitions Mbytes/sec Msg/sec = 1000 7 400.00 400000");
    CHECK(columns_of("IMB-MPI1 Barrier") == spread + " = 7 10.00 30.00 20.00");
    CHECK(columns_of("IMB-NBC Ibcast") ==
          "#bytes #repetitions t_ovrl[usec] t_pure[usec] t_CPU[usec] overlap[%] = 1000 7 30.00 "
          "12.00 24.00 25.00");
    CHECK(columns_of("IMB-RMA Bidir_get").ends_with(" 33.33"));
    CHECK(columns_of("IMB-RMA One_put_all", 4).ends_with(" 100.00"));
    CHECK(columns_of("IMB-RMA Truly_passive_put") ==
          "#bytes #repetitions t_pure[usec] t_ovrl[usec] = 1000 7 12.00 30.00");
    CHECK(text_of("IMB-MPI1 PingPong -multi 0", 4)
              .ends_with("Mbytes/sec\n         1000            7        30.00        33.33\n"));
    CHECK(text_of("IMB-MPI1 PingPong -multi 1", 4) ==
          has("\n            0         1000            7        10.00 "));
  }

  TEST_CASE("validation notices data that is missing, stale or another's") {
    using benchmarks::content;
    std::array<std::byte, 19> arrived{};
    const auto passes = [&](const auto& deliver) {
      benchmarks::data_validator data(benchmarks::element::byte, 2);
      std::array<std::byte, 19> earlier{};
      data.write(earlier, content::message(1, 3));
      data.check();
      data.expect(arrived, content::message(1, 3));
      deliver(data, earlier);
      data.check();
      return !data.first_mismatch();
    };
    CHECK(passes([&](auto& data, auto&) { data.write(arrived, content::message(1, 3)); }));
    CHECK_FALSE(passes([&](auto& data, auto&) { data.write(arrived, content::message(0, 3)); }));
    CHECK_FALSE(passes([&](auto& data, auto&) { data.write(arrived, content::message(1, 2)); }));
    CHECK_FALSE(passes([&](auto&, auto& earlier) { arrived = earlier; }));
    CHECK_FALSE(passes([&](auto& data, auto&) {
      data.write(std::span(arrived).first(18), content::message(1, 3));
    }));
  }

  TEST_CASE("validation notices two pages of a large message that changed places") {
    benchmarks::data_validator data(benchmarks::element::byte, 2);
    std::vector<std::byte> arrived(benchmarks::mebibyte);
    data.expect(arrived, benchmarks::content::message(0));
    data.write(arrived, benchmarks::content::message(0));
    std::ranges::swap_ranges(std::span(arrived).subspan(65536, 4096),
                             std::span(arrived).last(4096));
    data.check();
    REQUIRE(data.first_mismatch());
    CHECK(data.first_mismatch()->offset == 65536);
  }

  TEST_CASE("the terms of any number of ranks add up within a char") {
    for (const int ranks : {2, 15, 16, 1024}) {
      const benchmarks::data_validator data(benchmarks::element::character, ranks);
      std::array<std::byte, 128> bytes{};
      std::array<int, 128> totals{};
      for (int rank = 0; rank < ranks; ++rank) {
        data.write(bytes, benchmarks::content::terms(rank));
        CHECK(bytes != std::array<std::byte, 128>{});
        for (std::size_t i = 0; i < bytes.size(); ++i)
          totals.at(i) += std::to_integer<int>(bytes.at(i));
      }
      data.write(bytes, benchmarks::content::sum(ranks));
      CHECK(std::ranges::equal(totals, bytes, {}, {}, std::to_integer<int>));
      CHECK(std::ranges::max(totals) <= 127);
    }
  }

  TEST_CASE("a grid's neighbours wrap round, and count once") {
    CHECK(benchmarks::neighbours_in_grid(0, std::array{2}, 1).sources == std::vector{1});
    CHECK(benchmarks::neighbours_in_grid(0, std::array{7}, 2).sources == std::vector{1, 2, 5, 6});
    CHECK(benchmarks::neighbours_in_grid(0, std::array{4, 2}, 1).sources ==
          std::vector{1, 2, 3, 6, 7});
  }
}

}  // namespace mpi_tests
