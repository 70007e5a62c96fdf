#include "softnic/transport/copy.hpp"

#include <algorithm>
#include <cerrno>
#include <span>
#include <utility>

#include "softnic/model/rules.hpp"

namespace softnic {
namespace {

bool copied(ssize_t result, const iovec_list& local) {
  if (result < 0 && (errno == EPERM || errno == ENOSYS)) {
    violation("host",
              "this system forbids process_vm_writev; see kernel.yama.ptrace_scope and the seccomp "
              "profile");
  }
  return std::cmp_equal(result, local.length());
}

}  // namespace

std::size_t iovec_list::length() const {
  std::size_t total = 0;
  for (const iovec& piece : std::span(data(), count_)) total += piece.iov_len;
  return total;
}

iovec_list iovec_list::slice(std::size_t start, std::size_t length) const {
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

bool copy_to(pid_t peer, const iovec_list& remote, const iovec_list& local) {
  return copied(
      ::process_vm_writev(peer, local.data(), local.count(), remote.data(), remote.count(), 0),
      local);
}

bool copy_from(pid_t peer, const iovec_list& remote, const iovec_list& local) {
  return copied(
      ::process_vm_readv(peer, local.data(), local.count(), remote.data(), remote.count(), 0),
      local);
}

void corrupt(pid_t owner, const iovec_list& memory, std::size_t position) {
  std::byte value{};
  const iovec_list copy({&value, 1});
  if (!copy_from(owner, memory.slice(position, 1), copy)) return;
  value = ~value;
  copy_to(owner, memory.slice(position, 1), copy);
}

}  // namespace softnic
