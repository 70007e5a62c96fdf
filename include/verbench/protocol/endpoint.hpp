#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <fmt/format.h>

#include <verbench/kernel/job.hpp>
#include <verbench/protocol/layout.hpp>
#include <verbench/protocol/settle.hpp>
#include <verbench/verbs/cm.hpp>
#include <verbench/verbs/memory.hpp>
#include <verbench/verbs/queue_pair.hpp>

namespace verbench::detail {

/// One side's verbs objects. Members are in the order in which they must be created.
struct endpoint {
  agreement deal;
  settings chosen;
  memory_layout layout;
  owned<ibv_pd> pd;
  std::optional<registered_memory> payload;
  std::optional<registered_memory> credit_lines;  ///< On iWARP, and for probes.
  owned<ibv_cq> send_cq;
  owned<ibv_cq> receive_cq;
  std::vector<owned<ibv_ah>> address_handles;
  std::optional<cm_events> cm;
  std::vector<owned<rdma_cm_id>> cm_ids;
  std::vector<owned<ibv_qp>> queue_pairs;
  std::vector<lane> lanes;

  /// Leaves the queue pairs in reset. `progress` moves meanwhile, so the peer keeps waiting.
  endpoint(agreement agreed, std::atomic<std::uint64_t>& progress)
      : deal(std::move(agreed)),
        chosen(settle(deal)),
        layout(deal, chosen),
        pd(own(ibv_alloc_pd(deal.device.context.get()), "allocate a protection domain")) {
    check_memory_limit(deal, chosen, layout);
    register_memory();
    qp_shape shape = create_queues();
    probe(shape);
    while (lanes.size() < chosen.queue_pairs) {
      add_lane(shape);
      ++progress;
    }
  }

  endpoint(const endpoint&) = delete;
  endpoint& operator=(const endpoint&) = delete;
  ~endpoint() {
    if (deal.variant.connection == connection_kind::ud) return;
    for (const owned<rdma_cm_id>& id : cm_ids) rdma_disconnect(id.get());
  }

  [[nodiscard]] link_terms terms() const {
    link_terms terms{.access = deal.is_target() ? remote_access_of(deal.variant.verb) : 0,
                     .mtu = chosen.mtu};
    if (fetches(deal.variant.verb)) {
      // Never 0, which some devices take to withdraw the right to read.
      terms.initiator_reads =
          std::max<std::uint8_t>(1, reads_between(deal.local().port, deal.peer().port));
      terms.responder_reads =
          std::max<std::uint8_t>(1, reads_between(deal.peer().port, deal.local().port));
    }
    return terms;
  }

 private:
  void register_memory() {
    const std::size_t bytes = layout.lane_bytes() * chosen.queue_pairs;
    const bool iwarp = deal.device.iwarp();
    unsigned access = IBV_ACCESS_LOCAL_WRITE | terms().access;
    // iWARP delivers the answer to a read as a write.
    if (iwarp && deal.variant.verb == verb_kind::read && deal.sends())
      access |= IBV_ACCESS_REMOTE_WRITE;
    if (chosen.relaxed_ordering) access |= IBV_ACCESS_RELAXED_ORDERING;
    payload.emplace(pd.get(), bytes, access);
    if (iwarp || deal.is_probe) {
      credit_lines.emplace(
          pd.get(), sizeof(credit_line) * chosen.queue_pairs,
          IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ);
    }
  }

  qp_shape create_queues() {
    qp_shape shape{.pd = pd.get(), .type = qp_type_of(deal.variant.connection)};
    // A reply may complete before the send that caused it, so a ping-pong needs two slots.
    shape.send_slots =
        std::max(chosen.tx_depth + (chosen.credits ? 1 : 0), deal.latency() ? 2U : 1U);
    shape.receive_slots = std::max(chosen.rx_depth, 1U);
    // Room for every slot: after an error, unsignalled requests complete too.
    const auto create_cq = [&](std::uint32_t slots) {
      const auto entries = static_cast<int>(slots * chosen.queue_pairs);
      return own(ibv_create_cq(pd->context, entries, nullptr, nullptr, 0),
                 fmt::format("create a completion queue of {} entries", entries));
    };
    send_cq = create_cq(shape.send_slots);
    receive_cq = create_cq(shape.receive_slots);
    shape.send_cq = send_cq.get();
    shape.receive_cq = receive_cq.get();
    return shape;
  }

