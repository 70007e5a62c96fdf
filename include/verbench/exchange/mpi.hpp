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

/// Control between two ranks of a communicator. Each rank makes one object for each run, and
/// destroys it before MPI_Finalize. MPI needs at least MPI_THREAD_SERIALIZED.
class mpi {
 public:
  static constexpr std::string_view name = "mpi";
  static constexpr int usual_tag = 18515;

  /// Nothing else may use `tag` between these two ranks during the run. If other threads call MPI,
  /// either use MPI_THREAD_MULTIPLE or pass the mutex that they hold for their calls.
  mpi(MPI_Comm ranks, int peer, int tag = usual_tag, std::mutex* mpi_mutex = nullptr)
      : mail_(std::make_unique<detail::mpi_mailbox>(ranks, tag, mpi_mutex)), peer_(peer) {
    mail_->require_threads();
  }
  mpi(mpi&&) noexcept = default;
  mpi& operator=(mpi&&) = delete;

  /// An empty message closes each direction. Messages before the peer's empty one are discarded, so
  /// that the next run can use the tag.
  ~mpi() {
    if (!mail_) return;
    const deadline until = detail::after(std::chrono::seconds(2));
    try {
      mail_->post(peer_, {});
      while (!peer_closed_ && !detail::expired(until)) receive_next(until);
      mail_->flush(until);
    } catch (const std::exception&) {
      return;  // A failure to close does not change the run's result.
    }
  }

  void send(std::span<const std::byte> bytes, deadline /*until*/) {
    if (!bytes.empty()) mail_->post(peer_, bytes);
  }

  std::size_t receive(std::span<std::byte> bytes, deadline until) {
    if (unread_.empty() && !peer_closed_) receive_next(until);
    if (peer_closed_) throw_failure(fmt::format("rank {} left the run", peer_));
    const auto count = static_cast<std::ptrdiff_t>(std::min(bytes.size(), unread_.size()));
    std::copy_n(unread_.begin(), count, bytes.begin());
    unread_.erase(unread_.begin(), unread_.begin() + count);
    return static_cast<std::size_t>(count);
  }

 private:
  void receive_next(deadline until) {
    std::optional<detail::mpi_mailbox::mpi_message> next = mail_->take(peer_, until);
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
