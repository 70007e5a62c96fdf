#pragma once
// Creates an endpoint's CQs and QPs, after probing which posting API and sizes it can have.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/setup/endpoint.hpp>
#include <verbench/setup/fit_queues.hpp>
#include <verbench/verbs/provider_defects.hpp>
#include <verbench/verbs/queue_pair.hpp>

namespace verbench::detail {

[[noreturn]] inline void throw_no_such_qps(const run_plan& plan) {
  throw_unsupported(fmt::format("{} has no {} queue pairs", plan.device.device_name(),
                                name(plan.variant.connection)),
                    plan.variant.is_raw() ? "choose another device with `device`"
                                          : "choose another type with `connection`");
}

class qp_factory {
 public:
  /// Creates each thread's CQs. Where receives are shared, `make_srq(thread, depth)` adds an SRQ.
  qp_factory(endpoint& self, const auto& make_srq)
      : self_(self), plan_(self.plan), settings_(self.settings) {
    // A reply may complete before the send that caused it, so a ping-pong needs two slots.
    init_.send_slots =
        std::max(settings_.tx_depth + reserved_send_slots(settings_), plan_.latency() ? 2U : 1U);
    init_.receive_slots = std::max(settings_.rx_depth, 1U);
    if (settings_.out_of_order) init_.mlx5_flags |= mlx5::create_out_of_order;
    const bool cpu_accessible = self.payload.memory().cpu_accessible();
    if (!cpu_accessible) init_.mlx5_flags |= mlx5::flags_for_device_memory(self.pd->context);
    // A CQ has room for every WR, because after an error the unsignalled ones complete too.
    const std::uint32_t qps = settings_.queue_pairs_per_thread();
    const thread_resources::config wanted{
        .send_entries = init_.send_slots * qps,
        .receive_entries = init_.receive_slots * (settings_.shared_receives ? 1 : qps),
        .completion_vector = settings_.completion_vector,
        .lock_free = !plan_.opts.keep_locks,
        .timestamps = plan_.reads_timestamps()};
    std::vector<std::vector<thread_domain>> domains(settings_.threads);
    if (wanted.lock_free) domains = alloc_thread_domains(self.pd.get(), settings_.threads, qps);
    for (std::vector<thread_domain>& share : domains) {
      thread_resources& thread = self.threads.emplace_back(self.pd.get(), std::move(share), wanted);
      if (settings_.shared_receives) thread.srq = make_srq(thread, init_.receive_slots);
    }
    // If the device ran out of either, the last thread is one that went without.
    settings_.thread_domains = self.threads.back().has_thread_domain();
    settings_.single_threaded_cqs = self.threads.back().has_single_threaded_cqs();
    notify_if_short_of_domains();
    use_queues_of(0);
    if (plan_.sends() || plan_.latency())
      init_.log_dci_streams = static_cast<std::uint8_t>(settings_.log_dci_streams.value_or(0));
    init_.srd.service_level = static_cast<std::uint8_t>(settings_.service_level.value_or(0));
    if (settings_.unsolicited_writes) init_.srd.flags = efa::qp_init_attr::unsolicited_write;
    probe_posting_api();
    if (plan_.sends()) fit_sges();
    init_.inline_size = settings_.inline_size = fit_inline_size(plan_, init_, cpu_accessible);
    if (!fit_queues(plan_, settings_, init_)) throw_cannot_create();
  }

  /// Creates the QP for the next `qp_context`. The endpoint owns it.
  ibv_qp* create_next() {
    ibv_qp* const qp =
        self_.owned_qps.emplace_back(try_create_qp(init_for(self_.qps.size()))).get();
    if (qp == nullptr) throw_cannot_create();
    return qp;
  }

  /// The PD, CQs and SRQ of a QP's thread, and the attributes that the probes found.
  const qp_init& init_for(std::size_t qp_index) {
    use_queues_of(qp_index);
    return init_;
  }

