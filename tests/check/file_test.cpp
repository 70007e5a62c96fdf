// The file of verbench check --expect and --save.

#include <fstream>

#include "check/expectations_file.hpp"
#include "check/made_up_host.hpp"
#include "support/process.hpp"

using namespace made_up;
using support::has;

namespace {

/// The first line for `seen`, or the error in the file.
std::string held_to(const std::string& text, const observation& seen = healthy_host(2),
                    const std::string& flags = "") try {
  const support::scratch_folder folder;
  std::ofstream(folder / "host.toml") << text;
  return first_line(seen, flags + " --expect " + folder / "host.toml");
} catch (const verbench::error& problem) {
  CHECK(problem.kind() == verbench::failure::bad_usage);
  return problem.what();
}

}  // namespace

TEST_SUITE_BEGIN("check_rules");

TEST_CASE("a port's table wins over a flag, and a flag over the rest of the file") {
  CHECK(held_to("rate = 800") == "BAD: mlx5_0, mlx5_1: rate 400 Gb/s, but 800 Gb/s is expected");
  CHECK(held_to("rate = 800", healthy_host(2), "--rate 400") == has("OK"));
  CHECK(held_to("[port.mlx5_1]\nrate = 800", healthy_host(2), "--rate 400") ==
        "BAD: mlx5_1: rate 400 Gb/s, but 800 Gb/s is expected");
  CHECK(held_to("[port.'mlx5_1:2']") == "BAD: mlx5_1:2: missing from this host");
  CHECK(held_to("ports = 8\ngpus = 8", healthy_host(2), "-d mlx5_0,mlx5_1 --no-gpus") == has("OK"));
}

TEST_CASE("a file gives the same result however people write it") {
  for (const char* const text :
       {"loopback_rate = 395\nunused = []", "\xef\xbb\xbfloopback_rate = 395\r\n\r\n",
        "# Rack 4\n\tloopback-rate=395.0  # Gb/s", "loopback_rate = \"395\"",
        "[port.mlx5_0]\nloopback_rate = 395\n[port.\"mlx5_1:1\"]\nloopback_rate = 395"}) {
    CHECK(held_to(text) == "BAD: mlx5_0, mlx5_1: loopback 390 Gb/s, but 395 Gb/s is expected");
  }
  for (const char* const text : {"require = ['mlx5_0', 'mlx5_2']", "require = 'mlx5_0, mlx5_2'"})
    CHECK(held_to(text) == "BAD: mlx5_2: missing from this host");
}

TEST_CASE("a mistake in the file is refused with its line and cause") {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"", ":1: the file expects nothing"},
      {"\nrat = 400", ":2: unknown key 'rat'; the nearest is 'rate'"},
      {"ports = 2\nrate = 400G", ":2: "},
      {"\n\nrate = '400G'", ":3: 'rate' '400G' is not a number"},
      {"rate = -1", ":1: 'rate' '-1' is not a number"},
      {"rate = nan", ":1: 'rate' 'nan' is not a number"},
      {"ports = 0", ":1: 'ports' must be from 1 to 256"},
      {"ports = [8]", ":1: 'ports' must be text or a number"},
      {"port = 8", ":1: 'port' must hold tables"},
      {"mtu = 9000", ":1: 'mtu' '9000' is not known; use 256, 512, 1024, 2048, 4096"},
      {"firmware = 28.10", ":1: 'firmware' must be text"},
      {"unused = [\n'a',\n'b:0']", ":3: 'b:0' names no port"},
      {"unused = 'a b'", ":1: 'unused' 'a b' is not a device or a port"},
      {"max_flaps = 1\nmax-flaps = 2", "'max_flaps' is set twice"},
      {"[port.mlx5_0]\nrate = 400\ngpus = 8", ":3: 'gpus' is for the whole host"},
      {"[port]\nrate = 400", ":2: 'rate' must be a table"},
      {"[port.'']\nrate = 400", ":1: [port] was given an empty name"},
      {std::string("\xff\xfer\0a\0", 6), "UTF-8"},
  };
  for (const auto& [text, complaint] : mistakes) CHECK(held_to(text) == has(complaint));
}

TEST_CASE("a saved file passes its own host, and fails each lesser one") {
  observation good = healthy_host(4);
  good.ports[2].facts.part = "0x2c9:4125";
  good.ports[2].facts.rate_gbps = 100;
  good.ports[2].facts.firmware = R"(22.1 "b\")";
  good.ports[2].loopbacks = {{97}, {97}};
  good.gpus.addresses = {"0000:18:00.0"};
  const std::string saved = expectations_from(good, {});
  CHECK(saved == has("loopback_rate = 270\n"));
  CHECK(saved == has("memlock = \"unlimited\"\n"));
  CHECK(held_to(saved, good) == "OK: 3 ports at 400 Gb/s, 1 at 100 Gb/s, 1 GPU");

  observation lesser = good;
  SUBCASE("storage") {
    lesser.ports[2].facts.rate_gbps = 50;
    CHECK(held_to(saved, lesser) == "BAD: mlx5_2: rate 50 Gb/s, but 100 Gb/s is expected");
  }
  SUBCASE("the last NIC") {
    remove_nic(lesser, 3);
    CHECK(held_to(saved, lesser) == "BAD: mlx5_3: missing from this host");
  }
  SUBCASE("all NICs alike") {
    for (const unsigned i : {0U, 1U, 3U}) lesser.ports[i].loopbacks = {{180}, {180}};
    CHECK(first_line(lesser) == has("OK"));
    CHECK(held_to(saved, lesser) == has("BAD: mlx5_0, mlx5_1, mlx5_3: loopback 180 Gb/s"));
  }
  SUBCASE("a GPU") {
    lesser.gpus = {};
    CHECK(held_to(saved, lesser) == "BAD: the number of GPUs is 0, but 1 is expected");
  }
  SUBCASE("memlock") {
    lesser.memlock_bytes = 65536;
    CHECK(held_to(saved, lesser) == has("BAD: the memlock limit is 65536 bytes"));
  }
}

TEST_CASE("a saved memlock limit passes a host with a little less RAM") {
  observation seen = healthy_host(2);
  seen.memlock_bytes = (std::uint64_t{64} << 30) + 4096;
  const std::string saved = expectations_from(seen, {});
  CHECK(saved == has("memlock = 34359738368\n"));
  CHECK(expectations_from(seen, {.memlock_bytes = 5000}) == has("memlock = 5000\n"));
  seen.memlock_bytes = std::uint64_t{63} << 30;
  CHECK(held_to(saved, seen) == has("OK"));
  seen.memlock_bytes = 8 << 20;
  CHECK(held_to(saved, seen) == has("BAD: the memlock limit"));
}

TEST_CASE("a NIC with no driver can be unused by its PCI address") {
  const arguments args = arguments_of("--unused 0000:17:00.0,10000:b1:00.1");
  CHECK_FALSE(args.checks({"0000:17:00.0"}));
  CHECK_FALSE(args.checks({"10000:b1:00.1"}));
  CHECK(args.checks({"0000:17:00.1"}));
  CHECK(held_to(expectations_from(healthy_host(2), args.wanted)) == has("OK"));
}

TEST_SUITE_END();
