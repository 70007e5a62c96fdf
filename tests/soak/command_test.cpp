// What a soak survives, what it refuses, and its files. No case depends on a speed.

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <optional>
#include <thread>

#include "rig/provider_rig.hpp"
#include "soak/soaking.hpp"
#include "support/prometheus.hpp"

using namespace soaking;

namespace {

/// Small, and with no verdict on speed, so that it suits a busy machine.
const std::string light = " -s 4K -q 2 --interval 100ms --min-gbps 0 ";

std::string text_of(const json& record, const std::string& key) { return record.at(key); }

std::size_t descriptors_of(const process& running) {
  const std::filesystem::directory_iterator folder("/proc/" + std::to_string(running.id()) + "/fd");
  return static_cast<std::size_t>(std::ranges::distance(folder));
}

long resident_pages_of(const process& running) {
  return std::stol(words(contents_of("/proc/" + std::to_string(running.id()) + "/statm")).at(1));
}

}  // namespace

TEST_SUITE_BEGIN("soak_command");

TEST_CASE("soak: one damaged or dropped WR is found, long after it") {
  // The first WRs include a write and a read of each QP of the load, and of the probe's QP.
  std::map<std::string, int> damaged;
  for (int number = 1; number <= 6; ++number) {
    const soak_result done =
        soak_on("--fault corrupt=" + std::to_string(number), "", light + "--duration 0.1");
    INFO(number, '\n', done.out, done.err);
    CHECK(done.exit_code == 1);
    CHECK(done.log.back().at("status") == "failed");
    REQUIRE_FALSE(done.records("corruption").empty());
    const std::string cause = text_of(done.records("corruption")[0], "cause");
    ++damaged[cause.substr(0, cause.find(" went out"))];
  }
  CHECK(damaged.size() == 2);
  CHECK(damaged["byte 2048 of a message of 4096 bytes"] >= 4);
  CHECK(damaged["byte 4 of a message of 8 bytes"] >= 1);
  const soak_result done = soak_on("--fault drop-writes-after=9", "", light + "--duration 0.3");
  CHECK(done.exit_code == 1);
  CHECK(done.out == has("soft0 corrupted data"));
}

TEST_CASE("soak: it goes on after QP errors, and holds no more for each" *
          doctest::test_suite("soak_memory")) {
  const lasting_server server;
  running_soak soak(soft("--fault error-after=50") +
                    ours("verbench soak 127.0.0.1 -p " + server.port() + light));
  soak.await("recovery", 5);
  const long pages = resident_pages_of(soak.running);
  const std::size_t descriptors = descriptors_of(soak.running);
  soak.await("recovery", 35);
  CHECK(descriptors_of(soak.running) < descriptors + 20);
  CHECK(resident_pages_of(soak.running) < pages + 1500);
  soak.running.signal(SIGINT);
  const soak_result done = soak.finish();
  CHECK(done.exit_code == 3);
  CHECK(text_of(done.records("outage")[0], "cause") == has("completion status"));
}

TEST_CASE("soak: it goes on after the server is killed and started again, or frozen") {
  std::optional<lasting_server> server(std::in_place);
  const std::string port = server->port();
  running_soak soak(server->client("verbench soak --timeout 2 --max-outages 9" + light));
  soak.await("interval", 2);
  server.reset();
  soak.await("outage");
  server.emplace("--bind 127.0.0.1 -p " + port);
  soak.await("recovery");
  server->running.signal(SIGSTOP);
  soak.await("outage", 2);
  server->running.signal(SIGCONT);
  soak.await("recovery", 2);
  soak.running.signal(SIGTERM);
  const soak_result done = soak.finish();
  INFO(done.out, done.err);
  CHECK(done.exit_code == 0);
  CHECK(done.err == has("Z outage on soft0: "));
  CHECK(done.err == has("Z recovery on soft0 after "));
}

TEST_CASE("soak: it ends on time, and fails, if the server never comes back") {
  std::optional<lasting_server> server(std::in_place);
  running_soak soak(server->client("verbench soak --duration 2 --max-outages 9" + light));
  soak.await("start");
  server.reset();
  const soak_result done = soak.finish();
  INFO(done.out, done.err);
  CHECK(done.exit_code == 3);
  CHECK(done.out == has("soft0 has not recovered"));
  CHECK(done.records("interval").back().at("gbps")[0] == 0);
  CHECK(done.records("interval").back().at("p50_us")[0].is_null());
}

