// The device on GPU memory: both ways to register it, traffic, and the faults of the path.

#include <sys/mman.h>

#include <array>
#include <chrono>
#include <cstring>

#include <fmt/format.h>

#include <verbench/verbs/sysfs.hpp>

#include "rig.hpp"
#include "support/stand_in_gpu.hpp"
#include "support/text.hpp"

using namespace rig;
using support::crashes_at;
using support::cuda_memory;
using support::gpu_call;

namespace {

enum class method : std::uint8_t { dmabuf, peer_memory };

/// Null, with errno, on failure.
owned<ibv_mr> register_gpu(const end& owner, const cuda_memory& memory, method how) {
  if (how == method::peer_memory)
    return owned<ibv_mr>(ibv_reg_mr(owner.pd.get(), memory.pointer(), memory.bytes, all_rights));
  const descriptor fd(memory.export_dmabuf());
  return owned<ibv_mr>(
      ibv_reg_dmabuf_mr(owner.pd.get(), 0, memory.bytes, memory.address, fd.get(), all_rights));
}

int errno_of(const owned<ibv_mr>& registered) { return registered ? 0 : errno; }

/// Two connected ends, of which `a` has GPU memory.
struct gpu_pair : connected {
  cuda_memory gpu;
  owned<ibv_mr> mr;

  explicit gpu_pair(const std::string& faults = "", method how = method::dmabuf,
                    ibv_qp_type type = IBV_QPT_RC)
      : connected({.setup = "gpus=2 " + faults, .type = type}), mr(register_gpu(a, gpu, how)) {
    REQUIRE(mr);
    gpu.write("gpu data");
    std::memcpy(b.memory.data(), "cpu data", 8);
  }

  [[nodiscard]] ibv_sge segment(std::uint32_t length = 8) const {
    return {gpu.address, length, mr->lkey};
  }

  /// A WR of `a`, with the GPU's memory as its buffer.
  [[nodiscard]] request from_gpu(ibv_wr_opcode opcode) const {
    request work = a.make(opcode);
    work.segment = segment();
    return work;
  }

  /// A WR of `b`, with the GPU's memory as its target.
  [[nodiscard]] request to_gpu(ibv_wr_opcode opcode) const {
    request work = b.make(opcode);
    if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
      work.wr.atomic = {gpu.address, 1, 0, mr->rkey};
    } else {
      work.wr.rdma = {gpu.address, mr->rkey};
    }
    return work;
  }

  [[nodiscard]] std::string at_host() const {
    return {reinterpret_cast<const char*>(b.memory.data()), 8};
  }
};

}  // namespace

TEST_CASE("every operation reaches GPU memory by either method, unless a fault loses its writes") {
  for (const method how : {method::dmabuf, method::peer_memory}) {
    for (const bool loses : {false, true}) {
      INFO(static_cast<int>(how), " ", loses);
      const gpu_pair pair(loses ? "drop-gpu-writes-after=0" : "", how);
      const auto check_arrives = [&](const end& from, const request& work, const char* text) {
        CHECK(from.carry_out(work) == IBV_WC_SUCCESS);
        CHECK(pair.gpu.read(8) == (loses ? "gpu data" : text));
        pair.gpu.write("gpu data");
      };
      check_arrives(pair.b, pair.to_gpu(IBV_WR_RDMA_WRITE), "cpu data");
      check_arrives(pair.a, pair.from_gpu(IBV_WR_RDMA_READ), "cpu data");
      REQUIRE(pair.a.post_receive(pair.segment()) == 0);
      check_arrives(pair.b, pair.b.make(IBV_WR_SEND), "cpu data");
      CHECK(pair.a.await().status == IBV_WC_SUCCESS);
      check_arrives(pair.b, pair.to_gpu(IBV_WR_ATOMIC_FETCH_AND_ADD), "hpu data");
      CHECK(pair.at_host() == "gpu data");
      pair.gpu.write("new data");
      CHECK(pair.a.carry_out(pair.from_gpu(IBV_WR_RDMA_WRITE)) == IBV_WC_SUCCESS);
      CHECK(pair.at_host() == "new data");
    }
  }
}

TEST_CASE("writes to the GPU can start to vanish late") {
  const gpu_pair pair("drop-gpu-writes-after=2");
  for (const std::string expected : {"cpu data", "cpu data", "gpu data"}) {
    pair.gpu.write("gpu data");
    CHECK(pair.b.carry_out(pair.to_gpu(IBV_WR_RDMA_WRITE)) == IBV_WC_SUCCESS);
    CHECK(pair.gpu.read(8) == expected);
  }
}

