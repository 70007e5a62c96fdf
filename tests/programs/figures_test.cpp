// Each figure against an answer that is known some other way: a rate limit, a delay, or the clock.

#include <chrono>
#include <csignal>
#include <random>
#include <thread>

#include <fmt/format.h>

#include "trace.hpp"

using namespace programs;
using doctest::Approx;

namespace {

double gbps_of(const json& row) { return row["bandwidth"]["bytes_per_s"].get<double>() * 8 / 1e9; }

/// Seeded command lines of the bandwidth programs.
class mixer {
 public:
  explicit mixer(unsigned seed) : random_(seed) {}

  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[random_() % values.size()];
  }

  std::string line() {
    std::string text =
        one_of({"ib_write_bw", "ib_read_bw", "ib_send_bw", "ib_write_bw --write_with_imm"});
    text += one_of({" -s 64", " -s 4096", " -s 65536"});
    text += one_of({"", " -q 3", " -l 4", " -Q 8", " --threads 2", " --reversed"});
    return text;
  }

 private:
  std::mt19937 random_;
};

unsigned seeds(unsigned usual) { return thorough() ? 10 * usual : usual; }

}  // namespace

TEST_SUITE_BEGIN("figures");

TEST_CASE("a timed row divides by its whole window, so one burst in it shows the rate limit") {
  // A burst of 16 MiB every 2.39 s, and margins of 1 s.
  const std::string flags = " -e -D 4 -s 1M --burst_size 16 --rate_limit 0.05625 --report_gbits";
  running_pair writes({"ib_write_bw --limit_bw 5" + flags});
  running_pair sends({"ib_send_bw" + flags});
  writes.start_client();
  sends.start_client();
  const both_sides written = writes.finish();
  const both_sides sent = sends.finish();
  CHECK(written.client.exit_code == 3);
  for (const side& end : {written.client, written.server, sent.client, sent.server}) {
    REQUIRE(end.rows().size() == 1);
    CHECK(end.rows()[0]["iterations"] == 16);
    CHECK(gbps_of(end.rows()[0]) == Approx(0.05625).epsilon(0.001).scale(0));
  }
}

TEST_CASE("a stall across the start of the window is in the row") {
  running_pair stream({"ib_write_bw -D 4 -e --rate_limit 0.1"});
  running_pair turns({"ib_read_lat -D 4 -e"});
  for (running_pair* pair : {&stream, &turns}) pair->start_client();
  for (running_pair* pair : {&stream, &turns}) pair->client.value().await_output("#bytes");
  // The window is from 1 s to 3 s, and this takes most of its first half.
  std::this_thread::sleep_for(800ms);
  for (running_pair* pair : {&stream, &turns}) pair->client.value().signal(SIGSTOP);
  std::this_thread::sleep_for(1700ms);
  for (running_pair* pair : {&stream, &turns}) pair->client.value().signal(SIGCONT);
  CHECK(gbps_of(stream.finish().client.rows().at(0)) < 0.06);
  CHECK(turns.finish().client.rows().at(0)["latency"]["max_us"] > 1.6e6);
}

TEST_CASE("a window with no message says so, accuses no link, and is no pass") {
  for (const std::string program : {"ib_write_bw", "ib_read_bw -q 2", "ib_send_bw -c UD"}) {
    const both_sides done = run_pair({program + " -e -D 1 --rate_limit 0.9 --rate_units p"});
    INFO(program);
    CHECK(done.client.err == has("no message fell in the measured window"));
    CHECK_FALSE(contains(done.client.err + done.server.err, "arrive"));
    CHECK(done.client.exit_code == 1);
    CHECK(done.client.rows().at(0)["iterations"] == 0);
  }
  // Only the first queue pair has had its turn.
  CHECK(
      loopback("ib_read_bw -e -q 4 -D 1 --rate_limit 1.5 --rate_units p").rows()[0]["iterations"] ==
      1);
}

TEST_CASE("a warm-up ends early on a slow link, and the figure is still the link's") {
  const command slow = soft("--fault delay=20000");
  const json stream = loopback("ib_write_bw -t 8 -D 1", slow).rows()[0];
  CHECK(stream["from_client"]["warmup"] <= 28);  // Of 256, at 50 a second.
  CHECK(stream["bandwidth"]["messages_per_s"] <= 51);
  CHECK(stream["bandwidth"]["messages_per_s"] >= 25);
  for (const std::string line : {"ib_atomic_lat -A CMP_AND_SWAP -D 1", "ib_write_lat -D 1"}) {
    const both_sides done = run_and_verify({line, "", slow, soft()});
    CHECK(done.client.rows()[0]["from_client"]["warmup"] <= 28);  // Of 1,000.
  }
}

TEST_CASE("the rate of a timed latency run includes its gaps") {
  const json row = loopback("ib_read_lat -D 1 --latency_gap 10000").rows()[0];
  CHECK(row["latency"]["round_trips_per_s"] <= 100);
  CHECK(row["latency"]["round_trips_per_s"].get<double>() ==
        Approx(row["iterations"].get<double>()).epsilon(0.1));
}

TEST_CASE("-C puts ticks under headings that say so") {
  for (const char* line : {"ib_write_lat -C -n 10", "ib_read_lat -C -D 1 -e"}) {
    const std::string out = loopback(line).out;
    CHECK(out == has("t_avg[cycles]"));
    CHECK_FALSE(contains(out, "usec"));
  }
}

