#pragma once
// Where a test kept its messages.

#include <string>
#include <string_view>

#include <verbench/variant/kinds.hpp>

#include "results/model/facts.hpp"

namespace verbench::tools::results {

/// Managed memory, the heap and an integrated GPU's memory are not comparable with device memory.
inline std::string kind_with_allocation(std::string_view kind, std::string_view allocation) {
  std::string whole(kind);
  if (!allocation.empty() && allocation != "device") whole.append(" ").append(allocation);
  return whole;
}

/// One side's memory.
struct saved_memory {
  std::string kind{};  ///< Such as "host", "cuda" or "cuda managed". Empty if unknown.
  facts about{};       ///< The GPU and its registration, as far as they are known.

  /// A library user's device memory counts as a GPU.
  [[nodiscard]] bool on_gpu() const { return !kind.empty() && kind != "host"; }
  /// Such as "CUDA GPU 0 (NVIDIA H100, 0000:3b:00.0, dma-buf, PIX)".
  [[nodiscard]] std::string description() const;
};

/// Both sides' memory, in the direction of the payload. So the client's file and the server's file
/// of a run agree. Where the payload goes both ways, the direction is that of the first message.
struct test_memory {
  saved_memory source{};
  saved_memory target{};

  /// `requester` posts the first WR.
  static test_memory of(verb_kind verb, saved_memory requester, saved_memory responder);

  [[nodiscard]] bool on_gpu() const { return source.on_gpu() || target.on_gpu(); }
  /// Such as "CUDA to host". It is "CUDA" if no side is known to differ, and "host" with no GPU.
  [[nodiscard]] std::string label() const;
  /// `name`, followed by the label if there is a GPU.
  [[nodiscard]] std::string labelled(std::string_view name) const;
  /// Whether figures from the two can be compared. A side that is unknown, as stock perftest's is,
  /// may be anything, but the runs must then be known to have a GPU on the same side, or none.
  [[nodiscard]] bool agrees_with(const test_memory& other) const;
};

}  // namespace verbench::tools::results
