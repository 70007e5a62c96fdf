// verbench check on the embedded device. A busy host only slows a check down, so all but the tests
// of its time limit give it a long one.

#include <chrono>
#include <filesystem>
#include <fstream>
#include <regex>
#include <set>
#include <thread>

#include <fmt/format.h>

#include "programs/pair.hpp"
#include "rig/provider_rig.hpp"
#include "support/prometheus.hpp"

using namespace programs;

namespace {

using nic_names = std::set<std::string>;

/// Without the steps that take seconds.
const std::string at_once = "--loopback none ";

command check_line(const std::string& flags) {
  return ours("verbench check --state none --timeout 50 --watch 0 " + flags);
}

finished check_rails(const std::string& soft_flags, const std::string& flags = "") {
  return run(soft("--profile rails8 " + soft_flags) + check_line(flags));
}

/// The flag that gives one NIC a file. `setting` is FILE=TEXT.
std::string sysfs_of(const std::string& nic, const std::string& setting) {
  return fmt::format(" --sysfs /sys/class/infiniband/{}/{}", nic, setting);
}

std::string verdict_line(const finished& done) {
  const std::string line = done.out.substr(0, done.out.find('\n'));
  CHECK(line.size() <= 80);
  return line;
}

/// The NICs in the verdict, and in each line about something bad or untested.
nic_names blamed_in(const finished& done) {
  static const std::regex nic("soft[0-9]");
  nic_names found;
  for (const std::string& line : lines(done.out)) {
    if (line.starts_with("soft") || line.starts_with("Note:")) continue;
    found.insert(std::sregex_token_iterator(line.begin(), line.end(), nic),
                 std::sregex_token_iterator());
  }
  return found;
}

void expect_blame(const finished& done, const std::string& nic, const std::string& cause) {
  INFO(done.out, done.err);
  CHECK(done.exit_code == 3);
  CHECK(verdict_line(done).starts_with("BAD: " + nic + ": "));
  CHECK(verdict_line(done) == has(cause));
  CHECK(blamed_in(done) == nic_names{nic});
}

finished check_with_driver(const std::string& fault, const std::string& flags) {
  return run(command{"env", "LD_PRELOAD=" FAULTY_DRIVER, "FAULTY_DRIVER=" + fault} +
             soft("--profile rails8") + check_line(flags));
}

}  // namespace

TEST_SUITE_BEGIN("check");

TEST_CASE("a healthy host passes, and its files hold the device's own figures") {
  const scratch_folder folder;
  const finished done =
      check_rails("--gpus 8", "--ports 8 --rate 400 --gpus 8 --json " + folder / "check.json" +
                                  " --prometheus " + folder / "check.prom");
  INFO(done.out, done.err);
  REQUIRE(done.exit_code == 0);
  CHECK(verdict_line(done) == "OK: software, 8 ports at 400 Gb/s, 8 GPUs");
  const json report = read_json(folder / "check.json");
  CHECK(report.at("kind") == "check");
  CHECK(report.at("status") == "ok");
  const metrics samples = metrics_in(folder / "check.prom");
  CHECK(samples.value("verbench_check_success") == 1);
  std::set<std::string> gpus;
  for (const json& port : report.at("ports")) {
    const metrics::labels labels{{"device", port.at("device")}, {"port", "1"}};
    const double gbps = port.at("loopback_gbps");
    CHECK(gbps > 0.05);
    CHECK(gbps < 1.15);  // The profile carries 1 Gb/s.
    CHECK(samples.value("verbench_check_port_loopback_bytes_per_second", labels) ==
          doctest::Approx(gbps * 1e9 / 8));
    CHECK(samples.value("verbench_check_port_rate_bytes_per_second", labels) == 50e9);
    CHECK(port.at("flaps") == 0);
    gpus.insert(port.at("gpu_pci_address").get<std::string>());
  }
  CHECK(gpus.size() == 8);
}

TEST_CASE("each fault of a port's state or settings names that NIC and no other") {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"down", "the port is DOWN"},
      {"missing", "missing"},
      {"slow", "rate 200 Gb/s, but siblings have 400 Gb/s"},
      {"narrow", "PCIe 32 GT/s x4 carries only 126 of its 400 Gb/s"},
      {"mtu", "but siblings have 4096"},
      {"no-gid", "GID"},
      {"firmware", "firmware"},
  };
  for (const std::string profile : {"rails8", "rails8-ib"}) {
    for (const auto& [fault, cause] : faults) {
      if (profile == "rails8-ib" && fault == "no-gid") continue;  // A subnet manager gives one.
      const command host = soft(fmt::format("--profile {} --fault nic-{}=3", profile, fault));
      expect_blame(run(host + check_line(thorough() ? "" : at_once)), "soft3", cause);
    }
    expect_blame(run(soft("--profile " + profile + " --fault nic-errors=6") +
                     check_line(at_once + "--watch 0.5")),
                 "soft6", "during the check");
  }
}