TEST_CASE("soak: a server that freezes just before the end is no pass") {
  const lasting_server server;
  running_soak soak(server.client("verbench soak --timeout 2 --max-outages 9" + light));
  soak.await("interval");
  server.running.signal(SIGSTOP);
  std::this_thread::sleep_for(100ms);
  soak.running.signal(SIGINT);
  const soak_result done = soak.finish();
  INFO(done.out, done.err);
  CHECK(done.exit_code == 3);
  CHECK(done.out == has("soft0 has not recovered"));
}

TEST_CASE("soak: counters that a port lacks are named beside the verdict") {
  const soak_result done =
      soak_on("--profile mlx5-roce", "--profile mlx5-roce", light + "--duration 0.1");
  CHECK(done.out == has("Not seen: on the server's soft0, ethtool has no counters of bad frames"));
  CHECK(done.log.front().at("unseen").size() == 2);
}

TEST_CASE("soak: a kill loses no finished interval, and the next soak appends") {
  const lasting_server server;
  const command line = server.client("verbench soak --duration 1h" + light);
  running_soak first(line);
  first.await("interval", 3);
  const finished second = run(line + command{"--log", first.log_path});
  CHECK(second.exit_code == 2);
  CHECK(second.err == has("another soak is writing"));
  first.running.signal(SIGKILL);
  const soak_result killed = first.finish();
  const auto is_row = [](const std::string& text) { return text.starts_with("20"); };
  CHECK(std::ssize(killed.records("interval")) >= std::ranges::count_if(lines(killed.out), is_row));

  write_file(first.log_path, contents_of(first.log_path) + R"({"record":"inter)");
  process third(line + command{"--log", first.log_path});
  third.await_output("Z ");
  third.signal(SIGINT);
  const finished stopped = third.wait();
  CHECK(stopped.exit_code == 1);
  CHECK(stopped.out == has("INCOMPLETE"));
  const std::vector<std::string> all = lines(contents_of(first.log_path));
  CHECK(json::parse(all.at(killed.log.size() + 1)).at("record") == "start");
  CHECK(json::parse(all.back()).at("status") == "interrupted");
}

TEST_CASE("soak: a log that can grow no further ends the soak at once, and stays whole") {
  const lasting_server server;
  running_soak soak(server.client("verbench soak --duration 1h" + light));
  soak.await("interval");
  // The limit covers the captured output too, which grows more slowly than the log.
  const std::size_t limit = contents_of(soak.log_path).size() + 3000;
  REQUIRE(run({"prlimit", "--pid", std::to_string(soak.running.id()),
               "--fsize=" + std::to_string(limit)})
              .exit_code == 0);
  const soak_result done = soak.finish();
  INFO(done.out, done.err);
  CHECK(done.exit_code == 1);
  CHECK(done.err == has("cannot write the log"));
  CHECK(done.log.back().at("record") == "interval");
  CHECK(contents_of(soak.log_path).ends_with('\n'));

  const finished full = run(server.client("verbench soak --log /dev/full" + light));
  CHECK(full.exit_code == 1);
  CHECK(full.err == has("No space left on device"));
}

TEST_CASE("soak: GPU memory at both ends is validated too") {
  const lasting_server server("--bind 127.0.0.1 --allow-gpu", soft("--gpus 1"));
  const command line = ours(
      "verbench soak 127.0.0.1 --use_cuda=auto --peer_memory cuda:auto "
      "--duration 0.3 -p " +
      server.port() + light);
  const finished good = run(soft("--gpus 1") + line);
  INFO(good.err);
  CHECK(good.exit_code == 0);
  CHECK(run(soft("--gpus 1 --fault drop-gpu-writes-after=9") + line).out == has("corrupted data"));
}

