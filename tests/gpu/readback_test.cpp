// A run must fail if its writes to a GPU vanish, whatever the test and the peer.

#include <csignal>

#include <fmt/format.h>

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

TEST_CASE("writes that begin to vanish in mid-run fail it") {
  for (const std::string& program : all_programs) {
    for (const std::string memory : {" --use_cuda=0", " --peer_memory cuda:0"}) {
      const bool on_client = contains(memory, "use_cuda");
      const bool reaches_client = !contains(program, "send_bw") && !contains(program, "write_bw");
      if (on_client ? !reaches_client : contains(program, "read")) continue;
      if (program == "ib_write_lat") continue;  // It stalls, as above.
      INFO(program, memory);
      // 200 WRs are the warm-up.
      check_failed(run_pair({.client = fmt::format("{} -s 8 -n 200{}", program, memory),
                             .client_prefix = soft("--gpus 1 --fault drop-gpu-writes-after=300")})
                       .client);
    }
  }
}

TEST_CASE("an endless run goes on reading back") {
  const std::string endless =
      " -e --run_infinitely -D 1 --rate_limit 500 --rate_units p --peer_memory cuda:0";
  const command loses_later = soft("--gpus 1 --fault drop-gpu-writes-after=100");
  running_pair sends({"ib_send_bw -s 64" + endless, "", loses_later});
  running_pair swaps({"ib_atomic_bw -A CMP_AND_SWAP" + endless, "", loses_later});
  running_pair healthy({"ib_atomic_bw -b -A CMP_AND_SWAP" + endless, "", soft("--gpus 1")});
  for (running_pair* pair : {&healthy, &sends, &swaps}) pair->start_client();
  for (running_pair* pair : {&sends, &swaps}) check_failed(pair->finish(20s).client);
  const process& client = healthy.client.value();
  CHECK(eventually([&] { return table_rows(client.out()).size() >= 4; }));
  client.signal(SIGINT);
  CHECK(healthy.finish().client.exit_code == 0);
}

TEST_CASE("a payload of zeros does not pass for data that arrived") {
  const scratch_folder folder;
  std::ofstream(folder / "zeros") << "0x00000000\n";
  for (const std::string program : {"ib_write_bw", "ib_send_bw", "ib_read_bw"}) {
    const command line = ours(program + " -n 5 --use_cuda=0 --loopback --payload_file_path") +
                         command{folder / "zeros"};
    CHECK(run(soft("--gpus 1") + line).exit_code == 0);
    check_failed(run(loses_writes + line));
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
  for (const std::string program :
       {"ib_write_bw", "ib_send_bw", "ib_atomic_lat", "ib_write_bw -a"}) {
    if (contains(program, "-a") && !thorough()) continue;
    INFO(program);
    const std::string line = program + " -F -n 50 -p " + free_port();
    const command host =
        contains(program, "-a") ? soft("--gpus 1 --fault drop-gpu-writes-after=60") : loses_writes;
    process server(host + ours(line + " --use_cuda=0"));
    server.await_output("Waiting");
    const process client(soft() + stock(line + " 127.0.0.1"));
    check_failed(server.wait());
  }
}

TEST_SUITE_END();
