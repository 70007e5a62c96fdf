#include "softnic/verbs/memory.hpp"

#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <memory>
#include <vector>

#include "softnic/model/gpu_pages.hpp"
#include "softnic/model/rules.hpp"
#include "softnic/model/trace.hpp"
#include "softnic/verbs/device.hpp"
#include "softnic/verbs/multicast.hpp"
#include "softnic/verbs/port.hpp"
#include "softnic/verbs/qp.hpp"

namespace softnic {
namespace {

struct memory_region : ibv_mr {
  std::size_t pinned_bytes = 0;
  std::shared_ptr<std::byte> device_memory{};
  std::vector<std::byte> sink{};
};

std::atomic<std::size_t> pinned_by_process{0};

bool may_pin(std::size_t bytes) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> capabilities{};
  ::syscall(SYS_capget, &header, capabilities.data());
  if ((capabilities[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0) return true;
  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  return pinned_by_process + bytes <= limit.rlim_cur;
}

/// Returns 0, or the errno with which a NIC would refuse to register any kind of memory.
int check_registration(const context& ctx, std::size_t length, unsigned access) {
  constexpr unsigned changes_memory = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
  if ((access & changes_memory) != 0 && (access & IBV_ACCESS_LOCAL_WRITE) == 0)
    return violation("local-write", "REMOTE_WRITE and REMOTE_ATOMIC need LOCAL_WRITE too");
  if ((access & IBV_ACCESS_ON_DEMAND) != 0 && !ctx.nic().has_on_demand_paging) return EOPNOTSUPP;
  if (length == 0) return EINVAL;
  return length > ctx.model->config.max_registration.value_or(length) ? ENOMEM : 0;
}

iovec pages_of(void* address, std::size_t length) {
  const auto page = host_page_bytes();
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(address) % page;
  return {static_cast<char*>(address) - lead, (lead + length + page - 1) / page * page};
}

/// The key of a new entry in the node's table, or 0 if that is full.
std::uint32_t publish(context& ctx, shared_mr entry) {
  node_header& shared = ctx.self->header();
  const auto lock = shared.lock.acquire();
  for (std::uint32_t tried = 0; lock && tried < max_mrs; ++tried) {
    entry.key = ++ctx.last_mr;
    shared_mr& slot = shared.mrs.at(entry.key % max_mrs);
    if (slot.key != 0 || entry.key == 0) continue;
    slot = entry;
    return entry.key;
  }
  return 0;
}

/// Publishes `entry`, and completes `made` with its key.
ibv_mr* add_region(ibv_pd* pd, void* addr, shared_mr entry, memory_region made) {
  entry.pd = pd->handle;
  const std::uint32_t key = publish(context::of(pd->context), entry);
  if (key == 0) return null_with(ENOMEM);
  static_cast<ibv_mr&>(made) = {pd->context, pd, addr, entry.length, key, key, key};
  pinned_by_process += made.pinned_bytes;
  ++protection_domain::of(pd).users;
  return new memory_region(std::move(made));
}

ibv_mr* add_host_region(ibv_pd* pd, void* addr, shared_mr entry) {
  entry.address = reinterpret_cast<std::uintptr_t>(addr);
  if ((entry.access & IBV_ACCESS_ON_DEMAND) != 0) return add_region(pd, addr, entry, {});
  const iovec pages = pages_of(addr, entry.length);
  if (::msync(pages.iov_base, pages.iov_len, MS_ASYNC) != 0) return null_with(EFAULT);
  // A real GPU's addresses are mapped, but with no access.
  std::byte first{};
  const iovec to{&first, 1};
  const iovec from{addr, 1};
  if (::process_vm_readv(::getpid(), &to, 1, &from, 1, 0) < 0 && errno == EFAULT)
    return null_with(EFAULT);
  if (context::of(pd->context).nic().counts_memlock && !may_pin(pages.iov_len))
    return null_with(ENOMEM);
  return add_region(pd, addr, entry, {{}, pages.iov_len});
}

ibv_mr* add_device_region(ibv_pd* pd, void* addr, shared_mr entry, const gpu_pages& pages) {
  if (pages.error != 0) return null_with(pages.error);
  const setup& faults = context::of(pd->context).model->config;
  memory_region made{{}, 0, pages.bytes};
  if (faults.drop_gpu_writes_after) made.sink.resize(entry.length);
  entry.address = reinterpret_cast<std::uintptr_t>(pages.bytes.get());
  entry.sink = reinterpret_cast<std::uintptr_t>(made.sink.data());
  entry.is_unreadable = faults.fail_gpu_reads == 1U;
  if (!faults.gpu_delay_at || faults.gpu_delay_at == pages.gpu)
    entry.delay_us = static_cast<std::uint32_t>(faults.gpu_delay_us.value_or(0));
  return add_region(pd, addr, entry, std::move(made));
}

void trace_region(std::string_view event, trace_fields fields, const gpu_pages& pages) {
  if (pages.gpu) fields.emplace_back("gpu", *pages.gpu);
  trace(event, fields);
}

}  // namespace

std::optional<iovec_list> resolve(node_header& owner, std::uint32_t pd, const sge_list& sges,
                                  unsigned access) {
  const bool writes = (access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)) != 0;
  iovec_list memory;
  for (const ibv_sge& sge : std::span(sges.items).first(sges.count)) {
    const shared_mr& mr = owner.mrs.at(sge.lkey % max_mrs);
    if (mr.key == 0 || mr.key != sge.lkey || mr.pd != pd || (mr.access & access) != access)
      return std::nullopt;
    const std::uint64_t start = sge.addr - mr.iova;
    if (sge.addr < mr.iova || start > mr.length || sge.length > mr.length - start)
      return std::nullopt;
    spin_for(std::chrono::microseconds(mr.delay_us));
    const bool is_lost = writes && mr.sink != 0 && owner.gpu_writes_left-- <= 0;
    memory.add({std::bit_cast<void*>((is_lost ? mr.sink : mr.address) + start), sge.length});
  }
  return memory;
}

}  // namespace softnic

