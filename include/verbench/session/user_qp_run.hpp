#pragma once
// A loop on a queue pair that is somebody else's, and that must be left as it was found.

#include <infiniband/verbs.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include <verbench/config/check_options.hpp>
#include <verbench/config/merge_options.hpp>
#include <verbench/kernel/compiled_variant.hpp>
#include <verbench/kernel/recv_poster.hpp>
#include <verbench/run/explain_error.hpp>
#include <verbench/run/make_row.hpp>
#include <verbench/run/warmup.hpp>
#include <verbench/session/user_qp.hpp>
#include <verbench/verbs/queue_pair.hpp>

namespace verbench::detail {

class borrowed_run {
 public:
  borrowed_run(const compiled_variant& variant, role side, const own_queue_pair& own,
               const workload& asked)
      : loop_(variant.run),
        given_(with_knobs({.size = asked.size,
                           .iterations = asked.iterations,
                           .tx_depth = asked.tx_depth,
                           .post_list = asked.post_list,
                           .signal_interval = asked.signal_interval,
                           .inline_size = asked.inline_size,
                           .timeout_s = asked.timeout_s,
                           .stop = asked.stop},
                          variant.fixed)) {
    validate(variant.id, given_);
    run_.variant = variant.id;
    run_.side = side;
    const ibv_qp_init_attr shape = examine(own);
    describe_job(own);
    fit_queues(shape);
    lay_out(own);
    if (work_.receives)
      check_code(fill_receive_queues(work_, work_.receive_depth), "post a receive");
  }
  borrowed_run(const borrowed_run&) = delete;
  borrowed_run& operator=(const borrowed_run&) = delete;

  row run() {
    if (std::exchange(has_run_, true)) refuse("a kernel runs once", "make another");
    const std::stop_callback on_stop(given_.stop, [&] { shared_.stop = true; });
    throw_if_stopped(given_.stop);
    if (latency()) {
      work_.warmup = warmup_;
    } else if (warmup_ != 0) {
      outcome unmeasured;
      run_loop(warmup_, unmeasured);
    }
    outcome found;
    run_loop(run_.settings.iterations, found);

    const account mine{tally_of(work_, found, latency(), 1), {}};
    account theirs{.counted = {}, .found = {}, .is_inferred = true};
    theirs.counted.sent = work_.receives ? run_.settings.iterations : mine.counted.received;
    row made = make_row(run_, work_.size, warmup_, mine, theirs, found, work_.clock);
    // A passive side times nothing, and nor does a receiver whose first poll took every message.
    if (made.bandwidth && made.bandwidth->messages_per_s == 0) made.bandwidth.reset();
    return made;
  }

 private:
  [[nodiscard]] bool latency() const { return run_.variant.test == test_kind::latency; }

  ibv_qp_init_attr examine(const own_queue_pair& own) {
    const variant_id variant = run_.variant;
    if (own.qp == nullptr || own.qp->qp_type != qp_type_of(variant.connection))
      refuse(fmt::format("this kernel needs a queue pair of type {}", name(variant.connection)));
    ibv_qp_attr now{};
    ibv_qp_init_attr shape{};
    check_code(
        ibv_query_qp(own.qp, &now,
                     IBV_QP_STATE | IBV_QP_CAP | IBV_QP_PATH_MTU | IBV_QP_MAX_QP_RD_ATOMIC, &shape),
        "query the queue pair");
    if (now.qp_state != IBV_QPS_RTS)
      refuse("the queue pair is not ready to send (RTS)", "connect it first");
    if (own.extended_posting && ibv_qp_to_qp_ex(own.qp) == nullptr)
      refuse("the queue pair was not created for ibv_wr_*", "leave extended_posting off");
    ibv_device* const device = own.qp->context->device;
    run_.local.device = ibv_get_device_name(device);
    run_.local.iwarp = device->transport_type == IBV_TRANSPORT_IWARP;
    run_.settings.mtu = bytes_of(now.path_mtu);
    const bool fetching = fetches(variant.verb) && run_.side == role::client;
    // iWARP's drivers need not report it.
    if (fetching && now.max_rd_atomic == 0 && !run_.local.iwarp)
      refuse("the queue pair allows no reads or atomics",
             "connect it with a max_rd_atomic above 0");
    if (fetching && is_atomic(variant.verb) &&
        (own.remote_address | address_of(own.memory.data())) % atomic_bytes != 0)
      refuse("atomics need memory and remote_address to be multiples of 8");
    if (run_.local.iwarp && !latency() && takes_receive(variant.verb))
      unsupported("on iWARP a stream of sends needs flow control, which a kernel alone lacks",
                  "use benchmark<>");
    return shape;
  }

