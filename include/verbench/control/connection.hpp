#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/control/codec.hpp>
#include <verbench/control/messages.hpp>
#include <verbench/control/peer_monitor.hpp>
#include <verbench/exchange/channel.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/os/wait.hpp>

namespace verbench::detail {

/// The control connection to another verbench. Heartbeats tell each side that the other is alive,
/// and whether it makes progress.
class control_connection final : public peer_monitor {
 public:
  /// Call this after the hellos. `parser` holds any bytes that were read from `link` since then.
  control_connection(std::unique_ptr<channel> link, frame_parser parser, role side,
                     std::stop_token stop)
      : peer_monitor(std::move(stop)),
        link_(std::move(link)),
        parser_(std::move(parser)),
        side_(side) {}

  [[nodiscard]] role side() const { return side_; }
  [[nodiscard]] const channel& link() const { return *link_; }

  /// Call this once, before any other thread calls `peer_has`.
  void learn_features(std::vector<std::string> theirs) { peer_features_ = std::move(theirs); }
  [[nodiscard]] bool peer_has(std::string_view feature) const {
    return std::ranges::find(peer_features_, feature) != peer_features_.end();
  }

  template <class Message>
  void send(const Message& message) {
    const std::scoped_lock lock(mutex_);
    poll({});
    transmit(frame_of(message));
  }

  template <class Message>
  Message expect(std::string_view awaited) {
    const std::scoped_lock lock(mutex_);
    const frame next = await(awaited);
    if (next.kind != Message::kind) {
      throw_if_peer_failed();
      throw_failure(fmt::format("the {} sent something other than {}", peer(), awaited));
    }
    unread_.pop_front();
    return wire::decode<Message>(next.body);
  }

  /// The client writes first, so two large messages cannot block each other.
  template <class Message>
  Message swap_with_peer(const Message& mine, std::string_view awaited) {
    if (side_ == role::client) send(mine);
    auto theirs = expect<Message>(awaited);
    if (side_ == role::server) send(mine);
    return theirs;
  }

  /// Discards any other message that the peer sent during the probe.
  message::probe_result swap_probe_results(const message::probe_result& mine) {
    send(mine);
    for (;;) {
      const std::scoped_lock lock(mutex_);
      const frame next = await("the outcome of a probe");
      unread_.pop_front();
      if (next.kind == message::probe_result::kind)
        return wire::decode<message::probe_result>(next.body);
    }
  }

  /// Returns the peer's readings since the last call, merged into one, if reading `number` has
  /// arrived by `until`.
  std::optional<message::reading> take_reading(std::uint64_t number, deadline until) {
    const std::scoped_lock lock(mutex_);
    const auto has_come = [&] { return reading_ && reading_->number >= number; };
    if (!has_come()) poll(until);
    if (has_come()) return std::exchange(reading_, std::nullopt);
    if (failure_) throw error(*failure_);
    return std::nullopt;
  }

  bool received_within(std::chrono::milliseconds time) {
    const std::scoped_lock lock(mutex_);
    return !expired(last_received_ + time);
  }

  /// The side that `leaves_first` answers the other, which leaves when that answer arrives.
  void barrier(role leaves_first = role::server) {
    if (side_ != leaves_first) send(message::barrier{});
    expect<message::barrier>("the next step");
    if (side_ == leaves_first) send(message::barrier{});
  }

  /// Call this after the two sides have swapped a loop's counts. Both `sent_all` have come by then.
  void forget_counts() {
    const std::scoped_lock lock(mutex_);
    shared_.sent = loop_flags::unknown;
    shared_.peer_sent = loop_flags::unknown;
    announced_ = false;
  }

  /// Sends `bye`, and `problem` unless it came from the peer. Then waits for the peer's `bye`.
  std::optional<message::bye> close(const message::bye& mine, const error* problem) {
    const std::scoped_lock lock(mutex_);
    transmit(frame_of(mine));
    if (problem != nullptr && !peer_ended_) {
      message::failed failure_message = message::failed::of(*problem);
      failure_message.interrupted = stop_.stop_requested();
      transmit(frame_of(failure_message));
    }
    const deadline until =
        after(problem != nullptr ? std::chrono::milliseconds(300) : silence_limit_);
    try {
      while (!bye_ && !peer_ended_ && !expired(until)) receive_from_peer(until);
    } catch (const error&) {
      return bye_;  // A failure to close does not change the run's result.
    }
    return bye_;
  }

 private:
  static constexpr std::chrono::milliseconds heartbeat_period{250};
  static constexpr std::size_t max_unread = 8;

  [[nodiscard]] std::string_view peer() const { return name(other(side_)); }

