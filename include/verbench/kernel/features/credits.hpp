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
inline int post_credit_word(const qp_context& to, std::uint32_t index, ibv_wr_opcode opcode,
                            const std::uint32_t& word, std::size_t peer_offset) noexcept {
  ibv_sge segment{address_of(&word), sizeof word, to.credit_lkey};
  ibv_send_wr request{};
  request.wr_id = wr_id_fields{index, 0}.packed();
  request.sg_list = &segment;
  request.num_sge = 1;
  request.opcode = opcode;
  request.send_flags = IBV_SEND_SIGNALED;
  request.wr.rdma = {to.remote_credit.address + peer_offset, to.remote_credit.key};
  ibv_send_wr* rejected = nullptr;
  return ibv_post_send(to.qp, &request, &rejected);
}

inline int announce_credit(const qp_context& to, std::uint32_t index) noexcept {
  credit_block& line = *to.credit;
  line.announced = line.replaced;
  line.announcing = true;
  return post_credit_word(to, index, IBV_WR_RDMA_WRITE, line.announced,
                          offsetof(credit_block, granted));
}

/// On iWARP a send that finds no receive ends the connection. So the receiver writes its count of
/// replaced receives into the sender's memory, and the sender stays within a queue's depth of it.
///
/// A lane has at most one such write in flight. It is the request that completes no messages.
class credits {
 public:
  explicit credits(const loop_args& args)
      : qps_(args.qps),
        window_(args.features.credit_window),
        step_(args.features.credit_step),
        last_(args.features.last_credit),
        waits_for_first_recv_(args.waits_for_first_recv) {
    for (std::uint32_t i = 0; step_ != 0 && args.srq != nullptr && i < qps_.size(); ++i)
      index_of_qpn_.emplace(qps_[i].qp->qp_num, i);
  }

  [[nodiscard]] std::uint32_t allowance(std::size_t index) const noexcept {
    if (window_ == 0) return unlimited;
    credit_block& line = *qps_[index].credit;
    if (waits_for_first_recv_ && line.replaced == 0)
      return 0;  // Each connection has a first speaker.
    return window_ - (line.spent - std::atomic_ref(line.granted).load(std::memory_order_acquire));
  }

  void spend(std::size_t index, std::uint32_t messages) const noexcept {
    if (window_ != 0) qps_[index].credit->spent += messages;
  }

  bool receive_replaced(const ibv_wc& completion, watchdog& watch) const noexcept {
    if (step_ == 0) return true;
    const auto shared = index_of_qpn_.find(completion.qp_num);
    const std::uint32_t index =
        shared != index_of_qpn_.end() ? shared->second : wr_id_fields::of(completion).qp_index;
    ++qps_[index].credit->replaced;
    return announce_if_due(index, watch);
  }

  bool send_completed(wr_id_fields id, watchdog& watch) const noexcept {
    if (id.number != 0) return true;
    qps_[id.qp_index].credit->announcing = false;
    return announce_if_due(id.qp_index, watch);
  }

 private:
  bool announce_if_due(std::uint32_t index, watchdog& watch) const noexcept {
    const qp_context& to = qps_[index];
    const credit_block& line = *to.credit;
    if (line.announcing || line.replaced - line.announced < step_ || line.announced >= last_)
      return true;
    const int code = announce_credit(to, index);
    return code == 0 || watch.fail(loop_error::kind::post_send, code);
  }

  std::span<qp_context> qps_;
  std::uint32_t window_;
  std::uint32_t step_;
  std::uint64_t last_;
  bool waits_for_first_recv_;
  std::map<std::uint32_t, std::uint32_t> index_of_qpn_;  ///< A shared receive names no lane.
};

}  // namespace verbench::detail
