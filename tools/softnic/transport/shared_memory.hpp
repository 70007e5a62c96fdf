#pragma once
// The shared memory of a node. The side that posts a WR also does the responder's work, so a target
// may sleep and no thread has to spin. Every struct here starts as zeroed memory, and refers to
// others by offset.

#include <infiniband/verbs.h>
#include <pthread.h>
#include <sys/types.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bitset>
#include <cstdint>
#include <ctime>
#include <mutex>
#include <optional>
#include <span>

#include "softnic/model/nic.hpp"
#include "softnic/model/profile.hpp"
#include "softnic/transport/frame.hpp"
#include "softnic/transport/port_counters.hpp"

namespace softnic {

// A QP number is the node number followed by the QP's index, so it also locates the QP.
inline constexpr std::uint32_t index_bits = 14;
inline constexpr std::uint32_t max_queue_pairs = 1U << index_bits;
inline constexpr std::uint32_t max_nodes = 1U << (24 - index_bits);
inline constexpr std::uint32_t max_mrs = 1U << 16;
inline constexpr std::uint32_t max_xrc_srqs = 1U << 13;
inline constexpr std::uint32_t max_attachments = 1U << 13;
inline constexpr std::uint32_t max_flows = 1U << 18;
inline constexpr std::uint32_t max_ports = 3;
inline constexpr std::uint32_t max_sges = 4;
inline constexpr std::uint32_t max_queue_depth = 32768;
inline constexpr std::uint32_t max_message_bytes = 1U << 30;
inline constexpr std::uint32_t grh_bytes = 40;

using offset = std::uint64_t;
using gid_bytes = std::array<std::uint8_t, 16>;

/// A robust process-shared mutex. `acquire` fails after 2 s if the holder is stopped (SIGSTOP).
class shared_mutex {
 public:
  void initialise() {
    given_up_ = false;
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex_, &kind);
    pthread_mutexattr_destroy(&kind);
  }

  [[nodiscard]] bool try_lock() {
    int code = pthread_mutex_trylock(&mutex_);
    if (code == EBUSY && !given_up_) {
      timespec until{};
      static_cast<void>(::clock_gettime(CLOCK_REALTIME, &until));
      until.tv_sec += 2;
      code = pthread_mutex_timedlock(&mutex_, &until);
      if (code == ETIMEDOUT) given_up_ = true;
    }
    const bool held = code == 0 || (code == EOWNERDEAD && pthread_mutex_consistent(&mutex_) == 0);
    if (held && given_up_) given_up_ = false;
    if (!held) ++failures_;
    return held;
  }

  void unlock() { pthread_mutex_unlock(&mutex_); }
  /// The returned lock converts to false on failure.
  [[nodiscard]] std::unique_lock<shared_mutex> acquire() { return {*this, std::try_to_lock}; }
  /// How often `acquire` has failed. A stopped holder may resume at any time.
  [[nodiscard]] std::uint32_t failures() const { return failures_; }

 private:
  pthread_mutex_t mutex_;
  std::atomic<bool> given_up_;  ///< Set after a timeout, so that others fail at once.
  std::atomic<std::uint32_t> failures_;
};

/// A ring for one producer at a time. Its entries follow it in memory, so it must be a last member.
template <class Entry>
struct ring {
  alignas(64) std::atomic<std::uint64_t> produced;
  alignas(64) std::atomic<std::uint64_t> consumed;
  alignas(64) std::uint32_t capacity;

  Entry& operator[](std::uint64_t position) {
    return reinterpret_cast<Entry*>(this + 1)[position % capacity];
  }
  [[nodiscard]] std::uint64_t size() const { return produced - consumed; }

  void push(const Entry& entry) {
    (*this)[produced] = entry;
    ++produced;
  }

  /// Consumers may race, because an owner flushes without the lock if a stopped peer holds it.
  std::optional<Entry> pop() {
    for (std::uint64_t position = consumed; position != produced;) {
      const Entry entry = (*this)[position];
      if (consumed.compare_exchange_weak(position, position + 1)) return entry;
    }
    return std::nullopt;
  }
};

/// Entries keep their index while others come and go. A free one has `number` 0.
template <class Entry, std::uint32_t Capacity>
struct slot_table {
  std::uint32_t end;        ///< Every slot from here on is free.
  std::uint32_t first_gap;  ///< No slot before this is free.
  std::array<Entry, Capacity> slots;

  /// Every entry, and the gaps between them.
  std::span<Entry> used() { return std::span(slots).first(end); }

  /// The index of a slot for the caller to fill, unless all are taken.
  std::optional<std::uint32_t> claim() {
    while (first_gap < end && slots.at(first_gap).number != 0) ++first_gap;
    if (first_gap == Capacity) return std::nullopt;
    end = std::max(end, first_gap + 1);
    return first_gap;
  }

  void release(std::uint32_t index) {
    slots.at(index).number = 0;
    first_gap = std::min(first_gap, index);
    while (end != 0 && slots.at(end - 1).number == 0) --end;
  }
};

/// How many slots of a queue are in use. Only polling a completion frees them.
using slot_count = std::atomic<std::uint32_t>;

