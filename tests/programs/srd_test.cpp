// What is particular to SRD and UD on EFA, with the real libefa over the provider rig. There, one
// SRD message in four is overtaken by later ones. tests/rig has the matrix.

#include <cstdlib>
#include <set>

#include <fmt/format.h>

#include "interop.hpp"
#include "rig/provider_rig.hpp"
#include "suite/lasting.hpp"

using namespace programs;

namespace {

std::vector<std::string> srd_lines(bool writes) {
  std::vector<std::string> found = matrix_lines(verbench::connection_kind::srd);
  std::erase_if(found, [&](const std::string& line) { return contains(line, "write") != writes; });
  return found;
}

void check_out_of_order(const std::vector<std::string>& tried) {
  const provider_rig rig("--provider efa");
  for (const std::string& line : tried) {
    if (contains(line, "_lat")) {
      run_and_verify({line + " -n 20 -s 300 --data_validation", "", rig.prefix()});
      continue;
    }
    const both_sides done = run_and_verify({line + " -s 8 -b -q 3 -l 8 -n 21", "", rig.prefix()});
    CHECK(done.client.rows()[0]["iterations"] == 63);
  }
}

}  // namespace

TEST_SUITE_BEGIN("srd" * doctest::skip(no_provider_rig));

TEST_CASE("SRD's sends and reads are validated one at a time, and counted in lists") {
  REQUIRE(srd_lines(false).size() == 6);
  check_out_of_order(srd_lines(false));
}

TEST_CASE("so are its writes" * doctest::skip(old_libefa)) {
  REQUIRE(srd_lines(true).size() == 4);
  check_out_of_order(srd_lines(true));
}

TEST_CASE("on EFA no flags are needed, and several devices cause no probe") {
  const provider_rig rig("--provider efa,efa");
  const both_sides done = run_and_verify({"ib_send_bw -n 30", "", rig.prefix()});
  CHECK(done.client.err == has("this device has no RC, so the default is -c SRD"));
  CHECK_FALSE(contains(done.client.err + done.server.err, "skipped"));
  CHECK(done.client.report["variant"]["connection"] == "SRD");
  CHECK(done.client.report["local"]["network"] == "EFA");
  CHECK(done.client.option("sizes_bytes") == json{8928});
  CHECK(run_and_verify({"ib_read_bw -n 5", "", rig.prefix()}).client.option("sizes_bytes") ==
        json{65536});

  const both_sides datagrams =
      run_and_verify({"ib_send_bw -c UD -n 130 -s 8 -l 4", "", rig.prefix()});
  CHECK(datagrams.client.option("signal_interval") == 1);
  CHECK_FALSE(contains(datagrams.client.err, "default"));
  run_and_verify({"ib_send_lat -c UD -n 20", "", rig.prefix()});
}

TEST_CASE("a host with both kinds of device uses the one that has the type") {
  const provider_rig rig("--provider efa,mlx5");
  for (const auto& [flags, network] :
       {std::pair{"", "InfiniBand"}, {"-c DC", "InfiniBand"}, {"-c SRD", "EFA"}}) {
    const both_sides done =
        run_and_verify({fmt::format("ib_send_lat -n 5 {}", flags), "", rig.prefix()});
    CHECK(done.server.report["local"]["network"] == network);
    CHECK_FALSE(contains(done.client.err, "skipped"));
  }
}

TEST_CASE("SRD runs on threads, with events, with few receives, and with ibv_post_send") {
  const provider_rig rig("--provider efa");
  for (const char* line :
       {"ib_send_bw -s 64 -n 30 --threads 2 -q 2", "ib_send_lat -n 20 -e",
        "ib_send_bw -s 8 -n 40 -r 2", "ib_send_bw -s 32 -I 32 -n 30 -l 4 --use_old_post_send",
        "ib_send_bw -s 1 -n 300 --data_validation"})
    run_and_verify({line, "", rig.prefix()});
}