using softnic::context;
using softnic::null_with;
using softnic::protection_domain;

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return new protection_domain{{context, ++context::of(context).last_pd}};
}

int ibv_dealloc_pd(ibv_pd* pd) {
  const protection_domain& closing = protection_domain::of(pd);
  if (closing.users != 0)
    return softnic::violation("destroy-order", "a protection domain is still in use", EBUSY);
  if (closing.extends != nullptr) --closing.extends->users;
  if (closing.threads != nullptr) --closing.threads->users;
  delete &closing;
  return 0;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova,
                         unsigned access) {
  const context& ctx = context::of(pd->context);
  if (const int code = softnic::check_registration(ctx, length, access)) return null_with(code);
  const auto address = reinterpret_cast<std::uintptr_t>(addr);
  const softnic::shared_mr entry{0, 0, access, 0, length, iova};
  const auto pages = softnic::pin_peer_memory(ctx.model->config, address, length, access);
  ibv_mr* const mr = pages.is_device_memory() ? softnic::add_device_region(pd, addr, entry, pages)
                                              : softnic::add_host_region(pd, addr, entry);
  if (mr == nullptr) return nullptr;
  softnic::trace_region("reg_mr", {{"addr", address}, {"length", length}, {"access", access}},
                        pages);
  return mr;
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, std::uint64_t offset, std::size_t length, std::uint64_t iova,
                          int fd, int access) {
  const context& ctx = context::of(pd->context);
  if (!ctx.nic().has_dmabuf) return null_with(EOPNOTSUPP);
  const auto rights = static_cast<unsigned>(access);
  const auto pages = softnic::pin_dmabuf(ctx.model->config, fd, offset, length, iova, rights);
  if (pages.error != 0) return null_with(pages.error);
  if (const int code = softnic::check_registration(ctx, length, rights)) return null_with(code);
  // As in libibverbs, the MR's `addr` is the offset.
  ibv_mr* const mr = softnic::add_device_region(pd, std::bit_cast<void*>(offset),
                                                {0, 0, rights, 0, length, iova}, pages);
  if (mr == nullptr) return nullptr;
  softnic::trace_region(
      "reg_dmabuf_mr", {{"offset", offset}, {"length", length}, {"iova", iova}, {"access", access}},
      pages);
  return mr;
}

