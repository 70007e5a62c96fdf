#include "remote/multiplexed_connection.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/control/messages.hpp>

namespace verbench::tools::tuning {
namespace {

using namespace std::chrono_literals;
using detail::after;
namespace wire = detail::wire;

// The kinds start well above those of a run. A side that gives up sends a run's `failed`, which a
// benchmark that was started by mistake understands too.

template <std::uint8_t Kind>
struct mark {
  static constexpr std::uint8_t kind = Kind;
  static void fields(auto& /*m*/, auto visit) { visit(); }
};

using series_opens = mark<128>;
using run_ends = mark<129>;
using series_ends = mark<130>;

struct run_bytes {
  static constexpr std::uint8_t kind = 131;
  std::vector<std::byte> bytes;
  static void fields(auto& m, auto visit) { visit(m.bytes); }
};

/// For last words, and for a peer that has only to notice that a run has failed.
constexpr auto brief_wait = 2s;

}  // namespace

class series::leg final : public detail::channel {
 public:
  explicit leg(series& whole) : whole_(whole) {}
  leg(const leg&) = delete;
  leg& operator=(const leg&) = delete;
  ~leg() override {
    // After a stop request the peer is to hear that, and not go on to another run.
    if (!whole_.stop_.stop_requested()) whole_.send(run_ends{}, after(brief_wait));
  }

  void send(std::span<const std::byte> bytes, deadline until) override {
    while (!bytes.empty()) {
      const auto part = bytes.first(std::min(bytes.size(), wire::max_items));
      whole_.send(run_bytes{{part.begin(), part.end()}}, until);
      bytes = bytes.subspan(part.size());
    }
  }

  std::size_t receive(std::span<std::byte> bytes, deadline until) override {
    std::deque<std::byte>& arrived = whole_.arrived_;
    while (arrived.empty()) {
      if (whole_.peer_left_run_ || whole_.peer_done_) throw_failure("it left this run");
      if (!whole_.listen(until)) return 0;
    }
    const auto count = static_cast<std::ptrdiff_t>(std::min(bytes.size(), arrived.size()));
    std::copy_n(arrived.begin(), count, bytes.begin());
    arrived.erase(arrived.begin(), arrived.begin() + count);
    return static_cast<std::size_t>(count);
  }

  [[nodiscard]] std::string_view name() const override { return whole_.line_.link->name(); }
  [[nodiscard]] std::optional<ip_address> local_address() const override {
    return whole_.line_.link->local_address();
  }
  [[nodiscard]] std::optional<ip_address> peer_address() const override {
    return whole_.line_.link->peer_address();
  }

 private:
  series& whole_;
};

series::series(open_line line, role side, const options& given)
    : line_(std::move(line)),
      peer_(name(detail::other(side))),
      stop_(given.stop),
      timeout_(given.timeout_s.value_or(detail::default_timeout_s)) {
  try {
    if (side == role::client) send(series_opens{}, after(timeout_));
    await(timeout_, [&] { return peer_joined_; });
    if (side == role::server) send(series_opens{}, after(timeout_));
  } catch (const error& problem) {
    // A benchmark client hears of its mistake as it would from any server.
    const error mistake(failure::bad_usage, "this is verbench tune, and not a benchmark",
                        "run the same program on both sides");
    close(problem.kind() == failure::bad_usage ? &mistake : &problem);
    throw;
  }
}

std::unique_ptr<detail::channel> series::begin_run() { return std::make_unique<leg>(*this); }

void series::end_run(const error* problem) {
  try {
    await(problem != nullptr ? std::min<std::chrono::seconds>(timeout_, brief_wait) : timeout_,
          [&] {
            arrived_.clear();
            return peer_left_run_;
          });
  } catch (const error&) {
    // The run has waited longer for a silent peer, and its account is the true one.
    if (problem != nullptr && !ending_ && !stop_.stop_requested()) throw error(*problem);
    throw;
  }
  peer_left_run_ = false;
}

bool series::await_run() {
  await(timeout_, [&] { return peer_done_ || peer_left_run_ || !arrived_.empty(); });
  return !peer_done_;
}

void series::close(const error* problem) {
  if (problem == nullptr) {
    send(series_ends{}, after(brief_wait));
  } else {
    send(detail::message::failed::of(*problem), after(brief_wait));
  }
}

/// A write that fails says less than the next read will: the peer's last words may be waiting.
template <class Message>
void series::send(const Message& message, deadline until) {
  try {
    if (writable_) line_.link->send(detail::frame_of(message), until);
  } catch (const error&) {
    writable_ = false;
  }
}

bool series::listen(deadline until) {
  if (ending_) throw error(*ending_);
  try {
    std::optional<detail::frame> next;
    while (!(next = line_.unread.next())) {
      if (!read_more(until)) return false;
    }
    take(*next);
    return true;
  } catch (const error& problem) {
    ending_ = problem;
    throw;
  }
}

bool series::read_more(deadline until) {
  std::array<std::byte, 4096> bytes{};
  try {
    const std::size_t count = line_.link->receive(bytes, until);
    line_.unread.feed(std::span(bytes).first(count));
    return count != 0;
  } catch (const error& problem) {
    throw_failure(fmt::format("the {} went away: {}", peer_, problem.cause()),
                  "see whether it crashed or was killed");
  }
}

void series::take(const detail::frame& next) {
  if (next.kind == series_opens::kind) {
    peer_joined_ = true;
  } else if (next.kind == detail::message::failed::kind) {
    throw wire::decode<detail::message::failed>(next.body).told_by(peer_);
  } else if (!peer_joined_) {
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

void series::await(std::chrono::seconds limit, const std::function<bool()>& holds) {
  const deadline until = after(limit);
  detail::throw_if_stopped(stop_);
  while (!holds()) {
    if (detail::expired(until)) {
      throw_failure(fmt::format("the {} has been silent for {} s", peer_, limit.count()),
                    "its host may be down, frozen or cut off");
    }
    listen(after(detail::wait_slice));
    detail::throw_if_stopped(stop_);
  }
}

}  // namespace verbench::tools::tuning
