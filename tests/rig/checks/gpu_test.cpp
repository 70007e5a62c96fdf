// The stand-in GPUs' memory through the real libraries.

#include <dlfcn.h>

#include "rc_pair.hpp"
#include "support/stand_in_gpu.hpp"

using namespace checks;

extern "C" int ibv_read_sysfs_file(const char* dir, const char* file, char* buf, std::size_t size);

namespace {

/// Null, with errno, on failure.
ibv_mr* register_dmabuf(const device& nic, const cuda_memory& gpu) {
  const verbench::detail::descriptor fd(gpu.export_dmabuf());
  return ibv_reg_dmabuf_mr(nic.pd, 0, gpu.bytes, gpu.address, fd.get(), device::all_access);
}

ibv_mr* register_peer_memory(const device& nic, const cuda_memory& gpu) {
  return ibv_reg_mr(nic.pd, gpu.pointer(), gpu.bytes, device::all_access);
}

void receive_on_gpu(ibv_qp* qp, const cuda_memory& gpu, const ibv_mr* mr) {
  ibv_sge sge{gpu.address, 128, mr->lkey};
  ibv_recv_wr wr{.sg_list = &sge, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  REQUIRE(ibv_post_recv(qp, &wr, &refused) == 0);
}

bool polling_crashes(ibv_cq* cq, const cuda_memory& gpu) {
  return crashes_at(gpu.address, [cq] {
    ibv_wc done{};
    ibv_poll_cq(cq, 1, &done);
  });
}

/// Null before rdma-core 54.
void* data_direct_call(const char* name) { return ::dlsym(RTLD_DEFAULT, name); }

}  // namespace

TEST_CASE("a small message to GPU memory crashes the poll, unless scatter to CQE is off") {
  const cuda_memory gpu;
  for (const auto register_memory : {register_dmabuf, register_peer_memory}) {
    for (const std::string scatters : {"1", "0"}) {
      INFO("MLX5_SCATTER_TO_CQE=", scatters);
      gpu.write("....");
      rc_pair pair({.environment = {{"MLX5_SCATTER_TO_CQE", scatters}}});
      receive_on_gpu(pair.receiver, gpu, pair.own(register_memory(pair, gpu), ibv_dereg_mr));
      pair.post_send(pair.sender, 4);
      CHECK(polling_crashes(pair.receiver->recv_cq, gpu) == (scatters == "1"));
      CHECK(gpu.read(4) == (scatters == "1" ? "...." : "\1\2\3\4"));
    }
  }
}

TEST_CASE("UC scatters to the CQE too") {
  const cuda_memory gpu;
  for (const std::string scatters : {"1", "0"}) {
    rc_pair nic({.environment = {{"MLX5_SCATTER_TO_CQE", scatters}}});
    ibv_qp* const qp = nic.new_qp(IBV_QPT_UC, nic.new_cq());
    constexpr int to_rtr = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    REQUIRE(device::modify(qp, IBV_QPS_INIT, rc_pair::to_init) == 0);
    REQUIRE(device::modify(qp, IBV_QPS_RTR, to_rtr, {.dest_qp_num = qp->qp_num}) == 0);
    REQUIRE(device::modify(qp, IBV_QPS_RTS, IBV_QP_SQ_PSN) == 0);
    receive_on_gpu(qp, gpu, nic.own(register_dmabuf(nic, gpu), ibv_dereg_mr));
    nic.post_send(qp, 4);
    CHECK(polling_crashes(qp->recv_cq, gpu) == (scatters == "1"));
  }
}

TEST_CASE("a small read into GPU memory crashes the poll only on a QP that signals every WR") {
  const cuda_memory gpu;
  for (const int signals_all : {1, 0}) {
    gpu.write("....");
    rc_pair pair({.signals_all = signals_all});
    ibv_sge sge{gpu.address, 4, pair.own(register_dmabuf(pair, gpu), ibv_dereg_mr)->lkey};
    ibv_send_wr wr{
        .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_RDMA_READ, .send_flags = IBV_SEND_SIGNALED};
    wr.wr.rdma = {pair.address(0), pair.mr->rkey};
    ibv_send_wr* refused = nullptr;
    REQUIRE(ibv_post_send(pair.sender, &wr, &refused) == 0);
    CHECK(polling_crashes(pair.sender->send_cq, gpu) == (signals_all == 1));
    CHECK(gpu.read(4) == (signals_all == 1 ? "...." : "\1\2\3\4"));
  }
}

TEST_CASE("both providers register GPU memory, as far as the host allows") {
  const auto has_module = [] {
    std::array<char, 16> text{};
    return ibv_read_sysfs_file("/sys/module/nvidia_peermem", "version", text.data(), 16) > 0;
  };
  const cuda_memory gpu;
  for (const char* name : {"mlx5_0", "efa_0"}) {
    device nic(name, {});
    nic.own(register_dmabuf(nic, gpu), ibv_dereg_mr);
    nic.own(register_peer_memory(nic, gpu), ibv_dereg_mr);
    CHECK(nic.events("reg_dmabuf_mr").at(0)["iova"] == gpu.address);
    CHECK(nic.events("reg_mr").back()["gpu"] == 0);
    CHECK((ibv_reg_dmabuf_mr(nic.pd, 0, 0, 0, -1, 0) == nullptr && errno == EBADF));
    CHECK(has_module());
  }
  const device nic("mlx5_0", {{"VERBENCH_RIG_GPU_FAULTS", "dmabuf-errno=93,no-peer-memory=1"}});
  CHECK((register_dmabuf(nic, gpu) == nullptr && errno == EPROTONOSUPPORT));
  CHECK_FALSE(has_module());
}

TEST_CASE("Data Direct needs its own PCI function" *
          doctest::skip(data_direct_call("mlx5dv_reg_dmabuf_mr") == nullptr)) {
  auto* const find_path = reinterpret_cast<int (*)(ibv_context*, char*, std::size_t)>(
      data_direct_call("mlx5dv_get_data_direct_sysfs_path"));
  auto* const register_direct =
      reinterpret_cast<ibv_mr* (*)(ibv_pd*, std::uint64_t, std::size_t, std::uint64_t, int, int,
                                   int)>(data_direct_call("mlx5dv_reg_dmabuf_mr"));
  const cuda_memory gpu;
  const verbench::detail::descriptor fd(gpu.export_dmabuf());
  std::array<char, 256> path{};
  {
    const device nic("mlx5_0", {});
    CHECK(find_path(nic.context, path.data(), path.size()) == ENODEV);
    CHECK(register_direct(nic.pd, 0, gpu.bytes, gpu.address, fd.get(), 0, 1) == nullptr);
  }
  device nic("mlx5_0", {{"VERBENCH_RIG_DATA_DIRECT", "1"}});
  CHECK(find_path(nic.context, path.data(), path.size()) == 0);
  CHECK(std::string(path.data()) == has("/devices/pci"));
  CHECK(register_direct(nic.pd, 8, 8, gpu.address + 8, fd.get(), 0, 1) == nullptr);
  nic.own(register_direct(nic.pd, 0, gpu.bytes, gpu.address, fd.get(), 0, 1), ibv_dereg_mr);
  CHECK(nic.events("reg_dmabuf_mr").at(0)["data_direct"] == 1);
}
