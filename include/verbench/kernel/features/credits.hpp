#pragma once
// Flow control for sends.

#include <infiniband/verbs.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/poster.hpp>
#include <verbench/kernel/watchdog.hpp>

namespace verbench::detail {

/// Posts a signalled read or write between a word of our credit line and one of the peer's.
inline int post_credit_word(const lane& to, std::uint32_t index, ibv_wr_opcode opcode,
                            const std::uint32_t& word, std::size_t peer_offset) noexcept {
  ibv_sge segment{address_of(&word), sizeof word, to.credit_lkey};
  ibv_send_wr request{};
  request.wr_id = request_id{index, 0}.packed();
  request.sg_list = &segment;
  request.num_sge = 1;
  request.opcode = opcode;
  request.send_flags = IBV_SEND_SIGNALED;
  request.wr.rdma = {to.remote_credit.address + peer_offset, to.remote_credit.key};
  ibv_send_wr* rejected = nullptr;
  return ibv_post_send(to.qp, &request, &rejected);
}

inline int announce_credit(const lane& to, std::uint32_t index) noexcept {
  credit_line& line = *to.credit;
  line.announced = line.replaced;
  line.announcing = true;
  return post_credit_word(to, index, IBV_WR_RDMA_WRITE, line.announced,
                          offsetof(credit_line, granted));
}

/// On iWARP a send that finds no receive ends the connection. So the receiver writes its count of
/// replaced receives into the sender's memory, and the sender stays within a queue's depth of it.
///
/// A lane has at most one such write in flight. It is the request that completes no messages.
class credits {
 public:
  explicit credits(const job& work)
      : lanes_(work.lanes),
        window_(work.rare.credit_window),
        step_(work.rare.credit_step),
        last_(work.rare.last_credit),
        follows_(work.follows) {
    for (std::uint32_t i = 0; step_ != 0 && work.srq != nullptr && i < lanes_.size(); ++i)
      lane_of_qp_.emplace(lanes_[i].qp->qp_num, i);
  }

  [[nodiscard]] std::uint32_t allowance(std::size_t index) const noexcept {
    if (window_ == 0) return unlimited;
    credit_line& line = *lanes_[index].credit;
    if (follows_ && line.replaced == 0) return 0;  // Each connection has a first speaker.
    return window_ - (line.spent - std::atomic_ref(line.granted).load(std::memory_order_acquire));
  }

  void spend(std::size_t index, std::uint32_t messages) const noexcept {
    if (window_ != 0) lanes_[index].credit->spent += messages;
  }

  bool receive_replaced(const ibv_wc& completion, watchdog& watch) const noexcept {
    if (step_ == 0) return true;
    const auto shared = lane_of_qp_.find(completion.qp_num);
    const std::uint32_t index =
        shared != lane_of_qp_.end() ? shared->second : request_id::of(completion).lane;
    ++lanes_[index].credit->replaced;
    return announce_if_due(index, watch);
  }

  bool send_completed(request_id id, watchdog& watch) const noexcept {
    if (id.number != 0) return true;
    lanes_[id.lane].credit->announcing = false;
    return announce_if_due(id.lane, watch);
  }

 private:
  bool announce_if_due(std::uint32_t index, watchdog& watch) const noexcept {
    const lane& to = lanes_[index];
    const credit_line& line = *to.credit;
    if (line.announcing || line.replaced - line.announced < step_ || line.announced >= last_)
      return true;
    const int code = announce_credit(to, index);
    return code == 0 || watch.fail(fault::kind::post_send, code);
  }

  std::span<lane> lanes_;
  std::uint32_t window_;
  std::uint32_t step_;
  std::uint64_t last_;
  bool follows_;
  std::map<std::uint32_t, std::uint32_t> lane_of_qp_;  ///< A shared receive names no lane.
};

}  // namespace verbench::detail
