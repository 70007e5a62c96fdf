#pragma once
// Thread domains, and the parent domains that put queues into them.

#include <infiniband/verbs.h>

#include <atomic>
#include <cstdint>

#include "softnic/verbs/single_thread_check.hpp"

namespace softnic {

struct thread_domain : ibv_td {
  std::uint32_t number = 0;
  std::atomic<int> users{0};
  single_thread_check thread_check;
};

ibv_td* alloc_thread_domain(ibv_context* base, ibv_td_init_attr* request);
int dealloc_thread_domain(ibv_td* base);
ibv_pd* alloc_parent_domain(ibv_context* base, ibv_parent_domain_init_attr* request);

/// For the trace: 0 unless `pd` is a parent domain with a thread domain.
std::uint32_t thread_domain_number(ibv_pd* pd);

/// If `pd` has a thread domain, checks that no other thread is inside it. Returns 0 or an errno.
int enter_thread_domain(ibv_pd* pd, single_thread_check::guard& guard);

}  // namespace softnic
