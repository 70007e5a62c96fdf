// verbench suite: what it runs, and its verdicts.

#include <csignal>

#include "suite/lasting.hpp"

using namespace programs;

TEST_SUITE_BEGIN("suites");

TEST_CASE("quick and sanity pass, in loopback and against a server") {
  const finished quick = run(ours("verbench suite quick --loopback -d soft0"));
  CHECK(quick.exit_code == 0);
  CHECK(quick.err.empty());
  const std::vector<std::string> table = lines(quick.out);
  REQUIRE(table.size() == 11);
  for (const char* part : {"kernel ", "rdma-core ", "driver ", "firmware ", "device soft0"})
    CHECK(table[0] == has(part));
  CHECK(table[1] == "    Result | Status | Test");
  CHECK(table[2] == "  ---------+--------+------------------------------------");
  CHECK(table[8] == "      PASS |      0 | ib_read_bw RC");
  CHECK(table[9] == "Checking for failures and known issues:");
  CHECK(table[10] == "  no test failures");

  const lasting_server server;
  const finished sanity = run(server.client("verbench suite sanity"));
  CHECK(sanity.exit_code == 0);
  CHECK(lines(sanity.out).at(1) == has("device soft0"));
  CHECK(sanity.out == has("PASS |      0 | ib_send_lat UD multicast"));
}

TEST_CASE("perftest's suite sweeps with fewer large messages, and skips what the device lacks") {
  std::string text = run(ours("verbench suite perftest --print")).out;
  // Less of each size makes it quick.
  for (std::size_t at = 0; !thorough() && (at = text.find("\"256M\"")) != std::string::npos;)
    text.replace(at, 6, "\"1M\", iters = 20");
  const command device = soft("--profile bnxt");
  const lasting_server server("--bind 127.0.0.1", device);
  const side done = suite_on_disk(text).run("127.0.0.1 -p " + server.port(), device);
  INFO(done.out, done.err);
  CHECK(done.exit_code == 0);
  CHECK(done.out == has("      SKIP |     77 | ib_read_bw XRC    [ "));
  CHECK(done.report["status"] == "ok");
  CHECK(done.report["peer"]["device"] == "soft0");
  REQUIRE(done.rows().size() == 20);
  for (const json& row : done.rows())
    CHECK(row["result"] == (contains(row["name"].get<std::string>(), "XRC") ? "SKIP" : "PASS"));
  const json& sweep = done.rows()[2]["runs"][0];
  CHECK(sweep["options"]["rdma_cm_queue_pairs"] == true);
  REQUIRE(sweep["rows"].size() == 23);
  CHECK(sweep["rows"][0]["iterations"] == (thorough() ? 1000 : 20));
  CHECK(sweep["rows"][22]["iterations"] == (thorough() ? 32 : 10));
}

TEST_CASE("a long reason keeps its end, and is cut only between words") {
  const side done = suite_on_disk(R"([[test]]
name = "whole"
command = ["sh", "-c", "echo cause $(yes word | head -n 100) remedy; exit 1"]
[[test]]
name = "cut"
command = ["sh", "-c", "echo cause $(yes word | head -n 500) remedy; exit 1"]
)")
                        .run();
  REQUIRE(done.rows().size() == 2);
  CHECK(done.rows()[0]["reason"].get<std::string>().size() == 512);
  const auto cut = done.rows()[1]["reason"].get<std::string>();
  CHECK(cut.size() < 810);
  CHECK(cut.starts_with("cause word "));
  CHECK(cut == has(" word ... word "));
  CHECK(cut.ends_with(" word remedy"));
}

TEST_CASE("a suite in which nothing ran fails") {
  const suite_on_disk file("[[test]]\nprogram = ['info', 'ib_atomic_bw']");
  const side done =
      file.run("--loopback --junit " + (file.folder / "j.xml"), soft("--profile cxgb4"));
  CHECK(done.exit_code == 1);
  CHECK(done.out == has("  no test ran\n"));
  CHECK(done.report["status"] == "failed");
  CHECK(xpath(file.folder / "j.xml", "string(//testsuite/@failures)") == "1");
}

