#pragma once
// Ownership of libibverbs and librdmacm objects.

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <sys/resource.h>

#include <cerrno>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include <verbench/error.hpp>

namespace verbench::detail {

struct release {
  void operator()(ibv_device** list) const noexcept { ibv_free_device_list(list); }
  void operator()(ibv_context* context) const noexcept { ibv_close_device(context); }
  void operator()(ibv_pd* pd) const noexcept { ibv_dealloc_pd(pd); }
  void operator()(ibv_td* domain) const noexcept { ibv_dealloc_td(domain); }
  void operator()(ibv_mr* mr) const noexcept { ibv_dereg_mr(mr); }
  void operator()(ibv_comp_channel* channel) const noexcept { ibv_destroy_comp_channel(channel); }
  void operator()(ibv_cq* cq) const noexcept { ibv_destroy_cq(cq); }
  void operator()(ibv_qp* qp) const noexcept { ibv_destroy_qp(qp); }
  void operator()(ibv_srq* srq) const noexcept { ibv_destroy_srq(srq); }
  void operator()(ibv_xrcd* domain) const noexcept { ibv_close_xrcd(domain); }
  void operator()(ibv_flow* rule) const noexcept { ibv_destroy_flow(rule); }
  void operator()(ibv_ah* ah) const noexcept { ibv_destroy_ah(ah); }
  void operator()(rdma_event_channel* events) const noexcept { rdma_destroy_event_channel(events); }
  void operator()(rdma_cm_id* id) const noexcept { rdma_destroy_id(id); }
};

template <class T>
using owned = std::unique_ptr<T, release>;

/// For the calls that fail with a null pointer and errno.
template <class T>
owned<T> own(T* created, std::string_view action, const std::string& remedy = {}) {
  if (created == nullptr) fail_to(action, errno, remedy);
  return owned<T>(created);
}

/// Calls a function that creates a verbs object. Returns null, with errno, if it fails. A provider
/// may fail without setting errno, which is then 0 and not the reason for some earlier failure.
template <class Create, class... Arguments>
auto try_create(Create create, Arguments... arguments) {
  errno = 0;
  return owned<std::remove_pointer_t<std::invoke_result_t<Create, Arguments...>>>(
      create(arguments...));
}

/// The same, but throws "cannot ACTION: REASON".
auto must_create(std::string_view action, auto create, auto... arguments) {
  return own(try_create(create, arguments...).release(), action);
}

inline std::string describe_memlock_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? "unlimited" : std::to_string(limit.rlim_cur) + " bytes";
}

/// A queue's memory is pinned, so it counts against the memlock limit. `sizes` names its options.
inline std::string remedy_for_large_queue(const std::string& sizes) {
  return "lower " + sizes + ", or raise the memlock limit (" + describe_memlock_limit() + ')';
}

/// For the calls that return an error number.
inline void check_code(int code, std::string_view action) {
  if (code != 0) fail_to(action, code);
}

/// For the calls that return -1 and set errno.
inline void check_errno(int status, std::string_view action) {
  if (status != 0) fail_to(action);
}

}  // namespace verbench::detail
