// Set-up, helpers, teardown and `needs`, and how rows are chosen.

#include <csignal>

#include "suite/two_ends.hpp"

using namespace programs;

namespace {

/// A target on the server, a login to it, and a test that `command` makes.
std::string storage_like(const std::string& command, const std::string& more = "") {
  return more + R"(
    [[test]]
    name = "target"
    on = "server"
    command = ["note", "make"]
    teardown = { name = "removal", command = ["note", "remove"] }
    [[test]]
    name = "login"
    needs = "target"
    command = ["note", "login"]
    teardown = ["note", "logout"]
    [[test]]
    name = "write"
    needs = "login"
    timeout = 60
    command = )" +
         command;
}

const texts whole_cycle{"make on server", "login on client", "logout on client",
                        "remove on server"};
const std::string endless_write = R"(["sh", "-c", "sleep 600 & echo $! >{dir}/writer; wait"])";

}  // namespace

TEST_SUITE_BEGIN("suite_steps");

TEST_CASE("a row whose prerequisite did not pass is skipped, and says so") {
  const two_ended_suite file(R"(
    [[test]]
    name = "login {code}"
    matrix = { code = [0, 1, 77] }
    command = ["sh", "-c", "echo why; exit {code}"]
    [[test]]
    name = "write {code}"
    needs = "login {code}"
    matrix = { code = [0, 1, 77] }
    command = ["note", "{code}"]
    teardown = ["note", "undo {code}"]
    [[test]]
    name = "all"
    needs = ["write 0", "login ?"]
    command = ["note", "all"]
    [[known_issue]]
    test = "login 1"
    reason = "ticket")");
  const side done = file.run();
  CHECK(file.notes() == texts{"0 on client", "undo 0 on client"});
  CHECK(verdicts_of(done.report) ==
        texts{"PASS login 0", "FAIL login 1: why", "SKIP login 77: why", "PASS write 0",
              "SKIP write 1: it needs 'login 1', which failed",
              "SKIP write 1: teardown: nothing was set up",
              "SKIP write 77: it needs 'login 77', which was skipped",
              "SKIP write 77: teardown: nothing was set up",
              "SKIP all: it needs 'login 1', which failed", "PASS write 0: teardown"});
  CHECK(lines(done.out).at(0).starts_with("client and server "));
}

TEST_CASE("a required test fails if it lacks a placeholder's value, or a skipped test") {
  const suite_on_disk file(R"(
    [[test]]
    name = "a"
    command = ["sh", "-c", "exit 77"]
    [[test]]
    name = "b"
    needs = "a"
    required = true
    command = ["true"]
    [[test]]
    required = true
    command = ["true", "{driver}"])");
  const side done = file.run();
  CHECK(done.rows()[1]["result"] == "FAIL");
  CHECK(done.rows()[2]["result"] == "FAIL");
}

TEST_CASE("teardown follows the last row that depends on it, in reverse order, in every round") {
  const two_ended_suite file(storage_like("['true']\n[[test]]\ncommand = ['note', 'later']",
                                          "setup = ['note', 'begin']\nteardown = ['note', 'end']"));
  const side done = file.run(file.to_server("--repeat 2"));
  CHECK(done.exit_code == 0);
  const texts round =
      texts{"begin on client"} + whole_cycle + texts{"later on client", "end on client"};
  CHECK(file.notes() == round + round);
  CHECK(verdicts_of(done.report) == texts{"PASS mine: set-up", "PASS target", "PASS login",
                                          "PASS write", "PASS login: teardown", "PASS removal",
                                          "PASS note", "PASS mine: teardown"});
}

