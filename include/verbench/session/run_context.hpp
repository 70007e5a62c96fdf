#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/config/check_options.hpp>
#include <verbench/config/merge_options.hpp>
#include <verbench/control/peer_monitor.hpp>
#include <verbench/kernel/compiled_variant.hpp>
#include <verbench/run/check_row.hpp>
#include <verbench/run/describe_memory.hpp>
#include <verbench/run/explain_slow.hpp>
#include <verbench/run/payload.hpp>
#include <verbench/run/request_caveats.hpp>
#include <verbench/session/device_side.hpp>
#include <verbench/session/direct_check.hpp>
#include <verbench/session/entry.hpp>
#include <verbench/setup/endpoint.hpp>
#include <verbench/setup/gpu_selection.hpp>
#include <verbench/setup/port_offer.hpp>
#include <verbench/setup/thread_cores.hpp>
#include <verbench/verbs/async_events.hpp>
#include <verbench/verbs/counters.hpp>
#include <verbench/verbs/cpu_affinity.hpp>

namespace verbench::detail {

/// One side of one run, with the steps that all protocols share. It fills in `run` as it goes, so
/// that the finished rows survive a failure.
class run_context {
 public:
  static constexpr std::size_t max_endless_rows = 1000;

  /// Checks the options and opens the ports, so that a local problem shows before any connection.
  run_context(role side, const session_args& args, result& into)
      : variant(args.variant),
        run(into),
        find_setup_(args.find_setup),
        gpu_(with_knobs(args.opts, args.variant.fixed)) {
    run.side = side;
    if (side == role::client &&
        (names_many_devices(args.opts.device) || names_many_devices(args.opts.peer_device))) {
      throw_usage("`device` or `peer_device` names several NICs, and this runs on only one",
                  "name one");
    }
    if (side == role::client) require_classes(args.variant.id, args.opts);
    set_test(args.variant, args.opts);
  }

  /// Replaces the test, as a server does when it has the client's request.
  void set_test(const compiled_variant& wanted, const options& in_force) {
    variant = wanted;
    run.variant = wanted.id;
    const bool has_other_ports = opts.dual_port != in_force.dual_port ||
                                 opts.device != in_force.device ||
                                 opts.device_port != in_force.device_port;
    opts = with_knobs(in_force, wanted.fixed);
    run.settings.mode = mode_of(wanted.id, opts);
    check_options(wanted.id, opts);
    // The QPs and MRs need only the verbs that the classes have.
    if (wanted.id.is_mix()) run.variant.mixed = variant.id.mixed = verbs_in(opts);
    if (opts.posting == posting_api::post_send) {  // The first release knows only this spelling.
      opts.posting.reset();
      opts.use_old_post_send = true;
    }
    if (ports.empty() || has_other_ports) open_ports();
    gpu_.begin(opts);
  }

  [[nodiscard]] const gpu_selection& memory() const { return gpu_; }

  /// The first step of a run. Waits for the GPU's driver, and keeps only the ports nearest the GPU.
  void prepare_memory(peer_monitor& peer) {
    if (const std::optional<error> problem = gpu_.problem({})) throw error(*problem);
    if (!gpu_.wanted().is_gpu()) return;
    gpu_.await_driver(peer);
    // An address that rdma_cm connected to names a port, and a server that may use any GPU must
    // stay able to reach any client.
    if (!opts.device.empty() || run.exchange == "rdma_cm" ||
        (gpu_.wanted().takes_nearest_gpu() && run.side == role::server))
      return;
    if (variant.id.is_raw() && std::ranges::any_of(ports, &port::ethernet))
      std::erase_if(ports, [](const port& each) { return !each.ethernet(); });
    const std::size_t before = ports.size();
    ports = gpu_.nearest_of(ports, opts.data_direct);
    if (ports.size() == before) return;
    std::vector<std::string> names;
    names.reserve(ports.size());
    for (const port& each : ports) names.push_back(each.label());
    notify(opts, fmt::format("only the NIC nearest the GPU is tried ({}); `device` chooses another",
                             fmt::join(names, ", or ")));
  }

