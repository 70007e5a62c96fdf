#pragma once
// Writes CQEs, and takes a CQ's doorbell.

#include "../model/events.hpp"
#include "formats.hpp"

namespace rig::efa {

inline u32 unpolled(const completion_queue& cq) {
  return static_cast<u16>(cq.cqes.count - cq.cqes.doorbell);
}

inline cqe cqe_for(queue_kind queue, u16 request_id, status outcome) {
  cqe done{};
  done.queue = queue;
  done.request_id = request_id;
  done.outcome = outcome;
  return done;
}

inline void complete(const queue_pair& qp, cqe done) {
  completion_queue* const cq =
      fabric().cqs.find(done.queue == queue_kind::send ? qp.send_cq : qp.recv_cq);
  if (cq == nullptr) return;
  if (unpolled(*cq) >= cq->cqes.entries)
    return violation("cq-overrun", "CQ {} already holds {} CQEs", cq->handle, cq->cqes.entries);
  done.qp_number = static_cast<u16>(qp.number());
  done.on_even_lap = !cq->cqes.on_odd_lap();
  const byte_view bytes = bytes_of(done).first(cq->cqes.stride);
  dma_write(cq->owner, cq->cqes.entry(cq->cqes.count++), bytes, bytes.subspan(cqe::lap_byte, 1));
  notify(*cq, true);
}

/// The doorbell holds the consumer index, and its top bit arms the CQ.
inline void ring_cq_doorbell(completion_queue& cq, u32 doorbell) {
  cq.cqes.doorbell = doorbell;
  if (doorbell >> 31 == 0) return;
  cq.armed = armed_for::any;
  if (unpolled(cq) != 0) notify(cq, true);
}

}  // namespace rig::efa
