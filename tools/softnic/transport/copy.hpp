#pragma once
// Moving bytes between this process and a peer.

#include <sys/types.h>
#include <sys/uio.h>

#include <array>
#include <cstddef>

#include "softnic/transport/shared_memory.hpp"

namespace softnic {

/// A scatter-gather list in one process's address space.
class iovec_list {
 public:
  iovec_list() = default;
  explicit iovec_list(iovec only) { add(only); }

  void add(iovec piece) {
    if (piece.iov_len != 0) items_.at(count_++) = piece;
  }
  void add(const iovec_list& more) {
    for (std::size_t i = 0; i < more.count_; ++i) add(more.items_.at(i));
  }

  [[nodiscard]] std::size_t length() const;
  [[nodiscard]] iovec_list slice(std::size_t start, std::size_t length) const;
  [[nodiscard]] const iovec* data() const { return items_.data(); }
  [[nodiscard]] std::size_t count() const { return count_; }

 private:
  std::array<iovec, max_sges + 2> items_{};  ///< Two spare entries, for a GRH and a split.
  std::size_t count_ = 0;
};

// These copy all of `local`, and fail if the peer is gone.
bool copy_to(pid_t peer, const iovec_list& remote, const iovec_list& local);
bool copy_from(pid_t peer, const iovec_list& remote, const iovec_list& local);

/// Flips one byte of any process's memory.
void corrupt(pid_t owner, const iovec_list& memory, std::size_t position);

}  // namespace softnic
