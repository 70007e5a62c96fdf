#pragma once
// What the target's NIC does with a message.

#include "cq.hpp"

namespace rig::mlx5 {

/// The sender tries again after either of these, until its QP's limit.
inline constexpr u8 no_answer = MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR;
inline constexpr u8 no_receive = MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR;

struct message {
  queue_pair sender;
  work_request request;
  byte_vector payload;  ///< The response replaces it, for a read or an atomic.
  nanoseconds arrival;
};

/// The WQEs of a receive queue or SRQ that are posted and not yet used.
inline u32 posted_receives(pid_t owner, const ring& wqes) {
  if (wqes.entries == 0) return 0;
  const auto posted =
      static_cast<u16>(read_record(owner, wqes.record).value_or(wqes.count) - wqes.count);
  if (posted <= wqes.entries) return posted;
  violation("rq-overrun", "{} receives are posted to a queue of {}", posted, wqes.entries);
  return wqes.entries;
}

inline completion receive_completion(const queue_pair& qp, u32 wqe_index) {
  completion done{.cq = qp.recv_cq, .kind = MLX5_CQE_RESP_ERR};
  done.fields.srqn_uidx = htobe32(qp.user_index);
  done.fields.sop_drop_qpn = htobe32(qp.number());
  done.fields.wqe_counter = htobe16(static_cast<u16>(wqe_index));
  return done;
}

inline void flush_receives(queue_pair& qp) {
  for (u32 left = posted_receives(qp.owner, qp.receives); left > 0; --left) {
    completion done = receive_completion(qp, qp.receives.count++);
    done.syndrome = MLX5_CQE_SYNDROME_WR_FLUSH_ERR;
    complete(done);
  }
}

class responder {
 public:
  /// Returns the syndrome that a reliable sender gets, or 0.
  static u8 respond(message& arrived) {
    queue_pair* const target = fabric().qp_numbered(arrived.request.qp_number);
    if (target == nullptr || lid_of(target->device) != arrived.request.lid ||
        !target->can_receive() || has_ended(target->owner))
      return no_answer;
    const u8 syndrome = responder(arrived, *target).respond();
    const bool is_fatal = syndrome != 0 && syndrome != no_answer && syndrome != no_receive;
    if (is_fatal && target->is_reliable() && target->type != transport::dct)
      target->attributes.qp_state = IBV_QPS_ERR;
    return syndrome;
  }

 private:
  responder(message& arrived, queue_pair& target)
      : message_(arrived),
        request_(arrived.request),
        target_(target),
        srq_(fabric().srqs.find(is_xrc() ? request_.srq_number : target.srq)) {}

  [[nodiscard]] bool is_xrc() const { return target_.type == transport::xrc_recv; }
  [[nodiscard]] pid_t owner() const { return is_xrc() ? srq_->owner : target_.owner; }
  [[nodiscard]] u32 pd() const { return is_xrc() ? srq_->pd : target_.pd; }
  [[nodiscard]] ring& receives() const { return srq_ != nullptr ? srq_->wqes : target_.receives; }

  u8 respond() {
    if (const char* const problem = mismatch()) {
      violation("wrong-peer", "QP {:#x} sent to QP {:#x}, {}", message_.sender.number(),
                target_.number(), problem);
      return no_answer;
    }
    if (is_xrc() && srq_ == nullptr) return MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR;
    if (request_.takes_receive() && posted_receives(owner(), receives()) == 0) return no_receive;
    if (!request_.is_send()) {
      if (request_.is_atomic() && request_.remote.address % 8 != 0)
        return MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR;
      if (!access_memory()) return MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR;
    }
    return request_.takes_receive() ? receive() : 0;
  }

  /// Why the target would drop the message, if it would.
  [[nodiscard]] const char* mismatch() const {
    const queue_pair& sender = message_.sender;
    transport expected = sender.type;
    if (sender.type == transport::dci) expected = transport::dct;
    if (sender.type == transport::xrc_send) expected = transport::xrc_recv;
    if (target_.type != expected) return "which has another transport";
    if (expected == transport::dct)
      return request_.key == target_.dc_key ? nullptr : "which has another access key";
    if (expected == transport::ud)
      return request_.key == target_.attributes.qkey ? nullptr : "which has another Q_Key";
    if (!sender.is_reliable()) return nullptr;
    if (target_.attributes.dest_qp_num != sender.number())
      return "which is connected to another QP";
    return target_.attributes.rq_psn == sender.attributes.sq_psn ? nullptr
                                                                 : "which expects another PSN";
  }

