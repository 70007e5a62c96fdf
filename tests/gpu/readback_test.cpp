// A run must fail if its writes to a GPU vanish, whatever the test and the peer.

#include "programs/foreign.hpp"
#include "programs/pair.hpp"

using namespace programs;

namespace {

const command loses_writes = soft("--gpus 1 --fault drop-gpu-writes-after=0");

void check_failed(const finished& end) {
  INFO(end.out, end.err);
  CHECK(end.exit_code == 1);
  CHECK(end.err == has("IOMMU"));
}

}  // namespace

TEST_SUITE_BEGIN("gpu_readback");

TEST_CASE("the server's GPU loses what the client sends") {
  for (const std::string line :
       {"ib_write_bw", "ib_write_bw -c UC", "ib_write_bw --write_with_imm", "ib_send_bw",
        "ib_send_bw -c UD -r 2", "ib_send_lat", "ib_atomic_bw", "ib_write_bw --data_validation",
        "ib_write_lat --timeout 1", "ib_send_bw -e --rate_limit 0.1 --run_infinitely -D 1"}) {
    INFO(line);
    const both_sides done =
        run_pair({.client = line + " --peer_memory cuda:0", .client_prefix = loses_writes});
    check_failed(done.client);
    check_failed(done.server);
  }
}

TEST_CASE("the client's GPU loses what the client fetches") {
  for (const std::string program : {"ib_read_bw", "ib_read_lat", "ib_atomic_bw", "ib_atomic_lat"}) {
    INFO(program);
    const both_sides done =
        run_pair({.client = program + " -n 50 --use_cuda=0", .client_prefix = loses_writes});
    check_failed(done.client);
    CHECK(table_rows(done.client.out).empty());
  }
}

TEST_CASE("write latency says so if the NIC cannot read the GPU") {
  const both_sides done = run_pair({.client = "ib_write_lat --use_cuda=0",
                                    .client_prefix = soft("--gpus 1 --fault fail-gpu-reads=1"),
                                    .server_prefix = soft()});
  check_failed(done.client);
  check_failed(done.server);
}

TEST_CASE("raw frames that never reach the GPU fail the run") {
  const std::string line = "raw_ethernet_bw -n 50 --use_cuda=0 --loopback";
  CHECK(run(soft("--gpus 1") + ours(line)).exit_code == 0);
  check_failed(run(loses_writes + ours(line)));
}

TEST_CASE("a GPU that loses what stock perftest sends fails the run" *
          doctest::test_suite("gpu_stock")) {
  for (const std::string program : {"ib_write_bw", "ib_send_bw", "ib_atomic_lat"}) {
    INFO(program);
    const std::string line = program + " -F -n 50 -p " + free_port();
    process server(loses_writes + ours(line + " --use_cuda=0"));
    server.await_output("Waiting");
    const process client(soft() + stock(line + " 127.0.0.1"));
    check_failed(server.wait());
  }
}

TEST_SUITE_END();
