#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>

#include <verbench/kernel/job.hpp>
#include <verbench/kernel/poster.hpp>
#include <verbench/kernel/watchdog.hpp>

namespace verbench::detail {

/// Reads a word from the peer on every lane, and waits for it, off the clock. The answer proves
/// that the path works and that all before it has arrived, whereas a completion on iWARP means
/// only that TCP has taken the data. The send queues are empty on entry.
inline void touch_peer(const job& work, outcome& found) {
  watchdog watch(work, found.problem);
  for (std::uint32_t index = 0; index < work.lanes.size(); ++index) {
    const lane& to = work.lanes[index];
    ibv_sge segment{address_of(&to.credit->scratch), sizeof to.credit->scratch, to.credit_lkey};
    ibv_send_wr request{};
    request.wr_id = request_id{index, 0}.packed();
    request.sg_list = &segment;
    request.num_sge = 1;
    request.opcode = IBV_WR_RDMA_READ;
    request.send_flags = IBV_SEND_SIGNALED;
    request.wr.rdma = {to.remote_credit.address + offsetof(credit_line, scratch),
                       to.remote_credit.key};
    ibv_send_wr* rejected = nullptr;
    if (const int code = ibv_post_send(to.qp, &request, &rejected)) {
      watch.fail(fault::kind::post_send, code);
      return;
    }
  }
  for (std::size_t answered = 0; answered < work.lanes.size() && !watch.failed();) {
    ibv_wc completion{};
    const int polled = ibv_poll_cq(work.send_cq, 1, &completion);
    if (polled < 0) watch.fail(fault::kind::poll, polled);
    if (polled > 0 && completion.status != IBV_WC_SUCCESS)
      watch.fail(fault::kind::send_completion, completion);
    if (polled > 0) ++answered;
    if (polled == 0 && watch.due()) watch.check(answered);
  }
}

}  // namespace verbench::detail