ibv_mr*(ibv_reg_mr_iova)(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova,
                         int access) {
  return ibv_reg_mr_iova2(pd, addr, length, iova, static_cast<unsigned>(access));
}

ibv_mr*(ibv_reg_mr)(ibv_pd* pd, void* addr, std::size_t length, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, reinterpret_cast<std::uintptr_t>(addr),
                          static_cast<unsigned>(access));
}

int ibv_dereg_mr(ibv_mr* mr) {
  const std::unique_ptr<softnic::memory_region> closing(static_cast<softnic::memory_region*>(mr));
  softnic::node_header& shared = context::of(mr->context).self->header();
  const auto lock = shared.lock.acquire();
  shared.mrs.at(mr->handle % softnic::max_mrs).key = 0;
  softnic::pinned_by_process -= closing->pinned_bytes;
  --protection_domain::of(mr->pd).users;
  return 0;
}

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  context& ctx = context::of(pd->context);
  if (ctx.model->iwarp()) return null_with(EOPNOTSUPP);
  if (const int code = softnic::check_route(*ctx.model, *attr)) return null_with(code);
  ++protection_domain::of(pd).users;
  if (attr->is_global != 0 && softnic::is_multicast(softnic::bytes_of(attr->grh.dgid)))
    ctx.broadcast_peers.subscribe(ctx.self);
  softnic::trace_fields fields{{"port", attr->port_num}};
  softnic::add_route(fields, *attr);
  softnic::trace("create_ah", fields);
  return new softnic::address_handle{{pd->context, pd, 0}, *attr};
}

int ibv_destroy_ah(ibv_ah* ah) {
  if (softnic::is_in_use(*ah)) {
    return softnic::violation("destroy-order",
                              "a request that uses this address handle has not completed", EBUSY);
  }
  --protection_domain::of(ah->pd).users;
  delete static_cast<softnic::address_handle*>(ah);
  return 0;
}

int ibv_init_ah_from_wc(ibv_context* context, std::uint8_t port_num, ibv_wc* wc, ibv_grh* grh,
                        ibv_ah_attr* ah_attr) {
  *ah_attr = {};
  ah_attr->port_num = port_num;
  ah_attr->dlid = wc->slid;
  if ((wc->wc_flags & IBV_WC_GRH) == 0) return 0;
  ah_attr->is_global = 1;
  ah_attr->grh.hop_limit = 0xff;
  ah_attr->grh.dgid = grh->sgid;
  const softnic::device& model = *context::of(context).model;
  if (!model.has_port(port_num)) return -1;
  const softnic::port_identity& own = model.port(port_num);
  for (std::uint32_t index = own.gid_count; index-- != 0;) {  // RoCE v2 comes after v1.
    ah_attr->grh.sgid_index = static_cast<std::uint8_t>(index);
    if (std::memcmp(own.gids.at(index).address.data(), grh->dgid.raw, sizeof grh->dgid) == 0)
      return 0;
  }
  return -1;
}

ibv_ah* ibv_create_ah_from_wc(ibv_pd* pd, ibv_wc* wc, ibv_grh* grh, std::uint8_t port_num) {
  ibv_ah_attr route{};
  if (ibv_init_ah_from_wc(pd->context, port_num, wc, grh, &route) != 0) return null_with(EINVAL);
  return ibv_create_ah(pd, &route);
}
