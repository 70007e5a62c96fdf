#pragma once
// Chooses the kind of memory for a run's messages.

#include <cstddef>
#include <memory>

#include <verbench/memory/allocator_buffer.hpp>
#include <verbench/memory/device_buffer.hpp>
#include <verbench/memory/file_buffer.hpp>
#include <verbench/memory/host_buffer.hpp>
#include <verbench/os/available_memory.hpp>
#include <verbench/setup/run_plan.hpp>

namespace verbench::detail {

inline std::unique_ptr<buffer> allocate_buffer(const run_plan& plan, std::size_t bytes) {
  const options& opts = plan.opts;
  if (opts.allocate_device_memory) return device_buffer(opts.allocate_device_memory(bytes), bytes);
  if (opts.allocator != nullptr) return std::make_unique<allocator_buffer>(bytes, *opts.allocator);
  if (!opts.mapped_file.empty())
    return file_buffer(bytes, opts.mapped_file, opts.mapped_offset.value_or(0));
  if (opts.huge_pages) return huge_page_buffer(bytes);
  if (!opts.on_demand_paging && !plan.is_probe) check_room_for(bytes);
  return host_buffer(bytes);
}

}  // namespace verbench::detail
