#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "node.hpp"

namespace softnic {

struct context;

/// The nodes that may want traffic which names no queue pair. There is no switch to keep a list,
/// so each sender keeps its own, and looks again when a new subscriber has told it to.
class audience {
 public:
  /// Every send that starts after this returns considers `opened`'s node, in any process.
  void subscribe(context& opened);

  std::vector<std::shared_ptr<node>> members(context& opened);

 private:
  std::mutex mutex_;  ///< Taken before the context's.
  std::vector<std::shared_ptr<node>> subscribers_;
};

}  // namespace softnic