TEST_CASE("the default watch catches a link that flaps every 2 s") {
  expect_blame(run(soft("--profile rails8 --fault nic-flap=3") +
                   ours("verbench check --state none --timeout 50")),
               "soft3", "the link went down");
}

TEST_CASE("the loopback run names a NIC that is weak, or corrupts data") {
  expect_blame(check_rails("--fault nic-weak=5"), "soft5", "but siblings carry");
  const finished most = check_rails("--fault nics=3 --fault nic-weak=1 --fault nic-weak=2");
  CHECK(most.exit_code == 3);
  CHECK(blamed_in(most) == nic_names{"soft1", "soft2"});
  expect_blame(check_rails("--fault nics=2 --fault nic-corrupt=0"), "soft0", "corrupt");
}

TEST_CASE("errors between two checks count, through the state file") {
  const scratch_folder folder;
  const std::string flags = at_once + "--max-errors 25 --state " + folder / "state";
  check_rails("--fault nic-errors=2", flags);
  std::this_thread::sleep_for(300ms);  // The fault counts 100 errors a second.
  expect_blame(check_rails("--fault nic-errors=2", flags), "soft2", "in the last 900 s");
  CHECK(check_rails("", flags).exit_code == 0);
}

TEST_CASE("--save refuses a host that fails, and records a mixed one") {
  const scratch_folder folder;
  const std::string file = folder / "good.toml";
  const auto check_mixed = [](const std::string& faults, const std::string& flags) {
    return run(soft("--profile rails8-mixed " + faults) + check_line(at_once + flags));
  };
  const finished refused = check_mixed("--fault nic-slow=2", "--save " + file);
  CHECK(refused.exit_code == 3);
  CHECK(blamed_in(refused) == nic_names{"soft2"});
  CHECK(refused.err == has("was not written"));
  CHECK_FALSE(std::filesystem::exists(file));

  REQUIRE(check_mixed("", "--save " + file).exit_code == 0);
  CHECK(verdict_line(check_mixed("", "--expect " + file)) ==
        "OK: software, 8 ports at 400 Gb/s, 2 at 100 Gb/s");
  expect_blame(check_mixed("--fault nic-slow=4", "--expect " + file), "soft4",
               "100 Gb/s is expected");
  expect_blame(check_mixed("--fault nic-missing=9", "--expect " + file), "soft9", "missing");
}

TEST_CASE("NICs of another part or board need no --mixed, but one of the same model does") {
  CHECK(verdict_line(run(soft("--profile rails8-mixed") + check_line(""))) ==
        "OK: software, 8 ports at 400 Gb/s, 2 at 100 Gb/s");
  CHECK(
      check_rails("--fault nic-slow=3" + sysfs_of("soft3", "board_id=OTHER"), at_once).exit_code ==
      0);
  const scratch_folder folder;
  const std::string file = folder / "good.toml";
  CHECK(verdict_line(check_rails("--fault nic-slow=3",
                                 at_once + "--mixed soft3 --ports 7 --save " + file)) ==
        "OK: software, 7 ports at 400 Gb/s, 1 at 200 Gb/s");
  CHECK(check_rails("--fault nic-slow=3", at_once + "--expect " + file).exit_code == 0);
  expect_blame(check_rails("--fault nic-down=3", at_once + "--mixed soft3"), "soft3", "DOWN");
}

TEST_CASE("a virtual function is checked only if it is named, or the host has nothing else") {
  const std::string down = "--fault nic-down=3" + sysfs_of("soft3", "device/physfn/uevent=PF");
  const finished skipped = check_rails(down, at_once);
  CHECK(verdict_line(skipped) == "OK: software, 7 ports at 400 Gb/s");
  CHECK(skipped.out == has("Note: soft3: virtual functions are not checked"));
  expect_blame(check_rails(down, at_once + "--require soft3"), "soft3", "DOWN");
  expect_blame(check_rails("--fault nic-down=3 --sysfs device/physfn/uevent=PF", at_once), "soft3",
               "DOWN");

  const std::string moved = "--fault nic-missing=3" + sysfs_of("soft0", "device/sriov_numvfs=4");
  CHECK(check_rails(moved, at_once).exit_code == 0);
  CHECK(check_rails(moved, at_once + "--ports 8").exit_code == 3);
}

