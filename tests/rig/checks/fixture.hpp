#pragma once
// An open device of the rig, with QPs that talk to each other, for the tests of the rig itself.

#include <infiniband/verbs.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include "rig/provider_rig.hpp"
#include "support/text.hpp"

namespace checks {

using namespace support;  // NOLINT(google-build-using-namespace)

inline std::string rig_folder() { return std::getenv("VERBENCH_RIG_FOLDER"); }

/// The test fails if it leaves a violation that it has not taken.
class device : public rig_reports {
 public:
  static constexpr std::uint32_t qkey = 0x1234;
  static constexpr int all_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
  using variables = std::map<std::string, std::string>;

  /// `environment` holds while the device is open.
  device(const std::string& name, variables environment)
      : rig_reports(rig_folder()), environment_(std::move(environment)) {
    std::filesystem::remove(rig_folder() + "/trace");
    for (const auto& [variable, value] : environment_) ::setenv(variable.c_str(), value.c_str(), 1);
    ibv_device** const list = ibv_get_device_list(nullptr);
    for (ibv_device** each = list; *each != nullptr; ++each)
      if (name == ibv_get_device_name(*each)) context = ibv_open_device(*each);
    ibv_free_device_list(list);
    own(context, ibv_close_device);
    pd = own(ibv_alloc_pd(context), ibv_dealloc_pd);
    mr = own(ibv_reg_mr(pd, memory.data(), memory.size(), all_access), ibv_dereg_mr);
  }
  device(const device&) = delete;
  device& operator=(const device&) = delete;

  ~device() {
    close();
    for (const auto& [variable, value] : environment_) ::unsetenv(variable.c_str());
    CHECK(take_violations() == "");
  }

  void close() {
    for (; !destructors_.empty(); destructors_.pop_back()) CHECK(destructors_.back()() == 0);
  }

  template <class Object>
  Object* own(Object* made, int (*destroy)(Object*)) {
    REQUIRE(made != nullptr);
    destructors_.emplace_back([made, destroy] { return destroy(made); });
    return made;
  }

  ibv_cq* new_cq(int entries = 255) {
    return own(ibv_create_cq(context, entries, nullptr, nullptr, 0), ibv_destroy_cq);
  }

  ibv_ah* new_ah() {
    ibv_ah_attr path{.dlid = 1, .is_global = 1, .port_num = 1};
    REQUIRE(ibv_query_gid(context, 1, 0, &path.grh.dgid) == 0);
    return own(ibv_create_ah(pd, &path), ibv_destroy_ah);
  }

  static int modify(ibv_qp* qp, ibv_qp_state state, int mask, ibv_qp_attr attributes = {}) {
    attributes.qp_state = state;
    attributes.path_mtu = IBV_MTU_4096;
    attributes.qkey = qkey;
    attributes.qp_access_flags = all_access;
    attributes.port_num = attributes.ah_attr.port_num = 1;
    attributes.ah_attr.dlid = 1;
    attributes.timeout = 1;
    return ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask);
  }

  /// Takes a UD or SRD QP to RTS.
  static void make_ready(ibv_qp* qp, int more_mask = 0) {
    REQUIRE(modify(qp, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY) == 0);
    REQUIRE(modify(qp, IBV_QPS_RTR, 0) == 0);
    REQUIRE(modify(qp, IBV_QPS_RTS, IBV_QP_SQ_PSN | more_mask) == 0);
  }

  [[nodiscard]] std::uint64_t address(std::size_t offset) const {
    return reinterpret_cast<std::uint64_t>(&memory.at(offset));
  }

  void post_receive(ibv_qp* qp, std::size_t offset, std::uint32_t length) const {
    ibv_sge sge{address(offset), length, mr->lkey};
    ibv_recv_wr wr{.wr_id = offset, .sg_list = &sge, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    REQUIRE(ibv_post_recv(qp, &wr, &refused) == 0);
  }

  /// Sends the start of `memory`. A UD or SRD QP needs the last two arguments.
  void post_send(ibv_qp* qp, std::uint32_t length, ibv_ah* ah = nullptr, std::uint32_t to = 0) {
    ibv_sge sge{address(0), length, mr->lkey};
    ibv_send_wr wr{.wr_id = sends_++,
                   .sg_list = &sge,
                   .num_sge = 1,
                   .opcode = IBV_WR_SEND,
                   .send_flags = IBV_SEND_SIGNALED};
    wr.wr.ud = {ah, to, qkey};
    ibv_send_wr* refused = nullptr;
    REQUIRE(ibv_post_send(qp, &wr, &refused) == 0);
  }

  static ibv_wc next(ibv_cq* cq) {
    ibv_wc done{};
    REQUIRE(eventually([&] { return ibv_poll_cq(cq, 1, &done) == 1; }));
    return done;
  }

  alignas(8) std::array<std::uint8_t, 16384> memory{};
  ibv_context* context = nullptr;
  ibv_pd* pd = nullptr;
  ibv_mr* mr = nullptr;

 private:
  variables environment_;
  std::vector<std::function<int()>> destructors_;
  std::uint64_t sends_ = 0;
};

}  // namespace checks