  void describe_job(const own_queue_pair& own) {
    const variant_id variant = run_.variant;
    work_.lanes = {&lane_, 1};
    work_.send_cq = own.qp->send_cq;
    work_.receive_cq = own.qp->recv_cq;
    work_.shared = &shared_;
    work_.clock = timebase::calibrate();
    work_.initiates = run_.side == role::client;
    work_.sends = sends(variant, run_.side, given_);
    work_.receives = takes_receive(variant.verb) && sends(variant, other(run_.side), given_);
    work_.lossy = !is_reliable(variant.connection);
    work_.own_timer = work_.lossy && !latency();
    work_.size =
        is_atomic(variant.verb) ? atomic_bytes : or_default(given_.size, latency() ? 2 : 65536);
    if (variant.connection == connection_kind::ud && !given_.size)
      work_.size = std::min(work_.size, 256U);
    work_.quiet_limit = work_.clock.to_ticks(std::chrono::milliseconds(500));  // Under any timeout.
    run_.settings.iterations = given_.iterations.value_or(1000);
    // A stream's receiver could not tell a lost warm-up message from a measured one.
    if (!(work_.own_timer && takes_receive(variant.verb)))
      warmup_ = warmup_for(run_.settings, work_.size);
    if (work_.sends && variant.connection == connection_kind::ud && own.remote_ah == nullptr)
      refuse("a datagram needs remote_ah, remote_qpn and remote_qkey");
    if (work_.receives && own.qp->srq != nullptr)
      refuse("a kernel cannot take its receives from a shared queue",
             "use a queue pair with its own");
  }

  /// An explicit value must fit, and a default is lowered.
  static std::uint32_t fit(const options::number& asked, std::string_view flag, std::uint32_t usual,
                           std::uint32_t most) {
    if (asked.value_or(0) <= most) return or_default(asked, std::min(usual, most));
    refuse(fmt::format("{} {} is more than this queue pair allows", flag, *asked),
           fmt::format("use at most {}", most));
  }

  void fit_queues(const ibv_qp_init_attr& shape) {
    const bool ping_pong = is_ping_pong(run_.variant);
    const auto entries = [&](const ibv_cq* cq) {
      const bool serves_both = work_.sends && work_.receives && work_.send_cq == work_.receive_cq;
      return static_cast<std::uint32_t>(cq->cqe) / (serves_both ? 2 : 1);
    };
    const std::uint32_t send_slots = std::min(shape.cap.max_send_wr, entries(work_.send_cq));
    const std::uint32_t receive_slots = std::min(shape.cap.max_recv_wr, entries(work_.receive_cq));
    const std::uint32_t least = ping_pong ? 2 : 1;
    if ((work_.sends && send_slots < least) || (work_.receives && receive_slots < least))
      refuse(fmt::format(
          "this test needs {} slots in each queue that it uses, and as many completion entries",
          least));

    const std::uint64_t messages = warmup_ + run_.settings.iterations;
    work_.receive_depth =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(receive_slots, messages));
    receives_left_ = messages - work_.receive_depth;
    if (work_.sends) {
      const std::uint32_t room = fetches(run_.variant.verb) ? 0 : shape.cap.max_inline_data;
      work_.inline_size = fit(given_.inline_size, "-I", latency() ? room : 0, room);
      work_.depth =
          fit(given_.tx_depth, "-t", std::max(128U, or_default(given_.post_list, 1)), send_slots);
      work_.post_list = fit(given_.post_list, "-l", 1, work_.depth);
      const std::uint32_t usual = latency() || work_.size > 8192 ? 1 : 100;
      work_.signal_interval =
          fit(given_.signal_interval, "-Q", work_.post_list > 1 ? work_.post_list : usual,
              shape.sq_sig_all != 0 ? 1 : work_.depth);
    }
    stall_limit_ = stall_limit_for(given_, std::uint64_t{work_.signal_interval} * work_.size);
    work_.stall_limit = work_.clock.to_ticks(stall_limit_);
  }

