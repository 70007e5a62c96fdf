// Raw Ethernet: the frames as tshark decodes them, the rules that steer them, and stock peers.

#include <csignal>
#include <regex>
#include <set>
#include <thread>

#include "foreign.hpp"
#include "suite/lasting.hpp"
#include "trace.hpp"

using namespace programs;

namespace {

const std::string server_macs = " --server -B 02:00:00:00:00:0b -E 02:00:00:00:00:0a ";
const std::string client_macs = " --client -B 02:00:00:00:00:0a -E 02:00:00:00:00:0b ";
const std::string over_udp = "-j 192.0.2.1 -J 192.0.2.2 -k 41000 -K 42000 ";

std::string as_server(const std::string& program, const std::string& flags) {
  return program + server_macs + flags;
}
std::string as_client(const std::string& program, const std::string& flags) {
  return program + client_macs + flags;
}

command ethernet(const std::string& flags = "") { return soft("--profile mlx5-roce " + flags); }

/// Frames that come before the server's rule are lost, so the client waits for that.
outputs run_raw(const command& server_line, const command& client_line,
                const trace& server_saw = {}, const std::string& client_device = "") {
  process server(server_saw.prefix("--profile mlx5-roce") + server_line);
  REQUIRE(eventually([&] { return contains(server.out(), "#bytes"); }));
  const finished client = run(ethernet(client_device) + client_line);
  const finished served = server.wait(20s);
  INFO(client.out, client.err, served.out, served.err);
  CHECK(client.exit_code == 0);
  CHECK(served.exit_code == 0);
  CHECK_FALSE(contains(client.err + served.err, "softnic: rule"));
  return {client.out, served.out};
}

outputs run_ours(const std::string& program, const std::string& flags, const trace& server_saw = {},
                 const std::string& client_device = "") {
  return run_raw(ours(as_server(program, flags)), ours(as_client(program, flags)), server_saw,
                 client_device);
}

std::string count_in(const std::string& out) {
  return table_rows(out).at(0).at(contains(out, "#sl") ? 2 : 1);
}

/// Sends frames to a server that must count them all, and adds them to a capture.
void capture(const std::string& file, const std::string& flags, int frames) {
  const std::string count = std::to_string(frames);
  INFO(flags);
  CHECK(count_in(
            run_ours("raw_ethernet_bw", flags + " -n " + count, {}, "--capture " + file).server) ==
        count);
}

/// One line for each frame, with the fields that it has. A checksum status of 1 is good.
std::vector<std::string> decode(const std::string& file) {
  command tshark = words(
      "tshark -n -o ip.check_checksum:TRUE -o udp.check_checksum:TRUE "
      "-o tcp.check_checksum:TRUE -T fields -r " +
      file);
  for (const std::string& field : words("frame.len eth.src eth.dst eth.type vlan.priority vlan.id "
                                        "ip.src ip.dst ip.len ip.ttl ip.dsfield "
                                        "ip.checksum.status ipv6.src ipv6.dst ipv6.plen ipv6.hlim "
                                        "ipv6.tclass ipv6.flow udp.srcport udp.dstport "
                                        "udp.length udp.checksum.status tcp.srcport tcp.dstport "
                                        "tcp.len tcp.checksum.status _ws.malformed")) {
    tshark = tshark + command{"-e", field};
  }
  std::vector<std::string> frames;
  for (const std::string& line : lines(run(tshark).out)) {
    frames.emplace_back();
    for (const std::string& word : words(line)) frames.back() += word + ' ';
  }
  return frames;
}

}  // namespace

TEST_SUITE_BEGIN("raw");

