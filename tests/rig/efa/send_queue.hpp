#pragma once
// A QP's send queue. Each WQE is executed and completed by itself, so SRD's can overtake each
// other.

#include <memory>

#include "../model/faults.hpp"
#include "../model/timers.hpp"
#include "responder.hpp"

namespace rig::efa {

class send_queue : public std::enable_shared_from_this<send_queue> {
 public:
  send_queue(queue_pair& qp, ring wqes) : qp_(qp), wqes_(wqes) {}

  void rewind() { wqes_.count = 0; }

  /// The doorbell holds the producer index.
  void ring_doorbell(u32 doorbell) {
    if (qp_.state() < IBV_QPS_RTS)
      violation("bad-doorbell", "QP {:#x} is not ready to send", qp_.number());
    const u32 posted = static_cast<u16>(doorbell - wqes_.count);
    if (posted + unfinished_ > wqes_.entries)
      return violation("sq-overrun", "QP {:#x} has {} WQEs in a ring of {}", qp_.number(),
                       posted + unfinished_, wqes_.entries);
    for (u32 left = posted; left > 0; --left) fetch(left == 1);
  }

 private:
  /// One SRD message in four takes a slower path.
  static constexpr u32 slow_path_period = 4;
  static constexpr nanoseconds slow_path_delay = 300us;

  struct fetched_wqe {
    send_wqe wqe{};
    bool is_malformed = false;
    faults injected = faults::for_next_wqe();
    nanoseconds posted = now();
  };

  void fetch(bool is_rung) {
    fetched_wqe fetched{*pointer_to<send_wqe>(wqes_.entry(wqes_.count))};
    const auto index = static_cast<u16>(wqes_.count);
    if (settings.trace_wqes)
      trace("wqe", "qpn={} index={} rung={:d} bytes={}", qp_.number(), index, is_rung,
            hex(bytes_of(fetched.wqe)));
    if (const char* const problem = problem_of(fetched.wqe)) {
      violation("malformed-wqe", "QP {:#x}, index {}: {}: {}", qp_.number(), index, problem,
                hex(bytes_of(fetched.wqe)));
      fetched.is_malformed = true;
    }
    if (fetched.injected.repeats)
      fetched.wqe.buffers = pointer_to<send_wqe>(wqes_.entry(wqes_.count - 1))->buffers;
    ++wqes_.count;
    ++unfinished_;
    if (qp_.type == transport::srd && index % slow_path_period == 1)
      return execute_after(slow_path_delay, fetched);
    execute(fetched);
  }

  [[nodiscard]] const char* problem_of(const send_wqe& wqe) const {
    if (!wqe.is_wqe || !wqe.is_first || !wqe.is_last || wqe.has_extension)
      return "it is not one whole WQE";
    if (wqe.on_odd_lap != wqes_.on_odd_lap()) return "it is from another lap of the ring";
    if (wqe.reserved_bit != 0 || wqe.reserved_bits != 0) return "a reserved bit is set";
    if (!wqe.signalled) return "it is not signalled";
    if (wqe.opcode == operation::send) {
      return wqe.length <= (wqe.is_inline ? sizeof wqe.buffers : wqe.buffers.size())
                 ? nullptr
                 : "its data does not fit";
    }
    if (wqe.opcode > operation::write || qp_.type != transport::srd)
      return "the QP's transport has no such opcode";
    if (wqe.is_inline || wqe.length != 1 || wqe.buffers[0].length != wqe.buffers[1].length)
      return "a read or write needs one local buffer, as long as the remote one";
    return nullptr;
  }

  void execute_after(nanoseconds delay, const fetched_wqe& fetched) {
    schedule(now() + delay, [weak = weak_from_this(), fetched] {
      if (const std::shared_ptr<send_queue> queue = weak.lock()) queue->execute(fetched);
    });
  }

  void execute(const fetched_wqe& fetched) {
    const status outcome = transmit(fetched);
    if (outcome == status::remote_no_receive && fetched.injected.error_code == 0 &&
        now() - fetched.posted < rnr_time_limit(qp_))
      return execute_after(retry_interval * unfinished_,
                           fetched);  // The work of retrying stays constant.
    --unfinished_;
    cqe done = cqe_for(queue_kind::send, fetched.wqe.request_id, outcome);
    done.opcode = fetched.wqe.opcode;
    complete(qp_, done);
    // An error that the target reports leaves the QP usable.
    if (outcome == status::ok || outcome >= status::remote_bad_address) return;
    qp_.attributes.qp_state = IBV_QPS_ERR;
    flush_receives(qp_);
  }

  static sge_list local_buffers(const send_wqe& wqe) {
    if (wqe.opcode != operation::send) return {wqe.buffers[1].to_sge()};
    sge_list list;
    for (u32 i = 0; !wqe.is_inline && i < wqe.length; ++i)
      list.push_back(wqe.buffers.at(i).to_sge());
    return list;
  }

  [[nodiscard]] u32 max_size(operation opcode) const {
    if (qp_.type == transport::ud) return 4096;
    return opcode == operation::send ? max_send_size : max_rdma_size;
  }

  [[nodiscard]] status transmit(const fetched_wqe& fetched) const {
    const send_wqe& wqe = fetched.wqe;
    if (qp_.state() == IBV_QPS_ERR) return status::flushed;
    if (fetched.is_malformed) return status::internal_error;
    if (fetched.injected.error_code != 0) return static_cast<status>(fetched.injected.error_code);
    const address_handle* const ah = fabric().ahs.find(wqe.ah);
    if (ah == nullptr || ah->pd != qp_.pd) return status::invalid_ah;
    const sge_list local = local_buffers(wqe);
    if (total_length(local) > max_size(wqe.opcode)) return status::too_long;

    const bool reads = wqe.opcode == operation::read;
    std::optional<byte_vector> payload = gather(qp_.owner, qp_.pd, reads ? sge_list{} : local, 0);
    if (!payload) return status::invalid_lkey;
    if (wqe.is_inline)
      std::ranges::copy(bytes_of(wqe.buffers).first(wqe.length), std::back_inserter(*payload));
    fetched.injected.apply_to(*payload);
    const status outcome = responder::respond(qp_, wqe, *ah, *payload);
    if (qp_.type == transport::ud) return status::ok;
    if (outcome != status::ok || !reads) return outcome;
    fetched.injected.apply_to(*payload);
    return scatter(qp_.owner, qp_.pd, local, IBV_ACCESS_LOCAL_WRITE, *payload)
               ? status::ok
               : status::invalid_lkey;
  }

  queue_pair& qp_;
  ring wqes_;
  u32 unfinished_ = 0;
};

}  // namespace rig::efa
