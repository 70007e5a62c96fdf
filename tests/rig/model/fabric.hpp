#pragma once
// The verbs objects of all processes, in one shared file. The sender's process does the work of
// both NICs, so it must see the receiver's objects. Addresses are in the object's owner.

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <ranges>

#include "report.hpp"

namespace rig {

/// Thrown by the kernel's model. The system call fails with this errno.
struct refusal {
  int error;
};

inline void require(bool holds, int error = EINVAL) {
  if (!holds) throw refusal{error};
}

struct object {
  pid_t owner = 0;   ///< 0 in a free slot.
  int context = -1;  ///< The owner's descriptor of the device.
  u32 device = 0;
  u32 handle = 0;
};

struct memory_region : object {
  u32 pd = 0;
  u32 access = 0;
  u64 address = 0;
  u64 iova = 0;
  u64 length = 0;
};

/// A ring of CQEs or receive WQEs.
struct ring {
  u64 address = 0;
  u32 entries = 0;  ///< A power of two, or 0.
  u32 stride = 0;
  u64 record = 0;    ///< mlx5: the address of the doorbell record.
  u32 doorbell = 0;  ///< EFA: the count last written to the doorbell.
  u32 count = 0;     ///< The entries that the NIC has written to a CQ, or taken from another ring.

  [[nodiscard]] u64 entry(u32 index) const {
    return address + (u64{index & (entries - 1)} * stride);
  }
  [[nodiscard]] bool on_odd_lap() const { return (count & entries) != 0; }
};

enum class armed_for : u8 { nothing, solicited, any };

struct completion_queue : object {
  ring cqes;
  u64 user_handle = 0;  ///< The address of the library's ibv_cq.
  int channel = -1;
  armed_for armed = armed_for::nothing;
  bool ignores_overrun = false;
  nanoseconds cqe_delay = settings.cqe_delay;  ///< Its owner's, though a sender may write the CQE.
};

struct shared_receive_queue : object {
  ring wqes;
  u32 pd = 0;
  u32 xrc_cq = 0;
  u32 user_index = 0;
  u32 head = 0;  ///< The WQEs are a linked list.
};

enum class transport : u8 { rc, uc, ud, xrc_send, xrc_recv, dci, dct, srd };

inline std::string_view name(transport type) {
  constexpr std::array names{"RC", "UC", "UD", "XRC_SEND", "XRC_RECV", "DCI", "DCT", "SRD"};
  return names.at(static_cast<std::size_t>(type));
}

struct queue_pair : object {
  static constexpr u32 first_number = 0x100;

  transport type = transport::rc;
  u32 pd = 0;
  u32 send_cq = 0;
  u32 recv_cq = 0;
  u32 srq = 0;
  ring receives;
  ibv_qp_attr attributes{};
  bool signals_all = false;
  u32 flags = 0;  ///< The driver's own creation flags.
  u32 user_index = 0;
  u64 dc_key = 0;
  u32 dci_streams = 1;

  [[nodiscard]] u32 number() const { return first_number + handle; }
  [[nodiscard]] ibv_qp_state state() const { return attributes.qp_state; }
  [[nodiscard]] bool can_receive() const {
    return state() >= IBV_QPS_RTR && state() != IBV_QPS_ERR;
  }
  [[nodiscard]] bool is_reliable() const { return type != transport::uc && type != transport::ud; }
};

struct address_handle : object {
  u32 pd = 0;
  std::array<u8, 16> gid{};
};

/// Handles start at 1, and are reused as late as possible, so that a stale one finds nothing.
template <class Object>
class table {
 public:
  static constexpr u32 capacity = 16384;

  Object& add(const object& origin) {
    for (u32 tries = 1; tries < capacity; ++tries) {
      newest_ = (newest_ % (capacity - 1)) + 1;
      highest_ = std::max(highest_, newest_);
      Object& slot = slots_.at(newest_);
      if (slot.owner != 0) continue;
      slot = {};
      static_cast<object&>(slot) = origin;
      slot.handle = newest_;
      return slot;
    }
    throw refusal{ENOMEM};
  }

  Object* find(u32 handle) {
    return handle < capacity && slots_.at(handle).owner != 0 ? &slots_.at(handle) : nullptr;
  }

  /// For a handle in a command.
  Object& get(u32 handle) {
    require(find(handle) != nullptr && find(handle)->owner == ::getpid());
    return *find(handle);
  }

  [[nodiscard]] bool was_destroyed(u32 handle) {
    return handle != 0 && handle <= highest_ && find(handle) == nullptr;
  }

  auto all() {
    return std::span(slots_).first(highest_ + 1) |
           std::views::filter([](const Object& slot) { return slot.owner != 0; });
  }

 private:
  u32 newest_;
  u32 highest_;
  std::array<Object, capacity> slots_;
};

/// Starts as a file of zeros.
struct shared_state {
  bool has_mutex;
  pthread_mutex_t mutex;
  table<object> domains;  ///< PDs and XRC domains.
  table<memory_region> mrs;
  table<completion_queue> cqs;
  table<shared_receive_queue> srqs;
  table<queue_pair> qps;
  table<address_handle> ahs;

  queue_pair* qp_numbered(u32 number) { return qps.find(number - queue_pair::first_number); }
};

// These call the rig's own open(), mmap() and close(), which pass an ordinary file on to libc.
// NOLINTBEGIN(misc-no-recursion)
inline shared_state* map_shared_state() {
  const int fd = ::open((folder() + "/fabric").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (fd < 0 || ::flock(fd, LOCK_EX) != 0 || ::ftruncate(fd, sizeof(shared_state)) != 0)
    give_up("cannot create a file in VERBENCH_RIG_FOLDER");
  void* const memory =
      ::mmap(nullptr, sizeof(shared_state), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (memory == MAP_FAILED) give_up("cannot map the fabric");
  auto* const state = static_cast<shared_state*>(memory);
  if (!state->has_mutex) {
    pthread_mutexattr_t kind;
    ::pthread_mutexattr_init(&kind);
    ::pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    ::pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    ::pthread_mutex_init(&state->mutex, &kind);
    state->has_mutex = true;
  }
  ::flock(fd, LOCK_UN);
  ::close(fd);
  return state;
}

inline shared_state& fabric() {
  static shared_state* const state = map_shared_state();
  return *state;
}

/// The one lock, of all threads and processes. Every way into the rig takes it.
class fabric_lock {
 public:
  fabric_lock() {
    if (::pthread_mutex_lock(&fabric().mutex) == EOWNERDEAD)
      ::pthread_mutex_consistent(&fabric().mutex);
  }
  fabric_lock(const fabric_lock&) = delete;
  fabric_lock& operator=(const fabric_lock&) = delete;
  ~fabric_lock() { ::pthread_mutex_unlock(&fabric().mutex); }
};
// NOLINTEND(misc-no-recursion)

/// The process's one T. It is never destroyed, because the timer thread runs until the very end.
template <class T>
T& process_wide() {
  static T* const instance = new T;
  return *instance;
}

/// A killed process leaves its objects behind.
inline bool has_ended(pid_t owner) { return ::kill(owner, 0) != 0 && errno == ESRCH; }

inline u16 lid_of(u32 device) { return static_cast<u16>(device + 1); }

inline std::array<u8, 16> gid_of(u32 device) {
  return {0xfe, 0x80, 0,    0,    0, 0, 0, 0,
          0x00, 0x02, 0xc9, 0x03, 0, 0, 0, static_cast<u8>(device + 1)};
}

}  // namespace rig
