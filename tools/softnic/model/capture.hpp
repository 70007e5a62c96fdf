#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <span>

#include <verbench/os/wait.hpp>

#include "softnic/model/setup.hpp"
#include "softnic/transport/frame.hpp"

namespace softnic {

/// In the host's byte order, which readers tell from the magic number.
struct pcap_header {
  std::uint32_t magic = 0xa1b23c4d;  // With times in nanoseconds.
  std::uint16_t major_version = 2;
  std::uint16_t minor_version = 4;
  std::array<std::uint32_t, 2> reserved{};
  std::uint32_t longest_frame = max_frame_bytes;
  std::uint32_t link_type = 1;  // Ethernet
};

struct pcap_record {
  std::uint32_t seconds;
  std::uint32_t nanoseconds;
  std::uint32_t stored_bytes;
  std::uint32_t sent_bytes;
};

/// The pcap file that the environment names, if any. Devices and processes may share one.
class capture_file {
 public:
  capture_file() {
    const char* path = std::getenv(capture_variable);
    if (path == nullptr) return;
    file_ =
        verbench::detail::descriptor(::open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
    ::flock(file_.get(), LOCK_EX);
    if (::lseek(file_.get(), 0, SEEK_END) == 0) {
      const pcap_header header;
      [[maybe_unused]] const ssize_t written = ::write(file_.get(), &header, sizeof header);
    }
    ::flock(file_.get(), LOCK_UN);
  }

  void record(std::span<const std::uint8_t> frame) const {
    if (!file_) return;
    timespec now{};
    static_cast<void>(::clock_gettime(CLOCK_REALTIME, &now));
    const auto length = static_cast<std::uint32_t>(frame.size());
    pcap_record header{static_cast<std::uint32_t>(now.tv_sec),
                       static_cast<std::uint32_t>(now.tv_nsec), length, length};
    const std::array<iovec, 2> parts{
        {{&header, sizeof header}, {const_cast<std::uint8_t*>(frame.data()), frame.size()}}};
    [[maybe_unused]] const ssize_t written = ::writev(file_.get(), parts.data(), parts.size());
  }

 private:
  verbench::detail::descriptor file_;
};

}  // namespace softnic
