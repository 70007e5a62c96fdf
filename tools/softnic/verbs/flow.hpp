#pragma once
// Flow steering: which raw queue pairs get a frame.

#include <infiniband/verbs.h>

#include <cstdint>
#include <set>
#include <vector>

#include "softnic/transport/shared_memory.hpp"

namespace softnic {

ibv_flow* create_flow(ibv_qp* base, ibv_flow_attr* request);
int destroy_flow(ibv_flow* base);

/// The numbers of the node's QPs that receive this frame. The caller holds the node's lock.
std::set<std::uint32_t> steer(node_header& peer, const port_identity& from,
                              const frame_headers& frame);

}  // namespace softnic
