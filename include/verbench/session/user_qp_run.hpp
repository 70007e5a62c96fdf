#pragma once
// Runs a loop on a caller's QP, and leaves the QP idle and usable afterwards.

#include <infiniband/verbs.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include <verbench/config/check_options.hpp>
#include <verbench/config/merge_options.hpp>
#include <verbench/kernel/compiled_variant.hpp>
#include <verbench/kernel/queue_control.hpp>
#include <verbench/run/explain_error.hpp>
#include <verbench/run/make_row.hpp>
#include <verbench/run/mix_row.hpp>
#include <verbench/run/request_rings.hpp>
#include <verbench/run/warmup.hpp>
#include <verbench/session/user_qp.hpp>
#include <verbench/verbs/queue_pair.hpp>

namespace verbench::detail {

class user_qp_run {
 public:
  user_qp_run(const compiled_variant& variant, role side, const own_queue_pair& own,
              const workload& asked)
      : loop_(variant.run), opts_(with_knobs(options_of(asked), variant.fixed)) {
    check_options(variant.id, opts_);
    require_classes(variant.id, opts_);
    const std::string needs_rings = why_rings(variant.id, opts_);
    reject_if_missing(!needs_rings.empty() && !variant.id.is_mix(), "in a kernel, " + needs_rings,
                      "verb::mix");
    reject_if_both(opts_.duration_s && opts_.iterations, "`duration_s`", "`iterations`");
    run_.variant = variant.id;
    run_.variant.mixed = verbs_in(opts_);
    run_.side = side;
    const ibv_qp_init_attr init = examine(own);
    fill_loop_args(own);
    fit_queues(init);
    run_.variant.is_mix() ? lay_out_mix(own, init) : lay_out(own);
    prepare();
  }
  user_qp_run(const user_qp_run&) = delete;
  user_qp_run& operator=(const user_qp_run&) = delete;

  /// A counted run posts one receive for each message, so that none stays posted after the last.
  void prepare() {
    if (std::exchange(is_prepared_, true) || !args_.receives) return;
    check_code(fill_receive_queues(args_, args_.receive_depth - receives_posted_),
               "post a receive");
    receives_posted_ = args_.receive_depth;
    receives_left_ = timed() ? endless : warmup_ + run_.settings.iterations - receives_posted_;
  }

  row run() {
    if (has_failed_)
      throw_usage("this kernel's last run failed",
                  "connect the queue pair again, and make another");
    prepare();
    const std::stop_callback on_stop(opts_.stop, [&] { shared_.stop = true; });
    throw_if_stopped(opts_.stop);
    is_prepared_ = false;
    done_ = 0;
    if (latency()) {
      args_.warmup = warmup_;
    } else if (warmup_ != 0) {
      loop_result unmeasured;
      run_loop(warmup_, unmeasured, false);
    }
    loop_result found;
    run_loop(timed() ? endless : run_.settings.iterations, found, true);

    const side_counts mine{counts_of(args_, found, latency()), {}};
    side_counts theirs{.counted = {}, .found = {}, .is_inferred = true};
    theirs.counted.sent =
        args_.receives && !timed() ? run_.settings.iterations : mine.counted.received;
    row made = make_row(run_, args_.size, warmup_, mine, theirs, found, args_.clock);
    // No rate exists on a passive side, or on a receiver whose first poll took every message.
    if (made.bandwidth && made.bandwidth->messages_per_s == 0) made.bandwidth.reset();
    if (rings_ && args_.sends) {
      if (opts_.load_per_s) made.load = {static_cast<double>(*opts_.load_per_s)};
      add_classes(run_.settings, found, args_.clock, made);
    }
    return made;
  }

 private:
  /// With no control connection, a receiver learns from this much silence that its peer has
  /// finished. It is less than any timeout.
  static constexpr std::chrono::milliseconds silence{500};

  static options options_of(const workload& asked) {
    return {.size = asked.size,
            .iterations = asked.iterations,
            .duration_s = asked.duration_s,
            .tx_depth = asked.tx_depth,
            .post_list = asked.post_list,
            .signal_interval = asked.signal_interval,
            .inline_size = asked.inline_size,
            .timeout_s = asked.timeout_s,
            .stop = asked.stop,
            .sges = asked.sges,
            .working_set_bytes = asked.working_set_bytes,
            .access = asked.access,
            .seed = asked.seed,
            .mix = asked.mix,
            .load_per_s = asked.load_per_s,
            .arrivals = asked.arrivals};
  }

