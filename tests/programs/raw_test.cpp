// Raw Ethernet: the frames as tshark decodes them, the rules that steer them, and stock peers.

#include "foreign.hpp"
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
