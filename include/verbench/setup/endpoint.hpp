#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <fmt/format.h>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/worker_threads.hpp>
#include <verbench/os/available_memory.hpp>
#include <verbench/setup/buffer_layout.hpp>
#include <verbench/setup/resolve_settings.hpp>
#include <verbench/verbs/memory.hpp>
#include <verbench/verbs/multicast.hpp>
#include <verbench/verbs/queue_pair.hpp>
#include <verbench/verbs/rdma_cm.hpp>
#include <verbench/verbs/srq.hpp>
#include <verbench/verbs/static_rate.hpp>
#include <verbench/verbs/thread_resources.hpp>

namespace verbench::detail {

/// One side's verbs objects. Members are in the order in which they must be created.
struct endpoint {
  agreement deal;
  settings chosen;
  memory_layout layout;
  owned<ibv_pd> pd;
  registered_memory payload;
  std::optional<registered_memory> credit_lines;  ///< On iWARP, and for probes.
  owned<ibv_xrcd> xrc_domain;
  std::vector<thread_queues>
      queues;  ///< For each thread, which has its share of the lanes in turn.
  std::vector<owned<ibv_ah>> address_handles;
  std::optional<cm_events> cm;
  std::vector<owned<rdma_cm_id>> cm_ids;
  /// One for each lane. XRC has one for each lane and direction, those that send first.
  std::vector<owned<ibv_qp>> queue_pairs;
  std::list<membership> groups;
  std::vector<owned<ibv_flow>> flow_rules;
  std::vector<lane> lanes;
  std::uint64_t crew_cpu_ns = 0;  ///< Used so far by threads other than the caller's.

  /// Leaves the queue pairs in reset. `progress` moves meanwhile, so the peer keeps waiting.
  endpoint(agreement agreed, std::atomic<std::uint64_t>& progress)
      : deal(std::move(agreed)),
        chosen(settle(deal)),
        layout(deal, chosen),
        pd(own(ibv_alloc_pd(deal.device.context.get()), "allocate a protection domain")),
        payload(register_payload()) {
    if (deal.device.iwarp() || deal.is_probe) {
      credit_lines.emplace(
          pd.get(), sizeof(credit_line) * chosen.queue_pairs,
          IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ);
    }
    qp_shape shape = create_queues();
    probe(shape);
    for (; lanes.size() < chosen.queue_pairs; ++progress)
      add_lane(on_queues_of(lanes.size(), shape));
    for (std::size_t i = 0; xrc_domain && deal.has_xrc_targets() && i < lanes.size();
         ++i, ++progress) {
      if (!queue_pairs.emplace_back(try_create_xrc_target(xrc_domain.get()))) fail_to_create(shape);
    }
  }

  endpoint(const endpoint&) = delete;
  endpoint& operator=(const endpoint&) = delete;
  ~endpoint() {
    if (deal.over(connection_kind::ud)) return;
    for (const owned<rdma_cm_id>& id : cm_ids) rdma_disconnect(id.get());
  }

  [[nodiscard]] const thread_queues& queues_of(std::size_t lane) const {
    return queues[lane / chosen.queue_pairs_per_thread()];
  }

  [[nodiscard]] std::vector<berth> berths() {
    std::vector<berth> places;
    const std::size_t share = chosen.queue_pairs_per_thread();
    for (const thread_queues& own : queues) {
      const std::size_t thread = places.size();
      places.push_back({std::span(lanes).subspan(thread * share, share), own.send_cq.get(),
                        own.receive_cq.get(), own.srq.get(), own.wakeups.get(),
                        chosen.thread_cores.empty() ? 0 : chosen.thread_cores[thread]});
    }
    return places;
  }

  [[nodiscard]] bool on_second_port(std::size_t lane) const {
    return deal.second && lane >= lanes.size() / 2;
  }

