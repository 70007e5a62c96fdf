#pragma once

#include "softnic/transport/copy.hpp"
#include "softnic/transport/requester.hpp"

namespace softnic {

/// A WR that has arrived at a QP that can receive it.
struct inbound {
  const queue_pair& from;
  const send_request& request;
  const iovec_list& local;
  const node& peer;
  shared_qp& target;
  const responder_resources* resources;  ///< Null if an XRC request names no SRQ of the target's.
  bool corrupted;
  bool drop_payload;
};

/// Does the work of the target's NIC. The caller holds the peer's lock.
response respond(const inbound& in);

}  // namespace softnic
