#pragma once
// XRC domains and their SRQs. A WR names the SRQ that serves it. The XRC_RECV QP provides only the
// connection and the access rights.

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <memory>

#include "softnic/model/rules.hpp"
#include "softnic/verbs/cq.hpp"
#include "softnic/verbs/device.hpp"
#include "softnic/verbs/srq.hpp"

namespace softnic {

struct xrc_domain : ibv_xrcd {
  xrc_domain_id id{};
  std::atomic<int> users{0};
  static xrc_domain& of(ibv_xrcd* base) { return *static_cast<xrc_domain*>(base); }
};

/// Gives the SRQ a number, by which peers find it. False if the table is full.
inline bool publish_srq(const node& own_node, srq& created) {
  const auto lock = own_node.lock();
  auto& table = own_node.header().xrc_srqs;
  const std::optional<std::uint32_t> index = lock ? table.claim() : std::nullopt;
  if (!index) return false;
  // Far from the first queue pairs' numbers, so that a program which confuses the two fails.
  created.number = (own_node.number() << index_bits) | max_xrc_srqs | *index;
  table.slots.at(*index) = {
      created.number,
      created.domain->id,
      {created.pd->handle, created.queue.where(), completion_queue::of(created.cq).where}};
  return true;
}

inline ibv_xrcd* open_xrc_domain(ibv_context* base, ibv_xrcd_init_attr* request) {
  context& ctx = context::of(base);
  if (!ctx.nic().has_xrc) return null_with(EOPNOTSUPP);
  if (request->comp_mask != (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS) ||
      (request->fd == -1 && (request->oflags & O_CREAT) == 0)) {
    return null_with(
        violation("xrc-domain", "a domain needs both mask bits, and a file or O_CREAT"));
  }
  auto domain = std::make_unique<xrc_domain>();
  domain->context = base;
  if (request->fd == -1) {
    domain->id = {0, ++ctx.last_xrc_domain};
  } else {
    struct stat file{};
    if (::fstat(request->fd, &file) != 0) return nullptr;
    domain->id = {file.st_dev, file.st_ino};
  }
  return domain.release();
}

inline int close_xrc_domain(ibv_xrcd* base) {
  if (xrc_domain::of(base).users != 0)
    return violation("destroy-order", "an XRC domain still has SRQs or queue pairs", EBUSY);
  delete &xrc_domain::of(base);
  return 0;
}

inline ibv_srq* create_xrc_srq(ibv_context* base, ibv_srq_init_attr_ex* request) {
  const context& ctx = context::of(base);
  if (!ctx.nic().has_xrc || request->srq_type != IBV_SRQT_XRC) return null_with(EOPNOTSUPP);
  constexpr std::uint32_t needed =
      IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
  if (request->comp_mask != needed || request->pd == nullptr || request->xrcd == nullptr ||
      request->cq == nullptr)
    return null_with(violation("xrc-srq", "an XRC SRQ needs a type, a PD, an XRC domain and a CQ"));
  std::unique_ptr<srq> created = make_srq(request->pd, request->srq_context, request->attr);
  if (!created) return nullptr;
  created->domain = &xrc_domain::of(request->xrcd);
  created->cq = request->cq;
  if (!publish_srq(*ctx.self, *created)) return null_with(ENOMEM);
  ++created->domain->users;
  ++completion_queue::of(created->cq).users;
  return register_srq(std::move(created));
}

inline int get_srq_number(ibv_srq* base, std::uint32_t* number) {
  if (srq::of(base).domain == nullptr) return violation("xrc-srq", "only an XRC SRQ has a number");
  *number = srq::of(base).number;
  return 0;
}

inline void leave_xrc_domain(srq& closing) {
  {
    const node& own_node = *context::of(closing.context).self;
    const auto lock = own_node.lock();
    own_node.header().xrc_srqs.release(closing.number % max_xrc_srqs);
  }
  completion_queue& cq = completion_queue::of(closing.cq);
  const slot_count* const queue = closing.queue.shared().slots_in_use;
  cq.purge([&](const completion& entry) { return entry.queue == queue; });
  --cq.users;
  --closing.domain->users;
}

/// Null unless `domain` has an SRQ with this number. The caller holds the node's lock.
inline const responder_resources* find_xrc_srq(const node& owner, const xrc_domain_id& domain,
                                               std::uint32_t number) {
  const shared_xrc_srq& entry = owner.header().xrc_srqs.slots.at(number % max_xrc_srqs);
  return number != 0 && entry.number == number && entry.domain == domain ? &entry.resources
                                                                         : nullptr;
}

}  // namespace softnic
