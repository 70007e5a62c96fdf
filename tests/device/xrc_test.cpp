// XRC: domains, SRQ numbers, and XRC_SEND and XRC_RECV QPs.

#include <fcntl.h>

#include "rig.hpp"

using namespace rig;

namespace {

ibv_xrcd* try_open_domain(const end& owner, int file = -1, int flags = O_CREAT) {
  ibv_xrcd_init_attr wanted{IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, file, flags};
  return ibv_open_xrcd(owner.pd->context, &wanted);
}

held<ibv_xrcd> open_domain(const end& owner, int file = -1) {
  return hold(try_open_domain(owner, file), ibv_close_xrcd);
}

ibv_srq* try_create_srq(ibv_pd* pd, ibv_xrcd* domain, ibv_cq* cq) {
  constexpr std::uint32_t mask =
      IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
  ibv_srq_init_attr_ex wanted{nullptr, {4, 1, 0}, mask, IBV_SRQT_XRC, pd, domain, cq, {}};
  return ibv_create_srq_ex(pd->context, &wanted);
}

ibv_qp* try_create_receiver(const end& owner, ibv_xrcd* domain) {
  ibv_qp_init_attr_ex wanted{};
  wanted.qp_type = IBV_QPT_XRC_RECV;
  wanted.comp_mask = IBV_QP_INIT_ATTR_XRCD;
  wanted.xrcd = domain;
  return ibv_create_qp_ex(owner.pd->context, &wanted);
}

std::uint32_t number_of(const held<ibv_srq>& srq) {
  std::uint32_t number = 0;
  check_code(ibv_get_srq_num(srq.get(), &number), "number an SRQ");
  return number;
}

/// `a` sends, and `b` receives into an SRQ. Both are still in reset.
struct xrc_strangers : strangers {
  held<ibv_xrcd> domain;
  held<ibv_srq> srq = srq_in(domain);

  explicit xrc_strangers(const std::string& setup = "", std::uint64_t operations = 0, int file = -1)
      : strangers({.setup = setup, .type = IBV_QPT_XRC_SEND, .extended_operations = operations}),
        domain(open_domain(b, file)) {
    b.qp = own(try_create_receiver(b, domain.get()), "create an XRC_RECV QP");
  }
  ~xrc_strangers() { b.qp.reset(); }

  [[nodiscard]] held<ibv_srq> srq_in(const held<ibv_xrcd>& home) const {
    return hold(try_create_srq(b.pd.get(), home.get(), b.cq.get()), ibv_destroy_srq);
  }

  [[nodiscard]] request make(ibv_wr_opcode opcode, const held<ibv_srq>& target) const {
    request work = a.make(opcode);
    work.qp_type.xrc.remote_srqn = number_of(target);
    return work;
  }

  void post_receive(const held<ibv_srq>& target, std::uint64_t id = 7) const {
    ibv_sge into = b.segment(64);
    ibv_recv_wr work{id, nullptr, &into, 1};
    ibv_recv_wr* rejected = nullptr;
    check_code(ibv_post_srq_recv(target.get(), &work, &rejected), "post a receive");
  }
};

struct xrc_link : xrc_strangers {
  explicit xrc_link(const std::string& setup = "", std::uint64_t operations = 0, int file = -1)
      : xrc_strangers(setup, operations, file) {
    a.make_ready();
    b.make_ready();
  }
};

}  // namespace

TEST_CASE("XRC carries every operation, on each profile that has it") {
  for (const std::string name : {"default", "mlx5-ib", "mlx5-roce", "mlx4", "qedr"}) {
    INFO(name);
    const xrc_link x("profile=" + name);
    CHECK((x.a.device.limits.device_cap_flags & IBV_DEVICE_XRC) != 0);
    for (const ibv_wr_opcode opcode :
         {IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE_WITH_IMM}) {
      x.post_receive(x.srq);
      x.a.bytes()[0] = static_cast<std::byte>(opcode);
      CHECK(x.a.carry_out(x.make(opcode, x.srq)) == IBV_WC_SUCCESS);
      CHECK(x.b.await().qp_num == x.b.qp->qp_num);
      CHECK(x.b.bytes()[0] == x.a.bytes()[0]);
    }
    x.a.bytes()[0] = std::byte{40};
    CHECK(x.a.carry_out(x.make(IBV_WR_RDMA_WRITE, x.srq)) == IBV_WC_SUCCESS);
    request add = x.make(IBV_WR_ATOMIC_FETCH_AND_ADD, x.srq);
    add.wr.atomic.compare_add = 0x0202'0202'0202'0202;
    CHECK(x.a.carry_out(add) == IBV_WC_SUCCESS);
    CHECK(x.a.carry_out(x.make(IBV_WR_RDMA_READ, x.srq)) == IBV_WC_SUCCESS);
    CHECK(x.a.bytes()[0] == std::byte{42});
  }
  const end without({.setup = "profile=bnxt"});
  CHECK((without.device.limits.device_cap_flags & IBV_DEVICE_XRC) == 0);
  CHECK_THROWS_WITH(open_domain(without), "cannot create an object: Operation not supported");
}

