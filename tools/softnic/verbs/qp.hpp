#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "softnic/verbs/device.hpp"
#include "softnic/verbs/memory.hpp"
#include "softnic/verbs/srq.hpp"
#include "softnic/verbs/thread_domain.hpp"
#include "softnic/verbs/xrc.hpp"

namespace softnic {

/// A send WR, from ibv_post_send or ibv_wr_*. Inline data is copied, and other data is not.
struct send_request {
  std::uint64_t id = 0;
  ibv_wr_opcode opcode = IBV_WR_SEND;
  unsigned flags = 0;
  __be32 immediate = 0;
  std::uint64_t remote_address = 0;
  std::uint32_t rkey = 0;
  std::uint64_t compare_or_add = 0;
  std::uint64_t swap = 0;
  address_handle* destination = nullptr;
  std::uint32_t remote_qpn = 0;
  std::uint32_t remote_qkey = 0;
  std::uint32_t remote_srqn = 0;
  sge_list sges{};
  std::vector<std::byte> inline_data;
  std::uint64_t length = 0;

  steady::time_point posted_at;  ///< Set only on rails, as is the next.
  bool is_scheduled = false;
  unsigned timeouts = 0;
  unsigned rnr_naks = 0;
  std::optional<ibv_wc_status> status;  ///< Set once it has been executed.
  std::uint8_t vendor_error = 0;

  [[nodiscard]] bool is_atomic() const {
    return opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
  }
  [[nodiscard]] bool is_read_or_atomic() const { return opcode == IBV_WR_RDMA_READ || is_atomic(); }
  [[nodiscard]] bool is_write() const {
    return opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  }
  [[nodiscard]] bool is_send() const {
    return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
  }
  [[nodiscard]] bool has_immediate() const {
    return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  }
};

/// The requests between ibv_wr_start and ibv_wr_complete.
struct open_batch {
  std::vector<send_request> requests;
  bool awaits_data = false;
  int problem = 0;
  single_thread_check::guard guard;  ///< Of the thread domain, if there is one.
};

struct send_totals {
  std::uint64_t requests = 0;
  std::uint64_t signaled = 0;
  std::uint64_t inlined = 0;
  std::uint64_t bytes = 0;
  std::array<std::uint64_t, IBV_WR_ATOMIC_FETCH_AND_ADD + 1> by_opcode{};
};

/// Whether a queue pair of this type sends requests that are acknowledged.
constexpr bool is_reliable_requester(ibv_qp_type type) {
  return type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND;
}
constexpr bool is_xrc(ibv_qp_type type) {
  return type == IBV_QPT_XRC_SEND || type == IBV_QPT_XRC_RECV;
}

struct queue_pair : ibv_qp_ex {
  context* ctx = nullptr;
  shared_qp* shared = nullptr;
  ibv_qp_cap capacity{};
  bool signals_all = false;
  std::uint64_t extended_operations = 0;
  receive_queue receives;        ///< Unused with an SRQ or XRC.
  xrc_domain* domain = nullptr;  ///< An XRC_RECV queue pair has this, and no PD or CQs.
  std::atomic<std::uint64_t> doorbells{0};
  std::atomic<int> attachments{0};  ///< Counts its multicast groups or flow rules.
  slot_count send_slots_in_use{0};
  std::optional<open_batch> batch;
  bool in_backlog = false;  ///< Guarded by the engine.

  std::mutex mutex;  ///< Guards the rest.
  std::deque<send_request> pending;
  std::uint32_t wanted_ece = ~0U;
  std::deque<const ibv_ah*> recent_destinations;  ///< The newest `send_slots_in_use` are in use.
  std::uint32_t unsignalled = 0;  ///< Finished WRs whose slots a later completion will free.
  steady::time_point resume_at;
  /// On rails: since when it has had work without a pause, and until when its bad path is taken.
  steady::time_point busy_since;
  std::atomic<steady::time_point> path_taken_until;
  data_faults faults;  ///< Its own NIC's, or with nic-corrupt those of the NIC that it sends to.
  send_totals totals;

  static queue_pair& of(ibv_qp* base) {
    return *static_cast<queue_pair*>(reinterpret_cast<ibv_qp_ex*>(base));
  }
  static queue_pair& of(ibv_qp_ex* base) { return *static_cast<queue_pair*>(base); }
  [[nodiscard]] node& own_node() const { return *ctx->self; }
  [[nodiscard]] std::uint8_t port_number() const { return shared->attributes.port_num; }
  [[nodiscard]] shared_port& port() const { return own_node().header().port_of(*shared); }
  [[nodiscard]] bool reliable() const { return is_reliable_requester(qp_base.qp_type); }
  [[nodiscard]] bool datagram() const { return qp_base.qp_type == IBV_QPT_UD; }
  [[nodiscard]] bool raw() const { return qp_base.qp_type == IBV_QPT_RAW_PACKET; }

  [[nodiscard]] std::uint32_t destination_of(const send_request& request) const {
    return datagram() ? request.remote_qpn : shared->attributes.dest_qp_num;
  }

  [[nodiscard]] bool signals(const send_request& request) const {
    return signals_all || (request.flags & IBV_SEND_SIGNALED) != 0;
  }

  /// Back to reset, with nothing left in any queue.
  void clear();
};

// qp.cpp
ibv_qp* create_qp(ibv_context* base, ibv_qp_init_attr_ex* given);
int post_recv(ibv_qp* base, ibv_recv_wr* first, ibv_recv_wr** rejected);
/// A queue pair of this process, or null.
queue_pair* find_queue_pair(std::uint32_t number);

/// Whether a WR that uses this address handle has not been polled as complete.
bool is_in_use(const ibv_ah& destination);

// qp_state.cpp
/// Moves a QP of any node to the error state, and flushes its receives. The caller holds that
/// node's lock. Sends are flushed when the owner next processes them.
void enter_error_state(const node& owner, shared_qp& qp);
inline void enter_error_state(queue_pair& qp) {
  const auto lock = qp.own_node().lock();
  enter_error_state(qp.own_node(), *qp.shared);
}
/// Validates and traces the limit, but does not enforce it.
int modify_rate_limit(ibv_qp* base, ibv_qp_rate_limit_attr* limit);

// post_send.cpp
int post_send(ibv_qp* base, ibv_send_wr* first, ibv_send_wr** rejected);
/// These return 0 or an errno. `ahead` counts the earlier WRs of the same batch.
int set_data(const queue_pair& qp, send_request& request, const ibv_sge* sges, int count);
int check_request(const queue_pair& qp, const send_request& request, std::size_t ahead);
void enqueue(queue_pair& qp, send_request&& request);

// post_wr.cpp
void install_builders(queue_pair& qp);

}  // namespace softnic
