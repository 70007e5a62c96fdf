// The port counters that a real device shows in sysfs, for programs that read them through
// libibverbs. They cover this process's traffic.

#include <array>
#include <cstdio>
#include <string>
#include <string_view>

#include "device.hpp"

namespace {

struct counter_file {
  std::string_view path;
  std::atomic<std::uint64_t> softnic::port_counters::* value;
  std::uint64_t unit = 1;
};

using counters = softnic::port_counters;
constexpr std::array counter_files{
    counter_file{"ports/1/counters/port_xmit_data", &counters::sent_bytes, 4},
    counter_file{"ports/1/counters/port_rcv_data", &counters::received_bytes, 4},
    counter_file{"ports/1/counters/link_downed", &counters::link_downed},
    counter_file{"ports/1/hw_counters/out_of_buffer", &counters::out_of_buffer},
    counter_file{"ports/1/hw_counters/local_ack_timeout_err", &counters::ack_timeouts},
};

}  // namespace

extern "C" int ibv_read_sysfs_file(const char* dir, const char* file, char* buf, std::size_t size) {
  for (const counter_file& counter : counter_files) {
    if (counter.path != file) continue;
    std::uint64_t total = 0;
    softnic::for_each_context([&](softnic::context& opened) {
      if (std::string_view(opened.model->ibdev_path) == dir)
        total += opened.self->header().counters.*counter.value;
    });
    return std::snprintf(buf, size, "%s", std::to_string(total / counter.unit).c_str());
  }
  errno = ENOENT;
  return -1;
}
