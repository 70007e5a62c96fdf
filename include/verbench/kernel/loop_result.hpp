#pragma once
// What a timed loop gives back.

#include <cstdint>
#include <vector>

#include <verbench/kernel/qp_context.hpp>
#include <verbench/measure/histogram.hpp>
#include <verbench/measure/timeline.hpp>

namespace verbench::detail {

/// Why a loop ended early.
struct loop_error {
  enum class kind : std::uint8_t {
    none,
    stopped,
    stalled,
    post_send,
    post_receive,
    poll,
    send_completion,
    receive_completion,
    surplus_reply,  ///< In a burst test, a frame arrived that no frame had called for.
  };

  kind what = kind::none;
  int code = 0;  ///< An errno, or a completion's status.
  std::uint32_t vendor_code = 0;
  std::uint32_t qp_index = 0;

  [[nodiscard]] bool is_completion() const noexcept {
    return what == kind::send_completion || what == kind::receive_completion;
  }

  static loop_error of(kind what, const ibv_wc& completion) noexcept {
    return {what, static_cast<int>(completion.status), completion.vendor_err,
            wr_id_fields::of(completion).qp_index & 0xffff};  // A request's ticket lies above.
  }
};

/// When a WR completed, by the NIC's clock, and when the loop saw that, by the CPU's.
struct completion_time {
  std::uint64_t nic = 0;
  ticks polled = 0;
};

/// How an open loop kept up with its load.
struct load_outcome {
  bool has_ended = false;    ///< No more requests fall due, and all that did have been posted.
  std::uint64_t unsent = 0;  ///< Requests that fell due, and found no room until the time was up.
  double excess_wait = 0;    ///< In ticks. Above 0 if the backlog grew more than chance explains.
  std::uint64_t probes_held_back = 0;  ///< They fell due while all the probe's slots were in use.
};

struct loop_result {
  loop_error problem;
  std::uint64_t sent = 0;      ///< Send WRs that completed.
  std::uint64_t received = 0;  ///< Messages seen to arrive.

  histogram round_trips;
  std::vector<ticks> samples;  ///< The round trips in time order, if `keeps_samples` is set.
  timed_windows sending;
  timed_windows receiving;
  std::vector<timed_windows> sending_by_port;
  ticks sampled_time = 0;  ///< How long the samples took, with the pauses between them.
  std::uint64_t cpu_ns = 0;
  std::uint64_t handled = 0;  ///< The messages, sent and received, that took `cpu_ns`.
  disturbance disturbed;
  // With `logs_timestamps`: one for each measured round trip, in order, thread after thread.
  std::vector<completion_time> send_times;
  std::vector<completion_time> receive_times;

  // Only in a mix.
  std::vector<std::uint64_t> sent_by_class;
  std::vector<histogram> latency_by_class;
  std::uint64_t without_receive = 0;  ///< Those of `sent` that consume no receive at the peer.
  load_outcome load;

  /// What the peer's receiver waits for.
  [[nodiscard]] std::uint64_t sent_to_receiver() const noexcept { return sent - without_receive; }
};

}  // namespace verbench::detail
