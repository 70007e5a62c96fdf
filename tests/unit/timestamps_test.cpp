// The arithmetic of --nic_timestamps, on made-up clocks whose true times are known.

#include <cmath>
#include <cstdint>
#include <vector>

#include <doctest/doctest.h>

#include <verbench/run/measure_timestamps.hpp>

namespace {

using namespace verbench;
using namespace verbench::detail;

/// A host whose CPU counts at 2 GHz. Times are in true nanoseconds.
struct made_up_host {
  nic_counter counter{156'250, ~0ULL >> 1};
  std::uint64_t nic_at_0 = 0;
  double drift = 0;  ///< Of the NIC's clock.

  static ticks cpu(double ns) { return (1ULL << 60) + static_cast<ticks>(2 * ns); }

  [[nodiscard]] std::uint64_t nic(double ns) const {
    const auto count = static_cast<std::uint64_t>(ns * (1 + drift) / counter.ns_per_tick());
    return (nic_at_0 + count) & counter.mask;
  }

  [[nodiscard]] completion_time completion(double ns, double poll_delay_ns) const {
    return {nic(ns), cpu(ns + poll_delay_ns)};
  }

  /// Each reading takes 800 ns, and the NIC answers it after `answer_ns`.
  [[nodiscard]] clock_relation relation(double last_ns, double answer_ns = 400) const {
    const auto reading = [&](double ns) {
      return clock_reading{cpu(ns), nic(ns + answer_ns), cpu(ns + 800)};
    };
    return {counter, timebase(0.5), reading(0), reading(last_ns)};
  }

  /// The error in a poll delay of 300 ns, at its worst over a batch.
  [[nodiscard]] double worst_error_ns(double last_ns, double answer_ns = 400) const {
    const clock_relation clocks = relation(last_ns, answer_ns);
    double worst = 0;
    for (const double share : {0.001, 0.25, 0.5, 0.999}) {
      const completion_time done = completion(share * last_ns, 300);
      worst = std::max(worst, std::abs(clocks.delay_ns(done.nic, done.polled) - 300));
    }
    return worst;
  }
};

constexpr double tick_ns = 6.4;

}  // namespace

TEST_CASE("a poll delay is right to one tick, whatever the NIC's clock has counted") {
  CHECK(made_up_host{}.worst_error_ns(250e6) <= tick_ns);
  SUBCASE("a drift of 100 ppm, which is 25 us over the batch") {
    CHECK(made_up_host{.drift = 1e-4}.worst_error_ns(250e6) <= tick_ns);
    CHECK(made_up_host{.drift = -1e-4}.worst_error_ns(250e6) <= tick_ns);
  }
  SUBCASE("a count too large for a double, which wraps within the batch") {
    CHECK(made_up_host{.nic_at_0 = (~0ULL >> 1) - 1'000'000}.worst_error_ns(250e6) <= tick_ns);
    CHECK(made_up_host{{156'250, ~0ULL}, ~0ULL - 1'000'000}.worst_error_ns(250e6) <= tick_ns);
  }
  SUBCASE("a counter of 20 bits, which wraps 37 times") {
    CHECK(made_up_host{{156'250, 0xfffff}, 77, 1e-4}.worst_error_ns(250e6) <= tick_ns);
  }
  SUBCASE("ten hours at 1 GHz, whose ticks times a million overflow 64 bits") {
    CHECK(made_up_host{{1'000'000, ~0ULL >> 1}}.worst_error_ns(36'000e9) <= 1);
  }
}

TEST_CASE("the stated uncertainty covers a clock reading that is lopsided") {
  const made_up_host host;
  const double stated = host.relation(250e6).uncertainty_ns();
  CHECK(stated == doctest::Approx(400 + tick_ns));
  for (const double answer_ns : {0.0, 800.0}) {
    CHECK(host.worst_error_ns(250e6, answer_ns) <= stated);
    CHECK(host.worst_error_ns(250e6, answer_ns) >= stated - (2 * tick_ns));
  }
}

TEST_CASE("a clock that cannot be trusted gives an error, and no figure") {
  const auto throws = [](const auto& action, const char* text) {
    CHECK_THROWS_WITH_AS(action(), doctest::Contains(text), error);
  };
  throws([] { return made_up_host{.drift = -1}.relation(250e6); }, "counted 0.0 us in 250000.0 us");
  throws([] { return made_up_host{.drift = 0.02}.relation(250e6); }, "at its stated 156250 kHz");
  const made_up_host host{.nic_at_0 = 1'000'000'000};
  for (const std::uint64_t stamp : {std::uint64_t{0}, host.nic(251e6)}) {
    throws([&] { return host.relation(250e6).delay_ns(stamp, made_up_host::cpu(1e6)); },
           "does not come from the NIC's clock");
  }
}

TEST_CASE("the responder's time is taken out of its own round trip") {
  // The two clocks have nothing in common. The medians of the round trips and of the responder's
  // times are 32 us and 20 us, but the network's median is not their difference.
  const made_up_host client{{1'000'000, ~0ULL >> 1}, 5};
  const made_up_host server{{1'000'000, 0xffffffff}, 0xffff0000};
  struct round_trip {
    double network_ns;
    double responder_ns;
  };
  std::vector<completion_time> client_sends;
  std::vector<completion_time> server_receives;
  std::vector<completion_time> server_sends;
  std::vector<completion_time> client_receives;
  double ns = 1000;
  for (const auto [network_ns, responder_ns] :
       {round_trip{2000, 30'000}, {4000, 20'000}, {50'000, 10'000}}) {
    client_sends.push_back(client.completion(ns += 1000, 5000));
    server_receives.push_back(server.completion(ns += network_ns / 2, 700));
    server_sends.push_back(server.completion(ns += responder_ns, 5000));
    client_receives.push_back(client.completion(ns += network_ns / 2, 300));
  }
  const auto of_client = times_of(client.relation(1e6), true, client_receives, client_sends);
  const auto of_server = times_of(server.relation(1e6), false, server_receives, server_sends);
  timestamp_totals totals;
  totals.add_poll_delays(role::client, of_client);
  totals.add_poll_delays(role::server, of_server);
  totals.add_turnarounds(of_client.turnaround_ns, of_server.turnaround_ns);

  const timestamp_figures found = totals.figures();
  const auto near = [](double us) { return doctest::Approx(us).epsilon(0.002); };
  CHECK(found.network_round_trip.value().min_us == near(2));
  CHECK(found.network_round_trip.value().median_us == near(4));
  CHECK(found.network_round_trip.value().max_us == near(50));
  CHECK(found.responder_turnaround.value().median_us == near(20));
  CHECK(found.client_poll_delay.value().median_us == near(0.3));
  CHECK(found.server_poll_delay.value().median_us == near(0.7));
  CHECK(found.server_poll_delay.value().clock_uncertainty_us.value() == near(0.401));
}

TEST_CASE("a negative time counts as 0, and is counted") {
  const made_up_host host;
  const std::vector answers{host.completion(1e4, -200), host.completion(2e4, 200)};
  timestamp_totals totals;
  totals.add_poll_delays(role::client, times_of(host.relation(1e6), true, answers, {}));
  totals.add_turnarounds(std::vector<std::uint64_t>{900, 900},
                         std::vector<std::uint64_t>{950, 800});

  const timestamp_figures found = totals.figures();
  for (const auto& part : {found.client_poll_delay, found.network_round_trip}) {
    CHECK(part.value().samples == 2);
    CHECK(part.value().negative_samples == 1);
    CHECK(part.value().min_us == 0);
  }
  CHECK(found.network_round_trip.value().max_us == doctest::Approx(0.1));
  CHECK(!found.server_poll_delay);
}
