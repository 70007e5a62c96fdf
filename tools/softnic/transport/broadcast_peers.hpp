#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "softnic/transport/node.hpp"

namespace softnic {

struct context;

/// The nodes that take part in traffic which names no queue pair: multicast and raw frames. There
/// is no switch to keep a list, so each keeps its own, and a newcomer tells the others.
class audience {
 public:
  /// The first call looks for every node, which takes milliseconds: too long for the data path.
  void enrol(const context& opened);

  /// Every live node that has enrolled, this one included.
  std::vector<std::shared_ptr<node>> members(const context& opened);

 private:
  std::mutex mutex_;
  std::map<std::uint32_t, std::shared_ptr<node>> known_;
};

}  // namespace softnic
