#pragma once
// Polling a CQ, with ibv_poll_cq or with ibv_start_poll.

#include <infiniband/verbs.h>

#include <cerrno>
#include <concepts>
#include <cstdint>
#include <span>

#include <verbench/kernel/watchdog.hpp>

namespace verbench::detail {

enum class poll_status : std::uint8_t { empty, completed, failed };

/// Polls one CQ, and never waits. `poll_one` takes at most one completion. It reports a failed poll
/// to the watchdog, and a failed completion too, as an error of the given kind.
template <class P>
concept poller = requires(P p, ibv_cq* cq, watchdog& watch, loop_error::kind if_failed) {
  P(cq);
  { p.poll_one(watch, if_failed) } -> std::same_as<poll_status>;
};

/// A poller that also gives the fields of completions. All but the lean latency loops need one.
template <class P>
concept batch_poller = poller<P> && requires(P p, std::span<ibv_wc> batch) {
  { p.poll(batch) } -> std::same_as<int>;         // As ibv_poll_cq.
  { p.latest() } -> std::same_as<const ibv_wc&>;  // What `poll_one` took.
};

class poll_cq_poller {
 public:
  explicit poll_cq_poller(ibv_cq* cq) noexcept : cq_(cq) {}

  [[nodiscard]] int poll(std::span<ibv_wc> batch) const noexcept {
    return ibv_poll_cq(cq_, static_cast<int>(batch.size()), batch.data());
  }

  [[gnu::always_inline]] poll_status poll_one(watchdog& watch,
                                              loop_error::kind if_failed) noexcept {
    const int polled = ibv_poll_cq(cq_, 1, &latest_);
    if (polled == 0) return poll_status::empty;
    if (polled < 0 || latest_.status != IBV_WC_SUCCESS) [[unlikely]] {
      polled < 0 ? watch.fail(loop_error::kind::poll, polled) : watch.fail(if_failed, latest_);
      return poll_status::failed;
    }
    return poll_status::completed;
  }

  [[nodiscard]] const ibv_wc& latest() const noexcept { return latest_; }

 private:
  ibv_cq* cq_;
  ibv_wc latest_{};
};

/// For a CQ from ibv_create_cq_ex. On a single-threaded CQ, mlx5 takes no lock in ibv_start_poll,
/// but does in ibv_poll_cq. Nor does it fill in an ibv_wc that a ping-pong would not read.
class start_poll_poller {
 public:
  explicit start_poll_poller(ibv_cq* cq) noexcept
      : cq_(reinterpret_cast<ibv_cq_ex*>(cq)) {}  // The reverse of ibv_cq_ex_to_cq.

  [[gnu::always_inline]] poll_status poll_one(watchdog& watch,
                                              loop_error::kind if_failed) noexcept {
    return poll_one(watch, if_failed, [](ibv_cq_ex* /*cq*/) {});
  }

  /// Calls `read` while the fields of a successful completion can be read.
  [[gnu::always_inline]] poll_status poll_one(watchdog& watch, loop_error::kind if_failed,
                                              auto read) noexcept {
    ibv_cq_ex* const cq = cq_;  // A local stays in a register during the calls.
    const int code = ibv_start_poll(cq, &attributes_);
    if (code == 0 && cq->status == IBV_WC_SUCCESS) [[likely]] {
      read(cq);
      ibv_end_poll(cq);
      return poll_status::completed;
    }
    if (code == ENOENT) return poll_status::empty;
    fail(code, watch, if_failed);
    return poll_status::failed;
  }

 private:
  [[gnu::cold, gnu::noinline]] bool fail(int code, watchdog& watch,
                                         loop_error::kind kind) noexcept {
    if (code != 0) return watch.fail(loop_error::kind::poll, code);
    ibv_wc failed{};
    failed.wr_id = cq_->wr_id;
    failed.status = cq_->status;
    failed.vendor_err = ibv_wc_read_vendor_err(cq_);
    ibv_end_poll(cq_);
    return watch.fail(kind, failed);
  }

  ibv_cq_ex* cq_;
  ibv_poll_cq_attr attributes_{};
};

/// Polls a send CQ until at most `in_flight` of the `posted` WRs have not completed. Each WR must
/// be signalled. Returns false on an error.
bool drain_sends(poller auto& send_cq, std::uint64_t posted, std::uint64_t& completed,
                 std::uint64_t in_flight, watchdog& watch) noexcept {
  while (posted - completed > in_flight && !watch.failed()) {
    if (send_cq.poll_one(watch, loop_error::kind::send_completion) == poll_status::completed)
      ++completed;
    if (!watch.failed() && watch.due()) watch.check(posted + completed);
  }
  return !watch.failed();
}

}  // namespace verbench::detail