TEST_CASE("ibv_wr_set_xrc_srqn chooses among the SRQs of a domain") {
  const xrc_link x("", IBV_QP_EX_WITH_SEND);
  const held<ibv_srq> second = x.srq_in(x.domain);
  x.post_receive(x.srq, 1);
  x.post_receive(second, 2);
  ibv_qp_ex* const builder = ibv_qp_to_qp_ex(x.a.qp.get());
  ibv_wr_start(builder);
  for (const std::uint32_t number : {number_of(second), number_of(x.srq)}) {
    ibv_wr_send(builder);
    ibv_wr_set_xrc_srqn(builder, number);
    ibv_wr_set_sge(builder, x.a.memory.lkey(), x.a.segment(0).addr, 8);
  }
  REQUIRE(ibv_wr_complete(builder) == 0);
  CHECK(x.b.await().wr_id == 2);
  CHECK(x.b.await().wr_id == 1);
}

TEST_CASE("xrc-srq: even a write names an SRQ, of the peer's domain") {
  const xrc_link unnamed;
  CHECK_BREAKS("xrc-srq",
               unnamed.a.carry_out(unnamed.a.make(IBV_WR_RDMA_WRITE)) == IBV_WC_REM_INV_REQ_ERR);

  const xrc_link x;
  const held<ibv_xrcd> other_domain = open_domain(x.b);
  const held<ibv_srq> outsider = x.srq_in(other_domain);
  CHECK_BREAKS("xrc-srq",
               x.a.carry_out(x.make(IBV_WR_RDMA_WRITE, outsider)) == IBV_WC_REM_INV_REQ_ERR);
  CHECK_BREAKS("xrc-srq", try_create_srq(x.b.pd.get(), x.domain.get(), nullptr) == nullptr);
  ibv_qp_init_attr rc{nullptr, x.b.cq.get(), x.b.cq.get(), x.srq.get(), {1, 0, 1, 0, 0}, IBV_QPT_RC,
                      0};
  CHECK_BREAKS("xrc-srq", ibv_create_qp(x.b.pd.get(), &rc) == nullptr);
}

TEST_CASE("remote-access: an XRC target lies in the PD of the SRQ") {
  const xrc_link x;
  const owned<ibv_pd> other_pd = own(ibv_alloc_pd(x.b.pd->context), "allocate a PD");
  const auto srq =
      hold(try_create_srq(other_pd.get(), x.domain.get(), x.b.cq.get()), ibv_destroy_srq);
  CHECK_BREAKS("remote-access",
               x.a.carry_out(x.make(IBV_WR_RDMA_WRITE, srq)) == IBV_WC_REM_ACCESS_ERR);
}

TEST_CASE("xrc-domain: a domain is created or has a file, and one file is one domain") {
  const support::scratch_folder folder;
  const descriptor file(::open((folder / "domain").c_str(), O_RDONLY | O_CREAT, 0600));
  const xrc_link x("", 0, file.get());
  const held<ibv_xrcd> again = open_domain(x.b, file.get());
  const held<ibv_srq> srq = x.srq_in(again);
  CHECK(x.a.carry_out(x.make(IBV_WR_RDMA_WRITE, srq)) == IBV_WC_SUCCESS);
  CHECK_BREAKS("xrc-domain", try_open_domain(x.b, -1, 0) == nullptr);
  CHECK_BREAKS("xrc-domain", try_create_receiver(x.b, nullptr) == nullptr);
}

TEST_CASE("qp-mask: each half of XRC needs its own attributes") {
  const xrc_strangers x;
  for (const end* half : {&x.a, &x.b}) {
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
      const int mask = half->mask_for(state);
      for (int bit = IBV_QP_STATE << 1; bit <= mask; bit <<= 1) {
        if ((mask & bit) != 0)
          CHECK_BREAKS("qp-mask", half->move_to(state, half->attributes(), mask & ~bit) == EINVAL);
      }
      CHECK_BREAKS("qp-mask",
                   half->move_to(state, half->attributes(), mask | IBV_QP_QKEY) == EINVAL);
      CHECK_BREAKS("", half->move_to(state, half->attributes()) == 0);
    }
  }
}

TEST_CASE("each half of XRC ignores the other's attributes") {
  const xrc_strangers x;
  for (const end* half : {&x.a, &x.b}) {
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS})
      CHECK(half->move_to(state, half->attributes(), x.a.mask_for(state) | x.b.mask_for(state)) ==
            0);
  }
}

TEST_CASE("opcode, srq and destroy-order: what the parts of XRC cannot do") {
  xrc_link x;
  CHECK_BREAKS("opcode", x.b.post(x.b.make(IBV_WR_SEND)) == EINVAL);
  CHECK_BREAKS("srq", x.a.post_receive() == EINVAL);
  CHECK_BREAKS("srq", x.b.post_receive() == EINVAL);
  CHECK_BREAKS("destroy-order", ibv_close_xrcd(x.domain.get()) == EBUSY);
  CHECK_BREAKS("destroy-order", ibv_destroy_cq(x.b.cq.get()) == EBUSY);

  x.post_receive(x.srq);
  REQUIRE(x.a.carry_out(x.make(IBV_WR_SEND, x.srq)) == IBV_WC_SUCCESS);
  x.srq.reset();
  CHECK_FALSE(x.b.poll());  // Destroying an SRQ removes its completions from the CQ.
}

TEST_CASE("on the null profile an XRC receive completes as it is posted") {
  const xrc_link x("profile=null");
  x.post_receive(x.srq, 5);
  CHECK(x.b.await().wr_id == 5);
}
