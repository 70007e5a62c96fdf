// Allocating, copying and exporting the stand-in GPUs' memory.

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "softnic/gpu/host.hpp"
#include "softnic/model/rules.hpp"

namespace softnic::gpu {

std::size_t host::total_bytes() const {
  return config.gpu_memory_bytes.value_or(std::uint64_t{4} << 30);
}

std::size_t host::free_bytes(std::uint32_t gpu) const {
  std::size_t left = total_bytes();
  for (const auto& [address, memory] : allocations) {
    if (memory->gpu == gpu && memory->type == memory_type::device)
      left -= std::min(left, memory->size);
  }
  return left;
}

std::uint64_t host::allocate(memory_type type, std::uint32_t gpu, std::size_t bytes) {
  constexpr std::size_t host_bytes = std::size_t{1} << 40;
  require(bytes != 0);
  require(bytes <= host_bytes && (type != memory_type::device || bytes <= free_bytes(gpu)),
          out_of_memory);
  const auto made = std::make_shared<allocation>(type, gpu, bytes);
  allocations[made->address()] = made;
  return made->address();
}

void host::free(std::uint64_t address, bool is_pinned) {
  if (address == 0) return;
  synchronize();
  const auto found = allocations.find(address);
  enforce(found != allocations.end() && (found->second->type == memory_type::pinned) == is_pinned,
          "gpu-range", "only the start of a live allocation of that kind can be freed");
  if (found->second->registrations != 0)
    violation("gpu-free", "GPU memory was freed while it was still registered");
  allocations.erase(found);
}

std::shared_ptr<allocation> host::find(std::uint64_t address) const {
  for (const auto& [start, memory] : allocations)
    if (address - memory->block_address() < memory->block_bytes()) return memory;
  return nullptr;
}

std::shared_ptr<allocation> host::holding(std::uint64_t address, std::size_t length,
                                          std::size_t unit) const {
  std::shared_ptr<allocation> memory = find(address);
  enforce(memory && memory->holds(address, length, unit), "gpu-range",
          "the range is not inside one allocation");
  return memory;
}

void host::synchronize() {
  if (queued) std::exchange(queued, nullptr)();
}

void host::fill(std::uint64_t to, int value, std::size_t length) {
  if (length == 0) return;
  const std::shared_ptr<allocation> memory = holding(to, length);
  synchronize();
  queued = [=] { std::memset(memory->at(to), value, length); };
  if (memory->is_synchronous || memory->type == memory_type::pinned) synchronize();
}

void host::copy_in(std::uint64_t to, const void* from, std::size_t length, bool may_queue) {
  constexpr std::size_t staging_bytes = 65536;
  if (length == 0) return;
  inject(config.gpu_copy_error);
  const std::shared_ptr<allocation> memory = holding(to, length);
  synchronize();
  if (may_queue && length <= staging_bytes && memory->type == memory_type::device &&
      !memory->is_synchronous) {
    queued = [=, staged = std::string(static_cast<const char*>(from), length)] {
      std::memcpy(memory->at(to), staged.data(), length);
    };
  } else {
    std::memcpy(memory->at(to), from, length);
  }
}

void host::copy_out(void* to, std::uint64_t from, std::size_t length) {
  if (length == 0) return;
  inject(config.gpu_copy_error);
  const std::shared_ptr<allocation> memory = holding(from, length);
  synchronize();
  std::memcpy(to, memory->at(from), length);
}

bool exported_range::is_open() const {
  struct stat file{};
  return ::fstat(fd, &file) == 0 && file.st_ino == inode;
}

int host::export_range(const std::shared_ptr<allocation>& memory, std::uint64_t address,
                       std::size_t length) {
  inject(config.gpu_export_error);
  require(memory->type == memory_type::device);
  std::erase_if(exports,
                [](const exported_range& old) { return old.memory.expired() && !old.is_open(); });
  const int fd = ::memfd_create("softgpu-dmabuf", MFD_CLOEXEC);
  require(fd >= 0, out_of_memory);
  struct stat file{};
  if (::ftruncate(fd, static_cast<off_t>(length)) != 0 || ::fstat(fd, &file) != 0) {
    ::close(fd);
    throw refusal{out_of_memory};
  }
  exports.push_back({fd, file.st_ino, memory, address, length});
  return fd;
}

void host::export_pages(void* fd, std::uint64_t address, std::size_t length, int handle_type) {
  constexpr int dmabuf_handle = 1;
  const std::size_t page = host_page_bytes();
  require(fd != nullptr && handle_type == dmabuf_handle && length != 0);
  require(exports_dmabufs(), not_supported);
  enforce(address % page == 0 && length % page == 0, "gpu-export",
          "the address and length of an export must be multiples of the host's page size");
  *static_cast<int*>(fd) = export_range(holding(address, length, page), address, length);
}

}  // namespace softnic::gpu
