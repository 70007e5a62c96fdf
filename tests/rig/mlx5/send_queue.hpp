#pragma once
// A QP's send queue: fetches WQEs when a doorbell rings, executes them in order and completes them.

#include <deque>
#include <memory>

#include "../model/faults.hpp"
#include "responder.hpp"

namespace rig::mlx5 {

inline constexpr u64 max_message_size = u64{1} << 30;

/// Where a doorbell rang.
struct doorbell_register {
  u32 uar = 0;
  u32 number = 0;  ///< 0 or 1, within the UAR page.
  u32 half = 0;
};

class send_queue : public std::enable_shared_from_this<send_queue> {
 public:
  send_queue(queue_pair& qp, ring blocks, u32 uar)
      : qp_(qp), blocks_(blocks), uar_(uar), freed_by_(blocks.entries) {}

  [[nodiscard]] u32 uar() const { return uar_; }
  [[nodiscard]] std::shared_ptr<send_queue> emptied() const {
    ring blocks = blocks_;
    blocks.count = 0;
    return std::make_shared<send_queue>(qp_, blocks, uar_);
  }

  /// Reads the WQEs up to the doorbell record's index. Returns the blocks of the last one.
  byte_vector fetch(const doorbell_register& rung) {
    if (qp_.state() < IBV_QPS_RTS)
      violation("bad-doorbell", "QP {:#x} is not ready to send", qp_.number());
    if (unfetched() > blocks_.entries) {
      violation("sq-overrun", "QP {:#x} posted {} blocks at once to a ring of {}", qp_.number(),
                unfetched(), blocks_.entries);
      return {};
    }
    byte_vector wqe;
    for (u32 left = unfetched(); left > 0;) {
      wqe = fetch_wqe(rung, left);
      left -= std::min(left, static_cast<u32>(wqe.size() / block_size));
    }
    return wqe;
  }

  void execute() {
    while (!waiting_.empty() && !has_timer_) {
      fetched_wqe& wqe = waiting_.front();
      if (qp_.is_reliable() && now() < wqe.departure + settings.wire_delay)
        return resume_at(wqe.departure + settings.wire_delay);
      completion done{.cq = qp_.send_cq};
      done.syndrome =
          qp_.state() == IBV_QPS_ERR ? u8{MLX5_CQE_SYNDROME_WR_FLUSH_ERR} : transmit(wqe, done);
      if (should_retry(wqe, done.syndrome)) {
        wqe.departure = now();
        return resume_at(now() + retry_interval);
      }
      finish(wqe, done);
      waiting_.pop_front();
    }
  }

  void check_all_were_rung() const {
    if (unfetched() == 0) return;
    violation("missing-doorbell",
              "QP {:#x} has {} blocks in its doorbell record that no doorbell announced",
              qp_.number(), unfetched());
  }

 private:
  struct fetched_wqe {
    u32 start = 0;  ///< In blocks, like `end`, since the QP was created.
    u32 end = 0;
    u8 opcode = 0;
    std::optional<work_request> request{};  ///< Nothing if the WQE is malformed.
    faults injected = faults::for_next_wqe();
    nanoseconds departure = now();
    std::optional<nanoseconds> first_refused{};
  };

  [[nodiscard]] u32 unfetched() const {
    const u32 record = read_record(qp_.owner, blocks_.record).value_or(blocks_.count);
    return static_cast<u16>(record - blocks_.count);
  }

  byte_vector fetch_wqe(const doorbell_register& rung, u32 posted_blocks) {
    const u32 start = blocks_.count;
    const auto index = static_cast<u16>(start);
    const wqe_header header = wqe_header::of({pointer_to(blocks_.entry(start)), block_size});
    byte_vector bytes;
    for (u32 i = 0; i < header.blocks(); ++i) {
      const u8* const block = pointer_to(blocks_.entry(start + i));
      bytes.insert(bytes.end(), block, block + block_size);
    }
    blocks_.count += std::min(header.blocks(), posted_blocks);
    check_last_block_was_free();
    if (settings.trace_wqes) {
      const std::size_t length =
          std::min(bytes.size(), std::size_t{header.segments} * segment_size);
      trace("wqe", "qpn={} index={} uar={} register={} half={} rung={:d} bytes={}", qp_.number(),
            index, rung.uar, rung.number, rung.half, header.blocks() >= posted_blocks,
            hex(byte_view(bytes).first(length)));
    }

    fetched_wqe wqe{.start = start, .end = blocks_.count, .opcode = header.opcode};
    try {
      if (header.blocks() > posted_blocks)
        throw malformed_wqe{"it ends after the doorbell record's index"};
      wqe.request = wqe_parser::parse(qp_, bytes, index);
    } catch (const malformed_wqe& malformed) {
      violation("malformed-wqe", "QP {:#x}, index {}: {}: {}", qp_.number(), index,
                malformed.problem, hex(bytes));
    }
    waiting_.push_back(std::move(wqe));
    return bytes;
  }

