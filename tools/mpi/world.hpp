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
struct reported_error {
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
  static constexpr std::chrono::seconds default_timeout{60};

  /// Any level above MPI_THREAD_SINGLE costs Open MPI 0.1 us a message, in locks.
  explicit world(bool called_from_threads);
  world(const world&) = delete;
  world& operator=(const world&) = delete;
  ~world();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] std::chrono::nanoseconds init_time() const { return init_time_; }

  /// The job is aborted if `progress` stands still for `limit`. A limit of 0 is none.
  void watch(std::string activity, std::chrono::seconds limit = default_timeout);

  /// For one thread. It costs a store, so timed loops may call it.
  void progress() noexcept {
    progress_.store(progress_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  /// True four times in each `limit`: time to tell the ranks that wait that this one gets on.
  [[nodiscard]] bool take_keepalive_request() noexcept {
    return keepalive_due_.load(std::memory_order_relaxed) && keepalive_due_.exchange(false);
  }

  /// What the watchdog's thread does before it ends this rank. It may not call MPI. For as long as
  /// there is a will, SIGINT and SIGTERM end the rank in that way too.
  void on_abort(std::function<void(const error&)> handler);

  /// Every rank calls it. If any has a problem, the lowest such rank says it, and all throw
  /// `said_already`.
  void throw_if_any_failed(const std::optional<error>& problem);

  /// Has an error in it end the rank with a message of ours, as one in any communicator does.
  static void set_error_handler(MPI_Win window);

  /// Ends every rank, without waiting for any.
  [[noreturn]] static void abort(int exit_code);

 private:
  template <class Handle>
  static void on_error(Handle* where, int* code, ...);

  void run_watchdog(const std::stop_token& stop);
  [[noreturn]] void fail_and_exit(const error& problem);

  int rank_ = 0;
  int size_ = 1;
  std::chrono::nanoseconds init_time_{};
  alignas(128) std::atomic<std::uint64_t> progress_ = 0;
  std::atomic<bool> keepalive_due_ = false;
  alignas(128) std::mutex mutex_;  ///< Guards the next four.
  std::string activity_ = "MPI_Init";
  std::chrono::seconds limit_;
  std::chrono::steady_clock::time_point last_keepalive_;
  std::function<void(const error&)> on_abort_;
  std::jthread watchdog_;
};

/// Leaves a will for as long as it exists.
class abort_handler {
 public:
  abort_handler(world& ranks, std::function<void(const error&)> handler) : ranks_(ranks) {
    ranks.on_abort(std::move(handler));
  }
  abort_handler(const abort_handler&) = delete;
  abort_handler& operator=(const abort_handler&) = delete;
  ~abort_handler() { ranks_.on_abort({}); }

 private:
  world& ranks_;
};

}  // namespace verbench::tools::mpi
