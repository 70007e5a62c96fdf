#pragma once
// Work on the queues before and after the timed loops. It all goes through the loops' backend.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include <verbench/kernel/backend.hpp>

namespace verbench::detail {

/// Posts `count` receives to one QP, or to the SRQ. Returns 0 or an errno.
[[nodiscard]] inline int post_receives(const loop_args& args, std::uint32_t qp_index,
                                       std::uint32_t count) {
  return with_backend(args, [&]<backend B>(B) {
    typename B::recv_list_poster receives(args);
    for (std::uint32_t posted = 0; posted < count; ++posted) {
      if (const int code = receives.post(args.qps[qp_index], qp_index); code != 0) return code;
    }
    return receives.flush();
  });
}

/// Posts `count` receives to each QP, or to the SRQ. Returns 0 or an errno.
[[nodiscard]] inline int fill_receive_queues(const loop_args& args, std::uint32_t count) {
  const std::size_t queues = args.srq != nullptr ? 1 : args.qps.size();
  for (std::uint32_t qp_index = 0; qp_index < queues; ++qp_index, ++args.shared->progress) {
    if (const int code = post_receives(args, qp_index, count); code != 0) return code;
  }
  return 0;
}

/// Reads a word from the peer on every QP, and waits for it. That proves that the path works and
/// that all earlier messages have arrived. On iWARP, their completions mean only that TCP has taken
/// the data. The send queues must be empty on entry.
inline void flush_with_read(const loop_args& args, loop_result& found) {
  watchdog watch(args, found.problem);
  with_backend(args, [&]<backend B>(B) {
    for (std::uint32_t qp_index = 0; qp_index < args.qps.size(); ++qp_index) {
      const qp_context& to = args.qps[qp_index];
      const int code = B::post_word(to, qp_index, IBV_WR_RDMA_READ, to.credit->scratch,
                                    offsetof(credit_block, scratch));
      if (code != 0) return watch.fail(loop_error::kind::post_send, code);
    }
    typename B::poller send_cq(args.send_cq);
    std::uint64_t completed = 0;
    return drain_sends(send_cq, args.qps.size(), completed, 0, watch);
  });
}

/// Drains `cq` up to the first completion that failed for a reason of its own, not by a flush.
inline std::optional<ibv_wc> drain_to_first_failure(const loop_args& args, ibv_cq* cq) {
  return with_backend(args, [&]<backend B>(B) -> std::optional<ibv_wc> {
    typename B::poller polled(cq);  // NOLINT(misc-const-correctness): a poller may have state
    for (ibv_wc next{}; polled.poll({&next, 1}) == 1;) {
      if (next.status != IBV_WC_SUCCESS && next.status != IBV_WC_WR_FLUSH_ERR) return next;
    }
    return std::nullopt;
  });
}

}  // namespace verbench::detail
