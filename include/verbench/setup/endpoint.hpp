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
#include <verbench/memory/registered_buffer.hpp>
#include <verbench/os/available_memory.hpp>
#include <verbench/setup/buffer_layout.hpp>
#include <verbench/setup/resolve_settings.hpp>
#include <verbench/verbs/multicast.hpp>
#include <verbench/verbs/queue_pair.hpp>
#include <verbench/verbs/rdma_cm.hpp>
#include <verbench/verbs/srq.hpp>
#include <verbench/verbs/static_rate.hpp>
#include <verbench/verbs/thread_resources.hpp>

namespace verbench::detail {

/// One side's verbs objects. Members are in the order in which they must be created.
struct endpoint {
  run_plan plan;
  settings chosen;
  buffer_layout layout;
  owned<ibv_pd> pd;
  registered_memory payload;
  std::optional<registered_memory> credit_blocks;  ///< On iWARP, and for probes.
  owned<ibv_xrcd> xrc_domain;
  std::vector<thread_resources>
      queues;  ///< For each thread, which has its share of the lanes in turn.
  std::vector<owned<ibv_ah>> address_handles;
  std::optional<cm_events> cm;
  std::vector<owned<rdma_cm_id>> cm_ids;
  /// One for each lane. XRC has one for each lane and direction, those that send first.
  std::vector<owned<ibv_qp>> queue_pairs;
  std::list<multicast_membership> groups;
  std::vector<owned<ibv_flow>> flow_rules;
  std::vector<qp_context> qps;
  std::uint64_t worker_cpu_ns = 0;  ///< Used so far by threads other than the caller's.

  /// Leaves the queue pairs in reset. `progress` moves meanwhile, so the peer keeps waiting.
  endpoint(run_plan agreed, std::atomic<std::uint64_t>& progress)
      : plan(std::move(agreed)),
        chosen(resolve_settings(plan)),
        layout(plan, chosen),
        pd(own(ibv_alloc_pd(plan.device.context.get()), "allocate a protection domain")),
        payload(register_payload()) {
    if (plan.device.iwarp() || plan.is_probe) {
      credit_blocks.emplace(
          pd.get(), sizeof(credit_block) * chosen.queue_pairs,
          IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ);
    }
    qp_init init = create_queues();
    probe(init);
    for (; qps.size() < chosen.queue_pairs; ++progress) add_qp(on_queues_of(qps.size(), init));
    for (std::size_t i = 0; xrc_domain && plan.has_xrc_targets() && i < qps.size();
         ++i, ++progress) {
      if (!queue_pairs.emplace_back(try_create_xrc_target(xrc_domain.get()))) fail_to_create(init);
    }
  }

  endpoint(const endpoint&) = delete;
  endpoint& operator=(const endpoint&) = delete;
  ~endpoint() {
    if (plan.over(connection_kind::ud)) return;
    for (const owned<rdma_cm_id>& id : cm_ids) rdma_disconnect(id.get());
  }

  [[nodiscard]] const thread_resources& queues_of(std::size_t qp_index) const {
    return queues[qp_index / chosen.queue_pairs_per_thread()];
  }

  [[nodiscard]] std::vector<thread_share> thread_shares() {
    std::vector<thread_share> places;
    const std::size_t share = chosen.queue_pairs_per_thread();
    for (const thread_resources& own : queues) {
      const std::size_t thread = places.size();
      places.push_back({std::span(qps).subspan(thread * share, share), own.send_cq.get(),
                        own.receive_cq.get(), own.srq.get(), own.comp_channel.get(),
                        chosen.thread_cores.empty() ? 0 : chosen.thread_cores[thread]});
    }
    return places;
  }

  [[nodiscard]] bool on_second_port(std::size_t qp_index) const {
    return plan.second && qp_index >= qps.size() / 2;
  }

