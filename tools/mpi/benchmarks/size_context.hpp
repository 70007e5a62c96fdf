#pragma once
// Everything that a rank needs to measure one size of one table.

#include <mpi.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <optional>

#include <verbench/measure/clock.hpp>
#include <verbench/measure/histogram.hpp>

#include "mpi/benchmarks/buffers.hpp"
#include "mpi/benchmarks/data_validator.hpp"
#include "mpi/benchmarks/rank_groups.hpp"
#include "mpi/benchmarks/statistics.hpp"

namespace verbench::tools::mpi::benchmarks {

struct size_context {
  const arguments& args;
  const table_plan& table;
  const rank_group& group;
  benchmarks::keepalive& keepalive;
  detail::timebase clock;
  std::filesystem::path folder;  ///< For the files of IO tests.
  row_plan run;
  data_validator* validator = nullptr;  ///< If set, the iterations are validated and not timed.

  [[nodiscard]] const test_info& test() const { return *table.test; }
  [[nodiscard]] MPI_Comm comm() const { return group.comm.get(); }
  [[nodiscard]] int rank() const { return group.rank; }
  [[nodiscard]] int ranks() const { return table.ranks; }
  [[nodiscard]] int left() const { return (rank() + ranks() - 1) % ranks(); }
  [[nodiscard]] int right() const { return (rank() + 1) % ranks(); }

  [[nodiscard]] MPI_Datatype type() const {
    switch (table.type) {
      case element::byte: break;
      // The MPI standard allows no arithmetic on MPI_CHAR.
      case element::character:
        return test().is_reduction() || test().moves_one_element() ? MPI_SIGNED_CHAR : MPI_CHAR;
      case element::integer: return MPI_INT;
      case element::real: return MPI_FLOAT;
      case element::double_real: return MPI_DOUBLE;
    }
    return MPI_BYTE;
  }

  /// Elements in a message.
  [[nodiscard]] int count() const { return static_cast<int>(run.bytes / size_of(table.type)); }

  /// The number of messages in flight: a window, or all of an aggregate run. Validation needs a
  /// buffer for each, so it uses fewer when they are large.
  [[nodiscard]] std::size_t batch() const {
    const std::size_t wanted =
        table.aggregate ? run.iterations : static_cast<std::size_t>(table.window);
    if (validator == nullptr) return wanted;
    const std::size_t room =
        16 * mebibyte / static_cast<std::size_t>(test().has_block_per_peer() ? ranks() : 1);
    return std::clamp<std::size_t>(room / std::max<std::size_t>(run.bytes, 1), 1, wanted);
  }

  /// Room for `distinct` buffers of `bytes`, or for as many as validation or -off_cache needs.
  [[nodiscard]] slots slots_for(std::size_t bytes, std::size_t distinct = 1) const {
    if (validator != nullptr) return {bytes, bytes, std::max(distinct, batch())};
    if (args.cache_bytes == 0 || !test().has_sizes()) return {bytes, bytes, distinct};
    // A spare line between buffers keeps the prefetcher from reaching the next.
    const std::size_t line = args.cache_line_bytes;
    const std::size_t stride = (((bytes + line - 1) / line) + 1) * line;
    return {bytes, stride, std::max(distinct, (2 * args.cache_bytes / stride) + 1)};
  }
};

/// What one rank timed.
struct timing {
  mean_times means;
  detail::histogram samples;
  double us_per_sample_tick = 0;
};

/// Empty on a rank whose time is not reported, such as a passive target.
using optional_timing = std::optional<timing>;

optional_timing run_ping_pong(const size_context& ctx);
optional_timing run_stream(const size_context& ctx);
optional_timing run_exchange(const size_context& ctx);
optional_timing run_collective(const size_context& ctx);
optional_timing run_one_sided(const size_context& ctx);
optional_timing run_window_setup(const size_context& ctx);
optional_timing run_file_transfer(const size_context& ctx);
optional_timing run_file_setup(const size_context& ctx);

/// Throws `error` if this MPI cannot run the test.
void check_mpi_supports(const test_info& test);

}  // namespace verbench::tools::mpi::benchmarks
