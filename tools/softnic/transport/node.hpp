#pragma once
// A node is an open device as other processes see it: a numbered block of shared memory.
//
// The number is claimed by binding an abstract socket, and the memory is a memfd, so the kernel
// frees both however the process ends. A peer gets the owner's pid and uid from the socket, and
// opens the memfd through /proc, which only the same user may do.

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <verbench/os/wait.hpp>

#include "softnic/transport/shared_memory.hpp"

namespace softnic {

using verbench::detail::descriptor;

/// A socket in this user's part of the abstract namespace. These fail with errno.
descriptor bind_name(const std::string& name);
descriptor connect_name(const std::string& name);

/// The process at the other end of a socket, or 0 unless it is this user's.
pid_t trusted_peer(const descriptor& socket);

class node {
 public:
  /// Null, with errno, on failure.
  static std::shared_ptr<node> create();
  /// Null if this user has no such node, or if file descriptors or memory ran out (see errno).
  static std::shared_ptr<node> attach(std::uint32_t number);

  node(std::uint32_t number, pid_t owner, descriptor socket, descriptor memory);
  node(const node&) = delete;
  node& operator=(const node&) = delete;
  ~node();

  [[nodiscard]] std::uint32_t number() const { return number_; }
  [[nodiscard]] pid_t owner() const { return owner_; }
  [[nodiscard]] node_header& header() const { return at<node_header>(0); }

  [[nodiscard]] auto lock() const { return header().lock.acquire(); }

  template <class T>
  [[nodiscard]] T& at(offset where) const {
    return *reinterpret_cast<T*>(base_ + where);
  }

  /// For an attached node. The answer is cached for 10 ms, which is too short for pid reuse.
  bool alive();

  /// Writes a record to one of the owner's pipes. It is dropped if that is full.
  void signal(int owners_fd, const void* record, std::size_t size) const;

  /// Owner only, and not thread-safe. Empties the listen backlog, which attaching nodes fill.
  void close_dead_connections();

  /// Owner only. Returns the offset of zeroed memory, or 0 if none is left.
  offset allocate(std::size_t bytes);
  /// Leaks the block if a stopped peer held the lock during its lifetime, because that peer may
  /// resume and write to it.
  void free(offset where, std::size_t bytes);

 private:
  static std::shared_ptr<node> try_attach(std::uint32_t number);

  std::uint32_t number_;
  pid_t owner_;
  descriptor socket_;
  descriptor memory_;
  std::vector<descriptor> connections_;
  std::byte* base_ = nullptr;
  std::atomic<steady::time_point> trusted_until_{};

  std::mutex heap_mutex_;
  offset heap_top_;
  std::map<std::size_t, std::vector<offset>> free_blocks_;
  std::map<offset, std::uint32_t> lock_failures_at_allocation_;
};

}  // namespace softnic
