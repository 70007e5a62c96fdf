// verbench serve: whom it serves, what it refuses, and that it lasts.

#include <csignal>
#include <filesystem>
#include <list>

#include <verbench/control/hello.hpp>
#include <verbench/exchange/tcp.hpp>

#include "suite/lasting.hpp"

using namespace programs;

namespace {

struct footprint {
  std::ptrdiff_t descriptors;
  std::ptrdiff_t threads;
  std::size_t shared_blocks;  ///< The embedded device has one for each open device.
  long resident_kib;
};

footprint footprint_of(const process& server) {
  const std::string home = "/proc/" + std::to_string(server.id());
  const auto entries = [&](const char* folder) {
    return std::distance(std::filesystem::directory_iterator(home + folder), {});
  };
  const auto blocks =
      std::ranges::count_if(lines(contents_of(home + "/maps")),
                            [](const std::string& map) { return contains(map, "memfd:"); });
  return {entries("/fd"), entries("/task"), static_cast<std::size_t>(blocks),
          4 * std::stol(words(contents_of(home + "/statm")).at(1))};
}

/// Once the server has logged that many runs, and so has cleared up after them.
void await_log(const lasting_server& server, std::size_t runs) {
  REQUIRE(eventually([&] { return lines(server.running.err()).size() >= runs; }));
}

}  // namespace

TEST_SUITE_BEGIN("serve");

TEST_CASE("one server serves every program, over TCP and rdma_cm, and tune too") {
  lasting_server server;
  std::vector<std::string> lines_to_run{
      "ib_write_bw -R -b",   "ib_read_lat -R --control_by_tcp",
      "ib_send_bw -c UD -g", "ib_atomic_bw -c XRC -A CMP_AND_SWAP",
      "raw_ethernet_lat",    "raw_ethernet_bw -b --repeat 2"};
  lines_to_run.insert(lines_to_run.end(), all_programs.begin(), all_programs.end());
  for (const std::string& line : lines_to_run) {
    const finished done = run(server.client(line + " -n 50"));
    INFO(line, ": ", done.err);
    CHECK(done.exit_code == 0);
    CHECK(table_rows(done.out).at(0).at(1) == "50");
  }
  const finished tuned =
      run(server.client("verbench tune --goal rate --budget 60 -I 0 -l 1 -Q 1 -t 16 -q 1"));
  INFO(tuned.err);
  CHECK(tuned.exit_code == 0);

  await_log(server, lines_to_run.size() + 1);
  server.running.signal(SIGTERM);
  const finished ended = server.running.wait();
  CHECK(ended.exit_code == 0);
  CHECK(ended.err == has("verbench serve: read latency over RC for 127.0.0.1: done in"));
  CHECK(ended.err == has("verbench tune for 127.0.0.1: done in"));
  CHECK_FALSE(sounds_like_trouble(ended.err));
}

TEST_CASE("raw Ethernet against a server counts what arrived, in frames of its own type") {
  const lasting_server server;
  const scratch_folder folder;
  const command client =
      soft("--capture " + (folder / "sent.pcap")) +
      ours("raw_ethernet_bw -n 20 -s 100 -B 02:00:00:00:00:07 --json " + (folder / "run.json")) +
      command{"-p", server.port(), "127.0.0.1"};
  REQUIRE(run(client).exit_code == 0);
  const json flow = read_json(folder / "run.json")["rows"][0]["from_client"];
  CHECK(flow["sent"] == 20);
  CHECK(flow["delivered"] == 20);
  CHECK(contents_of(folder / "sent.pcap") == has(std::string("\x02\0\0\0\0\x07\x88\xb5", 8)));
  check_refused("raw_ethernet_bw --sniffer 127.0.0.1", "only -B applies", "--server there");
}

TEST_CASE("others are told that it is busy, and a suite waits its turn") {
  const lasting_server server;
  const process first(server.client("ib_write_bw -D 100 --rate_limit 0.01"));
  first.await_output("#bytes");
  for (const char* line : {"ib_send_lat", "ib_send_lat -R", "verbench tune --goal rate"}) {
    const finished second = run(server.client(line));
    CHECK(second.exit_code == 1);
    CHECK(second.err == has(": the server is busy with write bandwidth over RC for 127.0.0.1"));
  }
  const suite_on_disk mine("[[test]]\nprogram = 'ib_send_lat'");
  process waiting(server.client("verbench suite " + mine.path));
  await_log(server, 4);
  first.signal(SIGKILL);
  CHECK(waiting.wait().exit_code == 0);
}

TEST_CASE("a killed client, garbage, a stock client and a failed run leave it serving") {
  const lasting_server server;
  for (const char* line :
       {"ib_send_bw -D 100", "ib_write_lat -D 100 -R", "raw_ethernet_lat -D 100"}) {
    const process doomed(server.client(line));
    doomed.await_output("#bytes");
    const std::size_t logged = lines(server.running.err()).size();
    doomed.signal(SIGKILL);
    await_log(server, logged + 1);
    CHECK(lines(server.running.err()).back() == has("the client went away"));
  }
  std::list<verbench::exchange::tcp> strangers;
  const std::string hello(verbench::detail::hello_message);
  for (const std::string& text : {std::string("GET / HTTP/1.1\r\n\r\n"), hello + "\x04\xff\xff\xff",
                                  hello + std::string("\x04\0\0\x07\x06\x04\x7f\x7f\x7f\0\0", 11),
                                  std::string("6.06\0\0\0\0\0\0\0\0\0\0\0\0", 16), std::string()}) {
    strangers.push_back(verbench::exchange::tcp::connect(
        "127.0.0.1", static_cast<std::uint16_t>(std::stoi(server.port()))));
    strangers.back().send(std::as_bytes(std::span(text)), verbench::detail::after(5s));
  }
  strangers.clear();
  const command address{"-p", server.port(), "127.0.0.1"};
  CHECK(run(soft("--fault error-after=5") + ours("ib_write_bw") + address).err == has("status"));
  CHECK(run(server.client("ib_read_bw -n 10")).exit_code == 0);
}

