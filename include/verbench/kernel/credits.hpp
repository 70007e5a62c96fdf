#pragma once
// Flow control for sends, as a policy of the bandwidth loop.

#include <infiniband/verbs.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <verbench/kernel/job.hpp>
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

/// InfiniBand and RoCE hold a send back until its receive is posted.
struct no_credits {
  explicit no_credits(const job& /*work*/) noexcept {}
  static constexpr std::uint32_t available(const lane& /*to*/) noexcept {
    return std::numeric_limits<std::uint32_t>::max();
  }
  static void spend(const lane& /*to*/, std::uint32_t /*messages*/) noexcept {}
  static bool receive_replaced(std::uint32_t /*lane*/, watchdog& /*watch*/) noexcept {
    return true;
  }
  static bool send_completed(request_id /*id*/, watchdog& /*watch*/) noexcept { return true; }
};

/// On iWARP a send that finds no receive ends the connection. So the receiver writes its count of
/// replaced receives into the sender's memory, and the sender stays within a queue's depth of it.
///
/// A lane has at most one such write in flight. It is the request that completes no messages.
class credits {
 public:
  explicit credits(const job& work) noexcept
      : lanes_(work.lanes), window_(work.credit_window), step_(work.credit_step) {}

  [[nodiscard]] std::uint32_t available(const lane& to) const noexcept {
    const std::uint32_t granted =
        std::atomic_ref(to.credit->granted).load(std::memory_order_acquire);
    return window_ - (to.credit->spent - granted);
  }

  static void spend(const lane& to, std::uint32_t messages) noexcept {
    to.credit->spent += messages;
  }

  bool receive_replaced(std::uint32_t index, watchdog& watch) const noexcept {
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
    credit_line& line = *to.credit;
    if (line.announcing || line.replaced - line.announced < step_) return true;
    line.announced = line.replaced;
    line.announcing = true;

    const int code = post_credit_word(to, index, IBV_WR_RDMA_WRITE, line.announced,
                                      offsetof(credit_line, granted));
    return code == 0 || watch.fail(fault::kind::post_send, code);
  }

  std::span<lane> lanes_;
  std::uint32_t window_;
  std::uint32_t step_;
};

}  // namespace verbench::detail