  [[nodiscard]] link_terms terms(std::size_t lane = 0) const {
    const options& given = deal.given;
    link_terms terms{.access = deal.is_target() ? remote_access_of(deal.variant.verb) : 0,
                     .mtu = chosen.mtu,
                     .ack_timeout = or_default<std::uint8_t>(given.ack_timeout, ack_timeout_67ms),
                     .retries = or_default<std::uint8_t>(given.retry_count, most_retries),
                     .pkey_index = chosen.pkey_index,
                     .service_level = narrow<std::uint8_t>(given.service_level),
                     .traffic_class = deal.traffic_class()};
    // perftest keeps the MTU that rdma_cm chose, whatever -m says.
    if (deal.spoken == dialect::stock && deal.by_rdma_cm()) terms.mtu = bytes_of(IBV_MTU_4096);
    if (!given.flow_labels.empty())
      terms.flow_label = given.flow_labels[lane % given.flow_labels.size()];
    if (given.rate_limit && deal.paced_by(rate_limiter::static_rate) && deal.sends())
      terms.static_rate = static_rate_of(given.rate_limit->value).value_or(IBV_RATE_MAX);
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
  [[nodiscard]] registered_memory register_payload() const {
    check_memory_limit(deal, chosen, layout);
    const options& given = deal.given;
    const std::size_t bytes = layout.lane_bytes() * chosen.queue_pairs;
    const bool pins_usual_pages = !given.on_demand_paging && !given.huge_pages &&
                                  given.mapped_file.empty() && given.allocator == nullptr;
    if (pins_usual_pages && !deal.is_probe) check_room_for(bytes);
    unsigned access = IBV_ACCESS_LOCAL_WRITE | terms().access;
    // iWARP delivers the answer to a read as a write.
    if (deal.device.iwarp() && deal.variant.verb == verb_kind::read && deal.sends())
      access |= IBV_ACCESS_REMOTE_WRITE;
    if (chosen.relaxed_ordering) access |= IBV_ACCESS_RELAXED_ORDERING;
    if (given.on_demand_paging) access |= IBV_ACCESS_ON_DEMAND;
    return {pd.get(), bytes, access,
            page_source{given.huge_pages, given.mapped_file, given.mapped_offset.value_or(0),
                        given.allocator},
            given.region_per_queue_pair ? chosen.queue_pairs : 1};
  }

  qp_shape create_queues() {
    qp_shape shape{.type = qp_type_of(deal.variant.connection)};
    // A reply may complete before the send that caused it, so a ping-pong needs two slots.
    shape.send_slots =
        std::max(chosen.tx_depth + (chosen.credits ? 1 : 0), deal.latency() ? 2U : 1U);
    shape.receive_slots = std::max(chosen.rx_depth, 1U);
    if (deal.over(connection_kind::xrc)) {
      xrc_domain = try_open_xrc_domain(pd->context);
      if (!xrc_domain) {
        fail_if_short_to("open an XRC domain");
        lack_connection_type();
      }
    }
    // Room for every slot: after an error, unsignalled requests complete too.
    const std::uint32_t sharers = chosen.queue_pairs_per_thread();
    const thread_queues::wishes wanted{
        .send_entries = shape.send_slots * sharers,
        .receive_entries = shape.receive_slots * (chosen.shared_receives ? 1 : sharers),
        .completion_vector = chosen.completion_vector,
        .lock_free = !deal.given.keep_locks};
    while (queues.size() < chosen.threads) {
      thread_queues& own = queues.emplace_back(pd.get(), wanted);
      if (xrc_domain) {
        own.srq =
            create_xrc_srq(own.pd(), shape.receive_slots, xrc_domain.get(), own.receive_cq.get());
      } else if (chosen.shared_receives) {
        own.srq = create_srq(own.pd(), shape.receive_slots);
      }
    }
    // A device that runs short of either does so at the last thread.
    chosen.thread_domains = queues.back().has_thread_domain();
    chosen.single_threaded_cqs = queues.back().has_single_threaded_cqs();
    return on_queues_of(0, shape);
  }

  [[nodiscard]] qp_shape on_queues_of(std::size_t lane, qp_shape shape) const {
    const thread_queues& own = queues_of(lane);
    shape.pd = own.pd();
    shape.send_cq = own.send_cq.get();
    shape.receive_cq = own.receive_cq.get();
    shape.srq = own.srq.get();
    return shape;
  }

  /// Settles the posting API and the inline size by trying them on the real shape.
  void probe(qp_shape& shape) {
    const options& given = deal.given;
    const variant_id variant = deal.variant;
    if (!given.use_old_post_send && !deal.reflects()) {
      shape.extended_operations = extended_operation_of(variant.verb);
      if (!try_create_qp(shape)) shape.extended_operations = 0;
    }
    chosen.extended_posting = shape.extended_operations != 0;
    if (!chosen.extended_posting && !try_create_qp(shape)) fail_to_create(shape);
    if (!deal.sends() || fetches(variant.verb)) return;

    std::uint32_t usual = is_write(variant.verb) ? 220 : 236;
    if (deal.over(connection_kind::ud)) usual = 188;
    const std::uint32_t wanted = or_default(given.inline_size, deal.latency() ? usual : 0);
    shape.inline_size = chosen.inline_size = probe_limit(shape, &qp_shape::inline_size, 0, wanted);
    if (given.inline_size && chosen.inline_size < wanted) {
      refuse(fmt::format("-I {} is more than {} allows", wanted, deal.device.device_name()),
             fmt::format("use at most {}", chosen.inline_size));
    }
  }

  [[noreturn]] void lack_connection_type() const {
    unsupported(fmt::format("{} has no {} queue pairs", deal.device.device_name(),
                            name(deal.variant.connection)),
                deal.over(connection_kind::raw) ? "choose another device with -d"
                                                : "choose another type with -c");
  }

  [[noreturn]] void fail_to_create(const qp_shape& shape) const {
    const int code = errno;
    if (code == EPERM && deal.over(connection_kind::raw))
      unsupported("this process may not create raw queue pairs", "run it with CAP_NET_RAW");
    const qp_shape smallest{shape.pd, shape.send_cq, shape.receive_cq, shape.type};
    if (lanes.empty() && (code == EOPNOTSUPP || code == EINVAL) && !try_create_qp(smallest))
      lack_connection_type();
    fail_to(fmt::format("create {} queue pair {} of {} on {}, with {} send and {} receive slots",
                        name(deal.variant.connection), lanes.size() + 1, chosen.queue_pairs,
                        deal.device.device_name(), shape.send_slots, shape.receive_slots),
            code,
            fmt::format("lower -q, -t or -r, or raise the memlock limit ({})",
                        describe_memlock_limit()));
  }

  void add_lane(const qp_shape& shape) {
    lane next;
    if (!xrc_domain || deal.has_xrc_senders()) {
      next.qp = queue_pairs.emplace_back(try_create_qp(shape)).get();
      if (next.qp == nullptr) fail_to_create(shape);
      if (chosen.extended_posting) next.qp_ex = ibv_qp_to_qp_ex(next.qp);
    }
    const std::size_t offset = lanes.size() * layout.lane_bytes();
    next.local = payload.data() + offset;
    next.exposed = next.local + layout.local_bytes + layout.headroom;
    next.lkey = payload.lkey(offset);
    if (credit_lines) {
      next.credit =
          std::construct_at(reinterpret_cast<credit_line*>(credit_lines->data()) + lanes.size());
      next.credit_lkey = credit_lines->lkey();
    }
    lanes.push_back(next);
  }
};

}  // namespace verbench::detail
