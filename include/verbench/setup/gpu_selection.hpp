#pragma once
// Starts a GPU's driver, and pairs a GPU with a NIC.

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <verbench/config/memory_choice.hpp>
#include <verbench/control/peer_monitor.hpp>
#include <verbench/gpu/load_driver.hpp>
#include <verbench/gpu/nearest.hpp>
#include <verbench/os/background_call.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::detail {

/// How long a driver or a context may take to start. On a host with eight idle GPUs and no
/// persistence daemon, that can be tens of seconds.
inline std::chrono::seconds gpu_start_limit(const options& opts) {
  return std::max(std::chrono::seconds(120), stall_limit_for(opts, 0));
}

/// The driver starts in the background, so that this side can answer its peer meanwhile.
class gpu_selection {
 public:
  /// `own` are this side's options. A server on a GPU only passes over its client's `inline_size`.
  explicit gpu_selection(const options& own) : own_inline_size_(own.inline_size.value_or(0)) {}

  /// Starts the driver of the GPU that `opts` asks for, if any. A later call replaces the choice.
  void begin(const options& opts) {
    const memory_kind before = std::exchange(wanted_, memory_of(opts)).kind;
    limit_ = gpu_start_limit(opts);
    if (wanted_.kind == before) return;
    driver_.reset();
    if (wanted_.is_gpu())
      driver_.emplace([kind = wanted_.kind] { return gpu::load_driver(kind); }, limit_);
  }

  [[nodiscard]] const memory_choice& wanted() const { return wanted_; }

  /// What is known within `time` to be wrong with the choice. It is returned and not thrown, so
  /// that the caller can first tell a peer that would otherwise wait on.
  [[nodiscard]] std::optional<error> problem(std::chrono::milliseconds time) const try {
    if (wanted_.kind != memory_kind::host && own_inline_size_ != 0) {
      throw_usage(fmt::format("`inline_size` {} cannot go with GPU memory, because the CPU copies "
                              "inline data",
                              own_inline_size_),
                  "leave it out");
    }
    if (driver_ && driver_->ends_within(time)) candidates();
    return std::nullopt;
  } catch (const error& found) {
    return found;
  }

  /// The rest is only for a choice of a GPU, and this comes first.
  void await_driver(peer_monitor& peer) const {
    await(driver_.value(), peer, "the GPU's driver");
    candidates();
  }

  [[nodiscard]] std::vector<port> nearest_of(std::span<const port> ports, bool data_direct) const {
    return nearest_ports(ports, candidates(), driver_.value().get()->devices, data_direct);
  }

  [[nodiscard]] std::shared_ptr<gpu::context> open_near(const port& nic, bool data_direct,
                                                        peer_monitor& peer) const {
    const background_call<std::shared_ptr<gpu::context>> opening(
        [driver = driver_.value().get(), chosen = nearest_gpu(nic, candidates(), data_direct)] {
          return driver->open(chosen);
        },
        limit_);
    await(opening, peer, "a context on the GPU");
    return opening.get();
  }

 private:
  /// The GPU that was asked for, or all of them if the nearest was.
  // NOLINTNEXTLINE(modernize-use-nodiscard): it also checks that there are any.
  std::span<const gpu::device> candidates() const {
    const gpu::driver& driver = *driver_.value().get();
    if (wanted_.takes_nearest_gpu()) return driver.devices;
    return {&gpu::find_device(driver, wanted_.ordinal, wanted_.pci_address), 1};
  }

  /// The wait counts as progress, so that the peer's timeout does not run.
  void await(const auto& call, peer_monitor& peer, std::string_view what) const {
    for (; !call.ends_within(wait_slice); ++peer.shared().progress) {
      peer.check();
      if (!call.is_overdue()) continue;
      throw_failure(fmt::format("{} did not start in {} s", what, limit_.count()),
                    "see dmesg, and whether nvidia-smi or rocm-smi hangs too");
    }
  }

  std::uint64_t own_inline_size_;
  memory_choice wanted_;
  std::chrono::seconds limit_{};
  std::optional<background_call<std::shared_ptr<const gpu::driver>>> driver_;
};

}  // namespace verbench::detail
