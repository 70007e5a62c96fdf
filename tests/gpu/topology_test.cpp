// What verbench info and the benchmarks say of the embedded device's PCI tree and its faults.

#include <chrono>
#include <filesystem>
#include <string>

#include "programs/pair.hpp"

namespace programs::gpu_topology {
namespace {

TEST_SUITE_BEGIN("gpu_topology");

json info(const std::string& host, const std::string& flags = "") {
  const finished done = run(soft(host) + ours("verbench info --json " + flags));
  CHECK(done.exit_code == 0);
  CHECK(done.err.empty());
  return json::parse(done.out);
}

/// The embedded device has no memlock limit, whatever the warning about this host's says.
std::string gpu_warnings(const json& found) {
  std::string text;
  for (const json& each : found.at("warnings")) {
    const std::string problem = each.at("problem");
    if (!contains(problem, "memlock")) text += problem + '\n';
  }
  return text;
}

/// One side has this GPU host and these flags, and the other has host memory.
both_sides on_server(const std::string& line, const std::string& host,
                     const std::string& flags = "--use_cuda=0") {
  return run_pair({line, flags, soft(), soft(host)});
}

TEST_CASE("verbench info shows each distance, and a device in the tree stays software") {
  const json found = info("--gpus 5");
  CHECK(found["ports"][0]["pci_address"] == "0000:19:00.0");
  CHECK(found["ports"][0]["software"] == true);
  std::string distances;
  for (const json& gpu : found["gpus"])
    distances += gpu["distances"]["soft0"].get<std::string>() + ' ';
  CHECK(distances == "PIX PXB PHB NODE SYS PIX PXB PHB NODE SYS ");  // CUDA, and then ROCm.
  for (const json& pair : found["gpu_pairs"]) {
    CHECK(pair["gpu"] == 0);
    CHECK(pair["path"]["narrowest_link"]["gt_per_s"] == 16);  // The idle link shows 2.5.
    CHECK(pair["registration"]["dma-buf"]["works"] == true);
    CHECK(pair["registration"]["peer memory"]["works"] == true);
    CHECK(pair["warnings"].size() + pair["notes"].size() == 0);
  }
  CHECK(found["gpu_pairs"].size() == 2);
  CHECK(gpu_warnings(found).empty());
}

TEST_CASE("verbench info pairs each NIC with its GPU, and tries as many as it is told to") {
  const auto tried = [](const std::string& flags) {
    std::string text;
    for (const json found = info("--gpus 3 --profile rails-ab", flags);
         const json& pair : found["gpu_pairs"]) {
      if (pair["kind"] == "cuda")
        text += pair["gpu"].dump() + (pair["registration"].is_null() ? " " : "* ");
    }
    return text;
  };
  CHECK(tried("") == "1* 2 0 ");
  CHECK(tried("-d soft1") == "2* ");
  CHECK(tried("--gpu-probe all") == "1* 2* 0* ");
  CHECK(tried("--gpu-probe list") == "1 2 0 ");
  CHECK(tried("--gpu-probe none").empty());
  check_refused("verbench info --gpu-timeout 0", "--gpu-timeout", "seconds");
}

TEST_CASE("verbench info warns of each fault on the path") {
  const std::string text =
      run(soft("--gpus 1 --fault acs=1 --fault iommu=1 --fault gpu-lanes=4 --fault bar1=268435456 "
               "--fault no-gpudirect=1") +
          ours("verbench info"))
          .out;
  for (const char* part :
       {"PCI        0000:19:00.0", "CUDA GPU 0   PIX\n", "Warning: ACS on bridge 0000:18:00.0",
        "Warning: the IOMMU translates", "4 of its 16 lanes of 16 GT/s and carries only 63 Gb/s",
        "Note: the GPU's BAR1 is only 256 MiB", "Warning: the NIC cannot register"})
    CHECK(text == has(part));
  const json unprivileged = info("--gpus 1 --fault acs=1 --fault no-config-privilege=1");
  CHECK(unprivileged["gpu_pairs"][0]["path"]["acs_redirects"].is_null());
  CHECK(unprivileged["gpu_pairs"][0]["notes"].dump() == has("unknown, needs root"));
}

TEST_CASE("a broken or hung driver costs verbench info one warning") {
  CHECK(gpu_warnings(info("--gpus 1 --fault gpu-init-error=803")) == has("different versions"));
  CHECK(gpu_warnings(info("--gpus 1 --fault gpu-init-error=100")).empty());
  const json busy = info("--gpus 1 --fault gpu-context-error=46");
  CHECK(busy["gpus"].size() == 2);
  CHECK(gpu_warnings(busy) == has("CUDA GPU 0"));

  const auto began = std::chrono::steady_clock::now();
  const json hung = info("--gpus 1 --fault gpu-context-time=600000", "--gpu-timeout 1");
  CHECK(std::chrono::steady_clock::now() - began < 20s);
  CHECK(hung["gpus"].size() == 2);
  CHECK(gpu_warnings(hung) ==
        has("CUDA's driver gave no answer for 1 s while registering the memory of GPU 0"));
}

TEST_CASE("verbench info names a GPU that sysfs has and no driver finds" *
          doctest::skip(!std::filesystem::exists("/sys/bus/pci/devices/0000:00:00.0"))) {
  const std::string file = " --sysfs /sys/bus/pci/devices/0000:00:00.0/";
  CHECK(gpu_warnings(info("--gpus 1 --fault gpu-init-error=100" + file + "vendor=0x10de" + file +
                          "class=0x030200")) == has("a GPU at 0000:00:00.0, but CUDA finds no"));
}

TEST_CASE("both sides say once, before the run, what is bad on a path") {
  const both_sides done =
      on_server("ib_write_bw -n 100", "--gpus 5 --fault iommu=1", "--use_cuda=4");
  for (const side& each : {done.client, done.server}) {
    CHECK(each.exit_code == 0);
    for (const char* part : {"on the server, the GPU and the NIC are on different NUMA nodes (SYS)",
                             "on the server, the IOMMU translates"}) {
      CHECK(each.err == has(part));
      CHECK(each.err.find(part) == each.err.rfind(part));
    }
    CHECK_FALSE(sounds_like_trouble(each.out + each.err));
  }
  const json& path = done.client.report["peer"]["memory"]["path"];
  CHECK(path["iommu_translates"] == true);
  CHECK(path["loaded_link"]["gt_per_s"] == 16);
  CHECK(path == done.server.report["local"]["memory"]["path"]);
}

TEST_CASE("a slow run on a NIC names what is on the peer's path") {
  const std::string nic = "--sysfs device/uevent=x ";
  const both_sides done =
      run_pair({"ib_read_bw -s 4K -n 100", "--use_cuda=0", soft(nic + "--fault delay=100"),
                soft(nic + "--gpus 1 --fault acs=1 --fault bar1=268435456")});
  for (const char* part : {"on the server, what was noted above can explain it: ACS\n",
                           "BAR1 is only 256 MiB", "the server's GPU is the source"})
    CHECK(done.client.err == has(part));
}

TEST_CASE("a NIC that cannot reach its GPU is blamed on both sides, with the suspects") {
  const std::string unreadable = "--gpus 1 --fault acs=1 --fault fail-gpu-reads=1";
  const std::string unwritable = "--gpus 1 --fault acs=1 --fault drop-gpu-writes-after=0";
  const auto check = [](const std::string& line, const std::string& host, const char* symptom) {
    INFO(line);
    const both_sides done = on_server(line, host);
    for (const side& each : {done.client, done.server}) {
      CHECK(each.exit_code == 1);
      CHECK(each.err == has(symptom));
      CHECK(each.err == has("on the server, suspect ACS on bridge 0000:18:00.0"));
    }
  };
  check("ib_write_bw -n 10 --reversed", unreadable, "could not reach the GPU's memory");
  check("ib_read_bw -n 10", unreadable, "GPU's memory");
  check("ib_write_bw -n 10", unwritable, "did not arrive in the server's GPU memory");
  check("ib_atomic_bw -n 10", unwritable, "did not arrive in the server's GPU memory");
  check("ib_write_bw -n 10 -c UC", unwritable, "can vanish unseen");
  check("ib_send_bw -n 10 --data_validation", unwritable, "completed but never landed");
  check("ib_write_lat -n 10 --timeout 1", unwritable, "can vanish unseen");
}

TEST_SUITE_END();

}  // namespace
}  // namespace programs::gpu_topology
