// Default flags on every kind of NIC, and the choices made on the way.

#include <random>

#include <fmt/format.h>

#include "pair.hpp"
#include "softnic/model/profile.hpp"

using namespace programs;

namespace {

command profile(std::string_view name, const std::string& more = "") {
  return soft(fmt::format("--profile {} {}", name, more));
}

std::string random_variant(std::mt19937& random, const softnic::profile& nic) {
  std::vector<std::string> lines = matrix_lines(random() % 3 == 0);
  std::erase_if(lines, [&](const std::string& line) {
    return (contains(line, "UC") && !nic.has_uc) || (contains(line, "UD") && !nic.has_ud) ||
           (contains(line, "atomic") && !nic.has_atomics) ||
           (contains(line, "XRC") && !nic.has_xrc) ||
           (contains(line, "imm") && !nic.has_immediates);
  });
  return lines[random() % lines.size()];
}

/// A random command line that is legal on this NIC.
std::string random_line(std::mt19937& random, const softnic::profile& nic) {
  const auto pick = [&](std::initializer_list<int> values) {
    return values.begin()[random() % values.size()];
  };
  const auto maybe = [&](const std::string& flag) { return random() % 3 == 0 ? ' ' + flag : ""; };
  std::string line = random_variant(random, nic);
  const bool receives = contains(line, "send") || contains(line, "imm");
  const bool is_read_or_atomic = contains(line, "read") || contains(line, "atomic");
  const bool reliable = contains(line, "RC");
  const int list = contains(line, "_bw") ? pick({1, 1, 2, 6}) : 1;
  const int count = list + pick({0, 1, 16, 99, 257});
  line += fmt::format(" -n {}", count);
  if (!contains(line, "atomic"))
    line += fmt::format(" -s {}", contains(line, "UD") ? pick({1, 65, 256})
                                                       : pick({1, 3, 64, 101, 2048, 2049, 70001}));
  line += maybe("--use_old_post_send") + maybe("--data_validation") +
          maybe(fmt::format("-m {}", pick({256, 1024})));
  line += maybe(is_read_or_atomic
                    ? fmt::format("-o {}", pick({1, 3, 16}))
                    : fmt::format("-I {}", std::min<std::uint32_t>(nic.inline_bytes, 64)));
  line += maybe("--reversed") + maybe("--mr_per_qp");
  if (nic.has_srq && !contains(line, "UC")) line += maybe("--use-srq");
  // An awkward device takes a millisecond over each request whose poster sleeps.
  if (count < 50 && (receives || !contains(line, "write_lat"))) line += maybe("-e");
  const bool shares = contains(line, "srq") || contains(line, "XRC");
  if (receives && reliable && !shares) line += maybe(fmt::format("-r {}", list + pick({0, 1, 30})));
  if (!contains(line, "_bw")) return line;
  if (receives && reliable && !contains(line, "-r ")) line += maybe("--recv_post_list 5");
  line += maybe(fmt::format("--cqe_poll {}", pick({1, 3})));
  const bool one_ring = shares && contains(line, "validation");
  line += fmt::format(" -l {} -q {}", list, one_ring ? 1 : pick({1, 1, 2, 5})) + maybe("-b") +
          maybe(fmt::format("-t {}", list + pick({0, 1, 40})));
  return line + maybe(fmt::format("-Q {}", list == 1 ? pick({1, 2, 7, 1024}) : pick({1, 2, list})));
}

/// The profiles that spin or are paced have no limits of their own, and would only take time.
std::vector<softnic::profile> quick_profiles() {
  std::vector<softnic::profile> quick(softnic::profiles.begin(), softnic::profiles.end());
  std::erase_if(quick, [](const softnic::profile& nic) {
    return nic.doorbell_cost.count() != 0 || nic.has_rails;
  });
  return quick;
}

}  // namespace

TEST_SUITE_BEGIN("devices");

TEST_CASE("all eight programs pass with no flags on every profile") {
  for (const softnic::profile& nic : quick_profiles()) {
    if (nic.moves_nothing) continue;
    for (const std::string& program : all_programs) {
      if (nic.has_atomics || !contains(program, "atomic")) {
        run_and_verify({program, "", profile(nic.name)});
      } else {
        CHECK(run_pair({program, "", profile(nic.name)}).client.exit_code == 77);
      }
    }
  }
}

TEST_CASE("the matrix passes on a device that is as awkward as hardware may be") {
  for (const bool rdma_cm : {false, true}) {
    for (const std::string& line : matrix_lines(rdma_cm)) {
      run_and_verify({line + " -n 200", "", profile("mlx4", "--seed 1")});
      run_and_verify({line + " -n 200 --data_validation", "", soft("--seed 2")});
    }
  }
}

TEST_CASE("random legal mixes of options and profiles end, and their counts agree") {
  std::mt19937 random(2024);
  const std::vector<softnic::profile> profiles = quick_profiles();
  for (int round = 0; round < (thorough() ? 250 : 120); ++round) {
    const softnic::profile& nic = profiles.at(random() % profiles.size());
    if (nic.moves_nothing) continue;
    const std::string seed = random() % 2 == 0 ? fmt::format("--seed {}", round) : "";
    run_and_verify({random_line(random, nic), "", profile(nic.name, seed)});
  }
}

