#pragma once

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "softnic/model/capture.hpp"
#include "softnic/model/nic.hpp"
#include "softnic/model/rules.hpp"
#include "softnic/model/setup.hpp"
#include "softnic/model/trace.hpp"
#include "softnic/transport/broadcast_peers.hpp"
#include "softnic/transport/engine.hpp"
#include "softnic/transport/node.hpp"

namespace softnic {

/// The one instance of T. It is never destroyed, because the application's threads may outlive
/// static destructors.
template <class T>
T& singleton() {
  static auto* const instance = new T;
  return *instance;
}

// NOLINTNEXTLINE(misc-multiple-inheritance): ibv_device is only the handle that programs hold.
struct device : ibv_device, nic_model {
  setup config;
  std::vector<port_identity> ports;

  [[nodiscard]] const profile& nic() const { return *config.nic; }
  [[nodiscard]] bool has_port(std::uint32_t number) const {
    return number >= 1 && number <= ports.size();
  }
  [[nodiscard]] const port_identity& port(std::uint32_t number) const {
    return ports.at(number - 1);
  }
  [[nodiscard]] bool iwarp() const { return hardware.kind == network::iwarp; }
};

/// The devices that the environment describes. They live as long as the process.
const std::vector<device*>& current_devices();

constexpr std::uint32_t bytes_of(ibv_mtu mtu) { return 128U << static_cast<unsigned>(mtu); }
ibv_mtu active_mtu(const device& of);

/// A pipe that carries fixed-size records, which other processes may write.
struct record_pipe {
  descriptor read_end;
  descriptor write_end;

  bool open() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return false;
    read_end = descriptor(ends[0]);
    write_end = descriptor(ends[1]);
    return true;
  }

  /// Blocks unless the application has made the read end non-blocking.
  [[nodiscard]] bool read(void* record, std::size_t size) const {
    return ::read(read_end.get(), record, size) == static_cast<ssize_t>(size);
  }
};

struct context : verbs_context {
  const device* model = nullptr;
  std::shared_ptr<node> self;
  record_pipe events;
  softnic::broadcast_peers broadcast_peers;
  capture_file capture;
  std::atomic<std::uint64_t> requests_done{0};  ///< The count that triggers faults.
  std::atomic<std::uint32_t> last_thread_domain{0};
  std::atomic<std::uint32_t> thread_domains{0};
  std::atomic<std::uint32_t> last_pd{0};
  std::atomic<std::uint32_t> last_xrc_domain{0};

  /// Held to add or remove a QP number, or to walk the QP table. Lock order: this mutex, then a
  /// QP's mutex, then the node's lock.
  std::mutex qp_table_mutex;
  std::uint32_t last_qp = 0;

  std::mutex mutex;  ///< Guards the rest.
  std::map<std::uint32_t, std::shared_ptr<node>> peers;
  std::set<const void*> event_sources;  ///< The CQs, SRQs and queue pairs that still exist.
  std::uint32_t last_mr = 0;
  std::mt19937_64 random;

  softnic::engine engine;
  std::jthread flap_reporter;

  static context& of(ibv_context* base) { return *static_cast<context*>(verbs_get_ctx(base)); }
  ibv_context& base() { return verbs_context::context; }
  [[nodiscard]] const profile& nic() const { return model->nic(); }
  [[nodiscard]] bool randomized() const { return model->config.seed.has_value(); }

  /// From 0 up to `bound`, exclusive.
  std::uint32_t random_below(std::uint32_t bound) {
    const std::scoped_lock lock(mutex);
    return std::uniform_int_distribution<std::uint32_t>(0, bound - 1)(random);
  }

  /// The live node with this number, or null.
  std::shared_ptr<node> find_node(std::uint32_t number);

  /// Events of a destroyed object are dropped. Destroying an object with unacknowledged events
  /// fails here, whereas libibverbs would wait forever.
  void add_event_source(const void* object) {
    const std::scoped_lock lock(mutex);
    event_sources.insert(object);
  }

  [[nodiscard]] int remove_event_source(const void* object, std::uint32_t unacknowledged) {
    if (unacknowledged != 0) {
      return violation("ack-events",
                       "an object cannot be destroyed until its events are acknowledged", EBUSY);
    }
    const std::scoped_lock lock(mutex);
    event_sources.erase(object);
    return 0;
  }

  /// The null profile's data path counts nothing, so it has no totals.
  void trace_totals(std::string_view event, const trace_fields& totals) const {
    if (!nic().moves_nothing) trace(event, totals);
  }

  /// Some providers return negative error numbers from a post.
  [[nodiscard]] int post_error(int code) const { return nic().negates_post_errors ? -code : code; }
};

/// The range of packet pacing. 0 is also accepted, and means no limit.
inline constexpr std::uint32_t min_rate_kbps = 1;
inline constexpr std::uint32_t max_rate_kbps = 100'000'000;

/// Calls `visit` for each open device of this process.
void for_each_context(const std::function<void(context&)>& visit);

/// The sum over this process's open devices. On rails it includes those that it has closed.
counter_totals totals_of(const device& model, std::uint32_t port);

/// Starts the thread that raises an event whenever the link goes down or comes up.
void report_flaps(context& ctx);

/// Queues an asynchronous event for a node. The event's pointers are in its owner's address space.
inline void raise_event(const node& at, const ibv_async_event& event) {
  at.signal(at.header().event_fd, &event, sizeof event);
}

}  // namespace softnic