TEST_CASE("a port that is down, or too slow, fails its row") {
  const finished down =
      run(soft("--profile irdma") + ours("verbench suite quick --loopback -d soft0"));
  CHECK(down.exit_code == 1);
  CHECK(down.out == has("FAIL |      3 | port state and rate    [ no port is active"));
  const side slow =
      suite_on_disk("[[test]]\nprogram = 'info'\noptions = { expect-rate = [100, 200] }").run();
  CHECK(slow.exit_code == 3);
  CHECK(slow.rows()[0]["status"] == 0);
  CHECK(slow.rows()[1]["reason"].get<std::string>() == has("below the expected 200"));
}

TEST_CASE("limits hold for every size, or for the one that they name") {
  // On this profile no message takes less than 100 us.
  const side done = suite_on_disk(R"(
    [[test]]
    name = "met"
    program = "ib_write_bw"
    options = { size = 8, iters = 50 }
    limits = { messages_per_s = { max = 10001 }, share_of_line_rate = { min = 1e-12 }, lost = { max = 0 } }
    [[test]]
    name = "share"
    program = "ib_write_bw"
    options = { size = 8, iters = 50 }
    limits = { share_of_line_rate = { min = 0.5 } }
    [[test]]
    name = "second size"
    program = "ib_send_lat"
    options = { all = true, connection = "UD", iters = 10 }
    limits = { median_us = [{ min = 50 }, { max = 50, size = "1K" }] }
    [[test]]
    name = "absent size"
    program = "ib_read_lat"
    options = { iters = 10 }
    limits = { p99_us = { max = 1e9, size = 64 } }
    [[test]]
    name = "unknown figure"
    program = "ib_write_bw"
    options = { connection = "UC", iters = 10 }
    limits = { lost = { max = 0 } })")
                        .run("--loopback", soft("--profile costly"));
  CHECK(done.exit_code == 3);
  CHECK(done.report["status"] == "missed_limit");
  CHECK(done.out == has("PASS |      0 | met\n"));
  CHECK(done.out == has("FAIL |      3 | share    [ share_of_line_rate is "));
  CHECK(done.out == has(" ms, so give the test a 'duration' ]"));
  CHECK(done.out == has(" at 1024 bytes, above its max of 50 ]"));
  CHECK(done.out == has("p99_us has a limit at 64 bytes, which were not measured"));
  CHECK(done.out == has("lost is unknown, so its limit cannot be checked"));
}

TEST_CASE("a row in which no message fell is no pass, and meets no limit") {
  const std::string row = R"(
    [[test]]
    program = "ib_write_bw"
    options = { duration = 1, rate_limit = 0.9, rate_units = "p" }
  )";
  const side done = suite_on_disk(row + row + "name = 'b'\nlimits = { gbps = { max = 1 } }").run();
  CHECK(done.exit_code == 1);
  for (const json& each : done.rows()) CHECK(each["result"] == "FAIL");
}

TEST_CASE("a row must pass in each round, and leave a finished result") {
  const scratch_folder folder;
  json running = suite_on_disk("[[test]]\nprogram = 'ib_read_lat'").run().rows()[0]["runs"][0];
  running["status"] = "running";
  write_file(folder / "running.json", running.dump());
  const side done = suite_on_disk("[[test]]\ncommand = ['sh', '-c', 'mkdir " + (folder / "once") +
                                  " || exit 77']\n[[test]]\ncommand = ['sh', '-c', 'cat " +
                                  (folder / "running.json") + " > {json}']\nname = 'killed'")
                        .run("--loopback --repeat 2");
  CHECK(done.exit_code == 1);
  CHECK(done.out == has("FAIL |      1 | sh    [ it ran, but round 2 could not: "));
  CHECK(done.out == has("FAIL |      1 | killed    [ its result is unfinished ]"));
}

