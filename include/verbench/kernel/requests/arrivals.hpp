#pragma once
// When the requests of an open loop fall due. The times never depend on what the NIC does.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/requests/request.hpp>
#include <verbench/measure/seeded_random.hpp>

namespace verbench::detail {

/// Gaps in ticks, all the same or exponentially distributed. A draw is one lookup in a table of the
/// distribution's quantiles, whose mean is exact.
class gap_source {
 public:
  gap_source(double mean, bool exponential, seeded_random random) : random_(random) {
    if (mean == 0) return;
    gaps_.assign(quantiles, 1);
    for (std::size_t i = 0; exponential && i < quantiles; ++i)
      gaps_[i] = -std::log((static_cast<double>(i) + 0.5) / quantiles);
    const double scale = mean * quantiles / std::accumulate(gaps_.begin(), gaps_.end(), 0.0);
    for (double& gap : gaps_) gap *= scale;
  }

  double next() noexcept { return gaps_[random_.below(quantiles)]; }

 private:
  static constexpr std::size_t quantiles = 4096;

  seeded_random random_;
  std::vector<double> gaps_;
};

/// Each QP has its own stream of requests. Poisson streams add up to one Poisson stream, and fixed
/// streams are staggered so that they add up to an even one.
class arrival_schedule {
 public:
  explicit arrival_schedule(const loop_args& args)
      : gap_(args.requests->gap),
        gaps_(gap_, args.requests->poisson, {args.requests->seed, args.qps.front().ordinal}),
        end_(static_cast<double>(args.requests->offered_for)),
        span_(args.timed() ? end_ : gap_ * static_cast<double>(args.count)) {
    for (std::size_t i = 0; gap_ != 0 && i < args.qps.size(); ++i) {
      const double turn = (args.qps[i].ordinal + 1.0) / args.requests->all_qps;
      due_.push_back(args.requests->poisson ? gaps_.next() : gap_ * turn);
    }
    open_streams_ = static_cast<std::size_t>(
        std::ranges::count_if(due_, [&](double due) { return due <= end_; }));
  }

  [[nodiscard]] bool is_open_loop() const noexcept { return gap_ != 0; }

  void start(ticks time) noexcept {
    start_ = time;
    last_quarter_ = time + static_cast<ticks>(0.75 * span_);
  }

  [[nodiscard]] ticks due(std::size_t qp_index) const noexcept {
    return due_[qp_index] <= end_ ? start_ + static_cast<ticks>(due_[qp_index]) : never;
  }

  void advance(std::size_t qp_index) noexcept {
    due_[qp_index] += gaps_.next();
    if (due_[qp_index] > end_) --open_streams_;
  }

  /// Whether the time is up, and all that fell due has been posted.
  [[nodiscard]] bool has_ended(ticks time) const noexcept {
    return open_streams_ == 0 && static_cast<double>(time - start_) >= end_;
  }

  void note_completed(ticks due, ticks time) noexcept {
    quickest_ = std::min(quickest_, time - due);
    if (due >= last_quarter_) quickest_at_end_ = std::min(quickest_at_end_, time - due);
  }

  /// Under a load that the link carries, the backlog keeps emptying, so even the last quarter of
  /// the run has a request that hardly waited. Otherwise every wait there has grown with the run.
  /// One stall cannot cause that. Chance alone builds a backlog of about sqrt(N) out of N requests.
  void judge(bool timed, load_outcome& into) const noexcept {
    if (!is_open_loop()) return;
    const auto streams = static_cast<double>(due_.size());
    const double harmless = std::max(span_ / 100, 3 * std::sqrt(span_ * gap_ / streams));
    const ticks growth = quickest_at_end_ == never ? 0 : quickest_at_end_ - quickest_;
    into.excess_wait += static_cast<double>(growth) - harmless;
    for (const double due : due_) {
      if (timed && due <= end_) into.unsent += 1 + static_cast<std::uint64_t>((end_ - due) / gap_);
    }
  }

 private:
  double gap_;
  gap_source gaps_;
  double end_;               ///< Like `due_`, in ticks since the start.
  double span_;              ///< How long the load is expected to last.
  std::vector<double> due_;  ///< Of each QP's next request.
  std::size_t open_streams_ = 0;
  ticks start_ = 0;
  ticks last_quarter_ = 0;
  ticks quickest_ = never;
  ticks quickest_at_end_ = never;
};

}  // namespace verbench::detail
