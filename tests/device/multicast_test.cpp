// Multicast: attaching, joining, and which QPs receive a group's messages.

#include <unistd.h>

#include <bit>
#include <utility>

#include <fmt/format.h>

#include <verbench/verbs/rdma_cm.hpp>

#include "rig.hpp"

using namespace rig;

namespace {

/// Tests that run at the same time share the fabric, so a group's address includes the process ID.
std::string own_ipv6_group() {
  return fmt::format("ff12:1::{:x}:1", 0x8000 | (::getpid() & 0x7fff));
}
std::string own_ipv4_group() {
  return fmt::format("239.1.{}.{}", ::getpid() / 256 % 256, ::getpid() % 256);
}

socket_address address_of(const std::string& text) { return resolve_host(text, 0).front(); }

/// An rdma_cm ID that has joined a group, and has no QP.
struct joined_id {
  cm_events events;
  owned<rdma_cm_id> id = events.create_id(RDMA_PS_UDP);
  socket_address address;
  rdma_ud_param group{};

  explicit joined_id(const std::string& text, std::uint32_t flags = RDMA_MC_JOIN_FLAG_FULLMEMBER)
      : address(address_of(text)) {
    check_errno(rdma_bind_addr(id.get(), address_of("127.0.0.1").get()), "bind");
    join(flags);
  }

  void join(std::uint32_t flags = RDMA_MC_JOIN_FLAG_FULLMEMBER) {
    rdma_cm_join_mc_attr_ex wanted{RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
                                   flags, address.get()};
    check_errno(rdma_join_multicast_ex(id.get(), &wanted, this), "join");
    rdma_cm_event* event = nullptr;
    check_errno(rdma_get_cm_event(events.get(), &event), "read an event");
    CHECK(event->event == RDMA_CM_EVENT_MULTICAST_JOIN);
    CHECK(event->param.ud.private_data == this);
    group = event->param.ud;
    rdma_ack_cm_event(event);
  }

  [[nodiscard]] verbench::ip_address gid() const {
    return std::bit_cast<verbench::ip_address>(group.ah_attr.grh.dgid);
  }
};

/// A UD QP on its own open device, with a receive posted.
struct ud_end : end {
  explicit ud_end(const std::string& setup = "") : end({.setup = setup, .type = IBV_QPT_UD}) {
    peer = this;
    make_ready([](ibv_qp_attr& v) { v.qkey = RDMA_UDP_QKEY; });
    check_code(post_receive(), "post a receive");
  }

  [[nodiscard]] int attach(const rdma_ud_param& group) const {
    return ibv_attach_mcast(qp.get(), &group.ah_attr.grh.dgid, group.ah_attr.dlid);
  }
  [[nodiscard]] int detach(const rdma_ud_param& group) const {
    return ibv_detach_mcast(qp.get(), &group.ah_attr.grh.dgid, group.ah_attr.dlid);
  }

  [[nodiscard]] bool send(rdma_ud_param group) const {
    const owned<ibv_ah> handle = own(ibv_create_ah(pd.get(), &group.ah_attr), "create an AH");
    request work = make(IBV_WR_SEND);
    work.wr.ud = {handle.get(), group.qp_num, group.qkey};
    return carry_out(work) == IBV_WC_SUCCESS;
  }
};

}  // namespace

TEST_CASE("a datagram to a group reaches each attached queue pair once, and no other") {
  for (const char* setup : {"", "profile=mlx5-roce"}) {
    for (const std::string& address : {own_ipv4_group(), own_ipv6_group()}) {
      INFO(setup, " ", address);
      const ud_end sender(setup);
      const ud_end early(setup);
      const ud_end late(setup);
      const joined_id joined(address);
      REQUIRE(early.attach(joined.group) == 0);
      REQUIRE(early.attach(joined.group) == 0);
      REQUIRE(early.post_receive() == 0);
      sender.bytes()[0] = std::byte{9};
      REQUIRE(sender.send(joined.group));
      const ibv_wc heard = early.await();
      CHECK(heard.src_qp == sender.qp->qp_num);
      CHECK(heard.wc_flags == IBV_WC_GRH);
      CHECK(early.bytes()[40] == std::byte{9});
      CHECK_FALSE(early.poll());
      CHECK_FALSE(late.poll());

      REQUIRE(late.attach(joined.group) == 0);
      REQUIRE(early.detach(joined.group) == 0);
      REQUIRE(sender.send(joined.group));
      CHECK(late.poll());
      CHECK_FALSE(early.poll());
      REQUIRE(late.detach(joined.group) == 0);
    }
  }
}

