// verbench suite: its JSON and JUnit files, and the comparison with a baseline.

#include <csignal>
#include <filesystem>

#include "suite/lasting.hpp"

using namespace programs;

TEST_SUITE_BEGIN("suites");

TEST_CASE("names and output stay text, in JUnit's XML and on the terminal") {
  const suite_on_disk file(R"(
    [[test]]
    name = "<b a=\"1\"> & µs ]]> \u001b[2J\u009b"
    command = ["sh", "-c", "printf 'µs\\r\\n</system-out>\\033[2J\\377\\0' >&2; exit 1"])");
  const std::string xml = file.folder / "j.xml";
  const side done = file.run("--loopback --junit " + xml);
  CHECK(xpath(xml, "string(//testcase/@name)") == "<b a=\"1\"> & µs ]]> \uFFFD[2J\uFFFD");
  CHECK(xpath(xml, "string(//system-out)") == "µs\n</system-out>\uFFFD[2J\uFFFD\uFFFD");
  CHECK(xpath(xml, "string(//failure/@message)") == "status 1: </system-out>?[2J??");
  CHECK(xpath(xml, "string(//property[@name='local.device']/@value)") == "soft0");
  CHECK_FALSE(contains(done.out, "\x1b"));
}

TEST_CASE("a suite that is stopped or killed leaves its finished rows, and no process") {
  for (const int signal : {SIGKILL, SIGINT}) {
    const scratch_folder folder;
    const suite_on_disk file(
        "[[test]]\nprogram = 'ib_send_lat'\n[[test]]\ncommand = ['sh', '-c', 'echo $$ > " +
        (folder / "id") + "; exec sleep 100']");
    process suite(soft() + file.line("--loopback --json " + (folder / "r.json") + " --junit " +
                                     (folder / "j.xml")));
    REQUIRE(eventually([&] { return contents_of(folder / "id").ends_with('\n'); }));
    suite.signal(signal);
    CHECK(suite.wait().exit_code == (signal == SIGINT ? 1 : 137));
    const json left = read_json(folder / "r.json");
    CHECK(left["status"] == (signal == SIGINT ? "interrupted" : "running"));
    CHECK(left["planned_rows"] == 2);
    REQUIRE(left["rows"].size() == 1);
    CHECK(left["rows"][0]["runs"][0]["rows"][0]["iterations"] == 1000);
    CHECK(xpath(folder / "j.xml", "concat(//@tests, //@errors)") == "21");
    CHECK(run(ours("verbench report --csv " + (folder / "r.json"))).out == has("ib_send_lat RC"));
    CHECK(eventually([&] { return has_ended(contents_of(folder / "id")); }));
  }
}

TEST_CASE("a suite's files say that it is running while it waits for its server") {
  const lasting_server server;
  server.running.signal(SIGSTOP);
  const suite_on_disk file("[[test]]\nprogram = 'ib_send_lat'");
  const std::string result = file.folder / "r.json";
  const std::string xml = file.folder / "j.xml";
  write_file(result, R"({"status": "ok"})");
  process suite(
      server.client("verbench suite " + file.path + " --json " + result + " --junit " + xml));
  REQUIRE(eventually([&] { return std::filesystem::exists(xml); }));
  suite.signal(SIGKILL);
  suite.wait();
  server.running.signal(SIGCONT);
  CHECK(read_json(result)["status"] == "running");
  CHECK(xpath(xml, "concat(//@tests, //@errors)") == "11");
  const finished page = run(ours("verbench report " + result + " -o " + (file.folder / "r.html")));
  CHECK(page.exit_code == 0);
  CHECK(contents_of(file.folder / "r.html") == has("INCOMPLETE"));
}

TEST_CASE("a baseline's test that the device has lost fails the suite, unless that is allowed") {
  const suite_on_disk file(
      "[[test]]\nprogram = 'ib_read_lat'\noptions = { iters = 20, connection = ['RC', 'XRC'] }");
  write_file(file.folder / "old.json", file.run().report.dump());
  const std::string flags = "--loopback --tolerance 1e6 --baseline " + (file.folder / "old.json");
  const side lost = file.run(flags, soft("--profile bnxt"));
  CHECK(lost.exit_code == 3);
  CHECK(lost.err == has("worse than the baseline: ib_read_lat XRC"));
  CHECK(file.run(flags + " --allow-missing", soft("--profile bnxt")).exit_code == 0);
}

