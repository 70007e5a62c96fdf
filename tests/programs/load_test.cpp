// Latency under an offered load.

#include <algorithm>
#include <csignal>
#include <thread>

#include "pair.hpp"

using namespace programs;

namespace {

/// Freezes the server for 0.4 s in the middle of a run. Returns the samples above 0.1 s, in us.
std::vector<double> slow_samples_after_a_stall(const std::string& flags) {
  running_pair pair({"ib_send_lat -U -n 200 " + flags});
  pair.start_client();
  pair.server.await_output("remote address");
  std::this_thread::sleep_for(500ms);
  pair.server.signal(SIGSTOP);
  std::this_thread::sleep_for(400ms);
  pair.server.signal(SIGCONT);
  const both_sides done = pair.finish();
  REQUIRE(done.client.exit_code == 0);
  auto samples = done.client.rows()[0]["latency"]["samples_us"].get<std::vector<double>>();
  std::erase_if(samples, [](double us) { return us < 100'000; });
  return samples;
}

}  // namespace

TEST_SUITE_BEGIN("threads");

TEST_CASE("a stall counts once for every message that fell due in it") {
  const std::vector<double> slow = slow_samples_after_a_stall("--rate_limit 100 --rate_units p");
  REQUIRE(slow.size() >= 25);
  CHECK(std::ranges::max(slow) > 350'000);  // The wait is not halved with the round trip.
}

TEST_CASE("a latency test keeps to its rate, and only the leader shows figures") {
  for (const std::string program : {"ib_write_lat", "ib_read_lat --threads 2"}) {
    const auto began = std::chrono::steady_clock::now();
    const both_sides done = run_and_verify({program + " -n 30 --rate_limit 200 --rate_units p"});
    const json& time = done.client.rows()[0]["latency"];
    CHECK(std::chrono::steady_clock::now() - began >= 29 * 5ms);
    CHECK(time["round_trips_per_s"] <= 201);
    CHECK(done.server.err == has("only the client has latency figures"));
    CHECK(done.client.option("offered_load") == true);
    CHECK(done.server.rows()[0]["latency"].is_null());
    CHECK_FALSE(contains(done.server.out, "#bytes"));
  }
}

TEST_CASE("a timed run ends on time, however far off the next message is") {
  const json row = loopback("ib_read_lat -D 1 --rate_limit 0.001 --rate_units p").rows()[0];
  CHECK(row["latency"]["round_trips_per_s"] <= 0.00101);
}

TEST_CASE("a load that the link cannot carry is called that") {
  CHECK(loopback("ib_read_lat --rate_limit 1e9 --rate_units p").err ==
        has("1000000000 messages a second were offered"));
}

TEST_CASE("Ctrl-C ends the wait for a message that is not yet due") {
  process waiting(soft() + ours("ib_read_lat --loopback --rate_limit 0.001 --rate_units p"));
  waiting.await_output("#bytes");
  std::this_thread::sleep_for(100ms);
  waiting.signal(SIGINT);
  CHECK(waiting.wait(10s).exit_code == 1);
}

TEST_CASE("what a paced latency test cannot do is refused") {
  check_refused("ib_send_lat --rate_limit 10 --rate_limit_type HW --strict", "HW or PP",
                "bandwidth");
  check_refused("ib_send_lat --rate_limit 1 --burst_size 4 --strict", "--burst_size", "bandwidth");
  check_refused("ib_send_lat --rate_limit 1 --latency_gap 4 --strict", "--rate_limit",
                "--latency_gap");
}