TEST_CASE(
    "a GPU that the NIC cannot read fails as source and as a read's target, and takes writes") {
  const gpu_pair pair("fail-gpu-reads=1");
  CHECK(pair.b.carry_out(pair.to_gpu(IBV_WR_RDMA_WRITE)) == IBV_WC_SUCCESS);
  SUBCASE("source") {
    REQUIRE(pair.a.post(pair.from_gpu(IBV_WR_RDMA_WRITE)) == 0);
    const ibv_wc failed = pair.a.await();
    CHECK((failed.status == 4 && failed.vendor_err == 0x51));
  }
  SUBCASE("remote read") { CHECK(pair.b.carry_out(pair.to_gpu(IBV_WR_RDMA_READ)) == 11); }
}

TEST_CASE("only the chosen GPU is slow") {
  constexpr std::chrono::milliseconds delay(200);
  for (const int slow : {0, 1}) {
    const gpu_pair pair("gpu-delay=200000 gpu-delay-at=" + std::to_string(slow));
    const auto start = std::chrono::steady_clock::now();
    CHECK(pair.b.carry_out(pair.to_gpu(IBV_WR_RDMA_WRITE)) == IBV_WC_SUCCESS);
    CHECK((std::chrono::steady_clock::now() - start >= delay) == (slow == 0));
  }
}

TEST_CASE(
    "the NIC sees a memset or a small copy only after a synchronisation, or with SYNC_MEMOPS") {
  const gpu_pair pair;
  const auto seen = [&] {
    CHECK(pair.b.carry_out(pair.to_gpu(IBV_WR_RDMA_READ)) == IBV_WC_SUCCESS);
    return pair.at_host();
  };
  CHECK(gpu_call("cuMemsetD8_v2", pair.gpu.address, 'x', 3) == 0);
  CHECK(seen() == "gpu data");
  CHECK(gpu_call("cuMemcpyHtoD_v2", pair.gpu.address, "y", 1) == 0);
  CHECK(seen() == "xxx data");
  CHECK(gpu_call("cuCtxSynchronize") == 0);
  CHECK(seen() == "yxx data");
  const unsigned on = 1;
  CHECK(gpu_call("cuPointerSetAttribute", &on, 6, pair.gpu.address) == 0);
  CHECK(gpu_call("cuMemsetD8_v2", pair.gpu.address, 'z', 3) == 0);
  CHECK(seen() == "zzz data");
}

TEST_CASE("a datagram's GRH lands on the GPU, where neither it nor inline data can be read") {
  const gpu_pair pair("profile=mlx5-roce", method::dmabuf, IBV_QPT_UD);
  REQUIRE(pair.a.post_receive(pair.segment(48)) == 0);
  CHECK(pair.b.carry_out(pair.b.make(IBV_WR_SEND)) == IBV_WC_SUCCESS);
  ibv_wc received = pair.a.await();
  CHECK(pair.gpu.read(1) == "\x60");  // IP version 6
  CHECK(pair.gpu.read(8, 40) == "cpu data");
  CHECK(crashes_at(pair.gpu.address, [&] {
    ibv_create_ah_from_wc(pair.a.pd.get(), &received, static_cast<ibv_grh*>(pair.gpu.pointer()), 1);
  }));
  request work = pair.from_gpu(IBV_WR_SEND);
  work.send_flags |= IBV_SEND_INLINE;
  CHECK(crashes_at(pair.gpu.address, [&] { static_cast<void>(pair.a.post(work)); }));
}

TEST_CASE("a host has either method of registration, both or neither") {
  struct host {
    std::string faults;
    int dmabuf;
    int peer_memory;
  };
  for (const auto& [faults, dmabuf, peer_memory] : {host{"", 0, 0},
                                                    {"no-peer-memory=1", 0, EFAULT},
                                                    {"dmabuf-errno=93", EPROTONOSUPPORT, 0},
                                                    {"profile=mlx4", EOPNOTSUPP, 0},
                                                    {"peer-memory-errno=22", 0, EINVAL},
                                                    {"bar1=65536", ENOMEM, ENOMEM}}) {
    INFO(faults);
    const end owner({.setup = "gpus=1 " + faults});
    const cuda_memory memory;
    CHECK(errno_of(register_gpu(owner, memory, method::dmabuf)) == dmabuf);
    CHECK(errno_of(register_gpu(owner, memory, method::peer_memory)) == peer_memory);
    std::array<char, 16> text{};
    CHECK((ibv_read_sysfs_file("/sys/module/nvidia_peermem", "version", text.data(), 16) < 0) ==
          (peer_memory == EFAULT));
  }
}