  [[nodiscard]] qp_attributes terms(std::size_t qp_index = 0) const {
    const options& opts = plan.opts;
    qp_attributes terms{.access = plan.is_target() ? remote_access_of(plan.variant.verb) : 0,
                        .mtu = chosen.mtu,
                        .ack_timeout = or_default<std::uint8_t>(opts.ack_timeout, ack_timeout_67ms),
                        .retries = or_default<std::uint8_t>(opts.retry_count, most_retries),
                        .pkey_index = chosen.pkey_index,
                        .service_level = narrow<std::uint8_t>(opts.service_level),
                        .traffic_class = plan.traffic_class()};
    // perftest keeps the MTU that rdma_cm chose, whatever -m says.
    if (plan.protocol == wire_protocol::perftest && plan.by_rdma_cm())
      terms.mtu = bytes_of(IBV_MTU_4096);
    if (!opts.flow_labels.empty())
      terms.flow_label = opts.flow_labels[qp_index % opts.flow_labels.size()];
    if (opts.rate_limit && plan.paced_by(rate_limiter::static_rate) && plan.sends())
      terms.static_rate = static_rate_of(opts.rate_limit->value).value_or(IBV_RATE_MAX);
    if (is_read_or_atomic(plan.variant.verb)) {
      // Never 0, which some devices take to withdraw the right to read.
      terms.initiator_reads =
          std::max<std::uint8_t>(1, reads_between(plan.local().port, plan.peer().port));
      terms.responder_reads =
          std::max<std::uint8_t>(1, reads_between(plan.peer().port, plan.local().port));
    }
    return terms;
  }

 private:
  [[nodiscard]] registered_memory register_payload() const {
    check_memory_limit(plan, chosen, layout);
    const options& opts = plan.opts;
    const std::size_t bytes = layout.bytes_per_qp() * chosen.queue_pairs;
    const bool pins_usual_pages = !opts.on_demand_paging && !opts.huge_pages &&
                                  opts.mapped_file.empty() && opts.allocator == nullptr;
    if (pins_usual_pages && !plan.is_probe) check_room_for(bytes);
    unsigned access = IBV_ACCESS_LOCAL_WRITE | terms().access;
    // iWARP delivers the answer to a read as a write.
    if (plan.device.iwarp() && plan.variant.verb == verb_kind::read && plan.sends())
      access |= IBV_ACCESS_REMOTE_WRITE;
    if (chosen.relaxed_ordering) access |= IBV_ACCESS_RELAXED_ORDERING;
    if (opts.on_demand_paging) access |= IBV_ACCESS_ON_DEMAND;
    return {pd.get(), bytes, access,
            page_source{opts.huge_pages, opts.mapped_file, opts.mapped_offset.value_or(0),
                        opts.allocator},
            opts.region_per_queue_pair ? chosen.queue_pairs : 1};
  }

  qp_init create_queues() {
    qp_init init{.type = qp_type_of(plan.variant.connection)};
    // A reply may complete before the send that caused it, so a ping-pong needs two slots.
    init.send_slots =
        std::max(chosen.tx_depth + (chosen.credits ? 1 : 0), plan.latency() ? 2U : 1U);
    init.receive_slots = std::max(chosen.rx_depth, 1U);
    if (plan.over(connection_kind::xrc)) {
      xrc_domain = try_open_xrc_domain(pd->context);
      if (!xrc_domain) {
        fail_if_short_to("open an XRC domain");
        lack_connection_type();
      }
    }
    // Room for every slot: after an error, unsignalled requests complete too.
    const std::uint32_t sharers = chosen.queue_pairs_per_thread();
    const thread_resources::config wanted{
        .send_entries = init.send_slots * sharers,
        .receive_entries = init.receive_slots * (chosen.shared_receives ? 1 : sharers),
        .completion_vector = chosen.completion_vector,
        .lock_free = !plan.opts.keep_locks};
    while (queues.size() < chosen.threads) {
      thread_resources& own = queues.emplace_back(pd.get(), wanted);
      if (xrc_domain) {
        own.srq =
            create_xrc_srq(own.pd(), init.receive_slots, xrc_domain.get(), own.receive_cq.get());
      } else if (chosen.shared_receives) {
        own.srq = create_srq(own.pd(), init.receive_slots);
      }
    }
    // A device that runs short of either does so at the last thread.
    chosen.thread_domains = queues.back().has_thread_domain();
    chosen.single_threaded_cqs = queues.back().has_single_threaded_cqs();
    return on_queues_of(0, init);
  }

