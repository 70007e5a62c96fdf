// What each writer in tools/results/json writes, its reader must read.

#include <array>
#include <string>

#include <doctest/doctest.h>

#include "compare/samples.hpp"
#include "results/json/fabric.hpp"
#include "results/json/mpi.hpp"
#include "results/json/suite.hpp"

using namespace verbench::tools::results;
using support::has;

TEST_CASE("a fabric's rows are written one to a line, to six digits, and read back") {
  saved_fabric fabric;
  fabric.ranks.resize(2);
  fabric.pairs = {{0, 1, {66.06385016}, 70.5}, {1, 0, {}, {}, "timed out", true, "port down"}};
  std::array<verbench::host, 2> hosts{};
  hosts[0].name = "node0";
  hosts[1].name = "node\xFF";
  const std::string text = as_json(fabric, hosts, "", {.status = "interrupted"});
  CHECK(text == has("\n{\"from\":0,\"to\":1,\"values\":[66.0639],\"again\":70.5},\n"));
  const saved_result read = samples::parsed(text);
  CHECK_FALSE(read.finished);
  CHECK(read.fabric->ranks.at(0).host() == "node0");
  CHECK(read.fabric->pairs.at(1).errors() == "timed out. The server: port down");
  CHECK(read.fabric->pairs.at(1).probe);
}

TEST_CASE("only the last table of an MPI run takes the run's failure") {
  mpi_row row;
  row.size_bytes = 8;
  row.mean_us = 1.5;
  row.latency.emplace();
  mpi_result run{2, "an MPI", ""};
  run.tables = {{"osu_latency", "", {{"ranks", std::int64_t{2}}}, {row}},
                {"osu_bw", "window 8", {{"map", nullptr}}}};
  const verbench::error problem(verbench::failure::run_failed, "rank 1 died");
  const saved_result read = samples::parsed(as_json(run, {.problem = &problem}));
  REQUIRE(read.tests.size() == 2);
  CHECK(read.tests[0].outcome == verdict::pass);
  CHECK(read.tests[0].measurements.at(0)[figure::mean_us] == 1.5);
  CHECK(value_of(read.tests[0].options, "ranks") == "2");
  CHECK(read.tests[1].name == "osu_bw window 8");
  CHECK(read.tests[1].reason == "rank 1 died");
}

TEST_CASE("a suite keeps its runs, and is read back whatever error ended it") {
  suite_result suite;
  suite.name = "mine";
  suite.progress = suite_result::state::finished;
  suite.problem.emplace(verbench::failure::unsupported, "no such port");
  const auto run = parse_json(samples::text_of("send_lat-0.1.0.json"));
  suite.rows.push_back({.name = "ping", .command = {"ib_send_lat"}, .runs = {run, run}});
  const saved_result read = samples::parsed(as_json(suite));
  const saved_result alone = samples::parsed(samples::text_of("send_lat-0.1.0.json"));
  CHECK(read.suite == "mine");
  CHECK(read.problem == "no such port");
  CHECK(read.tests.at(0).measurements.size() == 2 * alone.tests.at(0).measurements.size());
}