  [[nodiscard]] run_plan plan_for(const port& device, const path& route) const {
    return {variant.id, variant.fixed, find_setup_(variant.id.connection), run.side, opts,
            device,     route};
  }

  /// A plan for each usable path, the best first.
  [[nodiscard]] std::vector<run_plan> candidates(const std::vector<path>& paths) const {
    std::vector<run_plan> found;
    const auto device_of = [&](const path& route) { return ports[route.of(run.side).port_index]; };
    for (const path& route : paths) {
      const path* const second = opts.dual_port ? second_path(paths, route) : nullptr;
      if (!route.can_be_first() || (opts.dual_port && second == nullptr)) continue;
      if (found.size() == max_probed_paths) break;
      found.push_back(plan_for(device_of(route), route));
      if (second != nullptr) found.back().second = {device_of(*second), *second};
    }
    if (found.empty()) {
      throw_unsupported("`dual_port` needs a device with two active ports at each end",
                        "see verbench info on both hosts");
    }
    return found;
  }

  /// For a peer that sends no offer. It is assumed to have the same ports as this side.
  [[nodiscard]] run_plan plan_for_identical_peer(wire_protocol protocol,
                                                 const std::optional<ip_address>& via) const {
    options plain = opts;  // perftest adds no GRH to carry these.
    plain.traffic_class = plain.type_of_service = plain.dscp = {};
    plain.flow_labels.clear();
    const message::offer mine = make_offer(ports, variant.id, plain, via);
    std::vector<path> paths = rank_paths(mine, mine);
    std::erase_if(paths, [](const path& p) { return p.client.port_index != p.server.port_index; });
    run_plan plan = candidates(paths).front();
    plan.protocol = protocol;
    reject_if_missing(marks_packets(opts) && !plan.local().port.needs_gid && !plan.by_rdma_cm(),
                      opts.dscp
                          ? "with this peer, `dscp`"
                          : "with this peer, `traffic_class`, `type_of_service` or `flow_labels`",
                      "`gid_index` on both sides");
    return plan;
  }

  /// Extends the timeout until the loops begin. Registering memory shows no progress, and takes
  /// time in proportion to its size.
  void allow_for_set_up(peer_monitor& peer) const {
    std::uint64_t size = opts.size.value_or(1U << 23);
    for (const std::uint64_t each : opts.sizes) size = std::max(size, each);
    for (const request_class& each : opts.mix) size = std::max<std::uint64_t>(size, each.size);
    const std::uint64_t bytes = opts.working_set_bytes.value_or(0) +
                                (size * opts.queue_pairs.value_or(1) * opts.threads.value_or(1));
    peer.set_limits(stall_limit_for(opts, 0), stall_limit_for(opts, bytes / 16));
  }

  endpoint& set_up(run_plan plan, peer_monitor& peer) {
    run.local = plan.local().port.identity;
    if (plan.protocol == wire_protocol::native) run.peer = plan.peer().port.identity;
    if (!plan.on_efa()) run.local.traffic_class = plan.traffic_class();
    if (opts.group != nullptr) {
      opts.group->take_port(run.local);
      if (plan.second) opts.group->take_port(plan.second->device.identity());
    }
    // So that a run which fails from here on still records what it was meant to measure.
    run.local.memory.kind = gpu_.wanted().kind;
    if (run.side == role::client && !opts.peer_memory.empty())
      run.peer.memory.kind = parse_memory_choice(opts.peer_memory, "`peer_memory`").kind;
    // The driver's threads would inherit the affinity that is set below.
    if (gpu_.wanted().is_gpu()) plan.gpu = gpu_.open_near(plan.device, opts.data_direct, peer);
    cpu_affinity& thread = affinity_.emplace(plan.device);
    if (!opts.cores.empty()) {
      thread.stay_on_cores(opts.cores);
    } else if (opts.numa_node) {
      thread.stay_on_node(or_default(opts.numa_node, 0));
    } else if (!opts.ignore_numa) {
      thread.stay_near_device();
    }
    if (opts.group != nullptr) take_own_cores(thread);
    run.local.far_from_device = thread.far();
    if (const auto notice = explain_faster_port(run, ports)) notify(opts, *notice);
    counters_.emplace(plan.device);
    asked_counters_.emplace(plan.device, opts.counters);
    make_nonblocking(plan.device.context->async_fd);
    const auto watch_device = [&](const std::string& gpu_remedy) {
      peer.watch_device([device = plan.device,
                         second = plan.second ? plan.second->device.number : 0,
                         gpu_remedy] { return check_device_events(device, second, gpu_remedy); });
    };
    watch_device("");
    if (posting_of(opts) == posting_api::direct && (plan.sends() || plan.receives())) {
      check_direct_support(plan);
      check_one_direct_message(plan, variant.run);
    }
    self_.emplace(plan, peer);
    run.local.memory = self_->payload.memory().describe();
    if (run.local.memory.on_device()) device_.emplace(*self_, peer, run);
    if (uses_gpu_path(run.local)) watch_device(gpu_access_remedy(run, run.side));
    self_->settings.bound_to_numa_node = thread.bound();
    if (opts.threads)
      self_->settings.thread_cores =
          choose_cores(thread.cores(), plan, run.exchange == "in_process" && opts.group == nullptr);
    if (thread.was_confined_to_one_cpu()) notify_of_shared_cpu(plan, self_->settings);
    return *self_;
  }

