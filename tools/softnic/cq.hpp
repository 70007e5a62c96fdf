#pragma once
// Completion queues and their channels.

#include <infiniband/verbs.h>

#include <atomic>
#include <cstdint>
#include <mutex>

#include "node.hpp"
#include "null.hpp"

namespace softnic {

struct cq_totals {
  std::atomic<int> largest_poll{0};
  std::atomic<std::uint64_t> arms{0};
  std::atomic<std::uint64_t> events{0};
};

struct completion_queue : ibv_cq {
  null::completions instant;  ///< Used instead of the rest by the null profile.
  offset where = 0;
  shared_cq* shared = nullptr;
  std::mutex consumer;
  std::atomic<int> users{0};
  std::atomic<std::uint32_t> unacknowledged{0};
  cq_totals totals;

  static completion_queue& of(ibv_cq* base) { return *static_cast<completion_queue*>(base); }

  /// Drops the completions of a queue pair that is being reset or destroyed.
  void purge(std::uint32_t qp_number);
  /// Drops the completions of an XRC SRQ that is being destroyed.
  void purge(const shared_receive_queue& queue);
};

/// A completion in which every field that hardware leaves undefined holds rubbish.
ibv_wc failed_completion(std::uint64_t id, ibv_wc_status status, std::uint32_t qp_number);

/// Adds to a queue of any node, and wakes its owner if that has asked to be woken.
void complete(const node& owner, shared_cq& cq, const completion& entry, bool solicited = false);

int poll_cq(ibv_cq* base, int wanted, ibv_wc* out);
int req_notify_cq(ibv_cq* base, int solicited_only);

}  // namespace softnic
