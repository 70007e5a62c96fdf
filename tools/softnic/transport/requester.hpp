#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "softnic/verbs/qp.hpp"

namespace softnic {

/// What a requester hears back.
struct answer {
  enum class kind : std::uint8_t { done, silence, not_ready };

  kind what = kind::done;
  ibv_wc_status status = IBV_WC_SUCCESS;
  std::uint8_t rnr_timer = 0;
};

inline constexpr answer silence{answer::kind::silence};

/// Carries one request to its destination, and acts as the responder there. An unreliable
/// connection hears nothing, so for it whatever leaves the port is done.
answer transmit(queue_pair& qp, const send_request& request);

}  // namespace softnic
