// What a run's exit code and result file say, however it goes and wherever its output goes.

#include <csignal>
#include <fstream>
#include <thread>

#include "foreign.hpp"
#include "pair.hpp"

using namespace programs;

namespace {

/// Runs one of our programs in loopback under bash, as "$@".
command in_shell(const std::string& script, const std::string& line) {
  return command{"bash", "-c", script, "bash"} + ours(line + " -d soft0 --loopback");
}

}  // namespace

TEST_SUITE_BEGIN("verdicts");

TEST_CASE("each round must meet a limit, and within a round the best size counts") {
  running_pair pair({"ib_write_bw -e -D 1 --repeat 3 --rate_limit 0.1 --report_gbits -w 0.07"});
  pair.start_client();
  const process& client = pair.client.value();
  REQUIRE(eventually([&] { return !table_rows(client.out()).empty(); }));
  std::this_thread::sleep_for(200ms);
  client.signal(SIGSTOP);
  std::this_thread::sleep_for(600ms);
  client.signal(SIGCONT);
  const side done = pair.finish().client;
  CHECK(done.exit_code == 3);
  CHECK(done.err == has("misses --limit_bw 0.07 in round 2"));
  // At this rate 2 bytes are 0.002 MiB/s, and 4,096 are 3.9.
  loopback("ib_send_bw -c UD -a -n 10 --repeat 2 --rate_limit 1000 --rate_units p -w 0.1");
}

TEST_CASE("a client that measures nothing shows the server's figure, and is judged by it") {
  for (const std::string line : {"ib_read_lat", "ib_send_lat --rate_limit 9999 --rate_units p"}) {
    const both_sides done = run_pair({line + " -n 20 --reversed --limit_lat 0.001"});
    CHECK(done.client.exit_code == 3);
    REQUIRE(table_rows(done.client.out).size() == 1);
    CHECK(table_rows(done.client.out) == table_rows(done.server.out));
  }
  const both_sides plain = run_pair({"ib_read_lat -n 20", "--limit_lat 1e9"});
  CHECK(plain.server.exit_code == 0);
  CHECK(table_rows(plain.server.out).empty());
}

TEST_CASE("a server that only answers one validated message at a time passes") {
  run_and_verify({"ib_send_lat -n 1 --data_validation"});
}

TEST_CASE("a limit that could not be checked is no pass") {
  running_pair pair({"ib_read_lat", "-n 20 --limit_lat 1e9"});
  run(soft() + stock("ib_read_lat -n 20 -F 127.0.0.1 -p " + pair.port()));
  const finished served = pair.server.wait();
  CHECK(served.exit_code == 77);
  CHECK(served.err == has("--limit_lat was not checked"));
}

TEST_CASE("writes with immediates that stop landing are found") {
  for (const std::string line : {"ib_write_lat", "ib_write_bw", "ib_write_bw -c UC"}) {
    const both_sides done = run_pair(
        {line + " --write_with_imm -n 100", "", soft("--fault drop-writes-after=150"), soft()});
    CHECK(done.client.exit_code == 1);
    CHECK(done.client.err == has("their data did not arrive"));
  }
}

TEST_CASE("UC writes that stop arriving give no bandwidth, and some loss is no failure") {
  for (const std::string flags : {"", " -b -q 2"}) {
    const both_sides done = run_pair({"ib_write_bw -c UC -s 64 -n 5000" + flags, "",
                                      soft("--fault drop-writes-after=4000"), soft()});
    for (const side& end : {done.client, done.server}) {
      CHECK(end.exit_code == 1);
      CHECK(end.err == has("the client's writes stopped arriving during the run"));
      CHECK(table_rows(end.out).empty());
    }
  }
  CHECK(run_pair({"ib_write_bw -c UC -s 64 -n 5000 -q 8", "", soft("--fault loss=30")})
            .client.exit_code == 0);
}

