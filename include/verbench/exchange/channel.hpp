#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/os/wait.hpp>
#include <verbench/verbs/address.hpp>

namespace verbench {

/// A reliable, ordered stream of control bytes to one peer.
///
/// `send` takes all of the bytes. `receive` returns as soon as it has any, or 0 at the deadline.
/// Both throw `error` when the peer is gone, but `receive` first hands over what had arrived.
/// Calls come from more than one thread, never at once.
///
/// Optional members:
///   `name`, a string for the banner;
///   `local_address()`, an `ip_address` that steers the choice of device and GID;
///   `connects_queue_pairs`, true to have the measured queue pairs connected through rdma_cm.
template <class E>
concept control_exchange =
    requires(E& link, std::span<const std::byte> out, std::span<std::byte> in, deadline until) {
      link.send(out, until);
      { link.receive(in, until) } -> std::same_as<std::size_t>;
    };

namespace detail {

/// A type-erased exchange. Control is never timed, so virtual calls cost nothing that matters.
class channel {
 public:
  channel() = default;
  channel(const channel&) = delete;
  channel& operator=(const channel&) = delete;
  virtual ~channel() = default;

  virtual void send(std::span<const std::byte> bytes, deadline until) = 0;
  virtual std::size_t receive(std::span<std::byte> bytes, deadline until) = 0;
  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual std::optional<ip_address> local_address() const = 0;
  [[nodiscard]] virtual std::optional<ip_address> peer_address() const = 0;
};

/// Owns an exchange that is passed as an rvalue, and borrows any other.
template <control_exchange Exchange>
std::unique_ptr<channel> channel_over(Exchange&& link) {
  class adapter final : public channel {
   public:
    explicit adapter(Exchange&& wrapped) : link_(std::forward<Exchange>(wrapped)) {}
    void send(std::span<const std::byte> bytes, deadline until) override {
      link_.send(bytes, until);
    }
    std::size_t receive(std::span<std::byte> bytes, deadline until) override {
      return link_.receive(bytes, until);
    }
    [[nodiscard]] std::string_view name() const override {
      if constexpr (requires { link_.name; }) return link_.name;
      return "custom";
    }
    [[nodiscard]] std::optional<ip_address> local_address() const override {
      if constexpr (requires { link_.local_address(); }) return link_.local_address();
      return std::nullopt;
    }
    [[nodiscard]] std::optional<ip_address> peer_address() const override {
      if constexpr (requires { link_.peer_address(); }) return link_.peer_address();
      return std::nullopt;
    }

   private:
    Exchange link_;
  };
  return std::make_unique<adapter>(std::forward<Exchange>(link));
}

template <control_exchange Exchange>
std::unique_ptr<channel> channel_if(std::optional<Exchange> link) {
  return link ? channel_over(std::move(*link)) : nullptr;
}

/// How long a client keeps trying to reach a server that is not there yet.
inline constexpr std::chrono::seconds default_connect_timeout{10};

/// Calls `attempt(address, from, wait_limit)` on each of a host's addresses until one succeeds.
template <class Attempt>
auto connect_with_retries(const std::string& host, std::uint16_t port, const std::stop_token& stop,
                          const local_end& from, std::chrono::seconds timeout,
                          const std::string& remedy, Attempt attempt) {
  using namespace std::chrono_literals;
  const deadline give_up = after(timeout);
  const std::vector<socket_address> addresses = resolve_host(host, port, from);
  std::string reason;
  for (std::chrono::milliseconds pause = 1ms; !expired(give_up);
       pause = std::min(pause * 2, wait_slice)) {
    for (const socket_address& address : addresses) {
      // An address that never answers must leave time for the others.
      const deadline until = addresses.size() == 1 ? give_up : std::min(give_up, after(2500ms));
      try {
        return attempt(address, from, wait_limit{until, [&] { throw_if_stopped(stop); }});
      } catch (const shortage&) {
        throw;
      } catch (const error& problem) {
        if (reason.empty() || !expired(give_up)) reason = problem.cause();
      }
      throw_if_stopped(stop);
    }
    std::this_thread::sleep_for(pause);
  }
  throw_failure(fmt::format("no server answered at {} port {} in {} s: {}", to_printable(host),
                            port, timeout.count(), reason),
                remedy);
}

}  // namespace detail
}  // namespace verbench
