// What scripts read.

#include <algorithm>
#include <cmath>
#include <csignal>
#include <numeric>

#include "pair.hpp"

using namespace programs;

namespace {

/// Each list that follows a heading such as "#, usec".
std::vector<std::vector<double>> sample_lists(const std::string& out) {
  std::vector<std::vector<double>> lists;
  for (const std::string& line : lines(out)) {
    if (line.starts_with("#, ")) lists.emplace_back();
    if (!lists.empty() && line.starts_with(std::to_string(lists.back().size() + 1) + ", "))
      lists.back().push_back(std::stod(words(line).back()));
  }
  return lists;
}

double column(const std::string& out, std::size_t index, std::size_t row = 0) {
  return std::stod(table_rows(out).at(row).at(index));
}

std::vector<std::string> keys_of(const nlohmann::ordered_json& object) {
  std::vector<std::string> keys;
  for (const auto& item : object.items()) keys.push_back(item.key());
  return keys;
}

}  // namespace

TEST_SUITE_BEGIN("output");

TEST_CASE("there are five bandwidth and nine latency columns, and a real peak unless -N") {
  CHECK(table_rows(loopback("ib_send_lat").out).at(0).size() == 9);
  const std::string out = loopback("ib_write_bw -s 8 -n 30000 -q 2").out;
  CHECK(table_rows(out).at(0).size() == 5);
  CHECK(column(out, 1) == 60000);
  CHECK(column(out, 2) >= column(out, 3));
  CHECK(column(out, 3) > 0);
  CHECK(table_rows(loopback("ib_write_bw -n 10 -N").out).at(0).at(2) == "0.00");
}

TEST_CASE("-U and -H list every sample, and the row is the statistics of that list") {
  for (const std::string flags : {"ib_send_lat -n 2000", "ib_read_lat -n 2000 -C"}) {
    const std::string out = loopback(flags + " -U --report-histogrm").out;
    const auto lists = sample_lists(out);
    REQUIRE(lists.size() == 2);
    REQUIRE(lists[0].size() == 2000);
    CHECK_FALSE(std::ranges::is_sorted(lists[0]));
    std::vector<double> sorted = lists[0];
    std::ranges::sort(sorted);
    CHECK(sorted == lists[1]);

    const double mean = std::accumulate(sorted.begin(), sorted.end(), 0.0) / 2000;
    double squares = 0;
    for (const double sample : sorted) squares += (sample - mean) * (sample - mean);
    const std::vector expected{2000.0,       sorted.front(), sorted.back(),
                               sorted[999],  mean,           std::sqrt(squares / 2000),
                               sorted[1979], sorted[1997]};
    for (std::size_t i = 0; i < expected.size(); ++i)
      CHECK(std::abs(column(out, i + 1) - expected[i]) <= 0.0051 + (expected[i] * 1e-8));
  }
}

TEST_CASE("-C shows whole ticks of the clock") {
  const side done = loopback("ib_read_lat -n 10 -C -H");
  CHECK(done.out == has("#, cycles"));
  CHECK(column(done.out, 2) == std::round(column(done.out, 2)));
  CHECK(column(done.out, 2) > 10 * done.rows()[0]["latency"]["min_us"].get<double>());
}

TEST_CASE("--output prints one bare number on each side, and nothing else") {
  const both_sides done = run_pair({"ib_write_bw -n 50 --output=bandwidth", "", soft()});
  CHECK(done.client.err.empty());
  const auto only_number = [](const side& end) {
    REQUIRE(words(end.out).size() == 1);
    CHECK(end.out == words(end.out)[0] + '\n');
    return std::stod(end.out);
  };
  CHECK(
      only_number(done.client) ==
      doctest::Approx(done.client.rows()[0]["bandwidth"]["bytes_per_s"].get<double>() / (1 << 20)));
  const side rate = loopback("ib_send_bw -n 50 --output message_rate --cpu_util");
  CHECK(only_number(rate) ==
        doctest::Approx(rate.rows()[0]["bandwidth"]["messages_per_s"].get<double>() / 1e6));
  const side time = loopback("ib_read_lat -n 50 --output=latency");
  CHECK(only_number(time) == doctest::Approx(time.rows()[0]["latency"]["mean_us"].get<double>()));
  CHECK(lines(loopback("ib_send_lat -c UD -a -n 5 --output=latency").out).size() == 12);
}