  /// Explains the errno that a failed creation of a QP has just left.
  [[noreturn]] void throw_cannot_create() const {
    const int code = std::abs(errno);
    if (code == EPERM && plan_.variant.is_raw())
      throw_unsupported("this process may not create raw queue pairs", "run it with CAP_NET_RAW");
    const qp_init smallest = init_.smallest(plan_.variant.connection);
    const bool refused = code == EOPNOTSUPP || code == EINVAL || code == ENOSYS || code == 0;
    if (self_.qps.empty() && refused && !try_create_qp(smallest)) throw_no_such_qps(plan_);
    if (refused && settings_.out_of_order)
      fail_to("create a queue pair with out-of-order placement", code, "use `in_order_placement`");
    fail_to(fmt::format("create {} queue pair {} of {} on {}, with {} send and {} receive slots",
                        name(plan_.variant.connection), self_.qps.size() + 1, settings_.queue_pairs,
                        plan_.device.device_name(), init_.send_slots, init_.receive_slots),
            code,
            remedy_for_large_queue(init_.inline_size != 0
                                       ? "`queue_pairs`, `tx_depth`, `rx_depth` or `inline_size`"
                                       : "`queue_pairs`, `tx_depth` or `rx_depth`"));
  }

 private:
  void notify_if_short_of_domains() const {
    const thread_resources& last = self_.threads.back();
    if (settings_.threads == 1 || !self_.threads.front().has_thread_domain() ||
        last.has_own_uar_page())
      return;
    notify(
        plan_.opts,
        fmt::format("{} has too few thread domains left for `threads` {}, so some threads share {}",
                    plan_.device.device_name(), settings_.threads,
                    last.has_thread_domain() ? "doorbell pages" : "doorbell pages and take locks"));
  }

  /// The segments of a verb and of an address leave less room in a WQE than the device reports.
  void fit_sges() {
    const std::uint32_t wanted = settings_.sges.value_or(1);
    if (wanted == 1) return;
    init_.send_sges = probe_limit(init_.shallowest(), &qp_init::send_sges, wanted);
    if (init_.send_sges == wanted) return;
    throw_usage(fmt::format("`sges` {} is more than {} takes in a WR of this test", wanted,
                            plan_.device.device_name()),
                fmt::format("use at most {}", init_.send_sges));
  }

  void use_queues_of(std::size_t qp_index) {
    const thread_resources& thread = self_.thread_of(qp_index);
    init_.pd = thread.pd(qp_index % settings_.queue_pairs_per_thread());
    init_.send_cq = thread.send_cq.get();
    init_.receive_cq = thread.receive_cq.get();
    init_.srq = thread.srq.get();
  }

  void probe_posting_api() {
    const posting_api wanted = posting_of(plan_.opts);
    if (wanted != posting_api::post_send && !plan_.forwards() && plan_.mode() == test_mode::plain) {
      init_.extended_operations = plan_.bits_of_verbs(extended_operation_of);
      if (!try_create_qp(init_.shallowest())) {
        if (plan_.any_verb(plan_.transport().needs_wr_api)) throw_cannot_create();
        init_.extended_operations = 0;
      } else if (avoids_wr_api(wanted)) {
        init_.extended_operations = 0;
      }
    }
    settings_.extended_posting = init_.extended_operations != 0;
    if (!settings_.extended_posting && !try_create_qp(init_.shallowest())) throw_cannot_create();
    if (wanted == posting_api::wr && !settings_.extended_posting && plan_.sends()) {
      throw_unsupported(
          fmt::format("{} cannot post this test's WRs with ibv_wr_*", plan_.device.device_name()),
          "use `posting` post_send");
    }
    // A side with no loop, such as the target of writes, has nothing to post or poll.
    if (wanted != posting_api::direct || (!plan_.sends() && !plan_.receives())) return;
    if (!settings_.thread_domains) {
      refuse_direct_posting(fmt::format(
          "needs BlueFlame registers that no other thread writes, and {} has too few thread "
          "domains left for that",
          plan_.device.device_name()));
    }
    settings_.direct_posting = true;
    settings_.extended_posting = false;
  }

  /// For a device that offers ibv_wr_*. A user who asks for a defective one gets it.
  [[nodiscard]] bool avoids_wr_api(posting_api wanted) const {
    const auto defect = known_defect(plan_.device.limits.vendor_id, provider_feature::wr_api);
    if (!defect) return false;
    const bool avoids = wanted == posting_api::automatic;
    const std::string device = plan_.device.device_name();
    if (plan_.sends() && avoids)
      notify(plan_.opts, fmt::format("{} posts with ibv_post_send, because {}", device, *defect));
    if (plan_.sends() && wanted == posting_api::wr)
      notify(plan_.opts,
             fmt::format("`posting` wr may stall or go wrong on {}, because {}", device, *defect));
    return avoids;
  }

  endpoint& self_;
  const run_plan& plan_;
  settings& settings_;
  qp_init init_ = qp_init{}.smallest(plan_.variant.connection);
};

}  // namespace verbench::detail
