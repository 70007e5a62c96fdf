// Runs inside tests/lab/vm, on the kernel's Soft-RoCE and SoftiWARP.

#include <csignal>
#include <fstream>
#include <list>

#include <verbench/exchange/tcp.hpp>

#include "interop.hpp"
#include "pair.hpp"
#include "suite/lasting.hpp"

using namespace programs;

namespace {

plan on_rxe(const std::string& line, const std::string& host = "192.0.2.1") {
  return {line, "", {}, {}, host};
}
plan on_siw(const std::string& line) { return {line, "", {}, {}, "198.51.100.1"}; }

/// Soft-RoCE has no XRC. Emulation is slow, so only `with_immediates` takes those lines too.
std::vector<std::string> rxe_lines(bool rdma_cm, bool with_immediates = thorough()) {
  std::vector<std::string> lines = matrix_lines(rdma_cm);
  std::erase_if(lines, [&](const std::string& line) {
    return contains(line, "XRC") || (contains(line, "imm") && !with_immediates);
  });
  return lines;
}

both_sides verify_on(const std::string& device, const plan& what) {
  both_sides done = run_and_verify(what);
  CHECK(done.client.report["local"]["device"] == device);
  CHECK(done.server.report["local"]["device"] == device);
  return done;
}

}  // namespace

TEST_SUITE_BEGIN("lab");

TEST_CASE("mixes, scatter lists and working sets move the right bytes on both devices") {
  // With ibv_wr_*, rdma-core 44's Soft-RoCE gets only lists of equal SGEs right, and no inline one.
  const std::string mix = "verbench mix --op read:64:5,write:2K:2,send:100:3";
  for (const std::string& line :
       {mix + ",write_imm:9,fetch_add:8,compare_swap:8 -d rxe0 --sge 2 -I 128 --regions 3 "
              "--data_validation --use_old_post_send",
        mix + ",write_imm:8,fetch_add:8,compare_swap:8 -d rxe0 --sge 2 -I 0 --data_validation",
        mix + " -d rxe0 --probe read:8 --probe_rate 100 --use_old_post_send",
        mix + " -d siw0 -r 8 --regions 3 --data_validation",
        std::string("ib_write_lat -d rxe0 -q 2 --working_set 64K --sge 2")}) {
    CHECK(loopback(line + " -n 50", {}).rows().at(0)["from_client"]["lost"] == 0);
  }
}

TEST_CASE(
    "verbench serve takes suites and rdma_cm clients on both devices, and keeps no verbs object") {
  const lasting_server roce("--open", {}, "192.0.2.1");
  const lasting_server iwarp("--open", {}, "198.51.100.1");
  const auto objects = [] { return run({"/usr/bin/rdma", "resource", "show"}).out; };
  const auto serve_some = [&] {
    for (const lasting_server* server : {&roce, &iwarp}) {
      for (const char* line : {"ib_send_lat -R -n 20", "ib_read_bw -n 20"})
        CHECK(run(server->client(line)).exit_code == 0);
    }
  };
  serve_some();
  REQUIRE(eventually([&] { return lines(iwarp.running.err()).size() == 2; }));
  const std::string before = objects();
  CHECK(before == has("qp"));

  const suite_on_disk example(contents_of(EXAMPLES_DIR "/after_an_update.toml"));
  const side done =
      example.run("-d rxe0 192.0.2.1 --remote-shell HOST={host} -p " + roce.port(), {});
  INFO(done.out, done.err);
  CHECK(done.report["local"]["rdma_core"].is_string());
  CHECK(done.rows().size() == 10);
  for (const json& row : done.rows()) CHECK(row["result"] == "PASS");
  if (thorough())
    CHECK(process(iwarp.client("verbench suite sanity -d siw0")).wait(300s).exit_code == 0);
  serve_some();
  CHECK(eventually([&] { return objects() == before; }));
}

TEST_CASE("Soft-RoCE: the matrix over tcp, with ibv_wr") {
  for (const std::string& line : rxe_lines(false, true))
    CHECK(verify_on("rxe0", on_rxe(line + " -n 70")).client.option("posting") == "ibv_wr");
}

TEST_CASE("Soft-RoCE: the matrix over tcp, with ibv_post_send") {
  for (const std::string& line : rxe_lines(false)) {
    CHECK(verify_on("rxe0", on_rxe(line + " -n 70 --use_old_post_send")).client.option("posting") ==
          "ibv_post_send");
  }
}

TEST_CASE("Soft-RoCE: the matrix through rdma_cm") {
  for (const std::string& line : rxe_lines(true)) {
    CHECK(verify_on("rxe0", on_rxe(line + " -n 70")).server.report["variant"]["exchange"] ==
          "rdma_cm");
  }
}

