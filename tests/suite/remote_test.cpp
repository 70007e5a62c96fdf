// The commands that a suite runs on the server.

#include <csignal>

#include "suite/two_ends.hpp"

using namespace programs;

TEST_SUITE_BEGIN("suite_steps");

TEST_CASE("arguments reach the far program exactly, whatever bytes they hold") {
  const two_ended_suite file(R"toml(
    [[test]]
    on = "server"
    command = ["sh", "-c", 'printf "%s\\0" "$HOST_ROLE" "$@" >"$0"', "{dir}/arguments",
               "", "a b", "'", '"', '\', "$(touch {dir}/ran)", "`id`", "*", "~", "line\nbreak\r", "-n",
               "\u001b[2J", "ü€", "{{host}}", "{{json}}", "{word}"])toml");
  std::string every_byte;
  for (int byte = 1; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  const finished done =
      run(soft() + file.line(file.to_server()) + command{"--set", "word=" + every_byte});
  INFO(done.out, done.err);
  REQUIRE(done.exit_code == 0);

  texts received;
  std::ifstream saved(file.folder / "arguments");
  for (std::string word; std::getline(saved, word, '\0');) received.push_back(word);
  CHECK(received == texts{"server", "", "a b", "'", "\"", "\\",
                          "$(touch " + (file.folder / "") + "/ran)", "`id`", "*", "~",
                          "line\nbreak\r", "-n", "\x1b[2J", "ü€", "{host}", "{json}", every_byte});
  CHECK_FALSE(std::filesystem::exists(file.folder / "ran"));
}

TEST_CASE("a far row has the status, reason and output of its program") {
  const two_ended_suite file(R"(
    [[test]]
    name = "{on}"
    on = ["client", "server"]
    command = ["note", "{on}"]
    [[test]]
    name = "fails"
    on = "server"
    command = ["sh", "-c", "echo out; printf 'bad \\033[2J\\n' >&2; exit 255"]
    [[test]]
    on = "server"
    command = ["no-such-program"]
    [[test]]
    name = "hangs"
    on = "server"
    timeout = 1
    command = ["sh", "-c", "sleep 600 & echo $! >{dir}/child; wait"]
    [[test]]
    name = "lacks"
    command = ["true"]
    skip_if = [{ no_program = "sh" }, { on = "server", no_path = "/no/such/path" }]
    [[test]]
    name = "probe"
    command = ["true"]
    skip_if = { on = ["client", "server"], command_fails = ["sh", "-c", "test -z $HOST_ROLE"] })");
  const side done = file.run(file.to_server());
  CHECK(done.exit_code == 1);
  CHECK(file.notes() == texts{"client on client", "server on server"});
  CHECK(verdicts_of(done.report) ==
        texts{"PASS client", "PASS server", "FAIL fails: bad ?[2J",
              "FAIL no-such-program: cannot run 'no-such-program': No such file or directory",
              "FAIL hangs: it did not end in 1 s",
              "SKIP lacks: on 127.0.0.1: there is no /no/such/path",
              "SKIP probe: 'sh -c test -z $HOST_ROLE' fails on the server"});
  CHECK(done.rows()[0]["on"] == "client");
  CHECK(done.rows()[2]["on"] == "server");
  CHECK(done.rows()[2]["status"] == 255);
  CHECK(done.rows()[2]["output"] == "out\nbad \x1b[2J\n");
  CHECK(done.rows()[3]["status"] == 127);
  CHECK(done.rows()[4]["status"] == 124);
  CHECK(has_ended(file.process_id("child")));
  CHECK(lines(done.out).at(0).starts_with("client "));
  CHECK(lines(done.out).at(1).starts_with("server "));
}

TEST_CASE("placeholders describe each end's own port") {
  const two_ended_suite file(R"(
    [[test]]
    on = ["client", "server"]
    command = ["note", "{device}", "{client_device}", "{server_device}", "{network}", "{client_ip}", "{client_interface}"]
    [[test]]
    name = "address"
    command = ["note", "{server_ip}"]
    [[test]]
    program = "info"
    on = "server")");
  const side done =
      file.run(file.to_server("-d soft0 --peer-device soft1:1"), soft("--profile rails-ab"));
  INFO(done.out, done.err);
  CHECK(file.notes() == texts{"soft0 soft0 soft1 RoCE 127.0.0.1 lo on client",
                              "soft1 soft0 soft1 InfiniBand 127.0.0.1 lo on server"});
  CHECK(done.rows()[2]["result"] == "SKIP");
  CHECK(done.rows()[2]["reason"].get<std::string>() == has("has no IP address"));
  CHECK(done.rows()[3]["output"].get<std::string>() == has("soft1"));
  CHECK_FALSE(contains(done.rows()[3]["output"].get<std::string>(), "soft0"));
  CHECK(done.report["peer"]["device"] == "soft1");

  const side wrong = file.run(file.to_server("--peer-device mlx9"));
  CHECK(wrong.exit_code == 1);
  CHECK(wrong.err == has("on 127.0.0.1: no RDMA device is named 'mlx9'"));
}

TEST_CASE("a remote shell that fails ends the suite at once, with its own message") {
  const two_ended_suite file(
      "[[test]]\ncommand = ['note']\n[[test]]\non = 'server'\ncommand = ['true']");
  const auto through = [&](const std::string& shell) {
    return run(soft() + file.line("127.0.0.1") + command{"--remote-shell", shell});
  };
  const finished denied = through("echo 'root@node2: Permission denied.' >&2; exit 255;");
  CHECK(denied.exit_code == 1);
  CHECK(denied.err == has("cannot run commands on 127.0.0.1: root@node2: Permission denied.; "));
  CHECK(file.notes().empty());
  // A shell that takes a command as words, and not as one line, works too.
  CHECK(through("env HOST={host}").exit_code == 0);
}

TEST_CASE("the host's name stays text in the remote shell's command") {
  const two_ended_suite file("[[test]]\non = 'server'\ncommand = ['sh', '-c', 'echo \"$HOST\"']");
  // No resolver accepts a name with a space, so none is asked.
  const std::string host = "$(echo ran) x";
  const finished done =
      run(soft() + file.line("--json -") + command{"--remote-shell", "env HOST={host}", host});
  CHECK(json::parse(done.out)["rows"][0]["output"] == host + '\n');
}

TEST_CASE("a lost server fails its row and ends the suite, after the client's teardown") {
  const two_ended_suite file(R"(
    [[test]]
    name = "login"
    command = ["true"]
    teardown = [{ on = "server", command = ["note", "far"] }, { command = ["note", "logout"] }]
    [[test]]
    name = "crash"
    needs = "login"
    on = "server"
    command = ["sh", "-c", "kill -KILL $PPID"]
    [[test]]
    command = ["note", "after"])");
  const side done = file.run(file.to_server());
  CHECK(done.exit_code == 1);
  CHECK(file.notes() == texts{"logout on client"});
  const texts verdicts = verdicts_of(done.report);
  REQUIRE(verdicts.size() == 3);
  CHECK(verdicts[1] == has("FAIL crash: lost the connection that runs commands on 127.0.0.1"));
  CHECK(verdicts[2] == has("FAIL login: teardown: lost the connection"));
}

TEST_CASE("a row on the client fails if the server has taken its target down meanwhile") {
  const two_ended_suite file(R"toml(
    [[test]]
    name = "export"
    on = "server"
    command = ["sh", "-c", "echo $PPID >{dir}/agent"]
    teardown = ["sh", "-c", "touch {dir}/begun; sleep 2; echo unexport >{dir}/notes"]
    [[test]]
    name = "write"
    needs = "export"
    command = ["sh", "-c", "kill -HUP $(cat {dir}/agent); until test -e {dir}/begun; do sleep 0.1; done"])toml");
  const side done = file.run(file.to_server());
  CHECK(done.exit_code == 1);
  CHECK(verdicts_of(done.report).at(1) == has("FAIL write: lost the connection"));
  CHECK(eventually([&] { return file.notes() == texts{"unexport"}; }));
}

TEST_CASE("a suite with a remote shell starts verbench serve, unless one is running") {
  const two_ended_suite file("[[test]]\nprogram = 'ib_write_lat'\noptions = { iters = 10 }");
  lasting_server server;
  const std::string flags = file.to_server("-p " + server.port());
  const side beside = file.run(flags);
  CHECK(beside.exit_code == 0);
  CHECK(beside.err.empty());

  server.running.signal(SIGTERM);
  server.running.wait();
  const side alone = file.run(flags);
  CHECK(alone.exit_code == 0);
  CHECK(alone.err == has("started verbench serve on 127.0.0.1 for this run"));
  // That server is gone, and its port is free again.
  CHECK(file.run(flags).err == has("started verbench serve"));
}

TEST_SUITE_END();
