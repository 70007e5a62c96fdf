#pragma once
// What one run of perftest prints: a title, a banner of settings, and a table.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/variant/tags.hpp>

#include "results/saved.hpp"

namespace verbench::tools::results {

/// A line without its spacing, which editors, mail and terminals do not preserve.
using words = std::span<const std::string_view>;

class perftest_run {
 public:
  /// The run that `line` begins, if it is a title.
  static std::optional<perftest_run> titled(words line);

  /// Passes over whatever is not perftest's. Throws `error` at a damaged row.
  void read(words line);

  /// A table has begun, and no rule has closed it.
  [[nodiscard]] bool in_table() const { return stage_ == stage::table; }
  /// The server of a read or an atomic latency test prints no table.
  [[nodiscard]] bool is_passive() const;
  [[nodiscard]] bool posts_requests() const;
  [[nodiscard]] const facts& local() const { return local_; }
  [[nodiscard]] saved_test test() const;

 private:
  enum class stage : std::uint8_t { banner, table, done };

  perftest_run(test_kind kind, verb_kind verb) : kind_(kind), verb_(verb) {}

  void read_settings(words line);
  void read_setting(std::string_view label, std::string_view value);
  void read_header(words line);
  void read_row(words line);

  test_kind kind_;
  verb_kind verb_;
  stage stage_ = stage::banner;
  std::string connection_;
  facts options_;
  facts local_;
  bool timed_ = false;              ///< The latency layout of -D.
  bool has_service_level_ = false;  ///< A column between the size and the iterations.
  bool in_samples_ = false;         ///< Within the list of -U or -H.
  double unit_bytes_per_s_ = 0;
  std::vector<measurement> rows_;
};

}  // namespace verbench::tools::results
