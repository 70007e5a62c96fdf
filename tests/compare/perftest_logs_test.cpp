// perftest's output in logs of several hosts, devices and ends, and of runs that went wrong.

#include <fstream>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include "compare/made_up_text.hpp"
#include "compare/samples.hpp"
#include "results/comparison/compare.hpp"
#include "support/process.hpp"

namespace made_up_text {
namespace {

using samples::parsed;
using samples::refusal_to_read;
using samples::replaced;
using support::has;
namespace results = verbench::tools::results;

std::string read_as(const std::string& text) { return summary_of(parsed(text)); }

std::string notes_on(const std::string& text) {
  std::string all;
  for (const std::string& note : parsed(text).notes) all += note + '\n';
  return all;
}

std::string whole_run(double gbps, const std::string& device = "mlx5_0") {
  return banner{.device = device}.text() + table(gbps);
}

std::string latency_run(const std::string& table_heading, const std::string& figures) {
  return banner{"RDMA_Read Latency Test"}.text() + table_heading + figures + '\n' + rule;
}

verbench::tools::results::comparison_outcome compared(const std::string& older,
                                                      const std::string& newer) {
  return verbench::tools::results::compare_results(parsed(older), parsed(newer), {});
}

/// With stderr among stdout, as a terminal has them.
std::string terminal_of(const std::string& command) {
  return support::run({"sh", "-c", "exec 2>&1; " + command}).out;
}

}  // namespace

TEST_CASE("a prefix on every line makes no difference, and names the host") {
  const std::string session = samples::text_of("perftest-client.txt");
  const std::vector<std::pair<std::string, std::string>> hosts_by_prefix{
      {"node1: ", "node1"},
      {" 3: ", "rank 3"},
      {"[1,0]<stdout>:", "rank 0"},
      {"[prterun-node1-4711@1,2]<stdout>: ", "rank 2"},
      {"[5] ", "rank 5"},
      {"[pod/client-7f9/perftest] ", "pod/client-7f9/perftest"},
      {"client-1  | ", "client-1"},
      {"node1\t", "node1"},
      {"> > ", ""},
      {">", ""},
      {"# ", ""},
      {"2026-01-31T12:00:NN.123456789Z ", ""},
      {"2026-01-31T12:00:NN+01:00 stdout F ", ""},
      {"[2026-01-31 12:00:NN] ", ""},
      {"2026-01-31 12:00:NN,123 - INFO - ", ""},
      {"Jan  3 12:00:NN ", ""},
      {"Sat Jan 31 12:00:NN 2026[1,1]<stdout>:", "rank 1"},
      {"[   NN.123456] ", ""},
      {"17698608NN.123456 ", ""},
      {"> node1: 12:00:NN ", "node1"},
      {"\x1B[32mnode1:\x1B[0m ", "node1"},
  };
  for (const auto& entry : hosts_by_prefix) {
    INFO(entry.first);
    std::string text;
    int second = 0;
    for (const std::string& line : support::lines(session)) {
      const std::string& prefix = entry.first;
      const std::string now = fmt::format("{:02}", ++second % 60);
      text +=
          (support::contains(prefix, "NN") ? replaced(prefix, "NN", now) : prefix) + line + '\n';
    }
    const results::saved_result found = parsed(text);
    CHECK(summary_of(found) == read_as(session));
    CHECK(found.finished);
    CHECK(results::value_of(found.local, "host") == entry.second);
  }
}

TEST_CASE("each host is a stream of its own, and is compared with itself") {
  const std::string fast = prefixed("node1: ", whole_run(80));
  const std::string slow = prefixed("node10: ", whole_run(8));
  CHECK(read_as(interleaved(fast, slow)) ==
        "ib_write_bw RC on node1: 80; ib_write_bw RC on node10: 8");
  CHECK(compared(fast + slow, slow + fast).regressed.empty());
  CHECK(compared(slow, fast + slow).text == has("ib_write_bw RC -> ib_write_bw RC on node10"));
  CHECK(compared(fast + slow, slow + prefixed("node1: ", whole_run(40))).regressed ==
        std::vector<std::string>{"ib_write_bw RC on node1"});
  CHECK(notes_on(fast + "node2: Couldn't connect to node3:18515\n" + "ssh: no route to node4\n") ==
        has("no route to node4"));
  CHECK(notes_on(fast + "node2: Couldn't connect to node3:18515\n") == has("node2: Couldn't"));
}

TEST_CASE("among hosts, a server counts only if its own client is missing") {
  const auto end = [](const char* host, bool client, int local, int remote, double gbps) {
    return prefixed(host, (client ? "" : waiting) + banner{.of_client = client}.text() +
                              addresses(local, remote) + table(gbps));
  };
  const std::string pair = interleaved(end("a: ", false, 1, 2, 80), end("b: ", true, 2, 1, 80));
  CHECK(read_as(pair) == "ib_write_bw RC: 80");
  CHECK(notes_on(pair) == has("left out, as a server's"));
  CHECK(read_as(pair + end("c: ", false, 3, 4, 8)) ==
        "ib_write_bw RC on b: 80; ib_write_bw RC on c: 8");
}

TEST_CASE("runs on other devices, to other peers or in other memory are not rounds") {
  CHECK(read_as(whole_run(80) + whole_run(8, "mlx5_1") + whole_run(81)) ==
        "ib_write_bw RC at mlx5_0: 80 81; ib_write_bw RC at mlx5_1: 8");
  const auto to = [](int peer) { return banner{}.text() + addresses(1, peer); };
  CHECK(read_as(to(2) + table(80) + to(3) + table(8)) ==
        "ib_write_bw RC to LID 0x02: 80; ib_write_bw RC to LID 0x03: 8");
  const auto over_roce = [](const char* peer) {
    return banner{}.text() + " remote address: LID 0000 QPN 0x0011 PSN 0x5c1a2b\n" +
           " GID: 00:00:00:00:00:00:00:00:00:00:255:255:10:00:01:" + peer + '\n' + rule;
  };
  CHECK(read_as(over_roce("02") + table(80) + over_roce("130") + table(8)) ==
        "ib_write_bw RC to 10.0.1.2: 80; ib_write_bw RC to 10.0.1.130: 8");

  const auto on_gpu = [](int gpu, double gbps) {
    return fmt::format("initializing CUDA\nPicking device No. {}\n{}deallocating GPU buffer\n", gpu,
                       whole_run(gbps));
  };
  CHECK(read_as(on_gpu(0, 20) + whole_run(80)) == "ib_write_bw RC CUDA: 20; ib_write_bw RC: 80");
  CHECK(read_as(on_gpu(0, 20) + on_gpu(1, 9)) ==
        "ib_write_bw RC CUDA GPU 0: 20; ib_write_bw RC CUDA GPU 1: 9");
  CHECK(read_as(whole_run(80) + banner{}.text() + " Use ROCm memory : ON\n" + table(20)) ==
        "ib_write_bw RC: 80; ib_write_bw RC ROCm: 20");
}

TEST_CASE("two runs at once without prefixes are refused, however their lines fall") {
  const std::string one = banner{}.text();
  const std::string other = banner{.device = "mlx5_1"}.text();
  const std::string rows = row(65536, 80) + rule + row(65536, 8) + rule;
  const std::string sweeps = row(4, 1) + row(2, 0.1) + row(8, 2) + row(4, 0.2) + rule + rule;
  const std::vector<std::string> logs{
      one + other + heading() + rule + heading() + rows,
      one + other + table(80) + table(8),
      one + heading() + other + heading() + rows,
      one + heading() + other + heading() + row(65536, 80) + row(65536, 8) + rule + rule,
      one + heading() + row(2, 0.5) + other + heading() + sweeps,
      interleaved(whole_run(80), whole_run(8, "mlx5_1")),
      waiting + one + other + heading() + heading() + rows,
  };
  for (const std::string& text : logs) {
    INFO(text);
    CHECK(refusal_to_read(text) == has("are interleaved"));
  }
  CHECK(refusal_to_read(one + heading() + replaced(row(2, 1), "\n", "") + row(2, 2)) ==
        has("the row has 10 numbers, and its heading has 5 columns"));
}

TEST_CASE("both ends in one terminal are one run, if they print the same rows") {
  const std::string client = banner{}.text();
  const std::string server = banner{.device = "mlx5_1", .of_client = false}.text();
  const std::string rows = row(65536, 80) + rule + row(65536, 80) + rule;
  const std::vector<std::string> logs{
      waiting + client + server + heading() + rule + heading() + rows,
      waiting + server + heading("MB/sec") + client + heading() + rows,
      waiting + server + client + table(80) + table(80),
      waiting + client + table(80) + server + table(80),
      waiting + interleaved(server + table(80), client + table(80)),
  };
  for (const std::string& text : logs) {
    INFO(text);
    const results::saved_result found = parsed(text);
    CHECK(summary_of(found) == "ib_write_bw RC: 80");
    CHECK(found.finished);
    CHECK(results::value_of(found.local, "device") == "mlx5_0");
    CHECK(notes_on(text) == has("left out"));
  }
  const std::string sends = waiting + server + client + table(80) + table(79);
  CHECK(refusal_to_read(replaced(sends, "RDMA_Write", "Send")) == has("are interleaved"));
}

TEST_CASE("a bandwidth's unit is checked against size times message rate") {
  const std::string start = banner{}.text();
  const std::string mislabelled = start + heading("MB/sec") + row(65536, 80) + rule;
  CHECK(read_as(mislabelled) == "ib_write_bw RC: 80");
  CHECK(notes_on(mislabelled) == has("line 11: read as Gb/sec"));
  CHECK(parsed(mislabelled).tests[0].measurements[0][results::figure::peak_gbps] == 80.25);
  CHECK(read_as(start + heading() + "65536 5000 9600.00 9536.74 0.152588\n") ==
        "ib_write_bw RC: 80");
  CHECK(notes_on(whole_run(80)).empty());
  CHECK(notes_on(replaced(whole_run(80), "80.00", "40.00")) == has("is not size times message"));
  // The sum of one end's MB/sec and the other's Gb/sec.
  CHECK(refusal_to_read(start + heading() + "65536 5000 0.00 9616.74 0.305176\n") ==
        has("--report_gbits to both ends"));
}

TEST_CASE("ticks are never taken for microseconds") {
  const std::string in_us = "2 1000 26.39 98.00 27.74 28.61 1.02 31.50 98.00";
  CHECK(read_as(latency_run(latency_heading, in_us)) == "ib_read_lat RC: 27.74");
  CHECK(refusal_to_read(latency_run(replaced(latency_heading, "usec", "cycles"), in_us)) ==
        has("the table is in cycles"));
  // As Debian 12's perftest and verbench 0.1.0 printed them on the embedded device.
  const std::string timed = " #bytes        #iterations       t_avg[usec]    tps average\n";
  for (const std::string& text : {
           latency_run(latency_heading,
                       "2 1000 5684.00 83447.00 5880.00 6015.13 -nan 6297.00 83447.00"),
           latency_run(latency_heading,
                       "2 1000 6639.50 9800343.00 6774.50 105083.61 -nan 9747165.50 9800343.00"),
           latency_run(
               latency_heading,
               "2 1000 16415.00 6205127.00 17103.75 37058.90 274146.53 45599.75 4118527.75"),
           latency_run(timed, "2 474127 5157.70 474126.76"),
       })
    CHECK(refusal_to_read(text) == has("the figures are cycles"));
  CHECK(refusal_to_read(terminal_of(
            TOOLS_DIR "/bench/ib_write_lat --loopback -d soft0 -n 20 -C")) == has("cycles"));
}

TEST_CASE("a row is read after a colour code or a progress line, and refused after other text") {
  const auto with = [](const std::string& before) {
    return banner{}.text() + heading() + row(2, 1) + before + row(4, 0.5) + row(8, 4) + rule;
  };
  for (const char* before : {"\x1B[0m", "\x1B[1;31m", "^[[0m", "[0m", "\x1B]0;title\a", "\x1B]",
                             "^C", "ib_write_bw: measuring 4 bytes\r\x1B[K"})
    CHECK(read_as(with(before)) == "ib_write_bw RC: 1 0.5 4");
  CHECK(refusal_to_read(with("node2:")) == has("line 12: the row has other text before it"));
}

TEST_CASE("a table without a title is a test, named by its command if that is shown") {
  CHECK(read_as(table(80) + table(8)) ==
        "untitled bandwidth table: 80; untitled bandwidth table #2: 8");
  CHECK(read_as(whole_run(80) + "\n$ ib_write_bw -q 4 node2\n" + table(30)) ==
        "ib_write_bw RC: 80; ib_write_bw RC #2: 30");
  const std::string command = "$ /usr/bin/ib_send_bw -b -cUC node2 | tail -c 200\n";
  CHECK(read_as(command + table(80) + command + table(81) + table(7)) ==
        "ib_send_bw UC bidirectional: 80 81; untitled bandwidth table: 7");
  CHECK(compared(table(80), whole_run(40)).regressed.size() == 1);
  CHECK(samples::refusal_of([] { compared(table(80), whole_run(4) + whole_run(8, "mlx5_1")); }) ==
        has("no test is in both"));
  CHECK(refusal_to_read("hello\n" + row(2, 1)) == has("from line 2 on have no heading"));
}

TEST_CASE("older and wider column sets are read by their headings") {
  const auto only_row = [](const std::string& text) {
    return parsed(text).tests.at(0).measurements.at(0);
  };
  const results::measurement five =
      only_row(latency_run(" #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]\n",
                           "2 1000 1.15 5.20 1.35"));
  CHECK(five[results::figure::median_us] == 1.35);
  CHECK(!five[results::figure::mean_us]);
  const results::measurement four =
      only_row(replaced(heading("MB/sec"), "MsgRate[Mpps]", "") + "1024 5000 3001.00 3000.00\n");
  CHECK(four[results::figure::bytes_per_s] == 3000.0 * 1048576);
  CHECK(four[results::figure::messages_per_s] == 3000.0 * 1024);
  const std::string per_port = replaced(
      heading(), "\n",
      " BW Port1[Gb/sec] MsgRate Port1[Mpps] BW Port2[Gb/sec] MsgRate Port2[Mpps] CPU_Util[%]\n");
  CHECK(read_as(per_port + replaced(row(65536, 80), "\n", " 40.00 0.07 40.00 0.07 6.25\n")) ==
        "untitled bandwidth table: 80");
  CHECK(read_as("| #bytes | #iterations | BW peak[Gb/sec] | BW average[Gb/sec] |\n|---|---|\n"
                "| 64 | 5000 | 3.10 | 3.00 |\n") == "untitled bandwidth table: 3");
}

TEST_CASE("a timed row without messages has a bandwidth of 0, and no latency") {
  CHECK(read_as(banner{}.text() + heading() + row(65536, 80) +
                "ib_write_bw: at 65536 bytes, no message fell in the measured window\n" +
                "65536 0 0.00 0.00 0.000000\n") == "ib_write_bw RC: 80 0");
  CHECK(read_as(latency_run(" #bytes #iterations t_avg[usec] tps average\n",
                            "2 5 2.33 428694.80\n2 0 nan 0.00")) == "ib_read_lat RC: 2.33 none");
}

TEST_CASE("the rounds in one table share a connection, and those of two runs do not") {
  const std::string repeated = banner{}.text() + heading() + row(2, 1) + row(2, 1.5) + rule;
  const auto rounds = parsed(repeated + repeated).tests.at(0).measurements;
  REQUIRE(rounds.size() == 4);
  CHECK(rounds[1].shares_connection);
  CHECK(!rounds[2].shares_connection);
}

TEST_CASE("a run that died has failed, and keeps its rows") {
  const std::string begun = banner{}.text() + heading() + row(2, 1) + row(4, 2);
  // perftest ends a row's line only when it prints the next.
  for (const std::string& text :
       {begun + " Completion with error at client\nscnt=128, ccnt=0\n1\n",
        begun.substr(0, begun.size() - 1) + " Completion with error at client\n"}) {
    CHECK(read_as(text) == "ib_write_bw RC: FAIL 1 2");
    CHECK(parsed(text).tests[0].reason == "Completion with error at client");
    CHECK(compared(begun + rule, text).regressed.size() == 1);
    CHECK(compared(text, text).incomplete);
  }
  CHECK(read_as(begun + "Killed\n") == "ib_write_bw RC: FAIL 1 2");
  CHECK(read_as(begun + "Couldn't read a counter\n" + row(8, 4) + rule) == "ib_write_bw RC: 1 2 4");
  CHECK(read_as(begun + rule + "ib_write_bw: measured 2.00 s\n" +
                "ib_write_bw: the best average, 2 Gb/sec, misses --limit_bw 5\n") ==
        "ib_write_bw RC: FAIL 1 2");
  CHECK(!parsed(begun + whole_run(80, "mlx5_1")).finished);
  CHECK(!parsed(begun + rule + "ib_write_bw: interrupted\n").finished);
  CHECK(read_as(banner{}.text() + addresses(1, 2) + table(80) + banner{}.text()) ==
        "ib_write_bw RC: FAIL 80");
}

TEST_CASE("our own programs' failures are told from their notices") {
  const auto outcome_of = [](const std::string& before, const std::string& flags) {
    const std::string text = terminal_of(
        fmt::format("{} {}/bench/ib_write_bw --loopback -d soft0 {}", before, TOOLS_DIR, flags));
    INFO(text);
    return parsed(text + whole_run(80) + text).tests.at(0).outcome;
  };
  CHECK(read_as(whole_run(8) + "ib_write_bw: at 65536 bytes this is 8% of the line rate\n") ==
        "ib_write_bw RC: 8");
  CHECK(outcome_of("", "-n 20") == results::verdict::pass);
  CHECK(outcome_of("", "-D 1 -e --rate_limit 0.9 --rate_units p 2>/dev/null") ==
        results::verdict::fail);
  CHECK(outcome_of(TOOLS_DIR "/verbench/verbench soft --fault port-down-after=600 --",
                   "-a -n 50") == results::verdict::fail);
  std::string missed = banner{}.text() + addresses(1, 2) + table(80);
  missed.replace(missed.rfind("\n---"), 1, "Error: BW result is below bw limit\n");
  CHECK(read_as(missed) == "ib_write_bw RC: FAIL 80");
  CHECK(outcome_of("", "-n 20 --limit_bw 99999999") == results::verdict::fail);
  CHECK(outcome_of(TOOLS_DIR "/verbench/verbench soft --fault max-packet=64 --", "-a -n 20 -u 1") ==
        results::verdict::fail);
}

TEST_CASE("compare and report name the rows that they leave out, and each row's device") {
  const support::scratch_folder folder;
  const std::string log = folder / "log.txt";
  std::ofstream(log) << whole_run(80) << row(4096, 3) << whole_run(8, "soft0");
  const std::string note = "line 13: left out, as figures outside any table";
  const std::string verbench = TOOLS_DIR "/verbench/verbench";
  CHECK(support::run({verbench, "compare", log, log}).err == has("log.txt', " + note));
  CHECK(support::run({verbench, "report", "--markdown", log}).out == has(note));
  const support::finished csv = support::run({verbench, "report", "--csv", log});
  CHECK(csv.err == has(note));
  CHECK(csv.out == has(",mlx5_0,,,,ib_write_bw RC at mlx5_0,"));
  CHECK(csv.out == has(",soft0,,,true,ib_write_bw RC at soft0,"));
}

}  // namespace made_up_text
