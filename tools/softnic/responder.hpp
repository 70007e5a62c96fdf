#pragma once

#include "copy.hpp"
#include "wire.hpp"

namespace softnic {

/// A request that has reached a queue pair which is listening for it.
struct arrival {
  const queue_pair& from;
  const send_request& request;
  const pieces& local;
  const node& peer;
  shared_qp& target;
  bool corrupted;
  bool vanishes;
};

/// Does what the target's NIC would. The caller holds the peer's lock.
answer respond(const arrival& in);

}  // namespace softnic
