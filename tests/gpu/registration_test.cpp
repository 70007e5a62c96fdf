// How a GPU's memory is registered on each kind of host, and what is said when it cannot be.

#include <cstdlib>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include "programs/pair.hpp"
#include "programs/trace.hpp"
#include "rig/provider_rig.hpp"

namespace gpu_registration_test {
namespace {

using namespace programs;  // NOLINT(google-build-using-namespace)

std::string host_with(const std::string& faults) {
  std::string flags = "--gpus 1";
  for (const std::string& fault : words(faults)) flags += " --fault " + fault;
  return flags;
}

/// Runs validated writes, so that an MR at a wrong offset fails. Returns the client's memory.
json memory_of_run(const std::string& flags, const std::string& faults, const trace& seen = {}) {
  CAPTURE(flags);
  CAPTURE(faults);
  const side done = loopback("ib_write_bw -s 5000 -n 8 --data_validation " + flags,
                             seen.prefix(host_with(faults)));
  CHECK_FALSE(sounds_like_trouble(done.out + done.err));
  for (const char* kind : {"allocations", "dmabufs"}) CHECK(seen.sum("gpu_totals", kind) == 0);
  return done.report.at("local").at("memory");
}

std::string method_of_run(const std::string& flags, const std::string& faults) {
  return memory_of_run(flags, faults).at("registration");
}

void check_fails(const std::string& flags, const std::string& faults, int exit_code,
                 const std::string& cause, const std::string& remedy) {
  CAPTURE(faults);
  check_refused("ib_write_bw --loopback " + flags, cause, remedy, exit_code,
                soft(host_with(faults)));
}

TEST_SUITE_BEGIN("gpu_drivers");

TEST_CASE("a plain GPU flag takes dma-buf, and peer memory if any step of that fails") {
  for (const std::string gpu : {"--use_cuda=0", "--use_rocm=0"}) {
    CHECK(method_of_run(gpu, "") == "dma-buf");
    CHECK(method_of_run(gpu, "no-peer-memory=1") == "dma-buf");
    for (const char* fault : {"no-gpu-dmabuf=1", "gpu-export-error=801", "dmabuf-errno=95"})
      CHECK(method_of_run(gpu, fault) == "peer memory");
  }
  CHECK(method_of_run("--use_cuda=0", "cuda-version=11040") == "peer memory");
  CHECK(method_of_run("--use_rocm=0", "hip-version=50400000") == "peer memory");
}

TEST_CASE("with an MR for each QP, each is a part of one dma-buf") {
  for (const std::string gpu : {"--use_cuda=0", "--use_rocm=0"}) {
    const trace seen;
    CHECK(memory_of_run(gpu + " -q 3 --mr_per_qp", "", seen).at("registration") == "dma-buf");
    CHECK(seen.all("reg_dmabuf_mr", "offset").size() == 2 * 3);
    CHECK(seen.all("reg_mr", "gpu").empty());
  }
}

TEST_CASE("an explicit dma-buf never falls back") {
  const std::string cuda = "--use_cuda=0 --use_cuda_dmabuf";
  const std::string rocm = "--use_rocm=0 --use_rocm_dmabuf";
  CHECK(method_of_run(cuda, "") == "dma-buf");
  check_fails(cuda, "dmabuf-errno=95", 77, "NIC's driver has no dma-buf support", "such as mlx5");
  check_fails(cuda, "dmabuf-errno=93", 77, "this kernel cannot register a dma-buf", "Linux 5.12");
  check_fails(cuda, "dmabuf-errno=22", 1, "the kernel rejected the descriptor", "dmesg");
  check_fails(cuda, "dmabuf-errno=5", 1, "driver refused (Input/output error)", "dmesg");
  check_fails(cuda, "no-gpu-dmabuf=1", 77, "driver does not offer it", "open kernel modules");
  check_fails(cuda, "gpu-export-error=801", 77, "refused to export one", "open kernel modules");
  check_fails(cuda, "gpu-export-error=304", 1, "ForAddressRange returned 304", "ulimit -n");
  check_fails(cuda, "cuda-version=11040", 77, "CUDA 11.4 cannot export one", "CUDA 11.7 or later");
  check_fails(rocm, "no-gpu-dmabuf=1", 77, "driver does not offer it", "CONFIG_PCI_P2PDMA");
  check_fails(rocm, "hip-version=50400000", 77, "HIP 5.4.0 cannot export one", "ROCm 5.6");
}

TEST_CASE("the PCIe mapping and Data Direct need a driver and a NIC that have them") {
  const std::string pcie = "--use_cuda=0 --use_cuda_pcie_mapping";
  CHECK(method_of_run(pcie, "") == "dma-buf");
  check_fails(pcie, "cuda-version=12040", 77, "one with a PCIe mapping", "CUDA 12.8 or later");
  check_fails(pcie, "gpu-export-error=801", 77, "one with a PCIe mapping", "Grace");
  check_fails("--use_cuda=0 --use_data_direct", "", 77, "the NIC has no Data Direct function",
              "drop --use_data_direct");
}

TEST_CASE("a host with neither method exits 77, with the cause and the remedy of each") {
  check_fails("--use_cuda=0", "dmabuf-errno=95 no-peer-memory=1", 77,
              "cannot register 65536 bytes of CUDA GPU 0 with soft0: dma-buf failed because the "
              "NIC's driver has no dma-buf support (Operation not supported), and peer memory "
              "failed because nvidia-peermem is not loaded (Bad address); for dma-buf, use a NIC",
              "; or for peer memory, run modprobe nvidia-peermem");
  check_fails("--use_cuda=0", "dmabuf-errno=95 peer-memory-errno=14", 77,
              "nvidia-peermem is loaded but did not claim the address", "reinstall");
  check_fails("--use_cuda=0", "no-gpudirect=1", 77, "this GPU has no GPUDirect RDMA", "GeForce");
  check_fails("--use_rocm=0", "no-gpu-dmabuf=1 no-peer-memory=1", 77,
              "no peer-memory module claimed the address", "amdgpu driver");
}

TEST_CASE("a full BAR1 exits 1, even if the other method is unsupported") {
  const std::string line = "ib_write_bw --loopback --use_cuda=0 -s 32K";
  const auto host = [](const std::string& memlock, const std::string& faults) {
    return command{"prlimit", "--memlock=" + memlock} + soft(host_with(faults));
  };
  check_fails("--use_cuda=0 --use_cuda_dmabuf -s 2M", "bar1=1048576", 1,
              "BAR1, the window of 1 MiB", "; lower -s");
  check_refused(line, "peer memory failed because BAR1", "for peer memory, lower -s", 1,
                host("65536", "dmabuf-errno=95 peer-memory-errno=12"));
  check_refused(line, "because the memlock limit is only 16384 bytes, or BAR1", "raise ulimit -l",
                1, host("16384", "dmabuf-errno=95 peer-memory-errno=12"));
  check_refused(line, "and peer memory failed because BAR1", "(Cannot allocate memory); lower -s",
                1, host("65536", "dmabuf-errno=12 peer-memory-errno=12"));
}

TEST_CASE("a result says what stood in for a GPU's own memory") {
  const auto check_memory = [](const json& memory, const char* allocation, const char* method) {
    CHECK(memory.at("kind") == "cuda");
    CHECK(memory.at("allocation") == allocation);
    CHECK(memory.at("registration") == method);
  };
  check_memory(memory_of_run("--use_cuda=0", "integrated-gpu=1"), "pinned host", "pinned");
  check_memory(memory_of_run("--use_cuda=0 --odp --cuda_mem_type=1", ""), "managed", "ODP");
  check_memory(memory_of_run("--use_cuda=0 --odp --cuda_mem_type=4", ""), "heap", "ODP");
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("gpu_providers");

const bool old_libmlx5 = std::getenv("VERBENCH_RIG_LIBRARIES") == nullptr;
const std::string data_direct = "ib_write_bw --use_cuda=0 --use_data_direct";

TEST_CASE("Data Direct exits 77 with a libmlx5 that is too old" *
          doctest::skip(no_provider_rig || !old_libmlx5)) {
  const provider_rig rig("--gpus 1 --data-direct 1");
  check_refused(data_direct + " --loopback", "libmlx5 is too old", "rdma-core 54", 77,
                rig.prefix());
}

TEST_CASE("Data Direct registers each MR through libmlx5, on a NIC that has it" *
          doctest::skip(no_provider_rig || old_libmlx5)) {
  const provider_rig rig("--gpus 1");
  check_refused(data_direct + " --loopback", "no Data Direct function", "drop", 77, rig.prefix());
  const side done = loopback(data_direct + " -s 5000 -n 8 -q 2 --mr_per_qp --data_validation",
                             rig.prefix("--data-direct 1"));
  CHECK(done.report.at("local").at("memory").at("registration") == "Data Direct");
  const std::vector<rig_event> mrs = rig.events("reg_dmabuf_mr");
  CHECK(mrs.size() == 2 * 2);
  for (const rig_event& mr : mrs) CHECK(mr["data_direct"] == 1);
}

TEST_SUITE_END();

}  // namespace
}  // namespace gpu_registration_test
