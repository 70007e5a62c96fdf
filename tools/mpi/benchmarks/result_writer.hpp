#pragma once

#include <mutex>

#include "common/result_saver.hpp"
#include "mpi/benchmarks/statistics.hpp"
#include "results/json/mpi.hpp"

namespace verbench::tools::mpi::benchmarks {

/// Runs on rank 0. Prints the tables as they are measured, and writes the file of --json.
class result_writer {
 public:
  /// Replaces any older file at once, so that a run that is killed leaves no stale success.
  result_writer(const arguments& args, int world_size, std::string mpi_library,
                std::string thread_level);

  void begin(const table_plan& table);
  void add(const row& done);

  /// `problem` is null after a good run. Any thread may call this. Only the first call saves.
  void close(const std::exception* problem);

 private:
  [[nodiscard]] result_saver::formatter json() const;

  const arguments& args_;
  std::optional<table_plan> table_;  ///< The table that is being measured.
  std::mutex mutex_;                 ///< Guards the members below.
  results::mpi_result result_;
  result_saver saver_;
};

}  // namespace verbench::tools::mpi::benchmarks
