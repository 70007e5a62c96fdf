#pragma once
// One side's verbs objects for one run.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <verbench/kernel/worker_threads.hpp>
#include <verbench/memory/registered_buffer.hpp>
#include <verbench/setup/allocate_buffer.hpp>
#include <verbench/setup/buffer_layout.hpp>
#include <verbench/setup/direct_queues.hpp>
#include <verbench/setup/resolve_settings.hpp>
#include <verbench/verbs/multicast.hpp>
#include <verbench/verbs/queue_pair.hpp>
#include <verbench/verbs/rdma_cm.hpp>
#include <verbench/verbs/static_rate.hpp>
#include <verbench/verbs/thread_resources.hpp>

namespace verbench::detail {

/// The members are in the order of their creation, so that they are destroyed in a legal order.
struct endpoint {
  run_plan plan;
  verbench::settings settings;
  buffer_layout layout;
  owned<ibv_pd> pd;
  registered_buffer payload;
  std::optional<registered_buffer> credit_blocks;  ///< For iWARP and for probes. In host memory.
  owned<ibv_xrcd> xrc_domain;
  std::vector<thread_resources> threads;  ///< Each thread has an equal, contiguous share of `qps`.
  std::vector<owned<ibv_ah>> address_handles;
  std::optional<cm_events> cm;
  std::vector<owned<rdma_cm_id>> cm_ids;
  std::vector<owned<ibv_qp>> owned_qps;  ///< XRC's send QPs come before its receive QPs.
  std::optional<multicast_membership> receive_group;
  std::optional<multicast_membership> send_group;
  std::vector<owned<ibv_flow>> flow_rules;
  std::vector<qp_context> qps;
  std::optional<direct_queues> direct;
  std::vector<std::uint32_t> remote_rkeys;  ///< Of each region of the peer's working set.
  std::uint64_t worker_cpu_ns = 0;          ///< Used so far by threads other than the caller's.

  /// Leaves the QPs in RESET.
  endpoint(run_plan planned, peer_monitor& peer)
      : plan(std::move(planned)),
        settings(resolve_settings(plan)),
        layout(plan, settings),
        pd(must_create("allocate a protection domain", ibv_alloc_pd, plan.device.context.get())),
        payload(register_payload(peer)) {
    if (plan.device.iwarp() || plan.is_probe) {
      credit_blocks.emplace(
          pd.get(), sizeof(credit_block) * settings.queue_pairs,
          IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ);
    }
    plan.setup.create(*this, peer);
  }

  endpoint(const endpoint&) = delete;
  endpoint& operator=(const endpoint&) = delete;
  ~endpoint() {
    if (plan.transport().datagram()) return;
    for (const owned<rdma_cm_id>& id : cm_ids) rdma_disconnect(id.get());
  }

  /// Gives the next QP its part of the buffers. `qp` is null on an XRC side that sends nothing.
  void add_qp_context(ibv_qp* qp) {
    const std::size_t index = qps.size();
    const std::size_t offset = layout.offset_of(index);
    qp_context& next = qps.emplace_back();
    next.qp = qp;
    if (qp != nullptr && settings.extended_posting) next.qp_ex = ibv_qp_to_qp_ex(qp);
    next.send_buffer = payload.data() + offset;
    next.target_buffer = next.send_buffer + layout.send_bytes + layout.headroom;
    next.lkey = payload.lkey(offset);
    if (!credit_blocks) return;
    next.credit = std::construct_at(reinterpret_cast<credit_block*>(credit_blocks->data()) + index);
    next.credit_lkey = credit_blocks->lkey();
  }

  void set_datagram_address(qp_context& from, ibv_ah_attr route, std::uint32_t qpn,
                            std::uint32_t qkey) {
    address_handles.push_back(
        must_create("create an address handle", ibv_create_ah, pd.get(), &route));
    from.remote_ah = address_handles.back().get();
    from.remote_qpn = qpn;
    from.remote_qkey = qkey;
  }

  /// The keys of each region of the working set that starts at `first`. Empty unless `is_used`.
  [[nodiscard]] std::vector<std::uint32_t> region_keys(const std::byte* first, bool is_used,
                                                       bool remote) const {
    std::vector<std::uint32_t> keys;
    for (std::size_t i = 0; is_used && i < settings.regions.value_or(0); ++i) {
      const auto offset =
          static_cast<std::size_t>(first - payload.data()) + (layout.bytes() / layout.mr_count * i);
      keys.push_back(remote ? payload.rkey(offset) : payload.lkey(offset));
    }
    return keys;
  }

