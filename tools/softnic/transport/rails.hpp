#pragma once
// The network between two ports on rails: how long a WR takes, whether it arrives, and what the
// ports count.

#include "softnic/verbs/qp.hpp"

namespace softnic {

/// Books the WR's time on both ports, and returns when it arrives. Also sets `qp.faults`.
steady::time_point schedule_on_rails(queue_pair& qp, const send_request& request);

/// Whether the WR or its acknowledgement is dropped between two ports that are up.
bool is_lost_on_rails(const queue_pair& qp, const send_request& request, const shared_port& peer,
                      const shared_qp& target);

/// Counts a WR that has arrived, at both ports.
void count_on_rails(const queue_pair& qp, const send_request& request, shared_port& peer,
                    const shared_qp& target);

}  // namespace softnic
