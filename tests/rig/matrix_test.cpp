// Every variant on the real libmlx5 and libefa: stock perftest against itself, which keeps the rig
// honest, then ours against ours, and ours against stock.

#include <cstdlib>

#include <fmt/format.h>

#include "programs/foreign.hpp"
#include "programs/interop.hpp"
#include "provider_rig.hpp"

using namespace programs;
using verbench::connection_kind;

namespace {

/// Debian 12's libefa has no writes, so those tests wait for tests/run --all.
const bool libefa_lacks_writes = std::getenv("VERBENCH_RIG_LIBRARIES") == nullptr;

struct way_to_post {
  std::string flags;
  std::string reported;
  bool (*applies_to)(const std::string& line);
};

const std::vector<way_to_post> ways_to_post{
    {"", "ibv_wr", [](const std::string&) { return true; }},
    {"--posting post_send", "ibv_post_send",
     [](const std::string& line) {
       return !contains(line, "DC") && (!contains(line, "SRD") || contains(line, "ib_send"));
     }},
};

std::vector<std::string> lines_over(std::initializer_list<connection_kind> types) {
  std::vector<std::string> found;
  for (const connection_kind type : types)
    std::ranges::copy(matrix_lines(type), std::back_inserter(found));
  return found;
}

std::vector<std::string> mlx5_lines() {
  return lines_over({connection_kind::rc, connection_kind::uc, connection_kind::ud,
                     connection_kind::xrc, connection_kind::dc});
}

std::vector<std::string> efa_lines(bool writes) {
  std::vector<std::string> found = lines_over({connection_kind::ud, connection_kind::srd});
  std::erase_if(found,
                [&](const std::string& line) { return contains(line, "ib_write") != writes; });
  return found;
}

/// Bandwidth tests go round their rings. A latency test can take a time slice for each message,
/// when its two sides share a core.
std::string with_count(const std::string& line) {
  return line + (contains(line, "_bw") ? " -n 300" : " -n 20");
}

/// Runs each line in each way that applies to it. With `bandwidth_flags`, it leaves out latency
/// tests.
void check_ours(const std::string& provider, const std::vector<std::string>& lines,
                const std::string& bandwidth_flags = "") {
  for (const std::string& line : lines) {
    if (!bandwidth_flags.empty() && !contains(line, "_bw")) continue;
    for (const way_to_post& way : ways_to_post) {
      if (!way.applies_to(line)) continue;
      const provider_rig rig("--provider " + provider);
      const both_sides done = run_and_verify(
          {.client = fmt::format("{} {} {}", with_count(line), way.flags, bandwidth_flags),
           .client_prefix = rig.prefix()});
      CHECK(done.client.option("posting") == way.reported);
    }
  }
}

/// The lines that Debian's perftest can run. Unless the tests are thorough, a transport that shares
/// most of its code with RC keeps only its bandwidth test of sends.
std::vector<std::string> for_stock(const std::vector<std::string>& lines,
                                   const std::string& flags = "") {
  std::vector<std::string> found;
  for (const std::string& line : lines) {
    const bool is_like_rc = contains(line, "UC") || contains(line, "XRC");
    if (contains(line, "_with_imm")) continue;
    if (!thorough() &&
        (contains(line, "CMP_AND_SWAP") || (is_like_rc && !contains(line, "send_bw"))))
      continue;
    found.push_back(with_count(line) + flags);
  }
  return found;
}

std::vector<std::string> stock_mlx5_lines() {
  std::vector<std::string> lines = for_stock(mlx5_lines());
  lines.insert(lines.end(),
               {"ib_write_bw -c DC --log_dci_streams 2 -n 300", "ib_send_bw -c DC -b -q 2 -n 100",
                "ib_send_bw --use-srq -q 2 -s 8 -l 4 -n 200", "ib_send_lat -e -n 20"});
  return lines;
}

/// perftest needs to be told what EFA requires.
std::vector<std::string> stock_efa_lines() {
  return for_stock(efa_lines(false), " -x 0 -s 1000 -Q 1");
}

}  // namespace

