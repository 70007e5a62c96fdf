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

/// Thrown on every rank after one rank has printed the error.
struct reported_error {
  int exit_code;
};

/// Runs `action`, and returns the `error` that it throws, if any.
std::optional<error> error_from(const std::function<void()>& action);

/// Runs `action`, and prints what it throws, so that it does not hide an earlier error.
void say_if_fails(const std::function<void()>& action) noexcept;

/// The launcher kills all ranks when one exits. Other ranks call this before they exit, so that
/// rank 0 has time to print and to save the results.
void wait_for_rank_0();

/// MPI_Error_string, on one line.
std::string mpi_error_text(int code);

/// The first line of MPI_Get_library_version.
std::string library_version();

/// Such as "MPI_THREAD_SINGLE". MPI must have started.
std::string thread_level();

/// Owns MPI_Init and MPI_Finalize, and runs a watchdog, because MPI calls have no timeouts. The
/// watchdog thread never calls MPI, so MPI_THREAD_SINGLE is enough.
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

  /// Aborts the job if `progress` is not called for `limit`. A limit of 0 disables the watchdog.
  void watch(std::string activity, std::chrono::seconds limit = default_timeout);

  /// Only one thread may call this. It costs one store, so timed loops can afford it.
  void progress() noexcept {
    progress_.store(progress_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  /// True four times per `limit`. The caller should then tell waiting ranks that it is working.
  [[nodiscard]] bool take_keepalive_request() noexcept {
    return keepalive_due_.load(std::memory_order_relaxed) && keepalive_due_.exchange(false);
  }

  /// Sets a handler that the watchdog thread runs before it ends this rank. The handler must not
  /// call MPI. While one is set, SIGINT and SIGTERM also run it and end the rank.
  void on_abort(std::function<void(const error&)> handler);

  /// Collective. If any rank passes an error, the lowest such rank prints it, and every rank throws
  /// `reported_error`.
  void throw_if_any_failed(const std::optional<error>& problem);

  /// Reports MPI errors on `window` in the same way as errors on a communicator.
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

/// Sets `world::on_abort` for the lifetime of this object.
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
