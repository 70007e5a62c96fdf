// The flags that choose a GPU, their mistakes, and a driver that is slow to start.

#include "programs/pair.hpp"

using namespace programs;

namespace {

json memory_with(const std::string& flags, const std::string& host = "--gpus 2") {
  return loopback("ib_write_bw -n 5 " + flags, soft(host)).report["local"]["memory"];
}

/// Each end exits with one line that names the cause, whichever of them has the problem.
void check_both_end(const std::string& flags, const std::string& host, int exit_code,
                    const std::string& cause) {
  for (const bool on_server : {false, true}) {
    const both_sides done = run_pair({.client = "ib_send_lat " + (on_server ? "" : flags),
                                      .server_flags = on_server ? flags : "",
                                      .client_prefix = soft(host)});
    INFO(flags, on_server ? " on the server" : " on the client");
    CHECK(lines(done.client.err).size() == 1);
    for (const side& end : {done.client, done.server}) {
      CHECK(end.exit_code == exit_code);
      CHECK(lines(end.err).back() == has(cause));
    }
  }
}

}  // namespace

TEST_SUITE_BEGIN("gpu_flags");

TEST_CASE("perftest's flags choose the GPU, in any order and spelling") {
  const json second = memory_with("--use_cuda_dmabuf --use_cuda 1");
  CHECK(second["gpu"] == 1);
  CHECK(second["pci_address"] == "0000:2a:00.0");
  CHECK(second["registration"] == "dma-buf");
  for (const std::string address : {"0000:2a:00.0", "00000000:2A:00.0", "2a:00.0", "0:2a:0"})
    CHECK(memory_with("--use_cuda_bus_id " + address + " --use_cuda=0") == second);
  CHECK(memory_with("--use_rocm_dmabuf --use_rocm=1")["kind"] == "rocm");
  CHECK(memory_with("--cuda_mem_type=1 --use_cuda=0 --odp")["registration"] == "ODP");
  CHECK(memory_with("") == json{{"kind", "host"}, {"registration", "pinned"}});
}

TEST_CASE("flags that contradict each other are refused") {
  for (const auto& [flags, names, suggests] : std::vector<std::array<std::string, 3>>{
           {"--use_cuda=x", "--use_cuda 'x' names no GPU", "auto"},
           {"--use_cuda=-1", "--use_cuda '-1' names no GPU", "auto"},
           {"--use_cuda_bus_id=0", "is not a PCI address", "0000:3b:00.0"},
           {"--use_cuda_bus_id=0:100:0", "is not a PCI address", "0000:3b:00.0"},
           {"--peer_memory cuda", "--peer_memory 'cuda' names no memory", "cuda:GPU"},
           {"--use_cuda_dmabuf", "--use_cuda_dmabuf needs --use_cuda", "add"},
           {"--use_rocm=0 --use_data_direct", "--use_data_direct needs --use_cuda", "add"},
           {"--use_rocm_dmabuf", "--use_rocm_dmabuf needs --use_rocm", "add"},
           {"--use_cuda=0 --use_rocm=0", "--use_cuda cannot go with --use_rocm", "leave"},
           {"--use_cuda=0 --mmap x", "--use_cuda cannot go with --mmap", "leave"},
           {"--use_cuda=0 --cuda_mem_type=2", "--cuda_mem_type 2", "use 0"},
           {"--use_cuda=0 --cuda_mem_type=4", "--cuda_mem_type 4 needs --odp", "add"},
           {"--use_cuda=0 --odp", "--odp cannot page in", "--cuda_mem_type 1"},
           {"--use_cuda=0 -I 64 -s 64", "-I 64 cannot go with GPU memory", "leave"},
           {"--use_rocm=0 -I 64 -a", "-I 64 cannot go with GPU memory", "leave"},
           {"--use_cuda=0 -I 64 --strict", "-I 64 cannot go with GPU memory", "leave"}})
    check_refused("ib_write_bw --loopback " + flags, names, suggests, 2, soft("--gpus 1"));
}

TEST_CASE("a flag that perftest passes over on a GPU gets a notice") {
  const side done =
      loopback("ib_write_bw -n 5 --use_cuda=0 -I 64 --use_hugepages", soft("--gpus 1"));
  CHECK(done.err == has("-I (--inline_size) has no effect on GPU memory"));
  CHECK(done.err == has("--use_hugepages has no effect on GPU memory"));
}

