#pragma once
// A buffer and its MRs.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/memory/host_buffer.hpp>
#include <verbench/verbs/handles.hpp>

namespace verbench::detail {

class registered_buffer {
 public:
  /// Registers the first `bytes` of `memory`, as `mr_count` MRs of equal size.
  registered_buffer(ibv_pd* pd, std::size_t bytes, unsigned access, std::unique_ptr<buffer> memory,
                    std::size_t mr_count = 1)
      : memory_(std::move(memory)), mr_bytes_(bytes / mr_count) {
    while (mrs_.size() < mr_count) {
      const buffer::range part = memory_->whole().subspan(mrs_.size() * mr_bytes_, mr_bytes_);
      errno = 0;  // A provider may fail without setting it.
      if (mrs_.emplace_back(memory_->register_range(pd, part, access))) continue;
      const std::string reason = describe_errno(errno);
      throw_failure(
          fmt::format("cannot register {} bytes with {}: {} (the memlock limit is {})", bytes,
                      ibv_get_device_name(pd->context->device), reason, describe_memlock_limit()),
          "raise the limit (ulimit -l, LimitMEMLOCK=, or IPC_LOCK in a container), or lower `size` "
          "or `queue_pairs`");
    }
  }

  /// Ordinary host memory, as one MR.
  registered_buffer(ibv_pd* pd, std::size_t bytes, unsigned access)
      : registered_buffer(pd, bytes, access, host_buffer(bytes)) {}

  [[nodiscard]] const buffer& memory() const { return *memory_; }
  [[nodiscard]] std::byte* data() const { return memory_->whole().data(); }
  [[nodiscard]] std::uint32_t lkey(std::size_t offset = 0) const { return mr_at(offset).lkey; }
  [[nodiscard]] std::uint32_t rkey(std::size_t offset = 0) const { return mr_at(offset).rkey; }

 private:
  [[nodiscard]] const ibv_mr& mr_at(std::size_t offset) const { return *mrs_[offset / mr_bytes_]; }

  std::unique_ptr<buffer> memory_;
  std::size_t mr_bytes_;
  std::vector<owned<ibv_mr>> mrs_;
};

}  // namespace verbench::detail
