#pragma once

#include <mutex>
#include <vector>

#include "common/prometheus.hpp"
#include "common/result_saver.hpp"
#include "mpi/fabric/output.hpp"

namespace verbench::tools::mpi::fabric {

/// The text of the --json file.
std::string as_json(const scan_output& scan, const report::outcome& end);

/// Keeps the --json file up to date during a scan, and writes that of --prometheus. It has its own
/// copy of the finished runs, because the thread that aborts a rank may write the file at any
/// moment.
class result_file {
 public:
  /// Replaces any older file at once, so that a run that is killed leaves no stale success.
  result_file(const arguments& args, std::string mpi_version);

  void add(std::span<const flow_record> finished, std::span<const member> members,
           const run_description& runs);

  // Each of these three writes the final result. Later calls do nothing.
  void finish(const scan_output& whole);
  void refuse(const error& problem);
  void interrupt(const std::exception& problem);

 private:
  [[nodiscard]] result_saver::formatter json_so_far() const;
  void write_metrics(const std::exception* problem);

  const arguments& args_;
  std::string mpi_version_;
  std::mutex mutex_;  ///< Guards the members below.
  result_saver saver_;
  prometheus_file metrics_;
  bool has_written_metrics_ = false;
  std::vector<member> members_;
  findings so_far_;
  run_description runs_;
};

}  // namespace verbench::tools::mpi::fabric
