#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace verbench::tools {

/// What /proc shows of a process, its process group and its descendants.
struct group_activity {
  bool listens = false;       ///< One has a listening TCP socket.
  bool is_connected = false;  ///< One has an established TCP connection.
  bool is_asleep = true;      ///< None is running, waiting for a CPU, or waiting for a disk.
  std::uint64_t cpu_ticks = 0;
  std::vector<pid_t> outside_group;  ///< Descendants that left the group, as timeout(1) does.
};

group_activity activity_of_group(pid_t leader);

}  // namespace verbench::tools
