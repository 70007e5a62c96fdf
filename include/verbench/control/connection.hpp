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

#include <verbench/control/framing.hpp>
#include <verbench/control/messages.hpp>
#include <verbench/control/peer_monitor.hpp>
#include <verbench/exchange/channel.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/os/wait.hpp>

namespace verbench::detail {

/// The conversation with another verbench. Heartbeats show that each side lives and gets on.
class control_connection final : public peer_monitor {
 public:
  /// Greetings have been swapped, and `parser` holds whatever was read from `link` since.
  control_connection(std::unique_ptr<channel> link, frame_parser parser, role side,
                     std::stop_token stop)
      : peer_monitor(std::move(stop)),
        link_(std::move(link)),
        parser_(std::move(parser)),
        side_(side) {}

  [[nodiscard]] role side() const { return side_; }
  [[nodiscard]] const channel& link() const { return *link_; }

  /// Call once, before any other thread asks.
  void learn_features(std::vector<std::string> theirs) { peer_features_ = std::move(theirs); }
  [[nodiscard]] bool peer_has(std::string_view feature) const {
    return std::ranges::find(peer_features_, feature) != peer_features_.end();
  }

  template <class Message>
  void send(const Message& message) {
    const std::scoped_lock lock(mutex_);
    attend({});
    transmit(frame_of(message));
  }

  template <class Message>
  Message expect(std::string_view awaited) {
    const std::scoped_lock lock(mutex_);
    const frame next = await(awaited);
    if (next.kind != Message::kind) {
      throw_if_probe_is_over();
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

  /// Whatever the peer sent for a probe that is now over is dropped.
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

  /// All of the peer's readings since the last call, as one, if they reach `number` by `until`.
  std::optional<message::reading> take_reading(std::uint64_t number, deadline until) {
    const std::scoped_lock lock(mutex_);
    const auto has_come = [&] { return reading_ && reading_->number >= number; };
    if (!has_come()) attend(until);
    if (has_come()) return std::exchange(reading_, std::nullopt);
    if (ending_) throw error(*ending_);
    return std::nullopt;
  }

  bool heard_within(std::chrono::milliseconds time) {
    const std::scoped_lock lock(mutex_);
    return !expired(peer_heard_ + time);
  }

  void barrier() { swap_with_peer(message::barrier{}, "the next step"); }

  /// Call once the tallies of a loop have been swapped, which is after both `sent_all`.
  void forget_counts() {
    const std::scoped_lock lock(mutex_);
    shared_.sent = loop_flags::unknown;
    shared_.peer_sent = loop_flags::unknown;
    announced_ = false;
  }

  /// Says goodbye, with the failure unless that is the peer's own, and waits a moment for the
  /// peer's goodbye.
  std::optional<message::bye> close(const message::bye& mine, const error* problem) {
    const std::scoped_lock lock(mutex_);
    transmit(frame_of(mine));
    if (problem != nullptr && !peer_ended_) {
      message::failed last_words = message::failed::of(*problem);
      last_words.interrupted = stop_.stop_requested();
      transmit(frame_of(last_words));
    }
    const deadline until =
        after(problem != nullptr ? std::chrono::milliseconds(300) : silence_limit_);
    try {
      while (!bye_ && !peer_ended_ && !expired(until)) listen(until);
    } catch (const error&) {
      return bye_;  // The run's own outcome stands.
    }
    return bye_;
  }

 private:
  static constexpr std::chrono::milliseconds heartbeat_period{250};
  static constexpr std::size_t max_unread = 8;

  [[nodiscard]] std::string_view peer() const { return name(other(side_)); }

  void throw_if_news_explains_a_fault() const override { throw_if_probe_is_over(); }

  void throw_if_probe_is_over() const {
    if (unread_.empty() || unread_.front().kind != message::probe_result::kind) return;
    if (const auto objection = wire::decode<message::probe_result>(unread_.front().body).objection)
      throw_failure(*objection);
  }

  /// The oldest unread frame, which stays unread.
  frame await(std::string_view awaited) {
    const deadline began = steady_now();
    for (attend({}); unread_.empty(); attend(after(wait_slice))) {
      if (ending_) throw error(*ending_);
      // A peer that is stuck in a loop knows better why, so it gets a second to say so.
      if (expired(std::max(began, peer_progressed_) + stall_limit_ + std::chrono::seconds(1))) {
        throw_failure(fmt::format("the {} made no progress for {} s while this side waited for {}",
                                  peer(), stall_limit_.count(), awaited),
                      "see its output, or raise --timeout");
      }
    }
    return unread_.front();
  }

  void listen(deadline until) override {
    std::array<std::byte, 4096> bytes{};
    std::size_t count = 0;
    do {
      count = receive(bytes, std::exchange(until, {}));
      if (count != 0) peer_heard_ = steady_now();
      parser_.feed(std::span(bytes).first(count));
      while (std::optional<frame> next = parser_.next()) take(std::move(*next));
    } while (count == bytes.size());
    if (expired(peer_heard_ + silence_limit_)) {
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
      if (shared_.peer_sent != loop_flags::unknown) return;  // A crew may be reading the parts.
      auto sent = wire::decode<message::sent_all>(next.body);
      shared_.peer_sent_by_thread = std::move(sent.by_thread);
      shared_.peer_sent = sent.count;
    } else if (next.kind == message::reading::kind) {
      auto latest = wire::decode<message::reading>(next.body);
      if (reading_) latest.take_in(reading_->counted);
      reading_ = std::move(latest);
    } else if (next.kind == message::bye::kind) {
      bye_ = wire::decode<message::bye>(next.body);
    } else if (next.kind == message::failed::kind) {
      const auto failed = wire::decode<message::failed>(next.body);
      peer_ended_ = true;
      peer_interrupted_ = failed.interrupted;
      throw failed.told_by(peer());
    } else if (unread_.size() < max_unread) {
      unread_.push_back(std::move(next));
    } else {
      wire::malformed();
    }
  }

  void speak() override {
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

  /// A write that fails says less than the next read will: the peer's last words may be waiting.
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
  deadline peer_heard_ = steady_now();
  deadline next_heartbeat_ = after(heartbeat_period);
  std::jthread monitor_ = start_monitor();
};

}  // namespace verbench::detail
