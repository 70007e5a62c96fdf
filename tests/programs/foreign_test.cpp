// Programs that are not ours, unmodified, on the embedded device. They keep it honest.

#include "foreign.hpp"

#include <fstream>
#include <sstream>

using namespace programs;

namespace {

/// Raw Ethernet has no handshake, so only the trace tells when the server is ready. Returns that
/// trace, and leaves the client's frames in `capture`.
std::string run_stock_raw(const std::string& line, const std::string& device,
                          const std::string& capture = "/dev/null") {
  INFO(line, " on ", device);
  const scratch_folder folder;
  const std::string trace = folder / "the server's trace";
  const auto with_file = [&](const std::string& flag, const std::string& path) {
    return ours("verbench soft " + device) + command{flag, path, "--"};
  };
  process server(with_file("--trace", trace) +
                 stock(line + " -F --server -B 02:00:00:00:00:01 -E 02:00:00:00:00:02"));
  REQUIRE(eventually([&] {
    const std::string seen = contents_of(trace);
    return contains(seen, "create_flow") && contains(seen, "state=RTR");
  }));
  const finished client =
      run(with_file("--capture", capture) +
          stock(line + " -F --client -B 02:00:00:00:00:02 -E 02:00:00:00:00:01"));
  const finished served = server.wait();
  for (const finished& side : {client, served}) {
    INFO(side.out, side.err);
    CHECK(side.exit_code == 0);
    CHECK(table_rows(side.out).size() == 1);
    CHECK_FALSE(contains(side.err, "softnic: rule"));
  }
  return contents_of(trace);
}

}  // namespace

TEST_SUITE_BEGIN("foreign");

TEST_CASE("perftest passes on UC and UD, and with ibv_post_send") {
  for (const char* line : {"ib_send_lat -c UD", "ib_send_lat -c UC", "ib_write_lat -c UC",
                           "ib_send_bw -c UC --use_old_post_send",
                           "ib_atomic_lat --use_old_post_send", "ib_send_bw --use-srq"}) {
    CHECK(table_rows(run_stock(std::string(line) + " -F").client).size() == 1);
  }
}

TEST_CASE("perftest passes with rdma_cm and with events") {
  for (const std::string& program : all_programs) {
    CHECK(table_rows(run_stock(program + " -F -R -n 100").client).size() == 1);
    if (!contains(program, "write"))
      CHECK(table_rows(run_stock(program + " -F -e -n 100").client).size() == 1);
  }
  CHECK(run_stock("ib_send_lat -F -R -c UD", "--profile mlx5-roce").client ==
        has("Link type       : Ethernet"));
  CHECK(run_stock("ib_send_bw -F -R -n 100", "--profile cxgb4").client ==
        has("Transport type : IW"));
}

TEST_CASE("rdma-core's ping-pongs pass") {
  for (const char* line : {"ibv_rc_pingpong -c", "ibv_rc_pingpong -c -e -N", "ibv_uc_pingpong -c",
                           "ibv_ud_pingpong -c", "ibv_srq_pingpong -c"}) {
    CHECK(run_stock(line).client == has("1000 iters"));
  }
  CHECK(run_stock("ibv_rc_pingpong -c -g 5", "--profile bnxt --seed 3").client ==
        has("::ffff:127.0.0.1"));
}

TEST_CASE("rping validates its data on InfiniBand, RoCE and iWARP") {
  for (const char* device : {"", "--profile qedr", "--profile irdma"}) {
    CHECK(run_stock("rping -V -v -C 20 -a 127.0.0.1", device, "-s", "-c").client ==
          has("rdma-ping-19"));
  }
}

TEST_CASE("ibv_devinfo describes the device") {
  const finished listed = run(soft("--profile irdma") + stock("ibv_devinfo -v"));
  CHECK(listed.exit_code == 0);
  for (const char* part : {"soft0", "PORT_DOWN", "soft1", "PORT_ACTIVE", "iWARP", "ATOMIC_NONE"})
    CHECK(listed.out == has(part));
}

TEST_CASE("perftest and ibv_xsrq_pingpong pass on XRC") {
  for (const char* line : {"ib_send_lat", "ib_write_bw -b", "ib_read_lat", "ib_atomic_bw"})
    CHECK(table_rows(run_stock(std::string(line) + " -F -c XRC -n 100").client).size() == 1);
  CHECK(table_rows(run_stock("ib_send_bw -F -c XRC -n 100", "--profile mlx4").client).size() == 1);
  CHECK(run_stock("ibv_xsrq_pingpong").client == has("success"));
}

TEST_CASE("perftest passes with multicast on RoCE") {
  // Its default group is an IPv6 address, and its default GID is not.
  for (const char* line : {"ib_send_bw", "ib_send_lat"})
    CHECK(
        run_stock(std::string(line) + " -F -g -x 1 -s 512 -n 100", "--profile mlx5-roce").client ==
        has("Multicast"));
}

TEST_CASE("perftest passes on the second port, on both, and with on-demand paging") {
  CHECK(run_stock("ib_write_bw -F -n 100 -i 2 --odp").client == has("LID 0x11"));
  CHECK(run_stock("ib_write_bw -F -n 100 -O", "--profile dual-roce").client == has("127:00:00:02"));
}

TEST_CASE("perftest passes on raw Ethernet, and tshark reads the capture") {
  CHECK(run_stock_raw("raw_ethernet_lat -n 100 -i 3", "") == has("specs=eth\n"));

  const scratch_folder folder;
  const std::string capture = folder / "sent frames";
  const std::string udp = "raw_ethernet_bw -n 100 -j 127.0.0.1 -J 127.0.0.2 -k 4000 -K 5000";
  CHECK(run_stock_raw(udp, "--profile mlx5-roce", capture) == has(",udp\n"));
  const finished read =
      run(stock("tshark -n -T fields -e ip.dst -e udp.dstport -r") + command{capture});
  CHECK(lines(read.out) == std::vector<std::string>(100, "127.0.0.2\t5000"));
}

TEST_CASE("a trace or capture that cannot be written is refused") {
  const scratch_folder folder;
  for (const char* flag : {"--trace", "--capture"}) {
    const finished refused =
        run(ours("verbench soft") + command{flag, folder / "no/file", "--", "true"});
    CHECK(refused.exit_code != 0);
    CHECK(refused.err == has("cannot write"));
  }
}

TEST_SUITE_END();
