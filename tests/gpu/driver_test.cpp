// A GPU driver that cannot be used, and verbench gpu-check.

#include <filesystem>
#include <fstream>
#include <string>

#include <doctest/doctest.h>

#include "programs/pair.hpp"
#include "programs/trace.hpp"

namespace gpu_driver_test {
namespace {

using namespace programs;  // NOLINT(google-build-using-namespace)

command with_fault(const std::string& fault) { return soft("--gpus 2 --fault " + fault); }

void check_fails(const std::string& flags, const command& prefix, int exit_code,
                 const std::string& cause, const std::string& remedy) {
  check_refused("ib_write_bw --loopback " + flags, cause, remedy, exit_code, prefix);
}

/// Asks the loader's cache. dlopen would find the stand-ins, which Meson puts on the library path.
bool has_real_driver() {
  const std::string installed = contents_of("/etc/ld.so.cache");
  return contains(installed, "libcuda.so.1") || contains(installed, "libamdhip64.so") ||
         std::filesystem::exists("/opt/rocm");
}

TEST_SUITE_BEGIN("gpu_drivers");

TEST_CASE("a host with no GPU driver exits 77" * doctest::skip(has_real_driver())) {
  const command no_stand_ins{"env", "-u", "LD_LIBRARY_PATH"};
  const command prefix = no_stand_ins + soft();
  check_fails("--use_cuda=0", prefix, 77, "libcuda.so.1 was not found", "install it");
  check_fails("--use_rocm=0", prefix, 77, "HIP runtime is not installed", "LD_LIBRARY_PATH");
  const finished checked = run(no_stand_ins + ours("verbench gpu-check"));
  CHECK(checked.exit_code == 77);
  CHECK(checked.out == has("skip  load the driver: NVIDIA's driver is not installed"));
  CHECK(checked.err == has("no CUDA or ROCm GPU to check"));
}

TEST_CASE("a library that is broken, or lacks a function, is told from one that is absent") {
  const scratch_folder folder;
  const command prefix = soft() + command{"env", "LD_LIBRARY_PATH=" + folder / ""};
  std::ofstream(folder / "libcuda.so.1") << "not a library";
  check_fails("--use_cuda=0", prefix, 77, "does not load: " + folder / "libcuda.so.1", "install");

  // This one loads, and has none of the functions.
  std::filesystem::remove(folder / "libcuda.so.1");
  for (const char* name : {"libcuda.so.1", "libamdhip64.so.7"})
    std::filesystem::create_symlink(TOOLS_DIR "/softnic/libverbench-softnic.so", folder / name);
  check_fails("--use_cuda=0", prefix, 77, "libcuda.so.1 lacks cuInit", "CUDA 11.0 or later");
  check_fails("--use_rocm=0", prefix, 77, "lacks hipRuntimeGetVersion", "ROCm 5 or later");
}

TEST_CASE("each reason why CUDA does not start has its own cause and remedy") {
  const auto check_cuda = [](const std::string& fault, int exit_code, const std::string& cause,
                             const std::string& remedy) {
    check_fails("--use_cuda=1", with_fault(fault), exit_code, cause, remedy);
  };
  check_cuda("cuda-version=10020", 77, "too old: it has CUDA 10.2", "CUDA 11.0 or later");
  check_cuda("gpu-init-error=34", 77, "the CUDA toolkit's stub", "LD_LIBRARY_PATH");
  check_cuda("gpu-init-error=100", 77, "CUDA finds no GPU (cuInit returned 100)", "nvidia-smi");
  check_cuda("gpu-init-error=101", 1, "cannot use a GPU that it lists", "CUDA_VISIBLE_DEVICES");
  check_cuda("gpu-init-error=802", 1, "fabric is not ready", "nvidia-fabricmanager");
  check_cuda("gpu-init-error=803", 1, "are of different versions", "reboot");
  check_cuda("gpu-init-error=804", 1, "forward-compatibility library", "compat folder");
  check_cuda("gpu-init-error=999", 1, "cuInit returned 999, CUDA_ERROR_UNKNOWN", "dmesg");
  check_cuda("gpu-context-error=46", 1, "CUDA GPU 1 is busy", "nvidia-smi -c");
  check_cuda("gpu-context-error=2", 1, "CUDA GPU 1 has too little free memory to start", "jobs");
}

TEST_CASE("each reason why ROCm does not start has its own cause and remedy") {
  check_fails("--use_rocm=0", with_fault("gpu-init-error=100"), 77, "finds no GPU", "/dev/kfd");
  check_fails("--use_rocm=0", with_fault("gpu-init-error=35"), 77, "amdgpu kernel", "upgrade");
  check_fails("--use_rocm=1", with_fault("gpu-context-error=999"), 1, "ROCm GPU 1 failed", "dmesg");
}

TEST_CASE("a GPU that is absent exits 2 and lists those that are present") {
  const command two = soft("--gpus 2");
  const std::string present =
      "choose one of 0 (verbench stand-in GPU, 0000:1a:00.0), 1 (verbench stand-in GPU, "
      "0000:2a:00.0)\n";
  check_fails("--use_cuda=2", two, 2, "there is no CUDA GPU 2;", present);
  check_fails("--use_rocm=2", two, 2, "there is no ROCm GPU 2;", present);
  check_fails("--use_cuda_bus_id=3a:00.0", two, 2, "no CUDA GPU at 0000:3a:00.0", present);
}

TEST_CASE("a variable that hides GPUs is named") {
  const command no_gpu = with_fault("gpu-init-error=100");
  check_fails("--use_cuda=0", no_gpu + command{"env", "CUDA_VISIBLE_DEVICES="}, 77,
              "(CUDA_VISIBLE_DEVICES is '')", "nvidia-smi");
  check_fails("--use_rocm=5", soft("--gpus 2") + command{"env", "HIP_VISIBLE_DEVICES=0,1"}, 2,
              "(HIP_VISIBLE_DEVICES is '0,1')", "choose one of");
}

TEST_CASE("too little GPU memory gives the bytes wanted and the bytes free") {
  const command small = with_fault("gpu-memory=3000000");
  for (const std::string gpu : {"--use_cuda=1", "--use_rocm=1"}) {
    check_fails(gpu + " -s 3000000", small, 1,
                "GPU 1 has too little free memory for 4194304 bytes (3000000 are free)",
                "lower -s");
  }
}

TEST_CASE("gpu-check passes on each GPU of both vendors, and releases everything") {
  const trace seen;
  const finished done = run(seen.prefix("--gpus 2") + ours("verbench gpu-check"));
  CHECK(done.exit_code == 0);
  CHECK(done.err.empty());
  CHECK(done.out == has("load the driver: version 13.0, GPUs: 2"));
  CHECK(done.out == has("ROCm GPU 1 (verbench stand-in GPU, 0000:2a:00.0)"));
  CHECK(done.out == has("\n28 steps passed.\n"));
  CHECK_FALSE(sounds_like_trouble(done.out));
  for (const char* kind : {"allocations", "contexts", "dmabufs"}) {
    CHECK_FALSE(seen.all("gpu_totals", kind).empty());
    CHECK(seen.sum("gpu_totals", kind) == 0);
  }
}

TEST_CASE("gpu-check skips what a host lacks, and fails on what is broken") {
  const auto check_says = [](const std::string& fault, int exit_code, const std::string& line) {
    const finished done = run(soft("--gpus 1 --fault " + fault) + ours("verbench gpu-check"));
    CAPTURE(fault);
    CHECK(done.exit_code == exit_code);
    CHECK(done.out == has(line));
  };
  check_says("no-gpu-dmabuf=1", 0, "skip  export a dma-buf: the GPU's driver does not offer it");
  check_says("gpu-copy-error=999", 1, "FAIL  allocate, copy and clear: CUDA GPU 0 failed");
  check_says("gpu-context-error=46", 1, "FAIL  start a context: CUDA GPU 0 is busy");
  check_says("gpu-init-error=803", 1, "FAIL  load the driver: libcuda.so.1 and");
  check_says("gpu-init-error=100", 77, "skip  load the driver: ROCm finds no GPU");
}

TEST_SUITE_END();

}  // namespace
}  // namespace gpu_driver_test
