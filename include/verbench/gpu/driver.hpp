#pragma once
// What verbench needs of a GPU vendor's library, which it loads at run time.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/measure/memory_info.hpp>

namespace verbench::detail::gpu {

constexpr std::string_view platform_name(memory_kind kind) {
  return kind == memory_kind::cuda ? "CUDA" : "ROCm";
}

struct device {
  std::uint32_t ordinal = 0;
  std::string name;
  std::string pci_address;         ///< In lower case, as in sysfs.
  bool integrated = false;         ///< It has no memory of its own, and works in the host's.
  bool allows_peer_memory = true;  ///< False only if the driver says so.
};

/// The values are those of perftest's --cuda_mem_type. ROCm has only `device`.
enum class allocation_kind : std::uint8_t { device = 0, managed = 1, pinned_host = 2, heap = 4 };

/// An open dma-buf. An MR keeps a reference of its own, so this may close after registration.
class dmabuf {
 public:
  /// `close` is null if the descriptor is someone else's.
  dmabuf(int fd, std::uint64_t offset, int (*close)(int fd))
      : fd_(fd), offset_(offset), close_(close) {}
  dmabuf(const dmabuf&) = delete;
  dmabuf& operator=(const dmabuf&) = delete;
  ~dmabuf() {
    if (close_ != nullptr) close_(fd_);
  }

  [[nodiscard]] int fd() const { return fd_; }
  /// Where the exported range starts. The dma-buf may cover a larger block.
  [[nodiscard]] std::uint64_t offset() const { return offset_; }

 private:
  int fd_;
  std::uint64_t offset_;
  int (*close_)(int fd);
};

/// One GPU, ready for allocations and copies from any thread. Each call has finished its work when
/// it returns, and leaves the thread's current GPU as it was. Each throws `error`.
class context {
 public:
  using range = std::span<std::byte>;  ///< Device addresses, which the CPU must not touch.

  context(const context&) = delete;
  context& operator=(const context&) = delete;
  virtual ~context() = default;

  /// Neither zeroed nor aligned. Free it before the context is destroyed.
  [[nodiscard]] virtual std::shared_ptr<std::byte> allocate(std::size_t bytes,
                                                            allocation_kind what) const = 0;
  virtual void clear(range part) const = 0;
  virtual void copy_in(range to, const std::byte* from) const = 0;
  virtual void copy_out(std::byte* to, range from) const = 0;
  /// `pages` are whole host pages of one allocation. Only CUDA has a `pcie_mapping`.
  [[nodiscard]] virtual dmabuf export_dmabuf(range pages, bool pcie_mapping) const = 0;

  /// Such as "CUDA GPU 0".
  [[nodiscard]] std::string label() const {
    return fmt::format("{} GPU {}", platform_name(kind), gpu.ordinal);
  }

  memory_kind kind;
  std::string driver_version;
  device gpu;

 protected:
  context(memory_kind platform, std::string version, device which)
      : kind(platform), driver_version(std::move(version)), gpu(std::move(which)) {}

  /// `free_bytes` is 0 if the driver does not say.
  [[noreturn]] void throw_out_of_memory(std::size_t bytes, std::size_t free_bytes) const {
    throw shortage(
        fmt::format("{} has too little free memory for {} bytes{}", label(), bytes,
                    free_bytes == 0 ? "" : fmt::format(" ({} are free)", free_bytes)),
        "lower `size` or `queue_pairs`, end the other jobs on that GPU, or choose another");
  }
};

/// An initialised library that has at least one GPU.
class driver {
 public:
  driver() = default;
  driver(const driver&) = delete;
  driver& operator=(const driver&) = delete;
  virtual ~driver() = default;

  /// This may take seconds. The context stays valid after the driver is destroyed.
  [[nodiscard]] virtual std::shared_ptr<context> open(const device& gpu) const = 0;

  memory_kind kind{};
  std::string version;
  std::vector<device> devices;
};

}  // namespace verbench::detail::gpu
