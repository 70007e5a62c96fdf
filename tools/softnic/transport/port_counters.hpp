#pragma once
// What a port counts. host/counters.cpp gives the counts their drivers' names.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace softnic {

inline constexpr std::size_t priorities = 8;

template <class Count>
struct basic_counters {
  Count sent_bytes;
  Count received_bytes;
  Count out_of_buffer;
  Count ack_timeouts;
  Count retries_exceeded;
  Count link_downed;
  // Only a port on rails counts the rest.
  Count ecn_marks;
  Count cnps_handled;
  Count cnps_ignored;
  std::array<Count, priorities> sent_bytes_at;
  std::array<Count, priorities> received_bytes_at;
  std::array<Count, priorities> messages_at;  ///< In either direction.
};

using port_counters = basic_counters<std::atomic<std::uint64_t>>;
using counter_totals = basic_counters<std::uint64_t>;

inline void add_to(counter_totals& totals, const port_counters& more) {
  totals.sent_bytes += more.sent_bytes;
  totals.received_bytes += more.received_bytes;
  totals.out_of_buffer += more.out_of_buffer;
  totals.ack_timeouts += more.ack_timeouts;
  totals.retries_exceeded += more.retries_exceeded;
  totals.link_downed += more.link_downed;
  totals.ecn_marks += more.ecn_marks;
  totals.cnps_handled += more.cnps_handled;
  totals.cnps_ignored += more.cnps_ignored;
  for (std::size_t priority = 0; priority < priorities; ++priority) {
    totals.sent_bytes_at.at(priority) += more.sent_bytes_at.at(priority);
    totals.received_bytes_at.at(priority) += more.received_bytes_at.at(priority);
    totals.messages_at.at(priority) += more.messages_at.at(priority);
  }
}

}  // namespace softnic
