// The ibv_wr_* calls. Errors are reported by ibv_wr_complete, which then drops the whole batch.

#include <vector>

#include "softnic/model/rules.hpp"
#include "softnic/verbs/qp.hpp"

namespace softnic {
namespace {

using std::uint32_t;
using std::uint64_t;

void record_error(queue_pair& qp, int problem) {
  if (qp.batch && qp.batch->problem == 0) qp.batch->problem = problem;
}

void check_data_was_set(queue_pair& qp) {
  if (qp.batch && qp.batch->awaits_data)
    record_error(qp, violation("batch", "each builder is followed by one data setter"));
}

/// The WR being built. Outside a batch, a dummy that is discarded.
send_request& current(queue_pair& qp) {
  static thread_local send_request discarded;
  if (qp.batch && !qp.batch->requests.empty()) return qp.batch->requests.back();
  record_error(qp, violation("batch", "a setter follows a builder, which follows ibv_wr_start"));
  return discarded = {};
}

send_request& begin(ibv_qp_ex* base, ibv_wr_opcode opcode, uint32_t rkey = 0,
                    uint64_t remote_address = 0) {
  queue_pair& qp = queue_pair::of(base);
  check_data_was_set(qp);
  // IBV_QP_EX_WITH_X is the bit whose number is IBV_WR_X.
  if ((qp.extended_operations & (1U << opcode)) == 0) {
    record_error(qp,
                 violation("batch", "this operation is not in the queue pair's send_ops_flags"));
  }
  if (qp.batch) {
    qp.batch->requests.emplace_back();
    qp.batch->awaits_data = true;
  }
  send_request& request = current(qp);
  request.id = base->wr_id;
  request.flags = base->wr_flags & ~unsigned{IBV_SEND_INLINE};
  request.opcode = opcode;
  request.rkey = rkey;
  request.remote_address = remote_address;
  return request;
}

void set_sges(ibv_qp_ex* base, std::size_t count, const ibv_sge* sges, unsigned flags) {
  queue_pair& qp = queue_pair::of(base);
  send_request& request = current(qp);
  if (qp.batch && !std::exchange(qp.batch->awaits_data, false))
    return record_error(qp, violation("batch", "each builder is followed by one data setter"));
  request.flags |= flags;
  record_error(qp, set_data(qp, request, sges, static_cast<int>(count)));
}

void set_inline_list(ibv_qp_ex* base, std::size_t count, const ibv_data_buf* buffers) {
  std::vector<ibv_sge> sges;
  for (const ibv_data_buf& buffer : std::span(buffers, count)) {
    if (buffer.length == 0) continue;
    sges.push_back({reinterpret_cast<std::uintptr_t>(buffer.addr),
                    static_cast<std::uint32_t>(buffer.length), 0});
  }
  set_sges(base, sges.size(), sges.data(), IBV_SEND_INLINE);
}

void start(ibv_qp_ex* base) {
  open_batch batch;
  batch.problem = enter_thread_domain(base->qp_base.pd, batch.guard);
  queue_pair::of(base).batch = std::move(batch);
}

/// The returned batch still holds the thread guard, so no other thread sees a stale batch.
std::optional<open_batch> take_batch(ibv_qp_ex* base) {
  return std::exchange(queue_pair::of(base).batch, std::nullopt);
}

int finish(ibv_qp_ex* base) {
  queue_pair& qp = queue_pair::of(base);
  ++qp.doorbells;
  check_data_was_set(qp);
  std::optional<open_batch> batch = take_batch(base);
  if (!batch) return violation("batch", "ibv_wr_complete follows ibv_wr_start");
  for (std::size_t i = 0; i < batch->requests.size() && batch->problem == 0; ++i)
    batch->problem = check_request(qp, batch->requests[i], i);
  if (batch->problem != 0) return batch->problem;
  if (qp.ctx->nic().breaks_wr_lists && !batch->requests.empty())
    batch->requests.erase(batch->requests.begin(), batch->requests.end() - 1);
  for (send_request& request : batch->requests) enqueue(qp, std::move(request));
  qp.ctx->engine.on_post(qp);
  return 0;
}

void install_operations(ibv_qp_ex& qp) {
  qp.wr_send = [](ibv_qp_ex* q) { begin(q, IBV_WR_SEND); };
  qp.wr_send_imm = [](ibv_qp_ex* q, __be32 immediate) {
    begin(q, IBV_WR_SEND_WITH_IMM).immediate = immediate;
  };
  qp.wr_rdma_write = [](ibv_qp_ex* q, uint32_t rkey, uint64_t address) {
    begin(q, IBV_WR_RDMA_WRITE, rkey, address);
  };
  qp.wr_rdma_write_imm = [](ibv_qp_ex* q, uint32_t rkey, uint64_t address, __be32 immediate) {
    begin(q, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address).immediate = immediate;
  };
  qp.wr_rdma_read = [](ibv_qp_ex* q, uint32_t rkey, uint64_t address) {
    begin(q, IBV_WR_RDMA_READ, rkey, address);
  };
  qp.wr_atomic_fetch_add = [](ibv_qp_ex* q, uint32_t rkey, uint64_t address, uint64_t add) {
    begin(q, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, address).compare_or_add = add;
  };
  qp.wr_atomic_cmp_swp = [](ibv_qp_ex* q, uint32_t rkey, uint64_t address, uint64_t compare,
                            uint64_t swap) {
    send_request& request = begin(q, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, address);
    request.compare_or_add = compare;
    request.swap = swap;
  };
}

void install_setters(ibv_qp_ex& qp) {
  qp.wr_set_sge = [](ibv_qp_ex* q, uint32_t lkey, uint64_t address, uint32_t length) {
    const ibv_sge sge{address, length, lkey};
    set_sges(q, 1, &sge, 0);
  };
  qp.wr_set_sge_list = [](ibv_qp_ex* q, std::size_t count, const ibv_sge* sges) {
    set_sges(q, count, sges, 0);
  };
  qp.wr_set_inline_data = [](ibv_qp_ex* q, void* address, std::size_t length) {
    const ibv_data_buf buffer{address, length};
    set_inline_list(q, 1, &buffer);
  };
  qp.wr_set_inline_data_list = set_inline_list;
  qp.wr_set_ud_addr = [](ibv_qp_ex* q, ibv_ah* destination, uint32_t qpn, uint32_t qkey) {
    send_request& request = current(queue_pair::of(q));
    request.destination = static_cast<address_handle*>(destination);
    request.remote_qpn = qpn;
    request.remote_qkey = qkey;
  };
  qp.wr_set_xrc_srqn = [](ibv_qp_ex* q, uint32_t number) {
    current(queue_pair::of(q)).remote_srqn = number;
  };
}

}  // namespace

void install_builders(queue_pair& qp) {
  qp.wr_start = start;
  qp.wr_abort = [](ibv_qp_ex* q) { take_batch(q); };
  qp.wr_complete = finish;
  install_operations(qp);
  install_setters(qp);
}

}  // namespace softnic
