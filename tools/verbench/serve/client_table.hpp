#pragma once
// Shares the server's NICs, memory, QPs and cores among its clients.

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/config/run_group.hpp>
#include <verbench/os/wait.hpp>

#include "rails/core_counts.hpp"
#include "rails/pairing.hpp"
#include "serve/arguments.hpp"

namespace verbench::tools::serving {

inline double seconds_since(deadline then) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - then).count();
}

/// What each client that is being served holds.
class client_table {
 public:
  class share;

  /// `args` must outlive this object.
  explicit client_table(const arguments& args) : args_(args) {}

 private:
  struct entry {
    std::string activity;
    bool holds_every_port = false;
    deadline started_at = detail::steady_now();
    std::set<std::string> ports{};
    std::uint64_t bytes = 0;
    std::uint64_t queue_pairs = 0;
    std::vector<std::uint32_t> cores{};
    bool last_row_done = false;
  };

  /// Completes "the server is busy with". Empty if nothing is in the way.
  using obstacle = std::function<std::optional<std::string>()>;

  /// Throws `rejection` unless the obstacle goes away soon.
  void await_room(std::unique_lock<std::mutex>& lock, const obstacle& in_the_way,
                  const std::string& remedy = "try again later") {
    const deadline began = detail::steady_now();
    while (const std::optional<std::string> reason = in_the_way()) {
      // A client that has its result may connect again before its run's memory has been freed here.
      const bool one_is_ending = std::ranges::any_of(clients_, &entry::last_row_done);
      const deadline until = began + std::chrono::milliseconds(one_is_ending ? 5000 : 300);
      if (detail::expired(until)) {
        throw detail::rejection(
            {failure::run_failed, fmt::format("{} with {}", busy_server, *reason), remedy});
      }
      one_left_.wait_until(lock, until);
    }
  }

  [[nodiscard]] std::optional<std::string> client_that(
      const std::function<bool(const entry&)>& is_in_the_way) const {
    const auto found = std::ranges::find_if(clients_, is_in_the_way);
    if (found == clients_.end()) return std::nullopt;
    return fmt::format("{}{}{}, begun {:.0f} s ago", found->activity,
                       found->ports.empty() ? "" : " on ", fmt::join(found->ports, " and "),
                       seconds_since(found->started_at));
  }

  [[nodiscard]] std::uint64_t total(std::uint64_t entry::* amount) const {
    std::uint64_t sum = 0;
    for (const entry& each : clients_) sum += each.*amount;
    return sum;
  }

  const arguments& args_;
  std::mutex mutex_;
  std::condition_variable one_left_;
  std::list<entry> clients_;
  core_counts cores_;
};

/// One client's place in the table. It keeps its ports until it is destroyed, and its memory, QPs
/// and cores until its next run. Whatever it cannot get throws `rejection`.
class client_table::share final : public detail::run_group {
 public:
  share(client_table& table, std::string activity, bool needs_every_port) : table_(table) {
    std::unique_lock lock(table_.mutex_);
    table_.await_room(lock, [&]() -> std::optional<std::string> {
      const std::size_t count = table_.clients_.size();
      if (count >= table_.args_.max_clients)
        return fmt::format("as many clients as its --max-clients allows, which is {}", count);
      return table_.client_that([&](const entry& other) {
        return needs_every_port && (other.holds_every_port || !other.ports.empty());
      });
    });
    own_ = table_.clients_.insert(table_.clients_.end(), {std::move(activity), needs_every_port});
  }

  share(const share&) = delete;
  share& operator=(const share&) = delete;

  ~share() override {
    const std::scoped_lock lock(table_.mutex_);
    table_.cores_.release(own_->cores);
    table_.clients_.erase(own_);
    table_.one_left_.notify_all();
  }

  [[nodiscard]] const std::string& activity() const { return own_->activity; }
  [[nodiscard]] deadline started_at() const { return own_->started_at; }

  /// Other clients wait longer for a run that is about to end.
  void set_last_row_done(bool done) {
    const std::scoped_lock lock(table_.mutex_);
    own_->last_row_done = done;
  }

  void take_port(const host& nic) override {
    const std::string port = nic_name(nic);
    std::unique_lock lock(table_.mutex_);
    table_.await_room(lock, [&] {
      return table_.client_that([&](const entry& other) {
        return &other != &*own_ && (other.holds_every_port || other.ports.contains(port));
      });
    });
    own_->ports.insert(port);
  }

  /// Threads that are not pinned are left to the scheduler.
  std::vector<std::uint32_t> take_cores(role side, std::span<const std::uint32_t> usable,
                                        std::uint32_t threads, bool must_pin) override {
    const std::scoped_lock lock(table_.mutex_);
    table_.cores_.release(own_->cores);
    own_->cores = table_.cores_.take(side, usable, must_pin ? threads : 0);
    return own_->cores;
  }

  void take_memory(std::uint64_t bytes, std::uint32_t queue_pairs) override {
    const arguments& limits = table_.args_;
    std::unique_lock lock(table_.mutex_);
    own_->bytes = own_->queue_pairs = 0;
    const auto lack = [&]() -> std::optional<std::string> {
      const std::uint64_t max_bytes = limits.own.max_memory.value_or(detail::default_server_memory);
      if (const std::uint64_t used = table_.total(&entry::bytes); used + bytes > max_bytes) {
        return fmt::format("runs that have {} bytes, so {} more would pass its --max-memory of {}",
                           used, bytes, max_bytes);
      }
      const std::uint64_t used = table_.total(&entry::queue_pairs);
      if (used + queue_pairs <= limits.max_queue_pairs) return std::nullopt;
      return fmt::format("runs that have {} queue pairs, so {} more would pass its --max-qps of {}",
                         used, queue_pairs, limits.max_queue_pairs);
    };
    table_.await_room(lock, lack, "try again later, use fewer NICs at once, or raise that limit");
    own_->bytes = bytes;
    own_->queue_pairs = queue_pairs;
  }

 private:
  client_table& table_;
  std::list<entry>::iterator own_;
};

}  // namespace verbench::tools::serving
