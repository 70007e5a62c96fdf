// rdma_cm: event channels, and the creation and destruction of ids.

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <vector>

#include "softnic/cm/cm.hpp"
#include "softnic/model/trace.hpp"

namespace softnic::cm {
namespace {

void add_to_set(const channel& events, const descriptor& socket, std::uint64_t serial) {
  epoll_event interest{.events = EPOLLIN, .data = {.u64 = serial}};
  ::epoll_ctl(events.fd, EPOLL_CTL_ADD, socket.get(), &interest);
}

void update_readiness(const channel& events) {
  eventfd_t drained = 0;
  ::eventfd_read(events.queued.get(), &drained);
  if (!events.events.empty()) ::eventfd_write(events.queued.get(), 1);
}

/// Removes an id's unread events, and returns them.
std::vector<std::unique_ptr<event>> withdraw_events(const cm_id& id) {
  std::vector<std::unique_ptr<event>> withdrawn;
  for (std::unique_ptr<event>& queued : id.events().events) {
    if (queued->id == &id || queued->listen_id == &id) withdrawn.push_back(std::move(queued));
  }
  std::erase(id.events().events, nullptr);
  update_readiness(id.events());
  return withdrawn;
}

/// Null, with errno: EAGAIN if there is none.
std::unique_ptr<event> next_event(channel& events) {
  epoll_event ready{};
  while (events.events.empty() && ::epoll_wait(events.fd, &ready, 1, 0) == 1) {
    const std::uint64_t serial = ready.data.u64;  // A copy, because epoll_event is packed.
    const auto found = singleton<registry>().ids.find(serial);
    if (found == singleton<registry>().ids.end()) break;
    if (!on_readable(*found->second)) return nullptr;
  }
  if (events.events.empty()) return null_with(EAGAIN);
  std::unique_ptr<event> oldest = std::move(events.events.front());
  events.events.pop_front();
  update_readiness(events);
  return oldest;
}

}  // namespace

cm_id& registry::create_id(rdma_event_channel* events, void* user_context, rdma_port_space space) {
  cm_id& id = *(ids[++last_serial] = std::make_unique<cm_id>());
  id.serial = last_serial;
  id.channel = events;
  id.context = user_context;
  id.ps = space;
  id.qp_type = id.datagram() ? IBV_QPT_UD : IBV_QPT_RC;
  return id;
}

void registry::destroy_id(cm_id& id) {
  // Destroying a listener also destroys the connection requests that were not yet read.
  std::vector<std::uint64_t> to_destroy{id.serial};
  for (const auto& [serial, other] : ids) {
    if (other->listener_serial == id.serial) to_destroy.push_back(serial);
  }
  for (const std::uint64_t serial : to_destroy) {
    const cm_id& each = *ids.at(serial);
    if (channels.contains(each.channel)) {
      withdraw_events(each);
      unwatch(each, each.port);
      unwatch(each, each.link);
    }
    ids.erase(serial);
  }
}

void watch(const cm_id& id, const descriptor& socket) {
  add_to_set(id.events(), socket, id.serial);
}

void unwatch(const cm_id& id, const descriptor& socket) {
  ::epoll_ctl(id.events().fd, EPOLL_CTL_DEL, socket.get(), nullptr);
}

event& post_event(cm_id& id, rdma_cm_event_type type, int status) {
  const auto append = [&](rdma_cm_event_type kind) -> event& {
    event& last = *id.events().events.emplace_back(std::make_unique<event>());
    last.id = &id;
    last.rdma_cm_event::event = kind;
    return last;
  };
  // The program learns of a new id from its connection request, so no event comes before that.
  if (id.verbs != nullptr && id.model().config.address_changes == 1U &&
      type != RDMA_CM_EVENT_CONNECT_REQUEST)
    append(RDMA_CM_EVENT_ADDR_CHANGE);
  event& posted = append(type);
  posted.status = status;
  update_readiness(id.events());
  return posted;
}

}  // namespace softnic::cm

namespace cm = softnic::cm;
using softnic::fail_with;

