// The rules for states, attributes and addresses, each broken on purpose.

#include <verbench/os/wait.hpp>

#include "rig.hpp"

using namespace rig;

TEST_CASE("qp-state: no step may be skipped") {
  const strangers s;
  CHECK_BREAKS("qp-state", s.a.move_to(IBV_QPS_RTR, s.a.attributes()) == EINVAL);
}

TEST_CASE("qp-mask: every bit of every step is needed, and a surplus one is refused") {
  for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_RAW_PACKET}) {
    const strangers s({.setup = "profile=mlx5-roce", .type = type});
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
      const int mask = s.a.mask_for(state);
      for (int bit = IBV_QP_STATE << 1; bit <= mask; bit <<= 1) {
        if ((mask & bit) != 0)
          CHECK_BREAKS("qp-mask", s.a.move_to(state, s.a.attributes(), mask & ~bit) == EINVAL);
      }
      const int surplus =
          state == IBV_QPS_RTS && type == IBV_QPT_RC ? IBV_QP_DEST_QPN : IBV_QP_TIMEOUT;
      CHECK_BREAKS("qp-mask", s.a.move_to(state, s.a.attributes(), mask | surplus) == EINVAL);
      CHECK_BREAKS("", s.a.move_to(state, s.a.attributes()) == 0);
    }
  }
}

TEST_CASE("qp-value, path-mtu, read-depth and route: values that do not fit") {
  const auto check = [](const char* rule, const char* setup, ibv_qp_state state,
                        const std::function<void(ibv_qp_attr&)>& spoil) {
    const strangers s({.setup = setup});
    for (auto step = IBV_QPS_INIT; step != state; step = static_cast<ibv_qp_state>(step + 1))
      REQUIRE(s.a.move_to(step, s.a.attributes()) == 0);
    ibv_qp_attr values = s.a.attributes();
    spoil(values);
    CHECK_BREAKS(rule, s.a.move_to(state, values) == EINVAL);
  };
  check("qp-value", "", IBV_QPS_INIT, [](auto& v) { v.port_num = 4; });
  check("qp-value", "", IBV_QPS_INIT, [](auto& v) { v.pkey_index = 2; });
  check("qp-value", "", IBV_QPS_RTR, [](auto& v) { v.rq_psn = 1 << 24; });
  check("qp-value", "", IBV_QPS_RTR, [](auto& v) { v.min_rnr_timer = 32; });
  check("qp-value", "", IBV_QPS_RTS, [](auto& v) { v.retry_cnt = 8; });
  check("path-mtu", "profile=bnxt", IBV_QPS_RTR, [](auto& v) { v.path_mtu = IBV_MTU_2048; });
  check("read-depth", "profile=mlx4", IBV_QPS_RTR, [](auto& v) { v.max_dest_rd_atomic = 128; });
  check("read-depth", "", IBV_QPS_RTS, [](auto& v) { v.max_rd_atomic = 17; });
  check("route", "", IBV_QPS_RTR, [](auto& v) { v.ah_attr.dlid = 0; });
  check("route", "profile=bnxt", IBV_QPS_RTR, [](auto& v) { v.ah_attr.is_global = 0; });
  check("route", "profile=bnxt", IBV_QPS_RTR, [](auto& v) { v.ah_attr.grh.sgid_index = 2; });
  check("route", "profile=bnxt", IBV_QPS_RTR, [](auto& v) { v.ah_attr.grh.sgid_index = 7; });
}

TEST_CASE("post-state and peer-not-ready: nothing is posted or sent too early") {
  strangers s;
  CHECK_BREAKS("post-state", s.b.post_receive() == EINVAL);
  REQUIRE(s.b.move_to(IBV_QPS_INIT, s.b.attributes()) == 0);
  CHECK(s.b.post_receive() == 0);
  CHECK_BREAKS("post-state", s.b.post(s.b.make(IBV_WR_SEND)) == ENOMEM);
  s.a.make_ready();
  CHECK_BREAKS("peer-not-ready", s.a.carry_out(s.a.make(IBV_WR_SEND)) == IBV_WC_RETRY_EXC_ERR);
}

TEST_CASE("psn, path-mtu and route: the two ends must agree") {
  const connected psn({}, [](auto& v) { v.sq_psn = 5; });
  CHECK_BREAKS("psn", psn.a.carry_out(psn.a.make(IBV_WR_RDMA_WRITE)) == IBV_WC_RETRY_EXC_ERR);

  const connected mtu({}, [](auto& v) { v.path_mtu = IBV_MTU_4096; });
  CHECK(mtu.a.carry_out(mtu.a.make(IBV_WR_RDMA_WRITE, 1024)) == IBV_WC_SUCCESS);
  CHECK_BREAKS("path-mtu",
               mtu.a.carry_out(mtu.a.make(IBV_WR_RDMA_WRITE, 1025)) == IBV_WC_REM_INV_REQ_ERR);

  const connected version({.setup = "profile=bnxt"}, [](auto& v) { v.ah_attr.grh.sgid_index = 4; });
  CHECK_BREAKS("route",
               version.a.carry_out(version.a.make(IBV_WR_RDMA_WRITE)) == IBV_WC_RETRY_EXC_ERR);

  const connected wrong_lid({}, [](auto& v) { v.ah_attr.dlid = 99; });
  CHECK(wrong_lid.a.carry_out(wrong_lid.a.make(IBV_WR_RDMA_WRITE)) == IBV_WC_RETRY_EXC_ERR);
}

