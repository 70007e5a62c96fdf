#pragma once
// Reads a soak's log from its first line to its last, in memory that does not grow with its length.

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/whole_file.hpp"
#include "results/model/soak_summary.hpp"

namespace verbench::tools::results {

/// A log can hold several soaks, one after the other.
struct logged_soak {
  soak_summary summary;
  std::size_t number = 0;  ///< From 1.
  std::optional<soak_end> end{};
  /// A sentence for each part that the log lacks. A soak that has any cannot pass.
  std::vector<std::string> missing{};
};

/// Gets the records in the order of the log.
class soak_listener {
 public:
  soak_listener() = default;
  soak_listener(const soak_listener&) = delete;
  soak_listener& operator=(const soak_listener&) = delete;
  virtual ~soak_listener() = default;

  virtual void begin(const logged_soak& soak) = 0;
  virtual void add(const soak_interval& interval) = 0;
  virtual void add(const soak_event& event) = 0;
  /// Called for each soak, with or without an end record.
  virtual void finish(const logged_soak& soak) = 0;
};

struct soak_source {
  file_reader& file;
  std::string name;
  /// Gets a sentence for each part that the log lacks.
  std::function<void(const std::string&)> on_missing;
};

/// Tolerates a cut line where a soak breaks off. Other damage throws a usage `error` that names the
/// line. Returns a sentence for each soak of which only a cut start record is left.
std::vector<std::string> read_soak_log(const soak_source& source, soak_listener& listener);

}  // namespace verbench::tools::results
