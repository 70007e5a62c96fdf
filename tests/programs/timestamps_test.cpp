// --nic_timestamps, against the provider rig's known delays.
//
// Load on the host can only make a poll later, and cannot move a timestamp of the rig. So these
// tests bound every sample of a figure from below, and only its minimum from above.

#include <csignal>
#include <tuple>

#include "rig/provider_rig.hpp"
#include "suite/lasting.hpp"

using namespace programs;

namespace {

struct delay {
  explicit delay(const side& end, const std::string& name, std::size_t row = 0)
      : figures(end.rows().at(row).at("nic_timestamps").at(name)) {}

  double operator[](const std::string& key) const { return figures.at(key).get<double>(); }

  json figures;
};

/// The rig's clock ticks every 6.4 ns, and a network sample is made of four timestamps.
void check_network(const side& end, double wire_us, std::size_t row = 0) {
  const delay network(end, "network_round_trip", row);
  CHECK(network["samples"] == end.rows()[row]["iterations"]);
  CHECK(network["min_us"] >= (2 * wire_us) - 0.03);
  CHECK(network["max_us"] <= (2 * wire_us) + 0.03);
}

void check_poll_delay(const delay& found, double us) {
  CHECK(found["min_us"] >= us - found["clock_uncertainty_us"]);
  CHECK(found["min_us"] < 1.5 * us);
  CHECK(found["clock_uncertainty_us"] < us / 10);
  CHECK(found["negative_samples"] == 0);
}

}  // namespace

TEST_SUITE_BEGIN("timestamps");

TEST_CASE("a wire delay is in the network figure, and a slow responder is not" *
          doctest::skip(no_provider_rig)) {
  const provider_rig rig("--wire-delay-us 150");
  const both_sides done = run_and_verify({.client = "ib_send_lat -c UD -n 20 --nic_timestamps",
                                          .client_prefix = rig.prefix(),
                                          .server_prefix = rig.prefix("--cqe-delay-us 20000")});
  check_network(done.client, 150);
  check_poll_delay(delay(done.client, "server_poll_delay"), 20000);
  CHECK(delay(done.client, "client_poll_delay")["min_us"] < 10000);
  CHECK(delay(done.client, "responder_turnaround")["min_us"] >= 20000);
  CHECK(done.client.rows()[0]["latency"]["min_us"] >= (20000 / 2) + 150);
  CHECK(done.server.rows()[0]["nic_timestamps"] == done.client.rows()[0]["nic_timestamps"]);

  CHECK(done.client.err == has("at 2 bytes, the network's whole round trip: median "));
  CHECK(done.client.err == has("at 2 bytes, completion to poll on the server: median "));
  CHECK(table_rows(done.client.out).at(0).size() == 9);
  CHECK_FALSE(contains(done.client.out, "poll"));
}

TEST_CASE("a delay before the poll is in its own figure, though the NIC's clock drifts" *
          doctest::skip(no_provider_rig)) {
  // Left uncorrected, this drift would take 2 ms off the last samples of a batch.
  const provider_rig rig("--cqe-delay-us 10000 --clock-drift-ppm 8000");
  const side reads = loopback("ib_read_lat -n 25 --nic_timestamps", rig.prefix());
  check_poll_delay(delay(reads, "client_poll_delay"), 10000);
  for (const char* absent : {"server_poll_delay", "responder_turnaround", "network_round_trip"})
    CHECK(delay(reads, absent).figures.is_null());
}

TEST_CASE("every verb with a completion has a poll delay on each side that polls" *
          doctest::skip(no_provider_rig)) {
  const provider_rig rig;
  for (const auto& [line, client_polls, server_polls] :
       {std::tuple{"ib_send_lat --use_old_post_send", true, true},
        {"ib_send_lat -c XRC --send_with_imm --keep_locks", true, true},
        {"ib_write_lat -c DC --write_with_imm", true, true},
        {"ib_atomic_lat -A CMP_AND_SWAP", true, false},
        {"ib_read_lat --reversed", false, true}}) {
    INFO(std::string(line));
    const both_sides done = run_and_verify(
        {.client = line + std::string(" -n 20 --nic_timestamps"), .client_prefix = rig.prefix()});
    for (const auto& [name, polls] :
         {std::pair{"client_poll_delay", client_polls}, {"server_poll_delay", server_polls}}) {
      const json figures = delay(done.client, name).figures;
      CHECK((polls ? figures.at("samples") == 20 : figures.is_null()));
    }
    CHECK(delay(done.client, "network_round_trip").figures.is_null());
  }
}

