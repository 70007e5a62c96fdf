// What the rails8 profiles and their faults do to traffic.

#include <algorithm>
#include <chrono>
#include <thread>

#include "rails.hpp"

using namespace rig;

namespace {

using namespace std::chrono_literals;
using rail_clock = std::chrono::steady_clock;

/// The least time in microseconds that `action` takes. A busy host only adds time, so this tries
/// until it comes within 10% of `expected`, or for 5 s.
double least_time(double expected, const std::function<void()>& action) {
  std::chrono::duration<double, std::micro> least = 1h;
  const auto give_up = rail_clock::now() + 5s;
  while (least.count() > expected * 1.1 && rail_clock::now() < give_up) {
    const auto start = rail_clock::now();
    action();
    least = std::min<decltype(least)>(least, rail_clock::now() - start);
  }
  return least.count();
}

void fill_queue(const end& from, ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE) {
  for (std::uint32_t i = 0; i < rail_depth; ++i)
    check_code(from.post(from.make(opcode, memory_bytes)), "post");
}

void spin_for_completions(const end& at, std::uint32_t count) {
  const auto give_up = rail_clock::now() + 10s;
  while (count != 0) {
    const std::optional<ibv_wc> done = at.poll();
    if (done ? done->status != IBV_WC_SUCCESS : rail_clock::now() > give_up) FAIL("a WR failed");
    if (done) --count;
  }
}

constexpr double queue_bits = 8.0 * rail_depth * memory_bytes;

/// Whether a queue of WRs goes at this rate: never faster, and at best within 10%.
bool runs_at(double gbps, const end& from, ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE) {
  const double expected_us = queue_bits / gbps / 1000;
  const double us = least_time(expected_us, [&] {
    fill_queue(from, opcode);
    spin_for_completions(from, rail_depth);
  });
  return us >= expected_us * 0.999 && us <= expected_us * 1.1;
}

rail_pair::change flow_label(std::uint32_t label) {
  return [=](ibv_qp_attr& v) { v.ah_attr.grh.flow_label = label; };
}

/// Hosts 1 and 2 are under one leaf, and hosts 3 and 4 under the next.
shape in_cluster(const std::string& faults, int host, int nic = 3) {
  return rail_nic("-ib cluster=1,2 " + faults, nic, host - 1);
}

}  // namespace

TEST_CASE("rails: a port carries 1/400 of its rate, and a fault at either end lowers that") {
  const std::map<std::string, double> rates{{"", 1},
                                            {"nic-slow=3", 0.5},
                                            {"nic-weak=3", 0.25},
                                            {"nic-narrow=3", 4 * 32.0 * 128 / 130 / 400},
                                            {"nic-weak=2 nic-slow=4", 1}};
  for (const auto& entry : rates) {
    INFO(entry.first);
    const rail_pair pair(rail_nic(entry.first), rail_nic(""));
    CHECK(runs_at(entry.second, pair.a));
    CHECK(runs_at(entry.second, pair.b));
    CHECK(runs_at(entry.second, pair.b, IBV_WR_RDMA_READ));
  }
  CHECK(runs_at(0.25, rail_pair(rail_nic("-mixed", 4), rail_nic("-mixed", 4)).a));
}

TEST_CASE("rails: each direction has the whole rate, and a post does not wait for the port") {
  const rail_pair pair(rail_nic("nic-weak=3"), rail_nic("nic-weak=3"));
  constexpr double one_way_us = queue_bits / 250;
  std::chrono::duration<double, std::micro> posting = 1h;
  CHECK(least_time(one_way_us, [&] {
          const auto start = rail_clock::now();
          fill_queue(pair.a);
          fill_queue(pair.b);
          posting = std::min<decltype(posting)>(posting, rail_clock::now() - start);
          spin_for_completions(pair.a, rail_depth);
          spin_for_completions(pair.b, rail_depth);
        }) < one_way_us * 1.5);
  CHECK(posting.count() < one_way_us / 2);
}

TEST_CASE("rails: a program that was away catches up, but an idle one saves nothing") {
  const rail_pair pair(rail_nic("nic-weak=3"), rail_nic(""));
  constexpr double queue_us = queue_bits / 250;
  // One completion is left in the CQ, so the send queue is never empty.
  const double us = least_time(2 * queue_us, [&] {
    REQUIRE(pair.a.post(pair.a.make(IBV_WR_RDMA_WRITE)) == 0);
    std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(queue_us));
    for (std::uint32_t i = 0; i < 2 * rail_depth; ++i) {
      check_code(pair.a.post(pair.a.make(IBV_WR_RDMA_WRITE, memory_bytes)), "post");
      spin_for_completions(pair.a, 1);
    }
    spin_for_completions(pair.a, 1);
  });
  CHECK(us == doctest::Approx(2 * queue_us).epsilon(0.1));
  std::this_thread::sleep_for(50ms);
  CHECK(runs_at(0.25, pair.a));
}