  void lay_out(const own_queue_pair& own) {
    const borrowed_layout layout(run_.variant, work_.size);
    if (own.memory.size() < layout.bytes()) {
      refuse(fmt::format("{}-byte messages need {} bytes of memory, and there are {}", work_.size,
                         layout.bytes(), own.memory.size()),
             "see memory_needed");
    }
    // A write ping-pong waits for a byte there to change.
    if (layout.twin != 0) own.memory[work_.size - 1] = std::byte{0};
    lane_.qp = own.qp;
    lane_.qp_ex = own.extended_posting ? ibv_qp_to_qp_ex(own.qp) : nullptr;
    lane_.local = &own.memory[layout.local];
    lane_.exposed = &own.memory[layout.exposed];
    lane_.lkey = own.lkey;
    lane_.remote = {own.remote_address, own.rkey};
    lane_.remote_ah = own.remote_ah;
    lane_.remote_qpn = own.remote_qpn;
    lane_.remote_qkey = own.remote_qkey;
    work_.twin_offset = static_cast<std::uint32_t>(layout.twin);
    work_.receive_length = work_.size;
    work_.receive_headroom = layout.exposed != 0 ? grh_bytes : 0;
    if (!latency())
      work_.addresses = work_.receive_addresses =
          cycle::of(work_.size, borrowed_layout::cycle_bytes, borrowed_layout::stride_bytes);
  }

  /// The usual remedies speak of flags, and of a connection that verbench made.
  static std::string remedy_for(const fault& problem) {
    if (problem.what == fault::kind::stalled)
      return "check that the peer runs its kernel, with the same size and count";
    const bool completed = problem.what == fault::kind::send_completion ||
                           problem.what == fault::kind::receive_completion;
    switch (completed ? problem.code : IBV_WC_GENERAL_ERR) {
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

  void run_loop(std::uint64_t count, outcome& found) {
    if (!work_.sends && !work_.receives) return;
    work_.count = count;
    if (work_.receives) {
      work_.rare.receives_to_post = std::min(receives_left_, work_.warmup + count);
      receives_left_ -= work_.rare.receives_to_post;
    }
    loop_(work_, found);
    found.handled = found.sent + found.received;
    if (found.problem.what != fault::kind::none) {
      throw_if_stopped(given_.stop);
      look_for_first_cause(work_, found.problem);
      const error why =
          diagnose({run_, work_, found, work_.sends ? done_ : 0, done_, warmup_, stall_limit_});
      throw error(why.kind(), why.cause(), remedy_for(found.problem));
    }
    done_ += count;
  }

  lane lane_;
  loop loop_;
  options given_;
  result run_;
  signals shared_;
  job work_;
  std::chrono::seconds stall_limit_{};
  std::uint64_t warmup_ = 0;
  std::uint64_t done_ = 0;
  std::uint64_t receives_left_ = 0;  ///< To post, so that the last message takes the last one.
  bool has_run_ = false;
};

// NOLINTNEXTLINE(misc-definitions-in-headers): see entry.hpp
VERBENCH_DETAIL_ENTRY std::function<row()> entry::borrow(const compiled_variant& variant, role side,
                                                         const own_queue_pair& own,
                                                         const workload& asked) {
  return [prepared = std::make_shared<borrowed_run>(variant, side, own, asked)] {
    return prepared->run();
  };
}

}  // namespace verbench::detail
