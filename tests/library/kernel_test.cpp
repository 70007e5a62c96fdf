// The kernel on queue pairs that the test made, each with one completion queue.

#include <future>
#include <stop_token>
#include <type_traits>

#include <verbench/kernel.hpp>

#include "device/rig.hpp"
#include "support/text.hpp"

namespace vb = verbench;

namespace {

template <class Test, class Verb, class Connection = vb::connection::rc>
using small_kernel =
    vb::kernel<Test, Verb, Connection, vb::knobs{.post_list = 1, .inline_size = 0}>;
using write_stream = vb::kernel<vb::test::bandwidth, vb::verb::write, vb::connection::rc>;
using send_turns = small_kernel<vb::test::latency, vb::verb::send>;

vb::own_queue_pair lend(const rig::end& near) {
  const rig::end& far = *near.peer;
  return {near.qp.get(),      near.bytes(),
          near.memory.lkey(), rig::address_of(far.memory.data()),
          far.memory.rkey(),  near.peer_handle.get(),
          far.qp->qp_num,     rig::datagram_qkey};
}

/// Nothing may be left over: the application's next message must find its own receive.
void check_left_empty(const rig::end& near) {
  const rig::end& far = *near.peer;
  CHECK_FALSE(near.poll());
  CHECK_FALSE(far.poll());
  REQUIRE(far.post_receive(far.segment(64, 512)) == 0);
  near.bytes()[0] = std::byte{0x5a};
  CHECK(near.carry_out(near.make(IBV_WR_SEND, 1)) == IBV_WC_SUCCESS);
  CHECK(far.await().status == IBV_WC_SUCCESS);
  CHECK(far.bytes()[512 + (near.peer_handle ? rig::grh_bytes : 0)] == std::byte{0x5a});
}

template <class Kernel>
std::pair<vb::row, vb::row> run_both(std::uint64_t count, const rig::shape& shape = {}) {
  const rig::connected pair(shape, [](ibv_qp_attr& values) { values.timeout = 14; });
  const vb::workload asked{.size = 8, .iterations = count};
  Kernel client(vb::role::client, lend(pair.a), asked);
  Kernel server(vb::role::server, lend(pair.b), asked);
  auto served = std::async(std::launch::async, [&] { return server.run(); });
  std::pair<vb::row, vb::row> rows{client.run(), served.get()};
  check_left_empty(pair.a);
  check_left_empty(pair.b);
  CHECK(rows.first.iterations == count);
  return rows;
}

template <class Kernel>
std::string complaint(const vb::own_queue_pair& own, const vb::workload& asked) {
  try {
    Kernel(vb::role::client, own, asked).run();
  } catch (const vb::error& problem) {
    return problem.what();
  }
  return "none";
}

}  // namespace

TEST_CASE("a ping-pong runs on a caller's queue pair, and leaves it empty") {
  for (const std::uint64_t count : {1U, 300U}) {
    // With a seed, a reply may complete before the send that caused it.
    for (const char* setup : {"", "seed=7"})
      CHECK(run_both<send_turns>(count, {.setup = setup}).second.latency.value().samples == count);
  }
  using datagrams = small_kernel<vb::test::latency, vb::verb::send, vb::connection::ud>;
  CHECK(run_both<datagrams>(50, {.type = IBV_QPT_UD}).first.latency.value().halved);
  using writes = small_kernel<vb::test::latency, vb::verb::write>;
  CHECK(run_both<writes>(300).first.latency.value().samples == 300);
}

TEST_CASE("a stream runs on a caller's queue pair, within its depth") {
  using sends = small_kernel<vb::test::bandwidth, vb::verb::send>;
  const auto [sender, receiver] = run_both<sends>(333);
  CHECK(sender.bandwidth.value().messages_per_s > 0);
  CHECK(receiver.from_client.delivered == 333);
  CHECK_FALSE(run_both<sends>(1).second.bandwidth);  // One poll times nothing.
  CHECK(sender.cpu_per_message.client_ns.value() > 0);
}

TEST_CASE("a kernel runs again and again, and leaves its queues empty each time") {
  const auto run_thrice = []<class Kernel>(std::type_identity<Kernel>, std::uint64_t count,
                                           const rig::shape& shape) {
    const rig::connected pair(shape, [](ibv_qp_attr& values) { values.timeout = 14; });
    Kernel client(vb::role::client, lend(pair.a), {.size = 8, .iterations = count});
    Kernel server(vb::role::server, lend(pair.b), {.size = 8, .iterations = count});
    for (int round = 0; round < 3; ++round) {
      client.prepare();
      server.prepare();
      auto served = std::async(std::launch::async, [&] { return server.run(); });
      CHECK(client.run().iterations == count);
      CHECK(served.get().from_client.delivered == count);
      check_left_empty(pair.a);
    }
  };
  run_thrice(std::type_identity<send_turns>{}, 30, {});
  run_thrice(
      std::type_identity<small_kernel<vb::test::latency, vb::verb::send, vb::connection::ud>>{}, 30,
      {.type = IBV_QPT_UD});
  run_thrice(std::type_identity<small_kernel<vb::test::bandwidth, vb::verb::send>>{}, 30, {});
  // With its warm-up this is 2,049 round trips, so the last byte holds 1, as after a first one.
  run_thrice(std::type_identity<small_kernel<vb::test::latency, vb::verb::write>>{}, 1049, {});
}