TEST_CASE("rails: RoCE's rails are separate, and a spine joins InfiniBand's") {
  CHECK(rail_pair(rail_nic("", 2), rail_nic("", 3)).write() == IBV_WC_RETRY_EXC_ERR);
  CHECK(rail_pair(rail_nic("-ib", 2), rail_nic("-ib", 3)).write() == IBV_WC_SUCCESS);
  CHECK(rail_pair(rail_nic("", 4), rail_nic("-mixed", 6)).write() == IBV_WC_SUCCESS);
  CHECK(rail_pair(rail_nic("", 4), rail_nic("-mixed", 4)).write() == IBV_WC_RETRY_EXC_ERR);
  CHECK(rail_pair(rail_nic("", 0), {.setup = "profile=mlx5-roce"}).write() == IBV_WC_RETRY_EXC_ERR);
}

TEST_CASE("rails: on RoCE, a miscabled NIC reaches only itself") {
  const auto write = [](int from, int to) {
    return rail_pair(rail_nic("nic-miscabled=3", from), rail_nic("", to)).write();
  };
  CHECK(write(3, 3) == IBV_WC_RETRY_EXC_ERR);
  CHECK(write(4, 4) == IBV_WC_RETRY_EXC_ERR);
  CHECK(write(3, 4) == IBV_WC_RETRY_EXC_ERR);
  CHECK(write(5, 5) == IBV_WC_SUCCESS);
  CHECK(rail_pair(rail_nic("nic-miscabled=3"), rail_nic("nic-miscabled=3")).write() ==
        IBV_WC_SUCCESS);
}

TEST_CASE("rails: nic-corrupt harms the WRs of either end, on that NIC only") {
  // The numbers of the first ten WRs that arrive damaged.
  const auto damaged = [](const end& from) {
    std::vector<int> found;
    for (int number = 1; number <= 10; ++number) {
      std::ranges::fill(from.bytes(), std::byte{1});
      REQUIRE(from.carry_out(from.make(IBV_WR_RDMA_WRITE)) == IBV_WC_SUCCESS);
      if (from.peer->bytes()[4] != std::byte{1}) found.push_back(number);
    }
    return found;
  };
  const rail_pair alone(rail_nic("nic-corrupt=3"), rail_nic(""));
  CHECK(damaged(alone.a) == std::vector{8});
  CHECK(damaged(alone.b) == std::vector{8});
  CHECK(damaged(rail_pair(rail_nic(""), rail_nic("nic-corrupt=3 corrupt=2")).a) == std::vector{2});
  CHECK(damaged(rail_pair(rail_nic("nic-corrupt=2 corrupt=2"), rail_nic("")).a).empty());
  CHECK(rail_pair(rail_nic(""), rail_nic("nic-corrupt=3 loss=100")).write() ==
        IBV_WC_RETRY_EXC_ERR);
  CHECK(rail_pair(rail_nic(""), rail_nic("nic-corrupt=3 error-after=0")).write() ==
        IBV_WC_GENERAL_ERR);
}

TEST_CASE("rails: a flap raises two events, fails both ends' QPs, and is counted") {
  const shape flapping = rail_nic("nic-flap=3 flap-after=400 flap-for=300");
  const auto start = rail_clock::now();
  const rail_pair pair(flapping, rail_nic(""));
  const rail_pair other(rail_nic("nic-flap=3 flap-after=400 flap-for=300", 2), rail_nic("", 2));
  const auto await_event = [&] {
    std::optional<ibv_event_type> event;
    support::eventually([&] { return (event = pair.a.next_event()).has_value(); }, 5s);
    return event;
  };
  const auto state = [&] {
    ibv_port_attr link{};
    ibv_query_port(pair.a.pd->context, 1, &link);
    return link.state;
  };
  CHECK(pair.write() == IBV_WC_SUCCESS);
  CHECK(rail_counter(flapping, "counters/link_downed") == 0);
  CHECK(await_event() == IBV_EVENT_PORT_ERR);
  CHECK(rail_clock::now() - start >= 400ms);
  CHECK(state() == IBV_PORT_DOWN);
  CHECK(read_sysfs("/sys/class/net/ethsoft3", "operstate") == "down");
  CHECK(await_event() == IBV_EVENT_PORT_ACTIVE);
  CHECK(rail_clock::now() - start >= 700ms);
  CHECK(state() == IBV_PORT_ACTIVE);

  CHECK(pair.b.carry_out(pair.b.make(IBV_WR_RDMA_WRITE)) == IBV_WC_RETRY_EXC_ERR);
  CHECK(pair.write() == IBV_WC_RETRY_EXC_ERR);
  CHECK(other.write() == IBV_WC_SUCCESS);
  CHECK(rail_pair(flapping, rail_nic("")).write() == IBV_WC_SUCCESS);
  CHECK(rail_counter(flapping, "counters/link_downed") == 1);
  CHECK(rail_counter(flapping, "link_down_events_phy") == 1);
  CHECK(rail_counter(flapping, "hw_counters/req_transport_retries_exceeded") == 1);
  CHECK(read_sysfs("/sys/class/net/ethsoft3", "carrier_down_count") == "1");
}

