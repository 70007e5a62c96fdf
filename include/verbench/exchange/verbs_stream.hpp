#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <verbench/memory/registered_buffer.hpp>
#include <verbench/os/wait.hpp>
#include <verbench/verbs/handles.hpp>
#include <verbench/verbs/queue_pair.hpp>
#include <verbench/verbs/rdma_cm.hpp>

namespace verbench::detail {

/// A byte stream over the RC sends of one rdma_cm connection. It sleeps while it waits.
///
/// iWARP does not retry a send that finds no receive, so the stream uses credits. A message with
/// data costs one credit, and the first byte of every message returns credits. A message without
/// data is sent for every half window consumed, so at most two of those are in flight.
///
/// Each end says in its private data that it uses credits. A peer that does not, such as stock
/// perftest, gets each `send` as one message with no credit byte.
class verbs_stream {
 public:
  /// `id` must be bound to a device, and use the channel `events`. Posts the receives.
  verbs_stream(cm_events events, owned<rdma_cm_id> id)
      : events_(std::move(events)),
        id_(std::move(id)),
        pd_(must_create("allocate a protection domain", ibv_alloc_pd, id_->verbs)),
        slots_(pd_.get(), (receive_slots + 1) * slot_bytes, IBV_ACCESS_LOCAL_WRITE),
        comp_channel_(
            must_create("create a completion channel", ibv_create_comp_channel, id_->verbs)),
        cq_(must_create("create a completion queue", ibv_create_cq, id_->verbs,
                        int{receive_slots + 1}, nullptr, comp_channel_.get(), 0)),
        qp_(try_create_qp({.pd = pd_.get(),
                           .send_cq = cq_.get(),
                           .receive_cq = cq_.get(),
                           .receive_slots = receive_slots})) {
    if (!qp_) fail_to("create the control queue pair");
    make_nonblocking(comp_channel_->fd);
    cm_move(id_.get(), qp_.get(), IBV_QPS_INIT, {});
    for (std::uint64_t slot = 0; slot < receive_slots; ++slot) post_receive(slot);
  }

  verbs_stream(const verbs_stream&) = delete;
  verbs_stream& operator=(const verbs_stream&) = delete;
  ~verbs_stream() { rdma_disconnect(id_.get()); }

  void connect(const wait_limit& wait) {
    no_credits_ = !cm_connect(events_, id_.get(), qp_.get(), {}, wait, marker).starts_with(marker);
    if (is_iwarp() && !no_credits_) nudges_left_ = 2;
    next_nudge_ = after(std::chrono::milliseconds(200));
  }

  void accept(std::string_view private_data) {
    no_credits_ = !private_data.starts_with(marker);
    cm_accept(id_.get(), qp_.get(), {}, no_credits_ ? "" : marker);
  }

  [[nodiscard]] ip_address local_address() const {
    return socket_address(*rdma_get_local_addr(id_.get())).ip();
  }

  [[nodiscard]] ip_address peer_address() const {
    return socket_address(*rdma_get_peer_addr(id_.get())).ip();
  }

  void send(std::span<const std::byte> bytes, deadline until) {
    while (!bytes.empty()) {
      if (!wait_until([&] { return credits_ != 0 && !sending_; }, until)) break;
      const std::size_t length = std::min(bytes.size(), slot_bytes - 1);
      if (!no_credits_) --credits_;
      post_send(bytes.first(length));
      bytes = bytes.subspan(length);
    }
    // Wait for the last completion, so that closing the stream loses nothing.
    if (bytes.empty() && wait_until([&] { return !sending_; }, until)) return;
    throw_failure(closed_.empty() ? "it stopped reading the control connection" : closed_);
  }

  std::size_t receive(std::span<std::byte> bytes, deadline until) {
    if (!wait_until([&] { return !arrived_.empty(); }, until)) {
      if (!closed_.empty()) throw_failure(closed_);
      nudge_if_due();
      keep_alive();
    }
    const auto length = static_cast<std::ptrdiff_t>(std::min(bytes.size(), arrived_.size()));
    std::copy_n(arrived_.begin(), length, bytes.begin());
    arrived_.erase(arrived_.begin(), arrived_.begin() + length);
    return static_cast<std::size_t>(length);
  }

 private:
  static constexpr std::string_view marker = "credits";
  static constexpr std::size_t slot_bytes = 1024;
  static constexpr std::uint32_t window = 16;
  static constexpr std::uint32_t receive_slots = window + 2;
  static constexpr std::uint64_t send_slot = receive_slots;
  static constexpr std::chrono::seconds keepalive_idle{5};
  static constexpr std::chrono::seconds keepalive_limit{10};

  [[nodiscard]] bool is_iwarp() const {
    return id_->verbs->device->transport_type == IBV_TRANSPORT_IWARP;
  }

  /// A SoftiWARP server overlooks a message that arrives while it is still accepting the
  /// connection, until another one arrives. So a client that has had no answer sends an empty one.
  void nudge_if_due() {
    if (nudges_left_ == 0 || sending_ || !expired(next_nudge_)) return;
    --nudges_left_;
    next_nudge_ = after(std::chrono::seconds(2));
    post_send({});
  }

