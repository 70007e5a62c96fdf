#include "softnic/transport/engine.hpp"

#include <array>
#include <chrono>

#include "softnic/model/rules.hpp"
#include "softnic/transport/background_thread.hpp"
#include "softnic/transport/rails.hpp"
#include "softnic/transport/requester.hpp"
#include "softnic/verbs/qp.hpp"

namespace softnic {
namespace {

using namespace std::chrono_literals;

/// The waits that min_rnr_timer encodes, in units of 10 us.
constexpr std::array<int, 32> rnr_waits{65536, 1,    2,    3,     4,     6,     8,     12,
                                        16,    24,   32,   48,    64,    96,    128,   192,
                                        256,   384,  512,  768,   1024,  1536,  2048,  3072,
                                        4096,  6144, 8192, 12288, 16384, 24576, 32768, 49152};

ibv_wc_opcode completion_opcode(const send_request& request) {
  if (request.is_send()) return IBV_WC_SEND;
  if (request.is_write()) return IBV_WC_RDMA_WRITE;
  if (request.opcode == IBV_WR_RDMA_READ) return IBV_WC_RDMA_READ;
  return request.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? IBV_WC_COMP_SWAP : IBV_WC_FETCH_ADD;
}

void retire_oldest(queue_pair& qp, ibv_wc_status status) {
  const send_request& request = qp.pending.front();
  ++qp.unsignalled;
  if (status != IBV_WC_SUCCESS || qp.signals(request)) {
    ibv_wc work = failed_completion(request.id, status, qp.qp_base.qp_num);
    work.vendor_err = request.vendor_error;
    if (status == IBV_WC_SUCCESS) {
      work.opcode = completion_opcode(request);
      work.wc_flags = 0;
      if (request.is_read_or_atomic()) work.byte_len = static_cast<std::uint32_t>(request.length);
    }
    push_completion(qp.own_node(), *completion_queue::of(qp.qp_base.send_cq).shared,
                    {work, &qp.send_slots_in_use, std::exchange(qp.unsignalled, 0)});
  }
  qp.pending.pop_front();
  // The error completion precedes the flushes.
  if (status != IBV_WC_SUCCESS) enter_error_state(qp);
}

void wait_for_acknowledgement(queue_pair& qp, send_request& request) {
  const ibv_qp_attr& attributes = qp.shared->attributes;
  ++qp.port().counters.ack_timeouts;
  ++request.timeouts;
  qp.resume_at = attributes.timeout == 0
                     ? steady::time_point::max()
                     : steady::now() + (4096ns * (std::int64_t{1} << attributes.timeout));
  qp.busy_since = qp.resume_at;
}

void wait_for_receiver(queue_pair& qp, send_request& request, std::uint8_t rnr_timer) {
  const std::uint8_t retries = qp.shared->attributes.rnr_retry;
  if (retries != 7 && request.rnr_naks++ == retries) {
    violation("rnr", "the peer had no receive posted, and rnr_retry ran out");
    request.status = IBV_WC_RNR_RETRY_EXC_ERR;
    return;
  }
  qp.busy_since = qp.resume_at = steady::now() + (10us * rnr_waits.at(rnr_timer));
}

/// Transmits once. Afterwards either the WR has a status, or the QP has a time to resume at.
void attempt(queue_pair& qp, send_request& request) {
  if (request.timeouts > qp.shared->attributes.retry_cnt) {
    request.status = IBV_WC_RETRY_EXC_ERR;
    ++qp.port().counters.retries_exceeded;
    return;
  }
  if ((request.flags & IBV_SEND_INLINE) == 0) spin_for(qp.ctx->nic().buffer_cost);
  const response got = transmit(qp, request);
  if (got.what == response::kind::no_response) return wait_for_acknowledgement(qp, request);
  if (got.what == response::kind::not_ready) return wait_for_receiver(qp, request, got.rnr_timer);
  request.status = got.status;
  request.vendor_error = got.vendor_error;
  // Delay the completion, so that the peer's reply can arrive first.
  if (qp.ctx->randomized() && qp.ctx->random_below(4) == 0)
    qp.resume_at = steady::now() + (1us * qp.ctx->random_below(40));
}

/// On hardware, a write may overtake an earlier read unless it has IBV_SEND_FENCE.
void reorder_write_before_read(queue_pair& qp) {
  if (qp.pending.size() < 2 || qp.pending[0].opcode != IBV_WR_RDMA_READ) return;
  send_request& next = qp.pending[1];
  if (next.opcode != IBV_WR_RDMA_WRITE || next.status || (next.flags & IBV_SEND_FENCE) != 0) return;
  if (const response got = transmit(qp, next); got.what == response::kind::done) {
    next.status = got.status;
    next.vendor_error = got.vendor_error;
  }
}

}  // namespace

bool engine::advance(queue_pair& qp) {
  const std::scoped_lock lock(qp.mutex);
  while (!qp.pending.empty()) {
    send_request& oldest = qp.pending.front();
    if (qp.shared->state == IBV_QPS_ERR) {
      retire_oldest(qp, oldest.status.value_or(IBV_WC_WR_FLUSH_ERR));
      continue;
    }
    if (qp.resume_at != steady::time_point{}) {
      if (steady::now() < qp.resume_at) break;
      qp.resume_at = {};
    }
    if (oldest.status) {
      retire_oldest(qp, *oldest.status);
      continue;
    }
    if (qp.ctx->nic().has_rails && !std::exchange(oldest.is_scheduled, true)) {
      next_arrival_ = qp.resume_at = schedule_on_rails(qp, oldest);
      continue;
    }
    if (budget_.load(std::memory_order_relaxed) <= 0) break;
    if (qp.ctx->randomized()) {
      if (qp.ctx->random_below(2) == 0) break;
      reorder_write_before_read(qp);
    }
    budget_.fetch_sub(static_cast<std::int64_t>(oldest.length), std::memory_order_relaxed);
    attempt(qp, oldest);
  }
  return !qp.pending.empty();
}

void engine::on_post(queue_pair& qp) {
  spin_for(qp.ctx->nic().doorbell_cost);
  // With --seed, buffers are read only after the post call has returned.
  if (!qp.ctx->randomized() && !advance(qp)) return;
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(qp.in_backlog, true)) backlog_.push_back(&qp);
  has_backlog_ = true;
  // If the thread cannot start, polls still drain the backlog.
  if (!thread_.joinable())
    thread_ =
        start_background_thread([this](const std::stop_token& stop) { run_progress_thread(stop); });
  if (std::exchange(is_parked_, false)) wakeup_.notify_one();
}

