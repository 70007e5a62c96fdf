#pragma once
// Runs a test's programs on the provider rig, and reads what the rig saw.

#include <cstdint>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "support/process.hpp"

namespace support {

/// The rig emulates x86-64 instructions. Mark its tests with doctest::skip(no_provider_rig).
#ifdef __x86_64__
inline constexpr bool no_provider_rig = false;
#else
inline constexpr bool no_provider_rig = true;
#endif

/// Debian 12's libefa has no RDMA write. tests/run --all sets this for a newer one.
inline const bool old_libefa = std::getenv("VERBENCH_RIG_LIBRARIES") == nullptr;

/// A line of the trace: create_qp, modify_qp, refused_modify_qp, create_cq, reg_mr,
/// reg_dmabuf_mr, gpu_call, gpu_totals or wqe.
struct rig_event {
  std::map<std::string, std::string> fields;

  [[nodiscard]] const std::string& text(const std::string& key) const { return fields.at(key); }
  [[nodiscard]] std::uint64_t operator[](const std::string& key) const {
    return std::stoull(text(key));
  }
};

/// A send WQE as the NIC read it. Its fields are pid, qpn and index, and the uar, register and half
/// of the doorbell that announced it.
struct traced_wqe : rig_event {
  enum class announced : std::uint8_t { by_later_wqe, by_doorbell, by_blueflame };

  std::vector<std::uint8_t> bytes;
  announced how = announced::by_later_wqe;
};

/// The files in a rig's folder.
class rig_reports {
 public:
  explicit rig_reports(std::string folder) : folder_(std::move(folder)) {}

  [[nodiscard]] std::vector<rig_event> events(const std::string& name) const;
  /// Needs the setting --trace-wqes 1.
  [[nodiscard]] std::vector<traced_wqe> wqes() const;
  /// One on each line. They no longer fail the test.
  [[nodiscard]] std::string take_violations() const;

 protected:
  std::string folder_;
};

/// A fabric of its own, for any number of programs. The test fails if they cause a violation.
///
///     const provider_rig rig("--provider efa");
///     run_and_verify({.client = "ib_send_bw -c UD", .client_prefix = rig.prefix()});
class provider_rig : public rig_reports {
 public:
  /// `settings` are flags of tests/rig/run.
  explicit provider_rig(std::string settings = "");
  ~provider_rig();

  /// Runs a command on this rig, with more settings for that command alone.
  [[nodiscard]] command prefix(const std::string& own_settings = "") const;

 private:
  scratch_folder scratch_;
  std::string settings_;
};

}  // namespace support