rdma_event_channel* rdma_create_event_channel() {
  const auto created = std::make_shared<cm::channel>();
  created->sockets = softnic::descriptor(::epoll_create1(EPOLL_CLOEXEC));
  created->queued = softnic::descriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!created->sockets || !created->queued) return nullptr;
  created->fd = created->sockets.get();
  cm::add_to_set(*created, created->queued, 0);
  const auto held = cm::lock();
  return softnic::singleton<cm::registry>().channels.emplace(created.get(), created).first->first;
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
  const auto held = cm::lock();
  softnic::singleton<cm::registry>().channels.erase(channel);
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  auto held = cm::lock();
  const auto found = softnic::singleton<cm::registry>().channels.find(channel);
  if (found == softnic::singleton<cm::registry>().channels.end()) return fail_with(EINVAL);
  const std::shared_ptr<cm::channel> events = found->second;  // Another thread may destroy it.
  for (;;) {
    if (std::unique_ptr<cm::event> next = cm::next_event(*events)) {
      cm::cm_id& id = cm::cm_id::of(next->id);
      ++id.unacknowledged;
      id.listener_serial = 0;
      *event = next.release();
      return 0;
    }
    if (errno != EAGAIN) return -1;
    if ((::fcntl(events->fd, F_GETFL) & O_NONBLOCK) != 0) return fail_with(EAGAIN);
    held.unlock();
    pollfd readable{events->fd, POLLIN, 0};
    if (::poll(&readable, 1, -1) < 0 && errno != EINTR) return -1;
    held.lock();
  }
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  const auto held = cm::lock();
  const std::unique_ptr<cm::event> done(static_cast<cm::event*>(event));
  --cm::cm_id::of(done->id).unacknowledged;
  return 0;
}

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context,
                   rdma_port_space ps) {
  if (channel == nullptr || (ps != RDMA_PS_TCP && ps != RDMA_PS_UDP)) return fail_with(EOPNOTSUPP);
  const auto held = cm::lock();
  *id = &softnic::singleton<cm::registry>().create_id(channel, context, ps);
  return 0;
}

int rdma_destroy_id(rdma_cm_id* id) {
  auto held = cm::lock();
  // Another thread may be about to acknowledge. librdmacm would wait for that for ever.
  for (int waited_ms = 0; cm::cm_id::of(id).unacknowledged != 0; ++waited_ms) {
    if (waited_ms == 1000) {
      return fail_with(softnic::violation(
          "ack-events", "an id cannot be destroyed until its events are acknowledged", EBUSY));
    }
    held.unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    held.lock();
  }
  softnic::singleton<cm::registry>().destroy_id(cm::cm_id::of(id));
  return 0;
}

int rdma_migrate_id(rdma_cm_id* id, rdma_event_channel* channel) {
  cm::cm_id& moving = cm::cm_id::of(id);
  if (channel == nullptr || moving.state == cm::stage::listening) return fail_with(EOPNOTSUPP);
  const auto held = cm::lock();
  auto unread = cm::withdraw_events(moving);
  cm::unwatch(moving, moving.link);
  moving.channel = channel;
  cm::watch(moving, moving.link);
  std::ranges::move(unread, std::back_inserter(moving.events().events));
  cm::update_readiness(moving.events());
  return 0;
}

int rdma_set_option(rdma_cm_id* id, int level, int optname, void* optval, std::size_t optlen) {
  cm::cm_id& target = cm::cm_id::of(id);
  if (level != RDMA_OPTION_ID) return fail_with(EOPNOTSUPP);
  if (optname == RDMA_OPTION_ID_TOS) {
    if (optlen != 1)
      return fail_with(softnic::violation("cm-option", "the type of service is one byte"));
    target.mine.tos = *static_cast<const std::uint8_t*>(optval);
    softnic::trace("cm_option", {{"tos", target.mine.tos}});
    return 0;
  }
  if (optname != RDMA_OPTION_ID_ACK_TIMEOUT) return 0;  // The rest concern a real network.
  if (target.datagram() || optlen != 1)
    return fail_with(softnic::violation("cm-option", "the ACK timeout is one byte, for RC only"));
  target.ack_timeout = *static_cast<const std::uint8_t*>(optval);
  softnic::trace("cm_option", {{"ack_timeout", target.ack_timeout}});
  return 0;
}
