#pragma once
// Two queue pairs on the embedded device, driven through plain verbs.

#include <infiniband/verbs.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include <verbench/memory/registered_buffer.hpp>
#include <verbench/verbs/port.hpp>
#include <verbench/verbs/queue_pair.hpp>

#include "support/process.hpp"

namespace rig {

using namespace verbench::detail;  // NOLINT(google-build-using-namespace)

constexpr unsigned all_rights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
constexpr std::uint32_t memory_bytes = 16384;

/// Runs `action`, and returns the name of the first rule that the device reports, if any.
std::string rule_broken_by(const std::function<void()>& action);

/// Configures the devices that are opened after this call. An example is "profile=bnxt seed=7".
void use_device(const std::string& setup);

/// Owns an object together with the verb that destroys it.
template <class T>
using held = std::unique_ptr<T, int (*)(T*)>;

template <class T>
held<T> hold(T* created, int (*destroy)(T*)) {
  if (created == nullptr) fail_to("create an object");
  return {created, destroy};
}

/// A temporary file for the device's trace or capture. The environment variable `variable` holds
/// the file's path for as long as this object exists.
class device_file {
 public:
  explicit device_file(const char* variable);
  device_file(const device_file&) = delete;
  device_file& operator=(const device_file&) = delete;
  ~device_file();

  [[nodiscard]] std::string contents() const;

 private:
  const char* variable_;
  support::scratch_folder folder_;
  std::string path_ = folder_ / "a name with spaces";
};

struct trace_file : device_file {
  trace_file();
  /// This process's trace lines for `event`, each without the event's name and the pid.
  [[nodiscard]] std::vector<std::string> operator[](const std::string& event) const;
};

struct shape {
  std::string setup{};
  ibv_qp_type type = IBV_QPT_RC;
  std::uint32_t depth = 4;
  int cq_entries = 16;
  std::uint64_t extended_operations = 0;
  unsigned rights = all_rights;
  std::uint8_t port_number = 1;
  std::string device{};
  std::optional<int> rank{};  ///< Under MPI.
};

/// Makes this process see the devices, sysfs and interfaces of the host that `wanted` describes.
void use_host(const shape& wanted);

/// A send WR together with its single SGE.
struct request : ibv_send_wr {
  ibv_sge segment{};
};

struct end {
  port device;
  owned<ibv_pd> pd;
  registered_buffer memory;
  owned<ibv_comp_channel> channel;
  owned<ibv_cq> cq;
  owned<ibv_ah> peer_handle;
  owned<ibv_qp> qp;
  end* peer = nullptr;

  explicit end(const shape& wanted = {});

  /// Correct attributes for all the state changes that connect this QP to `peer`.
  [[nodiscard]] ibv_qp_attr attributes() const;
  [[nodiscard]] int mask_for(ibv_qp_state state) const;
  [[nodiscard]] int move_to(ibv_qp_state state, ibv_qp_attr values,
                            std::optional<int> mask = {}) const;
  void make_ready(const std::function<void(ibv_qp_attr&)>& change = {});

  [[nodiscard]] std::span<std::byte> bytes() const { return {memory.data(), memory_bytes}; }
  [[nodiscard]] ibv_sge segment(std::uint32_t length, std::uint32_t offset = 0) const;
  /// A signaled WR that uses the start of this end's memory and the start of the peer's memory.
  [[nodiscard]] request make(ibv_wr_opcode opcode, std::uint32_t length = 8) const;
  [[nodiscard]] int post(request work) const;
  [[nodiscard]] int post_receive(ibv_sge into) const;
  [[nodiscard]] int post_receive() const { return post_receive(segment(memory_bytes)); }

  [[nodiscard]] std::optional<ibv_wc> poll() const;
  [[nodiscard]] ibv_wc await() const;
  /// Posts, and returns the status of the completion.
  [[nodiscard]] ibv_wc_status carry_out(const request& work) const;
  [[nodiscard]] std::optional<ibv_event_type> next_event() const;
};

/// Two ends that are each other's `peer`, with both QPs still in RESET.
struct strangers {
  end a;
  end b;
  explicit strangers(const shape& wanted = {}) : strangers(wanted, wanted) {}
  strangers(const shape& for_a, const shape& for_b) : a(for_a), b(for_b) {
    a.peer = &b;
    b.peer = &a;
  }
};

struct connected : strangers {
  explicit connected(const shape& wanted = {},
                     const std::function<void(ibv_qp_attr&)>& change_a = {},
                     const std::function<void(ibv_qp_attr&)>& change_b = {})
      : strangers(wanted) {
    a.make_ready(change_a);
    b.make_ready(change_b);
  }
};

}  // namespace rig

/// Checks that the condition is true, and that evaluating it makes the device report `rule`.
#define CHECK_BREAKS(rule, ...) CHECK(rig::rule_broken_by([&] { CHECK(__VA_ARGS__); }) == (rule))
