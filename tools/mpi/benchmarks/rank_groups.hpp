#pragma once
// The ranks that work on a table, and how the others wait for them.

#include <mpi.h>

#include <cstdint>
#include <list>

#include "mpi/benchmarks/plan.hpp"
#include "mpi/world.hpp"

namespace verbench::tools::mpi::benchmarks {

/// Owns a communicator, which may be MPI_COMM_NULL.
class communicator {
 public:
  explicit communicator(MPI_Comm owned = MPI_COMM_NULL) : handle_(owned) {}
  communicator(const communicator&) = delete;
  communicator& operator=(const communicator&) = delete;
  ~communicator();

  [[nodiscard]] MPI_Comm get() const { return handle_; }
  explicit operator bool() const { return handle_ != MPI_COMM_NULL; }

 private:
  MPI_Comm handle_;
};

/// Whether this rank is on its way out alone, when a collective call would wait for ever.
bool is_unwinding();

/// Keeps the watchdog of a rank that waits quiet for as long as another gets on with its work.
///
/// A few times within the timeout, a working rank sends an empty message to the next rank. One
/// that waits takes that as progress, and passes it on.
class keepalive {
 public:
  explicit keepalive(world& ranks);
  keepalive(const keepalive&) = delete;
  keepalive& operator=(const keepalive&) = delete;
  ~keepalive();

  /// After each iteration. It costs a store and a load.
  void progress() noexcept {
    ranks_.progress();
    if (ranks_.take_keepalive_request()) [[unlikely]]
      forward(first_pass);
  }

  /// A barrier that stays inside MPI, as the target of one-sided calls may have to.
  void busy_barrier(MPI_Comm among) { wait(among, false); }
  /// A barrier that leaves the core to those who work.
  void sleeping_barrier(MPI_Comm among) { wait(among, true); }

 private:
  // A message goes on to the last rank, and round once more for those before its source.
  static constexpr int first_pass = 0;
  static constexpr int last_pass = 1;

  void wait(MPI_Comm among, bool sleeps);
  void forward(int pass) noexcept;
  int receive();

  world& ranks_;
  communicator ring_;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

/// This rank's place in a table. Every rank makes one.
struct rank_group {
  rank_group(const table_plan& table, const arguments& args, int world_rank);

  [[nodiscard]] bool is_active() const { return static_cast<bool>(comm); }

  int rank;  ///< In its group.
  int index;
  communicator comm;        ///< Of its group.
  communicator all_groups;  ///< Of every rank that works.
  std::list<communicator> spacers;
};

}  // namespace verbench::tools::mpi::benchmarks
