// run_perftest_loopback and run_perftest_multi_devices, with shell scripts and real benchmarks.

#include <sched.h>

#include <algorithm>
#include <csignal>
#include <tuple>

#include "foreign.hpp"

using namespace programs;

namespace {

/// A core that this process may use.
std::string some_core() { return std::to_string(::sched_getcpu()); }

command on_one_core(const std::string& flags = "") {
  return ours("run_perftest_loopback " + flags + ' ' + some_core() + ' ' + some_core());
}

/// A command that runs one script as the server and another as the client.
command as_pair(const std::string& server, const std::string& client) {
  return {"sh", "-c", "if [ \"$1\" = localhost ]; then " + client + "; else " + server + "; fi",
          "sh"};
}

command on_devices(const std::string& script, const std::string& flags) {
  return ours("run_perftest_multi_devices " + flags) + command{"-C", script};
}

std::vector<std::string> sorted_lines(const std::string& text) {
  std::vector<std::string> found = lines(text);
  std::ranges::sort(found);
  return found;
}

const std::string shows_cores = "grep Cpus_allowed_list /proc/self/status";
/// Prints the ID of a grandchild of the launcher, and never ends by itself.
const std::string hangs = "sleep 300 & echo $!; wait";

void check_all_ended(const std::string& ids, std::size_t count) {
  REQUIRE(lines(ids).size() == count);
  for (const std::string& id : lines(ids)) CHECK(eventually([&] { return has_ended(id); }));
}

}  // namespace

TEST_SUITE_BEGIN("launchers");

TEST_CASE("the loopback launcher pins each side, adds localhost, and keeps the arguments") {
  const finished done =
      run(on_one_core() + command{"printf", "[%s]", "a b", "", "*", "$HOME", "-h"});
  CHECK(done.exit_code == 0);
  CHECK(done.out == "[a b][][*][$HOME][-h][a b][][*][$HOME][-h][localhost]");
  CHECK(run(on_one_core() + command{"echo  one word"}).out == "one word\none word localhost\n");

  const std::string core = some_core();
  const std::string all = words(run({"sh", "-c", shows_cores}).out).at(1);
  CHECK(words(run(ours("run_perftest_loopback " + core + ' ' + all) +
                  as_pair(shows_cores, shows_cores))
                  .out) == words("Cpus_allowed_list: " + core + " Cpus_allowed_list: " + all));
}

// Stock's client does not retry, and this server is too slow for a sleep of one second.
TEST_CASE("the client starts once the server listens") {
  const std::string stock_line = stock("ib_write_bw").front() + " -F -n 5 -p " + free_port();
  const std::string slowly = "timeout 1.5 sh -c 'while :; do :; done'; exec ";
  finished done;
  for (int attempt = 0; attempt == 0 || (attempt < max_stock_attempts && lost_its_clock(done));
       ++attempt)
    done = run(soft() + on_one_core() + as_pair(slowly + stock_line, stock_line + " localhost"));
  INFO(done.out, done.err);
  CHECK(done.exit_code == 0);
  CHECK(table_rows(done.out).size() == 2);
}

TEST_CASE("a side that fails gives the exit code, and the other side does not stay") {
  const finished no_server = run(on_one_core() + as_pair("exit 77", "echo started"));
  CHECK(no_server.exit_code == 77);
  CHECK(no_server.out.empty());

  process bad_client(on_one_core() + as_pair(hangs, "exit 3"));
  process bad_server(on_one_core("--timeout 1") + as_pair("sleep 2; exit 5", hangs));
  process late_server(on_one_core("--timeout 1") + as_pair(hangs, "true"));
  for (const auto& [launcher, code, reason] :
       {std::tuple{&bad_client, 3, "the server was ended, because its client failed"},
        {&bad_server, 5, "the client was ended, because its server failed"},
        {&late_server, 1, "outlived its client by 1 s"}}) {
    const finished done = launcher->wait();
    CHECK(done.exit_code == code);
    CHECK(done.err == has(reason));
    check_all_ended(done.out, 1);
  }
}