  /// Stock perftest sends no heartbeats, and rdma_cm reports no dead host. The peer's NIC
  /// acknowledges an empty write, which needs no rkey. On iWARP a completion proves nothing.
  void keep_alive() {
    if (!no_credits_ || is_iwarp()) return;
    if (sending_) {
      if (expired(posted_at_ + keepalive_limit)) close("its NIC has stopped acknowledging");
    } else if (expired(posted_at_ + keepalive_idle)) {
      post(IBV_WR_RDMA_WRITE, {});
    }
  }

  [[nodiscard]] std::byte* slot_at(std::uint64_t slot) const {
    return slots_.data() + (slot * slot_bytes);
  }

  [[nodiscard]] ibv_sge segment(std::uint64_t slot, std::size_t length) const {
    return {reinterpret_cast<std::uintptr_t>(slot_at(slot)), static_cast<std::uint32_t>(length),
            slots_.lkey()};
  }

  void post_receive(std::uint64_t slot) {
    ibv_sge whole_slot = segment(slot, slot_bytes);
    ibv_recv_wr request{slot, nullptr, &whole_slot, 1};
    ibv_recv_wr* rejected = nullptr;
    if (const int code = ibv_post_recv(qp_.get(), &request, &rejected)) close(describe_errno(code));
  }

  void post_send(std::span<const std::byte> bytes) {
    *slot_at(send_slot) = static_cast<std::byte>(std::exchange(owed_, 0));
    const std::size_t header = no_credits_ ? 0 : 1;
    std::ranges::copy(bytes, slot_at(send_slot) + header);
    ibv_sge message = segment(send_slot, header + bytes.size());
    post(IBV_WR_SEND, {&message, 1});
  }

  void post(ibv_wr_opcode opcode, std::span<ibv_sge> segments) {
    ibv_send_wr request{};
    request.wr_id = send_slot;
    request.sg_list = segments.data();
    request.num_sge = static_cast<int>(segments.size());
    request.opcode = opcode;
    request.send_flags = IBV_SEND_SIGNALED;
    ibv_send_wr* rejected = nullptr;
    sending_ = true;
    posted_at_ = steady_now();
    if (const int code = ibv_post_send(qp_.get(), &request, &rejected)) close(describe_errno(code));
  }

  void close(const std::string& reason) {
    if (closed_.empty()) closed_ = reason;
  }

  void take(const ibv_wc& completion) {
    if (completion.status == IBV_WC_WR_FLUSH_ERR) return close("the rdma_cm connection was closed");
    if (completion.status != IBV_WC_SUCCESS) return close(ibv_wc_status_str(completion.status));
    if (completion.wr_id == send_slot) {
      sending_ = false;
      return;
    }
    nudges_left_ = 0;
    const std::span message(slot_at(completion.wr_id), completion.byte_len);
    if (no_credits_) {
      arrived_.insert(arrived_.end(), message.begin(), message.end());
    } else if (!message.empty()) {
      credits_ += static_cast<std::uint32_t>(message.front());
      arrived_.insert(arrived_.end(), message.begin() + 1, message.end());
      if (message.size() > 1) ++owed_;
    }
    post_receive(completion.wr_id);
  }

  /// Handles all pending events. It polls the CQ last: after the rdma_cm events, so that no message
  /// from before a disconnect is lost, and after arming, so that no wake-up is missed.
  void handle_events() {
    while (const auto event = events_.next({})) {
      if (event->type != RDMA_CM_EVENT_ESTABLISHED) close("the rdma_cm connection was closed");
    }
    ibv_cq* woken = nullptr;
    void* context = nullptr;
    while (ibv_get_cq_event(comp_channel_.get(), &woken, &context) == 0)
      ibv_ack_cq_events(woken, 1);
    ibv_req_notify_cq(cq_.get(), 0);
    for (ibv_wc completion{}; ibv_poll_cq(cq_.get(), 1, &completion) == 1;) take(completion);
    if (owed_ >= window / 2 && !sending_ && closed_.empty()) post_send({});
  }

  template <class Condition>
  bool wait_until(Condition holds, deadline until) {
    for (handle_events(); !holds(); handle_events()) {
      if (!closed_.empty() || !wait_for({comp_channel_->fd, events_.fd()}, POLLIN, until))
        return false;
    }
    return true;
  }

  cm_events events_;
  owned<rdma_cm_id> id_;
  owned<ibv_pd> pd_;
  registered_buffer slots_;
  owned<ibv_comp_channel> comp_channel_;
  owned<ibv_cq> cq_;
  owned<ibv_qp> qp_;
  std::deque<std::byte> arrived_;
  std::uint32_t credits_ = window;
  std::uint32_t owed_ = 0;
  bool no_credits_ = false;
  bool sending_ = false;
  deadline posted_at_ = steady_now();
  int nudges_left_ = 0;  ///< They use the two receives that no credit covers.
  deadline next_nudge_;
  std::string closed_;  ///< Why the connection ended. Empty while it is open.
};

}  // namespace verbench::detail
