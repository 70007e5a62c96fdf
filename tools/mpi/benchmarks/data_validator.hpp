#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "mpi/benchmarks/catalogue.hpp"

namespace verbench::tools::mpi::benchmarks {

/// Describes test data, so that any rank can generate it without communication.
struct content {
  enum class kind : std::uint8_t { message, terms, sum };

  /// Bytes sent by `rank`. They differ for each `part` and each iteration.
  static content message(int rank, std::size_t part = 0) { return {kind::message, rank, part}; }
  /// What `rank` adds to a sum. No sum of them overflows or is rounded, in any type.
  static content terms(int rank, std::size_t part = 0) { return {kind::terms, rank, part}; }
  /// The terms of ranks 0 to `ranks` - 1 added up, from element `first` on.
  static content sum(int ranks, std::size_t part = 0, std::size_t first = 0) {
    return {kind::sum, ranks, part, first};
  }

  kind type;
  int rank;
  std::size_t part;
  std::size_t first = 0;
};

struct mismatch {
  std::uint64_t iteration;
  std::size_t offset;  ///< In bytes, from the start of a message or a block.
  std::byte found;
  std::byte expected;
  std::optional<int> sender;  ///< A sum has none.
};

// A sum must fit in a signed char, because MPI libraries differ in how they overflow.
inline constexpr std::size_t max_terms = 15;
constexpr std::uint64_t max_term = 8;

/// The data repeats after this many words or elements, so large messages fill quickly. It is prime,
/// so a misplaced page or fragment does not match by chance.
inline constexpr std::size_t period = 1021;

/// The finaliser of SplitMix64.
constexpr std::uint64_t mix_bits(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58'476d'1ce4'e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d0'49bb'1331'11eb;
  return bits ^ (bits >> 31);
}

template <class Number>
void store_as(int value, std::byte* buffer) {
  const auto number = static_cast<Number>(value);
  std::memcpy(buffer, &number, sizeof number);
}

inline void store(element type, int value, std::byte* buffer) {
  switch (type) {
    case element::byte:
    case element::character: return store_as<signed char>(value, buffer);
    case element::integer: return store_as<int>(value, buffer);
    case element::real: return store_as<float>(value, buffer);
    case element::double_real: return store_as<double>(value, buffer);
  }
}

/// Fills `buffer` with copies of its first `bytes`.
inline void repeat_start(std::span<std::byte> buffer, std::size_t bytes) {
  for (std::size_t at = bytes; at < buffer.size(); at += bytes)
    std::memcpy(&buffer[at], buffer.data(), std::min(bytes, buffer.size() - at));
}

/// Generates the data of each validated iteration, and checks what arrives.
class data_validator {
 public:
  data_validator(element type, int ranks) : type_(type), ranks_(ranks) {}

  void write(std::span<std::byte> buffer, const content& data) const {
    repeat_start(buffer, write_one_period(buffer, data));
  }

  /// Registers `buffer` for `check`, and fills it with wrong bytes. If the buffer is also an input,
  /// call `write` after this.
  void expect(std::span<std::byte> buffer, const content& data) {
    const std::size_t bytes = write_one_period(buffer, data);
    for (std::byte& each : buffer.first(bytes)) each = ~each;
    repeat_start(buffer, bytes);
    expected_.push_back({buffer, data});
  }

  /// Checks every expected buffer, and advances to the next iteration's data.
  void check() {
    for (const auto& [buffer, data] : expected_) {
      if (first_mismatch_) break;
      scratch_.resize(buffer.size());
      write(scratch_, data);
      if (buffer.empty() || std::memcmp(buffer.data(), scratch_.data(), buffer.size()) == 0)
        continue;
      const auto [found, wanted] = std::ranges::mismatch(buffer, scratch_);
      first_mismatch_ = {iteration_, static_cast<std::size_t>(found - buffer.begin()), *found,
                         *wanted,
                         data.type == content::kind::sum ? std::nullopt : std::optional(data.rank)};
    }
    expected_.clear();
    ++iteration_;
  }

  [[nodiscard]] const std::optional<mismatch>& first_mismatch() const { return first_mismatch_; }

 private:
  struct expectation {
    std::span<const std::byte> buffer;
    content data;
  };

  /// Returns the bytes written.
  [[nodiscard]] std::size_t write_one_period(std::span<std::byte> buffer,
                                             const content& data) const {
    const bool is_message = data.type == content::kind::message;
    const std::size_t width = is_message ? sizeof(std::uint64_t) : size_of(type_);
    const std::size_t bytes = std::min(buffer.size(), period * width);
    for (std::size_t at = 0; at < bytes; at += width) {
      if (is_message) {
        const std::uint64_t word = word_of(data.rank, data.part, at);
        std::memcpy(&buffer[at], &word, std::min(width, bytes - at));
      } else {
        store(type_, number_at(data, (data.first + (at / width)) % period), &buffer[at]);
      }
    }
    return bytes;
  }

  [[nodiscard]] std::uint64_t word_of(int rank, std::size_t part, std::size_t index) const {
    const std::uint64_t source = (static_cast<std::uint64_t>(rank) << 32) + part;
    return mix_bits(mix_bits(mix_bits(iteration_ + 1) + source) + index);
  }

  [[nodiscard]] int number_at(const content& data, std::size_t index) const {
    // Above `max_terms` ranks, only every `stride`th rank adds to an element. The rest add 0.
    const std::size_t stride = (static_cast<std::size_t>(ranks_) + max_terms - 1) / max_terms;
    const auto turn = static_cast<int>((index + iteration_) % stride);
    const auto term_of = [&](int rank) {
      return static_cast<int>(1 + (word_of(rank, data.part, index) % max_term));
    };
    const auto step = static_cast<int>(stride);
    if (data.type == content::kind::terms) return data.rank % step == turn ? term_of(data.rank) : 0;
    int total = 0;
    for (int rank = turn; rank < data.rank; rank += step) total += term_of(rank);
    return total;
  }

  element type_;
  int ranks_;
  std::uint64_t iteration_ = 0;
  std::vector<expectation> expected_;
  std::vector<std::byte> scratch_;
  std::optional<mismatch> first_mismatch_;
};

}  // namespace verbench::tools::mpi::benchmarks