TEST_CASE("tshark reads every header as it was asked for, with good checksums") {
  const scratch_folder folder;
  const std::string ipv6 = "-j 2001:db8::1 -J 2001:db8::2 -k 41000 -K 42000 --raw_ipv6 ";
  const std::vector<std::pair<std::string, int>> runs{
      {"--ethertype 0x88b5 -s 10", 1},
      {over_udp + "-L 9 -T 184", 1},
      {over_udp + "--tcp -s 101 --vlan_en", 1},
      {ipv6 + "-s 9000 -m 9600 --tclass 4 --flow_label 0x12345 -S 5", 1},
      {ipv6 + "--tcp", 1},
      {over_udp + "-s 64 --flows 2 --flows_burst 2 --vlan_pcp 8", 5}};
  command merge{"mergecap", "-a", "-w", folder / "all"};
  for (const auto& [flags, frames] : runs) {
    merge.push_back(folder / std::to_string(merge.size()));
    capture(merge.back(), flags, frames);
  }
  REQUIRE(run(merge).exit_code == 0);

  const std::string macs = " 02:00:00:00:00:0a 02:00:00:00:00:0b ";
  const auto small = [&](int priority, int flow) {
    return "60" + macs + "0x8100 " + std::to_string(priority) +
           " 1 192.0.2.1 192.0.2.2 42 64 0x00 1 " + std::to_string(41000 + flow) + ' ' +
           std::to_string(42000 + flow) + " 22 1 ";
  };
  const std::vector<std::string> expected{
      "60" + macs + "0x88b5 ",
      "1514" + macs + "0x0800 192.0.2.1 192.0.2.2 1500 9 0xb8 1 41000 42000 1480 1 ",
      "97" + macs + "0x8100 1 1 192.0.2.1 192.0.2.2 79 64 0x00 1 41000 42000 39 1 ",
      "8996" + macs +
          "0x8100 5 1 2001:db8::1 2001:db8::2 8938 64 0x00000004 0x012345 41000 42000 8938 1 ",
      "1514" + macs +
          "0x86dd 2001:db8::1 2001:db8::2 1460 64 0x00000000 0x000000 41000 42000 1440 1 ",
      small(0, 0),
      small(1, 0),
      small(2, 1),
      small(3, 1),
      small(4, 0)};
  const std::vector<std::string> found = decode(folder / "all");
  REQUIRE(found.size() == expected.size());
  for (std::size_t i = 0; i < found.size(); ++i) CHECK(found[i] == expected[i]);
}

TEST_CASE("QA's lines pass with -d soft0 alone") {
  for (const std::string program : {"raw_ethernet_bw", "raw_ethernet_lat"}) {
    const std::string flags = "-d soft0 -i 1 -F " + over_udp;
    process server(ours(as_server(program, flags)));
    server.await_output("#bytes");
    const finished client = run(ours(as_client(program, flags)));
    const finished served = server.wait();
    CHECK(client.exit_code == 0);
    CHECK(served.exit_code == 0);
    CHECK(count_in(client.out) == "1000");
    CHECK_FALSE(sounds_like_trouble(client.out + client.err + served.out + served.err));
    CHECK(table_rows(loopback(program + " -d soft0 -n 50", {}).out).size() == 1);
  }
}

TEST_CASE("a rule takes only its own frames, in either style of address, unless it takes all") {
  const trace addressed;
  const std::string own_view =
      "--local_mac 02:00:00:00:00:0b --local_ip 192.0.2.2 --remote_ip 192.0.2.1 --local_port 42000 "
      "--remote_port 41000";
  process server(addressed.prefix("--profile mlx5-roce") +
                 ours("raw_ethernet_bw --server -n 30 " + own_view));
  server.await_output("#bytes");
  CHECK(run(ethernet() + ours("raw_ethernet_bw" + client_macs + over_udp + "-K 42001 -n 20"))
            .exit_code == 0);
  CHECK(run(ethernet() + ours("raw_ethernet_bw" + client_macs + over_udp + "-n 20")).exit_code ==
        0);
  const finished served = server.wait();
  CHECK(count_in(served.out) == "20");
  CHECK(served.err == has("10 of the client's 30 messages were lost"));
  CHECK(addressed.all("create_flow", "specs") == words("eth,ipv4,udp"));

  for (const auto& [flag, type] :
       {std::pair{"--promiscuous", "all_default"}, {"--sniffer", "sniffer"}}) {
    const trace seen;
    const outputs done =
        run_raw(ours("raw_ethernet_bw --server -B 02:00:00:00:00:0c -n 20 " + std::string(flag)),
                ours("raw_ethernet_bw -n 20" + client_macs), seen);
    CHECK(count_in(done.server) == "20");
    CHECK(seen.all("create_flow", "type") == words(type));
  }
}