  void describe_run(const endpoint& self, const addressing& local, const addressing& peer) {
    if (skips_data_check(run))
      notify(opts, "VERBENCH_SKIP_DATA_CHECK is set, so nothing checks that the data arrived");
    notify_of_memory(run, opts, self.payload.memory().whole().size());
    run.settings = self.settings;
    run.local_address = local;
    run.peer_address = peer;
    for (const std::string& notice : caveats_of_requests(self.plan, self.settings))
      notify(opts, notice);
    if (self.plan.polls_last_byte()) {
      run.settings.last_byte_in_order =
          !self.settings.out_of_order && places_writes_in_order(self.owned_qps.back().get());
      const bool any_order = self.plan.transport().unordered || self.settings.out_of_order;
      // EFA keeps the bytes of even one packet in order only within blocks of 128.
      const std::uint32_t in_order = self.settings.out_of_order ? self.settings.mtu : 128;
      if (any_order && self.settings.sizes.back() > in_order) {
        notify(opts,
               fmt::format("{} delivers a message's parts in any order, and this test waits only "
                           "for the last byte, so above {} bytes it may read too low; "
                           "`verb::write_imm` waits for all",
                           self.settings.out_of_order ? "out-of-order placement"
                                                      : name(variant.id.connection),
                           in_order));
      }
    }
  }

  /// Null on host memory.
  [[nodiscard]] device_side* device() { return device_ ? &*device_ : nullptr; }

  using measurer = std::function<std::optional<row>(std::uint32_t size)>;

  /// Calls `measure` for each size in each round, or forever. `measure` may return no row.
  /// It is called again for the same size and round as long as `goes_on` says so.
  void measure_rows(peer_monitor& peer, const measurer& measure,
                    const std::function<bool()>& goes_on = {}) {
    if (opts.on_connected) peer.while_reporting([&] { opts.on_connected(run); });
    for (std::uint32_t round = 1; round <= run.settings.rounds || opts.endless; ++round) {
      for (const std::uint32_t size : run.settings.sizes) {
        do measure_one(peer, measure, size, round);
        while (goes_on && goes_on());
      }
    }
  }