  /// Throws if the peer has ended a path probe with a problem.
  void throw_if_peer_failed() const override {
    if (unread_.empty() || unread_.front().kind != message::probe_result::kind) return;
    if (const auto problem = wire::decode<message::probe_result>(unread_.front().body).problem)
      throw_failure(*problem);
  }

  /// Returns the oldest unread frame, and leaves it in the queue.
  frame await(std::string_view awaited) {
    const deadline began = steady_now();
    for (poll({}); unread_.empty(); poll(after(wait_slice))) {
      if (failure_) throw error(*failure_);
      // A peer whose loop has stalled knows more about the cause, so give it a second to report.
      if (expired(std::max(began, peer_progressed_) + stall_limit_ + std::chrono::seconds(1))) {
        throw_failure(fmt::format("the {} made no progress for {} s while this side waited for {}",
                                  peer(), stall_limit_.count(), awaited),
                      "see its output, or raise `timeout_s`");
      }
    }
    return unread_.front();
  }

  void receive_from_peer(deadline until) override {
    std::array<std::byte, 4096> bytes{};
    std::size_t count = 0;
    do {
      count = receive(bytes, std::exchange(until, {}));
      if (count != 0) last_received_ = steady_now();
      parser_.feed(std::span(bytes).first(count));
      while (std::optional<frame> next = parser_.next()) take(std::move(*next));
    } while (count == bytes.size());
    if (expired(last_received_ + silence_limit_)) {
      peer_ended_ = true;
      throw_failure(fmt::format("the {} has been silent for {} s", peer(), silence_limit_.count()),
                    "its host may be down, frozen or cut off");
    }
  }

  std::size_t receive(std::span<std::byte> bytes, deadline until) {
    try {
      return link_->receive(bytes, until);
    } catch (const error& problem) {
      peer_ended_ = true;
      throw_failure(fmt::format("the {} went away: {}", peer(), problem.cause()),
                    "see whether it crashed or was killed");
    }
  }

  void take(frame next) {
    if (next.kind == message::heartbeat::kind) {
      const std::uint64_t progress = wire::decode<message::heartbeat>(next.body).progress;
      if (std::exchange(peer_progress_, progress) != progress) peer_progressed_ = steady_now();
    } else if (next.kind == message::sent_all::kind) {
      if (shared_.peer_sent != loop_flags::unknown) return;  // Threads may be reading it.
      auto sent = wire::decode<message::sent_all>(next.body);
      shared_.peer_sent_by_thread = std::move(sent.by_thread);
      shared_.peer_sent = sent.count;
    } else if (next.kind == message::reading::kind) {
      auto latest = wire::decode<message::reading>(next.body);
      if (reading_) latest.merge(reading_->counted);
      reading_ = std::move(latest);
    } else if (next.kind == message::bye::kind) {
      bye_ = wire::decode<message::bye>(next.body);
    } else if (next.kind == message::failed::kind) {
      const auto failed = wire::decode<message::failed>(next.body);
      peer_ended_ = true;
      peer_interrupted_ = failed.interrupted;
      throw failed.as_error_from(peer());
    } else if (unread_.size() < max_unread) {
      unread_.push_back(std::move(next));
    } else {
      wire::malformed();
    }
  }

  void send_updates() override {
    if (const std::uint64_t sent = shared_.sent; sent != loop_flags::unknown && !announced_) {
      announced_ = true;
      transmit(frame_of(message::sent_all{sent, shared_.sent_by_thread}));
    }
    if (expired(next_heartbeat_)) {
      next_heartbeat_ = after(heartbeat_period);
      if (reporting_) ++beats_while_reporting_;
      transmit(frame_of(message::heartbeat{shared_.progress + beats_while_reporting_}));
    }
  }

  /// Ignores a failed write, because the next read may return the peer's reason for closing.
  void transmit(std::span<const std::byte> bytes) {
    if (!writable_) return;
    try {
      link_->send(bytes, after(silence_limit_));
    } catch (const error&) {
      writable_ = false;
    }
  }

  std::unique_ptr<channel> link_;
  frame_parser parser_;
  role side_;
  std::deque<frame> unread_;
  std::vector<std::string> peer_features_;
  std::optional<message::reading> reading_;
  std::optional<message::bye> bye_;
  bool peer_ended_ = false;
  bool writable_ = true;
  bool announced_ = false;
  std::uint64_t beats_while_reporting_ = 0;
  std::uint64_t peer_progress_ = 0;
  deadline peer_progressed_;
  deadline last_received_ = steady_now();
  deadline next_heartbeat_ = after(heartbeat_period);
  std::jthread monitor_ = start_monitor();
};

}  // namespace verbench::detail