TEST_CASE("--out_json is JSON with perftest's keys, one to a line, and the table's figures") {
  const scratch_folder folder;
  const auto written = [&](const std::string& line, const std::string& keys) {
    const side done = loopback(line + " --out_json", command{"env", "-C", folder / ""} + soft());
    const std::string text = contents_of(folder / "perftest_out.json");
    for (const std::string& each : lines(text)) CHECK(each.find("\": ") == each.rfind("\": "));
    auto parsed = nlohmann::ordered_json::parse(text);
    CHECK(keys_of(parsed["results"]) == words(keys));
    for (std::size_t i = 0; i < words(keys).size() && !contains(line, "--output"); ++i)
      CHECK(parsed["results"][words(keys)[i]] == std::stod(table_rows(done.out).back().at(i)));
    return parsed["test_info"];
  };
  const auto info =
      written("ib_write_bw -a -n 5 -b -l 2", "MsgSize n_iterations BW_peak BW_average MsgRate");
  CHECK(info["test"] == "RDMA_Write_Bidirectional_Post_List_BW_Test");
  CHECK(info["Mtu"] == 4096);
  CHECK(keys_of(info) ==
        words("test Dual_port Device Number_of_qps Transport_type Connection_type Using_SRQ "
              "PCIe_relax_order ibv_wr_API TX_depth Post_List CQ_Moderation Mtu Link_type "
              "Max_inline_data rdma_cm_QPs Data_ex_method"));
  written("ib_read_lat",
          "MsgSize n_iterations t_min t_max t_typical t_avg t_stdev percentile_99 percentile_99.9");
  written("ib_read_lat -D 1 --cpu_util", "MsgSize n_iterations t_avg tps_average CPU_util");
  written("ib_read_bw -n 5 --output=bandwidth", "bw_avg");
  written("ib_read_bw -n 5 --output=message_rate", "msgRate_avg");
  written("ib_read_lat -n 5 --output=latency", "avg_lat");
  REQUIRE(run({"install", "-m", "600", "/dev/null", folder / "named.json"}).exit_code == 0);
  loopback("ib_read_lat -n 5 --out_json_file " + folder / "named.json");
  CHECK(run({"stat", "-c", "%a", folder / "named.json"}).out == "600\n");
  CHECK(read_json(folder / "named.json")["results"]["n_iterations"] == 5);
}

TEST_CASE("each limit works alone, and a miss exits 3 after the table") {
  for (const char* met : {"ib_write_bw -n 20 -w 0.001", "ib_write_bw -n 20 -y 0.000001",
                          "ib_read_lat -n 20 --limit_lat 1e6"})
    loopback(met);
  for (const char* missed : {"ib_write_bw --limit_bw 1e9", "ib_write_bw --limit_msgrate 1e4",
                             "ib_read_lat --limit_lat 0.001"}) {
    const both_sides done = run_pair({std::string(missed) + " -n 20"});
    CHECK(done.client.exit_code == 3);
    CHECK(done.client.err == has("misses " + words(missed)[1]));
    CHECK(done.client.report["status"] == "missed_limit");
    CHECK(table_rows(done.client.out).size() == 1);
    CHECK(done.server.exit_code == 0);
  }
  // 3.9 MiB/s is 0.03 Gb/s.
  const std::string paced =
      "ib_write_bw --loopback -s 4096 -n 20 --rate_limit 1000 --rate_units p -w 0.1";
  CHECK(run(soft() + ours(paced)).exit_code == 0);
  CHECK(run(soft() + ours(paced + " --report_gbits")).exit_code == 3);
}

TEST_CASE("--report-both and --report-per-port show parts of the row") {
  const both_sides done = run_pair({"ib_write_bw -b -n 200 --report-both", "-b --report-both"});
  CHECK(table_rows(done.client.out).at(1) == table_rows(done.server.out).at(2));
  CHECK(
      column(done.client.out, 4, 1) ==
      doctest::Approx(
          done.client.rows()[0]["from_client"]["at_sender"]["messages_per_s"].get<double>() / 1e6));
  const std::string out = loopback("ib_write_bw -O -D 1 --report-per-port").out;
  CHECK(column(out, 5) + column(out, 7) == doctest::Approx(column(out, 3)).epsilon(0.1));
}

TEST_CASE(
    "--cpu_util is this side's own: a spinning sender's is high, and a sleeping target's low") {
  const both_sides done = run_pair({"ib_write_bw -D 1 --cpu_util", "--cpu_util"});
  CHECK(column(done.client.out, 5) > 2 * column(done.server.out, 5));
  CHECK(column(done.client.out, 5) <= 100);
}

TEST_CASE("-W follows each row with its counters, and a missing one exits 77") {
  const command counting = soft("--sysfs ports/1/counters/port_xmit_data=7 --profile mlx5-ib");
  CHECK(loopback("ib_write_bw -n 5 -W counters/port_xmit_data", counting).out ==
        has("\n\tcounters/port_xmit_data=0\n\n---"));
  check_refused("ib_write_bw --loopback -W counters/none", "no counter 'counters/none'", "ports/1",
                77, counting);
}

TEST_CASE("--run_infinitely flushes a row every -D, and a stop on either side ends both with 0") {
  for (const bool stops_server : {false, true}) {
    running_pair pair({stops_server ? "ib_write_bw --run_infinitely -D 1"
                                    : "ib_send_bw --run_infinitely -D 1 -b"});
    pair.start_client();
    process& client = pair.client.value();
    REQUIRE(eventually([&] { return table_rows(client.out()).size() >= (stops_server ? 1 : 2); }));
    (stops_server ? pair.server : client).signal(SIGINT);
    const both_sides done = pair.finish();
    CHECK(done.client.exit_code == 0);
    CHECK(done.server.exit_code == 0);
    CHECK(done.client.rows().size() == table_rows(done.client.out).size());
  }
}

TEST_CASE("a long run shows progress on a terminal, and nowhere else") {
  const std::string line =
      ours("ib_read_lat").front() + " -d soft0 --loopback -D 3 -e --latency_gap 1000";
  process piped(words(line));
  const finished terminal = run({"script", "-qec", line + " >/dev/null", "/dev/null"});
  CHECK(terminal.out == has("\r\033[Kib_read_lat: measuring 2 bytes, for 3 s: 2 s"));
  CHECK(terminal.out == has(" s\r\033[Kib_read_lat: measured "));
  CHECK_FALSE(contains(piped.wait().err, "measuring"));
}

TEST_SUITE_END();