TEST_CASE("Soft-RoCE: IPv6, a name, a lower MTU, lists, both directions and a timed run") {
  CHECK(verify_on("rxe0", on_rxe("ib_write_bw -s 8 -n 203 -b -q 3 -l 4", "2001:db8::1"))
            .client.report["local"]["gid"] == "2001:db8::1");
  verify_on("rxe0", on_rxe("ib_send_bw -R -c UD -b -q 2 -n 50", "2001:db8::1"));
  CHECK(verify_on("rxe0", on_rxe("ib_read_bw -R -m 1024 -q 2 -s 5000 -n 50"))
            .client.option("mtu_bytes") == 1024);
  verify_on("rxe0", on_rxe("ib_send_lat -D 1", "localhost"));
  verify_on("rxe0", on_rxe("ib_write_lat -s 1M -n 3"));
}

TEST_CASE("Soft-RoCE: multicast, shared receives, events, a rate limit and the path's flags") {
  for (const char* line :
       {"ib_send_lat -g -n 20",
        "ib_send_bw -s 64 -n 70 -q 3 -b --use-srq --recv_post_list 4 --mr_per_qp",
        "ib_send_lat -n 70 -e -c UD --use-srq", "ib_send_bw -s 64 -n 70 --threads 2 --use-srq",
        "ib_read_bw -s 64 -n 70 -e -z --reversed --rate_limit 1000 --rate_units p",
        "ib_write_bw -s 64 -n 70 -R -T 32 -S 1 -u 16 --retry_count 5 --flow_label 9"}) {
    verify_on("rxe0", on_rxe(line));
  }
  CHECK(verify_on("rxe0", on_rxe("ib_send_lat -n 20 --ipv6")).client.report["local"]["gid"] ==
        "2001:db8::1");
  const json counted =
      verify_on("rxe0", on_rxe("ib_write_bw -s 8 -n 50 -W hw_counters/rcvd_pkts")).client.rows()[0];
  CHECK(counted["counters"]["hw_counters/rcvd_pkts"] >= 100);
}

TEST_CASE(
    "what these devices or this host lack exits 77, and huge pages work once they are there") {
  for (const char* line :
       {"ib_send_bw -c XRC", "ib_send_bw -O", "ib_send_bw --odp", "ib_send_bw --use_hugepages",
        "raw_ethernet_bw", "raw_ethernet_fs_rate", "ib_write_bw -d siw0 --write_with_imm"}) {
    const finished done = run(ours(std::string(line) + " --loopback -n 5"));
    INFO(std::string(line), done.err);
    CHECK(done.exit_code == 77);
  }
  REQUIRE(run({"sh", "-c", "echo 2 >/proc/sys/vm/nr_hugepages"}).exit_code == 0);
  const process holding(ours("ib_send_bw --loopback -n 5 --use_hugepages --wait_destroy 60"));
  holding.await_output("\n 65536");
  CHECK(
      words(run({"grep", "HugetlbPages", "/proc/" + std::to_string(holding.id()) + "/status"}).out)
          .at(1) != "0");
}

TEST_CASE("each GID that the kernel makes is traced to its interface") {
  const json ports = json::parse(run(ours("verbench info --json")).out).at("ports");
  REQUIRE(ports.size() == 2);
  for (const json& port : ports) {
    REQUIRE_FALSE(port["gids"].empty());
    for (const json& entry : port["gids"])
      CHECK(entry["interface"] == (port["device"] == "rxe0" ? "eth0" : "eth1"));
  }
}

TEST_CASE("a link that flapped while the server waited does not end the run") {
  const auto shell = [](const std::string& line) {
    REQUIRE(run({"sh", "-ec", line}).exit_code == 0);
  };
  shell(
      "ip link add eth2 mtu 4200 up type dummy; ip address add 203.0.113.1/24 dev eth2; rdma link "
      "add rxe2 type rxe netdev eth2");
  {
    running_pair pair({"ib_write_bw -d rxe2 -s 64 -D 1", "-d rxe2", {}, {}, "203.0.113.1"});
    shell("ip link set eth2 down; sleep 1; ip link set eth2 up; sleep 1");
    const side server = pair.finish().server;
    INFO(server.err);
    CHECK(server.exit_code == 0);
  }
  shell("rdma link delete rxe2; ip link delete eth2");
}

