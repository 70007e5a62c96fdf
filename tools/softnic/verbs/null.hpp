#pragma once
// The data path of the null profile: every request completes as it is posted, and no bytes move.
// It exists to show a program's own cost, so it checks nothing and takes no locks.

#include <infiniband/verbs.h>

#include <algorithm>

#include "softnic/verbs/cq.hpp"
#include "softnic/verbs/qp.hpp"

namespace softnic::null {

inline void finish(ibv_cq* cq, const ibv_qp* qp, std::uint64_t id, ibv_wc_opcode opcode) {
  null_completions& queue = completion_queue::of(cq).null_queue;
  queue.entries[queue.produced++ & queue.mask] = {id, opcode, qp->qp_num};
}

inline int post_send(ibv_qp* qp, ibv_send_wr* request, ibv_send_wr** /*rejected*/) {
  for (; request != nullptr; request = request->next) {
    if ((request->send_flags & IBV_SEND_SIGNALED) != 0)
      finish(qp->send_cq, qp, request->wr_id, IBV_WC_SEND);
  }
  return 0;
}

inline int post_recv(ibv_qp* qp, ibv_recv_wr* request, ibv_recv_wr** /*rejected*/) {
  for (; request != nullptr; request = request->next)
    finish(qp->recv_cq, qp, request->wr_id, IBV_WC_RECV);
  return 0;
}

/// No queue pair is involved, so only an XRC SRQ, which has a CQ of its own, can complete these.
inline int post_srq_recv(ibv_srq* base, ibv_recv_wr* request, ibv_recv_wr** rejected) {
  ibv_cq* const cq = srq::of(base).cq;
  if (cq == nullptr) return softnic::post_srq_recv(base, request, rejected);
  static constexpr ibv_qp no_queue_pair{};
  for (; request != nullptr; request = request->next)
    finish(cq, &no_queue_pair, request->wr_id, IBV_WC_RECV);
  return 0;
}

inline int poll_cq(ibv_cq* cq, int wanted, ibv_wc* out) {
  null_completions& queue = completion_queue::of(cq).null_queue;
  const auto count = std::min(static_cast<std::uint32_t>(wanted), queue.produced - queue.consumed);
  for (std::uint32_t i = 0; i < count; ++i) {
    const null_completions::entry& next = queue.entries[queue.consumed++ & queue.mask];
    out[i].wr_id = next.id;
    out[i].status = IBV_WC_SUCCESS;
    out[i].opcode = next.opcode;
    out[i].qp_num = next.qp_number;
  }
  return static_cast<int>(count);
}

inline int next_poll(ibv_cq_ex* base) {
  completion_queue& cq = completion_queue::of(base);
  if (poll_cq(&cq.plain, 1, &cq.current) == 0) return ENOENT;
  base->wr_id = cq.current.wr_id;
  base->status = IBV_WC_SUCCESS;
  return 0;
}

template <class... Arguments>
void build(ibv_qp_ex* qp, Arguments... /*unused*/) {
  if ((qp->wr_flags & IBV_SEND_SIGNALED) != 0)
    finish(qp->qp_base.send_cq, &qp->qp_base, qp->wr_id, IBV_WC_SEND);
}

template <class... Arguments>
void ignore(Arguments... /*unused*/) {}

inline void install(ibv_context_ops& operations) {
  operations.post_send = post_send;
  operations.post_recv = post_recv;
  operations.post_srq_recv = post_srq_recv;
  operations.poll_cq = poll_cq;
}

inline void install(ibv_cq_ex& cq) {
  cq.start_poll = [](ibv_cq_ex* base, ibv_poll_cq_attr* /*unused*/) { return next_poll(base); };
  cq.next_poll = next_poll;
  cq.end_poll = ignore;
}

inline void install(ibv_qp_ex& qp) {
  qp.wr_send = build;
  qp.wr_send_imm = build;
  qp.wr_rdma_write = build;
  qp.wr_rdma_write_imm = build;
  qp.wr_rdma_read = build;
  qp.wr_atomic_fetch_add = build;
  qp.wr_atomic_cmp_swp = build;
  qp.wr_set_sge = ignore;
  qp.wr_set_sge_list = ignore;
  qp.wr_set_inline_data = ignore;
  qp.wr_set_inline_data_list = ignore;
  qp.wr_set_ud_addr = ignore;
  qp.wr_set_xrc_srqn = ignore;
  qp.wr_start = ignore;
  qp.wr_abort = ignore;
  qp.wr_complete = [](ibv_qp_ex* /*qp*/) { return 0; };
}

}  // namespace softnic::null