TEST_SUITE_BEGIN("providers_stock" * doctest::skip(no_provider_rig));

TEST_CASE("stock perftest passes against itself on mlx5, with DC too") {
  const provider_rig rig;
  for (const std::string& line : stock_mlx5_lines())
    CHECK(table_rows(run_stock_under(rig.prefix(), line + " -F").client).size() == 1);
}

TEST_CASE("stock perftest passes against itself on EFA, with SRD too") {
  const provider_rig rig("--provider efa");
  for (const std::string& line : stock_efa_lines())
    CHECK(table_rows(run_stock_under(rig.prefix(), line + " -F").client).size() == 1);
}

TEST_CASE("ours and stock perftest work together on mlx5, in both roles") {
  const provider_rig rig;
  check_interop(stock_mlx5_lines(), {.prefix = rig.prefix(), .at_once = 4});
}

TEST_CASE("ours and stock perftest work together on EFA, in both roles") {
  const provider_rig rig("--provider efa");
  check_interop(stock_efa_lines(), {.prefix = rig.prefix(), .at_once = 4});
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("providers" * doctest::skip(no_provider_rig));

TEST_CASE("every variant moves its messages on mlx5, in each way of posting") {
  check_ours("mlx5", mlx5_lines());
}

TEST_CASE("every bandwidth variant runs on mlx5 both ways, on several QPs, in lists") {
  check_ours("mlx5",
             thorough() ? mlx5_lines() : lines_over({connection_kind::rc, connection_kind::dc}),
             "-s 8 -b -q 2 -l 8 -Q 4");
}

TEST_CASE("every byte arrives on mlx5") {
  const auto usual = {connection_kind::rc, connection_kind::ud, connection_kind::dc};
  for (const std::string& line : thorough() ? mlx5_lines() : lines_over(usual))
    check_ours("mlx5", {line},
               contains(line, "atomic") ? "--data_validation" : "--data_validation -s 100");
}

TEST_CASE("events, SRQs, threads, inline data and 128-byte CQEs work on mlx5") {
  check_ours("mlx5", {"ib_send_lat -e", "ib_read_bw -e", "ib_send_bw --use-srq -q 3 -s 8",
                      "ib_write_bw --threads 2 -q 4 -s 8", "ib_send_bw -s 200 -I 200"});
  const provider_rig rig;
  run_and_verify({.client = "ib_send_bw -s 64 -n 300 --data_validation",
                  .client_prefix = rig.prefix() + command{"MLX5_CQE_SIZE=128"}});
}

TEST_CASE("a run fails if mlx5 reports an error or changes a byte") {
  const provider_rig rig;
  const auto failure_of = [&](const std::string& line, const std::string& fault) {
    const both_sides done = run_pair(
        {.client = line, .client_prefix = rig.prefix(fault), .server_prefix = rig.prefix()});
    CHECK(done.client.exit_code == 1);
    CHECK(done.server.exit_code == 1);
    return done.client.err;
  };
  CHECK(failure_of("ib_write_bw -n 100", "--error-at 150 --error-code 0x13") ==
        has("remote access"));
  CHECK(failure_of("ib_write_bw -n 100 --data_validation",
                   "--corrupt-from 150 --corrupt-count 1") == has("byte"));
}

TEST_CASE("every send and read variant moves its messages on EFA, in each way of posting") {
  check_ours("efa", efa_lines(false));
  check_ours("efa", efa_lines(false), "-s 100 -b -q 2 --data_validation");
}

TEST_CASE("every write variant moves its messages on EFA" *
          doctest::skip(no_provider_rig || libefa_lacks_writes)) {
  check_ours("efa", efa_lines(true));
  check_ours("efa", efa_lines(true), "-s 100 -b -q 2 --data_validation");
}

TEST_SUITE_END();
