// Whatever line Debian's perftest finishes on the embedded device, ours finishes too.

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <regex>
#include <set>
#include <thread>

#include "foreign.hpp"

using namespace programs;

namespace {

/// The values to try, for each flag that takes one. They are separated by '|'.
const std::map<std::string, std::string> values_to_try{
    {"--aes_block_size", "512|520"},
    {"--atomic_type", "CMP_AND_SWAP|FETCH_AND_ADD"},
    {"--burst_size", "4|0"},
    {"--connection", "RC|UC|UD|XRC|DC|SRD"},
    {"--cq-mod", "1|4|100"},
    {"--dlid", "1|0"},
    {"--duration", "1"},
    {"--force-link", "IB|Ethernet"},
    {"--gid-index", "0|1|3|5"},
    {"--hop_limit", "64|32"},
    {"--ib-dev", "soft0"},
    {"--ib-port", "1|2"},
    {"--inline_recv", "0"},  // Any other asks for what verbench lacks.
    {"--inline_size", "0|64|220"},
    {"--iters", "8|64"},
    {"--latency_gap", "0|5"},
    {"--limit_bw", "0.001|0.001M"},
    {"--limit_msgrate", "0.0000001|0.0000001M"},
    {"--log_active_dci_streams", "0|1"},
    {"--log_dci_streams", "0|1"},
    {"--margin", "0|1"},
    {"--MGID", "255:1:0:0:0:2:201:133:0:0:0:0:0:0:0:0"},
    {"--mmap", "memory"},
    {"--mmap-offset", "0|4096"},
    {"--mtu", "256|1024|1500|9000|100"},
    {"--out_json_file", "out.json"},
    {"--output", "bandwidth|message_rate|latency"},
    {"--outs", "1|4|0|300"},
    {"--pkey_index", "0|1"},
    {"--post_list", "1|4|0"},
    {"--qp", "1|2"},
    {"--qp-timeout", "14|18"},
    {"--rate_limit", "10"},
    {"--rate_limit_type", "SW|HW|PP"},
    {"--rate_units", "g|M"},
    {"--recv_post_list", "1|4|0"},
    {"--report-counters", "counters/port_xmit_data"},
    {"--retry_count", "7|3|10"},
    {"--rx-depth", "1|64"},
    {"--size", "8|1024|64K"},
    {"--sl", "0|3"},
    {"--source_ip", "127.0.0.1"},
    {"--tclass", "0|106"},
    {"--tos", "0|96"},
    {"--tx-depth", "1|16|256"},
    {"--typical_pkt_size", "64"},
    {"--vector", "0|1"},
    {"--wait_destroy", "0"}};

/// The first three finish no run, and every run here has a port already.
const std::set<std::string> not_tried{"--help", "--version", "--run_infinitely", "--port"};

/// Each flag that the help of any stock program has, with each of its values.
std::vector<std::string> flags_of_stock() {
  const std::regex described(R"(^ +(?:-\w, )?(--[\w-]+))");
  std::set<std::string> names;
  for (const std::string& program : all_programs) {
    for (const std::string& line : lines(run(stock(program + " --help")).out)) {
      if (std::smatch found; std::regex_search(line, found, described)) names.insert(found[1]);
    }
  }
  std::vector<std::string> flags;
  for (const std::string& name : names) {
    if (const auto known = values_to_try.find(name); known != values_to_try.end()) {
      std::istringstream values(known->second);
      for (std::string value; std::getline(values, value, '|');)
        flags.push_back(std::string(name).append("=").append(value));
    } else if (!not_tried.contains(name)) {
      flags.push_back(name);
    }
  }
  return flags;
}

struct trial {
  std::string program;
  std::string flags;
  std::string profile = "default";
  finished own{};  ///< Of a side that failed, if one did.
  bool stock_finishes = false;
};

/// Runs both sides with the same line, each in a folder of its own.
finished run_both_sides(const trial& what, command (*maker)(const std::string&),
                        std::chrono::seconds limit) {
  const std::string port = free_port();
  const std::array<scratch_folder, 2> folders;
  const auto line_in = [&](const scratch_folder& folder) {
    std::ofstream(folder / "memory").close();
    std::filesystem::resize_file(folder / "memory", 128 << 20);
    return command{"env", "-C", folder / ""} + soft("--profile " + what.profile) +
           maker(what.program + " -F -n 16 -p " + port + ' ' + what.flags);
  };
  process server(line_in(folders[0]));
  const std::string id = std::to_string(server.id());
  eventually([&] { return has_ended(id) || is_listening(port); }, limit);
  if (has_ended(id)) return server.wait();
  const finished client = process(line_in(folders[1]) + command{"127.0.0.1"}).wait(limit);
  return client.exit_code != 0 ? client : server.wait(limit);
}

bool is_finished_by_stock(const trial& what, std::chrono::seconds limit) {
  for (int attempt = 1;; ++attempt) {
    const finished done = run_both_sides(what, stock, limit);
    if (done.exit_code == 0) return true;
    if (!lost_its_clock(done) || attempt == max_stock_attempts) return false;
  }
}

/// Stock is slow, and its answer matters only where ours fails.
void hold(trial& what) {
  what.own = run_both_sides(what, ours, 120s);
  what.stock_finishes = what.own.exit_code != 0 && is_finished_by_stock(what, 10s);
}

void check_against_stock(std::vector<trial> trials) {
  std::atomic<std::size_t> next = 0;
  {
    std::array<std::jthread, 2> workers;
    for (std::jthread& worker : workers) {
      worker = std::jthread([&] {
        for (std::size_t i = next++; i < trials.size(); i = next++) hold(trials[i]);
      });
    }
  }
  std::size_t finished_by_ours = 0;
  for (const trial& each : trials) {
    INFO(each.program, " ", each.flags, " on ", each.profile, ": ", each.own.err);
    CHECK_FALSE(each.stock_finishes);
    CHECK_FALSE(contains(each.own.err, "needs a value"));  // Then `values_to_try` lacks the flag.
    CHECK_FALSE(contains(each.own.err, "unknown flag"));
    CHECK((each.own.exit_code >= 0 && each.own.exit_code < 128));
    if (each.own.exit_code == 0) ++finished_by_ours;
  }
  MESSAGE("ours finished ", finished_by_ours, " of ", trials.size(), " lines");
  CHECK(finished_by_ours > trials.size() / 2);
}

}  // namespace

