#include "softnic/verbs/srq.hpp"

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "softnic/model/rules.hpp"
#include "softnic/model/trace.hpp"
#include "softnic/verbs/device.hpp"
#include "softnic/verbs/memory.hpp"
#include "softnic/verbs/thread_domain.hpp"
#include "softnic/verbs/xrc.hpp"

namespace softnic {

int check_sges(const ibv_sge* first, int count, std::uint32_t max) {
  if (count < 0 || std::cmp_greater(count, max)) {
    return violation("segments", "a request has more segments than its queue or opcode allows");
  }
  const std::span sges(first, static_cast<std::size_t>(count));
  if (std::ranges::any_of(sges, [](const ibv_sge& each) { return each.length == 0; })) {
    return violation("segments", "a segment of length 0 means 2 GiB to some NICs; use num_sge 0");
  }
  return 0;
}

receive_queue::~receive_queue() {
  if (where_ != 0) ctx_->self->free(where_, shared_bytes());
}

std::size_t receive_queue::shared_bytes() const {
  constexpr std::size_t room_for_count = 64;  // Keeps it off the entries' cache lines.
  return sizeof(shared_receive_queue) + (depth_ * sizeof(receive_request)) + room_for_count +
         sizeof(slot_count);
}

shared_receive_queue& receive_queue::shared() const {
  return ctx_->self->at<shared_receive_queue>(where_);
}

bool receive_queue::create(context& ctx, const ibv_pd& pd, std::uint32_t depth,
                           std::uint32_t sges) {
  ctx_ = &ctx;
  depth_ = depth;
  max_sges_ = sges;
  where_ = ctx.self->allocate(shared_bytes());
  if (where_ == 0) return false;
  // The count is in the shared block, so that a late completion from a resumed peer cannot dangle.
  shared().slots_in_use = &ctx.self->at<slot_count>(where_ + shared_bytes() - sizeof(slot_count));
  shared().pd = pd.handle;
  shared().entries.capacity = depth;
  return true;
}

int receive_queue::check(const ibv_recv_wr& request) const {
  if (*shared().slots_in_use >= depth_) {
    return violation("receive-slots",
                     "the receive queue is full; a slot is free once its completion is polled",
                     ENOMEM);
  }
  return check_sges(request.sg_list, request.num_sge, max_sges_);
}

int receive_queue::post(ibv_recv_wr* first, ibv_recv_wr** rejected) {
  const std::scoped_lock lock(producer_);
  ++posts_;
  for (ibv_recv_wr* request = first; request != nullptr; request = request->next) {
    if (const int code = check(*request)) {
      *rejected = request;
      return ctx_->post_error(code);
    }
    receive_request entry{request->wr_id, {static_cast<std::uint32_t>(request->num_sge), {}}};
    std::copy_n(request->sg_list, request->num_sge, entry.sges.items.begin());
    ++*shared().slots_in_use;
    ++receives_;
    shared().entries.push(entry);
  }
  return 0;
}

void receive_queue::add_totals(trace_fields& to) const {
  to.insert(to.end(), {{"recv_posts", posts_}, {"receives", receives_}});
}

void receive_queue::discard() const {
  while (shared().entries.pop()) --*shared().slots_in_use;
}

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