  bool access_memory() {
    u32 access = request_.is_write() ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ;
    if (request_.is_atomic()) access = IBV_ACCESS_REMOTE_ATOMIC;
    if ((target_.attributes.qp_access_flags & access) == 0) return false;
    const sge_list remote{request_.remote};
    if (request_.is_write()) return scatter(owner(), pd(), remote, access, message_.payload);

    std::optional<byte_vector> found = gather(owner(), pd(), remote, access);
    if (!found) return false;
    message_.payload = std::move(*found);
    if (!request_.is_atomic()) return true;
    // Memory holds the number in the host's byte order, and the response is the bytes found there.
    const auto before = load<u64>(message_.payload);
    const bool adds = request_.opcode == MLX5_OPCODE_ATOMIC_FA;
    if (!adds && before != request_.compare) return true;
    const u64 after = request_.swap_or_add + (adds ? before : 0);
    return scatter(owner(), pd(), remote, access, bytes_of(after));
  }

  u8 receive() {
    const u32 index = srq_ != nullptr ? srq_->head : receives().count;
    const sge_list buffers = take_receive_wqe(index);
    // A datagram's buffer starts with room for a GRH, whose contents mean nothing without one.
    if (target_.type == transport::ud)
      message_.payload.insert(message_.payload.begin(), sizeof(ibv_grh), 0xee);

    completion done = receive_completion(target_, index);
    if (is_xrc()) {
      done.cq = srq_->xrc_cq;
      done.fields.srqn_uidx = htobe32(srq_->user_index);
    }
    done.fields.byte_cnt = htobe32(static_cast<u32>(message_.payload.size()));
    done.fields.imm_inval_pkey = request_.immediate;
    done.fields.slid = htobe16(lid_of(message_.sender.device));
    done.fields.flags_rqpn = htobe32(message_.sender.number());
    done.solicited = request_.solicited;
    done.stamp = message_.arrival;
    if (request_.is_send()) place_payload(buffers, done);
    if (done.syndrome == 0) done.kind = receive_kind();
    complete(done);
    if (done.syndrome == 0) return 0;
    return done.syndrome == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR
               ? MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR
               : MLX5_CQE_SYNDROME_REMOTE_OP_ERR;
  }

  [[nodiscard]] u8 receive_kind() const {
    if (request_.is_write()) return MLX5_CQE_RESP_WR_IMM;
    return request_.opcode == MLX5_OPCODE_SEND ? MLX5_CQE_RESP_SEND : MLX5_CQE_RESP_SEND_IMM;
  }

  sge_list take_receive_wqe(u32 index) {
    constexpr u32 end_of_list_key = 0x100;
    byte_vector wqe(receives().stride);
    dma_read(owner(), receives().entry(index), wqe);
    ++receives().count;
    byte_view rest = wqe;
    if (srq_ != nullptr) {
      srq_->head = be16toh(load<mlx5_wqe_srq_next_seg>(rest).next_wqe_index);
      if (srq_->head >= receives().entries)
        violation("malformed-wqe", "an SRQ of {} WQEs links to WQE {}", receives().entries,
                  srq_->head);
    }
    if (srq_ != nullptr || (target_.flags & MLX5_QP_FLAG_SIGNATURE) != 0)
      rest = rest.subspan(segment_size);
    sge_list buffers;
    for (; !rest.empty(); rest = rest.subspan(segment_size)) {
      const sge entry = to_sge(load<mlx5_wqe_data_seg>(rest));
      if (entry.key == end_of_list_key) break;
      buffers.push_back(entry);
    }
    return buffers;
  }

  void place_payload(const sge_list& buffers, completion& done) const {
    const byte_vector& payload = message_.payload;
    const bool scatters_to_cqe = (target_.flags & MLX5_QP_FLAG_SCATTER_CQE) != 0 &&
                                 target_.type != transport::ud && !is_xrc();
    if (payload.size() > total_length(buffers)) {
      done.syndrome = MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
    } else if (scatters_to_cqe && fits_in_cqe(done.cq, payload.size())) {
      done.scattered = payload;
    } else if (!scatter(owner(), srq_ != nullptr ? srq_->pd : pd(), buffers, IBV_ACCESS_LOCAL_WRITE,
                        payload)) {
      done.syndrome = MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
    }
  }

  message& message_;
  const work_request& request_;
  queue_pair& target_;
  shared_receive_queue* srq_;
};

}  // namespace rig::mlx5