TEST_CASE("Soft-RoCE: stock perftest, both ways") {
  std::vector<std::string> lines{"ib_send_bw -c UD -n 20 -R -b", "ib_send_lat -c UC -n 20",
                                 "ib_write_bw -s 64 -n 20 -b -q 2 -z", "ib_send_bw -s 64 -D 1"};
  for (const std::string& program : all_programs) {
    const std::string line = program + (contains(program, "atomic") ? "" : " -s 64");
    lines.push_back(line + " -n 20");
    if (!thorough()) continue;
    for (const char* flags : {" -n 20 -R", " -n 20 -z", " -D 1"}) lines.push_back(line + flags);
    if (contains(program, "_bw")) lines.push_back(line + " -n 20 -b -q 2");
    // The guest answers a large read more slowly than the usual 67 ms, and each retry adds to that.
    if (!contains(program, "atomic")) lines.push_back(program + " -a -n 5 -u 20");
  }
  for (std::string& line : lines) line += " -d rxe0";
  check_interop(lines, {{}, "192.0.2.1", 2});
}

TEST_CASE("SoftiWARP: stock perftest, both ways, with -R") {
  std::vector<std::string> lines{"ib_send_bw -s 64 -n 300 -r 30"};
  for (const char* program :
       {"ib_send_lat", "ib_write_lat", "ib_read_lat", "ib_write_bw", "ib_read_bw"})
    lines.push_back(std::string(program) + " -s 64 -n 20");
  for (std::string& line : lines) line += " -d siw0 -R";
  check_interop(lines, {{}, "198.51.100.1", 2});
}

TEST_CASE("SoftiWARP: send, write and read, with no flags to say that it is iWARP") {
  for (const std::string& program : all_programs) {
    if (contains(program, "atomic")) continue;
    CHECK(verify_on("siw0", on_siw(program + " -n 70")).client.option("rdma_cm_queue_pairs") ==
          true);
    CHECK(verify_on("siw0", on_siw(program + " -n 70 -R")).server.report["variant"]["exchange"] ==
          "rdma_cm");
  }
}

TEST_CASE("SoftiWARP: credits keep a shallow receive queue from running dry") {
  CHECK(verify_on("siw0", on_siw("ib_send_bw -s 64 -n 2000 -r 4")).client.option("credits") ==
        true);
  verify_on("siw0", on_siw("ib_send_bw -s 64 -n 500 -r 8 -l 8 -b -q 2"));
  verify_on("siw0", on_siw("ib_write_bw -s 64 -n 500 -b"));
}

TEST_CASE("SoftiWARP: rdma_cm's choice of a port that TCP holds is made again") {
  const std::string range = "/proc/sys/net/ipv4/ip_local_port_range";
  const std::string usual = contents_of(range);
  std::list<verbench::exchange::tcp::listener> holders;
  for (std::uint16_t port = 20000; port < 20400; ++port) {
    if (port % 4 != 0) holders.emplace_back(port);
  }
  std::ofstream(range) << "20000 20399";
  for (int i = 0; i < 3; ++i) {
    const finished done = run(ours("ib_write_bw -d siw0 --loopback -s 8 -n 5 -q 4"));
    INFO(done.err);
    CHECK(done.exit_code == 0);
  }
  std::ofstream(range) << usual;
}

TEST_CASE("SoftiWARP: running out of queue pairs is not taken for having none") {
  // The provider of rdma-core 44 fails near the 72nd.
  const finished done = run(ours("ib_write_bw -d siw0 --loopback -s 8 -n 5 -q 100"));
  INFO(done.err);
  CHECK((done.exit_code == 0 || contains(done.err, "cannot create RC queue pair ")));
}

TEST_CASE("SoftiWARP: atomics exit 77") {
  for (const char* program : {"ib_atomic_lat", "ib_atomic_bw"}) {
    const both_sides done = run_pair(on_siw(program));
    CHECK(done.client.exit_code == 77);
    CHECK(done.server.exit_code == 77);
    CHECK(done.client.err == has("siw0 on the client has no atomic operations"));
  }
}

TEST_CASE("SoftiWARP: ib_send_lat with no flags at all") {
  CHECK(verify_on("siw0", on_siw("ib_send_lat")).client.option("inline_bytes") == 80);
}

TEST_CASE("every byte of every verb is validated on both devices") {
  for (const std::string& program : all_programs) {
    const bool atomic = contains(program, "atomic");
    const std::string line = program + (atomic ? "" : " -s 5000") + " -n 40 --data_validation";
    verify_on("rxe0", on_rxe(line));
    if (!atomic) verify_on("siw0", on_siw(line));
  }
}