TEST_CASE("the null profile completes everything, and claims no bytes") {
  for (const char* program :
       {"ib_send_lat", "ib_read_lat", "ib_send_bw", "ib_write_bw", "ib_read_bw", "ib_atomic_bw"}) {
    const both_sides done = run_pair({program + std::string(" -n 3000"), "", profile("null")});
    INFO(program, done.client.err);
    REQUIRE(done.client.exit_code == 0);
    CHECK(done.client.rows()[0]["from_client"]["sent"] == 3000);
    CHECK(done.client.rows()[0]["from_client"]["intact_bytes"].is_null());
  }
}

TEST_CASE("irdma: the live device, rdma_cm, and 101 inline bytes") {
  const both_sides done = run_and_verify({"ib_send_lat", "", profile("irdma")});
  for (const side& end : {done.client, done.server}) {
    CHECK(end.report["local"]["device"] == "soft1");
    CHECK(end.option("rdma_cm_queue_pairs") == true);
    CHECK(end.option("inline_bytes") == 101);
  }
  const finished refused = run(profile("irdma") + ours("ib_send_lat --loopback -I 102"));
  CHECK(refused.exit_code == 2);
  CHECK(refused.err == has("-I 102 is more than soft1 allows; use at most 101"));
  CHECK(run(profile("irdma") + ours("ib_send_lat -d soft0")).err ==
        has("no active port: soft0 port 1 is DOWN"));
}

TEST_CASE("qib: outstanding reads come from the device, and inline space from what was granted") {
  for (const char* program : {"ib_read_bw", "ib_atomic_bw"})
    CHECK(run_and_verify({program, "", profile("qib")}).client.option("outstanding_reads") == 16);
  CHECK(run_and_verify({"ib_write_lat", "", profile("qib")}).client.option("inline_bytes") == 0);
}

TEST_CASE("unlike NICs agree on the lower MTU and read depth") {
  const both_sides infiniband =
      run_and_verify({"ib_read_bw -b -n 200", "", profile("mlx5-ib"), profile("mlx4")});
  CHECK(infiniband.client.option("mtu_bytes") == 2048);
  CHECK(run_and_verify({"ib_read_bw -n 200 -o 64", "", profile("mlx4"), profile("mlx5-ib")})
            .client.err == has("-o 64 becomes 16"));
  CHECK(run_and_verify({"ib_read_bw -n 200", "", profile("bnxt"), profile("qedr")})
            .client.option("outstanding_reads") == 32);
  CHECK(run_and_verify({"ib_read_bw -n 200", "", profile("irdma"), profile("cxgb4")})
            .client.option("outstanding_reads") == 32);
}

TEST_CASE("the GIDs match in family and RoCE version, and are never empty") {
  const auto indexes = [](const plan& what) {
    const both_sides done = run_and_verify(what);
    return json::array(
        {done.client.report["local"]["gid_index"], done.server.report["local"]["gid_index"]});
  };
  const command roce = profile("mlx5-roce");
  CHECK(indexes({"ib_send_lat", "", roce}) == json::array({5, 5}));
  CHECK(indexes({"ib_send_lat", "", roce, roce, "::1"}) == json::array({7, 7}));
  CHECK(indexes({"ib_send_lat -x 4", "", roce}) == json::array({4, 4}));
  CHECK(indexes({"ib_send_lat", "-x 6", roce}) == json::array({6, 6}));
  CHECK(run(roce + ours("ib_send_lat -x 2")).err ==
        has("-x 2 is an empty GID entry on soft0 port 1; leave -x out, or use 0 (fe80:"));

  const both_sides clash = run_pair({"ib_send_lat -x 4", "-x 5", roce});
  for (const side& end : {clash.client, clash.server}) {
    CHECK(end.exit_code == 1);
    CHECK(end.err == has("-x 4: 127.0.0.1, RoCE v1"));
    CHECK(end.err == has("-x 5: 127.0.0.1, RoCE v2"));
  }
}

TEST_CASE("default depths are lowered aloud until the completion queues fit") {
  const both_sides done = run_and_verify({"ib_send_bw -s 8 -n 300 -q 600", "", profile("cxgb4")});
  CHECK(done.client.option("tx_depth") == 108);
  CHECK(done.server.option("rx_depth") == 109);
  CHECK(done.client.err ==
        has("the default -t 128 is more than soft0 allows with -q 600; using 108"));
  run_and_verify({"ib_write_bw -s 8 -n 3 -q 16000"});
}

