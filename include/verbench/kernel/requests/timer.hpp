#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <verbench/kernel/requests/request.hpp>
#include <verbench/measure/histogram.hpp>
#include <verbench/measure/request_class.hpp>

namespace verbench::detail {

/// Times requests from when they were due to the poll that finds their completion.
///
/// The requests that one QP posts together share a due time, and their wr_ids hold its ticket. So
/// those of them that one poll finds have one latency, which is worked out once. The busier the
/// CPU is, the longer these runs are, and the less each request costs.
class request_timer {
 public:
  /// `by_class` has a histogram for each class. A QP has at most `depth` requests in flight.
  request_timer(std::size_t qps, std::uint32_t depth, bool completes_in_any_order,
                std::span<histogram> by_class)
      : depth_(depth),
        due_(qps * depth),
        in_flight_(completes_in_any_order ? due_.size() : 0),
        latest_(qps),
        by_class_(by_class) {}

  /// Returns the ticket's part of a wr_id, for requests that are about to be posted.
  std::uint64_t take_ticket(std::size_t qp_index, ticks due) noexcept {
    std::uint32_t& ticket = latest_[qp_index];
    do {
      if (++ticket == depth_) ticket = 0;
    } while (!in_flight_.empty() && in_flight_[place_of(qp_index, ticket)] != 0);
    due_[place_of(qp_index, ticket)] = due;
    return request_id::with(request_id::ticket, ticket);
  }

  /// Where a request can be overtaken, its ticket must not be taken again until it has completed.
  void note_posted(std::size_t qp_index, std::uint32_t requests) noexcept {
    if (!in_flight_.empty()) in_flight_[place_of(qp_index, latest_[qp_index])] = requests;
  }

  /// Records the first completion, and those after it that have its ticket. Removes them from
  /// `completions`, which must not be empty, and returns when they were due.
  [[gnu::always_inline]] ticks record_run(std::span<const ibv_wc>& completions,
                                          ticks time) noexcept {
    const ibv_wc* const first = completions.data();
    const ibv_wc* const end = first + completions.size();
    const auto qp_and_ticket = static_cast<std::uint32_t>(first->wr_id);
    const ibv_wc* next = first;
    do {
      ++run_[request_id::read(request_id::class_index, next->wr_id)];
      ++next;
    } while (next != end && static_cast<std::uint32_t>(next->wr_id) == qp_and_ticket);
    completions = {next, end};

    const std::size_t place = place_of(request_id::read(request_id::qp_index, first->wr_id),
                                       request_id::read(request_id::ticket, first->wr_id));
    if (!in_flight_.empty()) in_flight_[place] -= static_cast<std::uint32_t>(next - first);
    for (std::size_t i = 0; i != by_class_.size(); ++i) {
      if (run_[i] != 0) by_class_[i].record(time - due_[place], std::exchange(run_[i], 0));
    }
    return due_[place];
  }

 private:
  [[nodiscard]] std::size_t place_of(std::size_t qp_index, std::uint32_t ticket) const noexcept {
    return (qp_index * depth_) + ticket;
  }

  std::uint32_t depth_;
  std::vector<ticks> due_;
  std::vector<std::uint32_t>
      in_flight_;                      ///< For each ticket. Empty if completions keep their order.
  std::vector<std::uint32_t> latest_;  ///< The ticket that each QP took last.
  std::span<histogram> by_class_;
  std::array<std::uint32_t, max_classes + 1> run_{};  ///< The current run's requests of each class.
};

}  // namespace verbench::detail
