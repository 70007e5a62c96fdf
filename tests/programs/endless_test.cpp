// --run_infinitely: one continuous load, and a row for each interval, whatever happens in it.

#include <algorithm>
#include <csignal>
#include <thread>

#include "pair.hpp"

using namespace programs;

namespace {

void await_rows(const process& end, std::size_t count) {
  REQUIRE(eventually([&] { return table_rows(end.out()).size() >= count; }));
}

both_sides stop_after(running_pair& pair, std::size_t rows) {
  await_rows(pair.client.value(), rows);
  pair.client.value().signal(SIGINT);
  return pair.finish();
}

double lowest_gbps(const side& end) {
  double lowest = 1e9;
  for (const json& row : end.rows())
    lowest = std::min(lowest, row["bandwidth"]["bytes_per_s"].get<double>() * 8 / 1e9);
  return lowest;
}

const std::string each_second = " -e --run_infinitely -D 1";

}  // namespace

TEST_SUITE_BEGIN("endless");

TEST_CASE("the rows lie end to end, with no drain or warm-up between them") {
  running_pair pair({"ib_read_bw --rate_limit 0.1" + each_second});
  pair.start_client();
  const both_sides done = stop_after(pair, 3);
  const json& rows = done.client.rows();
  for (std::size_t i = 1; i < rows.size(); ++i) {
    CHECK(rows[i]["from_client"]["warmup"] == 0);
    CHECK(rows[i]["from_client"]["lost"] == 0);
    CHECK(rows[i]["bandwidth"]["bytes_per_s"] <= 0.1e9 / 8 * 1.03);
  }
  CHECK(done.server.rows().at(1)["bandwidth"] == rows.at(1)["bandwidth"]);
  CHECK(done.client.exit_code == 0);
}

TEST_CASE(
    "a sender that is stopped across the end of a row gives a low row, which misses a limit") {
  running_pair pair({"ib_write_bw --rate_limit 0.1 --report_gbits --limit_bw 0.07" + each_second});
  pair.start_client();
  const process& client = pair.client.value();
  await_rows(client, 1);
  std::this_thread::sleep_for(700ms);
  client.signal(SIGSTOP);
  await_rows(pair.server, 2);  // On time, and of zero.
  std::this_thread::sleep_for(500ms);
  client.signal(SIGCONT);
  const both_sides done = stop_after(pair, 3);
  CHECK(lowest_gbps(done.client) < 0.05);
  CHECK(lowest_gbps(done.server) == 0);
  CHECK(done.client.exit_code == 3);
  CHECK(done.client.err == has("misses --limit_bw 0.07 in interval 2"));
}

TEST_CASE("rows come on time, as zero, while the peer is stopped, and accuse no link") {
  running_pair turns({"ib_send_lat --limit_lat 1e9" + each_second});
  running_pair datagrams({"ib_send_bw -c UD --rate_limit 100 --rate_units p" + each_second});
  for (running_pair* pair : {&turns, &datagrams}) pair->start_client();
  for (running_pair* pair : {&turns, &datagrams}) {
    await_rows(pair->client.value(), 1);
    pair->server.signal(SIGSTOP);
  }
  for (running_pair* pair : {&turns, &datagrams}) {
    await_rows(pair->client.value(), 3);
    pair->server.signal(SIGCONT);
  }
  const side idle = stop_after(turns, 4).client;
  CHECK(table_rows(idle.out).at(2) == std::vector<std::string>{"2", "0", "nan", "0.00"});
  CHECK(idle.rows().at(2)["latency"].is_null());
  CHECK(idle.exit_code == 3);
  const side unheard = stop_after(datagrams, 4).client;
  CHECK(lowest_gbps(unheard) == 0);
  CHECK_FALSE(contains(unheard.err, "lost"));
  CHECK(unheard.exit_code == 0);
}

TEST_CASE("rows come on time on a slow link, and a stop before the first is no pass") {
  running_pair slow(
      {"ib_write_bw -t 4 --run_infinitely -D 1", "", soft("--fault delay=50000"), soft()});
  running_pair early({"ib_write_bw -e --rate_limit 0.1 --run_infinitely -D 60"});
  slow.start_client();
  early.start_client();
  early.client.value().await_output("#bytes");
  const both_sides stopped = stop_after(early, 0);
  CHECK(stopped.client.exit_code == 1);
  CHECK(stopped.server.exit_code == 1);
  CHECK(eventually([&] { return table_rows(slow.client.value().out()).size() >= 2; }, 10s));
  const side done = stop_after(slow, 2).client;
  for (const json& row : done.rows()) CHECK(row["bandwidth"]["messages_per_s"] <= 21);
}

TEST_CASE("a loop that posts for longer than an interval gives late rows, and no false zero") {
  // Filling the send queue takes 2.4 s, at 6.7 messages per second. So does stopping the loop.
  running_pair slow(
      {"ib_write_bw -t 16 --run_infinitely -D 1", "", soft("--fault delay=150000"), soft()});
  slow.start_client();
  REQUIRE(eventually([&] { return table_rows(slow.client.value().out()).size() >= 2; }, 30s));
  const both_sides done = stop_after(slow, 2);
  for (const side& end : {done.client, done.server}) {
    CHECK(end.exit_code == 0);
    for (const json& row : end.rows()) {
      CHECK(row["bandwidth"]["messages_per_s"] >= 2);
      CHECK(row["bandwidth"]["messages_per_s"] <= 7);
    }
  }
}

TEST_CASE("writes that stop landing end the run, and lost datagrams are counted") {
  const std::string paced = " -t 8 -s 64 --rate_limit 1000 --rate_units p" + each_second;
  running_pair dropped({"ib_write_bw" + paced, "", soft("--fault drop-writes-after=100"), soft()});
  running_pair lossy({"ib_send_bw -c UD" + paced, "", soft("--fault loss=50"), soft()});
  dropped.start_client();
  lossy.start_client();
  const side half = stop_after(lossy, 2).client;
  CHECK(half.rows().at(1)["bandwidth"]["messages_per_s"] < 650);
  CHECK(half.rows().at(1)["from_client"]["lost"] > 100);
  const both_sides done = dropped.finish(20s);
  CHECK(done.client.exit_code == 1);
  CHECK(done.client.err == has("their data did not arrive"));
}

TEST_CASE("an interval that a gap leaves with no round trip misses no limit") {
  running_pair pair({"ib_read_lat --latency_gap 700000 --limit_lat 1e6" + each_second});
  pair.start_client();
  const side done = stop_after(pair, 2).client;
  CHECK(done.rows().at(0)["latency"].is_null());
  CHECK(done.exit_code == 0);
}

TEST_CASE("every kind of loop can be read while it runs") {
  const std::vector<std::string> lines{"ib_send_bw -b --threads 2 --rate_limit 0.1",
                                       "ib_write_bw -O --report-per-port --rate_limit 0.1",
                                       "ib_read_lat --reversed --rate_limit 50 --rate_units p",
                                       "raw_ethernet_bw --rate_limit 0.01"};
  for (const std::string& line : lines) {
    process both(soft() + ours(line + each_second + " --loopback"));
    INFO(line);
    await_rows(both, 1);
    both.signal(SIGINT);
    const finished done = both.wait();
    CHECK(done.exit_code == 0);
    CHECK(std::stod(table_rows(done.out).at(0).at(1)) > 0);
    CHECK(std::stod(table_rows(done.out).at(0).back()) > 0);
  }
}

TEST_SUITE_END();
