#pragma once
// One size of one table, as a rank that works on it sees it.

#include <mpi.h>

#include <cstddef>
#include <filesystem>
#include <optional>

#include <verbench/measure/clock.hpp>
#include <verbench/measure/histogram.hpp>

#include "mpi/benchmarks/buffers.hpp"
#include "mpi/benchmarks/data_validator.hpp"
#include "mpi/benchmarks/rank_groups.hpp"
#include "mpi/benchmarks/statistics.hpp"

namespace verbench::tools::mpi::level {

struct trial {
  const request& asked;
  const table& planned;
  const team& us;
  level::pulse& pulse;
  detail::timebase clock;
  std::filesystem::path folder;  ///< For the files of IO tests.
  step run;
  ledger* checks = nullptr;  ///< If there is one, the iterations are validated and not timed.

  [[nodiscard]] const test& what() const { return *planned.what; }
  [[nodiscard]] MPI_Comm comm() const { return us.own.get(); }
  [[nodiscard]] int rank() const { return us.rank; }
  [[nodiscard]] int ranks() const { return planned.ranks; }
  [[nodiscard]] int left() const { return (rank() + ranks() - 1) % ranks(); }
  [[nodiscard]] int right() const { return (rank() + 1) % ranks(); }

  [[nodiscard]] MPI_Datatype type() const;
  /// Elements in a message.
  [[nodiscard]] int count() const { return static_cast<int>(run.bytes / size_of(planned.type)); }

  /// The messages that are under way at once: a window, or all of an aggregate run. Validation
  /// gives each a buffer, so it takes fewer if they are large.
  [[nodiscard]] std::size_t batch() const;

  /// Room for `distinct` buffers of `bytes`, or for as many as validation or -off_cache needs.
  [[nodiscard]] slots slots_for(std::size_t bytes, std::size_t distinct = 1) const;
};

/// What one rank timed.
struct timing {
  reading means;
  detail::histogram samples;
  double us_per_sample_tick = 0;
};

/// Nothing from a rank whose time does not count, such as a target.
using outcome = std::optional<timing>;

outcome run_ping_pong(const trial& given);
outcome run_stream(const trial& given);
outcome run_exchange(const trial& given);
outcome run_collective(const trial& given);
outcome run_one_sided(const trial& given);
outcome run_window_setup(const trial& given);
outcome run_file_transfer(const trial& given);
outcome run_file_setup(const trial& given);

/// Throws `error` if this MPI cannot run the test.
void check_mpi_offers(const test& what);

}  // namespace verbench::tools::mpi::level
