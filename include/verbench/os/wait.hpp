#pragma once
// File descriptors, threads, and waits with deadlines.

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <initializer_list>
#include <stop_token>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <verbench/error.hpp>

namespace verbench {

using deadline = std::chrono::steady_clock::time_point;

namespace detail {

/// No wait sleeps longer than this before it checks for a reason to give up.
inline constexpr std::chrono::milliseconds wait_slice{50};

inline deadline steady_now() { return std::chrono::steady_clock::now(); }
inline deadline after(std::chrono::nanoseconds delay) { return steady_now() + delay; }

inline bool expired(deadline when) { return steady_now() >= when; }

inline void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw_failure("interrupted");
}

/// How long a wait in several steps may last, and a check that throws to end it sooner.
struct wait_limit {
  deadline until;
  std::function<void()> check;

  [[nodiscard]] deadline next_slice() const {
    check();
    return std::min(until, after(wait_slice));
  }
};

template <class Work>
std::jthread start_thread(Work work) try {
  return std::jthread(std::move(work));
} catch (const std::system_error&) {
  throw shortage_of_tasks("thread");
}

class descriptor {
 public:
  explicit descriptor(int fd = -1) noexcept : fd_(fd) {}
  descriptor(descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  descriptor& operator=(descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~descriptor() {
    if (fd_ >= 0) ::close(fd_);
  }

  [[nodiscard]] int get() const noexcept { return fd_; }
  explicit operator bool() const noexcept { return fd_ >= 0; }

 private:
  int fd_;
};

inline void make_nonblocking(int fd) {
  if (::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) | O_NONBLOCK) != 0) {
    fail_to("make a descriptor non-blocking");
  }
}

/// Whether any of `fds` became ready for `events` in time. Negative ones are skipped.
inline bool wait_for(std::initializer_list<int> fds, short events, deadline until) {
  std::vector<pollfd> watched;
  for (const int fd : fds) watched.push_back({.fd = fd, .events = events, .revents = 0});
  for (;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(
        std::max(until - std::chrono::steady_clock::now(), deadline::duration::zero()));
    const int ready = ::poll(watched.data(), watched.size(), static_cast<int>(left.count()));
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) fail_to("wait on a descriptor");
  }
}

}  // namespace detail
}  // namespace verbench