TEST_CASE("raw Ethernet loses no frames of many queue pairs, and keeps every sample") {
  const json both = loopback("raw_ethernet_bw -b -q 4 -n 100").rows()[0];
  CHECK(both["from_server"]["delivered"] == 400);
  CHECK(loopback("raw_ethernet_lat -n 5 -U").rows()[0]["latency"]["samples_us"].size() == 5);
}

TEST_CASE("each row says how disturbed each side was") {
  // Both sides spin on one core, so each must give way to the other.
  const command one_core =
      command{"taskset", "-c", words(contents_of("/proc/self/stat")).at(38)} + soft();
  const json shared = loopback("ib_send_lat -n 200", one_core).rows()[0]["disturbance"];
  for (const char* end : {"client", "server"}) {
    CHECK(shared[end]["involuntary_switches"] >= 200);
    CHECK(shared[end]["elapsed_ns"] > 0);
    CHECK(shared[end]["steal_ns"].is_number());
  }
  CHECK(loopback("ib_write_bw -n 20").rows()[0]["disturbance"]["server"]["elapsed_ns"] == 0);
}

TEST_CASE("a result says that another program kept a CPU busy") {
  const process hog({"sh", "-c", "while :; do :; done"});
  CHECK(loopback("ib_write_bw -n 20").report["other_load"] > 0);
}

TEST_CASE("on a terminal, one last line says what the table cannot") {
  const auto on_terminal = [](const std::string& program, const std::string& flags) {
    const std::string line = ours(program).front() + " -d soft0 --loopback >/dev/null " + flags;
    return run({"script", "-qec", line, "/dev/null"}).out;
  };
  const std::string paced = on_terminal("ib_write_bw", "-D 1 -e --rate_limit 0.1");
  CHECK(paced == has("measured 1.00 s; 0."));
  CHECK(paced == has("% of the line rate; asked for 0.1 Gb/s and achieved 0.0"));
  CHECK(on_terminal("ib_read_lat", "-D 1 -e") == has(", 99.9% "));
  CHECK_FALSE(contains(loopback("ib_write_bw -n 5").err, "measured"));
}

TEST_CASE(
    "seeded: the bytes that the device moved, over the run's one second, agree with the row") {
  for (unsigned seed = 1; seed <= seeds(3); ++seed) {
    const std::string line = mixer(seed).line() + " -D 1";
    INFO(line);
    const traced_pair seen(line);
    const auto moved = static_cast<double>(seen.client.sum("qp_totals", "bytes") +
                                           seen.server.sum("qp_totals", "bytes"));
    for (const side& end : {seen.done.client, seen.done.server}) {
      const json& row = end.rows().at(0);
      const json& flow = row[contains(line, "reversed") ? "from_server" : "from_client"];
      // All but the warm-up and the last full queues went in the one measured second.
      const double untimed =
          (flow["warmup"].get<double>() + (128 * end.option("queue_pairs").get<double>())) *
          row["size_bytes"].get<double>();
      const double per_s = row["bandwidth"]["bytes_per_s"];
      CHECK(per_s <= moved * 1.02);
      CHECK(per_s >= (moved - (2 * untimed)) * 0.95);
    }
  }
}

TEST_CASE("seeded: no row beats its rate limit") {
  for (unsigned seed = 1; seed <= seeds(8); ++seed) {
    mixer pick(seed);
    std::string line = pick.line();
    const int limit = pick.one_of({500, 2000});
    line += fmt::format(" --rate_units p --rate_limit {}", limit);
    line += pick.one_of({"", " --burst_size 4", " --burst_size 64"});
    line += pick.one_of({" -n 128", " -n 100", " -D 1"});
    INFO(line);
    const both_sides done = run_pair({line});
    REQUIRE(done.client.exit_code == 0);
    const bool server_sends = contains(line, "reversed");
    const auto rate = [](const side& end) {
      return end.rows()[0]["bandwidth"]["messages_per_s"].get<double>();
    };
    // Threads reach their first post at slightly different times, and so do the two sides.
    CHECK(rate(server_sends ? done.server : done.client) <= limit * 1.02);
    CHECK(rate(server_sends ? done.client : done.server) <= limit * 1.2);
  }
}

TEST_CASE("seeded: each limit gives exit 3 when it is out of reach, on either side") {
  for (unsigned seed = 1; seed <= seeds(12); ++seed) {
    mixer pick(seed);
    std::string line = pick.line();
    std::string limit = pick.one_of({" --limit_bw 1e9", " --limit_msgrate 1e4"});
    if (seed % 2 == 0) {
      line = pick.one_of({"ib_send_lat", "ib_write_lat", "ib_read_lat", "ib_atomic_lat"});
      line += pick.one_of({"", " --reversed", " --rate_limit 9999 --rate_units p"});
      limit = " --limit_lat 0.001";
    }
    line += pick.one_of({" -n 40", " -n 40 --repeat 2"});
    INFO(line, limit);
    const both_sides done = run_pair({line + limit, limit});
    CHECK(done.client.exit_code == 3);
    CHECK(done.server.exit_code == 3);
  }
}

TEST_SUITE_END();