TEST_CASE("a signal ends every process, even one that ignores it") {
  process pair(on_one_core() + as_pair("trap '' TERM; " + hangs, hangs));
  // timeout puts its command in another process group.
  process several(on_devices("timeout 300 sh -c 'echo $$; exec sleep 300'; true", "-d a,b"));
  for (process* const launcher : {&pair, &several}) {
    REQUIRE(eventually([&] { return lines(launcher->out()).size() == 2; }));
    launcher->signal(launcher == &pair ? SIGTERM : SIGINT);
    const finished done = launcher->wait();
    CHECK(done.exit_code == 128 + SIGTERM);
    check_all_ended(done.out, 2);
  }
}

TEST_CASE("each device gets the words that perftest's launcher gives it") {
  const std::string script =
      R"sh(show() { echo "$(printf '[%s]' "$@")"; }; show -s 'a b' $((1 + 1)))sh";
  for (const std::string flags : {"-d a,b,a", "--devices a,b -r node2 -i 1,2 --gid_indexes 3,7"}) {
    const finished done = run(on_devices(script, flags));
    CHECK(done.exit_code == 0);
    CHECK(done.out == has("[-s][a b][2][-d][b][-p][15001]"));
    // Stock waits only for its last device, and cat for all of them.
    const finished theirs =
        run(command{"sh", "-c", R"("$@" | cat)", "sh"} +
            stock("run_perftest_multi_devices " + flags) + command{"-C", script});
    CHECK(sorted_lines(done.out) == sorted_lines(theirs.out));
  }
  CHECK(run(on_devices("printf [%s]", "-d $(id);x") + command{"-r", "a b"}).out ==
        "[-d][$(id);x][-p][15000][a b]");
  const std::string core = some_core();
  CHECK(words(run(on_devices(shows_cores + " #", "-d a -c " + core)).out).at(1) == core);
  const finished stray = run(on_devices("true", "-d a --size 8"));
  CHECK(stray.exit_code == 0);
  CHECK(stray.err == has("'--size' has no effect"));
}

TEST_CASE("one device's failure is the launcher's, and a skip does not hide it") {
  const finished done = run(on_devices("code() { exit $2; }; code", "-d 0,77,4,0"));
  CHECK(done.exit_code == 4);
  CHECK(done.err == has("the server on 77, with port 15001, exited with code 77"));
  CHECK(lines(done.err).size() == 2);
}

TEST_CASE("servers meet their clients, and one whose client never comes is ended") {
  const command device = soft();
  const std::string program = ours("ib_read_lat").front() + " -n 5";
  process servers(device + on_devices(program, "-d soft0,soft0,soft0 --timeout 2"));
  REQUIRE(eventually(
      [] { return is_listening("15000") && is_listening("15001") && is_listening("15002"); }));
  const finished clients = run(device + on_devices(program, "-d soft0,soft0 -r 127.0.0.1"));
  INFO(clients.err);
  CHECK(clients.exit_code == 0);
  CHECK(table_rows(clients.out).size() == 2);
  const finished served = servers.wait();
  CHECK(served.exit_code == 1);
  CHECK(served.err == has("with port 15002, was ended, because it had no client"));
  CHECK_FALSE(contains(served.err, "15001"));
}

TEST_CASE("the launchers name what is wrong with their command lines") {
  check_refused("run_perftest_loopback 0 1", "a command", "0 1 ib_write_bw");
  check_refused("run_perftest_loopback ib_write_bw -s 10", "'ib_write_bw' is not a core", "0-3");
  check_refused("run_perftest_loopback 0 ib_write_bw -s 10", "'ib_write_bw' is not a core", "0-3");
  check_refused("run_perftest_multi_devices -C true", "devices are missing", "-d");
  check_refused("run_perftest_multi_devices -d a", "command is missing", "-C");
  check_refused("run_perftest_multi_devices -d a,b -C true -x 1", "-x lists 1", "each device");
  check_refused("run_perftest_multi_devices -d a,b -C echo -c 0,x", "'x' is not a core", "0-3");
}

TEST_SUITE_END();