TEST_CASE("teardown runs after a failed set-up and after a timeout, and can fail the suite") {
  const two_ended_suite file(R"(
    [[test]]
    name = "a"
    setup = [{ command = ["note", "first"] }, { command = ["sh", "-c", "echo no; exit 3"] },
             { command = ["note", "third"] }]
    command = ["note", "test"]
    teardown = ["note", "undo a"]
    [[test]]
    name = "b"
    timeout = 1
    command = ["sleep", "600"]
    teardown = [{ command = ["sleep", "600"] }, { command = ["note", "undo b"], timeout = 60 }])");
  const side done = file.run();
  CHECK(done.exit_code == 1);
  CHECK(file.notes() == texts{"first on client", "undo a on client", "undo b on client"});
  CHECK(verdicts_of(done.report) == texts{"FAIL a: set-up: no", "PASS a: teardown",
                                          "FAIL b: it did not end in 1 s",
                                          "FAIL b: teardown: it did not end in 1 s"});
  // Status 3 means a missed limit only in a benchmark.
  const std::string passing = "[[test]]\ncommand = ['true']\n";
  CHECK(suite_on_disk(passing + "teardown = ['sh', '-c', 'exit 3']").run().exit_code == 1);
  CHECK(suite_on_disk("[[test]]\nprogram = 'ib_send_lat'\nsetup = ['sh', '-c', 'exit 3']")
            .run()
            .exit_code == 1);
  // Set-up and teardown are no tests.
  CHECK(suite_on_disk("setup = ['true']\nteardown = ['true']\n" + passing + "changes = true")
            .run()
            .out == has("no test ran"));
}

TEST_CASE("teardown runs on both hosts after Ctrl-C, and after SIGKILL") {
  for (const int signal : {SIGINT, SIGKILL}) {
    CAPTURE(signal);
    const two_ended_suite file(storage_like(endless_write));
    process suite(soft() + file.line(file.to_server("--json " + (file.folder / "r.json"))));
    const std::string writer = file.process_id("writer");
    suite.signal(signal);
    const finished done = suite.wait();
    if (signal == SIGINT) {
      CHECK(done.exit_code == 1);
      CHECK(file.notes() == whole_cycle);
      CHECK(done.out == has("PASS |      0 | removal"));
      CHECK(read_json(file.folder / "r.json")["status"] == "interrupted");
    }
    CHECK(eventually([&] { return std::ranges::is_permutation(file.notes(), whole_cycle); }));
    CHECK(has_ended(writer));
  }
}

TEST_CASE("after Ctrl-C, unrelated teardowns run in reverse order too") {
  const two_ended_suite file(R"(
    [[test]]
    name = "{which}"
    matrix = { which = ["a", "b"] }
    command = ["true"]
    teardown = ["note", "{which}"]
    [[test]]
    needs = "a"
    command = )" + endless_write +
                             "\n[[test]]\nneeds = 'b'\ncommand = ['true']");
  process suite(soft() + file.line());
  static_cast<void>(file.process_id("writer"));
  suite.signal(SIGINT);
  suite.wait();
  CHECK(file.notes() == texts{"b on client", "a on client"});
}

TEST_CASE("a teardown that has begun is finished once, whatever happens to the suite") {
  for (const int signal : {SIGINT, SIGKILL}) {
    const two_ended_suite file(R"(
      [[test]]
      command = ["true"]
      teardown = ["sh", "-c", "echo $$ >{dir}/teardown; sleep 1; echo done >>{dir}/notes"])");
    process suite(soft() + file.line());
    const std::string teardown = file.process_id("teardown");
    suite.signal(signal);
    CHECK(suite.wait().exit_code != 0);
    CHECK(eventually([&] { return has_ended(teardown); }));
    CHECK(file.notes() == texts{"done"});
  }
}

