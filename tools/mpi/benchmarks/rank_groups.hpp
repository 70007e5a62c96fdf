#pragma once
// The groups of ranks that run a test, and the keepalive for the ranks that wait.

#include <mpi.h>

#include <chrono>
#include <cstdint>
#include <exception>
#include <list>
#include <thread>

#include "mpi/benchmarks/plan.hpp"
#include "mpi/world.hpp"

namespace verbench::tools::mpi::benchmarks {

inline MPI_Comm split_world(bool takes_part, int colour, int key) {
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, takes_part ? colour : MPI_UNDEFINED, key, &part);
  return part;
}

/// Whether an exception is in flight. The other ranks do not know, so a collective call would hang.
inline bool is_unwinding() { return std::uncaught_exceptions() > 0; }

/// Owns a communicator, which may be MPI_COMM_NULL.
class communicator {
 public:
  explicit communicator(MPI_Comm owned = MPI_COMM_NULL) : handle_(owned) {}
  communicator(const communicator&) = delete;
  communicator& operator=(const communicator&) = delete;

  ~communicator() {
    if (*this && !is_unwinding()) MPI_Comm_free(&handle_);
  }

  [[nodiscard]] MPI_Comm get() const { return handle_; }
  explicit operator bool() const { return handle_ != MPI_COMM_NULL; }

 private:
  MPI_Comm handle_;
};

/// Stops the watchdog of a waiting rank from firing while another rank makes progress.
///
/// A working rank sends an empty message to the next rank a few times per timeout. A waiting rank
/// counts that as progress, and forwards it.
class keepalive {
 public:
  explicit keepalive(world& ranks) : ranks_(ranks), ring_(split_world(true, 0, ranks.rank())) {}
  keepalive(const keepalive&) = delete;
  keepalive& operator=(const keepalive&) = delete;

  ~keepalive() {
    if (is_unwinding()) return;
    // Receive all outstanding messages, as MPI_Finalize requires.
    constexpr int count_tag = last_pass + 1;
    const int size = ranks_.size();
    std::uint64_t due = 0;
    MPI_Sendrecv(&sent_, 1, MPI_UINT64_T, (ranks_.rank() + 1) % size, count_tag, &due, 1,
                 MPI_UINT64_T, (ranks_.rank() + size - 1) % size, count_tag, ring_.get(),
                 MPI_STATUS_IGNORE);
    while (received_ < due) receive();
  }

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
  // A message travels up to the last rank. A second pass reaches the ranks below its source.
  static constexpr int first_pass = 0;
  static constexpr int last_pass = 1;

  void wait(MPI_Comm among, bool sleeps) {
    MPI_Request barrier = MPI_REQUEST_NULL;
    MPI_Ibarrier(among, &barrier);
    for (int all_here = 0; MPI_Test(&barrier, &all_here, MPI_STATUS_IGNORE), all_here == 0;) {
      for (const int pass : {first_pass, last_pass}) {
        int pending = 0;
        MPI_Iprobe(MPI_ANY_SOURCE, pass, ring_.get(), &pending, MPI_STATUS_IGNORE);
        if (pending == 0) continue;
        ranks_.progress();
        forward(receive());
      }
      if (sleeps) std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    ranks_.progress();
  }

  /// Not inlined, to keep it out of the timed loops.
  [[gnu::noinline]] void forward(int pass) noexcept {
    const int next = (ranks_.rank() + 1) % ranks_.size();
    if (next == 0 && pass++ == last_pass) return;
    MPI_Request sending = MPI_REQUEST_NULL;
    MPI_Isend(nullptr, 0, MPI_BYTE, next, pass, ring_.get(), &sending);
    MPI_Request_free(&sending);
    ++sent_;
  }

  int receive() {
    MPI_Status from{};
    MPI_Recv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, ring_.get(), &from);
    ++received_;
    return from.MPI_TAG;
  }

  world& ranks_;
  communicator ring_;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

/// This rank's group for one table. The constructor is collective.
struct rank_group {
  rank_group(const table_plan& table, const arguments& args, int world_rank)
      : rank(mapped_rank(world_rank, args) % table.ranks),
        index(mapped_rank(world_rank, args) / table.ranks),
        comm(split_world(index < table.groups, index, rank)),
        all_groups(split_world(index < table.groups, 0, world_rank)) {
#ifdef OPEN_MPI
    // Open MPI 4 names a window's backing file after the lowest free communicator ID, so groups on
    // one host would collide. So each group holds a different number of communicators.
    constexpr int max_groups_per_host = 512;
    for (int i = 0; is_active() && i < index % max_groups_per_host; ++i) {
      MPI_Comm spacer = MPI_COMM_NULL;
      MPI_Comm_dup(MPI_COMM_SELF, &spacer);
      spacers.emplace_back(spacer);
    }
#endif
  }

  [[nodiscard]] bool is_active() const { return static_cast<bool>(comm); }

  int rank;  ///< Within the group.
  int index;
  communicator comm;        ///< This group. Null on an idle rank.
  communicator all_groups;  ///< All ranks that are not idle.
  std::list<communicator> spacers;
};

}  // namespace verbench::tools::mpi::benchmarks
