// The rules of rdma_cm and of iWARP.

#include <array>
#include <future>

#include <verbench/verbs/rdma_cm.hpp>

#include "rig.hpp"

using namespace rig;

namespace {

wait_limit a_while() {
  return {after(std::chrono::seconds(5)), [] {}};
}

/// Two unconnected ends. `b` listens with rdma_cm, and `a` has resolved a route to `b`.
struct dialled : strangers {
  cm_events a_events;
  cm_events b_events;
  socket_address here = resolve_host("127.0.0.1", 0).front();
  owned<rdma_cm_id> listener = b_events.try_listen(here, RDMA_PS_TCP);
  owned<rdma_cm_id> caller = a_events.create_id(RDMA_PS_TCP);
  owned<rdma_cm_id> callee;

  explicit dialled(const shape& wanted) : strangers(wanted) {
    resolve_route(a_events, caller.get(), nullptr,
                  {here.ip(), ntohs(rdma_get_src_port(listener.get()))}, a_while());
    cm_move(caller.get(), a.qp.get(), IBV_QPS_INIT, terms());
  }

  static qp_attributes terms() { return {.access = all_rights}; }

  void connect() {
    auto connecting = std::async(std::launch::async, [&] {
      cm_connect(a_events, caller.get(), a.qp.get(), terms(), a_while());
    });
    callee = b_events.expect(RDMA_CM_EVENT_CONNECT_REQUEST, a_while()).requester;
    cm_accept(callee.get(), b.qp.get(), terms());
    connecting.get();
    b_events.expect(RDMA_CM_EVENT_ESTABLISHED, a_while());
  }
};

struct iwarp_link : dialled {
  explicit iwarp_link(unsigned rights = all_rights)
      : dialled({.setup = "profile=cxgb4", .rights = rights}) {
    connect();
  }
};

}  // namespace

TEST_CASE("iwarp-connect: never by hand") {
  const strangers s({.setup = "profile=irdma"});
  REQUIRE(s.a.move_to(IBV_QPS_INIT, s.a.attributes()) == 0);
  CHECK_BREAKS("iwarp-connect", s.a.move_to(IBV_QPS_RTR, s.a.attributes()) == EINVAL);
}

TEST_CASE("iwarp-first: the connecting side sends first") {
  const iwarp_link eager;
  CHECK_BREAKS("iwarp-first",
               eager.b.carry_out(eager.b.make(IBV_WR_RDMA_WRITE)) == IBV_WC_LOC_QP_OP_ERR);
  const iwarp_link polite;
  CHECK(polite.a.carry_out(polite.a.make(IBV_WR_RDMA_WRITE)) == IBV_WC_SUCCESS);
  CHECK(polite.b.carry_out(polite.b.make(IBV_WR_RDMA_WRITE)) == IBV_WC_SUCCESS);
}

TEST_CASE("iwarp-read, iwarp-receive and opcode: what iWARP does differently") {
  const iwarp_link no_remote_write(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
  CHECK_BREAKS("iwarp-read", no_remote_write.a.carry_out(
                                 no_remote_write.a.make(IBV_WR_RDMA_READ)) == IBV_WC_LOC_PROT_ERR);
  const iwarp_link c;
  CHECK_BREAKS("opcode", c.a.post(c.a.make(IBV_WR_SEND_WITH_IMM)) == -EINVAL);
  CHECK_BREAKS("opcode", c.a.post(c.a.make(IBV_WR_ATOMIC_FETCH_AND_ADD)) == -EINVAL);
  CHECK_BREAKS("iwarp-receive", c.a.carry_out(c.a.make(IBV_WR_SEND)) == IBV_WC_REM_OP_ERR);
}

TEST_CASE("a disconnect reaches both ends, and on iWARP flushes their receives") {
  const iwarp_link c;
  REQUIRE(c.b.post_receive() == 0);
  REQUIRE(rdma_disconnect(c.caller.get()) == 0);
  CHECK_NOTHROW(c.a_events.expect(RDMA_CM_EVENT_DISCONNECTED, a_while()));
  CHECK_NOTHROW(c.b_events.expect(RDMA_CM_EVENT_DISCONNECTED, a_while()));
  CHECK(c.b.await().status == IBV_WC_WR_FLUSH_ERR);
}

TEST_CASE("private-data and read-depth: a request has limits, and arrives padded") {
  const dialled d({});
  std::array<char, 57> data{'x'};
  rdma_conn_param parameters = cm_parameters(d.a.qp.get(), {});
  parameters.private_data = data.data();
  parameters.private_data_len = 57;
  CHECK_BREAKS("private-data", rdma_connect(d.caller.get(), &parameters) == -1);
  parameters.private_data_len = 1;
  parameters.responder_resources = 17;
  CHECK_BREAKS("read-depth", rdma_connect(d.caller.get(), &parameters) == -1);
  parameters.responder_resources = 1;
  REQUIRE(rdma_connect(d.caller.get(), &parameters) == 0);

  rdma_cm_event* event = nullptr;
  REQUIRE(rdma_get_cm_event(d.b_events.get(), &event) == 0);
  CHECK(event->param.conn.private_data_len == 56);
  CHECK(*static_cast<const char*>(event->param.conn.private_data) == 'x');
  const owned<rdma_cm_id> callee(event->id);
  CHECK_BREAKS("ack-events", rdma_destroy_id(callee.get()) == -1);
  rdma_ack_cm_event(event);

  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTR;
  int mask = 0;
  REQUIRE(rdma_init_qp_attr(callee.get(), &attributes, &mask) == 0);
  CHECK(attributes.min_rnr_timer == 0);
  REQUIRE(rdma_reject(callee.get(), nullptr, 0) == 0);
  CHECK(d.a_events.expect(RDMA_CM_EVENT_REJECTED, a_while()).status == 28);
}

TEST_CASE("cm-option: the ACK timeout is for RC only") {
  use_device("");
  const cm_events events;
  std::uint8_t timeout = 14;
  CHECK_BREAKS("cm-option", rdma_set_option(events.create_id(RDMA_PS_UDP).get(), RDMA_OPTION_ID,
                                            RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1) == -1);
}