TEST_CASE("ports on separate fabrics are probed, and those skipped are named") {
  for (const char* line : {"ib_write_bw -n 100", "ib_send_lat -c UD"}) {
    const both_sides done = run_and_verify({line, "", profile("rails-ab"), profile("rails-ba")});
    CHECK(done.client.report["local"]["device"] == "soft1");
    CHECK(done.server.report["local"]["device"] == "soft2");
    CHECK(done.client.err == has("skipped soft0 port 1 with the server's soft1 port 1: no answer"));
    CHECK(done.client.err == has("skipped soft1 port 1 with the server's soft0 port 1: no answer"));
    CHECK(done.client.err.find("soft2 port 1 with the server's soft2") <
          done.client.err.find("soft1 port 1 with the server's soft0"));
    CHECK(done.server.err == has("skipped soft0 port 1 with the client's soft1 port 1: no answer"));
  }
  CHECK(run_and_verify({"ib_send_lat", "", profile("rails-ba")}).client.report["local"]["device"] ==
        "soft1");  // It owns the route.
}

TEST_CASE("with -d, a mismatch of fabrics is named") {
  const both_sides kinds =
      run_pair({"ib_write_bw -d soft0", "-d soft0", profile("rails-ab"), profile("rails-ba")});
  const both_sides fabrics =
      run_pair({"ib_write_bw -d soft2", "-d soft2", profile("rails-ab"), profile("rails-ba")});
  for (const side& end : {kinds.client, kinds.server}) {
    CHECK(end.exit_code == 1);
    CHECK(end.err == has("no network in common: the client has soft0 port 1 (RoCE"));
    CHECK(end.err == has("the server has soft0 port 1 (InfiniBand"));
  }
  for (const side& end : {fabrics.client, fabrics.server}) {
    CHECK(end.exit_code == 1);
    CHECK(end.err == has("the peer never acknowledged"));
    CHECK(end.err == has("on one fabric"));
  }
}

TEST_CASE("a run moves to the device's NUMA node, unless its CPUs were chosen") {
  const command numa = soft("--sysfs device/numa_node=0 --sysfs device/local_cpulist=0");
  const auto allowed_cpus = [](const command& prefix) {
    running_pair pair({"ib_read_lat -D 1", "", prefix, soft()});
    pair.start_client();
    pair.client.value().await_output("#bytes");
    const std::string cpus =
        words(run({"taskset", "-cp", std::to_string(pair.client.value().id())}).out).back();
    return std::pair(cpus, pair.finish().client);
  };
  const auto [cpus, client] = allowed_cpus(numa);
  CHECK(cpus == "0");
  CHECK(client.option("bound_to_numa_node") == true);
  const auto [chosen, confined] = allowed_cpus(command{"taskset", "-c", "1"} + numa);
  CHECK(chosen == "1");
  CHECK(confined.report["local"]["far_from_device"] == true);
}

TEST_CASE("verbench info describes each port, and what it can run") {
  const json found = json::parse(
      run(profile("irdma", "--sysfs device/numa_node=1") + ours("verbench info --json")).out);
  REQUIRE(found["ports"].size() == 2);
  CHECK(found["ports"][0]["warnings"][0]["problem"] == "the port is down");
  const json& live = found["ports"][1];
  CHECK(live["state"] == "ACTIVE");
  CHECK(live["network"] == "iWARP");
  CHECK(live["mtu_bytes"] == 1024);
  CHECK(live["numa_node"] == 1);
  CHECK(live["limits"]["inline_bytes"] == 101);
  CHECK(live["tests"]["ib_send_{lat,bw}"] == json::array({"RC"}));
  CHECK(live["tests"]["ib_atomic_{lat,bw}"].empty());

  const std::string narrow =
      "--sysfs device/current_link_speed=8.0 --sysfs device/current_link_width=4 "
      "--sysfs device/max_link_speed=16.0 --sysfs device/max_link_width=16";
  const finished text =
      run(command{"prlimit", "--memlock=65536"} + profile("bnxt", narrow) + ours("verbench info"));
  for (const char* part :
       {"soft0 port 1: ACTIVE, RoCE", "100 Gb/s", "127.0.0.1, RoCE v2, lo", "8 GT/s x4, 32 Gb/s",
        "ib_send_{lat,bw} over RC, UD", "below the card's 16 GT/s x16; reseat",
        "Memlock limit: 65536 bytes", "ulimit -l"}) {
    CHECK(text.out == has(part));
  }
  CHECK_FALSE(contains(text.out, "GID 2"));
}

TEST_CASE("verbench info --expect-rate exits 3 on a slower port") {
  CHECK(run(ours("verbench info -d soft0 --expect-rate 100")).exit_code == 0);
  const finished slow = run(ours("verbench info -d soft0 --expect-rate 200"));
  CHECK(slow.exit_code == 3);
  CHECK(slow.err == has("soft0 port 1 runs at 100 Gb/s, below the expected 200"));
  CHECK(run(profile("irdma") + ours("verbench info -d soft0 --expect-rate 1")).exit_code == 3);
  CHECK(run(ours("verbench info --expect-rate fast")).exit_code == 2);
}

TEST_CASE("an unknown profile or fault lists the known ones") {
  CHECK(run(profile("mlx9") + command{"true"}).err ==
        has("no profile 'mlx9'; use one of: default, null, costly, mlx5-ib"));
  CHECK(run(soft("--fault gremlins=1") + command{"true"}).err ==
        has("use one of: error-after, loss"));
  CHECK(run(soft("--fault loss=101") + command{"true"}).exit_code == 2);
}

TEST_SUITE_END();