TEST_CASE("a port that is unused on purpose is not checked") {
  CHECK(verdict_line(check_rails("--fault nic-down=3", at_once + "--unused soft3:1 --ports 7")) ==
        "OK: software, 7 ports at 400 Gb/s");
  CHECK(check_rails("--fault nic-down=3", at_once + "-d soft2,soft4").exit_code == 0);
  CHECK(check_rails("--fault nic-down=3", at_once + "-d ^soft3").exit_code == 0);
  const finished by_address = check_rails(
      "--fault nic-down=3" + sysfs_of("soft3", "device/uevent=PCI_SLOT_NAME=0000:ee:00.0"),
      at_once + "--unused 0000:ee:00.0");
  CHECK(verdict_line(by_address) == "OK: software, 7 ports at 400 Gb/s");
  CHECK(by_address.out.find("no such device") == std::string::npos);
  CHECK(check_rails("--fault nic-down=3", at_once + "-d all").exit_code == 3);
  CHECK(check_rails("--fault nics=1", at_once + "--unused soft0").exit_code == 3);
}

TEST_CASE("a host with no NIC is bad, and the embedded device runs only by name" *
          doctest::skip(std::filesystem::exists("/sys/class/infiniband"))) {
  const finished bare = run(check_line(""));
  CHECK(bare.exit_code == 3);
  CHECK(verdict_line(bare) == "BAD: this host has no RDMA device");
  CHECK(verdict_line(run(check_line(at_once + "-d soft0"))) == "OK: software, 3 ports at 100 Gb/s");
}

TEST_CASE("a memlock limit that stops the loopback is the host's fault, and no NIC's") {
  // Root is exempt from the limit, so the fault enforces it.
  const finished done =
      run(command{"prlimit", "--memlock=65536"} +
          soft("--profile rails8 --fault max-registration=65536") + check_line(""));
  CHECK(done.exit_code == 3);
  CHECK(verdict_line(done) == "BAD: the memlock limit is 65536 bytes, too low for the loopback");
}

TEST_CASE("GPUs are counted whatever a job hides, and their memory is validated if asked") {
  const command two = soft("--profile rails8 --gpus 2 --fault nics=2");
  CHECK(run(command{"env", "CUDA_VISIBLE_DEVICES=1"} + two + check_line(at_once + "--gpus 2"))
            .exit_code == 0);
  CHECK(verdict_line(run(two + check_line(at_once + "--gpus 8"))) ==
        "BAD: the number of GPUs is 2, but 8 is expected");
  CHECK(check_rails("--gpus 2 --fault gpu-init-error=803", at_once).exit_code == 3);
  CHECK(check_rails("--gpus 2 --fault gpu-init-error=803", at_once + "--no-gpus").exit_code == 0);
  // The toolkit's stub. That is UNKNOWN if this machine has a real GPU.
  CHECK(check_rails("--gpus 2 --fault gpu-init-error=34", at_once).out.find("Bad: libcuda") ==
        std::string::npos);
  CHECK(check_rails("--gpus 8 --fault gpu-lanes=4", at_once + "--gpu-pcie 500").exit_code == 3);

  CHECK(run(two + check_line("--loopback cuda")).exit_code == 0);
  const finished lost =
      check_rails("--gpus 1 --fault nics=1 --fault drop-gpu-writes-after=3", "--loopback rocm");
  expect_blame(lost, "soft0", "never landed");
}

TEST_CASE("a driver that hangs is named within the time limit") {
  const auto began = std::chrono::steady_clock::now();
  process nic(
      command{"env", "LD_PRELOAD=" FAULTY_DRIVER, "FAULTY_DRIVER=hang ibv_open_device soft3"} +
      soft("--profile rails8") + check_line(at_once + "--timeout 9"));
  process gpu(soft("--profile mlx5-ib --gpus 1 --fault gpu-init-time=60000") +
              check_line(at_once + "--timeout 4"));
  expect_blame(nic.wait(), "soft3", "while opening the device");
  const finished stuck = gpu.wait();
  CHECK(stuck.exit_code == 1);
  CHECK(verdict_line(stuck) == has("UNKNOWN: CUDA's driver: no answer"));
  CHECK(std::chrono::steady_clock::now() - began < 9s);
  CHECK(verdict_line(check_with_driver("hang ibv_get_device_list", "--timeout 1")) ==
        has("UNKNOWN: no answer"));
}

TEST_CASE("a NIC that hangs under load does not keep the others from their run" *
          doctest::skip(!thorough())) {
  expect_blame(check_with_driver("hang ibv_alloc_pd soft3", "--timeout 20"), "soft3",
               "while validating the loopback");
}

