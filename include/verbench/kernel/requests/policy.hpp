#pragma once
// The two policies with which the bandwidth loop posts from rings of requests.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <verbench/kernel/features/policy.hpp>
#include <verbench/kernel/requests/arrivals.hpp>
#include <verbench/kernel/requests/probe.hpp>
#include <verbench/kernel/requests/timer.hpp>

namespace verbench::detail {

/// A closed loop with no optional feature. In a mix, a request is due as soon as there is room.
class lean_requests : public no_features {
 public:
  [[gnu::noinline]] lean_requests(const loop_args& args, loop_result& found)
      : is_timed_(args.requests->is_mix),
        timer_(is_timed_ ? args.qps.size() : 0, args.depth, false, found.latency_by_class) {}
  [[gnu::noinline]] ~lean_requests() = default;

  request_cursor next_requests(std::size_t qp_index, const qp_context& qp) noexcept {
    return {qp, is_timed_ ? timer_.take_ticket(qp_index, now()) : 0};
  }

  [[gnu::always_inline]] void time_completions(std::span<const ibv_wc> completions,
                                               ticks time) noexcept {
    while (is_timed_ && !completions.empty()) timer_.record_run(completions, time);
  }

 private:
  bool is_timed_;
  request_timer timer_;
};

/// Adds an open loop, a probe and the timing of a mix to the other optional features.
template <poster Poster>
class request_features : public bandwidth_features {
 public:
  [[gnu::noinline]] request_features(const loop_args& args, loop_result& found)
      : bandwidth_features(args, found),
        args_(args),
        requests_(*args.requests),
        found_(found),
        is_timed_(requests_.is_mix && args.sends),
        most_at_once_(requests_.posts_singly ? args.post_list : unlimited),
        timer_(is_timed_ ? args.qps.size() : 0, args.depth, requests_.completes_in_any_order,
               found.latency_by_class),
        schedule_(args) {
    if (requests_.only_probes) most_at_once_ = 0;
    if (args.sends && requests_.probe_gap != 0) probe_.emplace(args, found);
  }
  [[gnu::noinline]] ~request_features() = default;

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): a loop knows its policy's type
  void start() noexcept {
    time_ = now();
    schedule_.start(time_);
    if (probe_) probe_->start(time_);
  }

  std::uint32_t allowance(std::size_t qp_index) noexcept {
    if (schedule_.is_open_loop() && schedule_.due(qp_index) > time_) return 0;
    return std::min(most_at_once_, bandwidth_features::allowance(qp_index));
  }

  request_cursor next_requests(std::size_t qp_index, const qp_context& qp) noexcept {
    if (!is_timed_) return {qp, 0};
    first_posted_ = qp.next_request.offset;
    const ticks due = schedule_.is_open_loop() ? schedule_.due(qp_index) : now();
    return {qp, timer_.take_ticket(qp_index, due)};
  }

  void spend(std::size_t qp_index, std::uint32_t requests) noexcept {
    if (!is_timed_) return bandwidth_features::spend(qp_index, requests);
    posted_ += requests;
    timer_.note_posted(qp_index, requests);
    if (schedule_.is_open_loop()) schedule_.advance(qp_index);
    if (args_.features.credit_window != 0)
      bandwidth_features::spend(qp_index, receives_used_by(args_.qps[qp_index], requests));
  }

  bool send_completed(wr_id_fields id, ticks time, watchdog& watch) noexcept {
    return is_timed_ || bandwidth_features::send_completed(id, time, watch);
  }

  void time_completions(std::span<const ibv_wc> completions, ticks time) noexcept {
    while (is_timed_ && !completions.empty()) {
      // The probes have tickets of their own, so a run of the mix must end before the next probe.
      const auto next_probe =
          probe_ ? std::ranges::find_if(completions, is_probe) : completions.end();
      for (std::span<const ibv_wc> rest(completions.begin(), next_probe); !rest.empty();)
        schedule_.note_completed(timer_.record_run(rest, time), time);
      completions = {next_probe, completions.end()};
      if (probe_ && !completions.empty()) probe_->record(completions, time);
    }
  }

  void end_iteration(watchdog& watch) noexcept {
    bandwidth_features::end_iteration(watch);
    if (!is_timed_ || !requests_.posts_singly) return;
    time_ = now();
    if (posted_ == found_.sent && (!probe_ || probe_->is_idle()) && !waits_for_credit())
      watch.note_idle();
    if (schedule_.has_ended(time_)) found_.load.has_ended = true;
    if (probe_ && !found_.load.has_ended) probe_->post_if_due(time_, watch);
  }

  void finish(watchdog& watch) noexcept {
    bandwidth_features::finish(watch);
    if (probe_) probe_->drain(watch);
    schedule_.judge(args_.timed(), found_.load);
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  static bool is_probe(const ibv_wc& completion) noexcept {
    return request_id::read(request_id::count, completion.wr_id) == 0;
  }

  [[nodiscard]] bool waits_for_credit() noexcept {
    for (std::size_t i = 0; args_.features.credit_window != 0 && i < args_.qps.size(); ++i) {
      if (bandwidth_features::allowance(i) == 0) return true;
    }
    return false;
  }

  /// Of the requests that were just posted, only these take a credit.
  [[nodiscard]] std::uint32_t receives_used_by(const qp_context& qp,
                                               std::uint32_t requests) const noexcept {
    std::uint32_t used = 0;
    for (std::uint64_t i = first_posted_; requests != 0; --requests) {
      used += consumes_recv(requests_.classes[qp.requests[i].class_index()].verb) ? 1U : 0U;
      if (++i == qp.requests.size()) i = 0;
    }
    return used;
  }

  const loop_args& args_;
  const request_args& requests_;
  loop_result& found_;
  bool is_timed_;
  std::uint32_t most_at_once_;
  request_timer timer_;
  arrival_schedule schedule_;
  std::optional<probe_stream<Poster>> probe_;
  ticks time_ = 0;  ///< When the current iteration began.
  std::uint64_t posted_ = 0;
  std::uint64_t first_posted_ = 0;
};

}  // namespace verbench::detail