TEST_CASE("--raw_mcast needs no MAC address for the group") {
  const scratch_folder folder;
  const std::string flags = " -B 02:00:00:00:00:0a -j 192.0.2.1 -J 239.129.2.3 --raw_mcast -n 1";
  run_raw(ours("raw_ethernet_bw --server" + flags), ours("raw_ethernet_bw --client" + flags), {},
          "--capture " + folder / "sent");
  CHECK(decode(folder / "sent").at(0) == has("01:00:5e:01:02:03"));
}

TEST_CASE("-b goes both ways, and --mac_fwd sends every frame back") {
  const trace both;
  run_ours("raw_ethernet_bw", "-b -n 100 -q 2 --flows 2 " + over_udp, both);
  CHECK(both.sum("qp_totals", "send") == 200);
  const trace forwarder;
  const outputs done =
      run_raw(ours("raw_ethernet_bw -v -n 300 -t 4" + server_macs),
              ours("raw_ethernet_bw -b -n 300 --report-both" + client_macs), forwarder);
  CHECK(forwarder.sum("qp_totals", "bytes") == 300 * 1514);
  CHECK(done.server == has("forwarding"));
  CHECK(table_rows(done.client).at(2).at(1) != "0");
}

TEST_CASE("a timed run ends on both sides, and packet pacing is asked of the device") {
  CHECK(std::stoi(count_in(run_ours("raw_ethernet_lat", "-D 1").server)) > 0);
  const trace seen;
  const finished done = run(seen.prefix("--profile mlx5-roce") +
                            ours("raw_ethernet_bw -n 5 -s 1000 --rate_limit 2 --rate_limit_type PP "
                                 "--burst_size 3 --typical_pkt_size 900" +
                                 client_macs));
  CHECK(done.exit_code == 0);
  CHECK(seen.last("rate_limit", "kbps") == 2'000'000);
  CHECK(seen.last("rate_limit", "burst") == 3000);
  CHECK(seen.last("rate_limit", "packet_size") == 900);
}

// In the suite that the sanitizers leave out, since they would judge perftest too.
TEST_CASE("stock perftest takes our frames, and we take its" * doctest::test_suite("stock")) {
  for (const std::string program : {"raw_ethernet_bw", "raw_ethernet_lat"}) {
    const std::string flags = "-F -n 100 " + over_udp;
    const command unbuffered{"stdbuf", "-oL"};
    const outputs to_stock =
        run_raw(unbuffered + stock(as_server(program, flags)), ours(as_client(program, flags)));
    CHECK(count_in(to_stock.server) == "100");
    CHECK(count_in(
              run_raw(ours(as_server(program, flags)), stock(as_client(program, flags))).server) ==
          "100");
  }
}

TEST_CASE("a burst test replies to every Nth frame, whatever the lists and depths") {
  for (const auto& [flags, replies] :
       {std::pair{"-n 1000", 1000U},
        {"-n 105 --reply_every 10 --burst_size 7", 10U},
        {"-n 103 --reply_every 3 -l 8 -r 16 --recv_post_list 4", 34U},
        {"-n 90 -t 4 -Q 3 -r 2 --burst_size 64", 90U},
        {"-n 64 --reply_every 64 --rate_limit 1", 1U}}) {
    INFO(std::string(flags));
    const trace server;
    const trace client;
    process serving(server.prefix() + ours(as_server("raw_ethernet_burst_lat", flags)));
    serving.await_output("#bytes");
    const finished done =
        run(client.prefix() + ours(as_client("raw_ethernet_burst_lat --json -", flags)));
    const finished served = serving.wait();
    INFO(done.err, served.err);
    REQUIRE(done.exit_code == 0);
    CHECK(served.exit_code == 0);
    CHECK(table_rows(served.out).empty());
    CHECK_FALSE(contains(done.err + served.err, "softnic: rule"));
    const json row = json::parse(done.out)["rows"][0];
    CHECK(row["iterations"] == std::stoi(words(flags).at(1)));
    CHECK(row["iterations"] == client.sum("qp_totals", "send"));
    CHECK(row["latency"]["samples"] == replies);
    CHECK(server.sum("qp_totals", "send") == replies);
  }
}