TEST_CASE("a helper is ready before its row starts, and ends with the row") {
  const two_ended_suite file(R"toml(
    [[test]]
    name = "text"
    helper.on = "server"
    helper.command = ["sh", "-c", "echo $$ >{dir}/a; sleep 0.5; touch {dir}/up; echo listening; sleep 600"]
    helper.ready_text = "listening"
    command = ["sh", "-c", "rm {dir}/up && kill -0 $(cat {dir}/a)"]
    [[test]]
    name = "ended"
    command = ["sh", "-c", "! kill -0 $(cat {dir}/a)"]
    [[test]]
    name = "probe"
    helper = { command = ["sh", "-c", "sleep 0.5; touch {dir}/up; sleep 600"], ready_command = ["test", "-e", "{dir}/up"] }
    command = ["rm", "{dir}/up"]
    [[test]]
    name = "never ready"
    helper = { command = ["sleep", "600"], ready_text = "listening", timeout = 1 }
    command = ["note", "ran"]
    [[test]]
    name = "exits {code}"
    matrix = { code = [0, 1, 77] }
    helper = { command = ["sh", "-c", "echo no port; exit {code}"], ready_text = "listening" }
    command = ["note", "ran"]
    [[test]]
    name = "late {code}"
    matrix = { code = [0, 77] }
    helper = { command = ["sh", "-c", "echo up; seq 5000; sleep 1; exit {code}"], ready_text = "up", ends = true }
    command = ["true"]
    [[test]]
    name = "crashes"
    helper = { command = ["sh", "-c", "echo $$ >{dir}/b; echo up; exec sleep 600"], ready_text = "up" }
    command = ["sh", "-c", "kill -KILL $(cat {dir}/b); sleep 0.5"])toml");
  const side done = file.run(file.to_server());
  CHECK(file.notes().empty());
  CHECK(verdicts_of(done.report) ==
        texts{"PASS text", "PASS ended", "PASS probe",
              "FAIL never ready: the helper sleep: it was not ready in 1 s",
              "FAIL exits 0: the helper sh: it ended before the test",
              "FAIL exits 1: the helper sh: no port", "SKIP exits 77: no port", "PASS late 0",
              "FAIL late 77: the helper sh: 5000",
              "FAIL crashes: the helper sh: it died of signal 9"});
  CHECK(done.rows()[0]["output"] == "listening\n");
}

TEST_CASE("rows that change the hosts need --allow-changes, and one suite at a time has them") {
  const two_ended_suite file(storage_like(endless_write, "changes = true"));
  const side refused = file.run(file.to_server());
  CHECK(refused.exit_code == 1);
  CHECK(verdicts_of(refused.report).at(0) == "SKIP target: it needs --allow-changes");
  CHECK(file.notes().empty());
  const two_ended_suite mixed(
      "changes = true\nteardown = ['note']\n[[test]]\ncommand = ['true']\nchanges = false");
  CHECK(mixed.run().exit_code == 0);
  CHECK(mixed.notes().empty());

  const process first(soft() + file.line(file.to_server("--allow-changes")));
  static_cast<void>(file.process_id("writer"));
  process second(soft() + file.line(file.to_server("--allow-changes --only login")));
  REQUIRE(eventually([&] { return contains(second.err(), "another suite is changing"); }));
  first.signal(SIGINT);
  CHECK(second.wait().exit_code == 0);
  CHECK(file.notes() == whole_cycle + whole_cycle);
}

TEST_CASE("--list shows every command and every script, and runs none") {
  const suite_on_disk file(R"(
    [scripts]
    common = "set -e"
    mine = "echo \u001b[2J\n\nexit 1\n"
    [[test]]
    name = "all"
    changes = true
    on = "server"
    skip_if = { command_fails = ["a"], on = "client" }
    setup = ["b"]
    helper = { on = "client", command = ["c"], ready_command = ["d"] }
    command = ["mine", "{client_ip}"]
    teardown = ["e"])");
  CHECK(run(file.line("--list")).out ==
        "all    [ changes the hosts ]\n    skip_if: a\n    set-up on the server: b\n"
        "    helper: c\n    ready_command: d\n    on the server: mine '{client_ip}'\n"
        "all: teardown    [ changes the hosts ]\n    on the server: e\n"
        "\nThe script 'common' of the suite mine, which comes before each of its other scripts:\n"
        "    set -e\n"
        "\nThe script 'mine' of the suite mine:\n    echo \uFFFD[2J\n\n    exit 1\n");
}