TEST_SUITE_BEGIN("difference");

TEST_CASE("a line that stock finishes is told from one that it does not") {
  CHECK(is_finished_by_stock({"ib_send_lat", "-Q 4"}, 60s));
  CHECK_FALSE(is_finished_by_stock({"ib_write_lat", "-c UD"}, 60s));
}

TEST_CASE("each flag of stock's help runs in each program where stock runs it") {
  const std::vector<std::string> flags = flags_of_stock();
  REQUIRE(flags.size() > 100);
  std::vector<trial> trials;
  for (const std::string& flag : flags) {
    for (const std::string& program : all_programs) trials.push_back({program, flag});
  }
  if (!thorough()) {
    std::ranges::shuffle(trials, std::mt19937(11));
    trials.resize(100);
  }
  check_against_stock(trials);
}

TEST_CASE("seeded mixes of those flags run where stock runs them") {
  const std::vector<std::string> flags = flags_of_stock();
  const std::vector<std::string> profiles{"default", "mlx5-ib", "mlx5-roce", "dual-roce", "irdma"};
  std::mt19937 random(11);
  const auto any_of = [&](const auto& list) { return list.at(random() % list.size()); };
  std::vector<trial> trials(thorough() ? 1000 : 50);
  for (trial& each : trials) {
    each = {any_of(all_programs), "", any_of(profiles)};
    if (each.profile == "irdma" || random() % 5 == 0) each.flags = "-R";
    for (auto left = 2 + (random() % 4); left > 0; --left) each.flags += ' ' + any_of(flags);
  }
  check_against_stock(trials);
}

TEST_SUITE_END();