TEST_CASE("BAR1 fills with each GPU's registrations, and empties again") {
  const end owner({.setup = "gpus=2 bar1=1048576"});
  const cuda_memory memory;
  const cuda_memory other(1 << 20, 1);
  owned<ibv_mr> first = register_gpu(owner, memory, method::peer_memory);
  CHECK(errno_of(register_gpu(owner, memory, method::dmabuf)) == ENOMEM);
  CHECK(errno_of(register_gpu(owner, other, method::dmabuf)) == 0);
  first.reset();
  CHECK(errno_of(register_gpu(owner, memory, method::dmabuf)) == 0);
}

TEST_CASE("a dma-buf MR keeps the kernel's rules, and a memfd passes for a dma-buf") {
  const connected pair;
  const descriptor file(::memfd_create("device", MFD_CLOEXEC));
  REQUIRE(::pwrite(file.get(), "the data", 8, 100) == 8);
  constexpr std::uint64_t iova = 0x7000'0000 + 100;
  const auto with = [&](std::uint64_t offset, std::size_t length, int fd, int access = 0) {
    return owned<ibv_mr>(ibv_reg_dmabuf_mr(pair.a.pd.get(), offset, length, iova, fd, access));
  };
  CHECK(errno_of(with(100, 0, -1)) == EBADF);
  CHECK(errno_of(with(99, 8, file.get())) == EINVAL);
  CHECK(errno_of(with(100, 9, file.get())) == EINVAL);
  CHECK(errno_of(with(100, 8, pair.a.channel->fd)) == EINVAL);
  CHECK(errno_of(with(100, 8, file.get(), IBV_ACCESS_ON_DEMAND)) == EINVAL);
  const owned<ibv_mr> mr = with(100, 8, file.get(), IBV_ACCESS_RELAXED_ORDERING);
  REQUIRE(mr);
  CHECK(std::bit_cast<std::uint64_t>(mr->addr) == 100);
  request work = pair.a.make(IBV_WR_RDMA_WRITE);
  work.segment = {iova, 8, mr->lkey};
  CHECK(pair.a.carry_out(work) == IBV_WC_SUCCESS);
  CHECK(std::memcmp(pair.b.memory.data(), "the data", 8) == 0);
}

TEST_CASE(
    "managed memory registers only on demand, device memory never, and pinned memory as usual") {
  const end owner({.setup = "gpus=1"});
  const cuda_memory device;
  const auto with = [&](void* address, unsigned access) {
    return errno_of(owned<ibv_mr>(ibv_reg_mr(owner.pd.get(), address, 8, access)));
  };
  char* managed = nullptr;
  char* pinned = nullptr;
  REQUIRE(gpu_call("cuMemAllocManaged", &managed, 8, 1) == 0);
  REQUIRE(gpu_call("cuMemAllocHost_v2", &pinned, 8) == 0);
  *managed = *pinned = 1;
  CHECK(with(managed, 0) == EFAULT);
  CHECK(with(managed, IBV_ACCESS_ON_DEMAND) == 0);
  CHECK(with(pinned, 0) == 0);
  CHECK_BREAKS("gpu-paging", with(device.pointer(), IBV_ACCESS_ON_DEMAND) == EFAULT);
  CHECK(gpu_call("cuMemFree_v2", managed) == 0);
  CHECK(gpu_call("cuMemFreeHost", pinned) == 0);
}

TEST_CASE("GPU memory must be deregistered before it is freed") {
  const end owner({.setup = "gpus=1"});
  void* memory = nullptr;
  REQUIRE(gpu_call("hipMalloc", &memory, 8) == 0);
  const owned<ibv_mr> mr(ibv_reg_mr(owner.pd.get(), memory, 8, 0));
  CHECK_BREAKS("gpu-free", gpu_call("hipFree", memory) == 0);
}

TEST_CASE(
    "the trace names each registration's GPU, and places the driver's calls among the posts") {
  const trace_file trace;
  const gpu_pair pair;
  CHECK(trace["reg_dmabuf_mr"].at(0) ==
        fmt::format("offset=0 length=1048576 iova={} access=15 gpu=0", pair.gpu.address));
  const std::vector<std::string> before = support::words(trace["gpu_call"].back());
  const auto count = [&](std::size_t word) {
    return std::stoull(before.at(word).substr(before.at(word).find('=') + 1));
  };
  REQUIRE(pair.a.post_receive() == 0);
  for (int sent = 0; sent < 3; ++sent) REQUIRE(pair.b.post(pair.to_gpu(IBV_WR_RDMA_WRITE)) == 0);
  CHECK(gpu_call("cuInit", 1) == 1);
  CHECK(trace["gpu_call"].back() ==
        fmt::format("name=cuInit result=1 sends={} receives={}", count(2) + 3, count(3) + 1));
}
