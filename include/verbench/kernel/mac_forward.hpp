#pragma once
// The forwarding loop of raw Ethernet.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include <verbench/kernel/bandwidth.hpp>
#include <verbench/kernel/features/policy.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/poster.hpp>
#include <verbench/kernel/receiver.hpp>

namespace verbench::detail {

/// Sends each frame back from where it landed, with its MAC addresses swapped. It is the policy
/// of a receiver, whose ring must have a send queue's worth of slots more than it has receives:
/// then a slot comes round again only after its frame has left.
class mac_forwarder {
 public:
  mac_forwarder(const loop_args& args, loop_result& found) : args_(args), sent_(found.sent) {
    request_.sg_list = &segment_;
    request_.num_sge = 1;
    request_.opcode = IBV_WR_SEND;
    request_.send_flags = IBV_SEND_SIGNALED;
  }
  mac_forwarder(const mac_forwarder&) = delete;
  mac_forwarder& operator=(const mac_forwarder&) = delete;

  bool receive_replaced(const ibv_wc& used, watchdog& watch) noexcept {
    constexpr std::size_t mac_bytes = 6;
    const wr_id_fields id = wr_id_fields::of(used);
    const qp_context& back = args_.qps[id.qp_index];
    std::byte* const frame = back.target_buffer + id.number;
    std::swap_ranges(frame, frame + mac_bytes, frame + mac_bytes);
    segment_ = {address_of(frame), used.byte_len, back.lkey};
    ibv_send_wr* rejected = nullptr;
    if (const int code = ibv_post_send(back.qp, &request_, &rejected); code != 0) [[unlikely]]
      return watch.fail(loop_error::kind::post_send, code);
    ++posted_;
    return await_sends(args_.depth - 1, watch);
  }

  static void end_turn(watchdog& /*watch*/) noexcept {}
  void finish(watchdog& watch) noexcept { await_sends(0, watch); }

 private:
  bool await_sends(std::uint64_t left_in_flight, watchdog& watch) noexcept {
    while (posted_ - sent_ > left_in_flight && !watch.failed()) {
      ibv_wc completion;
      const int polled = ibv_poll_cq(args_.send_cq, 1, &completion);
      if (polled < 0) return watch.fail(loop_error::kind::poll, polled);
      if (polled > 0 && completion.status != IBV_WC_SUCCESS)
        return watch.fail(loop_error::kind::send_completion, completion);
      sent_ += static_cast<std::uint64_t>(polled);
      if (watch.due()) watch.check(sent_ + posted_);
    }
    return !watch.failed();
  }

  const loop_args& args_;
  std::uint64_t& sent_;
  std::uint64_t posted_ = 0;
  ibv_send_wr request_{};
  ibv_sge segment_{};
};

inline void forward_frames(const loop_args& args, loop_result& found) {
  run_bandwidth<no_half, receiver<listed_receives>, mac_forwarder>(args, found);
}

}  // namespace verbench::detail
