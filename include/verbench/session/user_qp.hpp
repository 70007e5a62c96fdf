#pragma once
// The QP and the workload that a caller gives to `kernel<>`.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include <verbench/config/options.hpp>
#include <verbench/os/pages.hpp>
#include <verbench/session/entry.hpp>

namespace verbench {

/// A caller's QP, which must be in RTS with nothing posted. Its CQs are found through it.
struct own_queue_pair {
  ibv_qp* qp = nullptr;
  std::span<std::byte> memory{};  ///< Registered, and at least `memory_needed` long. Overwritten.
  std::uint32_t lkey = 0;
  std::uint64_t remote_address = 0;  ///< The peer's `memory`, for writes, reads and atomics.
  std::uint32_t rkey = 0;
  ibv_ah* remote_ah = nullptr;  ///< These three address a datagram.
  std::uint32_t remote_qpn = 0;
  std::uint32_t remote_qkey = 0;
  bool extended_posting = false;  ///< Post with ibv_wr_*, for which `qp` must have been created.
};

/// Both sides need the same size and count. An empty field gets perftest's default, lowered to fit
/// the QP.
struct workload {
  options::number size{};             ///< -s
  options::number iterations{};       ///< -n
  options::number tx_depth{};         ///< -t
  options::number post_list{};        ///< -l
  options::number signal_interval{};  ///< -Q
  options::number inline_size{};      ///< -I
  options::number timeout_s{};        ///< --timeout
  std::stop_token stop{};
  options::number duration_s{};  ///< -D: run for this long, in place of `iterations`.

  // Only for `verb::mix`. `options` has the same fields.
  options::number sges{};
  options::number working_set_bytes{};  ///< The start of `memory`, and as much at `remote_address`.
  std::optional<access_pattern> access{};
  options::number seed{};
  std::vector<request_class> mix{};
  options::number load_per_s{};
  std::optional<arrival_process> arrivals{};
};

namespace detail {

/// The layout of a caller's memory: first the part that the peer accesses, then the part to send.
struct user_qp_layout {
  static constexpr std::uint32_t cycle_bytes = 4096;
  static constexpr std::uint32_t stride_bytes = 64;

  constexpr user_qp_layout(variant_id variant, std::size_t size)
      : slot(round_up(size, cycle_bytes)),
        target_buffer(variant.transport().datagram() ? stride_bytes : 0),
        local(slot + cycle_bytes),
        second_buffer(is_ping_pong(variant) && variant.verb == verb_kind::write ? slot : 0) {}

  [[nodiscard]] constexpr std::size_t bytes() const { return local + second_buffer + slot; }

  std::size_t slot;
  std::size_t target_buffer;  ///< Leaves room for a datagram's GRH.
  std::size_t local;
  std::size_t second_buffer;
};

struct user_qp_steps {
  std::function<void()> prepare;
  std::function<row()> run;
};

namespace entry {
/// Prepares the first run. user_qp_run.hpp defines this.
VERBENCH_DETAIL_ENTRY user_qp_steps prepare_user_qp(const compiled_variant& variant, role side,
                                                    const own_queue_pair& own,
                                                    const workload& asked);
}  // namespace entry

}  // namespace detail
}  // namespace verbench
