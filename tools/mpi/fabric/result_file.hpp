#pragma once

#include <exception>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mpi/checkpoints.hpp"
#include "mpi/fabric/output.hpp"

namespace verbench::tools::mpi::fabric {

/// The file of --json, if there is one, from the start of a survey to its end. It has its own copy
/// of the runs so far, since the thread that ends a rank may write it at any moment.
class result_file {
 public:
  /// Replaces any older file at once, so that a run that is killed leaves no stale success.
  result_file(const arguments& args, std::string mpi_version);

  void add(std::span<const flow_record> finished, std::span<const member> members,
           const run_description& runs);

  // Only the first call of these three counts.
  void finish(const scan_output& whole);
  void refuse(const error& problem);
  void interrupt(const std::exception& problem);

 private:
  void write_so_far(std::string_view status, const std::exception* problem) const;
  void checkpoint();

  const arguments& args_;
  std::string mpi_version_;
  std::mutex mutex_;  ///< Guards the rest.
  bool is_open_;
  checkpoints checkpoints_;
  std::vector<member> members_;
  findings so_far_;
  run_description runs_;
};

}  // namespace verbench::tools::mpi::fabric
