#include "audience.hpp"

#include "device.hpp"

namespace softnic {
namespace {

/// Tries every number, which takes some milliseconds.
std::vector<std::shared_ptr<node>> live_nodes(context& opened) {
  std::vector<std::shared_ptr<node>> found;
  for (std::uint32_t number = 1; number < max_nodes; ++number) {
    if (std::shared_ptr<node> peer = opened.find_node(number)) found.push_back(std::move(peer));
  }
  return found;
}

}  // namespace

void audience::subscribe(context& opened) {
  const std::scoped_lock lock(mutex_);
  // The flag comes first: a node that is too young to be told will see it when it first looks.
  if (opened.self->header().is_subscriber.exchange(true)) return;
  for (const std::shared_ptr<node>& peer : live_nodes(opened))
    peer->header().knows_subscribers = false;
}

std::vector<std::shared_ptr<node>> audience::members(context& opened) {
  const std::scoped_lock lock(mutex_);
  if (!opened.self->header().knows_subscribers.exchange(true)) subscribers_ = live_nodes(opened);
  std::erase_if(subscribers_, [&](const std::shared_ptr<node>& peer) {
    return !peer->header().is_subscriber || (peer != opened.self && !peer->alive());
  });
  return subscribers_;
}

}  // namespace softnic
