#pragma once
// XRC domains and their SRQs. A WR names the SRQ that serves it. The XRC_RECV QP provides only the
// connection and the access rights.

#include <infiniband/verbs.h>

#include <atomic>
#include <cstdint>

#include "softnic/verbs/srq.hpp"

namespace softnic {

struct xrc_domain : ibv_xrcd {
  xrc_domain_id id{};
  std::atomic<int> users{0};
  static xrc_domain& of(ibv_xrcd* base) { return *static_cast<xrc_domain*>(base); }
};

ibv_xrcd* open_xrc_domain(ibv_context* base, ibv_xrcd_init_attr* request);
int close_xrc_domain(ibv_xrcd* base);

ibv_srq* create_xrc_srq(ibv_context* base, ibv_srq_init_attr_ex* request);
int get_srq_number(ibv_srq* base, std::uint32_t* number);
void leave_xrc_domain(srq& closing);

/// Null unless `domain` has an SRQ with this number. The caller holds the node's lock.
const responder_resources* find_xrc_srq(const node& owner, const xrc_domain_id& domain,
                                        std::uint32_t number);

}  // namespace softnic
