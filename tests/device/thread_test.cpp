// Thread domains, extended CQs, and threads that share a device.

#include <array>
#include <atomic>
#include <thread>

#include "rig.hpp"
#include "support/text.hpp"

using namespace rig;
using support::has;

namespace {

ibv_td* try_thread_domain(ibv_context* context) {
  ibv_td_init_attr request{};
  return ibv_alloc_td(context, &request);
}

ibv_pd* try_parent_domain(ibv_pd* pd, ibv_td* td) {
  ibv_parent_domain_init_attr request{};
  request.pd = pd;
  request.td = td;
  return ibv_alloc_parent_domain(pd->context, &request);
}

ibv_cq_ex* try_extended_cq(ibv_context* context, ibv_pd* parent, std::uint64_t fields = 0,
                           std::uint32_t flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED) {
  ibv_cq_init_attr_ex request{};
  request.cqe = 16;
  request.wc_flags = fields;
  request.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS;
  if (parent != nullptr) request.comp_mask |= IBV_CQ_INIT_ATTR_MASK_PD;
  request.flags = flags;
  request.parent_domain = parent;
  return ibv_create_cq_ex(context, &request);
}

/// Two connected ends. The QP of `a` is in a thread domain, but its MR is in the plain PD.
struct lockless : strangers {
  held<ibv_td> td = hold(try_thread_domain(a.pd->context), ibv_dealloc_td);
  owned<ibv_pd> parent = own(try_parent_domain(a.pd.get(), td.get()), "allocate a parent domain");
  ibv_cq_ex* cq;

  explicit lockless(const shape& wanted = {}, std::uint64_t fields = 0)
      : strangers(wanted), cq(try_extended_cq(a.pd->context, parent.get(), fields)) {
    a.qp.reset();
    a.cq = own(ibv_cq_ex_to_cq(cq), "create an extended CQ");
    a.qp = another_qp(wanted.type);
    a.make_ready();
    b.make_ready();
  }
  lockless(const lockless&) = delete;
  lockless& operator=(const lockless&) = delete;
  ~lockless() {
    a.qp.reset();
    a.cq.reset();
  }

  [[nodiscard]] owned<ibv_qp> another_qp(ibv_qp_type type = IBV_QPT_RC) const {
    return try_create_qp(
        {parent.get(), a.cq.get(), a.cq.get(), type, 4, 4, 64, IBV_QP_EX_WITH_SEND});
  }
  [[nodiscard]] int start_poll() const {
    ibv_poll_cq_attr request{};
    return ibv_start_poll(cq, &request);
  }
};

/// Creates a UD QP on the device of `shared`, sends a message to that same QP, and destroys it.
bool talks_to_itself(const end& shared) {
  const held<ibv_td> td = hold(try_thread_domain(shared.pd->context), ibv_dealloc_td);
  const auto pd = own(try_parent_domain(shared.pd.get(), td.get()), "allocate a parent domain");
  const registered_buffer memory(pd.get(), 4096, all_rights);
  const auto cq = own(ibv_cq_ex_to_cq(try_extended_cq(pd->context, pd.get())), "create a CQ");
  ibv_qp_attr values = shared.attributes();
  const auto route = own(ibv_create_ah(pd.get(), &values.ah_attr), "create an AH");
  const auto qp = try_create_qp({pd.get(), cq.get(), cq.get(), IBV_QPT_UD, 4, 4, 64, 0});
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    values.qp_state = state;
    if (ibv_modify_qp(qp.get(), &values, shared.mask_for(state)) != 0) return false;
  }
  ibv_sge room{reinterpret_cast<std::uintptr_t>(memory.data()), 4096, memory.lkey()};
  ibv_recv_wr receive{7, nullptr, &room, 1};
  ibv_recv_wr* bad_receive = nullptr;
  request send = shared.make(IBV_WR_SEND);
  send.num_sge = 0;
  send.wr.ud = {route.get(), qp->qp_num, datagram_qkey};
  ibv_send_wr* bad_send = nullptr;
  std::array<ibv_wc, 2> done{};
  return ibv_post_recv(qp.get(), &receive, &bad_receive) == 0 &&
         ibv_post_send(qp.get(), &send, &bad_send) == 0 &&
         ibv_poll_cq(cq.get(), 2, done.data()) == 2 && done[0].status == IBV_WC_SUCCESS &&
         done[1].status == IBV_WC_SUCCESS;
}

}  // namespace