  /// Runs a protocol's steps. Then calls `close` with the error, or with null after a success.
  void run_and_finish(peer_monitor& peer, const std::function<void()>& steps,
                      const std::function<void(const error*)>& close = {}) {
    const auto conclude = [&](const error* problem) {
      if (counters_) {
        // The peer waits for these counters, so a long lifespan is not waited out.
        std::this_thread::sleep_for(
            std::min(counters_->cache_time(), std::chrono::milliseconds(100)));
        counters_->record_changes(run.local);
      }
      if (close) close(problem);
      const bool failed = problem != nullptr && !ends_an_endless_run(peer, *problem);
      if (failed) notify_of_device_error(peer, *problem);
      for (const std::string& notice : explain_result(run, failed)) notify(opts, notice);
      return failed;
    };
    if (opts.time_limit_s) peer.end_after(std::chrono::seconds(*opts.time_limit_s));
    try {
      // While this side waited for its peer, a link may have flapped or changed its LID or MTU.
      if (expired(ports_fresh_until_)) open_ports();
      steps();
    } catch (const error& problem) {
      if (conclude(&problem)) throw;
      return;
    } catch (const std::exception& unexpected) {
      const error problem = as_error(unexpected);
      conclude(&problem);
      if (const std::optional<shortage> lack = shortage_behind(unexpected)) throw shortage(*lack);
      throw;
    }
    conclude(nullptr);
    const deadline teardown = after(std::chrono::seconds(opts.wait_before_teardown_s.value_or(0)));
    while (!expired(teardown) && !opts.stop.stop_requested())
      std::this_thread::sleep_for(wait_slice);
  }

  compiled_variant variant;
  options opts;
  result& run;
  std::vector<port> ports;

 private:
  /// A newly opened device has none of the events from before.
  void open_ports() {
    ports.clear();
    ports = ports_for(variant.id, opts);
    ports_fresh_until_ = after(std::chrono::seconds(1));
  }

  void take_own_cores(cpu_affinity& thread) const {
    const std::vector<std::uint32_t> own = opts.group->take_cores(
        run.side, thread.cores(), or_default(opts.threads, 1), opts.threads.has_value());
    if (!own.empty()) thread.stay_among(own);
  }

  /// A run that has failed with `problem` may have a cause in the device that it has not named.
  void notify_of_device_error(peer_monitor& peer, const error& problem) const {
    std::optional<error> found = peer.unread_device_error();
    if (!found && self_) found = error_if_down_now(self_->plan.device);
    if (found && found->cause() != problem.cause()) notify(opts, found->what());
  }

  [[nodiscard]] std::uint64_t cpu_ns() const {
    return thread_cpu_ns() + self_.value().worker_cpu_ns;
  }

  /// Whether `problem` is the normal end of an endless run. Stock perftest looks the same whether
  /// it was killed or failed, so its end counts as normal only after a row is done.
  bool ends_an_endless_run(peer_monitor& peer, const error& problem) const {
    if (!opts.endless || !peer.interrupted()) return false;
    if (opts.stop.stop_requested()) return true;
    const bool only_sleeps =
        !run.settings.sizes.empty() && run.settings.tx_depth + run.settings.rx_depth == 0;
    if (run.rows.empty() && !only_sleeps) return false;
    notify(opts, problem.cause());
    return true;
  }

  void measure_one(peer_monitor& peer, const measurer& measure, std::uint32_t size,
                   std::uint32_t round) {
    const counter_snapshot before = asked_counters_.value().renewed();
    const std::uint64_t began_ns = steady_ns();
    const std::uint64_t cpu_before_ns = cpu_ns();
    std::optional<row> done = measure(size);
    run.settings.lock_free_polling = self_.value().settings.lock_free_polling;
    if (!done) return;
    done->round = round;
    done->cpu_share =
        std::min<double>(run.settings.threads, static_cast<double>(cpu_ns() - cpu_before_ns) /
                                                   static_cast<double>(steady_ns() - began_ns));
    if (device_) device_->read_link_speed();

    peer.while_reporting([&] {
      // An endless run's traffic goes on, so what one row misses the next one counts.
      if (!opts.endless) std::this_thread::sleep_for(before.cache_time());
      done->counters = before.asked_increases();
      check_row(run, opts, *done);
      if (device_) device_->check_row(*done);
      if (opts.endless && run.rows.size() == max_endless_rows) run.rows.erase(run.rows.begin());
      run.rows.push_back(std::move(*done));
      if (opts.on_row) opts.on_row(run, run.rows.back());
    });
  }

  setup_lookup find_setup_;
  deadline ports_fresh_until_;
  std::optional<cpu_affinity> affinity_;
  std::optional<counter_snapshot> counters_;
  std::optional<counter_snapshot> asked_counters_;
  gpu_selection gpu_;
  std::optional<endpoint> self_;
  std::optional<device_side> device_;
};

}  // namespace verbench::detail
