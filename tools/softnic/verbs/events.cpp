// Asynchronous events. Each object's `events_completed` counts those read and not acknowledged.

#include <infiniband/verbs.h>

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "softnic/transport/background_thread.hpp"
#include "softnic/verbs/device.hpp"

namespace softnic {
namespace {

/// The object's count, or null for an event of the port.
std::uint32_t* unacknowledged_count(const ibv_async_event& event) {
  switch (event.event_type) {
    case IBV_EVENT_PORT_ACTIVE:
    case IBV_EVENT_PORT_ERR: return nullptr;
    case IBV_EVENT_CQ_ERR: return &event.element.cq->async_events_completed;
    case IBV_EVENT_SRQ_LIMIT_REACHED: return &event.element.srq->events_completed;
    default: return &event.element.qp->events_completed;
  }
}

}  // namespace

void report_flaps(context& ctx) {
  ctx.flap_reporter =
      start_background_thread([&ctx, opened = steady::now()](const std::stop_token& stop) {
        const flap_schedule& flaps = ctx.model->link.flaps;
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any only_stopped;
        for (auto change = flaps.next_change(opened); change; change = flaps.next_change(*change)) {
          if (only_stopped.wait_until(lock, stop, *change, [&] { return stop.stop_requested(); }))
            return;
          const ibv_event_type type =
              flaps.is_down(*change) ? IBV_EVENT_PORT_ERR : IBV_EVENT_PORT_ACTIVE;
          raise_event(*ctx.self, {.element = {.port_num = 1}, .event_type = type});
        }
      });
}

}  // namespace softnic

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  softnic::context& ctx = softnic::context::of(context);
  while (ctx.events.read(event, sizeof *event)) {
    if (event->event_type == IBV_EVENT_PORT_ERR || event->event_type == IBV_EVENT_PORT_ACTIVE)
      return 0;
    const std::scoped_lock lock(ctx.mutex);
    if (!ctx.event_sources.contains(event->element.qp)) continue;
    ++std::atomic_ref(*softnic::unacknowledged_count(*event));
    return 0;
  }
  return -1;
}

void ibv_ack_async_event(ibv_async_event* event) {
  if (std::uint32_t* count = softnic::unacknowledged_count(*event)) --std::atomic_ref(*count);
}
