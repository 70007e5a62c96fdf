#pragma once
// How a model of a NIC reaches device memory: the kernel's part of dma-buf and of peer memory. The
// embedded device and the provider rig both use this.

#include <dlfcn.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "softnic/model/setup.hpp"

namespace softnic {

inline constexpr const char* gpu_library = "libverbench-softgpu.so";

/// Device memory that a NIC has pinned, or the errno of the refusal. With neither, it is not device
/// memory.
struct gpu_pages {
  int error = 0;
  /// The first byte, in a mapping that the CPU can touch. The last owner unpins the memory.
  std::shared_ptr<std::byte> bytes{};
  std::optional<std::uint32_t> gpu{};  ///< Nothing for a plain memfd.

  [[nodiscard]] bool is_device_memory() const { return error != 0 || bytes; }
};

}  // namespace softnic

// The stand-in GPU library defines these.
extern "C" {
void softgpu_pin_address(std::uint64_t address, std::size_t length, bool on_demand,
                         softnic::gpu_pages* pages);
void softgpu_pin_dmabuf(int fd, std::uint64_t fd_offset, std::size_t length,
                        softnic::gpu_pages* pages);
}

namespace softnic {

inline std::size_t host_page_bytes() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

/// Asks the stand-in GPU library, if the program has loaded it.
template <class Function>
gpu_pages ask_gpu_library(const setup& host, const char* function, auto... arguments) {
  gpu_pages pages;
  void* const library = host.gpus != 0 ? ::dlopen(gpu_library, RTLD_NOW | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) return pages;
  reinterpret_cast<Function*>(::dlsym(library, function))(arguments..., &pages);
  ::dlclose(library);
  return pages;
}

/// What ibv_reg_mr does before it takes an address for host memory.
inline gpu_pages pin_peer_memory(const setup& host, std::uint64_t address, std::size_t length,
                                 unsigned access) {
  return ask_gpu_library<decltype(softgpu_pin_address)>(
      host, "softgpu_pin_address", address, length, (access & IBV_ACCESS_ON_DEMAND) != 0);
}

/// A memfd passes for the dma-buf of any other device.
inline gpu_pages map_memfd(int fd, std::uint64_t fd_offset, std::size_t length) {
  struct stat file{};
  if (::fcntl(fd, F_GET_SEALS) < 0 || ::fstat(fd, &file) != 0) return {EINVAL};
  const auto size = static_cast<std::size_t>(file.st_size);
  if (fd_offset > size || length > size - fd_offset) return {EINVAL};
  void* const whole = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (whole == MAP_FAILED) return {errno};
  return {.bytes = {static_cast<std::byte*>(whole) + fd_offset,
                    [whole, size](std::byte* /*first*/) { ::munmap(whole, size); }}};
}

/// The checks of ibv_reg_dmabuf_mr. Programs probe for support with fd -1 and length 0, so the
/// descriptor is checked before the range.
inline gpu_pages pin_dmabuf(const setup& host, int fd, std::uint64_t fd_offset, std::size_t length,
                            std::uint64_t iova, unsigned access) {
  constexpr unsigned allowed = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                               IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
                               IBV_ACCESS_RELAXED_ORDERING;
  if (host.dmabuf_errno.value_or(0) != 0) return {static_cast<int>(*host.dmabuf_errno)};
  if (fd_offset % host_page_bytes() != iova % host_page_bytes() || (access & ~allowed) != 0)
    return {EINVAL};
  if (::fcntl(fd, F_GETFD) < 0) return {EBADF};
  if (length == 0) return {EINVAL};
  const gpu_pages exported = ask_gpu_library<decltype(softgpu_pin_dmabuf)>(
      host, "softgpu_pin_dmabuf", fd, fd_offset, length);
  return exported.is_device_memory() ? exported : map_memfd(fd, fd_offset, length);
}

/// Whether `path` is the file by which a peer-memory module of NVIDIA or AMD shows its version.
inline bool is_peer_memory_file(std::string_view path) {
  return path == "/sys/module/nvidia_peermem/version" ||
         path == "/sys/kernel/mm/memory_peers/amdkfd/version";
}

inline bool has_peer_memory_module(const setup& host) {
  return host.gpus != 0 && host.no_peer_memory != 1U;
}

}  // namespace softnic
