#pragma once
// What the embedded device saw of one process.

#include <cstdint>
#include <string>
#include <vector>

#include "pair.hpp"

namespace programs {

class trace {
 public:
  /// A prefix that runs a command on the device, traced. `flags` are those of `verbench soft`.
  [[nodiscard]] command prefix(const std::string& flags = "") const;

  /// The value of `key` in each such event that has it, in order.
  [[nodiscard]] std::vector<std::string> all(const std::string& event,
                                             const std::string& key) const;
  /// The last of those. Path probes come before the measured queue pairs.
  [[nodiscard]] std::uint64_t last(const std::string& event, const std::string& key) const;
  [[nodiscard]] std::uint64_t sum(const std::string& event, const std::string& key) const;

 private:
  scratch_folder folder_;
};

/// A verified pair, and what each side's device saw.
struct traced_pair {
  explicit traced_pair(const std::string& line, const std::string& profile = "mlx5-ib",
                       const std::string& server_flags = "");

  trace client;
  trace server;
  both_sides done;
};

}  // namespace programs
