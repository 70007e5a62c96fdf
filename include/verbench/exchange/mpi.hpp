#pragma once
// Control over MPI. verbench.hpp leaves this out, so that nothing else needs MPI.

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/exchange/mpi_mailbox.hpp>

namespace verbench::exchange {

/// Control between two ranks of a communicator, each of which makes one for each run and destroys
/// it before MPI_Finalize. MPI must have been started with MPI_THREAD_SERIALIZED or more.
class mpi {
 public:
  static constexpr std::string_view name = "mpi";
  static constexpr int usual_tag = 18515;

  /// Nothing else may use `tag` between these two ranks meanwhile. If other threads call MPI during
  /// the run, either start it with MPI_THREAD_MULTIPLE, or give the mutex that they hold to do so.
  mpi(MPI_Comm ranks, int peer, int tag = usual_tag, std::mutex* turn = nullptr)
      : mail_(std::make_unique<detail::mpi_mailbox>(ranks, tag, turn)), peer_(peer) {
    mail_->require_threads();
  }
  mpi(mpi&&) noexcept = default;
  mpi& operator=(mpi&&) = delete;

  /// An empty message closes each direction. Whatever comes before the peer's is dropped, so that
  /// the tag is clean for the next run.
  ~mpi() {
    if (!mail_) return;
    const deadline until = detail::after(std::chrono::seconds(2));
    try {
      mail_->post(peer_, {});
      while (!peer_closed_ && !detail::expired(until)) hear(until);
      mail_->flush(until);
    } catch (const std::exception&) {
      return;  // The run's own outcome stands.
    }
  }

  void send(std::span<const std::byte> bytes, deadline /*until*/) {
    if (!bytes.empty()) mail_->post(peer_, bytes);
  }

  std::size_t receive(std::span<std::byte> bytes, deadline until) {
    if (unread_.empty() && !peer_closed_) hear(until);
    if (peer_closed_) throw_failure(fmt::format("rank {} left the run", peer_));
    const auto count = static_cast<std::ptrdiff_t>(std::min(bytes.size(), unread_.size()));
    std::copy_n(unread_.begin(), count, bytes.begin());
    unread_.erase(unread_.begin(), unread_.begin() + count);
    return static_cast<std::size_t>(count);
  }

 private:
  void hear(deadline until) {
    std::optional<detail::mpi_mailbox::letter> next = mail_->take(peer_, until);
    if (!next) return;
    unread_ = std::move(next->bytes);
    peer_closed_ = unread_.empty();
  }

  std::unique_ptr<detail::mpi_mailbox> mail_;
  int peer_;
  std::vector<std::byte> unread_;
  bool peer_closed_ = false;
};

}  // namespace verbench::exchange