TEST_CASE("an asynchronous error is named") {
  running_pair pair({"ib_write_bw", "-s 64 -n 20"});
  run(soft() + stock("ib_write_bw -s 1048576 -n 20 -F 127.0.0.1 -p " + pair.port()));
  const finished served = pair.server.wait();
  CHECK(served.exit_code == 1);
  CHECK(served.err == has("IBV_EVENT_QP_ACCESS_ERR"));
}

TEST_CASE("a result file says running from the start, and a kill leaves its finished rows") {
  const scratch_folder folder;
  const std::string files =
      " --json " + folder / "run.json" + " --out_json_file " + folder / "classic.json";
  REQUIRE(run(soft() + ours("ib_write_bw --loopback -n 5" + files)).exit_code == 0);
  const process server(soft() + ours("ib_write_bw -p 0" + files));
  server.await_output("Waiting");
  CHECK(read_json(folder / "run.json")["status"] == "running");
  CHECK(read_json(folder / "run.json")["rows"].empty());
  CHECK(read_json(folder / "classic.json").empty());

  process killed(soft() +
                 ours("ib_write_bw --loopback -e -D 1 --repeat 9 --rate_limit 0.1" + files));
  REQUIRE(eventually([&] { return !table_rows(killed.out()).empty(); }));
  killed.signal(SIGKILL);
  killed.wait();
  CHECK(read_json(folder / "run.json")["status"] == "running");
  CHECK_FALSE(read_json(folder / "run.json")["rows"].empty());
}

TEST_CASE("a flag that exits 77 leaves no earlier result in the file") {
  const scratch_folder folder;
  const std::string line = "ib_write_bw --loopback -n 5 ";
  for (const std::string& json_flag :
       {"--json " + folder / "run.json", "--json=" + folder / "run.json"}) {
    REQUIRE(run(soft() + ours(line + json_flag)).exit_code == 0);
    CHECK(run(soft() + ours(std::string(line).append("--use_rss ").append(json_flag))).exit_code ==
          77);
    CHECK(read_json(folder / "run.json")["status"] == "unsupported");
  }
}

TEST_CASE("--json - puts only the JSON on stdout") {
  const finished done = run(soft() + ours("ib_write_bw --loopback -n 5 --json -"));
  CHECK(json::parse(done.out)["status"] == "ok");
  CHECK(table_rows(done.err).size() == 1);
}

TEST_CASE("output that nobody reads is no stall") {
  const finished done = run(in_shell("set -o pipefail; \"$@\" | { sleep 4; cat; }",
                                     "ib_read_lat -n 5000 --repeat 3 -U --timeout 1"));
  INFO(done.err);
  CHECK(done.exit_code == 0);
  CHECK(lines(done.out).size() > 15'000);
}

TEST_CASE("SIGTERM ends a run whose output is blocked, and the JSON is written") {
  const scratch_folder folder;
  REQUIRE(run({"mkfifo", folder / "pipe"}).exit_code == 0);
  process blocked(in_shell("exec \"$@\" 1<>" + folder / "pipe" + " 2>&1",
                           "ib_read_lat -n 20000 --repeat 2 -U --json " + folder / "run.json"));
  REQUIRE(eventually([&] {
    const json so_far = read_json(folder / "run.json");
    return !so_far.is_null() && !so_far["rows"].empty();
  }));
  blocked.signal(SIGTERM);
  CHECK(blocked.wait(10s).exit_code == 1);
  CHECK(read_json(folder / "run.json")["status"] == "failed");
  CHECK(read_json(folder / "run.json")["rows"].size() == 1);
}

TEST_CASE("a closed stdout or stderr takes no socket's place") {
  const finished no_stdout = run(in_shell("\"$@\" >&-", "ib_send_lat -n 1000 -U"));
  CHECK(no_stdout.exit_code == 0);
  CHECK(no_stdout.err == has("standard output is closed"));
  const finished no_stderr = run(in_shell("\"$@\" <&- 2>&-", "ib_send_lat -n 5"));
  CHECK(no_stderr.exit_code == 0);
  CHECK(table_rows(no_stderr.out).size() == 1);
}

TEST_SUITE_END();
