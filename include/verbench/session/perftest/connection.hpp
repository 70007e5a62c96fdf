#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include <verbench/control/peer_monitor.hpp>
#include <verbench/exchange/channel.hpp>
#include <verbench/session/perftest/messages.hpp>

namespace verbench::detail::perftest {

/// The control connection to stock perftest, which sends no heartbeats and no error messages. The
/// only sign of its failure is that the connection closes.
class connection final : public peer_monitor {
 public:
  connection(std::unique_ptr<channel> link, role side, std::stop_token stop)
      : peer_monitor(std::move(stop)), link_(std::move(link)), side_(side) {}

  [[nodiscard]] const channel& link() const { return *link_; }

  /// perftest treats a short read as a failure, so each message is written in one piece.
  void write(std::span<const std::byte> message) {
    const std::scoped_lock lock(mutex_);
    try {
      link_->send(message, after(silence_limit_));
    } catch (const error& problem) {
      throw gone(problem.cause());
    }
  }

  /// `no_deadline` is for waiting on a peer that is running its test.
  wire::bytes read(std::size_t count, std::string_view awaited, bool no_deadline = false) {
    const std::scoped_lock lock(mutex_);
    const deadline until = after(stall_limit_);
    while (unread_.size() < count) {
      if (failure_) throw error(*failure_);
      throw_if_peer_failed();
      if (!no_deadline && expired(until)) {
        throw_failure(
            fmt::format("the perftest {} did not send {} in {} s", name(other(side_)), awaited,
                        stall_limit_.count()),
            "check that both command lines agree; over UC and UD it also waits for lost messages");
      }
      poll(after(wait_slice));
    }
    const auto end = unread_.begin() + static_cast<std::ptrdiff_t>(count);
    wire::bytes message(unread_.begin(), end);
    unread_.erase(unread_.begin(), end);
    return message;
  }

  std::size_t unread() {
    const std::scoped_lock lock(mutex_);
    return unread_.size();
  }

  /// Every step is a swap, in which the client writes first.
  wire::bytes swap_with_peer(std::span<const std::byte> mine, std::string_view awaited,
                             bool no_deadline = false) {
    if (side_ == role::client) write(mine);
    wire::bytes theirs = read(mine.size(), awaited, no_deadline);
    if (side_ == role::server) write(mine);
    return theirs;
  }

  /// perftest may still write or wait for an acknowledgement, and fails if we close first.
  void await_close(std::chrono::milliseconds limit) {
    const std::scoped_lock lock(mutex_);
    for (const deadline until = after(limit); !closed_ && !failure_ && !expired(until);)
      poll(std::min(until, after(wait_slice)));
  }

 private:
  /// perftest closes as soon as it finishes, when our last completions may still be in flight.
  static constexpr std::chrono::milliseconds time_to_drain{500};
  static constexpr std::size_t max_unread = 4096;

  [[nodiscard]] error gone(const std::string& reason) const {
    return {failure::run_failed,
            fmt::format("the perftest {} went away: {}", name(other(side_)), reason),
            "see its output, and check that both command lines agree and that its host is up"};
  }

  void receive_from_peer(deadline until) override {
    if (closed_) {
      if (expired(closed_at_ + time_to_drain)) throw error(*closed_);
      return std::this_thread::sleep_until(until);
    }
    std::array<std::byte, 512> bytes{};
    try {
      const std::span fresh = std::span(bytes).first(link_->receive(bytes, until));
      unread_.insert(unread_.end(), fresh.begin(), fresh.end());
    } catch (const error& problem) {
      closed_ = gone(problem.cause());
      closed_at_ = steady_now();
      peer_interrupted_ = true;  // perftest's --run_infinitely ends only by a kill.
    }
    if (unread_.size() > max_unread) throw_unexpected("its next message");
  }

  void throw_if_peer_failed() const override {
    if (closed_) throw error(*closed_);
  }

  std::unique_ptr<channel> link_;
  role side_;
  wire::bytes unread_;
  std::optional<error> closed_;
  deadline closed_at_;
  std::jthread monitor_ = start_monitor();
};

}  // namespace verbench::detail::perftest
