#include "remote/multiplexed_connection.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/control/messages.hpp>

namespace verbench::tools {
namespace {

using namespace std::chrono_literals;
using detail::after;
namespace wire = detail::wire;

// These message kinds start far above those of a run. A side that gives up sends the `failed`
// message of a run, which a benchmark that was started by mistake understands too.

template <std::uint8_t Kind>
struct empty_message {
  static constexpr std::uint8_t kind = Kind;
  static void fields(auto& /*m*/, auto visit) { visit(); }
};

using series_opens = empty_message<128>;
using run_ends = empty_message<129>;
using series_ends = empty_message<130>;

struct run_bytes {
  static constexpr std::uint8_t kind = 131;
  std::vector<std::byte> bytes;
  static void fields(auto& m, auto visit) { visit(m.bytes); }
};

/// The time to send a final message, or for the peer to notice that a run has failed.
constexpr auto brief_wait = 2s;

}  // namespace

class multiplexed_connection::run_channel final : public detail::channel {
 public:
  explicit run_channel(multiplexed_connection& parent) : parent_(parent) {}
  run_channel(const run_channel&) = delete;
  run_channel& operator=(const run_channel&) = delete;
  ~run_channel() override {
    // After a stop request, `close` tells the peer. `run_ends` would let it start another run.
    if (!parent_.stop_.stop_requested()) parent_.send(run_ends{}, after(brief_wait));
  }

  void send(std::span<const std::byte> bytes, deadline until) override {
    while (!bytes.empty()) {
      const auto part = bytes.first(std::min(bytes.size(), wire::max_items));
      parent_.send(run_bytes{{part.begin(), part.end()}}, until);
      bytes = bytes.subspan(part.size());
    }
  }

  std::size_t receive(std::span<std::byte> bytes, deadline until) override {
    std::deque<std::byte>& arrived = parent_.arrived_;
    while (arrived.empty()) {
      if (parent_.peer_left_run_ || parent_.peer_done_) throw_failure("it left this run");
      if (!parent_.receive_frame(until)) return 0;
    }
    const auto count = static_cast<std::ptrdiff_t>(std::min(bytes.size(), arrived.size()));
    std::copy_n(arrived.begin(), count, bytes.begin());
    arrived.erase(arrived.begin(), arrived.begin() + count);
    return static_cast<std::size_t>(count);
  }

  [[nodiscard]] std::string_view name() const override { return parent_.link_.channel->name(); }
  [[nodiscard]] std::optional<ip_address> local_address() const override {
    return parent_.link_.channel->local_address();
  }
  [[nodiscard]] std::optional<ip_address> peer_address() const override {
    return parent_.link_.channel->peer_address();
  }

 private:
  multiplexed_connection& parent_;
};

multiplexed_connection::multiplexed_connection(control_link link, role side, const options& opts)
    : link_(std::move(link)),
      peer_(name(detail::other(side))),
      stop_(opts.stop),
      timeout_(opts.timeout_s.value_or(detail::default_timeout_s)) {
  try {
    if (side == role::client) send(series_opens{}, after(timeout_));
    await(timeout_, [&] { return peer_opened_; });
    if (side == role::server) send(series_opens{}, after(timeout_));
  } catch (const error& problem) {
    // A benchmark that connected by mistake gets the error that any server would send.
    const error mistake(failure::bad_usage, "this is verbench tune, and not a benchmark",
                        "run the same program on both sides");
    close(problem.kind() == failure::bad_usage ? &mistake : &problem);
    throw;
  }
}

std::unique_ptr<detail::channel> multiplexed_connection::begin_run() {
  return std::make_unique<run_channel>(*this);
}

void multiplexed_connection::end_run(const error* problem) {
  try {
    await(problem != nullptr ? std::min<std::chrono::seconds>(timeout_, brief_wait) : timeout_,
          [&] {
            arrived_.clear();
            return peer_left_run_;
          });
  } catch (const error&) {
    // If the peer is only silent, the run's own error is better: the run waited longer.
    if (problem != nullptr && !failure_ && !stop_.stop_requested()) throw error(*problem);
    throw;
  }
  peer_left_run_ = false;
}

std::size_t multiplexed_connection::serve(
    const std::function<void(std::unique_ptr<detail::channel>)>& serve_one,
    const std::function<void()>& before_run) {
  std::size_t served = 0;
  try {
    for (; await_run(); ++served) {
      before_run();
      std::optional<error> problem;
      try {
        serve_one(begin_run());
      } catch (const error& of_the_run) {
        problem = of_the_run;
      }
      end_run(problem ? &*problem : nullptr);
    }
  } catch (const error& problem) {
    close(&problem);
    throw;
  }
  return served;
}

bool multiplexed_connection::await_run() {
  await(timeout_, [&] { return peer_done_ || peer_left_run_ || !arrived_.empty(); });
  return !peer_done_;
}

void multiplexed_connection::close(const error* problem) {
  if (problem == nullptr) {
    send(series_ends{}, after(brief_wait));
  } else {
    send(detail::message::failed::of(*problem), after(brief_wait));
  }
}

/// Ignores a failed write, because the next read may return the peer's reason for closing.
template <class Message>
void multiplexed_connection::send(const Message& message, deadline until) {
  try {
    if (writable_) link_.channel->send(detail::frame_of(message), until);
  } catch (const error&) {
    writable_ = false;
  }
}

bool multiplexed_connection::receive_frame(deadline until) {
  if (failure_) throw error(*failure_);
  try {
    std::optional<detail::frame> next;
    while (!(next = link_.unread.next())) {
      if (!read_more(until)) return false;
    }
    handle(*next);
    return true;
  } catch (const error& problem) {
    failure_ = problem;
    throw;
  }
}

bool multiplexed_connection::read_more(deadline until) {
  std::array<std::byte, 4096> bytes{};
  try {
    const std::size_t count = link_.channel->receive(bytes, until);
    link_.unread.feed(std::span(bytes).first(count));
    return count != 0;
  } catch (const error& problem) {
    throw_failure(fmt::format("the {} went away: {}", peer_, problem.cause()),
                  "see whether it crashed or was killed");
  }
}

void multiplexed_connection::handle(const detail::frame& next) {
  if (next.kind == series_opens::kind) {
    peer_opened_ = true;
  } else if (next.kind == detail::message::failed::kind) {
    throw wire::decode<detail::message::failed>(next.body).as_error_from(peer_);
  } else if (!peer_opened_) {
    throw_usage(fmt::format("the {} is a benchmark, and not verbench tune", peer_),
                "run verbench tune on both sides");
  } else if (next.kind == run_bytes::kind) {
    const std::vector<std::byte> bytes = wire::decode<run_bytes>(next.body).bytes;
    arrived_.insert(arrived_.end(), bytes.begin(), bytes.end());
  } else if (next.kind == run_ends::kind) {
    peer_left_run_ = true;
  } else if (next.kind == series_ends::kind) {
    peer_done_ = true;
  } else {
    wire::malformed();
  }
}

void multiplexed_connection::await(std::chrono::seconds limit,
                                   const std::function<bool()>& condition) {
  const deadline until = after(limit);
  detail::throw_if_stopped(stop_);
  while (!condition()) {
    if (detail::expired(until)) {
      throw_failure(fmt::format("the {} has been silent for {} s", peer_, limit.count()),
                    "its host may be down, frozen or cut off");
    }
    receive_frame(after(detail::wait_slice));
    detail::throw_if_stopped(stop_);
  }
}

}  // namespace verbench::tools
