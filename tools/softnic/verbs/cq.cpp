#include "softnic/verbs/cq.hpp"

#include <cstring>
#include <memory>

#include "softnic/model/rules.hpp"
#include "softnic/model/trace.hpp"
#include "softnic/verbs/device.hpp"
#include "softnic/verbs/memory.hpp"
#include "softnic/verbs/thread_domain.hpp"

namespace softnic {
namespace {

struct completion_channel : ibv_comp_channel {
  record_pipe pipe;
};

std::size_t shared_bytes(int entries) {
  return sizeof(shared_cq) + (static_cast<std::size_t>(entries) * sizeof(completion));
}

void wake_if_armed(const node& owner, shared_cq& cq, bool urgent) {
  const arming armed = cq.armed;
  if (armed == arming::none || (armed == arming::solicited && !urgent)) return;
  cq.armed = arming::none;
  if (cq.channel_fd >= 0)
    owner.signal(cq.channel_fd, static_cast<const void*>(&cq.handle), sizeof(void*));
}

}  // namespace

completion_queue* create_cq(ibv_context* base, const cq_request& request) {
  context& ctx = context::of(base);
  if (request.entries < 1 || request.entries > ctx.nic().max_cqe) return null_with(EINVAL);
  if (request.vector < 0 || request.vector >= base->num_comp_vectors)
    return null_with(violation("cq-vector", "comp_vector is below num_comp_vectors"));
  auto cq = std::make_unique<completion_queue>();
  cq->where = ctx.self->allocate(shared_bytes(request.entries));
  if (cq->where == 0) return null_with(ENOMEM);
  cq->plain.context = base;
  cq->plain.channel = request.channel;
  cq->plain.cq_context = request.user_context;
  cq->plain.cqe = request.entries;
  cq->single_threaded = request.single_threaded;
  cq->parent = request.parent;
  if (cq->parent != nullptr) ++protection_domain::of(cq->parent).users;
  if (ctx.nic().moves_nothing) cq->null_queue.reserve(request.entries);
  cq->shared = &ctx.self->at<shared_cq>(cq->where);
  cq->shared->producers.initialise();
  cq->shared->handle = &cq->plain;
  cq->shared->entries.capacity = static_cast<std::uint32_t>(request.entries);
  cq->shared->channel_fd = -1;
  if (auto* channel = static_cast<completion_channel*>(request.channel)) {
    cq->shared->channel_fd = channel->pipe.write_end.get();
    ++std::atomic_ref(channel->refcnt);
  }
  ctx.add_event_source(cq->shared->handle);
  trace("create_cq", {{"cqe", request.entries},
                      {"vector", request.vector},
                      {"channel", request.channel != nullptr},
                      {"single_threaded", request.single_threaded},
                      {"td", thread_domain_number(request.parent)}});
  return cq.release();
}

ibv_wc failed_completion(std::uint64_t id, ibv_wc_status status, std::uint32_t qp_number) {
  ibv_wc work;
  std::memset(&work, 0x5a, sizeof work);
  work.wr_id = id;
  work.status = status;
  work.qp_num = qp_number;
  work.vendor_err = 0;
  return work;
}

void push_completion(const node& owner, shared_cq& cq, const completion& entry, bool solicited) {
  const auto lock = cq.producers.acquire();
  if (!lock || cq.overrun) return;
  if (cq.entries.size() == cq.entries.capacity) {
    cq.overrun = true;
    raise_event(owner, {.element = {.cq = cq.handle}, .event_type = IBV_EVENT_CQ_ERR});
    return;
  }
  cq.entries.push(entry);
  wake_if_armed(owner, cq, solicited || entry.work.status != IBV_WC_SUCCESS);
}

int poll_cq(ibv_cq* base, int wanted, ibv_wc* out) {
  completion_queue& cq = completion_queue::of(base);
  context& ctx = context::of(base->context);
  single_thread_check::guard guard;
  if (const int code = cq.enter(guard)) return -code;
  ctx.engine.on_poll();
  if (wanted > cq.totals.largest_poll) cq.totals.largest_poll = wanted;
  if (cq.shared->overrun) {
    return violation("cq-overrun", "more completions were waiting than the queue has entries",
                     -EOVERFLOW);
  }
  ring<completion>& entries = cq.shared->entries;
  if (entries.size() == 0 || wanted <= 0) return 0;
  if (ctx.randomized())
    wanted =
        1 + static_cast<int>(ctx.random_below(static_cast<std::uint32_t>(std::min(wanted, 8))));

  const std::scoped_lock lock(cq.consumer);
  int polled = 0;
  while (polled < wanted) {
    const std::optional<completion> next = entries.pop();
    if (!next) break;
    if (next->queue == nullptr) continue;
    *next->queue -= next->slots;
    out[polled++] = next->work;
    // The opcode of a failed completion is undefined.
    if (next->work.status == IBV_WC_SUCCESS && (next->work.opcode & IBV_WC_RECV) == 0)
      spin_for(ctx.nic().completion_cost);
  }
  return polled;
}

int req_notify_cq(ibv_cq* base, int solicited_only) {
  ++completion_queue::of(base).totals.arms;
  shared_cq& cq = *completion_queue::of(base).shared;
  const auto lock = cq.producers.acquire();
  cq.armed = std::max(cq.armed.load(), solicited_only != 0 ? arming::solicited : arming::any);
  return 0;
}

}  // namespace softnic

