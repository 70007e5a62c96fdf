#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <verbench/kernel/features/loopback_reader.hpp>
#include <verbench/kernel/requests/poster.hpp>

namespace verbench::detail {

/// A latency loop's poster for rings of requests. Each message goes to the next QP, and so does
/// each answer. `Verb` says only how an answer shows: as that of a send, a write or a read.
template <poster Poster, verb_kind Verb>
class requests_in_turn {
 public:
  static constexpr verb_kind verb = Verb;
  using message = tagged_request;

  struct state {
    state(qp_context& /*first*/, std::uint32_t /*qp_index*/, const loop_args& args, verb_kind kind)
        : qps(args.qps) {
      posters.reserve(qps.size());
      for (std::uint32_t i = 0; i < qps.size(); ++i) {
        posters.emplace_back(qps[i], i, args, kind);
        next_arrivals.push_back(qps[i].next_request.offset);
      }
    }

    std::span<qp_context> qps;
    std::vector<typename Poster::state> posters;
    std::vector<std::size_t> next_arrivals;  ///< The peer goes round its rings as we do.
  };

  explicit requests_in_turn(state& all) noexcept : all_(all) {}

  /// Returns 0 or an errno.
  int post_next() noexcept {
    qp_context& qp = all_.qps[posting_];
    request_cursor at(qp, 0);
    Poster posting(all_.posters[posting_]);
    posting.signal(0, wr_id_fields{posting_, 1}.packed());
    posting.start();
    posting.add(0, at.current());
    const int code = posting.submit(0, 1);
    at.advance();
    qp.next_request = at.as_offset();
    posting_ = after(posting_);
    return code;
  }

  /// Returns the QP on which to repost the receive that has completed.
  std::uint32_t note_receive(const ibv_wc& completion) noexcept {
    const wr_id_fields id = wr_id_fields::of(completion);
    all_.qps[id.qp_index].last_arrival = id.count_or_offset;
    return id.qp_index;
  }

  /// Every write ends in a byte that is not 0, and its target clears that byte again.
  poll_status poll_last_byte(watchdog& watch, std::uint64_t progress) noexcept {
    const std::optional<std::byte> found = load(awaited(), watch, progress);
    if (found.value_or(std::byte{0}) == std::byte{0})
      return found ? poll_status::empty : poll_status::failed;
    to_clear_ = &awaited();
    std::size_t& next = all_.next_arrivals[awaited_];
    if (++next == all_.qps[awaited_].arrivals.size()) next = 0;
    awaited_ = after(awaited_);
    // The clearing can wait until we have answered, unless the peer's next write lands there too.
    const bool must_clear = awaited().local.addr == to_clear_->local.addr;
    return !must_clear || clear_last_byte(watch, progress) ? poll_status::completed
                                                           : poll_status::failed;
  }

  bool clear_last_byte(watchdog& watch, std::uint64_t progress) noexcept {
    const request* const arrived = std::exchange(to_clear_, nullptr);
    if (arrived == nullptr) return true;
    if (const auto reader = reader_of(*arrived))
      return reader->store(last_byte_of(*arrived), std::byte{0}, watch, progress);
    std::atomic_ref(*last_byte_of(*arrived)).store(std::byte{0}, std::memory_order_seq_cst);
    return true;
  }

 private:
  [[nodiscard]] std::uint32_t after(std::uint32_t qp_index) const noexcept {
    return qp_index + 1 == all_.qps.size() ? 0 : qp_index + 1;
  }

  [[nodiscard]] const request& awaited() const noexcept {
    return all_.qps[awaited_].arrivals[all_.next_arrivals[awaited_]];
  }

  static std::byte* last_byte_of(const request& arrival) noexcept {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address came from a pointer
    return reinterpret_cast<std::byte*>(arrival.local.addr + arrival.local.length - 1);
  }

  /// Empty if the CPU can touch the memory.
  [[nodiscard]] std::optional<loopback_reader> reader_of(const request& arrival) const noexcept {
    if (all_.qps.front().last_bytes == nullptr) return std::nullopt;
    loopback_reader reader = *all_.qps.front().last_bytes;
    reader.device = {arrival.local.lkey, arrival.rkey};
    return reader;
  }

  std::optional<std::byte> load(const request& arrival, watchdog& watch,
                                std::uint64_t progress) const noexcept {
    const auto reader = reader_of(arrival);
    if (!reader) return std::atomic_ref(*last_byte_of(arrival)).load(std::memory_order_acquire);
    const std::optional<std::byte> found = reader->load(last_byte_of(arrival), watch, progress);
    watch.note_slow_poll();
    return found;
  }

  state& all_;
  std::uint32_t posting_ = 0;
  std::uint32_t awaited_ = 0;
  const request* to_clear_ = nullptr;
};

}  // namespace verbench::detail
