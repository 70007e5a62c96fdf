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
            wr_id_fields::of(completion).qp_index};
  }
};

/// When a WR completed, by the NIC's clock, and when the loop saw that, by the CPU's.
struct completion_time {
  std::uint64_t nic = 0;
  ticks polled = 0;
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
};

}  // namespace verbench::detail
