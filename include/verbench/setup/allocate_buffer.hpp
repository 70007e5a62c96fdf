#pragma once
// Chooses the kind of memory for a run's messages.

#include <cstddef>
#include <memory>
#include <utility>

#include <verbench/config/memory_choice.hpp>
#include <verbench/control/peer_monitor.hpp>
#include <verbench/memory/allocator_buffer.hpp>
#include <verbench/memory/device_buffer.hpp>
#include <verbench/memory/file_buffer.hpp>
#include <verbench/memory/gpu_buffer.hpp>
#include <verbench/memory/host_buffer.hpp>
#include <verbench/os/available_memory.hpp>
#include <verbench/setup/run_plan.hpp>

namespace verbench::detail {

inline std::unique_ptr<buffer> allocate_on_gpu(const run_plan& plan, std::size_t bytes) {
  const options& opts = plan.opts;
  if (plan.gpu->gpu.integrated && wants_dmabuf(opts)) {
    notify(opts, plan.gpu->label() +
                     " is integrated and works in host memory, so the flags for "
                     "dma-buf have no effect");
  }
  return gpu_buffer(plan.gpu, bytes,
                    {.dmabuf_only = wants_dmabuf(opts),
                     .pcie_mapping = opts.cuda_pcie_mapping,
                     .data_direct = opts.data_direct,
                     .allocation = or_default<gpu::allocation_kind>(opts.cuda_memory_type, 0)});
}

inline std::unique_ptr<buffer> allocate_buffer(const run_plan& plan, std::size_t bytes,
                                               peer_monitor& peer) {
  const options& opts = plan.opts;
  if (plan.gpu) return allocate_on_gpu(plan, bytes);
  if (opts.allocate_device_memory) {
    device_memory given;
    peer.while_reporting([&] { given = opts.allocate_device_memory(bytes); });  // It may be slow.
    return device_buffer(std::move(given), bytes);
  }
  if (opts.allocator != nullptr) return std::make_unique<allocator_buffer>(bytes, *opts.allocator);
  if (!opts.mapped_file.empty())
    return file_buffer(bytes, opts.mapped_file, opts.mapped_offset.value_or(0));
  if (opts.huge_pages) return huge_page_buffer(bytes);
  if (!opts.on_demand_paging && !plan.is_probe) check_room_for(bytes);
  return host_buffer(bytes);
}

}  // namespace verbench::detail
