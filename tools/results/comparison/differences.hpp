#pragma once
// What differs between two results apart from their figures: the hosts and the options.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "results/model/result.hpp"

namespace verbench::tools::results {

struct difference {
  std::string key;
  std::optional<std::string> older;  ///< Empty if that result lacks the key.
  std::optional<std::string> newer;
  /// "local" or "peer" for a host, and "source" or "target" for memory. Empty for anything else.
  std::string side{};
  std::vector<std::string> places{};  ///< The tests, or a fabric's hosts. Empty for a whole file.

  /// Such as "local kernel: 6.1 -> 6.2". It leaves out the places.
  [[nodiscard]] std::string text() const;
};

using differences = std::vector<difference>;

/// One for each key whose value has changed.
differences fact_differences(const facts& older, const facts& newer, bool absence_counts = true,
                             std::string_view side = {});

/// The differences at both ends of the link.
differences host_differences(const saved_result& older, const saved_result& newer,
                             bool absence_counts);

/// Such as "memory: host -> CUDA to host".
difference memory_difference(const test_memory& older, const test_memory& newer);
/// The kinds of memory if those differ, and otherwise the GPUs and their drivers.
differences memory_differences(const saved_test& older, const saved_test& newer);

/// Collects differences, so that one that several places share is listed once.
class shared_differences {
 public:
  void add(const differences& found, std::string_view place);
  /// Appends them, in the order of their text.
  void move_to(differences& all);

 private:
  std::map<std::string, difference> by_text_;
};

}  // namespace verbench::tools::results