// The server takes 20 ms for each reply. So the Kth reply to a burst comes after K times that, and
// a sample is half of it. A busy host only adds time, so the quickest of several bursts counts.
TEST_CASE("each reply to a burst is timed from its own frame") {
  const std::string flags = "-n 36 --burst_size 6 --reply_every 2 -U --json -";
  process server(soft("--fault delay=20000") + ours(as_server("raw_ethernet_burst_lat", flags)));
  REQUIRE(eventually([&] { return contains(server.err(), "#bytes"); }));
  const finished done = run(soft() + ours(as_client("raw_ethernet_burst_lat", flags)));
  REQUIRE(done.exit_code == 0);
  const json latency = json::parse(done.out)["rows"][0]["latency"];
  CHECK(latency["quantity"] == "half_round_trip");
  REQUIRE(latency["samples_us"].size() == 18);
  for (std::size_t reply = 0; reply < 3; ++reply) {
    double least_us = 1e9;
    for (std::size_t at = reply; at < 18; at += 3)
      least_us = std::min(least_us, latency["samples_us"][at].get<double>());
    const double expected_us = 10'000.0 * static_cast<double>(reply + 1);
    CHECK(least_us > expected_us - 4000);
    CHECK(least_us < expected_us + 9000);
  }
}

TEST_CASE("--rate_limit spaces the bursts, and counts frames, not replies") {
  const side done = loopback(
      "raw_ethernet_burst_lat -n 200 --burst_size 20 --reply_every 4 --rate_limit 500 --rate_units "
      "p");
  const auto replies_per_s = done.rows()[0]["latency"]["round_trips_per_s"].get<double>();
  CHECK(replies_per_s <= 125.1);
  CHECK(replies_per_s > 40);
  CHECK(done.option("burst_size") == 20);
}

TEST_CASE("a burst test that loses a frame, or gets too many replies, gives no latency") {
  const auto fails = [](const std::string& server_flags, const std::string& client_flags,
                        const std::string& client_device) {
    const std::string program = "raw_ethernet_burst_lat --timeout 1";
    process server(soft() + ours(as_server(program, server_flags)));
    server.await_output("#bytes");
    const finished client = run(soft(client_device) + ours(as_client(program, client_flags)));
    CHECK(client.exit_code == 1);
    CHECK(table_rows(client.out).empty());
    return outputs{client.err, server.wait().err};
  };
  // Had the 99 frames that call for no reply been sent, they would have made up for the loss.
  const std::string flags = "-n 299 --reply_every 100 --burst_size 299";
  const outputs lossy = fails(flags, flags, "--fault loss=10");
  CHECK(lossy.client == has("only 1 of 2 replies arrived"));
  CHECK(lossy.server == has("of 299 frames arrived"));
  CHECK(fails("-n 20", "-n 20 --reply_every 10", "").client == has("more frames arrived"));
}

TEST_CASE("each flow steering rule differs from the others, and is timed") {
  for (const auto& [flags, specs] : {std::pair<std::string, std::string>{"", "eth"},
                                     {"-j ::1 -J ::ff", "eth,ipv6"},
                                     {over_udp + "-K 65530 --tcp", "eth,ipv4,tcp"}}) {
    const trace seen;
    const side done =
        loopback("raw_ethernet_fs_rate -n 30 " + flags, seen.prefix("--fault flow-delay=2000"));
    const std::vector<std::string> hashes = seen.all("flow_match", "hash");
    CHECK(std::set(hashes.begin(), hashes.end()).size() == 30);
    CHECK(seen.all("create_flow", "specs") == std::vector(30, specs));
    CHECK(seen.sum("qp_totals", "send") == 0);
    const json& time = done.rows()[0]["latency"];
    CHECK(time["quantity"] == "flow_rule_creation");
    CHECK(time["samples"] == 30);
    CHECK(time["min_us"] >= 1990);
    CHECK(time["min_us"] < 3000);
    CHECK(time["round_trips_per_s"].get<double>() * time["mean_us"].get<double>() ==
          doctest::Approx(1e6));
  }
  const trace timed;
  const side done = loopback("raw_ethernet_fs_rate -D 1", timed.prefix("--fault flow-delay=20000"));
  CHECK(done.rows()[0]["iterations"] == timed.all("create_flow", "specs").size());
  CHECK(done.rows()[0]["iterations"] <= 50);
}

