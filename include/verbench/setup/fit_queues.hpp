#pragma once
// Fits the inline size and the depths of a QP to the device, with trial QPs. No query reports these
// limits, and they depend on each other: a queue takes its depth times the size of its largest WQE.

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <string>

#include <fmt/format.h>

#include <verbench/setup/run_plan.hpp>
#include <verbench/verbs/queue_pair.hpp>

namespace verbench::detail {

/// The inline size that the device allows in its smallest QP.
inline std::uint32_t fit_inline_size(const run_plan& plan, const qp_init& init,
                                     bool cpu_accessible) {
  if (!plan.sends() || plan.variant.every_verb(is_read_or_atomic)) return 0;
  // The provider copies inline data with the CPU. A side's own `inline_size` was refused earlier.
  if (!cpu_accessible) {
    if (plan.opts.inline_size > 0U)
      notify(plan.opts, "the client's `inline_size` has no effect on this side's GPU memory");
    return 0;
  }
  const std::uint32_t perftest_default =
      std::min(plan.transport().usual_inline, is_write(plan.variant.verb) ? 220U : 236U);
  // The NIC never reads the local memory of an inline message, which is what these three vary.
  const options& opts = plan.opts;
  const bool varies_memory = opts.sges > 1U || opts.working_set_bytes || opts.regions > 1U;
  const std::uint32_t wanted = or_default(
      opts.inline_size,
      plan.latency() && plan.mode() == test_mode::plain && !varies_memory ? perftest_default : 0);
  const std::uint32_t most = probe_limit(init.shallowest(), &qp_init::inline_size, wanted);
  if (plan.opts.inline_size && most < wanted) {
    throw_usage(
        fmt::format("`inline_size` {} is more than {} allows", wanted, plan.device.device_name()),
        fmt::format("use at most {}", most));
  }
  return most;
}

inline void fit_receive_queue(const run_plan& plan, settings& settings, qp_init& init) {
  qp_init receiving = init.shallowest();
  receiving.inline_size = 0;
  const std::uint32_t most = probe_limit(receiving, &qp_init::receive_slots, init.receive_slots);
  if (most == init.receive_slots) return;
  const std::string what = fmt::format("`rx_depth` {} makes a larger receive queue than {} allows",
                                       settings.rx_depth, plan.device.device_name());
  if (plan.opts.rx_depth || most < std::max(2U, settings.receive_list))
    throw_usage(what, fmt::format("use at most `rx_depth` {}", most));
  notify(plan.opts, fmt::format("the default {}; using {}", what, most));
  init.receive_slots = settings.rx_depth = most;
}

/// A default inline size gives way to the depth, and a default depth to an explicit inline size.
inline void fit_send_queue(const run_plan& plan, settings& settings, qp_init& init) {
  const options& opts = plan.opts;
  const std::string device = plan.device.device_name();
  const std::uint32_t most_inline = probe_limit(init, &qp_init::inline_size, init.inline_size);
  if (!opts.inline_size && most_inline < init.inline_size) {
    notify(opts, fmt::format("with `tx_depth` {}, {} has no room for the default `inline_size` {}; "
                             "using {}",
                             settings.tx_depth, device, init.inline_size, most_inline));
    init.inline_size = settings.inline_size = most_inline;
  }
  const std::uint32_t slots = probe_limit(init, &qp_init::send_slots, init.send_slots);
  if (slots == init.send_slots) return;

  const std::uint32_t most =
      settings.tx_depth - std::min(settings.tx_depth, init.send_slots - slots);
  const std::string what = fmt::format(
      "`tx_depth` {}{} makes a larger send queue than {} allows", settings.tx_depth,
      init.inline_size != 0 ? fmt::format(" with `inline_size` {}", init.inline_size) : "", device);
  if (opts.tx_depth || most < std::max(settings.post_list, or_default(opts.signal_interval, 1))) {
    std::string remedy = fmt::format("use at most `tx_depth` {}", most);
    init.inline_size = most_inline;
    if (try_create_qp(init)) remedy += fmt::format(", or at most `inline_size` {}", most_inline);
    throw_usage(what, remedy);
  }
  notify(opts, fmt::format("the default {}; using {}", what, most));
  init.send_slots = slots;
  settings.tx_depth = most;
  settings.signal_interval = std::min(settings.signal_interval, most);
}

/// Lowers the defaults that do not fit, in `settings` and in `init`, and refuses explicit values.
/// Returns false, with errno, if the device refuses the QP for another reason than its size.
[[nodiscard]] inline bool fit_queues(const run_plan& plan, settings& settings, qp_init& init) {
  if (try_create_qp(init)) return true;
  // A lack of memory is the host's, and a figure for what would fit might not hold a moment later.
  if (is_shortage(errno) || !try_create_qp(init.shallowest())) return false;
  fit_receive_queue(plan, settings, init);
  fit_send_queue(plan, settings, init);
  return true;
}

}  // namespace verbench::detail
