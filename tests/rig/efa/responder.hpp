#pragma once
// What the target's NIC does with a message.

#include "cq.hpp"

namespace rig::efa {

struct receive_wr {
  u16 request_id = 0;
  sge_list buffers;
};

inline u32 posted_descriptors(const queue_pair& qp) {
  return static_cast<u16>(qp.receives.doorbell - qp.receives.count);
}

inline receive_wr take_receive(queue_pair& qp) {
  receive_wr taken;
  for (bool is_last = false; !is_last && posted_descriptors(qp) != 0;) {
    const auto descriptor =
        dma_read<receive_descriptor>(qp.owner, qp.receives.entry(qp.receives.count++))
            .value_or(receive_descriptor{});
    taken.request_id = descriptor.request_id;
    taken.buffers.push_back({descriptor.address, descriptor.length, descriptor.key});
    is_last = descriptor.is_last;
  }
  return taken;
}

inline void flush_receives(queue_pair& qp) {
  while (posted_descriptors(qp) != 0)
    complete(qp, cqe_for(queue_kind::receive, take_receive(qp).request_id, status::flushed));
}

inline void ring_receive_doorbell(queue_pair& qp, u32 doorbell) {
  qp.receives.doorbell = doorbell;
  if (posted_descriptors(qp) > qp.receives.entries)
    violation("rq-overrun", "{} receives are posted to a queue of {}", posted_descriptors(qp),
              qp.receives.entries);
  if (qp.state() == IBV_QPS_ERR) flush_receives(qp);
}

class responder {
 public:
  /// A read's response replaces `payload`.
  static status respond(const queue_pair& sender, const send_wqe& wqe, const address_handle& ah,
                        byte_vector& payload) {
    queue_pair* const target = fabric().qp_numbered(wqe.qp_number);
    if (target == nullptr || gid_of(target->device) != ah.gid || target->type != sender.type ||
        !target->can_receive() || has_ended(target->owner))
      return status::remote_bad_qp;
    if (wqe.qkey != target->attributes.qkey) {
      violation("wrong-peer", "QP {:#x} sent to QP {:#x}, which has another Q_Key", sender.number(),
                target->number());
      return status::remote_bad_qp;
    }
    responder answering(sender, wqe, *target, payload);
    return wqe.opcode == operation::send ? answering.receive() : answering.access_memory();
  }

 private:
  static constexpr u16 no_ah = 0xffff;

  responder(const queue_pair& sender, const send_wqe& wqe, queue_pair& target, byte_vector& payload)
      : sender_(sender), wqe_(wqe), target_(target), payload_(payload) {}

  /// The target's address handle for the sender.
  [[nodiscard]] u16 source_ah() const {
    for (const address_handle& ah : fabric().ahs.all())
      if (ah.pd == target_.pd && ah.gid == gid_of(sender_.device))
        return static_cast<u16>(ah.handle);
    return no_ah;
  }

  [[nodiscard]] cqe arrival(u16 request_id) const {
    cqe done = cqe_for(queue_kind::receive, request_id, status::ok);
    done.opcode = wqe_.opcode;
    done.has_immediate = wqe_.has_immediate;
    done.immediate = wqe_.immediate;
    done.length = static_cast<u16>(payload_.size());
    done.length_high = static_cast<u16>(payload_.size() >> 16);
    done.source_ah = source_ah();
    done.source_qp = static_cast<u16>(sender_.number());
    return done;
  }

  status receive() {
    if (posted_descriptors(target_) == 0) return status::remote_no_receive;
    // Only UD's buffers start with room for a GRH.
    if (target_.type == transport::ud) payload_.insert(payload_.begin(), sizeof(ibv_grh), 0xee);
    const receive_wr taken = take_receive(target_);
    cqe done = arrival(taken.request_id);
    if (payload_.size() > total_length(taken.buffers)) {
      done.outcome = status::too_long;
    } else if (!scatter(target_.owner, target_.pd, taken.buffers, IBV_ACCESS_LOCAL_WRITE,
                        payload_)) {
      done.outcome = status::invalid_lkey;
    }
    complete(target_, done);
    if (done.outcome == status::ok) return status::ok;
    return done.outcome == status::too_long ? status::remote_too_short : status::remote_bad_status;
  }

  status access_memory() {
    if (source_ah() == no_ah) return status::remote_unknown_peer;
    const sge_list remote{wqe_.buffers[0].to_sge()};
    if (wqe_.opcode == operation::write) return write(remote);
    std::optional<byte_vector> found =
        gather(target_.owner, target_.pd, remote, IBV_ACCESS_REMOTE_READ);
    if (!found) return status::remote_bad_address;
    payload_ = std::move(*found);
    return status::ok;
  }

  status write(const sge_list& remote) {
    const bool is_unsolicited = (target_.flags & unsolicited_writes) != 0;
    if (wqe_.has_immediate && sender_.flags != target_.flags)
      return status::remote_feature_mismatch;
    if (wqe_.has_immediate && !is_unsolicited && posted_descriptors(target_) == 0)
      return status::remote_no_receive;
    if (!scatter(target_.owner, target_.pd, remote, IBV_ACCESS_REMOTE_WRITE, payload_))
      return status::remote_bad_address;
    if (!wqe_.has_immediate) return status::ok;
    cqe done = arrival(is_unsolicited ? u16{0} : take_receive(target_).request_id);
    done.is_unsolicited = is_unsolicited;
    complete(target_, done);
    return status::ok;
  }

  const queue_pair& sender_;
  const send_wqe& wqe_;
  queue_pair& target_;
  byte_vector& payload_;
};

}  // namespace rig::efa