TEST_CASE("an unclear comparison with the baseline is a skip in JUnit, or fails if that is asked") {
  const suite_on_disk file("[[test]]\nprogram = 'ib_read_lat'\noptions = { iters = 20 }");
  // Two rounds a millionfold apart leave any rerun within their noise.
  json noisy = file.run("--loopback --repeat 2").report;
  noisy["rows"][0]["runs"][0]["rows"][0]["latency"]["median_us"] = 1e-2;
  noisy["rows"][0]["runs"][1]["rows"][0]["latency"]["median_us"] = 1e4;
  write_file(file.folder / "old.json", noisy.dump());
  const std::string xml = file.folder / "j.xml";
  const std::string flags =
      "--loopback --repeat 2 --junit " + xml + " --baseline " + (file.folder / "old.json");
  CHECK(file.run(flags).exit_code == 0);
  CHECK(xpath(xml, "string(//skipped/@message)") == "the comparison is unclear");
  CHECK(file.run(flags + " --fail-unclear").exit_code == 2);
  CHECK(xpath(xml, "string(//failure/@message)") == has("unclear in 1 row"));
}

TEST_CASE("--json - and --junit - leave one document on stdout, and the table on stderr") {
  const suite_on_disk file("[[test]]\nprogram = 'ib_read_lat'\noptions = { iters = 20 }");
  const finished done = run(soft() + file.line("--loopback --json -"));
  CHECK(done.exit_code == 0);
  CHECK(json::parse(done.out)["status"] == "ok");
  CHECK(done.err == has("PASS |      0 | ib_read_lat RC"));
  write_file(file.folder / "j.xml", run(soft() + file.line("--loopback --junit -")).out);
  CHECK(xpath(file.folder / "j.xml", "concat(//@tests, //@errors)") == "10");
  CHECK(run(soft() + file.line("--loopback --json - --junit -")).exit_code == 2);
}

TEST_CASE("rounds are kept, and a regression from the baseline exits 3") {
  const suite_on_disk file("[[test]]\nprogram = 'ib_read_lat'\noptions = { iters = 200 }");
  const side fast = file.run("--loopback --repeat 3");
  CHECK(fast.exit_code == 0);
  CHECK(lines(fast.out).size() == 6);
  CHECK(fast.rows()[0]["runs"].size() == 3);
  write_file(file.folder / "fast.json", fast.report.dump());

  const std::string xml = file.folder / "j.xml";
  const side slow =
      file.run("--loopback --junit " + xml + " --baseline " + (file.folder / "fast.json"),
               soft("--profile costly"));
  CHECK(slow.exit_code == 3);
  CHECK(slow.err == has("worse than the baseline: ib_read_lat RC"));
  CHECK(xpath(xml, "string(//failure/@message)") == has("worse than the baseline"));
  write_file(file.folder / "slow.json", slow.report.dump());
  CHECK(file.run("--loopback --baseline " + (file.folder / "slow.json")).exit_code == 0);
}

TEST_CASE("compare passes nothing that it could not compare, and report overwrites no result") {
  const scratch_folder folder;
  const std::string rows = "[[test]]\nprogram = 'info'\n[[test]]\nprogram = 'ib_read_lat'\n";
  const json good = suite_on_disk(rows).run().report;
  const auto compare = [&](const json& older, const json& newer) {
    write_file(folder / "old", older.dump());
    write_file(folder / "new", newer.dump());
    return run(ours("verbench compare --tolerance 1000 " + (folder / "old") + ' ' +
                    (folder / "new")))
        .exit_code;
  };
  const auto with = [](json result, const std::string& place, const json& value) {
    result[json::json_pointer(place)] = value;
    return result;
  };
  CHECK(compare(good, good) == 0);
  CHECK(compare(good, suite_on_disk(rows + "options = { size = 64 }").run().report) == 2);
  CHECK(compare(good, with(good, "/planned_rows", 3)) == 2);
  CHECK(compare(with(good, "/rows/0/result", "SKIP"), with(good, "/rows/0/result", "FAIL")) == 3);
  const json& benchmark = good["rows"][1]["runs"][0];
  const json stopped = with(benchmark, "/error", {{"cause", "interrupted"}, {"exit_code", 1}});
  CHECK(compare(benchmark, with(stopped, "/status", "failed")) == 2);
  check_refused("verbench report " + (folder / "old") + " -o " + (folder / "new"), "holds a result",
                "another file");
}

TEST_SUITE_END();
