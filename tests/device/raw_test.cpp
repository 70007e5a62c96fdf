// Raw packets: frames, the rules that steer them, pacing and capture.

#include <endian.h>

#include <array>
#include <cstring>
#include <vector>

#include <fmt/format.h>

#include "rig.hpp"
#include "softnic/model/setup.hpp"

using namespace rig;

namespace {

using octets = std::vector<std::uint8_t>;

octets joined(std::initializer_list<octets> parts) {
  octets whole;
  for (const octets& part : parts) whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

const octets to_station{2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 9};
const octets to_stranger{2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 9};
const octets to_group{1, 0, 0x5e, 0, 0, 1, 2, 0, 0, 0, 0, 9};
const octets vlan_5{0x81, 0, 0x20, 5};
const octets ports_7_to_9{0, 7, 0, 9, 0, 0, 0, 0};

/// From 127.0.0.1 to 127.0.0.`host`, with type of service 32.
octets ipv4(std::uint8_t protocol, std::uint8_t host = 2) {
  return {8, 0, 0x45, 32, 0, 28, 0, 0, 0, 0, 64, protocol, 0, 0, 127, 0, 0, 1, 127, 0, 0, host};
}

/// UDP from :: to ::`host`, with flow label 0x12345.
octets ipv6(std::uint8_t host) {
  return joined({{0x86, 0xdd, 0x60, 0x01, 0x23, 0x45, 0, 8, IPPROTO_UDP, 64}, octets(31), {host}});
}

const octets plain_frame = joined({to_station, ipv4(IPPROTO_UDP), ports_7_to_9});

template <class Spec>
Spec spec(ibv_flow_spec_type type, decltype(Spec::val) value, decltype(Spec::val) mask) {
  return {type, sizeof(Spec), value, mask};
}

ibv_flow_spec_eth station_mac() {
  return spec<ibv_flow_spec_eth>(IBV_FLOW_SPEC_ETH, {{2, 0, 0, 0, 0, 1}, {}, 0, 0},
                                 {{255, 255, 255, 255, 255, 255}, {}, 0, 0});
}

struct raw_end : end {
  explicit raw_end(const std::string& setup = "profile=mlx5-roce", std::uint8_t port_number = 1)
      : end({.setup = setup, .type = IBV_QPT_RAW_PACKET, .port_number = port_number}) {
    peer = this;
    make_ready();
  }

  [[nodiscard]] ibv_flow* try_rule(ibv_flow_attr_type type, const auto&... specs) const {
    struct {
      ibv_flow_attr header;
      std::array<std::byte, 256> room;
    } wanted{{0, type, sizeof wanted, 0, sizeof...(specs), device.number, 0}, {}};
    [[maybe_unused]] std::byte* next = wanted.room.data();
    ((next = static_cast<std::byte*>(::mempcpy(next, &specs, sizeof specs))), ...);
    return ibv_create_flow(qp.get(), &wanted.header);
  }

  [[nodiscard]] held<ibv_flow> rule(ibv_flow_attr_type type, const auto&... specs) const {
    return hold(try_rule(type, specs...), ibv_destroy_flow);
  }

  [[nodiscard]] ibv_wc_status send(const octets& frame) const {
    std::memcpy(memory.data(), frame.data(), frame.size());
    return carry_out(make(IBV_WR_SEND, static_cast<std::uint32_t>(frame.size())));
  }

  /// Whether a frame from `sender` arrives, whole and once.
  [[nodiscard]] bool hears(const raw_end& sender, const octets& frame) {
    for (; posted < 2; ++posted) check_code(post_receive(), "post a receive");
    REQUIRE(sender.send(frame) == IBV_WC_SUCCESS);
    const std::optional<ibv_wc> arrival = poll();
    if (!arrival) return false;
    --posted;
    CHECK(arrival->byte_len == frame.size());
    CHECK(std::memcmp(memory.data(), frame.data(), frame.size()) == 0);
    CHECK_FALSE(poll());
    return true;
  }

  int posted = 0;
};

struct raw_link {
  raw_end from;
  raw_end to;

  /// Whether a normal rule with these specs lets the frame in.
  bool passes(const octets& frame, const auto&... specs) {
    const held<ibv_flow> rule = to.rule(IBV_FLOW_ATTR_NORMAL, specs...);
    return to.hears(from, frame);
  }
};

}  // namespace

TEST_CASE("a frame arrives only while a rule wants it and a receive is posted") {
  for (const std::string name : {"mlx5-roce", "bnxt", "dual-roce", "default"}) {
    INFO(name);
    const std::uint8_t port_number = name == "default" ? 3 : 1;
    const raw_end from("profile=" + name, port_number);
    raw_end to("profile=" + name, port_number);
    CHECK((to.device.limits.device_cap_flags & IBV_DEVICE_MANAGED_FLOW_STEERING) != 0);
    held<ibv_flow> rule = to.rule(IBV_FLOW_ATTR_NORMAL, station_mac());
    CHECK(from.send(plain_frame) == IBV_WC_SUCCESS);
    CHECK_FALSE(to.poll());
    CHECK(to.hears(from, plain_frame));
    CHECK_FALSE(to.hears(from, joined({to_stranger, ipv4(IPPROTO_UDP)})));
    CHECK_BREAKS("destroy-order", ibv_destroy_qp(to.qp.get()) == EBUSY);
    rule.reset();
    CHECK_FALSE(to.hears(from, plain_frame));
  }
}

TEST_CASE("an Ethernet spec sees the tag, and the type after it") {
  raw_link link;
  const octets tagged = joined({to_station, vlan_5, ipv4(IPPROTO_UDP)});
  const auto in_vlan = [](std::uint16_t id) {
    return spec<ibv_flow_spec_eth>(IBV_FLOW_SPEC_ETH, {{}, {}, htobe16(0x800), htobe16(id)},
                                   {{}, {}, 0xffff, htobe16(0xfff)});
  };
  CHECK(link.passes(tagged, in_vlan(5)));
  CHECK(link.passes(tagged, station_mac()));
  CHECK_FALSE(link.passes(tagged, in_vlan(6)));
  CHECK_FALSE(link.passes(plain_frame, in_vlan(0)));
  CHECK_FALSE(link.passes(joined({to_station, vlan_5, ipv6(1)}), in_vlan(5)));
}

TEST_CASE("IP and port specs compare what their masks cover") {
  raw_link link;
  const auto to_host = [](std::uint32_t mask) {
    return spec<ibv_flow_spec_ipv4>(IBV_FLOW_SPEC_IPV4, {0, htobe32(0x7f000002)},
                                    {0, htobe32(mask)});
  };
  const octets to_host_3 = joined({to_station, ipv4(IPPROTO_TCP, 3), ports_7_to_9});
  CHECK(link.passes(plain_frame, to_host(0xffffffff)));
  CHECK_FALSE(link.passes(to_host_3, to_host(0xffffffff)));
  CHECK(link.passes(to_host_3, to_host(0xffffff00)));

  const auto with_tos = [](std::uint8_t tos) {
    return spec<ibv_flow_spec_ipv4_ext>(IBV_FLOW_SPEC_IPV4_EXT, {0, 0, IPPROTO_UDP, tos, 64, 0},
                                        {0, 0, 255, 255, 255, 0});
  };
  CHECK(link.passes(plain_frame, with_tos(32)));
  CHECK_FALSE(link.passes(plain_frame, with_tos(0)));

  const auto to_port = [](ibv_flow_spec_type protocol, std::uint16_t port) {
    return spec<ibv_flow_spec_tcp_udp>(protocol, {htobe16(port), htobe16(7)}, {0xffff, 0xffff});
  };
  CHECK(link.passes(plain_frame, station_mac(), to_host(0), to_port(IBV_FLOW_SPEC_UDP, 9)));
  CHECK_FALSE(link.passes(plain_frame, to_port(IBV_FLOW_SPEC_UDP, 8)));
  CHECK_FALSE(link.passes(plain_frame, to_port(IBV_FLOW_SPEC_TCP, 9)));
  CHECK(link.passes(to_host_3, to_port(IBV_FLOW_SPEC_TCP, 9)));

  auto labelled = spec<ibv_flow_spec_ipv6>(IBV_FLOW_SPEC_IPV6, {}, {});
  labelled.val.dst_ip[15] = 1;
  labelled.val.flow_label = htobe32(0x12345);
  labelled.mask.dst_ip[15] = 255;
  labelled.mask.flow_label = htobe32(0xfffff);
  const octets over_ipv6 = joined({to_station, ipv6(1), ports_7_to_9});
  CHECK(link.passes(over_ipv6, labelled, to_port(IBV_FLOW_SPEC_UDP, 9)));
  CHECK_FALSE(link.passes(joined({to_station, ipv6(2)}), labelled));
  CHECK_FALSE(link.passes(over_ipv6, to_host(0)));
  CHECK_FALSE(link.passes(joined({to_station, {8, 0, 0x45}}), to_host(0)));
}

TEST_CASE("default rules get what no normal rule claims, and a sniffer gets everything") {
  raw_link link;
  const octets stray = joined({to_stranger, ipv4(IPPROTO_UDP)});
  held<ibv_flow> rule = link.to.rule(IBV_FLOW_ATTR_MC_DEFAULT);
  CHECK(link.to.hears(link.from, joined({to_group, ipv4(IPPROTO_UDP)})));
  CHECK_FALSE(link.to.hears(link.from, stray));
  rule = link.to.rule(IBV_FLOW_ATTR_ALL_DEFAULT);
  CHECK(link.to.hears(link.from, stray));
  CHECK(link.to.hears(link.from, plain_frame));

  ibv_cq* const cq = link.to.cq.get();
  ibv_qp_init_attr wanted{nullptr, cq, cq, nullptr, {1, 1, 1, 1, 0}, IBV_QPT_RAW_PACKET, 0};
  owned<ibv_qp> sibling = own(ibv_create_qp(link.to.pd.get(), &wanted), "create a QP");
  std::swap(sibling, link.to.qp);
  link.to.make_ready();
  const held<ibv_flow> claim = link.to.rule(IBV_FLOW_ATTR_NORMAL, station_mac());
  std::swap(sibling, link.to.qp);
  CHECK_FALSE(link.to.hears(link.from, plain_frame));
  rule = link.to.rule(IBV_FLOW_ATTR_SNIFFER);
  CHECK(link.to.hears(link.from, plain_frame));
  CHECK_FALSE(link.to.hears(link.to, plain_frame));
}

TEST_CASE("frame-size, opcode, flow and raw-port: what a raw queue pair refuses") {
  raw_link link;
  octets jumbo = plain_frame;
  jumbo.resize(9600);
  CHECK(link.passes(jumbo, station_mac()));
  CHECK_BREAKS("opcode", link.from.post(link.from.make(IBV_WR_RDMA_WRITE)) == EINVAL);
  ibv_flow_spec_eth unsized = station_mac();
  unsized.size = 0;
  CHECK_BREAKS("flow", link.to.try_rule(IBV_FLOW_ATTR_NORMAL, unsized) == nullptr);
  link.to.device.number = 2;
  CHECK_BREAKS("flow", link.to.try_rule(IBV_FLOW_ATTR_SNIFFER) == nullptr);
  CHECK_BREAKS("frame-size", link.from.send(octets(9601)) == IBV_WC_LOC_LEN_ERR);
  CHECK_BREAKS("frame-size", link.to.send(octets(13)) == IBV_WC_LOC_LEN_ERR);

  const strangers infiniband({.setup = "profile=mlx4", .type = IBV_QPT_RAW_PACKET});
  CHECK_BREAKS("raw-port", infiniband.a.move_to(IBV_QPS_INIT, infiniband.a.attributes()) == EINVAL);
  CHECK_THROWS_WITH(raw_end("profile=qedr"), "cannot create a QP: Operation not supported");
  CHECK_THROWS_WITH(raw_end("profile=bnxt no-raw-privilege=1"),
                    "cannot create a QP: Operation not permitted");
}

TEST_CASE("rate-limit: pacing is for raw queue pairs, and shows in the trace as rules do") {
  const trace_file trace;
  const raw_end paced;
  ibv_device_attr_ex limits{};
  REQUIRE(ibv_query_device_ex(paced.pd->context, nullptr, &limits) == 0);
  CHECK(ibv_is_qpt_supported(limits.packet_pacing_caps.supported_qpts, IBV_QPT_RAW_PACKET));
  ibv_qp_rate_limit_attr limit{1000, 3000, 1500, 0};
  CHECK(ibv_modify_qp_rate_limit(paced.qp.get(), &limit) == 0);
  CHECK(ibv_modify_qp_rate_limit(end().qp.get(), &limit) == EOPNOTSUPP);
  ibv_qp_attr values{};
  values.rate_limit = 500;
  CHECK(paced.move_to(IBV_QPS_RTS, values, IBV_QP_RATE_LIMIT) == 0);
  limit.rate_limit = limits.packet_pacing_caps.qp_rate_limit_max + 1;
  CHECK_BREAKS("rate-limit", ibv_modify_qp_rate_limit(paced.qp.get(), &limit) == EINVAL);

  const std::string qpn = fmt::format("qpn={} ", paced.qp->qp_num);
  CHECK(trace["rate_limit"] == std::vector{qpn + "kbps=1000 burst=3000 packet_size=1500",
                                           qpn + "kbps=500 burst=0 packet_size=0"});
  const auto rule = paced.rule(IBV_FLOW_ATTR_NORMAL, station_mac(),
                               spec<ibv_flow_spec_tcp_udp>(IBV_FLOW_SPEC_UDP, {}, {}));
  CHECK(trace["create_flow"].at(0) == qpn + "type=normal specs=eth,udp");
}

TEST_CASE("a capture has one header, and every frame that any device sent") {
  const device_file capture(softnic::capture_variable);
  const raw_link link;
  REQUIRE(link.from.send(plain_frame) == IBV_WC_SUCCESS);
  REQUIRE(link.to.send(plain_frame) == IBV_WC_SUCCESS);
  const std::string file = capture.contents();
  CHECK(file.size() == 24 + (2 * (16 + plain_frame.size())));
  CHECK(file.ends_with(std::string(plain_frame.begin(), plain_frame.end())));
}
