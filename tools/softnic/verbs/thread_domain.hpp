#pragma once
// Thread domains, and the parent domains that put queues into them.

#include <infiniband/verbs.h>

#include <atomic>
#include <cstdint>
#include <memory>

#include "softnic/model/rules.hpp"
#include "softnic/model/trace.hpp"
#include "softnic/verbs/device.hpp"
#include "softnic/verbs/memory.hpp"
#include "softnic/verbs/single_thread_check.hpp"

namespace softnic {

struct thread_domain : ibv_td {
  std::uint32_t number = 0;
  std::atomic<int> users{0};
  single_thread_check thread_check;
};

inline thread_domain* thread_domain_of(ibv_pd* pd) {
  return pd != nullptr ? protection_domain::of(pd).threads : nullptr;
}

inline ibv_td* alloc_thread_domain(ibv_context* base, ibv_td_init_attr* request) {
  if (request->comp_mask != 0) return null_with(EINVAL);
  context& ctx = context::of(base);
  if (const auto most = ctx.model->config.max_thread_domains; most && ctx.thread_domains >= *most)
    return null_with(ENOMEM);
  ++ctx.thread_domains;
  auto created = std::make_unique<thread_domain>();
  created->context = base;
  created->number = ++ctx.last_thread_domain;
  trace("alloc_td", {{"td", created->number}});
  return created.release();
}

inline int dealloc_thread_domain(ibv_td* base) {
  auto* closing = static_cast<thread_domain*>(base);
  if (closing->users != 0)
    return violation("destroy-order", "a thread domain still has parent domains", EBUSY);
  --context::of(base->context).thread_domains;
  delete closing;
  return 0;
}

inline ibv_pd* alloc_parent_domain(ibv_context* base, ibv_parent_domain_init_attr* request) {
  if (request->comp_mask != 0) return null_with(EOPNOTSUPP);  // Queues are in shared memory.
  if (request->pd == nullptr || request->pd->context != base ||
      protection_domain::of(request->pd).extends != nullptr ||
      (request->td != nullptr && request->td->context != base)) {
    return null_with(
        violation("parent-domain", "it is made of a plain PD and a TD of its own device"));
  }
  auto created = std::make_unique<protection_domain>();
  created->context = base;
  created->handle = request->pd->handle;  // Keys are checked against this handle.
  created->extends = &protection_domain::of(request->pd);
  ++created->extends->users;
  created->threads = static_cast<thread_domain*>(request->td);
  if (created->threads != nullptr) ++created->threads->users;
  return created.release();
}

/// For the trace: 0 unless `pd` is a parent domain with a thread domain.
inline std::uint32_t thread_domain_number(ibv_pd* pd) {
  const thread_domain* domain = thread_domain_of(pd);
  return domain != nullptr ? domain->number : 0;
}

/// If `pd` has a thread domain, checks that no other thread is inside it. Returns 0 or an errno.
inline int enter_thread_domain(ibv_pd* pd, single_thread_check::guard& guard) {
  thread_domain* domain = thread_domain_of(pd);
  if (domain == nullptr) return 0;
  return domain->thread_check.enter(guard, "two threads are posting in one thread domain at once");
}

}  // namespace softnic
