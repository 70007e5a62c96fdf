// The part of a GPU's kernel driver that maps its memory for a NIC.

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "softnic/gpu/host.hpp"
#include "softnic/model/gpu_pages.hpp"
#include "softnic/model/rules.hpp"

namespace softnic::gpu {
namespace {

gpu_pages pin(host& gpus, const std::shared_ptr<allocation>& memory, std::uint64_t address,
              std::size_t length) {
  constexpr std::size_t page = allocation::gpu_page_bytes;
  const std::uint64_t mapped = round_up((address % page) + length, page);
  const std::uint64_t in_use = gpus.bar1_in_use.at(memory->gpu) + mapped;
  if (in_use > gpus.config.bar1_bytes.value_or(in_use)) return {ENOMEM};
  gpus.bar1_in_use.at(memory->gpu) = in_use;
  ++memory->registrations;
  const auto unpin = [&gpus, memory, mapped](std::byte* /*first*/) {
    const std::scoped_lock lock(gpus.mutex);
    gpus.bar1_in_use.at(memory->gpu) -= mapped;
    --memory->registrations;
  };
  return {.bytes = {memory->at(address), unpin}, .gpu = memory->gpu};
}

gpu_pages pin_by_address(host& gpus, std::uint64_t address, std::size_t length, bool on_demand) {
  const std::shared_ptr<allocation> memory = gpus.find(address);
  if (!memory || memory->type == memory_type::pinned) return {};
  // Managed memory moves between host and GPU, so it cannot be pinned.
  if (memory->type == memory_type::managed) return {on_demand ? 0 : EFAULT};
  if (on_demand)
    return {violation("gpu-paging", "on-demand paging cannot reach device memory", EFAULT)};
  if (!has_peer_memory_module(gpus.config) || !gpus.has_gpudirect() ||
      !memory->holds(address, length, allocation::gpu_page_bytes))
    return {EFAULT};
  if (const auto code = gpus.config.peer_memory_errno.value_or(0)) return {static_cast<int>(code)};
  return pin(gpus, memory, address, length);
}

gpu_pages pin_by_fd(host& gpus, int fd, std::uint64_t fd_offset, std::size_t length) {
  struct stat file{};
  if (::fstat(fd, &file) != 0) return {errno};
  const auto range = std::ranges::find(gpus.exports, file.st_ino, &exported_range::inode);
  if (range == gpus.exports.end()) return {};
  const std::shared_ptr<allocation> memory = range->memory.lock();
  if (!memory || fd_offset > range->length || length > range->length - fd_offset) return {EINVAL};
  return pin(gpus, memory, range->address + fd_offset, length);
}

}  // namespace
}  // namespace softnic::gpu

void softgpu_pin_address(std::uint64_t address, std::size_t length, bool on_demand,
                         softnic::gpu_pages* pages) {
  auto& gpus = softnic::gpu::host::get();
  const std::scoped_lock lock(gpus.mutex);
  gpus.read_environment();
  *pages = softnic::gpu::pin_by_address(gpus, address, length, on_demand);
}

void softgpu_pin_dmabuf(int fd, std::uint64_t fd_offset, std::size_t length,
                        softnic::gpu_pages* pages) {
  auto& gpus = softnic::gpu::host::get();
  const std::scoped_lock lock(gpus.mutex);
  gpus.read_environment();
  *pages = softnic::gpu::pin_by_fd(gpus, fd, fd_offset, length);
}