using softnic::completion_channel;
using softnic::completion_queue;
using softnic::context;

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  auto channel = std::make_unique<completion_channel>();
  if (!channel->pipe.open()) return nullptr;
  channel->context = context;
  channel->fd = channel->pipe.read_end.get();
  return channel.release();
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  if (std::atomic_ref(channel->refcnt) != 0)
    return softnic::violation("destroy-order", "a completion channel still has queues", EBUSY);
  delete static_cast<completion_channel*>(channel);
  return 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel,
                      int comp_vector) {
  completion_queue* cq = softnic::create_cq(context, {cqe, cq_context, channel, comp_vector});
  return cq != nullptr ? &cq->plain : nullptr;
}

int ibv_destroy_cq(ibv_cq* cq) {
  completion_queue& closing = completion_queue::of(cq);
  context& ctx = context::of(cq->context);
  if (closing.users != 0)
    return softnic::violation("destroy-order", "a completion queue still has queue pairs", EBUSY);
  if (const int code =
          ctx.remove_event_source(cq, closing.unacknowledged + cq->async_events_completed))
    return code;
  ctx.trace_totals("cq_totals", {{"largest_poll", closing.totals.largest_poll.load()},
                                 {"arms", closing.totals.arms.load()},
                                 {"events", closing.totals.events.load()},
                                 {"start_polls", closing.totals.start_polls.load()}});
  if (cq->channel != nullptr) --std::atomic_ref(cq->channel->refcnt);
  if (closing.parent != nullptr) --softnic::protection_domain::of(closing.parent).users;
  closing.shared->channel_fd = -1;  // A stopped peer may resume later.
  ctx.self->free(closing.where, softnic::shared_bytes(cq->cqe));
  delete &closing;
  return 0;
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
  context& ctx = context::of(channel->context);
  const softnic::record_pipe& pipe = static_cast<completion_channel*>(channel)->pipe;
  while (pipe.read(static_cast<void*>(cq), sizeof(void*))) {
    const std::scoped_lock lock(ctx.mutex);
    if (!ctx.event_sources.contains(*cq)) continue;
    ++completion_queue::of(*cq).unacknowledged;
    ++completion_queue::of(*cq).totals.events;
    *cq_context = (*cq)->cq_context;
    return 0;
  }
  return -1;
}

void ibv_ack_cq_events(ibv_cq* cq, unsigned int nevents) {
  completion_queue::of(cq).unacknowledged -= nevents;
}