TEST_CASE("a sweep of sends stops at one packet, and ends each row with a send of its own") {
  const provider_rig rig("--provider efa");
  const both_sides done = run_and_verify({"ib_send_bw -a -n 5", "", rig.prefix()});
  CHECK(done.client.rows().back()["size_bytes"] == 8192);
  CHECK(done.client.rows().back()["from_client"]["warmup"] == 5 + 1);
  // Five messages warm up, and five are timed.
  const both_sides flipped = run_pair(
      {"ib_send_bw -a -n 5", "", rig.prefix("--corrupt-from 11 --corrupt-count 1"), rig.prefix()});
  CHECK(flipped.client.exit_code == 1);
  CHECK(flipped.client.err == has("at 2 bytes, requests completed, but their data did not arrive"));
}

TEST_CASE("validation finds a flipped bit, and a message that came twice, in any order") {
  const provider_rig rig("--provider efa");
  const auto failure_with = [&](const std::string& line, const std::string& fault) {
    const both_sides done =
        run_pair({line + " -n 40 -s 300 --data_validation", "", rig.prefix(fault), rig.prefix()});
    CHECK(done.client.exit_code == 1);
    CHECK(done.server.exit_code == 1);
    return done.client.err;
  };
  CHECK(failure_with("ib_send_bw", "--corrupt-from 6 --corrupt-count 1") ==
        has("message 6 on queue pair 1 is corrupt: offset 149"));
  CHECK(failure_with("ib_send_bw", "--repeat-at 7") ==
        has("message 6 on queue pair 1 arrived twice"));
  CHECK(failure_with("ib_read_bw", "--corrupt-from 6 --corrupt-count 1") ==
        has("message 6 on queue pair 1 is corrupt: offset 149"));
}

TEST_CASE("what an EFA device cannot do exits 77, and what it ignores gets a notice") {
  const provider_rig rig("--provider efa");
  const auto check_lack = [&](const std::string& line, const std::string& reason,
                              const std::string& lacking = "nothing") {
    const finished done = run(rig.prefix("--efa-lacks " + lacking) + ours(line + " --loopback"));
    INFO(line);
    CHECK(done.exit_code == 77);
    CHECK(done.err == has(reason));
  };
  check_lack("ib_send_bw -c RC", "has no RC queue pairs; use -c SRD");
  check_lack("ib_send_bw -c DC", "has no DC queue pairs");
  check_lack("ib_atomic_lat", "has no atomic operations");
  check_lack("ib_send_lat -R", "EFA has no rdma_cm");
  check_lack("ib_send_lat -g", "has no multicast");
  check_lack("ib_read_bw", "has no RDMA read", "read");
  check_lack("ib_write_bw", "has no RDMA write", "write");
  check_lack("ib_send_lat -e", "has no completion events", "events");
  check_refused("ib_send_bw -c SRD -s 8929 --loopback", "-s 8929", "at most 8928", 2, rig.prefix());

  const std::string said =
      loopback("ib_read_bw -n 5 -Q 4 -o 2 -m 1024 -u 20 --tclass 8", rig.prefix()).err;
  for (const char* flag : {"--cq-mod)", "--outs)", "--mtu)", "--qp-timeout)", "--tclass"})
    CHECK(said == has(std::string(flag) + " has no effect"));
  CHECK(loopback("ib_send_bw -c UD -n 5 -Q 4", rig.prefix()).err ==
        has("-Q 4 is more than EFA allows; using 1"));
  loopback("ib_send_bw -n 5", rig.prefix("--efa-lacks rnr-retry"));
}

TEST_CASE("-S reaches the QP, or gets a notice") {
  const provider_rig rig("--provider efa");
  const side done = loopback("ib_send_lat -n 5 -S 8", rig.prefix());
  const bool ignored = contains(done.err, "-S has no effect");
  CHECK(rig.events("create_qp").back()["sl"] == (ignored ? 0 : 8));
  CHECK(done.option("service_level").is_null() == ignored);
  CHECK((old_libefa || !ignored));
}

