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
  void subscribe(const std::shared_ptr<node>& self) {
    const std::scoped_lock lock(mutex_);
    // Set the flag first, so that if two nodes subscribe at once, at least one sees the other.
    if (self->header().broadcast.is_subscribed.exchange(true)) return;
    known_[self->number()] = self;
    for (std::uint32_t number = 1; number < max_nodes; ++number) {
      if (number == self->number()) continue;
      const std::shared_ptr<node> peer = node::attach(number);
      if (!peer || !peer->header().broadcast.is_subscribed) continue;
      known_[number] = peer;
      peer->header().broadcast.new_peers.at(self->number()) = true;
      peer->header().broadcast.has_new_peers = true;
    }
  }

  /// Every live node that has subscribed, including this one.
  std::vector<std::shared_ptr<node>> members(const std::shared_ptr<node>& self) {
    const std::scoped_lock lock(mutex_);
    if (broadcast_state& broadcast = self->header().broadcast;
        broadcast.has_new_peers.exchange(false)) {
      for (std::uint32_t number = 1; number < max_nodes; ++number) {
        if (broadcast.new_peers.at(number).exchange(false)) known_[number] = node::attach(number);
      }
    }
    std::erase_if(known_, [&](const auto& entry) {
      const std::shared_ptr<node>& peer = entry.second;
      return peer != self && (!peer || !peer->alive());
    });
    std::vector<std::shared_ptr<node>> live;
    live.reserve(known_.size());
    for (const auto& [number, peer] : known_) live.push_back(peer);
    return live;
  }

 private:
  std::mutex mutex_;
  std::map<std::uint32_t, std::shared_ptr<node>> known_;
};

}  // namespace softnic
