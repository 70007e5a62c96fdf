#pragma once
// Requests that were built before the clock started. Each QP has a ring of them. A mix, a working
// set, a scatter list and a latency test on several QPs all post from such rings.

#include <infiniband/verbs.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include <verbench/kernel/qp_context.hpp>
#include <verbench/measure/clock.hpp>
#include <verbench/variant/transport.hpp>

namespace verbench::detail {

/// The wr_id of a request, in four parts of 16 bits. `qp_index` and `count` are where
/// `wr_id_fields` has them.
struct request_id {
  enum part : std::uint8_t {
    qp_index,
    ticket,  ///< Which of its QP's due times is this request's.
    count,
    class_index
  };

  static constexpr std::uint64_t with(part which, std::size_t value) noexcept {
    return std::uint64_t{value} << (16 * which);
  }

  /// One load, where shifting the whole wr_id would take three instructions.
  static std::uint16_t read(part which, const std::uint64_t& wr_id) noexcept {
    const std::size_t index =
        std::endian::native == std::endian::little ? std::size_t{which} : 3U - which;
    std::uint16_t value = 0;
    std::memcpy(&value, reinterpret_cast<const std::byte*>(&wr_id) + (2 * index), sizeof value);
    return value;
  }
};

/// Starts a WR of one verb with ibv_wr_*. For reads and writes this is the provider's own function.
using begin_wr = void (*)(ibv_qp_ex*, std::uint32_t rkey, std::uint64_t remote_address);

struct request {
  ibv_sge local{};  ///< The length is the whole message's. It is first, as a WR may point to it.
  // These two are laid out as in ibv_send_wr's `wr.rdma`, so that one copy sets both.
  std::uint64_t remote_address = 0;
  std::uint32_t rkey = 0;
  ibv_wr_opcode opcode{};
  begin_wr begin = nullptr;
  std::uint64_t class_id = 0;  ///< Its part of the wr_id.

  [[nodiscard]] std::size_t class_index() const noexcept {
    return request_id::read(request_id::class_index, class_id);
  }
};

/// What all requests of one class have in common.
///
/// A message's local bytes lie in `sges` pieces. They have gaps between them, so that no NIC can
/// merge them. The last piece also takes what does not divide evenly.
struct class_shape {
  verb_kind verb{};
  std::uint32_t size = 0;
  std::uint32_t sges = 1;
  std::uint32_t piece_bytes = size / sges;
  bool is_inline = false;

  [[nodiscard]] constexpr std::uint64_t piece_offset(std::uint32_t piece) const noexcept {
    return ((std::uint64_t{piece_bytes} | 63) + 1) * piece;
  }
  [[nodiscard]] constexpr std::uint32_t piece_length(std::uint32_t piece) const noexcept {
    return piece + 1 == sges ? size - (piece * piece_bytes) : piece_bytes;
  }
  /// From the first local byte to the last.
  [[nodiscard]] constexpr std::uint64_t extent() const noexcept {
    return piece_offset(sges - 1) + piece_length(sges - 1);
  }
};

/// A probe never waits for the mix to leave room in a send queue, because it has these slots.
inline constexpr std::uint32_t probe_slots = 64;

/// How a loop posts its rings. A gap is a mean, in ticks.
struct request_args {
  std::vector<class_shape> classes;  ///< The probe's class, if there is one, is the last.
  addressed_by addressing = addressed_by::qp;
  bool completes_in_any_order = false;
  bool is_mix = false;        ///< The loop times the signalled requests, and counts each class.
  std::uint32_t all_qps = 1;  ///< Of all threads, without the probes' QPs.
  std::uint64_t seed = 0;     ///< Of the times at which requests fall due.
  bool posts_singly =
      false;                 ///< The loop polls after each post list, and not once a queue is full.
  bool only_probes = false;  ///< Nothing is posted from the rings.
  double gap = 0;            ///< Between two requests on one QP. 0 in a closed loop.
  bool poisson = true;       ///< Otherwise every gap is the same.
  ticks offered_for = never;  ///< No request falls due after this long.
  std::optional<request> probe{};
  double probe_gap = 0;       ///< Between two probes of one thread. 0 for no probes in this loop.
  bool has_probe_qp = false;  ///< The last of each thread's QPs carries only probes.
};

/// A request, and the parts of its wr_id that do not come from the sender.
struct tagged_request {
  const request* what = nullptr;
  std::uint64_t id = 0;
};

/// Walks a QP's ring, as `ring_address` walks its buffer.
class request_cursor {
 public:
  request_cursor(const qp_context& qp, std::uint64_t ticket_id) noexcept
      : qp_(qp),
        at_(qp.requests.data() + qp.next_request.offset),
        end_(qp.requests.data() + qp.requests.size()),
        ticket_id_(ticket_id),
        wraps_(qp.next_request.wraps) {}

  [[nodiscard]] tagged_request current() const noexcept { return {at_, ticket_id_}; }
  [[nodiscard]] ring_offset as_offset() const noexcept {
    return {static_cast<std::uint64_t>(at_ - qp_.requests.data()), wraps_};
  }

  template <bool CountWraps = true>
  void advance() noexcept {
    if (++at_ == end_) [[unlikely]] {
      asm volatile("");  // As in `ring_offset`.
      at_ = qp_.requests.data();
      ++wraps_;
    }
  }

 private:
  const qp_context& qp_;
  const request* at_;
  const request* end_;
  std::uint64_t ticket_id_;
  std::uint64_t wraps_;
};

/// Adds the class of each of `count` requests to `by_class`, going round `ring` from `start`.
void count_classes(const auto& ring, std::uint64_t start, std::uint64_t count,
                   std::span<std::uint64_t> by_class) {
  const std::uint64_t passes = count / ring.size();
  const std::uint64_t rest = count % ring.size();
  for (std::uint64_t i = 0; i < std::min<std::uint64_t>(count, ring.size()); ++i)
    by_class[ring[(start + i) % ring.size()].class_index()] += passes + (i < rest ? 1 : 0);
}

}  // namespace verbench::detail