TEST_CASE("--only keeps what the chosen rows need, and their teardown") {
  const two_ended_suite file(
      storage_like("['true']\n[[test]]\nname = 'other'\ncommand = ['true']"));
  const auto chosen_by = [&](const std::string& flags) {
    return verdicts_of(file.run("--loopback " + flags).report);
  };
  CHECK(chosen_by("--only oth") == texts{"PASS other"});
  CHECK(chosen_by("--only l*n --only other") ==
        texts{"PASS target", "PASS login", "PASS login: teardown", "PASS removal", "PASS other"});
  CHECK(chosen_by("--only removal") == texts{"PASS target", "PASS removal"});
  const finished none = run(soft() + file.line("--loopback --only other --only nothing"));
  CHECK(none.exit_code == 2);
  CHECK(none.err == has("--only 'nothing' matches no test"));
  // A row that runs only here needs no remote shell, and a name may hold the device.
  CHECK(run(soft() + file.line("127.0.0.1 --only other")).exit_code == 0);
  const suite_on_disk by_device("[[test]]\ncommand = ['true']\neach_device = true");
  CHECK(verdicts_of(by_device.run("--loopback --only soft1", soft("--profile rails-ab")).report) ==
        texts{"PASS true on soft1"});
  const two_ended_suite late(
      "[[test]]\ncommand = ['true']\n[[test]]\nname = '{network}'\n"
      "command = ['note', '{server_device}']");
  CHECK(late.run(late.to_server("--only true --only InfiniBand")).exit_code == 0);
  CHECK(late.notes() == texts{"soft0 on client"});
}

TEST_CASE("a baseline judges only the tests that --only chose") {
  const two_ended_suite file(R"(
    [[test]]
    name = "{which}"
    matrix = { which = ["one", "two"] }
    command = ["test", "!", "-e", "{dir}/{which}"])");
  const std::string before = file.folder / "before.json";
  REQUIRE(run(soft() + file.line("--loopback --json " + before)).exit_code == 0);
  write_file(file.folder / "two", "");
  CHECK(file.run("--loopback --only one --baseline " + before).exit_code == 0);
  CHECK(file.run("--loopback --only two --baseline " + before).out == has("1 regression"));
}

TEST_CASE("several suites give one table, and a file with only known issues holds for all") {
  const suite_on_disk first("[[test]]\nname = 'a'\ncommand = ['false']");
  const std::string second = first.folder / "second.toml";
  const std::string known = first.folder / "known.toml";
  write_file(second, R"(
    [[test]]
    name = "a"
    command = ["true"]
    [[test]]
    name = "b"
    needs = "a"
    command = ["true"])");
  write_file(known, "[[known_issue]]\ntest = 'a'\nreason = 'ticket'");
  const side done = first.run(second + ' ' + known + " --loopback");
  CHECK(done.exit_code == 0);
  CHECK(done.report["suite"] == "mine+second+known");
  CHECK(verdicts_of(done.report) ==
        texts{"FAIL a: it printed nothing", "PASS second: a", "PASS b"});
  // A suite's own known issue follows its renamed test, and excuses no other suite's.
  write_file(
      second,
      "[[test]]\nname = 'a'\ncommand = ['false']\n[[known_issue]]\ntest = 'a'\nreason = 'own'");
  const side own = first.run(second + " --loopback");
  CHECK(own.rows()[0]["known_issue"].is_null());
  CHECK(own.rows()[1]["known_issue"] == "own");
  CHECK(run(first.line(second)).err == has("a suite needs a server"));
  CHECK(run(ours("verbench suite quick sanity --list")).out == has("sanity: ib_write_bw RC\n"));
}

TEST_CASE("flags that cannot apply are refused by name") {
  const suite_on_disk file("[variables]\nsize = 1\n[[test]]\ncommand = ['true']");
  for (const auto& [flags, says] : std::map<std::string, std::string>{
           {"--loopback --set large=2", "'large', which is no variable of the suite; it has size"},
           {"--loopback --set size", "--set takes NAME=VALUE"},
           {"--loopback --remote-shell ssh", "--remote-shell"},
           {"127.0.0.1 --peer-device mlx5_0", "--peer-device would have no effect"},
           {"127.0.0.1 --peer-device mlx5_0:0", "the port of --peer-device"},
           {"--loopback --al", "a flag for comparing"},
           {"quick --print", "several suites"},
           {"quick quick --loopback", "named twice"}}) {
    const finished done = run(file.line(flags));
    CHECK(done.exit_code == 2);
    CHECK(done.err == has(says));
  }
}

TEST_SUITE_END();