TEST_CASE("other programs pass, fail, die, time out and are skipped") {
  const scratch_folder folder;
  const side done = suite_on_disk(R"(
    [[test]]
    command = ["test", "{device};$HOME", "=", "soft0;$HOME"]
    [[test]]
    name = "{script}"
    command = ["sh", "-c", "{script}"]
    matrix = { script = ["echo out; echo why >&2; exit 5", "kill -KILL $$", "echo not here; exit 77"] }
    [[test]]
    command = ["no-such-program"]
    [[test]]
    name = "hang"
    command = ["sh", "-c", "trap '' TERM; sleep 100 & echo $! > )" +
                                  (folder / "id") + R"(; yes"]
    timeout = 1
    [[test]]
    program = "ib_write_bw"
    options = { duration = 100 }
    timeout = 1
    [[test]]
    name = "conditions that do not hold"
    command = ["true"]
    skip_if = { no_program = "sh", no_path = "/", network = "iWARP", loopback = false, command_fails = ["true"] }
    [[test]]
    name = "a"
    command = ["false"]
    skip_if = { no_program = ["sh", "no-such-program"] }
    [[test]]
    name = "b"
    command = ["false"]
    skip_if = { no_path = "/no/such/path" }
    [[test]]
    name = "c"
    command = ["false"]
    skip_if = { network = "InfiniBand" }
    [[test]]
    name = "d"
    command = ["false"]
    skip_if = { loopback = true }
    [[test]]
    name = "e"
    command = ["false"]
    skip_if = { command_fails = ["false"] })")
                        .run();
  CHECK(done.exit_code == 1);
  std::vector<int> statuses;
  for (const json& row : done.rows()) statuses.push_back(row["status"]);
  CHECK(statuses == std::vector{0, 5, 137, 77, 127, 124, 124, 0, 77, 77, 77, 77, 77});
  CHECK(done.rows()[1]["reason"] == "why");
  CHECK(done.rows()[1]["output"] == "out\nwhy\n");
  CHECK(done.rows()[5]["output"].get<std::string>().size() == 8192);
  CHECK(done.out == has("FAIL |    124 | hang    [ it did not end in 1 s ]"));
  CHECK(done.out == has("SKIP |     77 | a    [ no-such-program is not installed ]"));
  CHECK(done.out == has("  failed: no-such-program: cannot run 'no-such-program'"));
  CHECK(done.err == "verbench: 5 of 13 rows failed\n");
  CHECK(eventually([&] { return has_ended(contents_of(folder / "id")); }));
}

TEST_CASE("a command's {json} becomes part of the result, if it is one") {
  const side done = suite_on_disk("[[test]]\ncommand = ['" + ours("ib_read_lat").front() +
                                  R"(', '--loopback', '--json={json}']
    [[test]]
    command = ["sh", "-c", "echo '{ \"schema\": 9 }' > {json}"])")
                        .run();
  CHECK(done.rows()[0]["runs"].at(0)["rows"].at(0)["iterations"] == 1000);
  CHECK(done.rows()[1]["status"] == 1);
  CHECK(done.rows()[1]["runs"].empty());
}

TEST_CASE("a condition has placeholders, and one that cannot start skips nothing") {
  const side done = suite_on_disk(R"(
    [[test]]
    command = ["sh", "-c", "exit 3"]
    matrix = { folder = ["/", "/no/such/path"] }
    skip_if = { no_path = "{folder}" }
    [[test]]
    command = ["true"]
    skip_if = { command_fails = ["tset-or-so"] })")
                        .run();
  CHECK(done.rows()[0]["status"] == 3);
  CHECK(done.rows()[1]["status"] == 77);
  CHECK(done.rows()[2]["status"] == 127);
  CHECK(suite_on_disk("[[test]]\ncommand = ['sh', '-c', 'exit 3']").run().exit_code == 1);
}

TEST_CASE("the result names the ports that the runs used, and a server's end is the suite's") {
  lasting_server server;
  const std::string row = "[[test]]\nprogram = 'ib_send_lat'\n";
  const side done = suite_on_disk(row).run("-i 3 127.0.0.1 -p " + server.port());
  CHECK(done.report["peer"]["port"] == 3);
  CHECK(done.report["peer"]["network"] == "RoCE");
  CHECK(done.out == has("The runs used these ports:"));

  // A benchmark's server in its place refuses at once, where a missing one is waited for.
  const suite_on_disk file(row + "options = { duration = 100 }\n[[test]]\ncommand = ['true']");
  process suite(server.client("verbench suite " + file.path));
  suite.await_output("Result");
  server.running.signal(SIGKILL);
  server.running.wait();
  const process another(soft() + ours("ib_read_bw -p " + server.port()));
  const finished ended = suite.wait();
  CHECK(ended.exit_code != 0);
  CHECK(ended.err == has("verbench serve"));
  CHECK_FALSE(contains(ended.out, "| true"));
}