TEST_CASE("it caps memory, queue pairs and time") {
  const lasting_server server("--bind 127.0.0.1 --max-memory 16M --max-qps 4 --max-duration 2");
  const auto check_run = [&](const std::string& line, int exit_code, const std::string& says) {
    const finished done = run(server.client(line));
    CHECK(done.exit_code == exit_code);
    CHECK(done.err == has(says));
  };
  check_run("ib_write_bw -s 32M", 2, "max_memory");
  check_run("ib_write_bw -q 3 --threads 2", 2, "needs 6 queue pairs, and it allows 4");
  check_run("ib_write_bw -D 1 --repeat 2", 2, "needs over 2 s, and it allows 2");
  check_run("ib_read_lat -n 1000000 --latency_gap 1000", 1, "its time limit of 2 s");
  check_run("ib_write_bw --run_infinitely --rate_limit 0.1", 1, "its time limit of 2 s");
  check_run("verbench tune --goal rate --budget 100 -q 5", 2, "needs 5 queue pairs");
  check_run("ib_write_bw -q 4 -n 10", 0, "software device");
}

TEST_CASE("beyond loopback it needs a token or --open") {
  check_refused("verbench serve", "anyone who can reach this host", "--token-file");
  check_refused("verbench serve --bind 0.0.0.0", "anyone who can reach this host", "--open");
  check_refused("verbench serve --bind 127.0.0.1 -d absent", "no RDMA device is named", "soft0", 1);
  check_refused("verbench serve --token-file /dev/null", "must hold one line", "/dev/urandom");
  check_refused("verbench serve --token-file /dev/zero", "must hold one line", "/dev/urandom");
  check_refused("verbench serve --open --max-qps 0", "--max-qps 0", "1 to 16384");
  check_refused("verbench serve --open node2", "no use for 'node2'", "--bind");
}

TEST_CASE("a token keeps others out, of a benchmark's own server too") {
  const scratch_folder folder;
  write_file(folder / "server", "a secret\n");
  write_file(folder / "copy",
             "\xef\xbb\xbf"
             "a secret\r\n");
  write_file(folder / "longer", "a secreta secret");
  check_refused("ib_send_lat --token-file " + (folder / "copy") + " --json " + (folder / "./copy"),
                "--json would overwrite", "another file");
  const lasting_server server("--bind 127.0.0.1 --token-file " + (folder / "server"));
  for (const std::string line :
       {"ib_send_lat", "ib_send_lat -R", "raw_ethernet_bw", "verbench suite quick"}) {
    const finished without = run(server.client(line));
    CHECK(without.exit_code == 2);
    CHECK(without.err == has(": the server needs a token; give both sides the same --token-file"));
    CHECK(run(server.client(line + " --token-file " + (folder / "longer"))).err ==
          has("another token"));
    CHECK(run(server.client(line + " --token-file " + (folder / "copy"))).exit_code == 0);
  }
  CHECK_FALSE(contains(server.running.err(), "secret"));

  running_pair pair(
      {"ib_send_lat --token-file " + (folder / "copy"), "--token-file " + (folder / "server")});
  CHECK(run(soft() + ours("ib_send_lat 127.0.0.1 -p " + pair.port())).exit_code == 2);
  const both_sides done = pair.finish();
  CHECK(done.server.exit_code == 0);
  CHECK_FALSE(contains(done.client.report.dump(), "secret"));
}

TEST_CASE("runs leave no memory, descriptors, threads or devices behind") {
  const lasting_server server;
  const std::vector<std::string> kinds{"ib_write_bw -n 5 -q 2", "ib_send_lat -n 5 -R",
                                       "ib_read_bw -n 5 -c XRC", "raw_ethernet_lat -n 5",
                                       "ib_send_bw -n 5 -c UD -s 1M"};
  std::size_t done = 0;
  const auto run_until = [&](std::size_t total) {
    for (; done < total; ++done) {
      const std::string& line = kinds[done % kinds.size()];
      REQUIRE(run(server.client(line)).exit_code == (line == kinds.back() ? 2 : 0));
    }
    await_log(server, total);
    eventually(
        [&, settled = footprint_of(server.running).threads] {
          return footprint_of(server.running).threads < settled;
        },
        200ms);
    return footprint_of(server.running);
  };
  const footprint early = run_until(25);
  const footprint late = run_until(thorough() ? 1025 : 100);
  MESSAGE("resident KiB after 25 and ", done, " runs: ", early.resident_kib, " and ",
          late.resident_kib);
  // The embedded device lets go of a peer when it meets the next, so one may be left over.
  CHECK(late.descriptors <= early.descriptors + 2);
  CHECK(late.threads <= early.threads);
  CHECK(late.shared_blocks <= early.shared_blocks + 1);
#ifndef __SANITIZE_ADDRESS__  // It holds freed memory back, and looks for leaks by itself.
  CHECK(late.resident_kib < early.resident_kib + 1024);
#endif
}

TEST_SUITE_END();