void engine::remove(queue_pair& qp) {
  // Makes the progress thread pause. Otherwise it holds the lock until the backlog is empty.
  was_polled_ = true;
  const std::scoped_lock lock(mutex_);
  if (std::exchange(qp.in_backlog, false)) backlog_.remove(&qp);
}

void engine::drain_backlog() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  for (std::size_t left = backlog_.size(); left != 0 && budget_ > 0; --left) {
    queue_pair& next = *backlog_.front();
    next.in_backlog = advance(next);
    if (next.in_backlog) {
      backlog_.splice(backlog_.end(), backlog_, backlog_.begin());
    } else {
      backlog_.pop_front();
    }
  }
  has_backlog_ = !backlog_.empty();
}

void engine::run_progress_thread(const std::stop_token& stop) {
  bool has_just_woken = true;
  while (!stop.stop_requested()) {
    // A program that watches memory for a reply does not poll, so a lone WR must be on time.
    const steady::time_point arrival = next_arrival_;
    const bool is_punctual =
        std::exchange(has_just_woken, false) && arrival != steady::time_point{};
    const steady::time_point tick = steady::now() + 1ms;
    std::this_thread::sleep_until(is_punctual ? std::min(arrival, tick) : tick);
    if (was_polled_.exchange(false) && !is_punctual) continue;
    do {
      budget_ = bytes_between_polls;
      drain_backlog();
    } while (budget_ <= 0 && !was_polled_ && !stop.stop_requested());
    std::unique_lock lock(mutex_);
    has_just_woken = is_parked_ = backlog_.empty();
    wakeup_.wait(lock, stop, [this] { return !is_parked_; });
  }
}

}  // namespace softnic
