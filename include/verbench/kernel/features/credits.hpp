#pragma once
// Flow control for sends.

#include <infiniband/verbs.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>

#include <verbench/kernel/backend.hpp>

namespace verbench::detail {

/// Writes our count of reposted receives to the peer. Returns 0 or an errno.
inline int announce_credit(const loop_args& args, std::uint32_t qp_index) noexcept {
  const qp_context& to = args.qps[qp_index];
  credit_block& block = *to.credit;
  block.announced = block.reposted;
  block.announcing = true;
  return with_backend(args, [&]<backend B>(B) {
    return B::post_word(to, qp_index, IBV_WR_RDMA_WRITE, block.announced,
                        offsetof(credit_block, granted));
  });
}

/// On iWARP, a send that finds no receive ends the connection. So the receiver writes its count of
/// reposted receives into the sender's memory, and the sender stays within a queue's depth of it.
///
/// A QP has at most one such write in flight. Its completion stands for 0 messages.
class credits {
 public:
  explicit credits(const loop_args& args)
      : args_(args),
        qps_(args.qps),
        window_(args.features.credit_window),
        step_(args.features.credit_step),
        waits_for_first_recv_(args.waits_for_first_recv) {
    for (std::uint32_t i = 0; step_ != 0 && args.srq != nullptr && i < qps_.size(); ++i)
      index_of_qpn_.emplace(qps_[i].qp->qp_num, i);
  }

  [[nodiscard]] std::uint32_t allowance(std::size_t index) const noexcept {
    if (window_ == 0) return unlimited;
    credit_block& block = *qps_[index].credit;
    // On iWARP, the connecting side must send first on every QP.
    if (waits_for_first_recv_ && block.reposted == 0) return 0;
    return window_ - (block.spent - std::atomic_ref(block.granted).load(std::memory_order_acquire));
  }

  void spend(std::size_t index, std::uint32_t messages) const noexcept {
    if (window_ != 0) qps_[index].credit->spent += messages;
  }

  bool receive_reposted(const ibv_wc& completion, watchdog& watch) const noexcept {
    if (step_ == 0) return true;
    const auto shared = index_of_qpn_.find(completion.qp_num);
    const std::uint32_t index =
        shared != index_of_qpn_.end() ? shared->second : wr_id_fields::of(completion).qp_index;
    ++qps_[index].credit->reposted;
    return announce_if_due(index, watch);
  }

  bool send_completed(wr_id_fields id, watchdog& watch) const noexcept {
    if (id.count_or_offset != 0) return true;
    qps_[id.qp_index].credit->announcing = false;
    return announce_if_due(id.qp_index, watch);
  }

 private:
  bool announce_if_due(std::uint32_t index, watchdog& watch) const noexcept {
    const credit_block& block = *qps_[index].credit;
    return block.announcing || block.reposted - block.announced < step_ || announce(index, watch);
  }

  [[gnu::noinline]] bool announce(std::uint32_t index, watchdog& watch) const noexcept {
    if (qps_[index].credit->announced >= args_.features.last_credit) return true;
    const int code = announce_credit(args_, index);
    return code == 0 || watch.fail(loop_error::kind::post_send, code);
  }

  const loop_args& args_;
  std::span<qp_context> qps_;
  std::uint32_t window_;
  std::uint32_t step_;
  bool waits_for_first_recv_;
  std::map<std::uint32_t, std::uint32_t> index_of_qpn_;  ///< An SRQ's wr_id names no QP.
};

}  // namespace verbench::detail