  [[nodiscard]] bool timed() const { return run_.settings.duration_s != 0; }
  [[nodiscard]] bool latency() const { return run_.variant.test == test_kind::latency; }

  ibv_qp_init_attr examine(const own_queue_pair& own) {
    const variant_id variant = run_.variant;
    if (own.qp == nullptr || own.qp->qp_type != qp_type_of(variant.connection))
      throw_usage(
          fmt::format("this kernel needs a queue pair of type {}", name(variant.connection)));
    ibv_qp_attr now{};
    ibv_qp_init_attr init{};
    check_code(
        ibv_query_qp(own.qp, &now,
                     IBV_QP_STATE | IBV_QP_CAP | IBV_QP_PATH_MTU | IBV_QP_MAX_QP_RD_ATOMIC, &init),
        "query the queue pair");
    if (now.qp_state != IBV_QPS_RTS)
      throw_usage("the queue pair is not ready to send (RTS)", "connect it first");
    if (own.extended_posting && ibv_qp_to_qp_ex(own.qp) == nullptr)
      throw_usage("the queue pair was not created for ibv_wr_*", "leave extended_posting off");
    if (const posting_api api = posting_of(opts_);
        api != posting_api::automatic && own.extended_posting != (api == posting_api::wr))
      throw_usage(fmt::format("extended_posting contradicts the posting knob, {}", name(api)));
    ibv_device* const device = own.qp->context->device;
    run_.local.device = ibv_get_device_name(device);
    run_.local.iwarp = device->transport_type == IBV_TRANSPORT_IWARP;
    run_.settings.mtu = bytes_of(now.path_mtu);
    const bool fetching = variant.any_verb(is_read_or_atomic) && run_.side == role::client;
    // iWARP drivers may not report max_rd_atomic.
    if (fetching && now.max_rd_atomic == 0 && !run_.local.iwarp)
      throw_usage("the queue pair allows no reads or atomics",
                  "connect it with a max_rd_atomic above 0");
    if (fetching && variant.any_verb(is_atomic) &&
        (own.remote_address | address_of(own.memory.data())) % atomic_bytes != 0)
      throw_usage("atomics need memory and remote_address to be multiples of 8");
    if (run_.local.iwarp && !latency() && consumes_recv(variant.verb))
      throw_unsupported("on iWARP a stream of sends needs flow control, which a kernel alone lacks",
                        "use benchmark<>");
    return init;
  }

  void fill_loop_args(const own_queue_pair& own) {
    const variant_id variant = run_.variant;
    qp_.qp = own.qp;
    qp_.qp_ex = own.extended_posting ? ibv_qp_to_qp_ex(own.qp) : nullptr;
    args_.qps = {&qp_, 1};
    args_.send_cq = own.qp->send_cq;
    args_.receive_cq = own.qp->recv_cq;
    args_.shared = &shared_;
    args_.clock = timebase::calibrate();
    args_.initiates = run_.side == role::client;
    args_.sends = sends(variant, run_.side, opts_);
    args_.receives = consumes_recv(variant.verb) && sends(variant, other(run_.side), opts_);
    args_.lossy = !is_reliable(variant.connection);
    args_.ends_by_local_clock = args_.lossy && !latency();
    args_.size =
        is_atomic(variant.verb) ? atomic_bytes : or_default(opts_.size, latency() ? 2 : 65536);
    if (variant.transport().datagram() && !opts_.size) args_.size = std::min(args_.size, 256U);
    if (variant.is_mix()) args_.size = mean_size(opts_.mix);
    args_.quiet_limit = args_.clock.to_ticks(silence);
    run_.settings.duration_s =
        or_default(opts_.duration_s, variant.is_mix() && !opts_.iterations ? 1 : 0);
    run_.settings.iterations = timed() ? 0 : opts_.iterations.value_or(1000);
    // A stream's receiver could not tell a lost warm-up message from a measured one.
    if (!(args_.ends_by_local_clock && consumes_recv(variant.verb)))
      warmup_ = warmup_for(run_.settings, args_.size);
    if (args_.sends && variant.transport().datagram() && own.remote_ah == nullptr)
      throw_usage("a datagram needs remote_ah, remote_qpn and remote_qkey");
    if (args_.receives && own.qp->srq != nullptr)
      throw_usage("a kernel cannot take its receives from a shared queue",
                  "use a queue pair with its own");
  }

