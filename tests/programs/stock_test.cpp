// Programs that are not ours, unmodified, on the embedded device. They keep it honest, and their
// output is the reference for ours.

#include <fstream>
#include <regex>

#include <fmt/format.h>

#include "pair.hpp"

using namespace programs;

namespace {

command stock(const std::string& line) { return words("/usr/bin/" + line); }

/// These clients do not retry, and their servers accept only one connection.
bool is_listening(const std::string& port) {
  const std::string in_hex = fmt::format(":{:04X} ", std::stoi(port));
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6", "/proc/net/unix"}) {
    std::ifstream file(table);
    for (std::string line; std::getline(file, line);) {
      if (contains(line, in_hex) && contains(line, " 0A ")) return true;
      if (line.ends_with("/tcp-" + port) && contains(line, " 00010000 ")) return true;
    }
  }
  return false;
}

struct outputs {
  std::string client;
  std::string server;
};

outputs run_stock(const std::string& line, const std::string& device = "",
                  const std::string& server_flags = "",
                  const std::string& client_flags = "127.0.0.1") {
  INFO(line, " on ", device);
  const std::string port = free_port();
  process server(soft(device) + stock(line + " -p " + port + ' ' + server_flags));
  REQUIRE(eventually([&] { return is_listening(port); }));
  const finished client = run(soft(device) + stock(line + " -p " + port + ' ' + client_flags));
  const finished served = server.wait();
  INFO(client.out, client.err, served.out, served.err);
  CHECK(client.exit_code == 0);
  CHECK(served.exit_code == 0);
  CHECK_FALSE(contains(client.err + served.err, "softnic: rule"));
  CHECK_FALSE(contains(client.out + served.out, "invalid data"));
  return {client.out, served.out};
}

/// The text with its addresses and figures masked. A figure takes up its padding.
std::string layout_of(std::string text) {
  text = std::regex_replace(text, std::regex("(QPN|PSN|RKey|VAddr) 0x[0-9a-f]+"), "$1 #");
  text = std::regex_replace(text, std::regex("[0-9]+\\.[0-9]{2,6} *"), "#");
  return std::regex_replace(text, std::regex("MB/sec"), "MiB/sec");
}

}  // namespace

TEST_SUITE_BEGIN("stock");

TEST_CASE("perftest passes with its defaults, and ours prints the same layout on both sides") {
  for (const std::string& program : all_programs) {
    INFO(program);
    const outputs theirs = run_stock(program + " -F");
    CHECK(theirs.client == has("ibv_wr* API     : ON"));
    const both_sides mine = run_and_verify({program + " -F"});
    CHECK(layout_of(mine.client.out) == layout_of(theirs.client));
    CHECK(layout_of(mine.server.out) == layout_of(theirs.server));
  }
}

TEST_CASE("the layout is the same with other flags") {
  for (const std::string line : {"ib_send_bw -c UD -s 1024 -b -q 2 -x 0",
                                 "ib_read_bw -n 200 --report_gbits --use_old_post_send -m 1024",
                                 "ib_atomic_lat -A CMP_AND_SWAP -n 200"}) {
    INFO(line);
    CHECK(layout_of(run_and_verify({line}).client.out) ==
          layout_of(run_stock(line + " -F").client));
  }
}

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

TEST_CASE("a stock peer is named as one, and our server goes on waiting") {
  running_pair pair({"ib_send_lat -n 10"});
  CHECK(run(soft() + stock("ib_send_lat 127.0.0.1 -p " + pair.port())).exit_code != 0);
  const both_sides done = pair.finish();
  CHECK(done.server.exit_code == 0);
  CHECK(done.server.err == has("the peer is stock perftest"));
}

TEST_SUITE_END();