TEST_CASE("rails: a bad flow label slows the data that carries it, and a dead one drops it") {
  const shape bad = rail_nic("bad-flow-label=7 dead-flow-label=9");
  const rail_pair slow(rail_nic(""), bad, flow_label(7), flow_label(8));
  CHECK(runs_at(0.25, slow.a));
  CHECK(runs_at(1, slow.b));
  CHECK(runs_at(0.25, slow.b, IBV_WR_RDMA_READ));
  CHECK(rail_pair(rail_nic(""), bad, flow_label(9)).write() == IBV_WC_RETRY_EXC_ERR);
  CHECK(rail_pair(bad, rail_nic(""), {}, flow_label(9)).write() == IBV_WC_RETRY_EXC_ERR);
}

TEST_CASE("cluster: each switch adds 250 us") {
  const auto has_switches = [](int switches, const shape& from, const shape& to) {
    const rail_pair pair(from, to);
    const double expected = switches * 500.0;  // A read crosses each twice.
    const double us = least_time(expected + 100, [&] {
      REQUIRE(pair.a.post(pair.a.make(IBV_WR_RDMA_READ)) == 0);
      spin_for_completions(pair.a, 1);
    });
    return us >= expected && us < expected + 400;
  };
  CHECK(has_switches(0, in_cluster("", 1), in_cluster("", 1)));
  CHECK(has_switches(1, in_cluster("", 1), in_cluster("", 2)));
  CHECK(has_switches(3, in_cluster("", 1), in_cluster("", 3)));
  CHECK(has_switches(3, in_cluster("", 1), in_cluster("", 1, 4)));
  const std::string swapped = "nic-miscabled=3 only-host=2";
  CHECK(has_switches(3, in_cluster(swapped, 1), in_cluster(swapped, 2)));
  CHECK(has_switches(1, in_cluster(swapped, 1), in_cluster(swapped, 2, 4)));
}

TEST_CASE("cluster: a WR arrives although its sender never polls") {
  const rail_pair pair(in_cluster("", 1), in_cluster("", 3));
  pair.a.bytes()[0] = std::byte{1};
  REQUIRE(pair.a.post(pair.a.make(IBV_WR_RDMA_WRITE)) == 0);
  CHECK(support::eventually([&] { return pair.b.bytes()[0] == std::byte{1}; }, 5s));
}

TEST_CASE("cluster: a weak host, leaf or spine slows only the paths through it") {
  struct path {
    std::string faults;
    int from;
    int to;
    int nic;
    double gbps;
  };
  for (const path& each : std::initializer_list<path>{{"weak-host=2", 1, 2, 5, 0.25},
                                                      {"weak-host=2", 1, 3, 5, 1},
                                                      {"nic-weak=3 only-host=2", 1, 2, 3, 0.25},
                                                      {"nic-weak=3 only-host=2", 1, 3, 3, 1},
                                                      {"weak-leaf=2", 3, 4, 0, 0.25},
                                                      {"weak-leaf=2", 1, 4, 0, 0.25},
                                                      {"weak-leaf=2", 1, 2, 0, 1},
                                                      {"weak-leaf=2", 3, 3, 0, 1},
                                                      {"weak-leaf=2 weak-rail=3", 3, 4, 3, 0.25},
                                                      {"weak-leaf=2 weak-rail=3", 3, 4, 2, 1},
                                                      {"weak-spine=1", 2, 3, 0, 0.25},
                                                      {"weak-spine=1", 1, 2, 0, 1}}) {
    INFO(each.faults, " from host ", each.from, " to host ", each.to, " on NIC ", each.nic);
    const rail_pair pair(in_cluster(each.faults, each.from, each.nic),
                         in_cluster(each.faults, each.to, each.nic));
    CHECK(runs_at(each.gbps, pair.a));
  }
}