  [[nodiscard]] qp_init on_queues_of(std::size_t qp_index, qp_init init) const {
    const thread_resources& own = queues_of(qp_index);
    init.pd = own.pd();
    init.send_cq = own.send_cq.get();
    init.receive_cq = own.receive_cq.get();
    init.srq = own.srq.get();
    return init;
  }

  /// Settles the posting API and the inline size by trying them on the real shape.
  void probe(qp_init& init) {
    const options& opts = plan.opts;
    const variant_id variant = plan.variant;
    if (!opts.use_old_post_send && !plan.forwards()) {
      init.extended_operations = extended_operation_of(variant.verb);
      if (!try_create_qp(init)) init.extended_operations = 0;
    }
    chosen.extended_posting = init.extended_operations != 0;
    if (!chosen.extended_posting && !try_create_qp(init)) fail_to_create(init);
    if (!plan.sends() || is_read_or_atomic(variant.verb)) return;

    std::uint32_t usual = is_write(variant.verb) ? 220 : 236;
    if (plan.over(connection_kind::ud)) usual = 188;
    const std::uint32_t wanted = or_default(opts.inline_size, plan.latency() ? usual : 0);
    init.inline_size = chosen.inline_size = probe_limit(init, &qp_init::inline_size, 0, wanted);
    if (opts.inline_size && chosen.inline_size < wanted) {
      throw_usage(fmt::format("-I {} is more than {} allows", wanted, plan.device.device_name()),
                  fmt::format("use at most {}", chosen.inline_size));
    }
  }

  [[noreturn]] void lack_connection_type() const {
    throw_unsupported(fmt::format("{} has no {} queue pairs", plan.device.device_name(),
                                  name(plan.variant.connection)),
                      plan.over(connection_kind::raw) ? "choose another device with -d"
                                                      : "choose another type with -c");
  }

  [[noreturn]] void fail_to_create(const qp_init& init) const {
    const int code = errno;
    if (code == EPERM && plan.over(connection_kind::raw))
      throw_unsupported("this process may not create raw queue pairs", "run it with CAP_NET_RAW");
    const qp_init smallest{init.pd, init.send_cq, init.receive_cq, init.type};
    if (qps.empty() && (code == EOPNOTSUPP || code == EINVAL) && !try_create_qp(smallest))
      lack_connection_type();
    fail_to(fmt::format("create {} queue pair {} of {} on {}, with {} send and {} receive slots",
                        name(plan.variant.connection), qps.size() + 1, chosen.queue_pairs,
                        plan.device.device_name(), init.send_slots, init.receive_slots),
            code,
            fmt::format("lower -q, -t or -r, or raise the memlock limit ({})",
                        describe_memlock_limit()));
  }

  void add_qp(const qp_init& init) {
    qp_context next;
    if (!xrc_domain || plan.has_xrc_senders()) {
      next.qp = queue_pairs.emplace_back(try_create_qp(init)).get();
      if (next.qp == nullptr) fail_to_create(init);
      if (chosen.extended_posting) next.qp_ex = ibv_qp_to_qp_ex(next.qp);
    }
    const std::size_t offset = qps.size() * layout.bytes_per_qp();
    next.send_buffer = payload.data() + offset;
    next.target_buffer = next.send_buffer + layout.send_bytes + layout.headroom;
    next.lkey = payload.lkey(offset);
    if (credit_blocks) {
      next.credit =
          std::construct_at(reinterpret_cast<credit_block*>(credit_blocks->data()) + qps.size());
      next.credit_lkey = credit_blocks->lkey();
    }
    qps.push_back(next);
  }
};

}  // namespace verbench::detail
