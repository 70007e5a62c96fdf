// The sum of several NICs, from made-up timelines whose answers are known.

#include "rails/sum.hpp"

#include <vector>

#include <doctest/doctest.h>

#include "rails/balance.hpp"
#include "rails/core_counts.hpp"

namespace {

using doctest::Approx;
using verbench::tools::nic_run;
using verbench::tools::sum_of_last_rows;

constexpr std::uint64_t one_second_ns = 1'000'000'000;

/// A NIC that sends these numbers of 1,000-byte messages in consecutive seconds, from `start_s`.
nic_run nic_that_sends(std::uint64_t start_s, const std::vector<std::uint64_t>& each_second) {
  verbench::throughput timed{start_s * one_second_ns, 0, 0, 0, {}};
  for (const std::uint64_t messages : each_second) {
    timed.intervals.push_back({one_second_ns, messages});
    timed.duration_ns += one_second_ns;
    timed.messages += messages;
  }
  nic_run nic;
  verbench::row& done = nic.run.rows.emplace_back();
  done.size = 1000;
  done.iterations = done.from_client.sent = timed.messages;
  done.from_client.delivered = timed.messages;
  done.from_client.at_sender = timed;
  return nic;
}

double rate_of(const std::vector<nic_run>& nics, std::uint64_t elapsed_s = 0) {
  return sum_of_last_rows(nics, elapsed_s * one_second_ns).bandwidth.value().messages_per_s;
}

}  // namespace

TEST_CASE("a counted sum runs until the last NIC has finished") {
  const std::vector nics{nic_that_sends(0, {200, 200}), nic_that_sends(0, {100, 100, 100, 100})};
  const verbench::row sum = sum_of_last_rows(nics, 0);
  CHECK(sum.iterations == 800);
  CHECK(sum.from_client.delivered == 800U);
  CHECK(sum.bandwidth.value().bytes_per_s == Approx(200'000));
  CHECK(sum.bandwidth.value().peak_messages_per_s == Approx(300));
}

TEST_CASE("NICs that ran one after the other are not added up") {
  std::vector nics{nic_that_sends(0, {100}), nic_that_sends(1, {100})};
  CHECK(rate_of(nics) == Approx(100));
  for (nic_run& nic : nics) nic.run.settings.duration_s = 1;
  CHECK(rate_of(nics) == Approx(100));
}

TEST_CASE("a timed sum covers only the time that all windows share") {
  std::vector nics{nic_that_sends(0, {900, 100, 100}), nic_that_sends(1, {50, 50, 900})};
  for (nic_run& nic : nics) nic.run.settings.duration_s = 3;
  CHECK(rate_of(nics) == Approx(150));
}

TEST_CASE("the sum leaves out lost messages, and counts the pauses of validation") {
  std::vector nics{nic_that_sends(0, {100}), nic_that_sends(0, {100})};
  nics[1].run.rows.back().from_client.delivered = 60;
  CHECK(rate_of(nics) == Approx(160));
  for (nic_run& nic : nics) nic.run.settings.data_validation = true;
  CHECK(rate_of(nics, 4) == Approx(40));
}

TEST_CASE("the sum's peak is its best interval, and not the NICs' peaks added up") {
  const auto peak_of = [](const std::vector<nic_run>& nics) {
    return sum_of_last_rows(nics, 0).bandwidth.value().peak_messages_per_s;
  };
  CHECK(peak_of({nic_that_sends(0, {900, 100, 100}), nic_that_sends(0, {100, 200, 900})}) ==
        Approx(1000));

  // Both are steady, and no interval of the sum holds a whole number of messages.
  std::vector steady{nic_that_sends(0, {1, 1, 1}), nic_that_sends(0, {1, 1, 1})};
  steady[1].run.rows.back().from_client.at_sender.value().start_ns = one_second_ns / 2;
  for (nic_run& nic : steady) nic.run.settings.duration_s = 3;
  CHECK(peak_of(steady) == Approx(2));
}

TEST_CASE("a NIC is compared with a good one of its model, even if most are slow") {
  std::vector<verbench::tools::rail> ends;
  for (const std::uint32_t part : {1U, 1U, 1U, 1U, 1U, 2U, 2U, 2U})
    ends.emplace_back().local.part_id = part;
  ends.back().local.vendor_id = 9;
  ends[2].local.line_rate_gbps = ends[2].peer.line_rate_gbps = 200;
  const std::vector<double> figures{440, 400, 200, 100, 100, 90, 45, 10};
  const auto share = [&](std::size_t nic) {
    return verbench::tools::share_of_siblings(ends, figures, nic);
  };
  CHECK(share(1).value() == Approx(1));
  CHECK(share(2).value() == Approx(0.5));
  CHECK(share(3).value() == Approx(0.25));
  CHECK(share(5).value() == Approx(1));
  CHECK(share(6).value() == Approx(0.5));
  CHECK_FALSE(share(7).has_value());
}

TEST_CASE("seven slow NICs of eight are compared with the one that is good") {
  const std::vector<verbench::tools::rail> ends(8);
  const std::vector<double> figures{200, 200, 200, 400, 200, 200, 200, 200};
  CHECK(verbench::tools::share_of_siblings(ends, figures, 0).value() == Approx(0.5));
  CHECK(verbench::tools::share_of_siblings(ends, figures, 3).value() == Approx(1));
}

TEST_CASE("runs share a core only when no usable core is free") {
  using cores = std::vector<std::uint32_t>;
  using enum verbench::role;
  verbench::tools::core_counts counts;
  const cores usable{4, 5, 6, 7};
  CHECK(counts.take(client, usable, 2) == cores{4, 5});
  CHECK(counts.take(server, usable, 1) == cores{7});
  CHECK(counts.take(client, usable, 2) == cores{6, 4});
  counts.release(cores{7});
  CHECK(counts.take(client, usable, 1) == cores{7});
}
