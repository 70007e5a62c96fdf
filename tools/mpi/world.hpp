#pragma once

#include <mpi.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include <verbench/error.hpp>

namespace verbench::tools::mpi {

/// Thrown on every rank at once, after one of them has said why.
struct said_already {
  int exit_code;
};

/// The first line of what the MPI library calls itself.
std::string library_version();

/// Such as "MPI_THREAD_SINGLE". Empty before MPI has started.
std::string thread_level();

/// MPI from start to end, with a watchdog, since no call of MPI's has a deadline of its own. The
/// watchdog's thread makes no call of MPI's, and so needs no thread level.
class world {
 public:
  static constexpr std::chrono::seconds usual_patience{60};

  /// Any level above MPI_THREAD_SINGLE costs Open MPI 0.1 us a message, in locks.
  explicit world(bool called_from_threads);
  world(const world&) = delete;
  world& operator=(const world&) = delete;
  ~world();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] std::chrono::nanoseconds time_to_start() const { return time_to_start_; }

  /// The job is aborted if `progress` stands still for `limit`. A limit of 0 is none.
  void watch(std::string activity, std::chrono::seconds limit = usual_patience);

  /// For one thread. It costs a store, so timed loops may call it.
  void progress() noexcept {
    progress_.store(progress_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  /// True four times in each `limit`: time to tell the ranks that wait that this one gets on.
  [[nodiscard]] bool take_reminder() noexcept {
    return reminder_.load(std::memory_order_relaxed) && reminder_.exchange(false);
  }

  /// What the watchdog's thread does before it ends this rank. It may not call MPI. For as long as
  /// there is a will, SIGINT and SIGTERM end the rank in that way too.
  void leave_will(std::function<void(const error&)> last_act);

  /// Every rank calls it. If any has a problem, the lowest such rank says it, and all throw
  /// `said_already`.
  void agree(const std::optional<error>& problem);

  /// Has an error in it end the rank with a message of ours, as one in any communicator does.
  static void explain_errors_of(MPI_Win window);

  /// Ends every rank, without waiting for any.
  [[noreturn]] static void abort(int exit_code);

 private:
  template <class Handle>
  static void on_error(Handle* where, int* code, ...);

  void keep_watch(const std::stop_token& stop);
  [[noreturn]] void give_up(const error& problem);

  int rank_ = 0;
  int size_ = 1;
  std::chrono::nanoseconds time_to_start_{};
  alignas(128) std::atomic<std::uint64_t> progress_ = 0;
  std::atomic<bool> reminder_ = false;
  alignas(128) std::mutex mutex_;  ///< Guards the next four.
  std::string activity_ = "MPI_Init";
  std::chrono::seconds limit_;
  std::chrono::steady_clock::time_point reminded_at_;
  std::function<void(const error&)> will_;
  std::jthread watchdog_;
};

/// Leaves a will for as long as it exists.
class will {
 public:
  will(world& ranks, std::function<void(const error&)> last_act) : ranks_(ranks) {
    ranks.leave_will(std::move(last_act));
  }
  will(const will&) = delete;
  will& operator=(const will&) = delete;
  ~will() { ranks_.leave_will({}); }

 private:
  world& ranks_;
};

}  // namespace verbench::tools::mpi
