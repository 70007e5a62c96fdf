#pragma once

#include <cstddef>
#include <cstdint>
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

/// Generates the data of each validated iteration, and checks what arrives.
class data_validator {
 public:
  data_validator(element type, int ranks) : type_(type), ranks_(ranks) {}

  void write(std::span<std::byte> buffer, const content& data) const;

  /// Registers `buffer` for `check`, and fills it with wrong bytes. If the buffer is also an input,
  /// call `write` after this.
  void expect(std::span<std::byte> buffer, const content& data);

  /// Checks every expected buffer, and advances to the next iteration's data.
  void check();

  [[nodiscard]] const std::optional<mismatch>& first_mismatch() const { return first_mismatch_; }

 private:
  struct expectation {
    std::span<const std::byte> buffer;
    content data;
  };

  /// Returns the bytes written.
  [[nodiscard]] std::size_t write_one_period(std::span<std::byte> buffer,
                                             const content& data) const;
  [[nodiscard]] std::uint64_t word_of(int rank, std::size_t part, std::size_t index) const;
  [[nodiscard]] int number_at(const content& data, std::size_t index) const;

  element type_;
  int ranks_;
  std::uint64_t iteration_ = 0;
  std::vector<expectation> expected_;
  std::vector<std::byte> scratch_;
  std::optional<mismatch> first_mismatch_;
};

}  // namespace verbench::tools::mpi::benchmarks
