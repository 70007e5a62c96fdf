// What a run says when this host lacks something: descriptors, memory, threads, room or a device.

#include <filesystem>
#include <fstream>

#include <verbench/exchange/tcp.hpp>
#include <verbench/os/available_memory.hpp>

#include "pair.hpp"

using namespace programs;

namespace {

/// A prefix that runs a command after some shell commands.
command after(const std::string& script) { return {"bash", "-ec", script + "; exec \"$@\"", "-"}; }

/// The same, with mounts that no other process sees.
command after_mounting(const std::string& script) {
  return command{"unshare", "--map-root-user", "--mount"} + after(script);
}

bool has_mount_namespaces() { return run(after_mounting("true") + command{"true"}).exit_code == 0; }

/// A sanitizer's runtime reserves terabytes of address space, and needs descriptors of its own.
#ifdef __SANITIZE_ADDRESS__
constexpr bool sanitized = true;
#else
constexpr bool sanitized = false;
#endif

/// Whether the run succeeded. If not, it must have ended by itself and named the limit.
bool succeeds_or_names(const std::string& limits, const std::string& line,
                       const std::string& flag) {
  const finished done = run(after("ulimit " + limits) + ours(line + " -d soft0 --loopback -n 10"));
  INFO("ulimit ", limits, "; ", line, ": ", done.err);
  if (done.exit_code == 0) return true;
  CHECK(done.exit_code == 1);
  REQUIRE_FALSE(done.err.empty());
  CHECK(lines(done.err).back() == has("ulimit " + flag));
  CHECK(lines(done.err).back() == has(" limit is "));
  CHECK_FALSE(contains(done.err, "permission"));
  return false;
}

}  // namespace

TEST_SUITE_BEGIN("shortage");

TEST_CASE("64 queue pairs through rdma_cm with 64 descriptors end at once, naming the limit") {
  const finished done =
      process(after("ulimit -n 64") + ours("ib_send_bw -d soft0 --loopback -q 64 -R")).wait(30s);
  CHECK(done.exit_code == 1);
  CHECK(done.err == has("Too many open files (the descriptor limit is 64)"));
  CHECK(done.err == has("ulimit -n"));
}

TEST_CASE("wherever descriptors run out, that is what is said" * doctest::skip(sanitized)) {
  for (const std::string line : {"ib_send_bw -e -q 2", "ib_write_lat -R", "ib_read_bw -c XRC"}) {
    int limit = 8;
    while (limit < 100 && !succeeds_or_names("-n " + std::to_string(limit), line, "-n")) ++limit;
    CHECK(limit > 10);
    CHECK(limit < 100);
  }
}

TEST_CASE("a server whose strangers hold all of its descriptors goes on once they leave") {
  running_pair pair({"ib_send_lat -n 10", "", soft(), after("ulimit -n 48") + soft()});
  {
    std::vector<verbench::exchange::tcp> strangers;
    while (strangers.size() < 60) {
      strangers.push_back(verbench::exchange::tcp::connect(
          "127.0.0.1", static_cast<std::uint16_t>(std::stoi(pair.port()))));
    }
    const std::string last = "/proc/" + std::to_string(pair.server.id()) + "/fd/47";
    REQUIRE(eventually([&] { return std::filesystem::is_symlink(last); }));
  }
  REQUIRE(eventually([&] { return lines(pair.server.err()).size() > 60; }));
  CHECK(pair.finish().server.exit_code == 0);
}

TEST_CASE("wherever address space or threads run out, that is what is said" *
          doctest::skip(sanitized)) {
  // Stacks of 1 GiB make each thread a step of its own.
  int gibibytes = 1;
  const auto limits = [&] { return "-s 1048576 -v " + std::to_string(gibibytes << 20); };
  while (gibibytes < 64 && !succeeds_or_names(limits(), "ib_write_bw --threads 2", "-v"))
    ++gibibytes;
  CHECK(gibibytes > 4);
  CHECK(gibibytes < 64);

  const finished crew = run(after("ulimit -s 1048576 -v 67108864") +
                            ours("ib_write_bw -d soft0 --loopback -n 10 --threads 128"));
  CHECK(crew.exit_code == 1);
  CHECK(crew.err == has("cannot start another thread"));
  CHECK_FALSE(succeeds_or_names("-d 100000", "ib_write_bw -s 200M", "-d"));
  CHECK_FALSE(succeeds_or_names("-d 100000", "ib_read_lat -U --iters=16000000 -s 40M", "-d"));
}

