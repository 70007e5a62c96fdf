// Every run ends, and says why.

#include <csignal>
#include <thread>

#include <verbench/exchange/channel.hpp>

#include "pair.hpp"

using namespace programs;

namespace {

/// Kills one side in mid-run, and expects the other to say so within 2 s.
void check_survivor(const plan& what, bool kill_client) {
  INFO(what.client, kill_client ? ", client killed" : ", server killed");
  running_pair pair(what);
  pair.start_client();
  process& client = pair.client.value();
  client.await_output("#bytes");
  std::this_thread::sleep_for(20ms);
  (kill_client ? client : pair.server).signal(SIGKILL);
  const finished survivor = (kill_client ? pair.server : client).wait(2s);
  CHECK(survivor.exit_code == 1);
  CHECK(survivor.err == has(kill_client ? "the client went away" : "the server went away"));
}

}  // namespace

TEST_SUITE_BEGIN("ending");

TEST_CASE("the survivor of any test reports its peer's death within 2 s") {
  for (const bool rdma_cm : {false, true}) {
    for (const std::string& line : matrix_lines(rdma_cm)) {
      check_survivor({line + " -D 30"}, true);
      check_survivor({line + " -D 30"}, false);
    }
  }
}

TEST_CASE("a client that starts first waits for its server") {
  for (const std::string flag : {"", "-R"}) {
    const std::string port = free_port();
    process client(ours("ib_send_lat -d soft0 127.0.0.1 -p " + port) + words(flag));
    std::this_thread::sleep_for(300ms);
    CHECK(run(ours("ib_send_lat -d soft0 -p " + port)).exit_code == 0);
    CHECK(client.wait().exit_code == 0);
  }
}

TEST_CASE("a client with no server gives up after --connect_timeout, which is 10 s by default") {
  const auto check_gives_up_after = [](std::chrono::seconds limit, const std::string& flags) {
    const std::string port = free_port();
    process client(ours("ib_send_lat -d soft0 127.0.0.1 -p " + port + flags));
    CHECK(client.wait(limit - 500ms).exit_code == -1);
    const finished done = client.wait(10s);
    CHECK(done.exit_code == 1);
    CHECK(done.err ==
          has(fmt::format("no server answered at 127.0.0.1 port {} in {} s: Connection refused",
                          port, limit.count())));
    // soak and suite have no server of their own.
    CHECK(done.err == has("; start verbench serve there"));
  };
  check_gives_up_after(1s, " --connect_timeout 1");
  static_assert(verbench::detail::default_connect_timeout == 10s);
  if (thorough()) check_gives_up_after(10s, "");
}

TEST_CASE("a missing device is named, with what to try") {
  const scratch_folder folder;
  const finished unknown =
      run(soft() + ours("ib_send_lat -d mlx5_9 --json " + folder / "run.json"));
  CHECK(unknown.exit_code == 1);
  CHECK(unknown.err == has("no RDMA device is named 'mlx5_9'; -d takes one of: soft0"));
  CHECK(read_json(folder / "run.json")["status"] == "failed");
}

TEST_CASE("a test that a device cannot do exits 77 on both sides") {
  for (const plan& what :
       {plan{"ib_atomic_lat", "", soft("--profile irdma")},
        plan{"ib_send_bw -c UD", "", soft("--profile cxgb4")},
        plan{"ib_write_lat -c UC", "", soft("--profile mlx5-roce"), soft("--profile bnxt")}}) {
    const both_sides done = run_pair(what);
    INFO(what.client, done.client.err);
    CHECK(done.client.exit_code == 77);
    CHECK(done.server.exit_code == 77);
    CHECK(done.client.report["status"] == "unsupported");
  }
}

TEST_CASE("two different programs are told so") {
  running_pair pair({"ib_write_bw"});
  const finished client = run(soft() + ours("ib_read_lat 127.0.0.1 -p " + pair.port()));
  CHECK(client.exit_code == 2);
  CHECK(client.err == has("asks for read latency over RC, and the server runs write bandwidth"));
  CHECK(pair.server.wait().exit_code == 2);
}

TEST_CASE("Ctrl-C and SIGTERM keep the finished rows and write the JSON") {
  for (const int number : {SIGINT, SIGTERM}) {
    running_pair pair({"ib_write_bw -a -D 1"});
    pair.start_client();
    pair.client.value().await_output("\n 2  ");
    pair.client.value().signal(number);
    const both_sides done = pair.finish(5s);
    for (const side& end : {done.client, done.server}) {
      CHECK(end.exit_code == 1);
      CHECK(end.report["error"]["cause"].get<std::string>() == has("interrupted"));
      CHECK_FALSE(end.rows().empty());
      CHECK(table_rows(end.out).size() == end.rows().size());
    }
  }
  running_pair waiting({"ib_send_lat"});
  waiting.server.signal(SIGTERM);
  CHECK(waiting.server.wait(2s).exit_code == 1);
}

TEST_CASE("a busy port is named, and a restart on it works at once") {
  running_pair first({"ib_send_lat -n 10"});
  const std::string port = first.port();
  const finished second = run(ours("ib_send_lat -d soft0 -p " + port));
  CHECK(second.exit_code == 1);
  CHECK(second.err == has("TCP port " + port + ": Address already in use"));
  CHECK(first.finish().server.exit_code == 0);

  process again(ours("ib_send_lat -d soft0 -p " + port));
  CHECK(run(ours("ib_send_lat -d soft0 -n 10 localhost -p " + port)).exit_code == 0);
  CHECK(again.wait().exit_code == 0);
}

TEST_CASE("a run longer than the timeout is not cut, and its passive side sleeps") {
  for (const char* line : {"ib_read_lat", "ib_write_bw -R"}) {
    const both_sides done = run_and_verify({std::string(line) + " -D 3 --timeout 1"});
    CHECK(done.server.cpu_time < done.client.cpu_time / 4);
  }
}

TEST_CASE("a frozen peer ends the run after the timeout") {
  for (const std::string line : {"ib_send_bw -c UD", "ib_write_bw", "ib_send_lat -R"}) {
    running_pair pair({line + " -D 30 --timeout 1"});
    pair.start_client();
    pair.client.value().await_output("#bytes");
    pair.server.signal(SIGSTOP);
    const finished client = pair.client.value().wait(20s);  // It may have frozen holding a lock.
    INFO(line, client.err);
    CHECK(client.exit_code == 1);
    CHECK(client.err == has(" for 1 s"));
  }
}

TEST_CASE("both ends finish on a single core") {
  const command one_core = command{"taskset", "-c", std::to_string(::sched_getcpu())} + soft();
  for (const std::string& program : all_programs)
    run_and_verify({program + " -n 2000", "", one_core});
  CHECK(run(one_core + ours("ib_write_lat --loopback -n 20000")).exit_code == 0);
}

TEST_SUITE_END();
