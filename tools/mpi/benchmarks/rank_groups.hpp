#pragma once
// The ranks that work on a table, and how the others wait for them.

#include <mpi.h>

#include <cstdint>
#include <list>

#include "mpi/benchmarks/plan.hpp"
#include "mpi/world.hpp"

namespace verbench::tools::mpi::level {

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
bool is_failing_alone();

/// Keeps the watchdog of a rank that waits quiet for as long as another gets on with its work.
///
/// A few times within the timeout, a working rank sends an empty message to the next rank. One
/// that waits takes that as progress, and passes it on.
class pulse {
 public:
  explicit pulse(world& ranks);
  pulse(const pulse&) = delete;
  pulse& operator=(const pulse&) = delete;
  ~pulse();

  /// After each iteration. It costs a store and a load.
  void beat() noexcept {
    ranks_.progress();
    if (ranks_.take_reminder()) [[unlikely]]
      pass_on(first_lap);
  }

  /// A barrier that stays inside MPI, as the target of one-sided calls may have to.
  void attend(MPI_Comm among) { wait(among, false); }
  /// A barrier that leaves the core to those who work.
  void rest(MPI_Comm among) { wait(among, true); }

 private:
  // A message goes on to the last rank, and round once more for those before its source.
  static constexpr int first_lap = 0;
  static constexpr int last_lap = 1;

  void wait(MPI_Comm among, bool sleeps);
  void pass_on(int lap) noexcept;
  int receive();

  world& ranks_;
  communicator ring_;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

/// This rank's place in a table. Every rank makes one.
struct team {
  team(const table& planned, const request& asked, int world_rank);

  [[nodiscard]] bool works() const { return static_cast<bool>(own); }

  int rank;  ///< In its group.
  int group;
  communicator own;         ///< Of its group.
  communicator all_groups;  ///< Of every rank that works.
  std::list<communicator> spacers;
};

}  // namespace verbench::tools::mpi::level
