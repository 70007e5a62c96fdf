#pragma once
// The memory of a CUDA or ROCm GPU.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <verbench/error.hpp>
#include <verbench/gpu/driver.hpp>
#include <verbench/memory/host_buffer.hpp>
#include <verbench/memory/opaque_buffer.hpp>
#include <verbench/os/pages.hpp>

namespace verbench::detail {

/// Each of the three flags implies those before it. They apply only to a GPU's own memory.
struct gpu_buffer_request {
  bool dmabuf_only = false;
  bool pcie_mapping = false;
  bool data_direct = false;
  gpu::allocation_kind allocation = gpu::allocation_kind::device;
};

class gpu_memory_buffer final : public opaque_buffer {
 public:
  static std::unique_ptr<gpu_memory_buffer> allocate(const std::shared_ptr<gpu::context>& context,
                                                     std::size_t bytes,
                                                     gpu_buffer_request request) {
    using enum gpu::allocation_kind;
    // As in perftest. An integrated GPU has only host memory, and a NIC can register only this
    // kind.
    if (request.allocation == device && context->gpu.integrated) request.allocation = pinned_host;
    std::shared_ptr<std::byte> block;
    if (request.allocation == heap) {
      const std::shared_ptr<buffer> pages = host_buffer(bytes);
      block = {pages, pages->whole().data()};
    } else {
      // A driver packs small allocations into shared blocks of 2 MiB, and promises no alignment to
      // a page. The extra page lets the buffer start on one, which a dma-buf must.
      constexpr std::size_t gpu_page = std::size_t{2} << 20;
      block = context->allocate(round_up(bytes + page_bytes(), gpu_page), request.allocation);
    }
    return std::make_unique<gpu_memory_buffer>(context, block, bytes, request);
  }

  gpu_memory_buffer(std::shared_ptr<gpu::context> context, const std::shared_ptr<std::byte>& block,
                    std::size_t bytes, const gpu_buffer_request& request)
      : opaque_buffer({first_page_in(block.get()), bytes}, info_of(*context, request.allocation),
                      {context->label(), methods_for(request), context->gpu.allows_peer_memory}),
        context_(std::move(context)),
        block_(block),
        request_(request) {
    if (request.allocation != gpu::allocation_kind::heap) clear(whole());
  }

  void clear(range part) const override {
    if (in_host_memory()) return buffer::clear(part);
    context_->clear(part);
  }

 protected:
  void copy_in(range to, const std::byte* from) const override {
    if (in_host_memory()) return buffer::copy_in(to, from);
    context_->copy_in(to, from);
  }

  void copy_out(std::byte* to, range from) const override {
    if (in_host_memory()) return buffer::copy_out(to, from);
    context_->copy_out(to, from);
  }

 private:
  static std::byte* first_page_in(std::byte* block) {
    const auto address = reinterpret_cast<std::uintptr_t>(block);
    return block + (round_up(address, page_bytes()) - address);
  }

  static const char* name_of(gpu::allocation_kind allocation) {
    switch (allocation) {
      case gpu::allocation_kind::managed: return "managed";
      case gpu::allocation_kind::pinned_host: return "pinned host";
      case gpu::allocation_kind::heap: return "heap";
      default: return "device";
    }
  }

  static memory_info info_of(const gpu::context& context, gpu::allocation_kind allocation) {
    return {.kind = context.kind,
            .ordinal = context.gpu.ordinal,
            .gpu_name = context.gpu.name,
            .pci_address = context.gpu.pci_address,
            .driver_version = context.driver_version,
            .allocation = name_of(allocation)};
  }

  static std::vector<registration_method> methods_for(const gpu_buffer_request& request) {
    using enum registration_method;
    if (request.allocation != gpu::allocation_kind::device) return {pinned};
    if (request.data_direct) return {data_direct};
    if (request.dmabuf_only || request.pcie_mapping) return {dmabuf};
    return {dmabuf, peer_memory};
  }

  [[nodiscard]] bool in_host_memory() const {
    return request_.allocation == gpu::allocation_kind::pinned_host ||
           request_.allocation == gpu::allocation_kind::heap;
  }

  [[nodiscard]] gpu::dmabuf export_dmabuf() const override {
    return context_->export_dmabuf({whole().data(), round_up(whole().size(), page_bytes())},
                                   request_.pcie_mapping || request_.data_direct);
  }

  std::shared_ptr<gpu::context> context_;
  std::shared_ptr<std::byte> block_;  ///< After `context_`, so that it is freed first.
  gpu_buffer_request request_;
};

inline std::unique_ptr<buffer> gpu_buffer(const std::shared_ptr<gpu::context>& context,
                                          std::size_t bytes,
                                          const gpu_buffer_request& request = {}) {
  return gpu_memory_buffer::allocate(context, bytes, request);
}

struct registration_trial {
  registration_method method;
  std::optional<error> refusal{};  ///< Empty if it works. Its cause completes "failed because".
};

/// Registers one page of the GPU with the NIC, by each method that could apply to the two, in order
/// of preference. Throws `error` if the GPU gives no memory.
inline std::vector<registration_trial> try_registration_methods(
    const std::shared_ptr<gpu::context>& context, ibv_pd* pd) {
  using enum registration_method;
  std::vector<registration_trial> trials{{dmabuf}, {peer_memory}};
  if (context->kind == memory_kind::cuda && !mlx5::data_direct_folder(pd->context).empty())
    trials.push_back({data_direct});
  if (context->gpu.integrated) trials = {{pinned}};

  const mr_request request{
      pd, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ, page_bytes()};
  for (registration_trial& trial : trials) {
    const auto memory = gpu_memory_buffer::allocate(context, request.bytes(),
                                                    {.data_direct = trial.method == data_direct});
    try {
      const mr_list mrs = memory->register_by(trial.method, request);
    } catch (const error& why) {
      trial.refusal = why;
    }
  }
  return trials;
}

}  // namespace verbench::detail
