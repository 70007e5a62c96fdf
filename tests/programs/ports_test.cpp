// Which port a run takes, and what it reports of that port.

#include <thread>

#include "foreign.hpp"
#include "pair.hpp"
#include "trace.hpp"

namespace ports_test {
namespace {

using namespace programs;  // NOLINT(google-build-using-namespace)

/// The interface of every RoCE port is lo. In the rails profiles it carries the control connection.
command with_ethernet_of(int gbps, const std::string& profile, const std::string& more = "") {
  return soft("--profile " + profile +
              " --sysfs /sys/class/net/lo/speed=" + std::to_string(gbps * 1000) + ' ' + more);
}

/// Two members of 100 Gb/s. A fixture cannot hold a space, so a tab separates their names.
command on_a_bond() {
  command prefix = with_ethernet_of(
      200, "mlx5-roce",
      "--sysfs /sys/class/net/a/speed=100000 --sysfs /sys/class/net/b/speed=100000");
  prefix.insert(prefix.end() - 1, {"--sysfs", "/sys/class/net/lo/bonding/slaves=a\tb"});
  return prefix;
}

/// The line rate that a run's share is of.
double divisor_of(const side& end) {
  const json& figures = end.rows().at(0).at("bandwidth");
  return figures.at("bytes_per_s").get<double>() * 8 / 1e9 /
         figures.at("share_of_line_rate").get<double>();
}

}  // namespace

TEST_SUITE_BEGIN("ports");

TEST_CASE("without -d the fabric is measured, though a slower NIC has the server's address") {
  const command host = with_ethernet_of(25, "rails-ab");
  const both_sides done = run_and_verify({"ib_write_bw -n 50", "", host});
  for (const side& end : {done.client, done.server}) {
    CHECK(end.report["local"]["device"] == "soft1");
    CHECK_FALSE(contains(end.err, "faster"));
    CHECK_FALSE(contains(end.err, "skipped"));
  }
  CHECK(loopback("ib_write_bw -n 50", host).report["local"]["device"] == "soft1");
}

TEST_CASE("a faster port that was passed over is named") {
  const command slow_ethernet = with_ethernet_of(25, "rails-ab");
  const std::string notice =
      "uses soft0 port 1 (25 Gb/s), and not the faster soft1 port 1 (100 Gb/s); -d and -i";
  SUBCASE("the peer offers only the slow one") {
    const both_sides done = run_and_verify({"ib_write_bw -n 50", "-d soft0", slow_ethernet});
    CHECK(done.client.err == has(notice));
    CHECK_FALSE(contains(done.server.err, "faster"));
  }
  SUBCASE("-R goes to the port that has the address") {
    CHECK(run_and_verify({"ib_write_bw -n 50 -R", "", slow_ethernet}).client.err == has(notice));
  }
  SUBCASE("the fast one does not answer") {
    const both_sides done =
        run_and_verify({"ib_write_bw -n 50", "", with_ethernet_of(400, "rails-ab"),
                        with_ethernet_of(400, "rails-ba")});
    CHECK(done.client.err ==
          has("uses soft1 port 1 (100 Gb/s), and not the faster soft0 port 1 (400 Gb/s)"));
    CHECK(done.server.err ==
          has("uses soft2 port 1 (100 Gb/s), and not the faster soft1 port 1 (400 Gb/s)"));
  }
  SUBCASE("stock perftest takes its first device, so we take ours") {
    const std::string line = "ib_write_bw -n 50 -F -p " + free_port();
    const process server(slow_ethernet + stock(line));
    const finished client = run(slow_ethernet + ours(line + " 127.0.0.1"));
    CHECK(client.exit_code == 0);
    CHECK(client.err == has(notice));
  }
}

TEST_CASE("an Ethernet port has its interface's speed, and an InfiniBand port the rate in sysfs") {
  const command half_speed = with_ethernet_of(50, "bnxt");  // Its verbs say 100.
  CHECK(divisor_of(loopback("ib_write_bw -n 50", half_speed)) == doctest::Approx(50));
  const finished slow = run(half_speed + ours("verbench info --expect-rate 100"));
  CHECK(slow.exit_code == 3);
  CHECK(slow.err == has("soft0 port 1 runs at 50 Gb/s"));

  const command xdr = soft("--profile mlx5-ib --sysfs ports/1/rate=800");
  CHECK(divisor_of(loopback("ib_write_bw -n 50", xdr)) == doctest::Approx(800));
  CHECK(run(xdr + ours("verbench info --expect-rate 800")).exit_code == 0);
}

TEST_CASE("a QP is measured against one member of a bond, and the port against all of them") {
  const side one = run_and_verify({"ib_write_bw -n 50", "", on_a_bond()}).client;
  CHECK(divisor_of(one) == doctest::Approx(100));
  CHECK(one.report["peer"]["line_rate_gbps"] == 200);
  CHECK(one.report["peer"]["bond_member_gbps"] == 100);
  CHECK(divisor_of(loopback("ib_write_bw -n 50 -q 4", on_a_bond())) == doctest::Approx(200));
  const finished info = run(on_a_bond() + ours("verbench info --expect-rate 200"));
  CHECK(info.exit_code == 0);
  CHECK(info.out == has("2 x 100 Gb/s"));
}

TEST_CASE("a slow PCIe link above the device is named") {
  const command behind_a_switch = soft(
      "--sysfs ports/1/rate=400 --sysfs device/uevent=x "
      "--sysfs device/current_link_speed=32.0 --sysfs device/current_link_width=16 "
      "--sysfs device/max_link_speed=32.0 --sysfs device/max_link_width=16 "
      "--sysfs device/../uevent=PCI_SLOT_NAME=0000:17:00.0 "
      "--sysfs device/../current_link_speed=16.0 --sysfs device/../current_link_width=8");
  const command healthy = soft("--sysfs ports/1/rate=400 --sysfs device/uevent=x");
  const side client =
      run_and_verify({"ib_write_bw -n 50 -s 4K", "", healthy, behind_a_switch}).client;
  CHECK(
      client.err ==
      has("the PCIe link of bridge 0000:17:00.0, above the server's soft0, carries only 126 Gb/s"));
  CHECK(client.report["peer"]["pcie_bridge"] == "0000:17:00.0");
  const std::string info = run(behind_a_switch + ours("verbench info")).out;
  CHECK(info == has("16 GT/s x8, 126 Gb/s, at bridge 0000:17:00.0"));
  CHECK(info == has("the PCIe link of bridge 0000:17:00.0 runs below the card's 32 GT/s x16"));
}

TEST_CASE("counters are read after the kernel's cache of them has expired") {
  const std::string timeouts = "hw_counters/local_ack_timeout_err";
  const std::string cached = "--profile mlx5-ib --sysfs ports/1/hw_counters/lifespan=";
  const side lossy =
      run_and_verify({"ib_write_bw -n 50 -s 8 -u 8 -W " + timeouts, "",
                      soft(cached + "300 --fault loss=5"), soft("--profile mlx5-ib")})
          .client;
  CHECK(lossy.rows()[0]["counters"][timeouts] > 0);
  CHECK(lossy.rows()[0]["counters"][timeouts] == lossy.report["local"]["counters"][timeouts]);

  const side dead = run_pair({"ib_write_bw -u 1", "", soft(cached + "80 --fault loss=100"),
                              soft("--profile mlx5-ib")})
                        .client;
  CHECK(dead.err == has(timeouts + " +8"));
}

TEST_CASE("a link that flapped while a side waited for its peer does not end the run") {
  running_pair waiting_server(
      {"ib_write_bw -D 1 -s 8 --rate_limit 0.001", "", soft(), soft("--fault flap=1")});
  const std::string port = " -p " + free_port();
  process waiting_client(soft("--fault flap=1") +
                         ours("ib_write_bw -D 1 -s 8 --rate_limit 0.001 127.0.0.1" + port));
  std::this_thread::sleep_for(2s);
  const process late_server(soft() + ours("ib_write_bw" + port));
  for (const finished& waited : {finished(waiting_server.finish().server), waiting_client.wait()}) {
    INFO(waited.err);
    CHECK(waited.exit_code == 0);
  }
}

TEST_CASE("a GID of another network namespace is used only if -x names it") {
  const command container = soft("--profile mlx5-roce --fault foreign-gids=1");
  CHECK(loopback("ib_send_lat -n 5", container).report["local"]["gid"] == "127.0.0.1");
  CHECK(loopback("ib_send_lat -n 5 -x 3", container).report["local"]["gid"] == "127.0.0.99");
  CHECK(run(container + ours("verbench info")).out == has("127.0.0.99, RoCE v2\n"));
}

TEST_CASE("a largest message of 0 is unknown, and any other is a limit") {
  CHECK(run_and_verify({"ib_write_bw -n 5", "", soft("--fault max-msg-sz=0")})
            .client.rows()[0]["size_bytes"] == 65536);
  CHECK(loopback("ib_write_bw -n 5", soft("--fault max-msg-sz=8192")).rows()[0]["size_bytes"] ==
        8192);
}

TEST_CASE("a long latency test that is confined to one CPU says who shares it" *
          doctest::skip(std::thread::hardware_concurrency() < 2)) {
  const command confined = command{"taskset", "-c", "0"} + soft();
  const std::string notice = "only one CPU";
  CHECK(loopback("ib_read_lat -n 10000", confined).err == has(notice));
  CHECK_FALSE(contains(loopback("ib_read_lat -n 100", confined).err, notice));
  CHECK_FALSE(contains(loopback("ib_read_bw -n 10000 -s 8", confined).err, notice));
  CHECK_FALSE(contains(loopback("ib_read_lat -n 10000 --pin_cores 0").err, notice));
}

TEST_CASE("the static rates of 800 and 1200 Gb/s have the kernel's codes") {
  for (const auto& [gbps, code] : {std::pair("800", 23U), {"1200", 24U}}) {
    const traced_pair paced(
        std::string("ib_write_bw -s 8 -n 50 --rate_limit_type HW --rate_limit ") + gbps);
    CHECK(paced.client.last("modify_qp", "static_rate") == code);
  }
}

TEST_SUITE_END();

}  // namespace ports_test
