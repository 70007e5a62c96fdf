#pragma once
// What pdsh, srun, mpirun, kubectl, a logger or a mail program puts before each line.

#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <string_view>

namespace verbench::tools::results {

/// Removes the parts of a prefix that change from line to line: times, and which of stdout and
/// stderr it came by. `line` is `plain_text`, and so is the result.
std::string without_timestamps(std::string_view line);

/// No launcher is known by name. A prefix is whatever stands before a heading.
class line_prefixes {
 public:
  void learn_from(std::string_view line);
  /// The longest that `line` begins with. Empty if it has none.
  [[nodiscard]] std::string_view find_in(std::string_view line) const;

 private:
  std::set<std::string, std::less<>> known_;
  std::set<std::size_t, std::greater<>> lengths_;
};

/// Such as "node1" or "rank 0". Empty if the prefix names nobody.
std::string host_in(std::string_view prefix);

}  // namespace verbench::tools::results
