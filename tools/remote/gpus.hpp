#pragma once
// GPUs, for the programs that make or serve many runs.

#include <array>
#include <chrono>
#include <memory>
#include <vector>

#include <verbench/config/option_descriptor.hpp>
#include <verbench/gpu/driver.hpp>
#include <verbench/measure/result.hpp>

namespace verbench::tools {

/// The GPU options that suite and tune take. They have no --odp, which `cuda_memory_type` needs.
std::vector<const option_descriptor*> gpu_options();

/// How long a run may wait for a GPU's driver and then its context, on top of any other limit.
std::chrono::seconds gpu_start_allowance(const options& opts);

/// CUDA if this host has such a GPU, or else ROCm. Throws `error` if it has neither, or if a driver
/// that it has is broken.
memory_kind installed_gpu_kind(const options& opts);

/// Keeps GPUs' contexts open between runs. Each run would otherwise spend seconds on starting one.
class held_gpus {
 public:
  /// Starts the GPU that `opts` asks for, if any, as a run on `nic` would. Throws `error`.
  void open(const options& opts, const host& nic);

  /// Call this during a run, while `memory` is in use in this process. It replaces the context that
  /// was kept for that side.
  void keep(role side, const memory_info& memory);

 private:
  std::vector<std::shared_ptr<detail::gpu::context>> opened_;
  std::array<std::shared_ptr<detail::gpu::context>, 2> kept_;
};

}  // namespace verbench::tools
