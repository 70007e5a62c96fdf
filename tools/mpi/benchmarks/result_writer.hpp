#pragma once

#include <exception>
#include <mutex>
#include <string>
#include <vector>

#include "mpi/benchmarks/statistics.hpp"
#include "mpi/checkpoints.hpp"

namespace verbench::tools::mpi::benchmarks {

/// Rank 0's account of a run: tables on stdout as they are measured, and the file of --json.
class result_writer {
 public:
  /// Replaces any older file at once, so that a run that is killed leaves no stale success.
  result_writer(const arguments& args, int world_size, std::string mpi_library,
                std::string thread_level);

  void begin(const table_plan& table);
  void add(row done);

  /// `problem` is null after a good run. Another thread may call it, and only the first call
  /// counts.
  void close(const std::exception* problem);

 private:
  void checkpoint();
  [[nodiscard]] std::string as_json(const std::exception* problem) const;

  const arguments& args_;
  int world_size_;
  std::string mpi_library_;
  std::string thread_level_;
  std::mutex mutex_;  ///< Guards the rest.
  checkpoints checkpoints_;
  std::vector<measured_table> tables_;
  bool closed_ = false;
};

}  // namespace verbench::tools::mpi::benchmarks