  /// An explicit value must fit, and a default is lowered.
  static std::uint32_t fit(const options::number& asked, std::string_view option,
                           std::uint32_t usual, std::uint32_t most) {
    if (asked.value_or(0) <= most) return or_default(asked, std::min(usual, most));
    throw_usage(fmt::format("{} {} is more than this queue pair allows", option, *asked),
                fmt::format("use at most {}", most));
  }

  void fit_queues(const ibv_qp_init_attr& init) {
    const bool ping_pong = is_ping_pong(run_.variant);
    const auto entries = [&](const ibv_cq* cq) {
      const bool serves_both = args_.sends && args_.receives && args_.send_cq == args_.receive_cq;
      return static_cast<std::uint32_t>(cq->cqe) / (serves_both ? 2 : 1);
    };
    const std::uint32_t send_slots = std::min(init.cap.max_send_wr, entries(args_.send_cq));
    const std::uint32_t receive_slots = std::min(init.cap.max_recv_wr, entries(args_.receive_cq));
    const std::uint32_t least = ping_pong ? 2 : 1;
    if ((args_.sends && send_slots < least) || (args_.receives && receive_slots < least))
      throw_usage(fmt::format(
          "this test needs {} slots in each queue that it uses, and as many completion entries",
          least));

    const std::uint64_t messages = timed() ? endless : warmup_ + run_.settings.iterations;
    args_.receive_depth =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(receive_slots, messages));
    if (args_.sends) {
      const std::uint32_t room =
          run_.variant.every_verb(is_read_or_atomic) ? 0 : init.cap.max_inline_data;
      args_.inline_size = fit(opts_.inline_size, "`inline_size`", latency() ? room : 0, room);
      args_.depth = fit(opts_.tx_depth, "`tx_depth`",
                        std::max(128U, or_default(opts_.post_list, 1)), send_slots);
      args_.post_list = fit(opts_.post_list, "`post_list`", 1, args_.depth);
      const std::uint32_t usual = latency() || run_.variant.is_mix() || args_.size > 8192 ? 1 : 100;
      args_.signal_interval = fit(opts_.signal_interval, "`signal_interval`",
                                  args_.post_list > 1 ? args_.post_list : usual,
                                  init.sq_sig_all != 0 ? 1 : args_.depth);
    }
    std::uint64_t largest = args_.size;
    for (const request_class& each : opts_.mix)
      largest = std::max<std::uint64_t>(largest, each.size);
    stall_limit_ = stall_limit_for(opts_, args_.signal_interval * largest);
    args_.stall_limit = args_.clock.to_ticks(stall_limit_);
  }

  void lay_out(const own_queue_pair& own) {
    const user_qp_layout layout(run_.variant, args_.size);
    if (own.memory.size() < layout.bytes()) {
      throw_usage(fmt::format("{}-byte messages need {} bytes of memory, and there are {}",
                              args_.size, layout.bytes(), own.memory.size()),
                  "see memory_needed");
    }
    // A write ping-pong waits for a byte there to change.
    if (layout.second_buffer != 0) own.memory[args_.size - 1] = std::byte{0};
    qp_.send_buffer = &own.memory[layout.local];
    qp_.target_buffer = &own.memory[layout.target_buffer];
    qp_.lkey = own.lkey;
    qp_.remote = {own.remote_address, own.rkey};
    qp_.remote_ah = own.remote_ah;
    qp_.remote_qpn = own.remote_qpn;
    qp_.remote_qkey = own.remote_qkey;
    args_.second_buffer_offset = static_cast<std::uint32_t>(layout.second_buffer);
    args_.receive_length = args_.size;
    args_.receive_headroom = layout.target_buffer != 0 ? grh_bytes : 0;
    if (!latency())
      args_.addresses = args_.receive_addresses =
          address_ring::of(args_.size, user_qp_layout::cycle_bytes, user_qp_layout::stride_bytes);
  }

  void lay_out_mix(const own_queue_pair& own, const ibv_qp_init_attr& init) {
    settings& chosen = run_.settings;
    if (args_.sends) fit(opts_.sges, "`sges`", 1, init.cap.max_send_sge);
    chosen.sizes = {args_.size};
    chosen.cycle_bytes = user_qp_layout::cycle_bytes;
    chosen.cache_line_bytes = user_qp_layout::stride_bytes;
    chosen.inline_size = args_.inline_size;
    resolve_requests(run_.variant, opts_, chosen);
    if (own.memory.size() < chosen.working_set_bytes) {
      throw_usage(fmt::format("this mix needs {} bytes of memory, and there are {}",
                              chosen.working_set_bytes.value_or(0), own.memory.size()),
                  "give it more, or lower `working_set_bytes`");
    }
    rings_.emplace(run_.variant, run_.side, chosen, args_.qps,
                   request_rings::memory_map{.source = {address_of(own.memory.data()), {own.lkey}},
                                             .target = {},
                                             .remote = {own.remote_address, {}, {own.rkey}}});
    rings_->set_size(args_.size);
    args_.requests = &rings_->args();
    args_.needs_every_address = true;
  }