TEST_CASE("read-depth: zero is no default, and the responder cannot be overrun") {
  const connected none_out({}, [](auto& v) { v.max_rd_atomic = 0; });
  CHECK_BREAKS("read-depth",
               none_out.a.carry_out(none_out.a.make(IBV_WR_RDMA_READ)) == IBV_WC_LOC_QP_OP_ERR);
  const connected none_in({}, {}, [](auto& v) { v.max_dest_rd_atomic = 0; });
  CHECK_BREAKS("read-depth",
               none_in.a.carry_out(none_in.a.make(IBV_WR_RDMA_READ)) == IBV_WC_REM_ACCESS_ERR);
  const connected fewer_in({}, {}, [](auto& v) { v.max_dest_rd_atomic = 2; });
  CHECK_BREAKS("read-depth",
               fewer_in.a.carry_out(fewer_in.a.make(IBV_WR_RDMA_READ)) == IBV_WC_REM_INV_REQ_ERR);
}

TEST_CASE("rnr: a send waits for its receive only while retries last") {
  for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM}) {
    const connected impatient({}, [](auto& v) { v.rnr_retry = 0; });
    CHECK_BREAKS("rnr",
                 impatient.a.carry_out(impatient.a.make(opcode)) == IBV_WC_RNR_RETRY_EXC_ERR);
  }
  const connected patient;
  REQUIRE(patient.a.post(patient.a.make(IBV_WR_SEND)) == 0);
  CHECK_FALSE(patient.a.poll());
  REQUIRE(patient.b.post_receive() == 0);
  // The send must be retried even though the sender is not polling.
  CHECK(patient.b.await().status == IBV_WC_SUCCESS);
  CHECK(patient.a.await().status == IBV_WC_SUCCESS);
}

TEST_CASE("an RNR timer of 0 is the longest wait") {
  const connected c({}, {}, [](auto& v) { v.min_rnr_timer = 0; });
  const verbench::deadline earliest = after(std::chrono::milliseconds(655));
  REQUIRE(c.a.post(c.a.make(IBV_WR_SEND)) == 0);
  REQUIRE(c.b.post_receive() == 0);
  CHECK(c.a.await().status == IBV_WC_SUCCESS);
  CHECK(expired(earliest));
}

TEST_CASE("qkey and datagram-size: such datagrams complete, and go nowhere") {
  const connected c({.type = IBV_QPT_UD});
  CHECK(c.a.carry_out(c.a.make(IBV_WR_SEND)) == IBV_WC_SUCCESS);  // No receive is posted yet.
  REQUIRE(c.b.post_receive() == 0);
  request wrong_key = c.a.make(IBV_WR_SEND);
  wrong_key.wr.ud.remote_qkey = 1;
  CHECK_BREAKS("qkey", c.a.carry_out(wrong_key) == IBV_WC_SUCCESS);
  CHECK_BREAKS("datagram-size", c.a.carry_out(c.a.make(IBV_WR_SEND, 4097)) == IBV_WC_SUCCESS);
  CHECK_FALSE(c.b.poll());
}

TEST_CASE("a device has only the queue pair types and inline space of its profile") {
  CHECK_THROWS_WITH(end({.setup = "profile=bnxt", .type = IBV_QPT_UC}),
                    "cannot create a QP: the provider gave no reason");
  CHECK_THROWS_WITH(end({.setup = "profile=mlx4", .extended_operations = IBV_QP_EX_WITH_SEND}),
                    "cannot create a QP: Operation not supported");
  CHECK_THROWS_WITH(end({.type = IBV_QPT_UD, .extended_operations = IBV_QP_EX_WITH_RDMA_READ}),
                    "cannot create a QP: Operation not supported");

  use_device("profile=qib");
  const port qib = active_ports("", {}).front();
  const auto pd = own(ibv_alloc_pd(qib.context.get()), "allocate a PD");
  const auto cq = own(ibv_create_cq(qib.context.get(), 1, nullptr, nullptr, 0), "create a CQ");
  ibv_qp_init_attr wanted{nullptr, cq.get(), cq.get(), nullptr, {1, 1, 1, 1, 236}, IBV_QPT_RC, 0};
  CHECK(owned<ibv_qp>(ibv_create_qp(pd.get(), &wanted)) != nullptr);
  CHECK(wanted.cap.max_inline_data == 0);
}