TEST_CASE("a device with too few flow steering rules fails, and one with none is skipped") {
  const finished full = run(soft("--fault max-flow-rules=7") + ours("raw_ethernet_fs_rate"));
  CHECK(full.exit_code == 1);
  CHECK(full.err == has("took 7 flow steering rules"));
  for (const std::string program : {"raw_ethernet_fs_rate", "raw_ethernet_burst_lat"}) {
    for (const char* device : {"--fault max-flow-rules=0", "--profile qedr"}) {
      const finished done = run(soft(device) + ours(program + " --loopback --json -"));
      CHECK(done.exit_code == 77);
      const json variant = json::parse(done.out)["variant"];
      CHECK(variant["connection"] == "RawEth");
      CHECK(variant["mode"] == (contains(program, "burst") ? "bursts" : "flow_rules"));
    }
  }
  process endless(soft() + ours("raw_ethernet_fs_rate -D 1000"));
  endless.await_output("#flows");
  endless.signal(SIGINT);
  CHECK(endless.wait().err == has("interrupted"));
}

TEST_CASE("flags that bursts and flow steering rules have no use for get a notice") {
  CHECK(loopback("raw_ethernet_burst_lat -n 5 -D 100").err == has("-D (--duration) has no effect"));
  const side paced = loopback("raw_ethernet_burst_lat -n 5 --rate_limit 10 --rate_limit_type HW");
  CHECK(paced.err == has("--rate_limit_type has no effect"));
  CHECK(paced.option("paced") == true);
  CHECK(loopback("raw_ethernet_burst_lat -n 16 --burst_size 3 -l 8").err == has("8 at a time"));
  const side plain = loopback("raw_ethernet_lat -n 5 --reply_every 5");
  CHECK(plain.err == has("applies only to raw_ethernet_burst_lat"));
  CHECK(plain.rows()[0]["latency"]["samples"] == 5);
  const std::string notices = loopback("raw_ethernet_fs_rate -n 5 -s 100 -r 8 -b node2").err;
  for (const char* named : {"--size", "--rx-depth", "--bidirectional", "'node2' has no effect"})
    CHECK(notices == has(named));
  check_refused("raw_ethernet_fs_rate -s 100 --strict", "-s", "but raw_ethernet_fs_rate");
  check_refused("raw_ethernet_fs_rate -n 16777217", "-n", "16777216");
  check_refused("raw_ethernet_burst_lat --loopback -n 5 --reply_every 6", "no reply", "raise -n");
  check_refused("raw_ethernet_burst_lat --loopback --reply_every 0", "--reply_every 0", "1 to");
}

TEST_CASE("bursts run against verbench serve, and report tells the three latency tests apart") {
  const lasting_server server;
  const scratch_folder folder;
  const std::string bursts = "raw_ethernet_burst_lat -n 50 --reply_every 4 --repeat 2 --json ";
  REQUIRE(run(server.client(bursts + folder / "bursts")).exit_code == 0);
  const json row = read_json(folder / "bursts")["rows"].at(1);
  CHECK(row["from_client"]["delivered"] == 50);
  CHECK(row["from_server"]["delivered"] == 12);
  REQUIRE(
      run(server.client("raw_ethernet_fs_rate --strict --json " + folder / "rules")).exit_code ==
      0);
  CHECK(run(ours("verbench report --csv " + folder / "bursts")).out ==
        has("raw_ethernet_burst_lat"));
  CHECK(run(ours("verbench report --csv " + folder / "rules")).out == has("raw_ethernet_fs_rate"));
}