TEST_CASE("a kernel runs for a time, and its server ends when the client has") {
  const auto run_twice = []<class Kernel>(std::type_identity<Kernel>) {
    const rig::connected pair({}, [](ibv_qp_attr& values) { values.timeout = 14; });
    Kernel client(vb::role::client, lend(pair.a), {.size = 8, .duration_s = 1});
    Kernel server(vb::role::server, lend(pair.b), {.size = 8, .duration_s = 1});
    for (int round = 0; round < 2; ++round) {
      auto served = std::async(std::launch::async, [&] { return server.run(); });
      const vb::row done = client.run();
      const double per_s =
          done.latency ? done.latency->round_trips_per_s : done.bandwidth.value().messages_per_s;
      CHECK(static_cast<double>(done.iterations) / per_s == doctest::Approx(1).epsilon(0.2));
      CHECK(served.get().from_client.delivered == done.from_client.sent);
    }
  };
  run_twice(std::type_identity<send_turns>{});
  run_twice(std::type_identity<small_kernel<vb::test::bandwidth, vb::verb::send>>{});
}

TEST_CASE("a mix runs on a caller's queue pair, within the caller's memory") {
  using store =
      small_kernel<vb::test::bandwidth, vb::verb::mix<vb::verb::read, vb::verb::fetch_add>>;
  const rig::connected pair;
  vb::workload asked{.iterations = 100,
                     .working_set_bytes = 8192,
                     .mix = {{vb::verb_kind::read, 64, 3}, {vb::verb_kind::fetch_add, 8, 1}}};
  store loop(vb::role::client, lend(pair.a), asked);
  CHECK(loop.run().classes.at(0).messages == 75);
  CHECK(loop.run().classes.at(1).latency.value().samples == 25);
  const auto sum_of = [](std::span<const std::byte> bytes) {
    int sum = 0;
    for (const std::byte each : bytes) sum += static_cast<int>(each);
    return sum;
  };
  CHECK(sum_of(pair.b.bytes().first(8192)) == 4 * 25);  // Each run has a warm-up as long.
  CHECK(sum_of(pair.b.bytes().subspan(8192)) == 0);

  asked.working_set_bytes = 1 << 20;
  CHECK(complaint<store>(lend(pair.a), asked) == support::has("needs 1048576 bytes"));
  CHECK(complaint<store>(lend(pair.a), {.mix = {{vb::verb_kind::write, 8}}}) ==
        support::has("does not list"));
  CHECK(complaint<write_stream>(lend(pair.a), {.size = 8, .sges = 2}) ==
        support::has("needs verb::mix"));
}

TEST_CASE("the target of one-sided verbs needs no kernel") {
  const rig::connected pair({.extended_operations = IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD});
  vb::own_queue_pair own = lend(pair.a);
  own.extended_posting = true;
  using adds = small_kernel<vb::test::latency, vb::verb::fetch_add>;
  const vb::row done = adds(vb::role::client, own, {.iterations = 40}).run();
  CHECK(done.from_client.warmup == 40);
  CHECK(pair.b.bytes()[0] == std::byte{80});
  own.remote_address += 4;
  CHECK(complaint<adds>(own, {}) == support::has("multiples of 8"));
  const rig::connected unable({}, [](ibv_qp_attr& values) { values.max_rd_atomic = 0; });
  CHECK(complaint<adds>(lend(unable.a), {}) == support::has("max_rd_atomic"));
}

TEST_CASE("a queue pair that does not suit is refused, and a fault is explained") {
  using support::has;
  const rig::connected pair;
  vb::own_queue_pair own = lend(pair.a);
  CHECK(complaint<write_stream>(
            own, {.size = 8, .post_list = 4, .signal_interval = 2, .inline_size = 8}) == "none");
  CHECK(complaint<write_stream>({}, {}) == has("needs a queue pair of type RC"));
  CHECK(complaint<write_stream>(own, {}) ==
        has(std::to_string(write_stream::memory_needed(65536))));
  CHECK(complaint<write_stream>(own, {.tx_depth = 5}) == has("use at most 4"));
  CHECK(complaint<write_stream>(own, {.inline_size = 1000}) == has("`inline_size` 1000"));
  CHECK(complaint<write_stream>(own, {.iterations = 0}) == has("`iterations` 0"));
  // NOLINTNEXTLINE(misc-const-correctness): the standard's request_stop is not const
  std::stop_source stop;
  stop.request_stop();
  CHECK(complaint<write_stream>(own, {.size = 8, .stop = stop.get_token()}) == "interrupted");
  ++own.rkey;
  CHECK(complaint<write_stream>(own, {.size = 8}) == has("check remote_address, rkey"));
  CHECK(complaint<write_stream>(own, {.size = 8}) == has("not ready to send"));
}

TEST_CASE("a peer that never answers ends the run") {
  const rig::connected pair;
  const send_turns idle(vb::role::server, lend(pair.b), {});
  CHECK(complaint<send_turns>(lend(pair.a), {.timeout_s = 1}) ==
        support::has("no progress for 1 s"));
}
