// verbench serve and verbench tune on the stand-in GPUs.

#include <csignal>

#include "suite/lasting.hpp"

using namespace programs;

TEST_SUITE_BEGIN("gpu_tools");

TEST_CASE("serve keeps its GPUs from clients unless it has --allow-gpu") {
  const lasting_server server("--bind 127.0.0.1", soft("--gpus 1"));
  for (const std::string program : {"ib_write_bw", "verbench tune --goal rate"}) {
    const finished done = run(server.client(program + " --peer_memory cuda:0"));
    CHECK(done.exit_code == 2);
    CHECK(done.err == has("start verbench serve with --allow-gpu"));
  }
  CHECK(run(server.client("ib_write_bw -n 5 --use_cuda=0 --peer_memory host")).exit_code == 0);
}

TEST_CASE("serve caps GPU memory, outlasts each GPU error, and releases what it took") {
  const scratch_folder folder;
  lasting_server server("--bind 127.0.0.1 --allow-gpu --max-memory 64M",
                        soft("--gpus 2 --trace " + (folder / "trace") +
                             " --fault gpu-memory=8388608 --fault cuda-version=9000 "
                             "--fault drop-gpu-writes-after=0"));
  const auto check_run = [&](const std::string& line, int exit_code, const std::string& says) {
    const finished done = run(server.client(line + " -n 5"));
    INFO(line);
    CHECK(done.exit_code == exit_code);
    CHECK(done.err == has(says));
  };
  check_run("ib_read_bw --peer_memory rocm:0 -s 65M", 2, "max_memory");
  check_run("ib_read_bw --peer_memory rocm:0 -s 16M", 1, "too little free memory");
  check_run("ib_read_bw --peer_memory rocm:7", 2, "there is no ROCm GPU 7");
  check_run("ib_read_bw --peer_memory cuda:0", 77, "too old");
  check_run("ib_write_bw --peer_memory rocm:0", 1, "GPU");
  check_run("ib_read_bw --peer_memory rocm:1", 0, "the server's messages are on ROCm GPU 1");
  server.running.signal(SIGTERM);
  CHECK(server.running.wait().exit_code == 0);
  CHECK(contents_of(folder / "trace") == has("allocations=0 contexts=0 dmabufs=0"));
}

TEST_CASE("tune starts each GPU once and outside its budget, and its command uses them too" *
          doctest::test_suite("tune")) {
  // Each of the search's runs would take longer than the budget if it had to start a context.
  const command slow_start = soft("--gpus 2 --fault gpu-context-time=2500");
  const std::string tune =
      "verbench tune --goal rate --budget 2 --timeout 2 -l 1 -Q 1 -t 16 -q 1 --posting wr "
      "--use_cuda=0 --peer_memory rocm:1";
  const lasting_server server("--bind 127.0.0.1 --allow-gpu", slow_start);
  for (const command& line : {server.client(tune), slow_start + ours(tune)}) {
    const finished done = run(line);
    INFO(done.out, done.err);
    CHECK(done.exit_code == 0);
    CHECK(done.err == has("registered as dma-buf"));
    CHECK(done.out == has("Memory:   cuda:0 on the client, rocm:1 on the server\n"));
    CHECK(done.out == has("no other setting to compare"));
    CHECK(done.out == has(" --use_cuda 0 --peer_memory rocm:1 "));
    CHECK(done.out == has(R"(.cuda_gpu = "0", .peer_memory = "rocm:1"})"));
  }
}

TEST_SUITE_END();