TEST_CASE("verbench info and the counters read the real stack") {
  const json found = json::parse(run(ours("verbench info --json")).out);
  const json& rxe = found["ports"][0];
  CHECK(rxe["gids"][1] ==
        json{{"index", 1}, {"gid", "192.0.2.1"}, {"type", "RoCE v2"}, {"interface", "eth0"}});
  CHECK(rxe["tests"]["ib_send_{lat,bw}"] == json::array({"RC", "UC", "UD"}));
  CHECK(found["ports"][1]["rdma_cm_addresses"] == json::array({"198.51.100.1"}));
  CHECK(verify_on("rxe0", on_rxe("ib_write_bw -s 8 -n 50"))
            .client.report["peer"]["counters"]["hw_counters/rcvd_pkts"] >= 100);
}

TEST_CASE("rdma_cm to an address that no RDMA device owns says so") {
  REQUIRE(run(words("ip link add eth2 up type dummy")).exit_code == 0);
  REQUIRE(run(words("ip address add 203.0.113.1/24 dev eth2")).exit_code == 0);
  const finished done = run(ours("ib_send_lat -R 203.0.113.1"));
  CHECK(done.exit_code == 1);
  CHECK(done.err == has("RDMA interface"));
}

TEST_CASE("both ends in one command, on both devices") {
  for (const char* flags : {"", "-R", "-d siw0"}) {
    const finished done = run(ours(std::string("ib_write_lat --loopback -n 50 ") + flags));
    INFO(flags, done.err);
    CHECK(done.exit_code == 0);
    CHECK(table_rows(done.out).size() == 1);
  }
}

TEST_CASE("a dead peer is reported over tcp and rdma_cm, on both devices") {
  for (const plan& what : {on_rxe("ib_write_lat -D 30"), on_rxe("ib_send_bw -D 30 -s 64 -R"),
                           on_siw("ib_read_bw -D 30 -s 64 -R"), on_siw("ib_send_lat -D 30")}) {
    INFO(what.client, " ", what.host);
    running_pair pair(what);
    pair.start_client();
    pair.client.value().await_output("#bytes");
    pair.server.signal(SIGKILL);
    const finished client = pair.client.value().wait(5s);  // Emulation is slow.
    CHECK(client.exit_code == 1);
    CHECK(client.err == has("the server went away"));
  }
}

TEST_CASE("the embedded device works for an ordinary user under Yama") {
  REQUIRE(run({"sh", "-c", "echo 1 >/proc/sys/kernel/yama/ptrace_scope"}).exit_code == 0);
  // That user may not be able to reach the build, so it gets a copy.
  const std::string tools = TOOLS_DIR;
  REQUIRE(run({"install", "-D", tools + "/bench/ib_write_bw", "/run/copy/bench/ib_write_bw"})
              .exit_code == 0);
  REQUIRE(
      run({"install", "-D", "-t", "/run/copy/softnic", tools + "/softnic/libverbench-softnic.so"})
          .exit_code == 0);
  const command as_nobody = words(
      "setpriv --reuid 65534 --regid 65534 --clear-groups /run/copy/bench/ib_write_bw -d soft0 -n "
      "50");
  process server(as_nobody);
  const finished client = run(as_nobody + command{"localhost"});
  INFO(client.err);
  CHECK(client.exit_code == 0);
  CHECK(server.wait().exit_code == 0);

  // Another user's device is out of reach, even for root.
  const process others(as_nobody);
  const finished stranger = run(ours("ib_write_bw -d soft0 -n 50 localhost"));
  CHECK(stranger.exit_code == 1);
  CHECK(stranger.err == has("the peer never acknowledged"));
}

TEST_CASE("Soft-RoCE can register GPU memory by neither method, and the message says why") {
  // The stand-in GPUs, without the embedded device.
  const command with_gpu{"env", "LD_LIBRARY_PATH=" TOOLS_DIR "/softnic/gpu",
                         "VERBENCH_SOFTNIC=gpus=1"};
  const std::string line = "ib_send_bw -d rxe0 --loopback --use_cuda=0";
  const std::string no_dmabuf = "the NIC's driver has no dma-buf support (Operation not supported)";
  check_refused(line + " --use_cuda_dmabuf", no_dmabuf + "; use a NIC", "mlx5", 77, with_gpu);
  check_refused(line, no_dmabuf + ", and peer memory failed", "modprobe nvidia-peermem", 77,
                with_gpu);
}

// Last, because it removes the devices.
TEST_CASE("with no device a benchmark says what to try, and never falls back by itself") {
  for (const char* device : {"rxe0", "siw0"})
    REQUIRE(run({"rdma", "link", "delete", device}).exit_code == 0);
  for (const char* role : {"", "localhost", "--loopback"}) {
    const finished done = run(ours(std::string("ib_send_lat ") + role));
    CHECK(done.exit_code == 1);
    CHECK(done.out.empty());
    CHECK(done.err == has("no RDMA device"));
    CHECK(done.err == has("-d soft0"));
  }
}

TEST_SUITE_END();