TEST_CASE("a known issue stays visible, fails nothing, and is flagged once it passes") {
  const std::string rows = R"(
    [[test]]
    program = ["ib_write_bw", "ib_read_bw"]
    options = { iters = 10 }
    [[known_issue]]
    test = "ib_*_bw RC"
    device = "soft?"
    kernel = "[0-9].*"
    reason = "ticket 12"
  )";
  const command faulty = soft("--fault drop-writes-after=1");
  const suite_on_disk file(rows);
  const side known = file.run("--loopback --junit " + (file.folder / "j.xml"), faulty);
  CHECK(known.exit_code == 0);
  CHECK(known.out == has("FAIL |      1 | ib_write_bw RC    [ known issue: ticket 12 ]"));
  CHECK(known.out == has("  known issue passes now: ib_read_bw RC: ticket 12\n"));
  CHECK(known.out == has("  no new test failures\n"));
  CHECK(known.rows()[0]["known_issue"] == "ticket 12");
  CHECK(xpath(file.folder / "j.xml", "concat(//@failures, //@skipped, //@tests)") == "012");
  for (const char* narrower : {"rdma_core = '1.*'", "status = 3", "message = 'gbps is *'"})
    CHECK(suite_on_disk(rows + narrower).run("--loopback", faulty).exit_code == 1);
  CHECK(suite_on_disk(rows + "status = 1\nmessage = '*did not arrive*'")
            .run("--loopback", faulty)
            .exit_code == 0);
}

TEST_CASE("a row's reason is its program's own line, and not its launcher's") {
  const side done = suite_on_disk(R"(
    [[test]]
    command = ["sh", "-c", "echo 'tool: a notice\ntool: no route\ntool: ended by a signal\n-----' >&2; exit 5", "/opt/tool"])")
                        .run();
  CHECK(done.rows()[0]["reason"] == "tool: no route");
}

TEST_CASE("a benchmark's own server is no lasting one, and both sides say so") {
  running_pair pair({"ib_send_lat"});
  const side done =
      suite_on_disk("[[test]]\nprogram = 'ib_send_lat'").run("127.0.0.1 -p " + pair.port());
  CHECK(done.exit_code == 2);
  CHECK(done.err == has("start verbench serve there"));
  CHECK(done.report.is_null());
  CHECK(pair.server.wait().err == has("start verbench serve"));

  const suite_on_disk file("[[test]]\nprogram = 'ib_send_lat'");
  write_file(file.folder / "result.json", "[1]");
  const running_pair again({"ib_send_lat"});
  CHECK(file.run("127.0.0.1 -p " + again.port()).report == json::array({1}));
}

TEST_CASE("--repeat and --taper on a benchmark") {
  for (const std::string program : {"ib_send_bw", "ib_send_lat", "ib_send_bw --data_validation"}) {
    const both_sides done = run_pair({program + " -c UD -a -n 40 --taper 16K --repeat 2"});
    REQUIRE(done.client.exit_code == 0);
    CHECK(done.server.option("rounds") == 2);
    std::vector<int> counts;
    for (const json& row : done.client.rows()) {
      if (row["round"] == 2 && row["size_bytes"] >= 256)
        counts.push_back(row["from_client"]["delivered"]);
    }
    CHECK(counts == std::vector{40, 32, 16, 10, 10});
    CHECK(table_rows(done.client.out).size() == 24);
  }
  check_refused("ib_write_bw --loopback --taper 1M -D 1", "--taper", "-D");
  check_refused("ib_write_bw --loopback --repeat 2 --run_infinitely", "--repeat",
                "--run_infinitely");
  check_refused("raw_ethernet_bw --loopback --repeat 2", "--repeat", "a control connection");
  check_refused("ib_write_bw --control_by_tcp node2", "--control_by_tcp", "-R");
}

TEST_SUITE_END();
