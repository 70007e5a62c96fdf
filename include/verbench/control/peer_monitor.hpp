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

/// Watches for whatever ends a run: a stop request, a device's event, and news of the peer, which
/// each dialect gets in its own way.
///
/// While the caller is elsewhere, above all inside a timed loop, a thread that wakes every 50 ms
/// turns any of these into a flag. So the loops make no system calls of their own.
class peer_monitor {
 public:
  peer_monitor(const peer_monitor&) = delete;
  peer_monitor& operator=(const peer_monitor&) = delete;
  virtual ~peer_monitor() = default;

  loop_flags& shared() { return shared_; }

  /// How long the peer may be silent, and how long it may live without getting anywhere.
  void set_limits(std::chrono::seconds silence, std::chrono::seconds stall) {
    const std::scoped_lock lock(mutex_);
    silence_limit_ = silence;
    stall_limit_ = stall;
  }

  /// Makes the run fail if it lasts longer, however well it goes.
  void end_after(std::chrono::seconds limit) {
    const std::scoped_lock lock(mutex_);
    time_limit_ = limit;
    last_moment_ = after(limit);
  }

  /// Throws if the run is over, after giving the news up to `grace` to arrive.
  void check(std::chrono::milliseconds grace = {}) {
    const std::scoped_lock lock(mutex_);
    const deadline until = after(grace);
    do attend(until);
    while (!ending_ && !expired(until));
    if (ending_) throw error(*ending_);
    throw_if_news_explains_a_fault();
  }

  /// Adds a check that is made every 50 ms, on any thread. It ends the run by throwing, or by
  /// returning a queue's error, which a failed completion may explain better.
  void also_watch(std::function<std::optional<error>()> check) {
    const std::scoped_lock lock(mutex_);
    extra_check_ = std::move(check);
  }

  /// Once the run has failed for another reason, what that check has still to say.
  std::optional<error> last_look() {
    const std::scoped_lock lock(mutex_);
    try {
      return extra_check_ && !ended_by_queue_event_ ? extra_check_() : std::nullopt;
    } catch (const error& problem) {
      return problem;
    }
  }

  [[nodiscard]] bool ended_by_queue_event() {
    const std::scoped_lock lock(mutex_);
    return ended_by_queue_event_;
  }

  /// Runs the caller's code, which may block on its output. The peer is told that this is no stall.
  void while_reporting(const std::function<void()>& report) {
    reporting_ = true;
    report();
    reporting_ = false;
  }

  wait_limit limit_for_one_step() {
    return {after(silence_limit_), [this] { check(); }};
  }

  /// Someone stopped either side, which is how an endless run is meant to end.
  bool interrupted() {
    const std::scoped_lock lock(mutex_);
    return stop_.stop_requested() || peer_interrupted_;
  }

 protected:
  explicit peer_monitor(std::stop_token stop) : stop_(std::move(stop)) {}

  /// The thread calls the virtual functions, so it must be the derived class's last member.
  std::jthread start_monitor() {
    return start_thread([this](const std::stop_token& done) {
      std::mutex only_for_waiting;
      std::unique_lock waiting(only_for_waiting);
      std::condition_variable_any alarm;
      while (!alarm.wait_for(waiting, done, wait_slice, [&] { return done.stop_requested(); })) {
        if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) attend({});
      }
    });
  }

  void attend(deadline until) {
    if (!ending_) {
      try {
        listen(until);
        throw_if_stopped(stop_);
        if (expired(last_moment_))
          throw_failure(
              fmt::format("the run has reached its time limit of {} s", time_limit_.count()));
        if (extra_check_) ending_ = extra_check_();
        ended_by_queue_event_ = ending_.has_value();
        speak();
      } catch (const error& problem) {
        ending_ = problem;
      } catch (const std::exception& problem) {
        ending_ = as_error(problem);
      }
    }
    if (ending_) shared_.stop = true;
  }

  std::stop_token stop_;
  loop_flags shared_;
  std::atomic<bool> reporting_ = false;

  std::mutex mutex_;  ///< Guards everything below, and the state of the derived class.
  std::chrono::seconds silence_limit_{default_timeout_s};
  std::chrono::seconds stall_limit_{default_timeout_s};
  std::optional<error> ending_;
  bool peer_interrupted_ = false;

 private:
  /// Takes in what has come, waiting until `until` for the first of it. Throws to end the run.
  virtual void listen(deadline until) = 0;
  virtual void speak() {}
  virtual void throw_if_news_explains_a_fault() const {}

  std::function<std::optional<error>()> extra_check_;
  bool ended_by_queue_event_ = false;
  std::chrono::seconds time_limit_{};
  deadline last_moment_ = deadline::max();
};

}  // namespace verbench::detail
