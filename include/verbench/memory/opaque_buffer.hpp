#pragma once
// Memory that the CPU never touches, and the ways in which a NIC can register it.

#include <infiniband/verbs.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/gpu/driver.hpp>
#include <verbench/memory/buffer.hpp>
#include <verbench/memory/explain_registration.hpp>
#include <verbench/os/pages.hpp>
#include <verbench/verbs/mlx5.hpp>

namespace verbench::detail {

class opaque_buffer : public buffer {
 public:
  /// Whose memory this is, and how it may be registered.
  struct origin {
    std::string label;
    /// In order of preference. `pinned` stands alone, for memory that is really the host's.
    std::vector<registration_method> methods;
    bool allows_peer_memory = true;
  };

  [[nodiscard]] bool cpu_accessible() const final { return false; }

  /// Takes the first method that works for all of the MRs.
  [[nodiscard]] mr_list register_mrs(const mr_request& request) final {
    using enum registration_method;
    const registration_method last_resort = origin_.methods.back();
    if (request.on_demand() && last_resort != pinned && last_resort != peer_memory)
      throw_usage("a dma-buf cannot be registered with `on_demand_paging`", "ask for only one");
    if (request.on_demand() || last_resort == pinned) return buffer::register_mrs(request);

    std::vector<refusal> refusals;
    for (const registration_method method : origin_.methods) {
      try {
        return register_by(method, request);
      } catch (const error& why) {
        refusals.push_back({method, why});
      }
    }
    throw explain_refusals(fmt::format("register {} bytes of {} with {}", request.bytes(),
                                       origin_.label, request.device_name()),
                           refusals);
  }

  /// Throws an `error` whose cause completes "METHOD failed because".
  [[nodiscard]] mr_list register_by(registration_method method, const mr_request& request) {
    record(method);
    if (method == registration_method::dmabuf) return register_dmabuf(request);
    if (method == registration_method::data_direct) return register_data_direct(request);
    if (method != registration_method::peer_memory) return buffer::register_mrs(request);
    mr_list mrs = register_by_address(request, whole().data());
    if (const int code = errno; mrs.empty())
      throw explain_peer_memory(code, request.bytes(), describe(), origin_.allows_peer_memory);
    return mrs;
  }

 protected:
  opaque_buffer(range addresses, memory_info info, origin from)
      : buffer(addresses, std::move(info)), origin_(std::move(from)) {}

 private:
  /// The offset of the result is that of `whole()`.
  [[nodiscard]] virtual gpu::dmabuf export_dmabuf() const = 0;

  [[nodiscard]] std::uint64_t iova_at(std::size_t offset) const {
    return reinterpret_cast<std::uintptr_t>(whole().data()) + offset;
  }

  [[nodiscard]] mr_list register_dmabuf(const mr_request& request) const {
    const gpu::dmabuf exported = export_dmabuf();
    mr_list mrs = register_each(request, [&](std::size_t offset) {
      return ibv_reg_dmabuf_mr(request.pd, exported.offset() + offset, request.mr_bytes,
                               iova_at(offset), exported.fd(), static_cast<int>(request.access));
    });
    if (const int code = errno; mrs.empty()) throw explain_dmabuf(code, describe());
    return mrs;
  }

  [[nodiscard]] mr_list register_data_direct(const mr_request& request) const {
    auto* const reg_dmabuf_mr = mlx5::find_reg_dmabuf_mr();
    if (mlx5::drives(request.pd->context) && reg_dmabuf_mr == nullptr)
      throw_unsupported("this libmlx5 is too old for it", "install rdma-core 54 or later");
    if (mlx5::data_direct_folder(request.pd->context).empty()) {
      throw_unsupported("the NIC has no Data Direct function",
                        "use a ConnectX NIC that has it enabled, or drop `data_direct`");
    }
    const gpu::dmabuf exported = export_dmabuf();
    mr_list mrs = register_each(request, [&](std::size_t offset) {
      const std::size_t before = iova_at(offset) % page_bytes();  // These MRs start on a page.
      return reg_dmabuf_mr(request.pd, exported.offset() + offset - before,
                           request.mr_bytes + before, iova_at(offset) - before, exported.fd(),
                           static_cast<int>(request.access), mlx5::access_data_direct);
    });
    if (const int code = errno; mrs.empty()) throw explain_dmabuf(code, describe());
    return mrs;
  }

  origin origin_;
};

}  // namespace verbench::detail
