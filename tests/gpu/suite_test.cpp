// verbench suite on the stand-in GPUs.

#include <set>

#include "suite/lasting.hpp"

using namespace programs;

namespace {

/// The built-in suite gpu. Unless the tests are thorough, its runs are cut to a few messages.
std::string gpu_suite_text() {
  std::string text = run(ours("verbench suite gpu --print")).out;
  if (thorough()) return text;
  for (const auto& [whole, brief] :
       {std::pair<std::string, std::string>{"duration = 1", "iters = 10"},
        {"iters = 100", "iters = 2"},
        {"\"1M\"", "\"8K\""}}) {
    REQUIRE(contains(text, whole));
    for (std::size_t at = 0; (at = text.find(whole)) != std::string::npos;)
      text.replace(at, whole.size(), brief);
  }
  return text;
}

/// In short runs, a delay keeps the NIC's speed from depending on the load of the host.
command host_with_gpus(const std::string& flags = "") {
  return soft((thorough() ? "--gpus 3 " : "--gpus 3 --fault delay=3000 ") + flags);
}

/// soft0 is beside GPU 1, soft1 beside GPU 2, and soft2 beside GPU 0.
const std::string three_nics = "--profile rails-ab ";

std::set<std::string> rows_with_status(const side& done, int status) {
  std::set<std::string> names;
  for (const json& row : done.rows()) {
    if (row["status"] == status) names.insert(row["name"].get<std::string>());
  }
  return names;
}

}  // namespace

TEST_SUITE_BEGIN("gpu_tools");

TEST_CASE(
    "suite gpu passes a healthy host, with each NIC's own GPU against the server's host memory") {
  const lasting_server server("--bind 127.0.0.1", host_with_gpus(three_nics));
  const side done = suite_on_disk(gpu_suite_text())
                        .run("127.0.0.1 -p " + server.port(), host_with_gpus(three_nics));
  INFO(done.out, done.err);
  CHECK(done.exit_code == 0);
  CHECK(done.report["planned_rows"] == 18);
  CHECK(rows_with_status(done, 0).size() == 18);
  CHECK(done.report["side_by_side"].size() == 6);
  CHECK_FALSE(contains(done.out + done.err, "error"));
  for (const json& row : done.rows()) {
    const std::string name = row["name"];
    const json& measured = row["runs"].at(0);
    const json& memory = measured["local"]["memory"];
    CAPTURE(name);
    CHECK(measured["local"]["device"] == words(name).front());
    CHECK(memory["kind"] == (contains(name, "gpu") ? "cuda" : "host"));
    if (contains(name, "gpu")) CHECK(memory["gpu"] == (std::stoi(name.substr(4)) + 1) % 3);
    CHECK(measured["peer"]["memory"]["kind"] == "host");
    CHECK(measured["options"]["reversed"] == contains(name, "as target"));
    CHECK(measured["options"]["data_validation"] == contains(name, "every byte"));
  }
}

TEST_CASE("suite gpu fails just the pair that is slow, and passes on what its run found") {
  const side done =
      suite_on_disk(gpu_suite_text())
          .run("--loopback", host_with_gpus(three_nics + "--fault gpu-delay=15000 --fault "
                                                         "gpu-delay-at=0 --fault acs=1"));
  INFO(done.out, done.err);
  CHECK(done.exit_code == 3);
  CHECK(rows_with_status(done, 0).size() == 16);
  CHECK(rows_with_status(done, 3) == std::set<std::string>{"soft2 with gpu memory as source",
                                                           "soft2 with gpu memory as target"});
  const std::string reason = done.rows().at(5)["reason"];
  CHECK(reason ==
        has("of 'soft2 with host memory as source', below its min_ratio of 0.6; soft2 on "));
  CHECK(reason == has("used CUDA GPU 0 (verbench stand-in GPU, 0000:1a:00.0, dma-buf, PIX)"));
  CHECK(reason == has("ACS"));
  CHECK(done.report["side_by_side"].at(2)["rows"].at(1)["ratio"] < 0.6);
}

TEST_CASE("suite gpu finds ROCm by itself, and fails a GPU whose writes vanish") {
  const side done =
      suite_on_disk(gpu_suite_text())
          .run("--loopback -d soft0", host_with_gpus("--fault cuda-version=9000 --fault "
                                                     "drop-gpu-writes-after=0"));
  INFO(done.out, done.err);
  CHECK(done.exit_code == 1);
  CHECK(rows_with_status(done, 0).size() == 4);
  CHECK(rows_with_status(done, 1) ==
        std::set<std::string>{"soft0 with gpu memory as target",
                              "soft0 with gpu memory as target, every byte checked"});
  CHECK(done.rows().at(1)["runs"].at(0)["local"]["memory"]["kind"] == "rocm");
}

TEST_CASE("suite gpu fails without a GPU that the NIC can use, and skips a NIC that is down") {
  const suite_on_disk file(gpu_suite_text());
  const side no_gpu = file.run("--loopback -d soft0", host_with_gpus("--fault gpu-init-error=100"));
  CHECK(no_gpu.exit_code == 1);
  CHECK(rows_with_status(no_gpu, 1).size() == 4);
  CHECK(no_gpu.out == has("this host has no usable GPU: "));

  const side unregistered =
      file.run("--loopback", host_with_gpus("--profile irdma --fault no-gpudirect=1"));
  CHECK(unregistered.exit_code == 1);
  CHECK(rows_with_status(unregistered, 1).size() == 4);
  CHECK(rows_with_status(unregistered, 77).size() == 6);
  CHECK(unregistered.rows().at(0)["reason"].get<std::string>() == has("soft0 port 1 is "));
}

TEST_CASE("a suite's GPU flags give a slow context time to start, and never a run on host memory") {
  const suite_on_disk file(
      "timeout = 1\n[[test]]\nprogram = 'ib_read_lat'\noptions = { iters = 5 }");
  const std::string flags = "--loopback --use_rocm=1 --peer_memory host";
  const side slow = file.run(flags, soft("--gpus 2 --fault gpu-context-time=1500"));
  CHECK(slow.exit_code == 0);
  CHECK(slow.rows().at(0)["runs"].at(0)["local"]["memory"]["gpu"] == 1);
  const side lacking = file.run(flags, soft("--gpus 2 --fault gpu-init-error=100"));
  CHECK(lacking.exit_code == 1);
  CHECK(lacking.rows().at(0)["result"] == "SKIP");
}

TEST_CASE("--peer_memory leaves the rows in host memory as a baseline with no GPU") {
  const suite_on_disk file(
      "[[test]]\nprogram = 'ib_write_bw'\noptions = { iters = 5, memory = ['host', 'gpu'] }");
  const side done = file.run("--loopback --peer_memory cuda:0", soft("--gpus 1"));
  CHECK(done.rows().at(0)["runs"].at(0)["peer"]["memory"]["kind"] == "host");
  CHECK(done.rows().at(1)["runs"].at(0)["peer"]["memory"]["kind"] == "cuda");
}

TEST_SUITE_END();
