// Reading perftest's saved output, in the states in which people keep it.

#include <algorithm>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include "compare/samples.hpp"

using namespace verbench::tools::results;
using namespace samples;
using support::has;

namespace {

std::string session() { return text_of("perftest-client.txt"); }

/// The session's first run, a sweep of ib_write_bw.
std::string sweep() { return session().substr(0, session().find("node1$ ib_send_lat")); }

void check_reads_as_session(const std::string& text) {
  const saved_result clean = parsed(session());
  const saved_result found = parsed(text);
  CHECK(found.finished);
  CHECK(found.local == clean.local);
  REQUIRE(found.tests.size() == clean.tests.size());
  for (std::size_t i = 0; i < clean.tests.size(); ++i) {
    CHECK(found.tests[i].name == clean.tests[i].name);
    CHECK(found.tests[i].options == clean.tests[i].options);
    CHECK(std::ranges::equal(found.tests[i].measurements, clean.tests[i].measurements, {},
                             &measurement::figures, &measurement::figures));
  }
}

}  // namespace

TEST_CASE("each run of a session becomes a test, with its banner") {
  const saved_result found = parsed(session());
  CHECK(found.kind == origin::log);
  CHECK(found.local == facts{{"device", "soft0"}, {"network", "InfiniBand"}});
  std::vector<std::string> names;
  names.reserve(found.tests.size());
  for (const saved_test& test : found.tests) names.push_back(test.name);
  CHECK(names == std::vector<std::string>{"ib_write_bw RC", "ib_send_lat RC", "ib_read_lat RC",
                                          "ib_write_bw RC bidirectional",
                                          "ib_atomic_lat RC CMP_AND_SWAP"});
  const facts& options = found.tests.at(3).options;
  CHECK(value_of(options, "mtu_bytes") == "4096");
  CHECK(value_of(options, "queue_pairs") == "1");
  CHECK(value_of(options, "tx_depth") == "100");
  CHECK(value_of(options, "post_list") == "2");
  CHECK(value_of(options, "relaxed_ordering") == "true");
  CHECK(value_of(options, "rdma_cm_queue_pairs") == "false");
  CHECK(value_of(options, "posting") == "ibv_wr");
}

TEST_CASE("a banner that says so is of a run with direct posting") {
  std::string text = sweep();
  text.insert(text.find(" TX depth"), " Direct posting  : ON\n");
  CHECK(value_of(parsed(text).tests.at(0).options, "posting") == "direct");
}

TEST_CASE("each layout's columns become figures") {
  const std::vector<saved_test> tests = parsed(session()).tests;
  const std::vector<measurement>& sizes = tests.at(0).measurements;
  REQUIRE(sizes.size() == 23);
  CHECK(sizes[22].size_bytes == 8388608);
  CHECK(sizes[22][figure::bytes_per_s].value() == doctest::Approx(9607.39 * 1048576));
  // Printed as 0.06 MB/sec.
  CHECK(sizes[0][figure::bytes_per_s].value() == doctest::Approx(2 * 31379));

  const measurement& counted = tests.at(1).measurements.at(0);
  CHECK(counted[figure::min_us] == 3.38);
  CHECK(counted[figure::median_us] == 3.82);
  CHECK(counted[figure::mean_us] == 3.83);
  const measurement& timed = tests.at(2).measurements.at(0);
  CHECK(!timed[figure::median_us]);
  CHECK(timed[figure::mean_us] == 2.33);
  CHECK(timed[figure::round_trips_per_s] == 428694.80);

  // Neither --report-both's halves nor -U's samples are rows.
  REQUIRE(tests.at(3).measurements.size() == 1);
  CHECK(tests[3].measurements[0][figure::gbps].value() == doctest::Approx(71.33).epsilon(1e-4));
  REQUIRE(tests.at(4).measurements.size() == 1);
  CHECK(tests[4].measurements[0][figure::median_us] == 4.32);
}

TEST_CASE("how the text was saved makes no difference") {
  check_reads_as_session("\xEF\xBB\xBF" + replaced(session(), "\n", "\r\n"));
  check_reads_as_session(replaced(session(), "\t", "    "));
  check_reads_as_session(replaced(session(), "  ", "\u00A0 "));
  check_reads_as_session(replaced(session(), "\n ", "\n"));
  check_reads_as_session(replaced(session(), "MB/sec", "MiB/sec"));
  check_reads_as_session(replaced(session(), "\n",
                                  "\nConflicting CPU frequency values detected: 1200.0 != 2400.0. "
                                  "CPU Frequency is not max.\n[root@node1 ~]# \n2 packets lost\n"));
}

TEST_CASE("a test that occurs again is another round, unless its settings differ") {
  const saved_result twice = parsed(session() + session());
  REQUIRE(twice.tests.size() == 5);
  CHECK(twice.tests[0].measurements.size() == 46);
  for (const std::string& other : {replaced(sweep(), "qps   : 1", "qps   : 4"),
                                   replaced(sweep(), "depth        : 20", "depth        : 1")}) {
    const saved_result found = parsed(sweep() + other + sweep());
    REQUIRE(found.tests.size() == 2);
    CHECK(found.tests[0].measurements.size() == 46);
    CHECK(found.tests[1].name == "ib_write_bw RC #2");
  }
}

TEST_CASE("a server's table counts only without its client's") {
  const std::string server = text_of("perftest-server.txt");
  CHECK(parsed(server).tests.at(0).measurements.size() == 1);
  check_reads_as_session(server + session());
}

TEST_CASE("text that stops short is refused, or else marked") {
  const std::string whole = sweep();
  const auto cut_before = [&](std::string_view part) { return whole.substr(0, whole.find(part)); };
  CHECK(refusal_to_read(cut_before("231.55")) == has("'given': line 30: the row is truncated"));
  CHECK(refusal_to_read(cut_before("37112")) == has("line 30: the row is truncated"));
  CHECK(refusal_to_read(cut_before(" #bytes")) == has("no rows"));
  CHECK(!parsed(cut_before(" 2048 ")).finished);

  const saved_result failed = parsed(session().substr(0, session().find(" #bytes #iter")));
  CHECK(!failed.finished);
  CHECK(failed.tests.at(1).outcome == verdict::fail);
}

TEST_CASE("a table in an unknown unit is refused") {
  CHECK(refusal_to_read(replaced(session(), "MB/sec", "TB/sec")) == has("its unit is not"));
  CHECK(refusal_to_read(replaced(session(), "#, usec", "#, cycles")) == has("without -C"));
}
