#pragma once
// Completion channels. Each is a FIFO in the rig's folder, so that any process can write to it.

#include <sys/stat.h>

#include "fabric.hpp"

namespace rig {

inline std::string channel_path(pid_t owner, int fd) {
  return fmt::format("{}/channel-{}-{}", folder(), owner, fd);
}

inline int create_channel() {
  const std::string draft = channel_path(::getpid(), -1);
  ::mkfifo(draft.c_str(), 0600);
  const int fd = ::open(draft.c_str(), O_RDWR | O_CLOEXEC);
  require(fd >= 0, errno);
  require(::rename(draft.c_str(), channel_path(::getpid(), fd).c_str()) == 0, EIO);
  return fd;
}

/// Sends an event if the CQ is armed for such a CQE.
inline void notify(completion_queue& cq, bool solicited) {
  if (cq.armed == armed_for::nothing || (cq.armed == armed_for::solicited && !solicited)) return;
  cq.armed = armed_for::nothing;
  const int fd =
      ::open(channel_path(cq.owner, cq.channel).c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
  if (fd < 0) return;  // The CQ has no channel.
  if (::write(fd, &cq.user_handle, sizeof cq.user_handle) < 0) give_up("a channel is full");
  ::close(fd);
}

}  // namespace rig
