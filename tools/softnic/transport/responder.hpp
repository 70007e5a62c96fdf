#pragma once

#include "softnic/transport/copy.hpp"
#include "softnic/transport/requester.hpp"

namespace softnic {

/// A request that has reached a queue pair which is listening for it.
struct arrival {
  const queue_pair& from;
  const send_request& request;
  const pieces& local;
  const node& peer;
  shared_qp& target;
  const responder_resources* resources;  ///< Null if an XRC request names no SRQ of the target's.
  bool corrupted;
  bool vanishes;
};

/// Does what the target's NIC would. The caller holds the peer's lock.
answer respond(const arrival& in);

}  // namespace softnic
