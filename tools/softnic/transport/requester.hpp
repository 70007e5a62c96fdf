#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "softnic/verbs/qp.hpp"

namespace softnic {

/// The responder's reply: an ACK or NAK with a status, nothing, or an RNR NAK.
struct response {
  enum class kind : std::uint8_t { done, no_response, not_ready };

  kind what = kind::done;
  ibv_wc_status status = IBV_WC_SUCCESS;
  std::uint8_t rnr_timer = 0;
};

inline constexpr response no_response{response::kind::no_response};

/// Delivers one WR, and acts as the responder. Unreliable transports get no ACK, so for them a WR
/// is done once it leaves the port.
response transmit(queue_pair& qp, const send_request& request);

}  // namespace softnic
