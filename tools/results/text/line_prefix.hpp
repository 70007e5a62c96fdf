#pragma once
// What pdsh, srun, mpirun, kubectl, a logger or a mail program puts before each line.

#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <string_view>

namespace verbench::tools::results {

/// Removes the parts of a prefix that change from line to line: timestamps, and <stdout> or
/// <stderr> tags. `line` must come from `plain_text`.
std::string without_timestamps(std::string_view line);

/// Learns prefixes from the log itself: a prefix is whatever precedes a table's heading.
class line_prefixes {
 public:
  void learn_from(std::string_view line);
  /// The longest known prefix of `line`. Empty if there is none.
  [[nodiscard]] std::string_view find_in(std::string_view line) const;

 private:
  std::set<std::string, std::less<>> known_;
  std::set<std::size_t, std::greater<>> lengths_;
};

/// The host that a prefix names, such as "node1" or "rank 0". Empty if it names none.
std::string host_in(std::string_view prefix);

}  // namespace verbench::tools::results
