#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <verbench/error.hpp>
#include <verbench/measure/result.hpp>

namespace verbench::detail {

/// A server's refusal of a client. The client reports it word for word.
struct rejection : error {
  explicit rejection(const error& why) : error(why) {}
};

/// One run's link to the other runs of its process, with which it shares NICs, cores and memory.
/// The run calls these on its own thread and in this order. Any of them may throw to end it.
class run_group {
 public:
  run_group() = default;
  run_group(const run_group&) = delete;
  run_group& operator=(const run_group&) = delete;
  virtual ~run_group() = default;

  /// The run has chosen this port.
  virtual void take_port(const host& /*nic*/) {}

  /// The cores of `usable` that the run is to stay on. Empty for all of them.
  virtual std::vector<std::uint32_t> take_cores(role /*side*/,
                                                std::span<const std::uint32_t> /*usable*/,
                                                std::uint32_t /*threads*/, bool /*must_pin*/) {
    return {};
  }

  /// The run is about to allocate this much.
  virtual void take_memory(std::uint64_t /*bytes*/, std::uint32_t /*queue_pairs*/) {}

  /// With `shared_start`: a row could start at this time of the steady clock. On a client, returns
  /// when it does start. On a server, the client has decided already.
  virtual std::uint64_t start_of_row(role /*side*/, std::uint64_t earliest_ns) {
    return earliest_ns;
  }
};

}  // namespace verbench::detail