  [[nodiscard]] const thread_resources& thread_of(std::size_t qp_index) const {
    return threads[qp_index / settings.queue_pairs_per_thread()];
  }

  [[nodiscard]] std::vector<thread_share> thread_shares() {
    std::vector<thread_share> shares;
    const std::size_t qps_each = settings.queue_pairs_per_thread();
    for (const thread_resources& own : threads) {
      const std::size_t thread = shares.size();
      shares.push_back({std::span(qps).subspan(thread * qps_each, qps_each), own.send_cq.get(),
                        own.receive_cq.get(), own.srq.get(), own.comp_channel.get(),
                        settings.thread_cores.empty() ? 0 : settings.thread_cores[thread],
                        own.has_single_threaded_cqs()});
    }
    return shares;
  }

  [[nodiscard]] bool on_second_port(std::size_t qp_index) const {
    return plan.second && qp_index >= qps.size() / 2;
  }

  [[nodiscard]] qp_attributes attributes_of(std::size_t qp_index) const {
    const options& opts = plan.opts;
    qp_attributes attrs{.access = remote_access(),
                        .mtu = settings.mtu,
                        .ack_timeout = or_default<std::uint8_t>(opts.ack_timeout, ack_timeout_67ms),
                        .retries = or_default<std::uint8_t>(opts.retry_count, most_retries),
                        .pkey_index = settings.pkey_index,
                        .service_level = narrow<std::uint8_t>(opts.service_level),
                        .traffic_class = plan.traffic_class()};
    // perftest keeps the MTU that rdma_cm chose, whatever its -m says.
    if (plan.protocol == wire_protocol::perftest && plan.by_rdma_cm())
      attrs.mtu = bytes_of(IBV_MTU_4096);
    if (!opts.flow_labels.empty())
      attrs.flow_label = opts.flow_labels[qp_index % opts.flow_labels.size()];
    if (plan.paced_by(rate_limiter::static_rate) && plan.sends())
      attrs.static_rate = static_rate_of(opts.rate_limit->value).value_or(IBV_RATE_MAX);
    if (settings.is_probe_qp(qp_index)) {
      if (opts.probe_service_level)
        attrs.service_level = narrow<std::uint8_t>(opts.probe_service_level);
      if (opts.probe_dscp) attrs.traffic_class = traffic_class_of_dscp(*opts.probe_dscp);
    }
    if (plan.any_verb(is_read_or_atomic)) {
      // Never 0, because some devices then withdraw the right to read.
      attrs.initiator_reads =
          std::max<std::uint8_t>(1, reads_between(plan.local().port, plan.peer().port));
      attrs.responder_reads =
          std::max<std::uint8_t>(1, reads_between(plan.peer().port, plan.local().port));
    }
    return attrs;
  }

 private:
  [[nodiscard]] unsigned remote_access() const {
    return plan.is_target() ? plan.bits_of_verbs(remote_access_of) : 0;
  }

  [[nodiscard]] registered_buffer register_payload(peer_monitor& peer) const {
    check_memory_limit(plan, settings, layout);
    const std::size_t bytes = layout.bytes();
    std::unique_ptr<buffer> made =
        allocate_buffer(plan, round_up(bytes, settings.cycle_bytes), peer);
    unsigned access = IBV_ACCESS_LOCAL_WRITE | remote_access();
    if (plan.polls_last_byte() && !made->cpu_accessible()) access |= IBV_ACCESS_REMOTE_READ;
    // iWARP delivers a read's response as a write.
    if (plan.device.iwarp() && plan.any_verb(is_read) && plan.sends())
      access |= IBV_ACCESS_REMOTE_WRITE;
    if (settings.relaxed_ordering) access |= IBV_ACCESS_RELAXED_ORDERING;
    if (plan.opts.on_demand_paging) access |= IBV_ACCESS_ON_DEMAND;
    return {pd.get(), bytes, access, std::move(made), layout.mr_count};
  }
};

}  // namespace verbench::detail
