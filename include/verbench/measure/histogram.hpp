#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

namespace verbench::detail {

__extension__ using uint128 = unsigned __int128;

/// The distribution of any number of 64-bit samples, in 224 KiB.
///
/// Count, extremes, mean and deviation are exact. Percentiles come from buckets: one per value
/// below 1024, then 512 per doubling. So a bucket's middle is within 0.1% of each sample in it.
class histogram {
 public:
  [[gnu::always_inline]] void record(std::uint64_t sample, std::uint64_t times = 1) noexcept {
    buckets_[bucket_of(sample)] += times;
    count_ += times;
    sum_ += sample * times;
    sum_of_squares_ += uint128{sample} * sample * times;
    min_ = std::min(min_, sample);
    max_ = std::max(max_, sample);
  }

  void add(const histogram& other) noexcept {
    for (std::size_t bucket = bucket_of(other.min_); bucket <= bucket_of(other.max_); ++bucket)
      buckets_[bucket] += other.buckets_[bucket];
    count_ += other.count_;
    sum_ += other.sum_;
    sum_of_squares_ += other.sum_of_squares_;
    min_ = std::min(min_, other.min_);
    max_ = std::max(max_, other.max_);
  }

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::uint64_t sum() const { return sum_; }

  // The statistics below need at least one sample.
  [[nodiscard]] std::uint64_t min() const { return min_; }
  [[nodiscard]] std::uint64_t max() const { return max_; }
  [[nodiscard]] double mean() const {
    return static_cast<double>(sum_) / static_cast<double>(count_);
  }

  /// The population's. The mean is subtracted in integers first, so no precision is lost.
  [[nodiscard]] double standard_deviation() const {
    const std::uint64_t whole_mean = sum_ / count_;
    const std::uint64_t remainder = sum_ % count_;
    const uint128 centred = sum_of_squares_ - (uint128{whole_mean} * (uint128{sum_} + remainder));
    const auto n = static_cast<double>(count_);
    const double fraction = static_cast<double>(remainder) / n;
    return std::sqrt(std::max(0.0, (static_cast<double>(centred) / n) - (fraction * fraction)));
  }

  /// Nearest rank: the smallest sample that `per_mille` thousandths of the samples do not exceed.
  [[nodiscard]] double percentile(unsigned per_mille) const {
    const auto rank = static_cast<std::uint64_t>(((uint128{count_} * per_mille) + 999) / 1000);
    if (rank <= 1) return static_cast<double>(min_);
    if (rank >= count_) return static_cast<double>(max_);
    std::size_t bucket = bucket_of(min_);
    for (std::uint64_t seen = buckets_[bucket]; seen < rank; seen += buckets_[bucket]) ++bucket;
    return value_of(bucket);
  }

  /// Calls `visit(value, count)` for each bucket that holds samples, in rising order.
  template <class Visitor>
  void for_each_bucket(Visitor visit) const {
    for (std::size_t bucket = bucket_of(min_); bucket <= bucket_of(max_); ++bucket) {
      if (buckets_[bucket] != 0) visit(value_of(bucket), buckets_[bucket]);
    }
  }

 private:
  static constexpr unsigned exact_bits = 10;
  static constexpr std::size_t per_doubling = std::size_t{1} << (exact_bits - 1);
  static constexpr std::uint64_t largest = std::numeric_limits<std::uint64_t>::max();

  static constexpr std::size_t bucket_of(std::uint64_t sample) noexcept {
    const auto dropped_bits =
        static_cast<unsigned>(std::bit_width(sample | per_doubling)) - exact_bits;
    return (dropped_bits * per_doubling) + (sample >> dropped_bits);
  }

  [[nodiscard]] double value_of(std::size_t bucket) const {
    const std::size_t dropped_bits = std::max<std::size_t>(bucket / per_doubling, 1) - 1;
    const std::uint64_t lowest = std::uint64_t{bucket - (dropped_bits * per_doubling)}
                                 << dropped_bits;
    const std::uint64_t spread = (std::uint64_t{1} << dropped_bits) - 1;
    const double middle = static_cast<double>(lowest) + (static_cast<double>(spread) / 2);
    return std::clamp(middle, static_cast<double>(min_), static_cast<double>(max_));
  }

  std::vector<std::uint64_t> buckets_ = std::vector<std::uint64_t>(bucket_of(largest) + 1);
  std::uint64_t count_ = 0;
  std::uint64_t sum_ = 0;
  uint128 sum_of_squares_ = 0;
  std::uint64_t min_ = largest;
  std::uint64_t max_ = 0;
};

}  // namespace verbench::detail