TEST_CASE("soak: iWARP, rdma_cm, a NIC without ibv_wr_*, and hardware's orderings") {
  for (const auto& [device, flags] : {std::pair("--profile irdma", ""),
                                      {"--profile mlx5-roce", "-R"},
                                      {"--profile bnxt", ""},
                                      {"--seed 5", ""}}) {
    const soak_result done = soak_on(device, device, light + "--duration 0.3 " + flags);
    INFO(device, done.out, done.err);
    CHECK(done.exit_code == 0);
    CHECK_FALSE(contains(done.err, "softnic: rule"));
  }
}

TEST_CASE("soak: metrics while it runs, and after a failure" * doctest::skip(!has_prometheus())) {
  std::optional<lasting_server> server(std::in_place);
  const scratch_folder folder;
  const std::string path = folder / "soak.prom";
  running_soak soak(server->client("verbench soak --prometheus " + path + light));
  REQUIRE(eventually([&] { return contains(contents_of(path), "verbench_soak_running"); }));
  CHECK(promtool_accepts(path));
  CHECK(metrics_in(path).value("verbench_soak_running") == 1);
  CHECK(metrics_in(path)
            .all("verbench_soak_bandwidth_bytes_per_second", {{"device", "soft0"}})
            .size() == 1);
  server.reset();
  soak.await("outage");
  soak.running.signal(SIGINT);
  CHECK(soak.finish().exit_code == 3);
  CHECK(promtool_accepts(path));
  const metrics last = metrics_in(path);
  CHECK(last.value("verbench_soak_running") == 0);
  CHECK(last.value("verbench_soak_success") == 0);
  CHECK(last.value("verbench_soak_outages_total", {{"device", "soft0"}, {"port", "1"}}) == 1);
}

TEST_CASE("soak: bad input is refused before any load") {
  const std::string soak = "verbench soak 127.0.0.1 ";
  check_refused("verbench soak", "no host", "verbench serve");
  for (const char* const time : {"8x", "h", "1h30", "-1", "nan", "1e3"})
    check_refused(soak + "--duration=" + time, "not a length of time", "1h30m");
  check_refused(soak + "--duration 366d", "--duration 366d", "300d");
  check_refused(soak + "--interval 1ms", "--interval 1ms", "100ms");
  check_refused(soak + "--min-gbps 1 --tolerance 5", "--min-gbps", "--tolerance");
  check_refused(soak + "-s 8", "--size", "64");
  const suite_on_disk other("not a log\n");
  check_refused(soak + "--log " + other.path, "not the log of a soak", "another file");
  CHECK(contents_of(other.path) == "not a log\n");

  const lasting_server server("--bind 127.0.0.1 --max-duration 60");
  for (const char* const duration : {"--duration 1h1m", ""}) {
    const finished refused = run(server.client("verbench soak" + light + duration));
    CHECK(refused.exit_code == 2);
    CHECK(refused.err == has("--max-duration"));
  }
  const finished unmatched =
      run(server.client("verbench soak --duration 1 --limit_counter none=0"));
  CHECK(unmatched.exit_code == 77);
  CHECK(unmatched.err == has("'none' matches no counter"));
}

TEST_CASE("soak: a NIC that is down at the start is named, and nothing passes") {
  const soak_result done =
      soak_on("--profile rails8", "--profile rails8 --fault nic-down=5", "-d all --duration 1");
  CHECK(done.exit_code == 1);
  CHECK(done.err == has("soft5"));
  CHECK_FALSE(contains(done.out, "PASS"));
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("soak_providers" * doctest::skip(no_provider_rig));

TEST_CASE("soak: on the real libmlx5 and libefa") {
  // Debian 12's libefa has no RDMA write. tests/run --all sets this for a newer one.
  const bool efa_writes = std::getenv("VERBENCH_RIG_LIBRARIES") != nullptr;
  for (const std::string provider : {"mlx5", "efa"}) {
    const provider_rig rig("--provider " + provider);
    const lasting_server server("--bind 127.0.0.1", rig.prefix());
    const finished done = run(server.client("verbench soak --duration 0.5" + light));
    INFO(provider, '\n', done.out, done.err);
    if (provider == "efa" && !efa_writes) {
      CHECK(done.exit_code == 77);
      CHECK(done.err == has("has no RDMA write"));
    } else {
      CHECK(done.exit_code == 0);
    }
  }
}

TEST_SUITE_END();
