// What the device records about a program's calls.

#include <array>

#include <fmt/format.h>

#include <verbench/verbs/rdma_cm.hpp>

#include "rig.hpp"
#include "support/text.hpp"

using namespace rig;
using support::has;

TEST_CASE("the trace shows objects as they are made, and each step's attributes and no others") {
  const trace_file trace;
  const connected c({.setup = "profile=mlx5-roce"}, [](auto& v) {
    v.ah_attr.sl = 3;
    v.ah_attr.static_rate = IBV_RATE_10_GBPS;
    v.ah_attr.grh.traffic_class = 96;
    v.ah_attr.grh.flow_label = 77;
    v.ah_attr.grh.hop_limit = 9;
  });
  const std::string qpn = fmt::format("qpn={} ", c.a.qp->qp_num);
  CHECK(trace["open"].at(0) == "device=soft0");
  CHECK(trace["reg_mr"].at(0) == has(fmt::format("addr={} length=", c.a.segment(0).addr)));
  CHECK(trace["reg_mr"].at(0) == has(" access=15"));
  CHECK(trace["create_cq"].at(0) == "cqe=16 vector=0 channel=1 single_threaded=0 td=0");
  CHECK(trace["create_qp"].at(0) ==
        qpn + "type=RC max_send_wr=4 max_recv_wr=4 max_inline=64 srq=0 extended=0 td=0");
  const std::vector<std::string> steps = trace["modify_qp"];
  CHECK(steps.at(0) == qpn + "state=INIT port=1 pkey_index=0");
  CHECK(steps.at(1) ==
        qpn +
            "state=RTR path_mtu=1024 dlid=0 sl=3 static_rate=3 is_global=1 sgid_index=5 "
            "traffic_class=96 flow_label=77 hop_limit=9 min_rnr_timer=1 max_dest_rd_atomic=4");
  CHECK(steps.at(2) == qpn + "state=RTS timeout=8 retry_cnt=7 rnr_retry=7 max_rd_atomic=4");
}

TEST_CASE("the trace shows a datagram's key and address") {
  const trace_file trace;
  const connected c({.type = IBV_QPT_UD}, [](auto& v) {
    v.qkey = 11;
    v.ah_attr.sl = 2;
  });
  CHECK(trace["modify_qp"].at(0) == has(" qkey=11"));
  CHECK(trace["create_ah"].at(0) == has("port=1 dlid=1 sl=2 static_rate=0 is_global=0"));
}

TEST_CASE("the trace has the data path's totals once their objects are gone") {
  const trace_file trace;
  {
    const connected c({.extended_operations = IBV_QP_EX_WITH_RDMA_READ});
    REQUIRE(ibv_req_notify_cq(c.a.cq.get(), 0) == 0);
    REQUIRE(c.b.post_receive() == 0);
    request second = c.a.make(IBV_WR_SEND, 20);
    second.sg_list = &second.segment;
    request first = c.a.make(IBV_WR_RDMA_WRITE, 3);
    first.send_flags = IBV_SEND_INLINE;
    first.next = &second;
    REQUIRE(c.a.post(first) == 0);

    ibv_qp_ex* const builder = ibv_qp_to_qp_ex(c.a.qp.get());
    ibv_wr_start(builder);
    ibv_wr_rdma_read(builder, c.b.memory.rkey(), c.b.segment(0).addr);
    ibv_wr_set_sge(builder, c.a.memory.lkey(), c.a.segment(0).addr, 100);
    REQUIRE(ibv_wr_complete(builder) == 0);

    std::array<ibv_wc, 5> completions{};
    REQUIRE(ibv_poll_cq(c.a.cq.get(), 5, completions.data()) == 1);
    CHECK_FALSE(c.a.poll());
    ibv_cq* woken = nullptr;
    void* owner = nullptr;
    REQUIRE(ibv_get_cq_event(c.a.channel.get(), &woken, &owner) == 0);
    ibv_ack_cq_events(woken, 1);
    CHECK(trace["qp_totals"].empty());
  }
  CHECK(trace["qp_totals"].at(0) == has(" recv_posts=1 receives=1"));
  CHECK(trace["qp_totals"].at(1) ==
        has(" doorbells=2 requests=3 signaled=1 inlined=1 bytes=123 send=1 send_imm=0 "
            "write=1 write_imm=0 read=1 fetch_add=0 compare_swap=0 recv_posts=0"));
  CHECK(trace["cq_totals"].at(1) == "largest_poll=5 arms=1 events=1 start_polls=0");
}

TEST_CASE("the trace shows an SRQ, and tells its posts from its receives") {
  const trace_file trace;
  const end owner;
  ibv_srq_init_attr wanted{nullptr, {8, 1, 0}};
  held<ibv_srq> srq = hold(ibv_create_srq(owner.pd.get(), &wanted), ibv_destroy_srq);
  ibv_recv_wr second{};
  ibv_recv_wr first{0, &second, nullptr, 0};
  ibv_recv_wr* rejected = nullptr;
  REQUIRE(ibv_post_srq_recv(srq.get(), &first, &rejected) == 0);
  srq.reset();
  CHECK(trace["create_srq"].at(0) == "max_wr=8 xrc=0");
  CHECK(trace["srq_totals"].at(0) == "recv_posts=1 receives=2");
}

TEST_CASE(
    "the trace shows rdma_cm's options and terms, and the type of service reaches the route") {
  const trace_file trace;
  use_device("profile=bnxt");
  const cm_events events;
  const owned<rdma_cm_id> id = events.create_id(RDMA_PS_TCP);
  std::uint8_t tos = 104;
  std::uint8_t timeout = 12;
  REQUIRE(rdma_set_option(id.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, 1) == 0);
  REQUIRE(rdma_set_option(id.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1) == 0);
  CHECK_BREAKS("cm-option",
               rdma_set_option(id.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, 4) == -1);
  CHECK(trace["cm_option"] == std::vector<std::string>{"tos=104", "ack_timeout=12"});

  socket_address nobody = resolve_host("127.0.0.1", 1).front();
  REQUIRE(rdma_resolve_addr(id.get(), nullptr, nobody.get(), 0) == 0);
  REQUIRE(rdma_resolve_route(id.get(), 0) == 0);
  rdma_conn_param terms{nullptr, 0, 2, 3, 0, 4, 5, 0, 1};
  REQUIRE(rdma_connect(id.get(), &terms) == 0);
  CHECK(trace["cm_connect"].at(0) ==
        "retry_count=4 rnr_retry_count=5 responder_resources=2 initiator_depth=3");

  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTR;
  int mask = 0;
  REQUIRE(rdma_init_qp_attr(id.get(), &attributes, &mask) == 0);
  CHECK(attributes.ah_attr.grh.traffic_class == 104);
}
