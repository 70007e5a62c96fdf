#pragma once
// The calls into libmlx5, the provider of ConnectX and BlueField NICs.

#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>

#include <verbench/verbs/provider_library.hpp>

namespace verbench::detail::mlx5 {

template <class Function>
Function* find(const char* name, const char* version) noexcept {
  return provider_function<Function>("libmlx5.so.1", name, version);
}

/// Whether libmlx5 drives this device. Some of its functions do not check that themselves.
inline bool drives(const ibv_context* context) noexcept {
  auto* const is_supported = find<decltype(mlx5dv_is_supported)>("mlx5dv_is_supported", "MLX5_1.8");
  return is_supported != nullptr && is_supported(context->device);
}

}  // namespace verbench::detail::mlx5
