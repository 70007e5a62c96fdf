// What is particular to DC, on the real libmlx5 over the provider rig. tests/rig has the matrix.

#include <algorithm>

#include "interop.hpp"
#include "rig/provider_rig.hpp"
#include "suite/lasting.hpp"

using namespace programs;

namespace {

/// The stream of each WQE, from bytes 9 and 10 of its control segment.
std::vector<int> streams_posted(const provider_rig& rig) {
  std::vector<int> streams;
  for (const traced_wqe& wqe : rig.wqes())
    streams.push_back((wqe.bytes.at(9) << 8) | wqe.bytes.at(10));
  return streams;
}

}  // namespace

TEST_SUITE_BEGIN("dc" * doctest::skip(no_provider_rig));

TEST_CASE("DC runs on threads, with events, reversed and at every size") {
  const provider_rig rig;
  for (const char* line : {"ib_send_bw -s 64 -n 30 --threads 2 -q 2", "ib_send_lat -n 20 -e",
                           "ib_write_bw -s 64 -I 64 -n 30 --reversed", "ib_send_bw -a -n 3"})
    run_and_verify({std::string(line) + " -c DC", "", rig.prefix()});
}

TEST_CASE("a DC side has only the DCIs and DCTs that its direction needs") {
  const provider_rig rig;
  const auto qps_of = [&](const std::string& line) {
    const both_sides done = run_and_verify({line + " -c DC -n 5", "", rig.prefix()});
    const auto count = [](const side& end) {
      return std::ranges::count_if(
          lines(end.out), [](const std::string& each) { return contains(each, "local address"); });
    };
    return std::to_string(count(done.client)) + " and " + std::to_string(count(done.server));
  };
  CHECK(qps_of("ib_write_bw -q 3") == "3 and 3");
  CHECK(qps_of("ib_write_bw -q 3 -b") == "6 and 6");
  CHECK(qps_of("ib_read_lat") == "2 and 2");
}

TEST_CASE("a DCI's WRs take its active streams in turn") {
  const auto streams_with = [](const std::string& flags, std::uint64_t created) {
    const provider_rig rig("--trace-wqes 1");
    loopback("ib_read_bw -c DC -s 8 -n 3 " + flags, rig.prefix());
    const std::uint64_t poster = rig.wqes().at(0)["qpn"];
    for (const rig_event& qp : rig.events("create_qp")) {
      if (qp["qpn"] == poster) CHECK(qp["streams"] == created);
    }
    return streams_posted(rig);  // Three for the warm-up, and three more.
  };
  CHECK(streams_with("", 1) == std::vector{0, 0, 0, 0, 0, 0});
  CHECK(streams_with("--log_dci_streams 2", 4) == std::vector{0, 1, 2, 3, 0, 1});
  CHECK(streams_with("--log_dci_streams 3 --log_active_dci_streams 1 -l 3", 8) ==
        std::vector{0, 1, 0, 1, 0, 1});
}

TEST_CASE("more streams than the device has are refused") {
  const provider_rig rig;
  const std::string line = "ib_write_bw -c DC --loopback --log_dci_streams 3";
  check_refused(line, "--log_dci_streams 3", "at most 2", 2, rig.prefix("--max-log-dci-streams 2"));
  check_refused(line, "no DCI streams", "leave --log_dci_streams out", 77,
                rig.prefix("--max-log-dci-streams 0"));
}

TEST_CASE("DC's data is validated, with streams too, and a flipped bit is found") {
  const provider_rig rig;
  for (const char* line : {"ib_send_bw -s 300", "ib_send_bw -s 2 --log_dci_streams 2",
                           "ib_atomic_bw -A CMP_AND_SWAP --log_dci_streams 1"}) {
    run_and_verify({std::string(line) + " -c DC -n 40 --data_validation", "", rig.prefix()});
  }
  const both_sides done =
      run_pair({"ib_send_bw -c DC -n 40 -s 300 --data_validation --log_dci_streams 2", "",
                rig.prefix("--corrupt-from 7 --corrupt-count 1"), rig.prefix()});
  CHECK(done.client.exit_code == 1);
  CHECK(done.client.err == has("message 7 on queue pair 1 is corrupt: offset 149"));
}

TEST_CASE("several DCIs and sweeps run against stock perftest, in both roles") {
  const provider_rig rig;
  std::vector<std::string> tried{"ib_read_bw -b -q 2 -l 5 --log_dci_streams 2", "ib_write_bw -q 2"};
  if (thorough()) {
    for (const std::string& program : all_programs) {
      if (contains(program, "_bw")) tried.push_back(program + " -b -q 2 -l 5");
      if (!contains(program, "atomic")) tried.push_back(program + " -a");
    }
  }
  for (std::string& line : tried) line += " -c DC -n 10";
  check_interop(tried, {.prefix = rig.prefix(), .at_once = 4});
}

TEST_CASE("verbench info lists DC, and serve runs it") {
  const provider_rig rig;
  CHECK(run(rig.prefix() + ours("verbench info")).out ==
        has("ib_atomic_{lat,bw} over RC, XRC, DC\n"));
  const lasting_server server("--bind 127.0.0.1", rig.prefix());
  const finished done = run(server.client("ib_send_bw -c DC -n 20 --log_dci_streams 1"));
  CHECK(done.exit_code == 0);
  CHECK(table_rows(done.out).at(0).at(1) == "20");
}

TEST_SUITE_END();
