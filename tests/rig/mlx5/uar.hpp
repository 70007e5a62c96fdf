#pragma once
// A UAR page: the doorbell that arms CQs, and two BlueFlame registers of two halves each.
//
// The first 8 bytes stored in a half are a doorbell, and the NIC acts on them at once. More stores
// make that a BlueFlame copy, which is compared with the WQE that was read from the ring.

#include "send_queue.hpp"

namespace rig::mlx5 {

inline constexpr u32 first_register = 0x800;
inline constexpr u32 half_size = 256;
inline constexpr u32 register_size = 2 * half_size;

class uar_page {
 public:
  uar_page(u32 number, const send_queues& queues) : number_(number), queues_(queues) {}

  void on_store(u32 offset, byte_view stored) {
    const u32 number = (offset - first_register) / register_size;
    if (stored.size() == 8 && offset == MLX5_CQ_DOORBELL) return arm_cq(be64toh(load<u64>(stored)));
    if (stored.size() < 8 || offset % stored.size() != 0 || number >= last_.size())
      return violation("bad-register", "a store of {} bytes at offset {:#x} of a UAR page",
                       stored.size(), offset);
    const doorbell_register rung{number_, number, offset / half_size % 2};
    for (u32 i = 0; i < stored.size(); i += 8) {
      const u32 position = (offset + i) % half_size;
      if (position == 0) {
        ring_doorbell(rung, stored.first(8));
      } else {
        continue_copy(rung, position, stored.subspan(i, 8));
      }
    }
  }

  /// A register's next user cannot know which half a destroyed QP used last.
  void forget(u32 qp_number) {
    for (std::optional<last_write>& last : last_) {
      if (!last || last->qp_number != qp_number) continue;
      check_copy_ended(*last);
      last.reset();
    }
  }

 private:
  /// The latest doorbell or copy in a register.
  struct last_write {
    u32 qp_number = 0;
    u32 half = 0;
    bool repeats_half = false;
    byte_vector wqe;
    std::size_t written = 8;
    bool was_reported = false;

    [[nodiscard]] bool is_copy() const { return written > 8; }
  };

  void ring_doorbell(const doorbell_register& rung, byte_view stored) {
    std::optional<last_write>& last = last_.at(rung.number);
    const bool repeats_half = last && last->half == rung.half;
    if (last) check_copy_ended(*last);
    if (repeats_half && last->is_copy()) report_repeated_half(rung);

    const u32 qp_number = wqe_header::of(stored).qp_number;
    last = last_write{qp_number, rung.half, repeats_half && !last->is_copy(), {}};
    const auto found = queues_.find(qp_number);
    if (found == queues_.end() || found->second->uar() != number_) {
      last->was_reported = true;
      return violation("bad-doorbell", "{} names no QP of UAR page {}", hex(stored), number_);
    }
    last->wqe = found->second->fetch(rung);
    if (last->wqe.empty()) {
      last->was_reported = true;
      violation("bad-doorbell", "{} rang, but the doorbell record announces no new WQE",
                hex(stored));
    } else if (!std::ranges::equal(stored, byte_view(last->wqe).first(8))) {
      violation("bad-doorbell", "{} rang, but the last WQE starts with {}", hex(stored),
                hex(byte_view(last->wqe).first(8)));
    }
    found->second->execute();
  }

  void continue_copy(const doorbell_register& rung, u32 offset, byte_view stored) {
    std::optional<last_write>& last = last_.at(rung.number);
    if (last && last->was_reported) return;
    if (!last || last->half != rung.half || last->written != offset || offset >= last->wqe.size()) {
      if (last) last->was_reported = true;
      return violation("bad-blueflame", "a store at byte {} of a half does not continue a WQE",
                       offset);
    }
    if (!last->is_copy() && last->repeats_half) report_repeated_half(rung);
    last->written += stored.size();

    // The NIC ignores the rest of the last block.
    const wqe_header header = wqe_header::of(last->wqe);
    const byte_view in_ring = byte_view(last->wqe).subspan(offset, 8);
    if (offset < header.segments * segment_size && !std::ranges::equal(stored, in_ring)) {
      last->was_reported = true;
      violation("bad-blueflame",
                "QP {:#x}, index {}: the copy has {} at byte {}, and the ring has {}",
                last->qp_number, header.index, hex(stored), offset, hex(in_ring));
    }
    if (settings.trace_wqes && last->written == last->wqe.size())
      trace("blueflame", "qpn={} index={}", last->qp_number, header.index);
  }

  static void check_copy_ended(const last_write& last) {
    if (!last.is_copy() || last.was_reported || last.written == last.wqe.size()) return;
    violation("bad-blueflame", "QP {:#x} copied {} bytes of a WQE whose blocks have {}",
              last.qp_number, last.written, last.wqe.size());
  }

  /// A copy may still be in the write-combining buffer. Doorbells alone need not alternate.
  static void report_repeated_half(const doorbell_register& rung) {
    violation("wrong-half", "half {} of register {} of UAR page {} was written twice in a row",
              rung.half, rung.number, rung.uar);
  }

  u32 number_;
  const send_queues& queues_;
  std::array<std::optional<last_write>, 2> last_;
};

}  // namespace rig::mlx5
