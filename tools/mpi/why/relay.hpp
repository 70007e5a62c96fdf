#pragma once
// Carries the control connections of the verbs runs over MPI.

#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <future>
#include <list>
#include <optional>
#include <span>
#include <thread>
#include <utility>

#include <verbench/exchange/in_process.hpp>
#include <verbench/exchange/mpi_mailbox.hpp>

#include "mpi/why/verbs_layer.hpp"

namespace verbench::tools::mpi::why {

/// Forwards one run's control socket to the other rank over MPI. An empty message means "closed".
class relay {
 public:
  relay(exchange::in_process socket, int peer, int tag)
      : socket_(std::move(socket)), mailbox_(MPI_COMM_WORLD, tag, nullptr), peer_(peer) {}

  [[nodiscard]] bool is_closed() const { return !socket_ && peer_closed_; }

  /// Forwards pending data in both directions.
  void forward() {
    while (const auto message = mailbox_.take(peer_, {})) {
      peer_closed_ = message->bytes.empty();
      if (!socket_) continue;
      if (peer_closed_ || !write(message->bytes)) close();
    }
    if (socket_ && !read()) close();
  }

  void flush(deadline until) { mailbox_.flush(until); }

 private:
  // `write` and `read` return false once the run has closed its end. The run reports its errors.

  bool write(std::span<const std::byte> bytes) {
    try {
      socket_->send(bytes, detail::after(std::chrono::seconds(2)));
      return true;
    } catch (const error&) {
      read();  // The run may have sent an error message before it closed.
      return false;
    }
  }

  bool read() {
    std::array<std::byte, 4096> bytes{};
    for (;;) {
      std::size_t count = 0;
      try {
        count = socket_->receive(bytes, {});
      } catch (const error&) {
        return false;
      }
      if (count == 0) return true;
      mailbox_.post(peer_, std::span(bytes).first(count));
    }
  }

  void close() {
    socket_.reset();
    mailbox_.post(peer_, {});
  }

  std::optional<exchange::in_process> socket_;
  detail::mpi_mailbox mailbox_;
  int peer_;
  bool peer_closed_ = false;
};

/// Runs `measure_verbs` between ranks 0 and 1 on a second thread. The calling thread relays the
/// control messages through MPI, so MPI can stay at MPI_THREAD_SINGLE.
inline verbs_result measure_verbs_through_mpi(const arguments& args, role side) {
  // Poll rarely, because a timed loop may share this core.
  constexpr std::chrono::milliseconds pause{2};
  std::list<relay> relays;
  std::list<exchange::in_process> run_ends;
  for (int run = 0; run < verbs_runs; ++run) {
    auto [relay_end, run_end] = exchange::in_process::pair();
    relays.emplace_back(std::move(relay_end), side == role::client ? 1 : 0, 1 + run);
    run_ends.push_back(std::move(run_end));
  }
  std::future<verbs_result> measured = std::async(std::launch::async, [&] {
    std::list<exchange::in_process> unused = std::move(run_ends);  // Closed even on an exception.
    return measure_verbs(args, side, [&] {
      auto channel = detail::channel_over(std::move(unused.front()));
      unused.pop_front();
      return channel;
    });
  });
  const auto forward_all = [&] { std::ranges::for_each(relays, &relay::forward); };
  while (measured.wait_for(pause) != std::future_status::ready) forward_all();

  const deadline until = detail::after(std::chrono::seconds(2));
  while (!std::ranges::all_of(relays, &relay::is_closed) && !detail::expired(until)) {
    forward_all();
    std::this_thread::sleep_for(pause);
  }
  for (relay& each : relays) each.flush(until);
  return measured.get();
}

}  // namespace verbench::tools::mpi::why
