#pragma once
// Moving bytes between this process and a peer.

#include <sys/types.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <span>
#include <utility>

#include "softnic/model/rules.hpp"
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

  [[nodiscard]] std::size_t length() const {
    std::size_t total = 0;
    for (const iovec& piece : std::span(data(), count_)) total += piece.iov_len;
    return total;
  }

  [[nodiscard]] iovec_list slice(std::size_t start, std::size_t length) const {
    iovec_list part;
    for (const iovec& piece : std::span(data(), count_)) {
      const std::size_t skipped = std::min(start, piece.iov_len);
      const std::size_t taken = std::min(length, piece.iov_len - skipped);
      part.add({static_cast<char*>(piece.iov_base) + skipped, taken});
      start -= skipped;
      length -= taken;
    }
    return part;
  }

  [[nodiscard]] const iovec* data() const { return items_.data(); }
  [[nodiscard]] std::size_t count() const { return count_; }

 private:
  std::array<iovec, max_sges + 2> items_{};  ///< Two spare entries, for a GRH and a split.
  std::size_t count_ = 0;
};

/// Copies all of `local`, and fails if the peer is gone.
inline bool copy_with(auto call, pid_t peer, const iovec_list& remote, const iovec_list& local) {
  const ssize_t result = call(peer, local.data(), local.count(), remote.data(), remote.count(), 0);
  if (result < 0 && (errno == EPERM || errno == ENOSYS)) {
    violation("host",
              "this system forbids process_vm_writev; see kernel.yama.ptrace_scope and the seccomp "
              "profile");
  }
  return std::cmp_equal(result, local.length());
}

inline bool copy_to(pid_t peer, const iovec_list& remote, const iovec_list& local) {
  return copy_with(::process_vm_writev, peer, remote, local);
}

inline bool copy_from(pid_t peer, const iovec_list& remote, const iovec_list& local) {
  return copy_with(::process_vm_readv, peer, remote, local);
}

/// Flips one byte of any process's memory.
inline void corrupt(pid_t owner, const iovec_list& memory, std::size_t position) {
  std::byte value{};
  const iovec_list copy({&value, 1});
  if (!copy_from(owner, memory.slice(position, 1), copy)) return;
  value = ~value;
  copy_to(owner, memory.slice(position, 1), copy);
}

}  // namespace softnic
