#pragma once
// Shared receive queues (SRQs), plain and XRC.

#include <fcntl.h>
#include <infiniband/verbs.h>

#include <cstdint>
#include <string>

#include <fmt/format.h>

#include <verbench/verbs/handles.hpp>

namespace verbench::detail {

/// Returns null, with errno, on a device without XRC. The domain is private to this process.
inline owned<ibv_xrcd> try_open_xrc_domain(ibv_context* context) {
  ibv_xrcd_init_attr request{};
  request.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS;
  request.fd = -1;
  request.oflags = O_CREAT;
  return try_create(ibv_open_xrcd, context, &request);
}

inline owned<ibv_srq> create_srq(ibv_pd* pd, std::uint32_t slots) {
  ibv_srq_init_attr request{};
  request.attr = {.max_wr = slots, .max_sge = 1, .srq_limit = 0};
  const std::string action = fmt::format("create a shared queue of {} receives", slots);
  const std::string remedy = remedy_for_large_queue("`rx_depth`");
  return own(try_create(ibv_create_srq, pd, &request).release(), action, remedy);
}

/// Its receives complete on `cq`, and requests that name it reach the memory of `pd`.
inline owned<ibv_srq> create_xrc_srq(ibv_pd* pd, std::uint32_t slots, ibv_xrcd* domain,
                                     ibv_cq* cq) {
  ibv_srq_init_attr_ex request{};
  request.attr = {.max_wr = slots, .max_sge = 1, .srq_limit = 0};
  request.comp_mask =
      IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
  request.srq_type = IBV_SRQT_XRC;
  request.pd = pd;
  request.xrcd = domain;
  request.cq = cq;
  const std::string action = fmt::format("create an XRC queue of {} receives", slots);
  const std::string remedy = remedy_for_large_queue("`rx_depth`");
  return own(try_create(ibv_create_srq_ex, pd->context, &request).release(), action, remedy);
}

inline std::uint32_t number_of(ibv_srq* srq) {
  std::uint32_t number = 0;
  check_code(ibv_get_srq_num(srq, &number), "read the number of a shared receive queue");
  return number;
}

}  // namespace verbench::detail
