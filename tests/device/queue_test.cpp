// The rules for slots, completions, events and the ibv_wr_* API.

#include <array>
#include <cstring>

#include "rig.hpp"

using namespace rig;

TEST_CASE("send-slots and receive-slots: only polling frees a slot") {
  const connected c;
  request quiet = c.a.make(IBV_WR_SEND);
  quiet.send_flags = 0;
  for (int i = 0; i < 4; ++i) {
    REQUIRE(c.b.post_receive() == 0);
    REQUIRE(c.a.post(i < 3 ? quiet : c.a.make(IBV_WR_SEND)) == 0);
  }
  CHECK_BREAKS("send-slots", c.a.post(quiet) == ENOMEM);
  CHECK_BREAKS("receive-slots", c.b.post_receive() == ENOMEM);
  CHECK(c.a.poll());
  CHECK_FALSE(c.a.poll());
  for (int i = 0; i < 4; ++i) CHECK(c.a.post(c.a.make(IBV_WR_RDMA_WRITE)) == 0);
  CHECK(c.b.poll());
  CHECK(c.b.post_receive() == 0);
}

TEST_CASE("a list stops at the request that is rejected, and those before it are live") {
  const connected c({.depth = 1});
  request second = c.a.make(IBV_WR_RDMA_WRITE);
  request first = second;
  first.sg_list = second.sg_list = &first.segment;
  first.next = &second;
  ibv_send_wr* rejected = nullptr;
  CHECK_BREAKS("send-slots", ibv_post_send(c.a.qp.get(), &first, &rejected) == ENOMEM);
  CHECK(rejected == &second);
  CHECK(c.a.await().status == IBV_WC_SUCCESS);
}

TEST_CASE("cq-overrun: the queue dies, with an event") {
  const connected c({.cq_entries = 2});
  for (int i = 0; i < 3; ++i) REQUIRE(c.a.post(c.a.make(IBV_WR_RDMA_WRITE)) == 0);
  ibv_wc completion{};
  CHECK_BREAKS("cq-overrun", ibv_poll_cq(c.a.cq.get(), 1, &completion) < 0);
  CHECK(c.a.next_event() == IBV_EVENT_CQ_ERR);
}

TEST_CASE("a completion holds only its valid fields, and after an error all requests complete") {
  const connected c({.setup = "error-after=1"});
  REQUIRE(c.a.post(c.a.make(IBV_WR_RDMA_WRITE)) == 0);
  CHECK(c.a.await().byte_len != 8);

  request quiet = c.a.make(IBV_WR_RDMA_WRITE);
  quiet.send_flags = 0;
  REQUIRE(c.a.post_receive() == 0);
  REQUIRE(c.a.post(quiet) == 0);
  REQUIRE(c.a.post(quiet) == 0);
  const ibv_wc first = c.a.await();
  CHECK(first.status == IBV_WC_GENERAL_ERR);
  CHECK(first.wr_id == 42);
  CHECK(first.qp_num == c.a.qp->qp_num);
  int opcode = 0;  // After an error the opcode is garbage, which is undefined to read as an enum.
  std::memcpy(&opcode, &first.opcode, sizeof opcode);
  CHECK(opcode != IBV_WC_RDMA_WRITE);
  CHECK(c.a.await().status == IBV_WC_WR_FLUSH_ERR);
  CHECK(c.a.await().status == IBV_WC_WR_FLUSH_ERR);
}

TEST_CASE("ack-events: arming is one-shot, and an event must be acknowledged") {
  connected c;
  ibv_cq* woken = nullptr;
  void* context = nullptr;
  const auto send_and_get_event = [&] {
    REQUIRE(c.b.post_receive() == 0);
    REQUIRE(c.a.carry_out(c.a.make(IBV_WR_SEND)) == IBV_WC_SUCCESS);
    return ibv_get_cq_event(c.b.channel.get(), &woken, &context) == 0;
  };
  CHECK_FALSE(send_and_get_event());
  REQUIRE(ibv_req_notify_cq(c.b.cq.get(), 1) == 0);
  CHECK_FALSE(send_and_get_event());  // The CQ is armed for solicited messages only.
  REQUIRE(ibv_req_notify_cq(c.b.cq.get(), 0) == 0);
  CHECK(send_and_get_event());
  CHECK(context == &c.b);
  CHECK_FALSE(send_and_get_event());

  CHECK_BREAKS("destroy-order", ibv_destroy_cq(woken) == EBUSY);
  c.b.qp.reset();
  CHECK_BREAKS("ack-events", ibv_destroy_cq(woken) == EBUSY);
  ibv_ack_cq_events(woken, 1);
}

TEST_CASE("destroy-order: what is in use stays") {
  const connected c({.type = IBV_QPT_UD});
  CHECK_BREAKS("destroy-order", ibv_dealloc_pd(c.a.pd.get()) == EBUSY);
  CHECK_BREAKS("destroy-order", ibv_destroy_comp_channel(c.a.channel.get()) == EBUSY);
  REQUIRE(c.a.post(c.a.make(IBV_WR_SEND)) == 0);
  CHECK_BREAKS("destroy-order", ibv_destroy_ah(c.a.peer_handle.get()) == EBUSY);
  CHECK(c.a.await().status == IBV_WC_SUCCESS);
}

