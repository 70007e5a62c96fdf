#pragma once
// The settings of one perftest run, from its command line, title and banner.

#include <optional>
#include <string>
#include <string_view>

#include <verbench/variant/tags.hpp>

#include "results/text/line.hpp"
#include "results/text/logged_run.hpp"

namespace verbench::tools::results {

/// Any part may be missing from the text.
class perftest_run {
 public:
  static bool is_title(words line);
  static bool is_command(words line);

  /// Discards the settings from the command line, because the banner is about to give them.
  void read_title(const text_line& line);
  void read_command(words line);
  /// These two ignore lines that they do not recognise.
  void read_memory(const text_line& line);
  void read_banner(const text_line& line);
  /// Copies the settings of a run whose banner was mixed into this run's lines.
  void read_banner_of(const perftest_run& other);

  /// For a run without a title, whose table is of `kind`.
  void begin_untitled(const text_line& heading, test_kind kind);
  /// Names the test, once nothing more will be read.
  void name();

  [[nodiscard]] bool has_title() const { return !title_.empty(); }
  [[nodiscard]] bool has_title_of(const perftest_run& other) const {
    return title_ == other.title_;
  }
  [[nodiscard]] test_kind kind() const { return kind_; }
  [[nodiscard]] bool has_rows() const { return !logged.test.measurements.empty(); }
  [[nodiscard]] bool posts_requests() const { return !option("tx_depth").empty(); }
  [[nodiscard]] bool is_bidirectional() const { return option("bidirectional") == "true"; }
  /// If false, the server repeats the client's figures or prints none.
  [[nodiscard]] bool server_has_own_figures() const;
  /// The server of a read or an atomic latency test prints no table.
  [[nodiscard]] bool is_passive() const;

  logged_run logged;
  bool waited_for_client = false;
  /// The QPN and the PSN of each side's first QP.
  std::string local_qp;
  std::string remote_qp;

 private:
  [[nodiscard]] std::string_view option(std::string_view key) const {
    return value_of(logged.test.options, key);
  }
  void read_flag(std::string_view flag, std::string_view value);
  void read_address(const text_line& line);
  void read_setting(std::string_view label, std::string_view value);

  std::string title_;
  test_kind kind_ = test_kind::latency;
  std::optional<verb_kind> verb_;
  std::string_view gid_key_;  ///< The key in `logged.link` for a GID on the next line.
};

}  // namespace verbench::tools::results
