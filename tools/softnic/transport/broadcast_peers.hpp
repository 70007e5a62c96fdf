#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "softnic/transport/node.hpp"

namespace softnic {

/// The nodes that receive multicast and raw Ethernet, which have no destination QP number. There is
/// no switch to keep a list, so each node keeps its own, and a new node notifies the others.
class broadcast_peers {
 public:
  /// The first call scans for all nodes. That takes milliseconds, so call it during set-up.
  void subscribe(const std::shared_ptr<node>& self);

  /// Every live node that has subscribed, including this one.
  std::vector<std::shared_ptr<node>> members(const std::shared_ptr<node>& self);

 private:
  std::mutex mutex_;
  std::map<std::uint32_t, std::shared_ptr<node>> known_;
};

}  // namespace softnic