TEST_CASE("a client in host memory inlines, though its server cannot") {
  const both_sides done = run_and_verify(
      {.client = "ib_send_lat -n 5 -I 64 --peer_memory cuda:0", .client_prefix = soft("--gpus 1")});
  CHECK(done.client.option("inline_bytes") == 64);
  CHECK(done.server.option("inline_bytes") == 0);
  CHECK(done.server.err == has("the client's -I has no effect"));
}

TEST_CASE("--peer_memory replaces the server's own choice, with a notice") {
  const both_sides done = run_and_verify({.client = "ib_write_bw -n 5 --peer_memory host",
                                          .server_flags = "--use_cuda=1 --use_cuda_dmabuf",
                                          .client_prefix = soft("--gpus 2")});
  CHECK(done.server.report["local"]["memory"]["kind"] == "host");
  CHECK(done.server.err == has("(--peer_memory host) replaces cuda:1"));
  const both_sides to_gpu = run_and_verify(
      {"ib_write_bw -n 5 --peer_memory cuda:0", "--use_hugepages", soft("--gpus 1")});
  CHECK(to_gpu.server.err == has("replaces --use_hugepages"));
  const side both = loopback("ib_write_bw -n 5 --use_cuda=0", soft("--gpus 1"));
  CHECK(both.report["peer"]["memory"]["kind"] == "cuda");
}

TEST_CASE("notes about the GPU go to stderr, and leave the table as it is") {
  const scratch_folder folder;
  const side on_gpu =
      loopback("ib_write_bw -n 5 -s 8388608 --use_cuda=1 --out_json_file " + folder / "out",
               soft("--gpus 2"));
  CHECK(lines(on_gpu.out).size() == lines(loopback("ib_write_bw -n 5").out).size());
  CHECK(on_gpu.err == has("8,388,608 bytes of GPU buffer on CUDA GPU 1"));
  CHECK_FALSE(contains(on_gpu.err, "8388608"));
  CHECK(read_json(folder / "out")["test_info"]["cuda_device"] == 1);
}

TEST_CASE("a run says when the GPU has chosen its NIC") {
  const command rails = soft("--gpus 3 --profile rails-ab");
  const std::string line = "ib_write_bw -n 5 --use_cuda=2";
  CHECK(loopback(line, rails).err == has("nearest the GPU is tried (soft1 port 1); -d chooses"));
  CHECK_FALSE(contains(loopback(line + " -d soft2", rails).err, "is tried"));
}

TEST_CASE("a health check of the ports leaves the GPUs alone") {
  const command host = soft("--gpus 1");
  CHECK(run(host + ours("verbench info")).out == has("CUDA GPU 0"));
  CHECK_FALSE(contains(run(host + ours("verbench info --expect-rate 1")).out, "CUDA"));
}

TEST_CASE("a problem with one side's GPU ends both sides") {
  check_both_end("--use_cuda=0", "--gpus 1 --fault gpu-init-error=34", 77, "stub");
  check_both_end("--use_cuda=5", "--gpus 2", 2, "0000:2a:00.0");
  check_both_end("--use_cuda=0 -I 64", "--gpus 1", 2, "-I 64 cannot go with GPU memory");
}

TEST_CASE("a side with no such GPU exits soon, even if its peer never comes") {
  const command without_peer = soft("--gpus 1") + ours("ib_write_bw --use_cuda=5 -p");
  process server(without_peer + command{"0"});
  process client(without_peer + command{free_port(), "127.0.0.1"});
  for (process* alone : {&client, &server}) {
    const finished done = alone->wait(8s);
    CHECK(done.exit_code == 2);
    CHECK(done.err == has("0000:1a:00.0"));
  }
}

TEST_CASE("a driver and a context that are slow to start trip no timeout") {
  const command slow = soft("--gpus 1 --fault gpu-init-time=3500 --fault gpu-context-time=2500");
  const std::string line = "ib_write_bw -n 5 --timeout 1 --connect_timeout 1";
  running_pair on_client({line + " --use_cuda=0", "--timeout 1", slow, soft()});
  running_pair on_server({line, "--timeout 1 --use_cuda=0", soft(), slow});
  running_pair on_request({line + " --peer_memory rocm:auto", "--timeout 1", soft(), slow});
  const std::array pairs{&on_client, &on_server, &on_request};
  for (running_pair* pair : pairs) pair->start_client();
  for (running_pair* pair : pairs) {
    const both_sides done = pair->finish();
    INFO(done.client.err, done.server.err);
    CHECK(done.client.exit_code == 0);
    CHECK(done.server.exit_code == 0);
  }
}

TEST_SUITE_END();