TEST_CASE("EFA's statuses are explained") {
  const provider_rig rig("--provider efa");
  for (const auto& [status, explanation] : {std::pair{9, "no such queue pair"},
                                            {10, "no receive posted"},
                                            {11, "too short"},
                                            {13, "stopped answering"},
                                            {14, "no address handle"},
                                            {15, "security group"}}) {
    const finished done = run(rig.prefix(fmt::format("--error-at 3 --error-code {}", status)) +
                              ours("ib_read_bw -n 5 --loopback"));
    CHECK(done.exit_code == 1);
    CHECK(done.err == has(explanation));
    CHECK(done.err == has(fmt::format("vendor code {:#x}", status)));
  }
}

TEST_CASE("unsolicited writes need no receives" * doctest::skip(old_libefa)) {
  const provider_rig rig("--provider efa");
  const std::string flags = " --write_with_imm --unsolicited_write -s 64 -n 50";
  for (const char* line :
       {"ib_write_bw", "ib_write_bw -b -q 2 --data_validation", "ib_write_lat -r 2"}) {
    CHECK(run_and_verify({line + flags, "", rig.prefix()}).server.option("unsolicited_writes") ==
          true);
    CHECK(rig.events("create_qp").back()["flags"] == 1);
  }
  check_refused("ib_write_bw -c SRD --loopback" + flags, "no unsolicited write", "instance type",
                77, rig.prefix("--efa-lacks unsolicited"));
}

TEST_CASE("write latency says when the last byte proves too little" * doctest::skip(old_libefa)) {
  const provider_rig rig("--provider efa");
  const side small = loopback("ib_write_lat -n 5 -s 128", rig.prefix());
  CHECK_FALSE(contains(small.err, "last byte"));
  CHECK(small.option("inline_bytes") == 0);  // The model has no inline writes.
  CHECK(loopback("ib_write_lat -n 5 -s 129", rig.prefix()).err == has("it may read too low"));
}

TEST_CASE("EFA's default sizes are stock perftest's, in both roles") {
  const provider_rig rig("--provider efa");
  std::vector<std::string> tried{"ib_send_bw -c SRD", "ib_read_bw -c SRD -b -q 2",
                                 "ib_send_bw -c UD -Q 1"};
  if (thorough()) {
    tried.insert(tried.end(),
                 {"ib_send_bw -c SRD -a", "ib_send_lat -c SRD -a", "ib_read_bw -c SRD -a",
                  "ib_read_bw -c SRD -l 5", "ib_send_bw -c SRD -b -q 2", "ib_send_lat -c UD"});
  }
  for (std::string& line : tried) line += " -x 0 -n 10";
  check_interop(tried, {.prefix = rig.prefix(), .at_once = 4});
}

TEST_CASE("info, serve and suite need no flags on EFA either") {
  const provider_rig rig("--provider efa");
  const finished info = run(rig.prefix() + ours("verbench info"));
  for (const char* part :
       {"ACTIVE, EFA", "ib_send_{lat,bw} over UD, SRD\n", "ib_read_{lat,bw} over SRD\n",
        "Lacks      ib_atomic", "32 inline bytes"})
    CHECK(info.out == has(part));
  CHECK_FALSE(contains(info.out, "IPoIB"));

  const lasting_server server("--bind 127.0.0.1", rig.prefix());
  const suite_on_disk file(
      "[[test]]\nprogram = ['ib_read_lat', 'ib_atomic_lat']\noptions = { iters = 20 }\n");
  const finished suite = run(server.client("verbench suite " + file.path));
  CHECK(suite.out == has("PASS |      0 | ib_read_lat SRD"));
  CHECK(suite.out == has("SKIP |     77 | ib_atomic_lat"));
}

TEST_CASE("tune tries post lists on EFA, and no signal interval") {
  const provider_rig rig("--provider efa");
  const finished tuned =
      run(rig.prefix() + ours("verbench tune --goal rate --test ib_read_bw --budget 5 -t 4 -q 1"));
  INFO(tuned.out, tuned.err);
  CHECK(tuned.exit_code == 0);
  std::set<std::string> lists;
  for (const std::string& line : lines(tuned.out)) {
    if (!line.starts_with(' ') || !contains(line, " ibv_")) continue;
    lists.insert(words(line).at(1));
    CHECK(words(line).at(2) == "1");
  }
  CHECK(lists.size() > 1);
}

TEST_SUITE_END();
