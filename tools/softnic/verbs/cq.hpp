#pragma once
// Completion queues and their channels.

#include <infiniband/verbs.h>

#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "softnic/transport/node.hpp"
#include "softnic/verbs/single_thread_check.hpp"

namespace softnic {

struct cq_totals {
  std::atomic<int> largest_poll{0};
  std::atomic<std::uint64_t> arms{0};
  std::atomic<std::uint64_t> events{0};
  std::atomic<std::uint64_t> start_polls{0};
};

/// What a thread holds from ibv_start_poll to ibv_end_poll.
struct poll_batch {
  single_thread_check::guard guard;
  std::unique_lock<std::recursive_mutex> lock;
};

/// The null profile's CQ, which takes no locks.
struct null_completions {
  struct entry {
    std::uint64_t id;
    ibv_wc_opcode opcode;
    std::uint32_t qp_number;
  };

  std::uint32_t produced = 0;
  std::uint32_t consumed = 0;
  std::uint32_t mask = 0;
  std::vector<entry> entries;

  void reserve(int count) {
    entries.resize(std::bit_ceil(static_cast<unsigned>(count)));
    mask = static_cast<std::uint32_t>(entries.size() - 1);
  }
};

/// The two structs begin with the same fields, and programs cast one to the other.
struct cq_handle {
  union {
    ibv_cq_ex extended{};
    ibv_cq plain;
  };
};

struct completion_queue : cq_handle {
  null_completions null_queue;  ///< The null profile uses only this.
  offset where = 0;
  shared_cq* shared = nullptr;
  std::mutex consumer;
  std::atomic<int> users{0};
  std::atomic<std::uint32_t> unacknowledged{0};
  cq_totals totals;

  ibv_pd* parent = nullptr;
  bool single_threaded = false;
  single_thread_check thread_check;

  std::uint64_t readable = 0;   ///< The wc_flags of an extended queue.
  std::recursive_mutex reader;  ///< Guards the next two, unless the queue is single-threaded.
  std::optional<poll_batch> batch;
  ibv_wc current{};

  static completion_queue& of(ibv_cq* base) {
    return *static_cast<completion_queue*>(reinterpret_cast<cq_handle*>(base));
  }
  static completion_queue& of(ibv_cq_ex* base) { return of(ibv_cq_ex_to_cq(base)); }

  /// For a single-threaded CQ, checks that no other thread is inside it. Returns 0 or an errno.
  int enter(single_thread_check::guard& guard) {
    if (!single_threaded) return 0;
    return thread_check.enter(guard, "two threads are polling a single-threaded CQ at once");
  }

  /// Drops the completions of a QP or an XRC SRQ that is being reset or destroyed.
  void purge(const auto& should_drop) {
    const std::scoped_lock lock(consumer);
    ring<completion>& entries = shared->entries;
    for (std::uint64_t position = entries.consumed; position != entries.produced; ++position) {
      completion& entry = entries[position];
      if (entry.queue != nullptr && should_drop(entry))
        *std::exchange(entry.queue, nullptr) -= entry.slots;
    }
  }
};

struct cq_request {
  int entries;
  void* user_context;
  ibv_comp_channel* channel;
  int vector;
  bool single_threaded = false;
  ibv_pd* parent = nullptr;
};

/// These fail with null and errno.
completion_queue* create_cq(ibv_context* base, const cq_request& request);
ibv_cq_ex* create_extended_cq(ibv_context* base, ibv_cq_init_attr_ex* request);

/// An error completion. The fields that hardware leaves undefined hold garbage.
ibv_wc failed_completion(std::uint64_t id, ibv_wc_status status, std::uint32_t qp_number);

/// Adds a completion to a CQ of any node, and sends a CQ event if the CQ is armed.
void push_completion(const node& owner, shared_cq& cq, const completion& entry,
                     bool solicited = false);

int poll_cq(ibv_cq* base, int wanted, ibv_wc* out);
int req_notify_cq(ibv_cq* base, int solicited_only);

}  // namespace softnic
