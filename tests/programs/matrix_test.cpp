// Every variant as two processes on the embedded device.

#include "pair.hpp"

using namespace programs;

TEST_SUITE_BEGIN("matrix");

TEST_CASE("every variant moves its messages with either posting API") {
  for (const std::string& line : matrix_lines(false)) {
    CHECK(run_and_verify({line + " -n 300"}).client.option("posting") == "ibv_wr");
    const both_sides classic = run_and_verify({line + " -n 300 --use_old_post_send"});
    CHECK(classic.client.option("posting") == "ibv_post_send");
    CHECK(classic.server.option("posting") == "ibv_post_send");
  }
}

TEST_CASE("every variant runs through rdma_cm against a server with no flags") {
  for (const std::string& line : matrix_lines(true)) {
    const both_sides done = run_and_verify({line + " -n 300"});
    CHECK(done.server.report["variant"]["exchange"] == "rdma_cm");
    CHECK(done.server.option("rdma_cm_queue_pairs") == true);
  }
}

TEST_CASE("a sweep has 23 sizes, or stops at the MTU") {
  for (const std::string& line : matrix_lines(false)) {
    if (contains(line, "XRC") || contains(line, "send_with_imm")) continue;
    std::size_t sizes = contains(line, "UD") ? 12 : 23;
    if (contains(line, "atomic")) sizes = 1;
    CHECK(run_and_verify({line + " -a -n 6"}).client.rows().size() == sizes);
  }
}

TEST_CASE("the line that distributions' QA runs passes over RC and XRC") {
  for (const std::string& program : all_programs) {
    for (const std::string flags :
         {" -a -c RC -d soft0 -i 1 -F -R", " -a -c XRC -d soft0 -i 1 -F"}) {
      // At their default count, the large sizes take minutes.
      const std::string line = program + flags + (thorough() ? "" : " -n 5");
      const both_sides done = run_and_verify({line, line.substr(program.size()), {}});
      CHECK(done.client.rows().size() == (contains(program, "atomic") ? 1 : 23));
    }
  }
}

TEST_CASE("every bandwidth variant runs both ways, on several queue pairs, in lists") {
  for (const std::string& line : matrix_lines(false)) {
    if (!contains(line, "_bw")) continue;
    const both_sides done = run_and_verify({line + " -s 8 -b -q 3 -l 8 -Q 4 -n 301"});
    CHECK(done.client.rows()[0]["iterations"] == 903);
    CHECK(done.client.rows()[0]["bandwidth"] == done.server.rows()[0]["bandwidth"]);
  }
}

TEST_CASE("counts are exact whatever divides them") {
  for (const char* flags : {"-n 1", "-n 7 -Q 3 -t 3", "-n 101 -Q 100", "-n 199 -q 2", "-n 5 -l 16",
                            "-n 33 -l 16 -t 16", "-n 130 -t 1", "-n 130 -t 5 -Q 5 -I 64"}) {
    for (const char* program : {"ib_write_bw -s 8 ", "ib_send_bw -s 8 -r 2 "})
      run_and_verify({std::string(program) + flags});
  }
  for (const char* program : {"ib_send_lat", "ib_write_lat", "ib_read_lat"}) {
    CHECK(run_and_verify({std::string(program) + " -n 1 -s 1"}).client.rows()[0]["iterations"] ==
          1);
  }
}

TEST_CASE("timed runs measure their duration, and latency ones have percentiles") {
  for (const char* line : {"ib_send_lat", "ib_write_lat", "ib_read_lat"}) {
    const json row = run_and_verify({std::string(line) + " -D 1"}).client.rows()[0];
    CHECK(row["iterations"].get<double>() / row["latency"]["round_trips_per_s"].get<double>() ==
          doctest::Approx(1).epsilon(0.1));
  }
  for (const char* line : {"ib_send_bw -b", "ib_send_bw -c UD", "ib_atomic_bw -q 2"})
    run_and_verify({std::string(line) + " -D 1"});
}

TEST_CASE("a quarter of a timed run at each end is not measured") {
  const json row = run_and_verify({"ib_write_bw -D 4"}).client.rows()[0];
  const json& window = row["from_client"]["at_sender"];
  CHECK(window["duration_ns"].get<double>() / 2e9 == doctest::Approx(1).epsilon(0.1));
  CHECK(window["messages"] == row["iterations"]);
  CHECK(row["from_client"]["sent"] > row["iterations"]);
  CHECK(window["intervals"].size() <= 1024);
}

TEST_CASE("IPv4, IPv6 and names need no flag") {
  for (const char* host : {"127.0.0.1", "::1", "[::1]", "localhost"})
    run_and_verify({.client = "ib_send_lat -n 10", .host = host});
}

TEST_CASE("each program runs both ends itself, choosing the embedded device with -d") {
  for (const std::string& program : all_programs) {
    const finished done = run(ours(program + " -d soft0 --loopback -n 100"));
    INFO(program, done.err);
    CHECK(done.exit_code == 0);
    REQUIRE(table_rows(done.out).size() == 1);
    CHECK(table_rows(done.out)[0][1] == "100");
    CHECK(done.err == has("soft0 is a software device"));
  }
}

TEST_SUITE_END();
