#pragma once
// Moving bytes between this process and a peer.

#include <sys/types.h>
#include <sys/uio.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "softnic/transport/shared_memory.hpp"

namespace softnic {

/// Scattered memory in one address space.
class pieces {
 public:
  pieces() = default;
  explicit pieces(iovec only) { add(only); }

  void add(iovec piece) {
    if (piece.iov_len != 0) items_.at(count_++) = piece;
  }
  void add(const pieces& more) {
    for (std::size_t i = 0; i < more.count_; ++i) add(more.items_.at(i));
  }

  [[nodiscard]] std::size_t length() const;
  [[nodiscard]] pieces slice(std::size_t start, std::size_t length) const;
  [[nodiscard]] const iovec* data() const { return items_.data(); }
  [[nodiscard]] std::size_t count() const { return count_; }

 private:
  std::array<iovec, max_segments + 2> items_{};  ///< With room for a route header and a split.
  std::size_t count_ = 0;
};

// These copy all of `local`, and fail if the peer is gone.
bool copy_to(pid_t peer, const pieces& remote, const pieces& local);
bool copy_from(pid_t peer, const pieces& remote, const pieces& local);

/// Flips one byte of any process's memory.
void corrupt(pid_t owner, const pieces& memory, std::size_t position);

}  // namespace softnic