  /// Settles the posting API and the inline size by trying them on the real shape.
  void probe(qp_shape& shape) {
    const options& given = deal.given;
    const variant_id variant = deal.variant;
    if (!given.use_old_post_send) {
      shape.extended_operations = extended_operation_of(variant.verb);
      if (!try_create_qp(shape)) shape.extended_operations = 0;
    }
    chosen.extended_posting = shape.extended_operations != 0;
    if (!chosen.extended_posting && !try_create_qp(shape)) fail_to_create(shape);
    if (!deal.sends() || fetches(variant.verb)) return;

    std::uint32_t usual = variant.verb == verb_kind::write ? 220 : 236;
    if (variant.connection == connection_kind::ud) usual = 188;
    const std::uint32_t wanted = or_default(given.inline_size, deal.latency() ? usual : 0);
    shape.inline_size = chosen.inline_size = probe_limit(shape, &qp_shape::inline_size, 0, wanted);
    if (given.inline_size && chosen.inline_size < wanted) {
      refuse(fmt::format("-I {} is more than {} allows", wanted, deal.device.device_name()),
             fmt::format("use at most {}", chosen.inline_size));
    }
  }

  [[noreturn]] void fail_to_create(const qp_shape& shape) const {
    const int code = errno;
    const std::string device = deal.device.device_name();
    const std::string_view type = name(deal.variant.connection);
    const qp_shape smallest{shape.pd, shape.send_cq, shape.receive_cq, shape.type};
    if ((code == EOPNOTSUPP || code == EINVAL) && !try_create_qp(smallest)) {
      unsupported(fmt::format("{} has no {} queue pairs", device, type),
                  "choose another type with -c");
    }
    fail(fmt::format(
             "cannot create {} queue pair {} of {} on {}, with {} send and {} receive slots: {}",
             type, lanes.size() + 1, chosen.queue_pairs, device, shape.send_slots,
             shape.receive_slots, describe_errno(code)),
         fmt::format("lower -q, -t or -r, or raise the memlock limit ({})",
                     describe_memlock_limit()));
  }

  void add_lane(const qp_shape& shape) {
    owned<ibv_qp> qp = try_create_qp(shape);
    if (!qp) fail_to_create(shape);
    lane next;
    next.qp = qp.get();
    next.qp_ex = chosen.extended_posting ? ibv_qp_to_qp_ex(qp.get()) : nullptr;
    next.local = payload->data() + (lanes.size() * layout.lane_bytes());
    next.exposed = next.local + layout.local_bytes + layout.headroom;
    next.lkey = payload->lkey();
    if (credit_lines) {
      next.credit =
          std::construct_at(reinterpret_cast<credit_line*>(credit_lines->data()) + lanes.size());
      next.credit_lkey = credit_lines->lkey();
    }
    queue_pairs.push_back(std::move(qp));
    lanes.push_back(next);
  }
};

/// The part of a job that stays the same for every size.
inline job job_for(endpoint& self, signals& shared) {
  const settings& chosen = self.chosen;
  job work;
  work.lanes = self.lanes;
  work.send_cq = self.send_cq.get();
  work.receive_cq = self.receive_cq.get();
  work.shared = &shared;
  work.sends = self.deal.sends();
  work.receives = self.deal.receives();
  work.initiates = self.deal.side == role::client;
  work.lossy = !is_reliable(self.deal.variant.connection);
  work.depth = chosen.tx_depth;
  work.post_list = chosen.post_list;
  work.signal_interval = chosen.signal_interval;
  work.inline_size = chosen.inline_size;
  work.receive_depth = chosen.rx_depth;
  work.receive_length = chosen.sizes.back();
  work.receive_headroom = self.layout.headroom != 0 ? grh_bytes : 0;
  work.receive_addresses = self.layout.validated_receives;
  work.twin_offset = static_cast<std::uint32_t>(self.layout.twin_offset);
  return work;
}

}  // namespace verbench::detail
