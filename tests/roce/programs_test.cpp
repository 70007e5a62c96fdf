// The programs on the embedded device's rails. Its faults count one event for each message.

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include "programs/pair.hpp"
#include "programs/trace.hpp"

namespace roce_programs_test {
namespace {

using namespace programs;  // NOLINT(google-build-using-namespace)

command rails(const std::string& flags = "") { return soft("--profile rails8 " + flags); }

const std::string writes = "ib_write_bw -d soft2 -n 20 -s 16K ";

/// Each end is a process of its own, and has only its own faults.
both_sides run_on_rails(const std::string& client, const std::string& client_faults = "",
                        const std::string& server_faults = "", const std::string& server = "") {
  return run_pair({client, "-d soft2 " + server, rails(client_faults), rails(server_faults)});
}

std::vector<std::string> roce_lines(const finished& done) {
  std::vector<std::string> found = lines(done.err);
  std::erase_if(found, [](const std::string& line) { return !contains(line, ": RoCE: "); });
  return found;
}

std::uint64_t messages_of(const side& end) {
  const json& flow = end.rows().at(0).at("from_client");
  return flow.at("sent").get<std::uint64_t>() + flow.at("warmup").get<std::uint64_t>();
}

TEST_CASE("a healthy run says nothing, or one line if it set a class") {
  const both_sides plain = run_on_rails(writes);
  CHECK(roce_lines(plain.client).empty());
  CHECK(plain.client.report["roce"]["local"]["sent_priority"] == 0);
  CHECK(plain.client.report["roce"]["peer"]["paused_network"]["frames"] == 0);
  CHECK(plain.client.report["local"]["dscp"].is_null());

  const both_sides marked = run_on_rails(writes + "--dscp 26");
  for (const side* end : {&marked.client, &marked.server}) {
    CHECK(end->exit_code == 0);
    CHECK(roce_lines(*end) ==
          std::vector<std::string>{"ib_write_bw: RoCE: priority 3 carried the traffic; no pauses "
                                   "at either end; no ECN marks or CNPs at either end"});
    CHECK(end->report["peer"]["traffic_class"] == 104);
    CHECK(end->report["peer"]["dscp"] == 26);
  }
  CHECK(marked.client.report["roce"]["local"] == marked.server.report["roce"]["peer"]);
  CHECK(marked.client.report["roce"]["peer"]["received_priority"] == 3);
}

TEST_CASE("a port without the counters is not called healthy, and InfiniBand has no explanation") {
  const side bare = loopback("ib_write_bw -n 20 --dscp 26", soft("--profile mlx5-roce"));
  CHECK(roce_lines(bare).empty());
  CHECK(bare.report["roce"]["local"]["paused_by_network"].is_null());
  CHECK(bare.report["roce"]["peer"]["cnps_handled"].is_null());
  CHECK(loopback("ib_write_bw -n 20").report["roce"].is_null());
}

TEST_CASE("both sides say which end was paused, and which end paused") {
  const both_sides done =
      run_on_rails(writes + "--dscp 40", "--fault paused=1", "--fault pausing=1");
  for (const side* end : {&done.client, &done.server}) {
    CHECK(end->exit_code == 0);
    CHECK(end->err == has("RoCE: the network paused the client for "));
    CHECK(end->err == has("RoCE: the server paused the network for "));
    CHECK(roce_lines(*end).size() == 3);
    CHECK(!sounds_like_trouble(end->err));
  }
  const json& client = done.client.report["roce"]["local"];
  CHECK(client["paused_by_network"]["frames"] ==
        done.client.report["local"]["counters"]["ethtool/rx_prio5_pause"]);
  CHECK(client["paused_by_network"]["frames"] >= messages_of(done.client));
  CHECK(client["paused_by_network"]["priorities"] == json{5});
  CHECK(client["paused_network"]["frames"] == 0);
}

TEST_CASE("a loopback run has one port, and says each thing once") {
  const side done = loopback(writes, rails("--fault paused=1 --fault ecn-ignored=1"));
  const std::vector<std::string> said = roce_lines(done);
  REQUIRE(said.size() == 3);
  CHECK(said[0] == has("the network paused this host for "));
  CHECK(said[1] == has("congestion control is off on this host: "));
}

TEST_CASE("congestion control reacts or is off") {
  const both_sides handled = run_on_rails(writes, "--fault ecn=1", "--fault ecn=1");
  CHECK(handled.client.err == has("RoCE: congestion control reacted: the server received "));
  CHECK(handled.client.report["roce"]["local"]["cnps_handled"] > 0);
  CHECK(handled.client.report["roce"]["local"]["cnps_ignored"] == 0);
  const both_sides ignored = run_on_rails(writes, "--fault ecn-ignored=1", "--fault ecn-ignored=1");
  CHECK(ignored.server.err == has("RoCE: congestion control is off on the client: "));
  CHECK(!contains(ignored.server.err, "reacted"));
}

TEST_CASE("--dscp reaches both ends' QPs, by hand and through rdma_cm") {
  for (const std::string line : {"ib_read_bw -n 5 --dscp 26", "ib_read_bw -n 5 --dscp 26 -R"}) {
    const traced_pair pair(line, "mlx5-roce");
    CHECK(pair.client.last("modify_qp", "traffic_class") == 104);
    CHECK(pair.server.last("modify_qp", "traffic_class") == 104);
  }
  const traced_pair own("ib_send_lat -c UD -n 5 --dscp 26", "mlx5-roce", "-T 32");
  CHECK(own.client.last("create_ah", "traffic_class") == 104);
  CHECK(own.server.last("create_ah", "traffic_class") == 32);
  CHECK(run_on_rails("ib_read_bw -d soft2 -n 20 --dscp 26", "", "", "--dscp 46").client.err ==
        has("priority 5 carried the traffic"));
}

TEST_CASE("--dscp marks our packets to stock perftest, and says what that needs" *
          doctest::skip(run({"sh", "-c", "command -v ib_write_bw"}).exit_code != 0)) {
  const std::string flags = "ib_write_bw -d soft2 -x 5 -n 20 -F -p " + free_port();
  process stock(rails() + words(flags));
  const finished done = run(rails() + ours(flags + " --dscp 26 127.0.0.1"));
  CHECK(done.exit_code == 0);
  CHECK(done.err == has("stock perftest needs --tclass 104"));
  CHECK(done.err == has("priority 3 carried the traffic; no pauses at the client, and the server"));
  CHECK(stock.wait().exit_code == 0);
}

TEST_CASE("verbench tune takes --dscp" * doctest::skip(!thorough())) {
  const trace seen;
  const finished done = run(seen.prefix("--profile mlx5-roce") +
                            ours("verbench tune --goal latency --budget 5 --dscp 26"));
  CHECK(done.exit_code == 0);
  CHECK(done.out == has("--dscp 26"));
  CHECK(seen.last("modify_qp", "traffic_class") == 104);
}

TEST_CASE("mistakes with the class are named") {
  check_refused("ib_write_bw --dscp 26 --tclass 104", "--dscp cannot go with --tclass", "leave");
  check_refused("ib_write_bw --dscp 0 -T 0", "--dscp cannot go with -T", "leave");
  check_refused("ib_write_bw --dscp 106", "--dscp 106 is out of range", "holds DSCP 26");
  check_refused("verbench suite quick --loopback --dscp 64", "--dscp 64 is out", "0 to 63");
  const std::string err = loopback(writes + "--tclass 26", rails()).err;
  CHECK(err == has("--tclass 26 sets DSCP 6"));
  CHECK(err == has("give --dscp 26 or --tclass 104"));
  CHECK(err == has("priority 0 carried the traffic"));
  CHECK(!contains(loopback(writes + "--tclass 106", rails()).err, "--dscp"));
}

TEST_CASE("-W takes paths, ethtool's names and patterns, in the order given") {
  const both_sides done = run_on_rails(
      writes + "--dscp 26 -W counters/link_downed,tx_prio3_bytes,ethtool/?x_prio3_pause," +
      "tx_prio3_by*,carrier_down_count,counters/link_downed");
  const auto bytes =
      done.client.rows()[0]["counters"]["ethtool/tx_prio3_bytes"].get<std::uint64_t>();
  CHECK(bytes == messages_of(done.client) * 16384);
  CHECK(done.client.out ==
        has("\n\tcounters/link_downed=0\n\tethtool/tx_prio3_bytes=" + std::to_string(bytes) +
            "\n\tethtool/rx_prio3_pause=0\n\tethtool/tx_prio3_pause=0\n"
            "\tnet/carrier_down_count=0\n\tcounters/link_downed=0\n\n---"));
  check_refused(writes + "--loopback -W rx_prio9*", "soft2 port 1 has no counter 'rx_prio9*'",
                "ethtool -S", 77, rails());
}

TEST_CASE("--limit_counter judges the peer's counters too, on either side") {
  const std::string limit = "--limit_counter ?x_prio*_pause=0";
  const both_sides done = run_on_rails(writes + limit, "", "--fault pausing=1");
  CHECK(done.client.exit_code == 3);
  CHECK(done.client.err == has("ethtool/tx_prio0_pause rose by "));
  CHECK(done.client.err == has("on the server's soft2 port 1, above --limit_counter ?x_prio*"));
  CHECK(done.client.report["status"] == "missed_limit");
  CHECK(done.server.exit_code == 0);
  CHECK(run_on_rails(writes, "--fault paused=1", "", limit).server.exit_code == 3);
  CHECK(run_on_rails(writes + limit).client.exit_code == 0);
  check_refused("ib_write_bw -d soft2 --loopback -D 600 --limit_counter rx_puase=0",
                "rx_puase=0 matches no counter of soft2 port 1", "-W", 77, rails());
}

finished run_suite(const std::string& limits, const command& prefix,
                   const std::string& flags = "") {
  const scratch_folder folder;
  std::ofstream(folder / "own.toml") << "[[test]]\nprogram = \"ib_write_bw\"\n"
                                        "options = { iters = 20 }\n"
                                     << limits << '\n';
  return run(prefix + ours("verbench suite --loopback " + flags) + command{folder / "own.toml"});
}

TEST_CASE("a suite limits counters, and fails a limit that it cannot check") {
  const std::string limits = R"(limits.counters = { "rx_prio[1-7]_pause" = { max = 0 } })";
  CHECK(run_suite(limits, rails("--fault paused=1")).exit_code == 0);
  const finished paused = run_suite(limits, rails("--fault paused=1"), "--dscp 26");
  CHECK(paused.exit_code == 3);
  CHECK(paused.out == has("ethtool/rx_prio3_pause rose by "));
  const finished unchecked = run_suite(limits, soft());
  CHECK(unchecked.exit_code == 3);
  CHECK(unchecked.out == has("matches no counter of soft0 port 1"));
}

TEST_CASE("a mistake in a suite's counters exits 2 with its line") {
  for (const auto& [line, cause] : {std::pair{"limits.counters = 0", "must be a table of counters"},
                                    {"limits.counters = {}", "must be a table of counters"},
                                    {"limits.counter.a.max = 0", "counters"},
                                    {"limits.counters.a = 0", "must have a 'max'"},
                                    {"limits.counters.a.min = 1", "must have a 'max'"},
                                    {"limits.counters.a.max = -1", "whole number"},
                                    {"limits.counters.a.max = 0.5", "whole number"},
                                    {"limits.counters.'a,b'.max = 0", "is not one counter's"}}) {
    const finished done = run_suite(line, {});
    CHECK(done.exit_code == 2);
    CHECK(done.err == has("own.toml:4:"));
    CHECK(done.err == has(cause));
  }
}

}  // namespace
}  // namespace roce_programs_test
