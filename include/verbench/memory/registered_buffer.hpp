#pragma once
// A buffer and its MRs.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include <verbench/memory/host_buffer.hpp>
#include <verbench/memory/registration.hpp>

namespace verbench::detail {

class registered_buffer {
 public:
  /// Registers the first `bytes` of `memory`, as `mr_count` MRs of equal size.
  registered_buffer(ibv_pd* pd, std::size_t bytes, unsigned access, std::unique_ptr<buffer> memory,
                    std::size_t mr_count = 1)
      : memory_(std::move(memory)),
        mr_bytes_(bytes / mr_count),
        mrs_(memory_->register_mrs({pd, access, mr_bytes_, mr_count})) {}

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
  mr_list mrs_;  ///< Last, so that they are deregistered before the memory is freed.
};

}  // namespace verbench::detail