TEST_CASE("a parent domain shares its PD's keys, both ways, and shows in the trace") {
  const trace_file trace;
  const lockless c;
  CHECK(c.a.carry_out(c.a.make(IBV_WR_RDMA_WRITE)) == IBV_WC_SUCCESS);
  CHECK(c.b.carry_out(c.b.make(IBV_WR_RDMA_READ)) == IBV_WC_SUCCESS);
  const registered_buffer theirs(c.parent.get(), 4096, all_rights);
  request work = c.a.make(IBV_WR_RDMA_WRITE);
  work.segment = {reinterpret_cast<std::uintptr_t>(theirs.data()), 8, theirs.lkey()};
  CHECK(c.a.carry_out(work) == IBV_WC_SUCCESS);
  CHECK(trace["alloc_td"] == std::vector<std::string>{"td=1"});
  CHECK(trace["create_cq"].back() == has("single_threaded=1 td=1"));
  CHECK(trace["create_qp"].back() == has(" td=1"));
}

TEST_CASE("queues go first, then the parent domain, then its PD and thread domain") {
  const end e;
  ibv_pd* pd = ibv_alloc_pd(e.pd->context);
  ibv_td* td = try_thread_domain(pd->context);
  ibv_pd* parent = try_parent_domain(pd, td);
  ibv_cq* cq = ibv_cq_ex_to_cq(try_extended_cq(pd->context, parent));
  CHECK_BREAKS("parent-domain", try_parent_domain(parent, td) == nullptr);
  CHECK_BREAKS("parent-domain", try_extended_cq(pd->context, pd) == nullptr);
  CHECK_BREAKS("destroy-order", ibv_dealloc_pd(parent) == EBUSY);
  CHECK(ibv_destroy_cq(cq) == 0);
  CHECK_BREAKS("destroy-order", ibv_dealloc_td(td) == EBUSY);
  CHECK_BREAKS("destroy-order", ibv_dealloc_pd(pd) == EBUSY);
  CHECK(ibv_dealloc_pd(parent) == 0);
  CHECK(ibv_dealloc_td(td) == 0);
  CHECK(ibv_dealloc_pd(pd) == 0);
}

TEST_CASE("profiles refuse the thread domains and extended CQs that they lack") {
  const auto refused = [](const void* created) {
    return created == nullptr && errno == EOPNOTSUPP;
  };
  const end mlx4({.setup = "profile=mlx4"});
  CHECK(refused(try_thread_domain(mlx4.pd->context)));
  CHECK(refused(try_parent_domain(mlx4.pd.get(), nullptr)));
  CHECK(owned<ibv_cq>(ibv_cq_ex_to_cq(try_extended_cq(mlx4.pd->context, nullptr))) != nullptr);
  CHECK(refused(try_extended_cq(mlx4.pd->context, nullptr, IBV_WC_EX_WITH_COMPLETION_TIMESTAMP)));
  CHECK(refused(try_extended_cq(mlx4.pd->context, nullptr, 0, IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN)));
  const end qedr({.setup = "profile=qedr"});
  CHECK(refused(try_extended_cq(qedr.pd->context, nullptr)));
}