TEST_CASE("each style of exit code tells good, bad and could not test apart") {
  const std::vector<std::pair<std::string, std::vector<int>>> styles{
      {"verbench", {0, 3, 1, 2}},
      {"node-problem-detector", {0, 1, 2, 2}},
      {"nagios", {0, 2, 3, 3}}};
  for (const auto& [style, codes] : styles) {
    const std::string flags = fmt::format("{} --exit-codes {}", at_once, style);
    const finished bad = check_rails("--fault nic-down=3", flags);
    const finished crashed = check_with_driver("crash ibv_open_device soft3", flags);
    const finished misused = check_rails("", "--rate fast " + flags);
    CHECK(std::vector{check_rails("", flags).exit_code, bad.exit_code, crashed.exit_code,
                      misused.exit_code} == codes);
    CHECK(verdict_line(crashed) == "UNKNOWN: soft3: crashed while opening the device");
    CHECK(verdict_line(misused) == has("UNKNOWN: --rate 'fast'"));
    CHECK((lines(bad.out).size() == 1) == (style == "node-problem-detector"));
  }
}

TEST_CASE("a reader that takes only the first line does not change the exit code") {
  const command first_line{"bash", "-o", "pipefail", "-c", "\"$@\" | head -1", "-"};
  // Whether head has left before the second line is a race, which it wins about half the time.
  for (int attempt = 0; attempt < 10; ++attempt) {
    const finished done =
        run(first_line + soft("--profile rails8 --fault nic-down=3") + check_line(at_once));
    CHECK(done.exit_code == 3);
    CHECK(done.out == "BAD: soft3: the port is DOWN\n");
    CHECK(done.err.empty());
  }
}

TEST_CASE("a check that fails or cannot run replaces the files of an earlier pass") {
  const scratch_folder folder;
  const std::string files =
      " --json " + folder / "check.json" + " --prometheus " + folder / "check.prom";
  check_rails("--fault nic-missing=3", at_once + files);
  const metrics samples = metrics_in(folder / "check.prom");
  CHECK(samples.value("verbench_check_port_ok", {{"device", "soft3"}}) == 0);
  CHECK(samples.value("verbench_check_port_ok", {{"device", "soft2"}}) == 1);
  CHECK(samples.value("verbench_check_finding", {{"topic", "missing"}}) == 1);
  CHECK(read_json(folder / "check.json").at("findings").at(0).at("device") == "soft3");

  std::ofstream(folder / "host.toml") << "ports = 8\nrate = 'fast'\n";
  CHECK(check_rails("", "--no-such-flag" + files).exit_code == 2);
  CHECK(read_json(folder / "check.json").at("summary") == "UNKNOWN: unknown flag --no-such-flag");
  const finished refused = check_rails("", "--expect " + folder / "host.toml" + files);
  CHECK(refused.exit_code == 2);
  CHECK(refused.err == has("host.toml:2: "));
  CHECK(metrics_in(folder / "check.prom").value("verbench_check_exit_code") == 2);
  CHECK(read_json(folder / "check.json").at("verdict") == "unknown");
}

TEST_CASE("promtool accepts the metrics of a check" * doctest::skip(!has_prometheus())) {
  const scratch_folder folder;
  check_rails("--fault nics=2 --fault nic-down=1",
              "--require a\"b\\ --prometheus " + folder / "check.prom");
  CHECK(promtool_accepts(folder / "check.prom"));
  CHECK(metrics_in(folder / "check.prom").value("verbench_check_port_ok", {{"device", "a\"b\\"}}) ==
        0);
}

TEST_CASE("info --expect-rate still passes a host with a dead NIC, but names it") {
  const finished done =
      run(soft("--profile rails8 --fault nic-down=3") + ours("verbench info --expect-rate 400"));
  CHECK(done.exit_code == 0);
  CHECK(done.err == has("soft3 port 1 is DOWN"));
  CHECK(done.err == has("verbench check"));
}

TEST_CASE("the loopback runs on iWARP, and on the real libmlx5 and libefa" *
          doctest::skip(!thorough() || no_provider_rig)) {
  CHECK(run(soft("--profile irdma") + check_line("--unused soft0")).exit_code == 0);
  for (const std::string provider : {"mlx5", "efa"}) {
    const provider_rig rig("--provider " + provider);
    const finished done = run(rig.prefix() + check_line(""));
    CHECK_MESSAGE(done.exit_code == 0, done.out);
  }
}

TEST_SUITE_END();
