#include "softnic/verbs/srq.hpp"

#include "softnic/verbs/memory.hpp"
#include "softnic/verbs/thread_domain.hpp"
#include "softnic/verbs/xrc.hpp"

namespace softnic {

std::unique_ptr<srq> make_srq(ibv_pd* pd, void* user_context, const ibv_srq_attr& limits) {
  context& ctx = context::of(pd->context);
  if (!ctx.nic().has_srq) return null_with(EOPNOTSUPP);
  if (limits.max_wr == 0 || limits.max_wr > max_queue_depth || limits.max_sge > max_sges)
    return null_with(EINVAL);
  auto created = std::make_unique<srq>();
  if (!created->queue.create(ctx, *pd, limits.max_wr, limits.max_sge)) return null_with(ENOMEM);
  created->context = pd->context;
  created->srq_context = user_context;
  created->pd = pd;
  created->limits = limits;
  created->queue.shared().srq_handle = created.get();
  return created;
}

ibv_srq* register_srq(std::unique_ptr<srq> created) {
  trace("create_srq", {{"max_wr", created->limits.max_wr}, {"xrc", created->domain != nullptr}});
  ibv_srq* const handle = created.release();
  ++protection_domain::of(handle->pd).users;
  context::of(handle->context).add_event_source(handle);
  return handle;
}

int post_srq_recv(ibv_srq* base, ibv_recv_wr* first, ibv_recv_wr** rejected) {
  single_thread_check::guard guard;
  if (const int code = enter_thread_domain(base->pd, guard)) {
    *rejected = first;
    return code;
  }
  return srq::of(base).queue.post(first, rejected);
}

}  // namespace softnic

using softnic::context;

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
  auto created = softnic::make_srq(pd, srq_init_attr->srq_context, srq_init_attr->attr);
  return created ? softnic::register_srq(std::move(created)) : nullptr;
}

int ibv_modify_srq(ibv_srq* srq, ibv_srq_attr* srq_attr, int srq_attr_mask) {
  const softnic::srq& queue = softnic::srq::of(srq);
  if (srq_attr_mask != IBV_SRQ_LIMIT || srq_attr->srq_limit > queue.limits.max_wr) return EINVAL;
  queue.queue.shared().limit = srq_attr->srq_limit;
  return 0;
}

int ibv_query_srq(ibv_srq* srq, ibv_srq_attr* srq_attr) {
  const softnic::srq& queue = softnic::srq::of(srq);
  *srq_attr = {queue.limits.max_wr, queue.limits.max_sge, queue.queue.shared().limit};
  return 0;
}

int ibv_destroy_srq(ibv_srq* srq) {
  softnic::srq& closing = softnic::srq::of(srq);
  if (closing.users != 0)
    return softnic::violation("destroy-order", "a shared receive queue still has queue pairs",
                              EBUSY);
  if (const int code = context::of(srq->context).remove_event_source(srq, srq->events_completed))
    return code;
  if (closing.domain != nullptr) softnic::leave_xrc_domain(closing);
  softnic::trace_fields totals;
  closing.queue.add_totals(totals);
  context::of(srq->context).trace_totals("srq_totals", totals);
  --softnic::protection_domain::of(srq->pd).users;
  delete &closing;
  return 0;
}
