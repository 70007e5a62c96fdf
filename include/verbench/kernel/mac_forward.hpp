#pragma once
// The forwarding loop of raw Ethernet.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>

#include <verbench/kernel/bandwidth.hpp>
#include <verbench/kernel/receiver.hpp>

namespace verbench::detail {

/// Sends each frame back from its receive buffer, with its MAC addresses swapped. It is a
/// receiver's feature policy. The ring needs a buffer for every receive and every send in flight,
/// so that no buffer is reposted before its frame has left. It always uses the classic verbs.
class mac_forwarder {
 public:
  mac_forwarder(const loop_args& args, loop_result& found)
      : args_(args), send_cq_(args.send_cq), sent_(found.sent) {
    wr_.sg_list = &sge_;
    wr_.num_sge = 1;
    wr_.opcode = IBV_WR_SEND;
    wr_.send_flags = IBV_SEND_SIGNALED;
  }
  mac_forwarder(const mac_forwarder&) = delete;
  mac_forwarder& operator=(const mac_forwarder&) = delete;

  bool receive_reposted(const ibv_wc& used, watchdog& watch) noexcept {
    constexpr std::size_t mac_bytes = 6;
    const wr_id_fields id = wr_id_fields::of(used);
    const qp_context& back = args_.qps[id.qp_index];
    std::byte* const frame = back.target_buffer + id.count_or_offset;
    std::swap_ranges(frame, frame + mac_bytes, frame + mac_bytes);
    sge_ = {address_of(frame), used.byte_len, back.lkey};
    ibv_send_wr* bad_wr = nullptr;
    if (const int code = ibv_post_send(back.qp, &wr_, &bad_wr); code != 0) [[unlikely]]
      return watch.fail(loop_error::kind::post_send, code);
    ++posted_;
    return drain_sends(send_cq_, posted_, sent_, args_.depth - 1, watch);
  }

  static void start() noexcept {}
  static void end_iteration(watchdog& /*watch*/) noexcept {}
  void finish(watchdog& watch) noexcept { drain_sends(send_cq_, posted_, sent_, 0, watch); }

 private:
  const loop_args& args_;
  poll_cq_poller send_cq_;
  std::uint64_t& sent_;
  std::uint64_t posted_ = 0;
  ibv_send_wr wr_{};
  ibv_sge sge_{};
};

inline void forward_frames(const loop_args& args, loop_result& found) {
  run_bandwidth<no_half, receiver<list_recv_poster<>, poll_cq_poller>, mac_forwarder>(args, found);
}

}  // namespace verbench::detail
