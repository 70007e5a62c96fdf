#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include <verbench/config/options.hpp>
#include <verbench/error.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/os/wait.hpp>

namespace verbench::detail {

/// Watches for everything that can end a run: a stop request, the time limit, a device event, or
/// the peer's failure. Each protocol derives from this to read its own connection.
///
/// A thread polls all of these every 50 ms and sets `loop_flags::stop`, so a timed loop only has to
/// read a flag.
class peer_monitor {
 public:
  peer_monitor(const peer_monitor&) = delete;
  peer_monitor& operator=(const peer_monitor&) = delete;
  virtual ~peer_monitor() = default;

  loop_flags& shared() { return shared_; }

  /// Sets how long the peer may send nothing, and how long it may be alive without progress.
  void set_limits(std::chrono::seconds silence, std::chrono::seconds stall) {
    const std::scoped_lock lock(mutex_);
    silence_limit_ = silence;
    stall_limit_ = stall;
  }

  /// Makes the run fail after `limit`, even if it makes progress.
  void end_after(std::chrono::seconds limit) {
    const std::scoped_lock lock(mutex_);
    time_limit_ = limit;
    end_time_ = after(limit);
  }

  /// Throws if the run has ended. Waits up to `grace` for the peer to say so.
  void check(std::chrono::milliseconds grace = {}) {
    const std::scoped_lock lock(mutex_);
    const deadline until = after(grace);
    do poll(until);
    while (!failure_ && !expired(until));
    if (failure_) throw error(*failure_);
    throw_if_peer_failed();
  }

  /// Adds a check that runs every 50 ms, on any thread. It ends the run by throwing, or by
  /// returning a queue's error, which a failed completion may explain better.
  void watch_device(std::function<std::optional<error>()> check) {
    const std::scoped_lock lock(mutex_);
    device_check_ = std::move(check);
  }

  /// After the run has failed for another reason, returns any device error that is still unread.
  std::optional<error> unread_device_error() {
    const std::scoped_lock lock(mutex_);
    try {
      return device_check_ && !ended_by_queue_event_ ? device_check_() : std::nullopt;
    } catch (const error& problem) {
      return problem;
    }
  }

  [[nodiscard]] bool ended_by_queue_event() {
    const std::scoped_lock lock(mutex_);
    return ended_by_queue_event_;
  }

  /// Runs a user's callback, which may block on its output. Heartbeats report progress meanwhile.
  void while_reporting(const std::function<void()>& report) {
    reporting_ = true;
    report();
    reporting_ = false;
  }

  wait_limit limit_for_one_step() {
    return {after(silence_limit_), [this] { check(); }};
  }

  /// Whether a user stopped either side. That is the normal end of an endless run.
  bool interrupted() {
    const std::scoped_lock lock(mutex_);
    return stop_.stop_requested() || peer_interrupted_;
  }

 protected:
  explicit peer_monitor(std::stop_token stop) : stop_(std::move(stop)) {}

  /// The thread calls virtual functions, so it must be the derived class's last member.
  std::jthread start_monitor() {
    return start_thread([this](const std::stop_token& done) {
      std::mutex only_for_waiting;
      std::unique_lock waiting(only_for_waiting);
      std::condition_variable_any alarm;
      while (!alarm.wait_for(waiting, done, wait_slice, [&] { return done.stop_requested(); })) {
        if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) poll({});
      }
    });
  }

  void poll(deadline until) {
    if (!failure_) {
      try {
        receive_from_peer(until);
        throw_if_stopped(stop_);
        if (expired(end_time_))
          throw_failure(
              fmt::format("the run has reached its time limit of {} s", time_limit_.count()));
        if (device_check_) failure_ = device_check_();
        ended_by_queue_event_ = failure_.has_value();
        send_updates();
      } catch (const std::exception& problem) {
        failure_ = as_error(problem);
      }
      if (failure_) failed_at_ = steady_now();
    } else if (stop_.stop_requested() && !expired(failed_at_ + silence_limit_)) {
      // The loop may need time to stop. A peer that heard nothing would print a row of zero.
      send_updates();
    }
    if (failure_) shared_.stop = true;
  }

  std::stop_token stop_;
  loop_flags shared_;
  std::atomic<bool> reporting_ = false;

  std::mutex mutex_;  ///< Guards everything below, and the state of the derived class.
  std::chrono::seconds silence_limit_{default_timeout_s};
  std::chrono::seconds stall_limit_{default_timeout_s};
  std::optional<error> failure_;
  bool peer_interrupted_ = false;

 private:
  /// Reads what the peer has sent, waiting for it until `until`. Throws to end the run.
  virtual void receive_from_peer(deadline until) = 0;
  virtual void send_updates() {}
  virtual void throw_if_peer_failed() const {}

  std::function<std::optional<error>()> device_check_;
  bool ended_by_queue_event_ = false;
  std::chrono::seconds time_limit_{};
  deadline end_time_ = deadline::max();
  deadline failed_at_;
};

/// Watches the device and the stop token, and has no peer to read from.
class no_peer_monitor final : public peer_monitor {
 public:
  explicit no_peer_monitor(std::stop_token stop) : peer_monitor(std::move(stop)) {}

 private:
  void receive_from_peer(deadline until) override { std::this_thread::sleep_until(until); }

  std::jthread monitor_ = start_monitor();
};

}  // namespace verbench::detail
