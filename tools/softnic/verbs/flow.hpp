#pragma once
// Flow steering: which raw queue pairs get a frame.

#include <infiniband/verbs.h>

#include <cstdint>
#include <vector>

#include "softnic/transport/shared_memory.hpp"

namespace softnic {

ibv_flow* create_flow(ibv_qp* base, ibv_flow_attr* request);
int destroy_flow(ibv_flow* base);

/// The numbers of a node's queue pairs that get a frame, each once. The caller holds its lock.
std::vector<std::uint32_t> steer(node_header& peer, const port_identity& from,
                                 const frame_headers& frame);

}  // namespace softnic