TEST_CASE("an address maps to a GID, and on InfiniBand to a stable LID") {
  use_device("");
  const joined_id first("ff01:0:2:c985::7");
  CHECK(first.gid() == first.address.ip());
  CHECK(first.group.qp_num == 0xffffff);
  CHECK(first.group.ah_attr.dlid >= 0xc000);
  CHECK(first.group.ah_attr.dlid == joined_id("ff01:0:2:c985::7").group.ah_attr.dlid);
  CHECK(first.group.ah_attr.dlid != joined_id("ff01:0:2:c985::8").group.ah_attr.dlid);
  CHECK(to_text(joined_id("239.1.2.3").gid()) == "ff12:401b:ffff:1::f01:203");
  use_device("profile=bnxt");
  CHECK(to_text(joined_id("239.1.2.3").gid()) == "239.1.2.3");
}

TEST_CASE("multicast-join: attaching is enough on RoCE, and not on InfiniBand") {
  for (const std::string setup : {"", "profile=mlx5-roce"}) {
    const bool needs_join = setup.empty();
    const ud_end sender(setup);
    const ud_end member(setup);
    const joined_id only_sends(own_ipv6_group(), RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER);
    const rdma_ud_param& group = only_sends.group;
    REQUIRE(member.attach(group) == 0);
    CHECK_BREAKS(needs_join ? "multicast-join" : "", sender.send(group));
    CHECK(member.poll().has_value() != needs_join);

    joined_id full(own_ipv6_group());
    REQUIRE(member.post_receive() == 0);
    CHECK_BREAKS("", sender.send(group));
    CHECK(member.poll());
    REQUIRE(rdma_leave_multicast(full.id.get(), full.address.get()) == 0);
    CHECK_BREAKS(needs_join ? "multicast-join" : "", sender.send(group));
    REQUIRE(member.detach(group) == 0);
  }
}

TEST_CASE("a join attaches the id's own queue pair, and leaving detaches it") {
  const ud_end sender;
  joined_id joined(own_ipv6_group());
  rdma_cm_id* const id = joined.id.get();
  REQUIRE(rdma_leave_multicast(id, joined.address.get()) == 0);
  const owned<ibv_cq> cq = own(ibv_create_cq(id->verbs, 4, nullptr, nullptr, 0), "create a CQ");
  const registered_buffer memory(id->pd, 64, IBV_ACCESS_LOCAL_WRITE);
  ibv_qp_init_attr wanted{nullptr, cq.get(), cq.get(), nullptr, {1, 1, 1, 1, 0}, IBV_QPT_UD, 0};
  REQUIRE(rdma_create_qp(id, nullptr, &wanted) == 0);
  ibv_sge into{reinterpret_cast<std::uintptr_t>(memory.data()), 64, memory.lkey()};
  ibv_recv_wr receive{1, nullptr, &into, 1};
  ibv_recv_wr* rejected = nullptr;
  REQUIRE(ibv_post_recv(id->qp, &receive, &rejected) == 0);

  const trace_file trace;
  joined.join();
  CHECK(trace["attach_mcast"].at(0) == fmt::format("qpn={} gid={} lid={}", id->qp->qp_num,
                                                   own_ipv6_group(), joined.group.ah_attr.dlid));
  REQUIRE(sender.send(joined.group));
  ibv_wc heard{};
  CHECK(ibv_poll_cq(cq.get(), 1, &heard) == 1);
  CHECK_BREAKS("destroy-order", ibv_destroy_qp(id->qp) == EBUSY);
  REQUIRE(rdma_leave_multicast(id, joined.address.get()) == 0);
  CHECK(ibv_destroy_qp(std::exchange(id->qp, nullptr)) == 0);
}

TEST_CASE("multicast: only UD, and only with a group's GID and LID") {
  const ud_end member;
  const joined_id joined(own_ipv6_group());
  rdma_ud_param wrong = joined.group;
  CHECK_BREAKS("multicast", ibv_attach_mcast(end().qp.get(), &wrong.ah_attr.grh.dgid,
                                             wrong.ah_attr.dlid) == EINVAL);
  CHECK_BREAKS("multicast", member.detach(joined.group) == EINVAL);
  wrong.ah_attr.dlid = 1;
  CHECK_BREAKS("multicast", member.attach(wrong) == EINVAL);
  CHECK_BREAKS("multicast", member.send(wrong));
  wrong = joined.group;
  wrong.ah_attr.grh.dgid.raw[0] = 0xfe;
  CHECK_BREAKS("multicast", member.attach(wrong) == EINVAL);
  CHECK_BREAKS("multicast",
               rdma_join_multicast(joined.id.get(), address_of("127.0.0.1").get(), nullptr) == -1);
}
