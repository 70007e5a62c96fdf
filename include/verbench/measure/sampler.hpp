#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include <verbench/measure/histogram.hpp>

namespace verbench::detail {

/// Records samples for a histogram at a lower cost. A short sample, such as a NIC's round trip,
/// takes one increment. `flush` adds those samples to the histogram after the run.
class sampler {
 public:
  /// Keeps only the latest sample.
  sampler() = default;
  explicit sampler(histogram& into) : limit_(short_ticks), counts_(limit_), into_(&into) {}

  void record(std::uint64_t sample) noexcept {
    if (sample < limit_) [[likely]] {
      ++counts_[sample];
    } else if (keeps_samples()) {
      into_->record(sample);
    } else {
      latest_ = sample;
    }
  }

  void flush() noexcept {
    for (std::uint64_t sample = 0; sample < limit_; ++sample) {
      if (counts_[sample] != 0) into_->record(sample, std::exchange(counts_[sample], 0));
    }
  }

  /// Both samplers must have a histogram.
  void swap_samples(sampler& other) noexcept {
    counts_.swap(other.counts_);
    std::swap(*into_, *other.into_);
  }

  /// Valid only without a histogram.
  [[nodiscard]] std::uint64_t latest() const noexcept { return latest_; }

  [[nodiscard]] bool keeps_samples() const noexcept { return into_ != nullptr; }

 private:
  static constexpr std::uint64_t short_ticks = 1 << 15;  ///< 11 us at 3 GHz.

  std::uint64_t limit_ = 0;
  std::vector<std::uint64_t> counts_;
  histogram* into_ = nullptr;
  std::uint64_t latest_ = 0;
};

}  // namespace verbench::detail
