// verbench-mpi fabric on the stand-in GPUs. With the profile rails-ab, soft1 is beside GPU 2 and
// soft2 beside GPU 0.

#include "mpi/fabric/job.hpp"

using namespace mpi_tests;

TEST_SUITE_BEGIN("fabric-errors");

TEST_CASE("each rank takes the GPU nearest its NIC, however slowly that starts") {
  const job_result done =
      run_fabric(launchers().front(), 4,
                 "-d soft1,soft2 --pattern pairs -n 20 --tolerance 99.9 --timeout 2 "
                 "--use_cuda=auto --peer_memory host",
                 on_soft("--profile rails-ab --gpus 3 --fault gpu-context-time=3000"));
  INFO(done.out, done.err);
  CHECK(done.exit_code == 0);
  CHECK(done.out.starts_with("ib_write_bw RC CUDA to host at 65536 bytes"));
  CHECK(done.err == has("GPU memory was registered as dma-buf on 4 of 4 ranks"));
  CHECK(done.result["source_memory"] == "cuda");
  CHECK(done.result["target_memory"] == "host");
  REQUIRE(done.result["ranks"].size() == 4);
  for (const auto& rank : done.result["ranks"])
    CHECK(rank["memory"]["gpu"] == (rank["device"] == "soft1" ? 2 : 0));
}

TEST_CASE("a rank without its GPU is left out, and fails the scan") {
  const launcher& mpi = launchers().front();
  const std::string fabric = "fabric -d soft0 -n 20 --tolerance 99.9 --use_rocm=1";
  const finished done = run_job(mpi.line(2, fabric, on_soft("--gpus 2")) + command{":"} +
                                mpi.part(1, fabric, on_soft("--gpus 1")));
  CHECK(done.exit_code == 1);
  CHECK(done.out == has("Ranks that are left out:\n  rank 2 ("));
  CHECK(done.out == has("there is no ROCm GPU 1"));
}

TEST_SUITE_END();
