// From options to settings and to the buffer's layout, on a device whose limits the test sets.

#include <string>
#include <utility>
#include <vector>

#include <doctest/doctest.h>

#include <verbench/session/direct_check.hpp>
#include <verbench/setup/buffer_layout.hpp>
#include <verbench/setup/port_offer.hpp>

#include "device/rig.hpp"

namespace setup_test {
namespace {

using namespace verbench;          // NOLINT(google-build-using-namespace)
using namespace verbench::detail;  // NOLINT(google-build-using-namespace)

constexpr variant_id write_bw{test_kind::bandwidth, verb_kind::write, connection_kind::rc};
constexpr variant_id write_lat{test_kind::latency, verb_kind::write, connection_kind::rc};
constexpr variant_id read_bw{test_kind::bandwidth, verb_kind::read, connection_kind::rc};
constexpr variant_id send_bw{test_kind::bandwidth, verb_kind::send, connection_kind::rc};
constexpr variant_id ud_bw{test_kind::bandwidth, verb_kind::send, connection_kind::ud};

run_plan plan_of(variant_id variant, options opts = {}, role side = role::client) {
  port device = active_ports("", {}).front();
  device.limits.max_qp_wr = 32768;
  device.limits.max_cqe = 65536;
  path_side end{0, offer_port(device, {}), {}};
  end.port.mtu = 4096;
  end.port.initiator_reads = end.port.responder_reads = 16;
  return {variant, {}, {}, side, std::move(opts), device, {end, end, 4096, 64}};
}

buffer_layout layout_of(variant_id variant, const options& opts, role side) {
  const run_plan plan = plan_of(variant, opts, side);
  return {plan, resolve_settings(plan)};
}

TEST_CASE("with rdma_cm, direct posting's check takes the RoCE v2 GID of the path's IP address") {
  rig::use_device("profile=mlx5-roce");
  run_plan plan = plan_of(write_bw);
  plan.variant.rdma_cm = true;
  const path_end by_ip{parse_ip("127.0.0.1").value()};
  plan.route.client.end = by_ip;
  const path_end end = plan_for_one_message(plan).local().end;
  const std::vector<gid_entry> table = plan.device.gids();
  const auto entry = std::ranges::find(table, end.gid_index, &gid_entry::index);
  REQUIRE(entry != table.end());
  CHECK(entry->value == by_ip.address);
  CHECK(entry->type == IBV_GID_TYPE_ROCE_V2);
  CHECK(end.address == by_ip.address);
  rig::use_device("");
}

TEST_CASE("the default settings are perftest's") {
  const settings stream = resolve_settings(plan_of(write_bw));
  CHECK(stream.sizes == std::vector{65536U});
  CHECK(stream.iterations == 5000);
  CHECK(stream.tx_depth == 128);
  CHECK(stream.signal_interval == 1);
  CHECK(resolve_settings(plan_of(write_bw, {.size = 8192})).signal_interval == 100);
  CHECK(resolve_settings(plan_of(send_bw, {}, role::server)).rx_depth == 512);

  const settings ping_pong = resolve_settings(plan_of(write_lat));
  CHECK(ping_pong.sizes == std::vector{2U});
  CHECK(ping_pong.iterations == 1000);
  CHECK(ping_pong.tx_depth == 1);
  CHECK_FALSE(ping_pong.relaxed_ordering);
}

TEST_CASE("the MTU and the outstanding reads are the lower of the two sides'") {
  run_plan plan = plan_of(read_bw);
  plan.route.server.port.mtu = 1024;
  plan.route.server.port.responder_reads = 7;
  const settings agreed = resolve_settings(plan);
  CHECK(agreed.mtu == 1024);
  CHECK(agreed.outstanding_reads == 4);
}

TEST_CASE("a sweep of sizes ends at 8 MiB, or at the MTU on UD") {
  const auto sizes = resolve_settings(plan_of(send_bw, {.all_sizes = true})).sizes;
  CHECK(sizes.size() == 23);
  CHECK(sizes.back() == 8U << 20);
  CHECK(resolve_settings(plan_of(ud_bw, {.all_sizes = true})).sizes.back() == 4096);
  CHECK_THROWS_WITH(resolve_settings(plan_of(ud_bw, {.size = 4097})),
                    doctest::Contains("at most 4096"));
}

TEST_CASE("a default depth that does not fit is lowered, and an explicit one is refused") {
  std::string notices;
  run_plan plan = plan_of(write_bw, {.queue_pairs = 4});
  plan.opts.on_notice = [&](std::string_view text) { notices += text; };
  plan.device.limits.max_cqe = 200;
  CHECK(resolve_settings(plan).tx_depth == 50);
  CHECK(notices.ends_with("using 50"));
  plan.opts.tx_depth = 51;
  CHECK_THROWS_WITH(resolve_settings(plan), doctest::Contains("at most 50"));
}

TEST_CASE("no queue is deeper than the iterations, and a timed run has margins of a quarter") {
  CHECK(resolve_settings(plan_of(send_bw, {.iterations = 9})).tx_depth == 9);
  CHECK(resolve_settings(plan_of(send_bw, {.iterations = 9}, role::server)).rx_depth == 10);
  const settings timed = resolve_settings(plan_of(send_bw, {.duration_s = 20}));
  CHECK(timed.iterations == 0);
  CHECK(timed.margin_s == 5);
}

TEST_CASE("each side of a one-way test has only the buffer that it uses, in whole pages") {
  const buffer_layout sender = layout_of(write_bw, {.size = 5000}, role::client);
  CHECK(sender.send_bytes == 8192);
  CHECK(sender.bytes_per_qp() == 8192);
  const buffer_layout target = layout_of(write_bw, {.size = 5000}, role::server);
  CHECK(target.target_bytes == 8192);
  CHECK(target.bytes_per_qp() == 8192);
  CHECK(layout_of(write_bw, {.size = 5000, .bidirectional = true}, role::client).bytes_per_qp() ==
        16384);
}

TEST_CASE("a write ping-pong has two send buffers, and a datagram has room for its GRH") {
  const buffer_layout ping_pong = layout_of(write_lat, {}, role::client);
  CHECK(ping_pong.second_buffer_offset == 4096);
  CHECK(ping_pong.send_bytes == 8192);
  const buffer_layout datagram = layout_of(ud_bw, {.size = 100}, role::server);
  CHECK(datagram.headroom >= 40);
  CHECK(datagram.receive_bytes == 100);
  CHECK(layout_of(send_bw, {.size = 100}, role::server).headroom == 0);
}

TEST_CASE("validated receives each have a slot of their own") {
  const buffer_layout layout =
      layout_of(send_bw, {.size = 100, .data_validation = true, .rx_depth = 64}, role::server);
  CHECK(layout.receive_ring.stride == 192);  // 100 bytes and a GRH, in cache lines.
  CHECK(layout.receive_ring.span == 64 * 192);
  CHECK(layout.target_bytes == 3 * 4096);
}

TEST_CASE("a server refuses a run that needs more than 8 GiB") {
  for (const role side : {role::client, role::server}) {
    const run_plan plan = plan_of(write_bw, {.size = 1 << 30, .queue_pairs = 9}, side);
    const settings wanted = resolve_settings(plan);
    if (side == role::client) {
      CHECK_NOTHROW(check_memory_limit(plan, wanted, {plan, wanted}));
    } else {
      CHECK_THROWS_WITH(check_memory_limit(plan, wanted, {plan, wanted}),
                        doctest::Contains("limit of 8589934592"));
    }
  }
}

}  // namespace
}  // namespace setup_test