TEST_CASE("the two sides' times stay paired in every kind of run" *
          doctest::skip(no_provider_rig)) {
  const provider_rig rig("--wire-delay-us 50");
  for (const std::string flags :
       {"-n 5 -a", "-n 20 --repeat 2", "-n 20 --threads 2", "-n 20 -e", "-n 20 --reversed -U",
        "-n 20 -r 4 --data_validation", "-D 1 --latency_gap 20000 -e"}) {
    INFO(flags);
    const side done = loopback("ib_send_lat -c UD --nic_timestamps " + flags, rig.prefix());
    REQUIRE(!done.rows().empty());
    for (std::size_t row = 0; row < done.rows().size(); ++row) {
      const json& made = done.rows()[row];
      CHECK(made["from_client"]["sent"] == made["iterations"]);
      check_network(done, 50, row);
    }
    // The batches of a row add up to one rate.
    if (contains(flags, "--latency_gap"))
      CHECK(done.rows()[0]["latency"]["round_trips_per_s"] < 50);
  }

  running_pair endless({.client = "ib_send_lat -c UD -e --nic_timestamps --run_infinitely -D 1",
                        .client_prefix = rig.prefix()});
  endless.start_client();
  REQUIRE(eventually([&] { return table_rows(endless.client.value().out()).size() >= 2; }));
  endless.client.value().signal(SIGINT);
  const side stopped = endless.finish().client;
  CHECK(stopped.exit_code == 0);
  check_network(stopped, 50, 1);
}

TEST_CASE("a suite can limit the figures, and a report shows them" *
          doctest::skip(no_provider_rig)) {
  const provider_rig rig("--wire-delay-us 100");
  const suite_on_disk file(R"([[test]]
program = "ib_send_lat"
options = { connection = "UD", nic_timestamps = true, iters = 20 }
limits = { poll_delay_p99_us = { min = 0 }, network_median_us = { min = 199.5, max = 200.5 }, network_p99_us = { max = 150 } }
)");
  const side done = file.run("--loopback", rig.prefix());
  CHECK(done.exit_code == 3);
  CHECK(done.out == has("network_p99_us is "));
  CHECK(run(ours("verbench report --markdown " + file.folder / "result.json")).out ==
        has("Network round trip"));
}

TEST_CASE("a clock that runs at another rate than the device states fails the run" *
          doctest::skip(no_provider_rig)) {
  const provider_rig rig("--clock-drift-ppm 500000 --wire-delay-us 1000");
  const finished done = run(rig.prefix() + ours("ib_read_lat --loopback -n 20 --nic_timestamps"));
  CHECK(done.exit_code == 1);
  CHECK(done.err == has("at its stated 156250 kHz, the NIC's clock counted"));
  CHECK(table_rows(done.out).empty());
}

TEST_CASE("what has no timestamps is refused by name") {
  const std::string flag = "--nic_timestamps";
  check_refused("ib_send_lat --loopback " + flag, "has no completion timestamps", flag, 77);
  check_refused("ib_write_lat --loopback " + flag, flag, "--write_with_imm");
  check_refused("ib_send_bw --loopback " + flag, flag, "ib_send_lat");
  check_refused("raw_ethernet_lat --loopback " + flag, flag, "ib_");
  check_refused("ib_send_lat --loopback -D 4 -f 1 " + flag, flag, "-f");
  check_refused("ib_send_lat --loopback --rate_limit 1 " + flag, flag, "--rate_limit");
  check_refused("ib_send_lat --loopback --posting direct " + flag, flag, "--posting direct", 77);
}

TEST_CASE("a ping-pong needs timestamps on the server too" * doctest::skip(no_provider_rig)) {
  const provider_rig rig;
  const both_sides done = run_pair({.client = "ib_send_lat --nic_timestamps",
                                    .client_prefix = rig.prefix(),
                                    .server_prefix = soft("--profile mlx5-ib")});
  CHECK(done.client.exit_code == 77);
  CHECK(done.client.err == has("the server stopped: soft0 port 1 has no completion timestamps"));
}

TEST_SUITE_END();
