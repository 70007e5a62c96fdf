#pragma once
// The groups of ranks that run a test, and the keepalive for the ranks that wait.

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

/// Whether an exception is in flight. The other ranks do not know, so a collective call would hang.
bool is_unwinding();

/// Stops the watchdog of a waiting rank from firing while another rank makes progress.
///
/// A working rank sends an empty message to the next rank a few times per timeout. A waiting rank
/// counts that as progress, and forwards it.
class keepalive {
 public:
  explicit keepalive(world& ranks);
  keepalive(const keepalive&) = delete;
  keepalive& operator=(const keepalive&) = delete;
  ~keepalive();

  /// Call after each iteration. It costs a store and a load.
  void progress() noexcept {
    ranks_.progress();
    if (ranks_.take_keepalive_request()) [[unlikely]]
      forward(first_pass);
  }

  /// A barrier that polls MPI, which the target of one-sided calls may need for progress.
  void busy_barrier(MPI_Comm among) { wait(among, false); }
  /// A barrier that sleeps, to leave the core to ranks that are still working.
  void sleeping_barrier(MPI_Comm among) { wait(among, true); }

 private:
  // A message travels up to the last rank, then makes a second pass to reach the ranks below its
  // source.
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

/// This rank's group for one table. The constructor is collective.
struct rank_group {
  rank_group(const table_plan& table, const arguments& args, int world_rank);

  [[nodiscard]] bool is_active() const { return static_cast<bool>(comm); }

  int rank;  ///< Within the group.
  int index;
  communicator comm;        ///< This group. Null on an idle rank.
  communicator all_groups;  ///< All ranks that are not idle.
  std::list<communicator> spacers;
};

}  // namespace verbench::tools::mpi::benchmarks