  /// This NIC has nearly always finished with a block long before it is reused, and a real one need
  /// not have. So the test is whether the program could know: it must have polled a CQE for that
  /// WQE or a later one.
  void check_last_block_was_free() const {
    if (blocks_.count <= blocks_.entries) return;
    const u32 reused = blocks_.count - 1 - blocks_.entries;
    const completion_queue* const cq = fabric().cqs.find(qp_.send_cq);
    if (reused < completed_) {
      const u32 later_cqes = cq->cqes.count - freed_by_[reused % blocks_.entries];
      if (cq->ignores_overrun || unpolled(*cq) <= later_cqes) return;
    }
    violation("sq-overrun", "QP {:#x} overwrote block {} before it polled a CQE that frees it",
              qp_.number(), reused);
  }

  /// Returns the syndrome, or 0.
  u8 transmit(const fetched_wqe& wqe, completion& done) const {
    if (!wqe.request) return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    if (wqe.injected.error_code != 0) return wqe.injected.error_code;
    const work_request& request = *wqe.request;
    if (request.opcode == MLX5_OPCODE_NOP) return 0;
    if (request.length() > (qp_.type == transport::ud ? 4096 : max_message_size))
      return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
    done.fields.byte_cnt = htobe32(static_cast<u32>(request.length()));

    message sent{qp_, request, request.inline_data, wqe.departure + settings.wire_delay};
    if (!request.fetches() && !request.local.empty()) {
      std::optional<byte_vector> payload = gather(qp_.owner, qp_.pd, request.local, 0);
      if (!payload) return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
      sent.payload = std::move(*payload);
    }
    wqe.injected.apply_to(sent.payload);
    if (!qp_.is_reliable()) {
      done.stamp = wqe.departure;
      const nanoseconds arrival = sent.arrival;
      after_delays(arrival, [sent = std::move(sent)]() mutable { responder::respond(sent); });
      return 0;
    }
    done.stamp = sent.arrival + settings.wire_delay;
    const u8 syndrome = responder::respond(sent);
    if (syndrome != 0 || !request.fetches()) return syndrome;
    wqe.injected.apply_to(sent.payload);
    return place_response(request, sent.payload, done);
  }

  u8 place_response(const work_request& request, const byte_vector& response,
                    completion& done) const {
    const bool scatters_to_cqe =
        qp_.type == transport::rc && (qp_.flags & MLX5_QP_FLAG_SCATTER_CQE) != 0 &&
        (qp_.signals_all || (qp_.flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE) != 0);
    if (scatters_to_cqe && request.signalled && fits_in_cqe(done.cq, response.size())) {
      done.scattered = response;
      return 0;
    }
    if (scatter(qp_.owner, qp_.pd, request.local, IBV_ACCESS_LOCAL_WRITE, response)) return 0;
    return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
  }

  bool should_retry(fetched_wqe& wqe, u8 syndrome) const {
    if ((syndrome != no_answer && syndrome != no_receive) || wqe.injected.error_code != 0)
      return false;
    if (!wqe.first_refused) wqe.first_refused = now();
    const nanoseconds waited = now() - *wqe.first_refused;
    if (syndrome == no_receive) return waited < rnr_time_limit(qp_);
    const nanoseconds ack_timeout = 4096ns * (std::int64_t{1} << qp_.attributes.timeout);
    return qp_.attributes.timeout == 0 || waited < ack_timeout * (qp_.attributes.retry_cnt + 1);
  }

  void resume_at(nanoseconds when) {
    has_timer_ = true;
    schedule(when, [weak = weak_from_this()] {
      const std::shared_ptr<send_queue> queue = weak.lock();
      if (!queue) return;
      queue->has_timer_ = false;
      queue->execute();
    });
  }

  void finish(const fetched_wqe& wqe, completion& done) {
    if (done.syndrome != 0) {
      done.kind = MLX5_CQE_REQ_ERR;
      qp_.attributes.qp_state = IBV_QPS_ERR;
    } else if (!wqe.request->signalled) {
      return;
    }
    done.stamp = last_stamp_ =
        std::max(done.stamp, last_stamp_);  // Delayed CQEs go by their stamps.
    done.fields.srqn_uidx = htobe32(qp_.user_index);
    done.fields.sop_drop_qpn = htobe32(u32{wqe.opcode} << 24 | qp_.number());
    done.fields.wqe_counter = htobe16(static_cast<u16>(wqe.start));
    complete(done, [weak = weak_from_this(), end = wqe.end](u32 cq_count) {
      const std::shared_ptr<send_queue> queue = weak.lock();
      for (; queue && queue->completed_ < end; ++queue->completed_)
        queue->freed_by_[queue->completed_ % queue->blocks_.entries] = cq_count;
    });
  }

  queue_pair& qp_;
  ring blocks_;
  u32 uar_;
  std::deque<fetched_wqe> waiting_;
  bool has_timer_ = false;
  nanoseconds last_stamp_{};
  u32 completed_ = 0;          ///< The blocks that CQEs have covered.
  std::vector<u32> freed_by_;  ///< For each block, the CQ's count after the CQE that covered it.
};

/// The send queues of one open device, by QP number.
using send_queues = std::map<u32, std::shared_ptr<send_queue>>;

}  // namespace rig::mlx5
