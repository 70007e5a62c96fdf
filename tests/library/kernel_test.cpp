// The kernel on queue pairs that the test made, each with one completion queue.

#include <future>
#include <stop_token>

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