TEST_CASE("srq: receives are shared, a limit raises an event, and the queue pair takes none") {
  strangers s;
  ibv_srq_init_attr limits{nullptr, {4, 1, 0}};
  ibv_srq* const srq = ibv_create_srq(s.b.pd.get(), &limits);
  ibv_qp_init_attr wanted{nullptr, s.b.cq.get(), s.b.cq.get(), srq, {1, 1, 1, 1, 0}, IBV_QPT_RC, 0};
  CHECK_BREAKS("srq", ibv_create_qp(s.b.pd.get(), &wanted) == nullptr);
  wanted.cap.max_recv_wr = 0;
  s.b.qp.reset(ibv_create_qp(s.b.pd.get(), &wanted));
  s.a.make_ready();
  s.b.make_ready();
  CHECK_BREAKS("srq", s.b.post_receive() == EINVAL);

  ibv_sge into = s.b.segment(64);
  ibv_recv_wr receive{5, nullptr, &into, 1};
  ibv_recv_wr* rejected = nullptr;
  REQUIRE(ibv_post_srq_recv(srq, &receive, &rejected) == 0);
  limits.attr.srq_limit = 1;
  REQUIRE(ibv_modify_srq(srq, &limits.attr, IBV_SRQ_LIMIT) == 0);
  CHECK(s.a.carry_out(s.a.make(IBV_WR_SEND)) == IBV_WC_SUCCESS);
  CHECK(s.b.await().wr_id == 5);
  CHECK(s.b.next_event() == IBV_EVENT_SRQ_LIMIT_REACHED);
  CHECK_BREAKS("destroy-order", ibv_destroy_srq(srq) == EBUSY);
  s.b.qp.reset();
  CHECK(ibv_destroy_srq(srq) == 0);
}

TEST_CASE("batch: a mistake shows in ibv_wr_complete, which drops the whole batch") {
  const connected c({.extended_operations = IBV_QP_EX_WITH_RDMA_WRITE});
  ibv_qp_ex* const qp = ibv_qp_to_qp_ex(c.a.qp.get());
  const ibv_sge from = c.a.segment(8);
  const auto after_a_good_request = [&](const std::function<void()>& more) {
    ibv_wr_start(qp);
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_rdma_write(qp, c.b.memory.rkey(), c.b.segment(0).addr);
    ibv_wr_set_sge(qp, from.lkey, from.addr, from.length);
    more();
    return ibv_wr_complete(qp);
  };
  CHECK_BREAKS("batch", after_a_good_request([&] { ibv_wr_rdma_write(qp, 0, 0); }) == EINVAL);
  CHECK_BREAKS("batch", after_a_good_request(
                            [&] { ibv_wr_set_sge(qp, from.lkey, from.addr, 8); }) == EINVAL);
  CHECK_BREAKS("batch", after_a_good_request([&] {
                          ibv_wr_send(qp), ibv_wr_set_sge(qp, from.lkey, from.addr, 8);
                        }) == EINVAL);
  CHECK_FALSE(c.a.poll());
  CHECK_BREAKS("batch", after_a_good_request(
                            [&] { CHECK(c.a.post(c.a.make(IBV_WR_RDMA_WRITE)) == EINVAL); }) == 0);
  CHECK(c.a.await().status == IBV_WC_SUCCESS);
}

TEST_CASE("a seeded device returns short batches, and completes a reply before its send") {
  const connected c({.setup = "seed=1", .depth = 16, .cq_entries = 32});
  for (int i = 0; i < 16; ++i) {
    REQUIRE(c.b.post_receive() == 0);
    REQUIRE(c.a.carry_out(c.a.make(IBV_WR_SEND)) == IBV_WC_SUCCESS);
  }
  std::array<ibv_wc, 16> batch{};
  CHECK(ibv_poll_cq(c.b.cq.get(), 16, batch.data()) < 16);
  while (c.b.poll()) {
  }

  bool reply_came_first = false;
  for (int round = 0; round < 2000 && !reply_came_first; ++round) {
    REQUIRE(c.a.post_receive() + c.b.post_receive() + c.a.post(c.a.make(IBV_WR_SEND)) == 0);
    std::vector<ibv_wc_opcode> at_a;
    for (int at_b = 0; at_a.size() < 2 || at_b < 2;) {
      if (const auto got = c.a.poll()) at_a.push_back(got->opcode);
      if (c.b.poll() && ++at_b == 1) REQUIRE(c.b.post(c.b.make(IBV_WR_SEND)) == 0);
    }
    reply_came_first = at_a.front() == IBV_WC_RECV;
  }
  CHECK(reply_came_first);
}

TEST_CASE("a port that goes down raises an event, and nothing is acknowledged after") {
  const connected c({.setup = "port-down-after=1"});
  CHECK(c.a.carry_out(c.a.make(IBV_WR_RDMA_WRITE)) == IBV_WC_SUCCESS);
  CHECK(c.a.carry_out(c.a.make(IBV_WR_RDMA_WRITE)) == IBV_WC_RETRY_EXC_ERR);
  CHECK(c.a.next_event() == IBV_EVENT_PORT_ERR);
}
