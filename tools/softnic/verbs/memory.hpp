#pragma once
// Protection domains, memory regions and address handles.

#include <infiniband/verbs.h>

#include <atomic>
#include <cstdint>
#include <optional>

#include "softnic/transport/copy.hpp"

namespace softnic {

struct thread_domain;

struct protection_domain : ibv_pd {
  std::atomic<int> users{0};
  protection_domain* extends = nullptr;  ///< Set in a parent domain.
  thread_domain* threads = nullptr;      ///< A parent domain may have one.

  static protection_domain& of(ibv_pd* base) { return *static_cast<protection_domain*>(base); }
};

struct address_handle : ibv_ah {
  ibv_ah_attr route{};
};

/// The addresses of SGEs in their owner's process, if MRs of `pd` cover them and grant `access`.
/// This counts as the NIC's access, so the delays and lost writes of device memory happen here.
std::optional<iovec_list> resolve(node_header& owner, std::uint32_t pd, const sge_list& sges,
                                  unsigned access);

/// Whether a fault keeps the NIC from reading the MR that has this key.
inline bool is_unreadable(const node_header& owner, std::uint32_t key) {
  const shared_mr& mr = owner.mrs.at(key % max_mrs);
  return mr.key == key && mr.is_unreadable;
}

}  // namespace softnic
