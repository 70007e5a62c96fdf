// ibv_create_cq_ex, and ibv_start_poll with its readers, which sit on top of ibv_poll_cq.

#include "softnic/model/rules.hpp"
#include "softnic/verbs/cq.hpp"
#include "softnic/verbs/device.hpp"
#include "softnic/verbs/memory.hpp"
#include "softnic/verbs/null.hpp"

namespace softnic {
namespace {

int take_next(completion_queue& cq) {
  const int polled = ibv_poll_cq(&cq.plain, 1, &cq.current);
  if (polled != 1) return polled == 0 ? ENOENT : -polled;
  cq.extended.wr_id = cq.current.wr_id;
  cq.extended.status = cq.current.status;
  return 0;
}

int check_polling(const completion_queue& cq) {
  if (cq.batch) return 0;
  return violation("cq-batch",
                   "ibv_next_poll and ibv_end_poll follow an ibv_start_poll that gave 0");
}

int start_poll(ibv_cq_ex* base, ibv_poll_cq_attr* request) {
  if (request->comp_mask != 0) return EINVAL;
  completion_queue& cq = completion_queue::of(base);
  poll_batch batch;
  if (const int code = cq.enter(batch.guard)) return code;
  if (!cq.single_threaded) batch.lock = std::unique_lock(cq.reader);
  if (cq.batch) return violation("cq-batch", "ibv_end_poll comes before the next ibv_start_poll");
  if (const int code = take_next(cq)) return code;
  ++cq.totals.start_polls;
  cq.batch = std::move(batch);
  return 0;
}

int next_poll(ibv_cq_ex* base) {
  completion_queue& cq = completion_queue::of(base);
  if (const int code = check_polling(cq)) return code;
  return take_next(cq);
}

void end_poll(ibv_cq_ex* base) {
  completion_queue& cq = completion_queue::of(base);
  if (check_polling(cq) != 0) return;
  // Release the lock only after the batch is cleared.
  const poll_batch ending = std::move(*cq.batch);
  cq.batch.reset();
}

/// Real providers leave the reader null for a field that was not in wc_flags.
const ibv_wc& current_with(ibv_cq_ex* base, std::uint64_t field) {
  static const ibv_wc garbage = failed_completion(0, IBV_WC_GENERAL_ERR, 0x5a5a5a5a);
  const completion_queue& cq = completion_queue::of(base);
  if ((cq.readable & field) == field) return cq.current;
  violation("cq-field", "this field is not in the queue's wc_flags");
  return garbage;
}

void install_readers(ibv_cq_ex& cq) {
  cq.read_opcode = [](ibv_cq_ex* q) { return current_with(q, 0).opcode; };
  cq.read_vendor_err = [](ibv_cq_ex* q) { return current_with(q, 0).vendor_err; };
  cq.read_wc_flags = [](ibv_cq_ex* q) { return current_with(q, 0).wc_flags; };
  cq.read_byte_len = [](ibv_cq_ex* q) { return current_with(q, IBV_WC_EX_WITH_BYTE_LEN).byte_len; };
  cq.read_imm_data = [](ibv_cq_ex* q) { return current_with(q, IBV_WC_EX_WITH_IMM).imm_data; };
  cq.read_qp_num = [](ibv_cq_ex* q) { return current_with(q, IBV_WC_EX_WITH_QP_NUM).qp_num; };
  cq.read_src_qp = [](ibv_cq_ex* q) { return current_with(q, IBV_WC_EX_WITH_SRC_QP).src_qp; };
  cq.read_slid = [](ibv_cq_ex* q) -> std::uint32_t {
    return current_with(q, IBV_WC_EX_WITH_SLID).slid;
  };
  cq.read_sl = [](ibv_cq_ex* q) { return current_with(q, IBV_WC_EX_WITH_SL).sl; };
  cq.read_dlid_path_bits = [](ibv_cq_ex* q) {
    return current_with(q, IBV_WC_EX_WITH_DLID_PATH_BITS).dlid_path_bits;
  };
}

}  // namespace

ibv_cq_ex* create_extended_cq(ibv_context* base, ibv_cq_init_attr_ex* request) {
  const std::uint32_t mask = request->comp_mask;
  const std::uint32_t flags = (mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) != 0 ? request->flags : 0;
  const bool has_parent = (mask & IBV_CQ_INIT_ATTR_MASK_PD) != 0;
  if ((mask & ~std::uint32_t{IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD}) != 0 ||
      (flags & ~std::uint32_t{IBV_CREATE_CQ_ATTR_SINGLE_THREADED}) != 0 ||
      (request->wc_flags & ~std::uint64_t{IBV_WC_STANDARD_FLAGS}) != 0 ||
      (has_parent && !context::of(base).nic().has_thread_domains)) {
    return null_with(EOPNOTSUPP);
  }
  ibv_pd* const parent = has_parent ? request->parent_domain : nullptr;
  if (has_parent && (parent == nullptr || protection_domain::of(parent).extends == nullptr))
    return null_with(violation("parent-domain", "a CQ takes a parent domain, not a plain PD"));

  completion_queue* const cq =
      create_cq(base, {static_cast<int>(request->cqe), request->cq_context, request->channel,
                       static_cast<int>(request->comp_vector), flags != 0, parent});
  if (cq == nullptr) return nullptr;
  cq->readable = request->wc_flags;
  cq->extended.start_poll = start_poll;
  cq->extended.next_poll = next_poll;
  cq->extended.end_poll = end_poll;
  if (context::of(base).nic().moves_nothing) null::install(cq->extended);
  install_readers(cq->extended);
  return &cq->extended;
}

}  // namespace softnic