TEST_CASE("memory that runs out inside a JSON document gives a message, not an abort" *
          doctest::skip(sanitized)) {
  const scratch_folder folder;
  const std::string file = folder / "wide.json";
  std::ofstream(file) << json{{"schema", 1}, {"rows", std::vector<int>(1000000)}};
  const finished done =
      run(after("ulimit -d 22000") + ours("verbench compare") + command{file, file});
  CHECK(done.exit_code == 1);
  CHECK(done.err == has("out of memory (the data size limit is 22528000 bytes)"));
}

TEST_CASE("the limit on a file's size is named, for the embedded device and for output") {
  CHECK_FALSE(succeeds_or_names("-f 100", "ib_send_bw", "-f"));
  const scratch_folder folder;
  const finished done =
      run(after("ulimit -f 1; exec >" + folder / "help") + ours("ib_send_bw --help"));
  CHECK(done.exit_code == 1);
  CHECK(done.err == has("(the file size limit is 1024 bytes); raise the limit with ulimit -f"));
}

TEST_CASE("a run that the kernel would kill for its memory ends with a message") {
  const scratch_folder root;
  const auto write = [&](const std::string& path, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  const auto check_room = [&](std::uint64_t bytes) {
    verbench::detail::check_room_for(bytes, root / "");
  };
  CHECK_NOTHROW(check_room(std::uint64_t{1} << 50));
  write("proc/meminfo", "MemTotal: 9000 kB\nMemFree: 10 kB\nMemAvailable: 4000 kB\n");
  CHECK_NOTHROW(check_room(4096000));
  CHECK_THROWS_WITH(check_room(4096001), doctest::Contains("this host has 4096000 left"));

  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  write("sys/fs/cgroup/job/memory.max", "3000\n");
  CHECK_NOTHROW(check_room(3000));
  CHECK_THROWS_WITH(check_room(3001), doctest::Contains("control group's limit is 3000"));
  write("proc/self/cgroup", "5:cpu:/\n4:memory:/outside/the/container\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000\n");
  CHECK_THROWS_WITH(check_room(2001), doctest::Contains("control group's limit is 2000"));

  check_refused("ib_write_bw --loopback -s 1G -q 16000", "out of memory", "lower -s, -q", 1);
}

TEST_CASE("--mmap on a full file system" * doctest::skip(!has_mount_namespaces())) {
  const scratch_folder folder;
  const std::string file = folder / "memory";
  const command small = after_mounting("mount -t tmpfs -o size=1M none " + folder / "" +
                                       "; truncate -s 64M " + file) +
                        soft();
  check_refused("ib_write_bw --loopback -s 4M --mmap " + file, "no space left", "free some", 1,
                small);
  CHECK(run(small + ours("ib_write_bw --loopback -n 10 --mmap " + file)).exit_code == 0);
}

TEST_CASE("a missing provider is told from a missing module, and a missing or unreadable node" *
          doctest::skip(!has_mount_namespaces())) {
  const std::string device =
      "mount -t tmpfs none /sys/class; mount -t tmpfs none /dev; cd /sys/class; "
      "mkdir -p infiniband/made_up0";
  const std::string module =
      device + "; mkdir -p infiniband_verbs/uverbs3; echo made_up0 >infiniband_verbs/uverbs3/ibdev";
  const std::string node = module + "; mkdir /dev/infiniband; touch /dev/infiniband/uverbs3";
  const auto said_after = [](const std::string& script, const command& prefix = {}) {
    const finished done =
        run(after_mounting(script) + prefix + ours("ib_send_lat --loopback -d made_up0"));
    CHECK(done.exit_code == 1);
    return done.err;
  };
  CHECK(said_after(device) == has("offers no verbs interface to it; load ib_uverbs"));
  const std::string missing = said_after(module);
  CHECK(missing == has("/dev/infiniband/uverbs3 is missing"));
  CHECK_FALSE(contains(missing, "provider"));
  CHECK(
      said_after(node + "; chmod 0 /dev/infiniband/uverbs3", {"setpriv", "--bounding-set=-all"}) ==
      has("uverbs3 cannot be opened: Permission denied"));
  CHECK(said_after(node) == has("no provider for it; install ibverbs-providers"));
  CHECK(said_after(node, soft()) == has("no provider for it"));
}

TEST_SUITE_END();
