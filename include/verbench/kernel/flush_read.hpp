#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>

#include <verbench/kernel/features/credits.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/watchdog.hpp>

namespace verbench::detail {

/// Reads a word from the peer on every lane, and waits for it, off the clock. The answer proves
/// that the path works and that all before it has arrived, whereas a completion on iWARP means
/// only that TCP has taken the data. The send queues are empty on entry.
inline void flush_with_read(const loop_args& args, loop_result& found) {
  watchdog watch(args, found.problem);
  for (std::uint32_t index = 0; index < args.qps.size(); ++index) {
    const qp_context& to = args.qps[index];
    if (const int code = post_credit_word(to, index, IBV_WR_RDMA_READ, to.credit->scratch,
                                          offsetof(credit_block, scratch))) {
      watch.fail(loop_error::kind::post_send, code);
      return;
    }
  }
  for (std::size_t answered = 0; answered < args.qps.size() && !watch.failed();) {
    ibv_wc completion{};
    const int polled = ibv_poll_cq(args.send_cq, 1, &completion);
    if (polled < 0) watch.fail(loop_error::kind::poll, polled);
    if (polled > 0 && completion.status != IBV_WC_SUCCESS)
      watch.fail(loop_error::kind::send_completion, completion);
    if (polled > 0) ++answered;
    if (polled == 0 && watch.due()) watch.check(answered);
  }
}

}  // namespace verbench::detail