TEST_CASE("stock perftest answers our bursts, we answer its, and both print the same tables" *
          doctest::test_suite("stock")) {
  const auto table_of = [](const std::string& out, const std::string& heading) {
    std::string table = out.substr(out.rfind(heading));
    table = std::regex_replace(table, std::regex("\x1b[^\n]*\n"), "");  // Stock's warning.
    return std::regex_replace(table, std::regex("[0-9]+\\.[0-9]{2} *|-?nan *"), "#");
  };
  const std::string program = "raw_ethernet_burst_lat";
  const std::string flags = "-F -n 100 --reply_every 10 --rate_limit 2.5 -Q 1 " + over_udp;
  process stock_server(ethernet() + command{"stdbuf", "-oL"} + stock(as_server(program, flags)));
  REQUIRE(eventually([&] { return contains(stock_server.err(), "SW rate limit"); }));
  // It says nothing when it has posted its receives, and spins from then on.
  std::this_thread::sleep_for(300ms);
  const finished to_stock = run(ethernet() + ours(as_client(program, flags)));
  REQUIRE(to_stock.exit_code == 0);
  const finished stock_served = stock_server.wait();
  CHECK(stock_served.exit_code == 0);
  const outputs from_stock =
      run_raw(ours(as_server(program, flags)), stock(as_client(program, flags)));
  CHECK(table_of(to_stock.out, " #bytes") == table_of(from_stock.client, " #bytes"));
  CHECK(table_of(from_stock.server, " #bytes") == table_of(stock_served.out, " #bytes"));

  const std::string rules = as_server("raw_ethernet_fs_rate", "-F -n 20");
  const std::string stock_rules = run(ethernet() + stock(rules)).out;
  const std::string own_rules = run(ethernet() + ours(rules)).out;
  CHECK(table_of(own_rules, " #flows") == table_of(stock_rules, " #flows"));

  const scratch_folder folder;
  // These stock programs choose cycles or usec at random, and only their samples say which. report
  // must refuse cycles, so our table, which has the same layout, then stands in for theirs.
  const auto in_usec = [&](const std::string& theirs, const std::string& own) {
    if (contains(theirs, "#, cycles")) {
      write_file(folder / "cycles", theirs);
      CHECK(run(ours("verbench report --csv " + folder / "cycles")).err == has("is in cycles"));
    }
    return contains(theirs, "#, usec") ? theirs : own;
  };
  write_file(folder / "log", stock_served.out + in_usec(from_stock.client, to_stock.out) +
                                 in_usec(stock_rules, own_rules));
  const finished report = run(ours("verbench report --csv " + folder / "log"));
  INFO(report.out, report.err);
  REQUIRE(lines(report.out).size() == 3);
  CHECK(lines(report.out)[1] == has("raw_ethernet_burst_lat"));
  CHECK(lines(report.out)[2] == has("raw_ethernet_fs_rate"));
  CHECK_FALSE(contains(report.out, "FAIL"));
}

TEST_CASE("what is missing or impossible is named") {
  check_refused("raw_ethernet_bw", "needs a role", "--server");
  check_refused("raw_ethernet_bw --server --client", "only one", "--server and --client");
  check_refused("raw_ethernet_bw --server", "MAC address is missing", "-B");
  check_refused("raw_ethernet_bw --client -B 02:00:00:00:00:0a", "MAC address is missing", "-E");
  check_refused("raw_ethernet_bw --client -B 02:00:00", "-B '02:00:00'", "XX:XX");
  for (const auto& [flags, named] : {std::pair{"-k 1 -K 2", "-j and -J"},
                                     {"-j ::1 -J 192.0.2.1", "IPv6"},
                                     {"--tcp --strict", "-k and -K"},
                                     {"-a", "ib_*"},
                                     {"-R --strict", "ib_*"},
                                     {"node2", "no use for the host"},
                                     {"-j ::1 --remote_ip ::2", "--remote_ip"},
                                     {"--vlan_pcp 9", "0 to 8"}}) {
    check_refused(as_client("raw_ethernet_bw", flags), named, "");
  }
  check_refused("raw_ethernet_bw" + client_macs, "no RawEth", "-d", 77, soft("--profile qedr"));
  check_refused("raw_ethernet_bw" + client_macs, "may not create", "CAP_NET_RAW", 77,
                ethernet("--fault no-raw-privilege=1"));
  CHECK(run(soft("--profile mlx4") + ours("raw_ethernet_bw" + client_macs)).exit_code == 77);
  CHECK(run(ethernet() + ours("raw_ethernet_lat --timeout 1" + client_macs)).err ==
        has("start the server first"));
}

TEST_SUITE_END();