TEST_CASE("ibv_start_poll gives each completion, and its readers the fields") {
  const lockless c({.type = IBV_QPT_UD}, IBV_WC_STANDARD_FLAGS);
  CHECK(c.start_poll() == ENOENT);
  CHECK_BREAKS("cq-batch", ibv_next_poll(c.cq) == EINVAL);
  for (const std::uint32_t length : {8U, 9U}) {
    REQUIRE(c.a.post_receive() == 0);
    request work = c.b.make(IBV_WR_SEND_WITH_IMM, length);
    work.imm_data = 77;
    REQUIRE(c.b.carry_out(work) == IBV_WC_SUCCESS);
  }
  REQUIRE(c.start_poll() == 0);
  CHECK(c.cq->wr_id == 7);
  CHECK(c.cq->status == IBV_WC_SUCCESS);
  CHECK(ibv_wc_read_opcode(c.cq) == IBV_WC_RECV);
  CHECK((ibv_wc_read_wc_flags(c.cq) & IBV_WC_WITH_IMM) != 0);
  CHECK(ibv_wc_read_imm_data(c.cq) == 77);
  CHECK(ibv_wc_read_byte_len(c.cq) == 48);
  CHECK(ibv_wc_read_qp_num(c.cq) == c.a.qp->qp_num);
  CHECK(ibv_wc_read_src_qp(c.cq) == c.b.qp->qp_num);
  CHECK(ibv_wc_read_slid(c.cq) == c.b.device.link.lid);
  CHECK(ibv_next_poll(c.cq) == 0);
  CHECK(ibv_wc_read_byte_len(c.cq) == 49);
  CHECK(ibv_next_poll(c.cq) == ENOENT);
  ibv_end_poll(c.cq);
}

TEST_CASE("an extended CQ works on the null profile, and reads only the fields asked for") {
  const lockless c({.setup = "profile=null"});
  CHECK(c.a.carry_out(c.a.make(IBV_WR_RDMA_WRITE)) == IBV_WC_SUCCESS);
  REQUIRE(c.a.post(c.a.make(IBV_WR_RDMA_WRITE)) == 0);
  REQUIRE(c.start_poll() == 0);
  CHECK(c.cq->wr_id == 42);
  CHECK_BREAKS("cq-field", ibv_wc_read_qp_num(c.cq) != c.a.qp->qp_num);
  ibv_end_poll(c.cq);
}

// CHECK_BREAKS runs its condition on another thread.
TEST_CASE("a second thread is refused inside a thread domain, and may take over afterwards") {
  const lockless c;
  const owned<ibv_qp> sibling = c.another_qp();
  const request work = c.a.make(IBV_WR_RDMA_WRITE);
  const auto empty_batch = [&] {
    ibv_wr_start(ibv_qp_to_qp_ex(c.a.qp.get()));
    return ibv_wr_complete(ibv_qp_to_qp_ex(c.a.qp.get()));
  };
  ibv_wr_start(ibv_qp_to_qp_ex(sibling.get()));
  CHECK(c.a.carry_out(work) == IBV_WC_SUCCESS);
  CHECK_BREAKS("one-thread", c.a.post(work) == EBUSY);
  CHECK_BREAKS("one-thread", c.a.post_receive() == EBUSY);
  CHECK_BREAKS("one-thread", empty_batch() == EBUSY);
  CHECK_BREAKS("", c.b.carry_out(c.b.make(IBV_WR_RDMA_WRITE)) == IBV_WC_SUCCESS);
  ibv_wr_abort(ibv_qp_to_qp_ex(sibling.get()));
  CHECK_BREAKS("", c.a.carry_out(work) == IBV_WC_SUCCESS);
  CHECK_BREAKS("", empty_batch() == 0);
  CHECK(c.a.carry_out(work) == IBV_WC_SUCCESS);
}

TEST_CASE("a second thread is refused inside a single-threaded CQ, and may take over afterwards") {
  const lockless c;
  for (int i = 0; i < 2; ++i) REQUIRE(c.a.post(c.a.make(IBV_WR_RDMA_WRITE)) == 0);
  ibv_wc done{};
  REQUIRE(c.start_poll() == 0);
  CHECK_BREAKS("one-thread", ibv_poll_cq(c.a.cq.get(), 1, &done) == -EBUSY);
  CHECK_BREAKS("one-thread", c.start_poll() == EBUSY);
  ibv_end_poll(c.cq);
  CHECK_BREAKS("", ibv_poll_cq(c.a.cq.get(), 1, &done) == 1);
}

TEST_CASE("threads create, use and destroy their own queues on one open device") {
  const strangers c({.type = IBV_QPT_UD});
  std::atomic<int> successes{0};
  {
    std::array<std::jthread, 4> threads;
    for (std::jthread& each : threads) {
      each = std::jthread([&] {
        for (int round = 0; round < 100; ++round) successes += talks_to_itself(c.a) ? 1 : 0;
      });
    }
  }
  CHECK(successes == 400);
}
