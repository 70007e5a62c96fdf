#include "softnic/transport/broadcast_peers.hpp"

#include "softnic/verbs/device.hpp"

namespace softnic {

void audience::enrol(const context& opened) {
  const std::scoped_lock lock(mutex_);
  // The flag comes first, so that of two nodes which enrol at once, at least one sees the other.
  if (opened.self->header().roll.is_enrolled.exchange(true)) return;
  known_[opened.self->number()] = opened.self;
  for (std::uint32_t number = 1; number < max_nodes; ++number) {
    if (number == opened.self->number()) continue;
    const std::shared_ptr<node> peer = node::attach(number);
    if (!peer || !peer->header().roll.is_enrolled) continue;
    known_[number] = peer;
    peer->header().roll.newcomers.at(opened.self->number()) = true;
    peer->header().roll.has_news = true;
  }
}

std::vector<std::shared_ptr<node>> audience::members(const context& opened) {
  const std::scoped_lock lock(mutex_);
  if (audience_roll& roll = opened.self->header().roll; roll.has_news.exchange(false)) {
    for (std::uint32_t number = 1; number < max_nodes; ++number) {
      if (roll.newcomers.at(number).exchange(false)) known_[number] = node::attach(number);
    }
  }
  std::erase_if(known_, [&](const auto& entry) {
    const std::shared_ptr<node>& peer = entry.second;
    return peer != opened.self && (!peer || !peer->alive());
  });
  std::vector<std::shared_ptr<node>> live;
  live.reserve(known_.size());
  for (const auto& [number, peer] : known_) live.push_back(peer);
  return live;
}

}  // namespace softnic
