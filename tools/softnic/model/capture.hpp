#pragma once

#include <cstdint>
#include <span>

#include <verbench/os/wait.hpp>

namespace softnic {

/// The pcap file that the environment names, if any. Devices and processes may share one.
class capture_file {
 public:
  capture_file();

  void record(std::span<const std::uint8_t> frame) const;

 private:
  verbench::detail::descriptor file_;
};

}  // namespace softnic