struct completion {
  ibv_wc work;
  slot_count* queue;  ///< In the owner's address space. Null once the queue pair is gone.
  std::uint32_t slots;
};

enum class arming : std::uint8_t { none, solicited, any };

struct shared_cq {
  shared_mutex producers;
  ibv_cq* handle;
  int channel_fd;  ///< The owner's, or -1.
  std::atomic<arming> armed;
  std::atomic<bool> overrun;
  ring<completion> entries;
};

struct sge_list {
  std::uint32_t count;
  std::array<ibv_sge, max_sges> items;
};

struct receive_request {
  std::uint64_t id;
  sge_list sges;
};

struct shared_receive_queue {
  ibv_srq* srq_handle;
  slot_count* slots_in_use;
  std::uint32_t pd;
  std::atomic<std::uint32_t> limit;  ///< An SRQ that falls below this raises an event.
  ring<receive_request> entries;
};

struct gid_slot {
  gid_bytes address;  ///< All zeros in an empty entry.
  ibv_gid_type type;
  friend bool operator==(const gid_slot&, const gid_slot&) = default;
};

struct port_identity {
  network kind;
  std::uint8_t fabric;
  std::uint16_t lid;
  std::uint32_t gid_count;
  std::array<gid_slot, 8> gids;
};

/// The PD, receive queue and CQ that serve an incoming WR: the QP's own, or for XRC the SRQ's.
struct responder_resources {
  std::uint32_t pd;
  offset receive_queue;  ///< 0 in an XRC queue pair.
  offset receive_cq;
};

/// The device and inode of an XRC domain's file. One without a file has device 0, and a count.
struct xrc_domain_id {
  std::uint64_t device;
  std::uint64_t inode;
  friend bool operator==(const xrc_domain_id&, const xrc_domain_id&) = default;
};

struct shared_xrc_srq {
  std::uint32_t number;
  xrc_domain_id domain;
  responder_resources resources;
};

struct shared_qp {
  std::atomic<std::uint32_t> number;  ///< 0 in a free entry.
  std::atomic<ibv_qp_state> state;
  std::atomic<bool> awaits_first_message;  ///< iWARP: the accepting side may not send first.
  ibv_qp* handle;
  ibv_qp_type type;
  responder_resources resources;
  xrc_domain_id domain;  ///< Of an XRC_RECV queue pair.
  ibv_qp_attr attributes;
  steady::time_point connected_at;
};

struct shared_mr {
  std::uint32_t key;  ///< Index plus a generation, so stale keys fail. 0 if free.
  std::uint32_t pd;
  unsigned access;
  std::uint64_t address;
  std::uint64_t length;
  std::uint64_t iova;  ///< The address that WRs use for the first byte.
  // The faults of device memory.
  std::uint64_t sink = 0;  ///< If not 0, the address of the memory that takes lost writes.
  std::uint32_t delay_us = 0;
  bool is_unreadable = false;
};

/// A QP's attachment to a multicast group.
struct shared_attachment {
  std::uint32_t number;  ///< The queue pair's.
  gid_bytes group;
  std::bitset<max_ports + 1> joined_on;  ///< By port number.
};

/// A rule that steers frames to a raw queue pair.
struct shared_flow {
  std::uint32_t number;  ///< The queue pair's.
  ibv_flow_attr_type type;
  frame_pattern pattern;
};

struct shared_port {
  port_identity identity;
  link_model link;
  std::atomic<bool> active;
  port_counters counters;
  /// When each direction has carried all that was scheduled on it.
  std::atomic<steady::time_point> sent_until;
  std::atomic<steady::time_point> received_until;

  [[nodiscard]] bool is_up() const { return active && !link.flaps.is_down_now(); }
};

struct broadcast_state {
  std::atomic<bool> is_subscribed;
  std::atomic<bool> has_new_peers;
  std::array<std::atomic<bool>, max_nodes> new_peers;  ///< By node number. The owner clears them.
};

struct node_header {
  std::uint64_t layout;  ///< Detects a peer with another build of this library.
  /// Held by whoever acts as this node's responder, and by the owner to change the tables.
  shared_mutex lock;
  int event_fd;  ///< The owner's.
  std::array<shared_port, max_ports> ports;
  std::uint64_t mpi_rank;  ///< The owner's, by which faults name a peer. 0 outside MPI.
  std::atomic<std::int64_t> gpu_writes_left;  ///< Before writes to an MR with a sink are lost.
  bool has_atomics;
  bool places_last_byte_last;
  broadcast_state broadcast;
  std::array<shared_qp, max_queue_pairs> queue_pairs;
  std::array<shared_mr, max_mrs> mrs;
  slot_table<shared_xrc_srq, max_xrc_srqs> xrc_srqs;
  slot_table<shared_attachment, max_attachments> attachments;
  slot_table<shared_flow, max_flows> flows;

  /// The slot for this QP number. It may be free, or hold another QP.
  shared_qp& qp(std::uint32_t number) { return queue_pairs.at(number % max_queue_pairs); }
  shared_port& port(std::uint32_t number) { return ports.at(number - 1); }
  shared_port& port_of(const shared_qp& entry) { return port(entry.attributes.port_num); }
};

}  // namespace softnic
