#pragma once
// Reads the files of --prometheus, and checks them with Prometheus's own programs.

#include <map>
#include <string>
#include <vector>

namespace support {

/// Whether tests/support/fetch-prometheus has run. Mark a test that needs its programs with
/// `doctest::skip(!has_prometheus())`.
bool has_prometheus();

/// The path of "promtool" or "prometheus-node-exporter".
std::string prometheus_program(const std::string& name);

/// Whether the file has samples, and passes `promtool check metrics`, which also checks the names'
/// conventions. Complaints go to stderr.
bool promtool_accepts(const std::string& path);

/// Samples in Prometheus's text format.
struct metrics {
  using labels = std::map<std::string, std::string>;

  struct sample {
    std::string name;
    labels of;  ///< Without their escapes.
    double value = 0;
  };

  /// Throws if a line is malformed, or a series occurs twice.
  explicit metrics(const std::string& text);

  /// The samples of that name that have at least these labels.
  [[nodiscard]] std::vector<sample> all(const std::string& name, const labels& with = {}) const;
  /// Throws unless exactly one sample matches.
  [[nodiscard]] double value(const std::string& name, const labels& with = {}) const;

  std::vector<sample> samples;
};

/// metrics_in(path).value("verbench_check_port_ok", {{"device", "soft3"}})
metrics metrics_in(const std::string& path);

}  // namespace support