  /// The remedies of `diagnose` assume a connection that verbench made, so these replace them.
  static std::string remedy_for(const loop_error& problem) {
    if (problem.what == loop_error::kind::stalled)
      return "check that the peer runs its kernel, with the same size and count";
    switch (problem.is_completion() ? problem.code : IBV_WC_GENERAL_ERR) {
      case IBV_WC_LOC_PROT_ERR:
      case IBV_WC_LOC_ACCESS_ERR:
        return "check that lkey covers all of memory, with local write access";
      case IBV_WC_REM_ACCESS_ERR:
      case IBV_WC_REM_INV_REQ_ERR:
      case IBV_WC_REM_OP_ERR:
        return "check remote_address, rkey, the size on both sides, and the access flags of the "
               "peer's memory and queue pair";
      case IBV_WC_RNR_RETRY_EXC_ERR:
        return "construct both kernels before either runs, and connect with an rnr_retry of 7";
      default: return "check that the queue pair is connected to a live peer, and was idle";
    }
  }

  /// Only the client knows when a timed run ends. The server goes on until its peer falls silent.
  [[nodiscard]] loop_args args_for(std::uint64_t count) const {
    loop_args args = args_;
    args.count = count;
    if (args.receives && !timed())
      args.features.receives_to_post = std::min(receives_left_, args.warmup + count);
    if (run_.variant.verb == verb_kind::write)
      args.first_number = static_cast<std::uint8_t>(qp_.last_byte);
    if (count != endless) return args;
    args.duration = args.clock.to_ticks(std::chrono::seconds(run_.settings.duration_s));
    if (args.initiates) return args;
    args.ends_by_local_clock = args.lossy = true;
    args.duration += args.quiet_limit;
    if (!latency()) args.count = endless - 1;  // Its rate must end at its last message.
    return args;
  }

  void run_loop(std::uint64_t count, loop_result& found, bool is_measured) {
    if (!args_.sends && !args_.receives) return;
    loop_args args = args_for(count);
    if (rings_) {
      rings_->begin_loop(count);
      offer_load(rings_->args(), args.clock,
                 is_measured ? static_cast<double>(opts_.load_per_s.value_or(0)) : 0);
      args.duration = offer_for(rings_->args(), args.duration);
    }
    loop_(args, found);
    found.handled = found.sent + found.received;
    if (args.receives) {
      const std::uint64_t reposted = std::min(args.features.receives_to_post, found.received);
      receives_left_ -= timed() ? 0 : reposted;
      receives_posted_ -= static_cast<std::uint32_t>(found.received - reposted);
    }
    if (found.problem.what != loop_error::kind::none) {
      has_failed_ = true;
      throw_if_stopped(opts_.stop);
      look_for_first_cause(args_, found.problem);
      const error why =
          diagnose({run_, args_, found, args_.sends ? done_ : 0, done_, warmup_, stall_limit_});
      throw error(why.kind(), why.cause(), remedy_for(found.problem));
    }
    done_ += count;
  }

  qp_context qp_;
  loop loop_;
  options opts_;
  result run_;
  loop_flags shared_;
  loop_args args_;
  std::chrono::seconds stall_limit_{};
  std::uint64_t warmup_ = 0;
  std::uint64_t done_ = 0;
  std::uint32_t receives_posted_ = 0;
  std::uint64_t receives_left_ = 0;  ///< Those that this run has yet to post.
  bool is_prepared_ = false;
  bool has_failed_ = false;
  std::optional<request_rings> rings_;
};

// NOLINTNEXTLINE(misc-definitions-in-headers): see entry.hpp
VERBENCH_DETAIL_ENTRY user_qp_steps entry::prepare_user_qp(const compiled_variant& variant,
                                                           role side, const own_queue_pair& own,
                                                           const workload& asked) {
  const auto runs = std::make_shared<user_qp_run>(variant, side, own, asked);
  return {[runs] { runs->prepare(); }, [runs] { return runs->run(); }};
}

}  // namespace verbench::detail
