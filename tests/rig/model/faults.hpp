#pragma once
// The faults that the settings ask for.

#include "settings.hpp"

namespace rig {

/// The send WQEs that the NIC has read from this process since the settings were read.
inline constinit u64 wqes_read = 0;

/// Decided when the NIC reads a WQE, so that they hold for its retries too.
struct faults {
  u8 error_code = 0;  ///< If not 0, the WQE does nothing and completes with this code.
  bool corrupts = false;
  bool repeats = false;  ///< The WQE takes the buffers of the one before it.

  static faults for_next_wqe() {
    const u64 number = ++wqes_read;
    return {.error_code = number == settings.error_at ? settings.error_code : u8{0},
            .corrupts = settings.corrupt_from != 0 && number >= settings.corrupt_from &&
                        number - settings.corrupt_from < settings.corrupt_count,
            .repeats = number == settings.repeat_at};
  }

  /// Spares the last byte where it can, because a write latency test waits for that one.
  void apply_to(byte_vector& payload) const {
    if (corrupts && !payload.empty()) payload[(payload.size() - 1) / 2] ^= 0x10;
  }
};

}  // namespace rig
