// What the embedded device sees of size lists, scatter lists, working sets, mixes and probes.

#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include "programs/pair.hpp"

namespace mix_trace_test {
namespace {

using namespace programs;  // NOLINT(google-build-using-namespace)

struct event : std::map<std::string, std::string> {
  [[nodiscard]] std::uint64_t number(const std::string& key) const { return std::stoull(at(key)); }

  [[nodiscard]] std::vector<std::uint64_t> list(const std::string& key) const {
    std::string text = at(key);
    std::ranges::replace(text, ',', ' ');
    std::vector<std::uint64_t> numbers;
    for (const std::string& word : words(text)) numbers.push_back(std::stoull(word));
    return numbers;
  }
};

/// A run with both ends in one process, and a line of the trace for each WR.
class traced_run {
 public:
  explicit traced_run(const std::string& line)
      : done(loopback(line, soft("--profile mlx5-ib --wr-trace " + folder_ / "trace"))) {}

  [[nodiscard]] std::vector<event> events(const std::string& name) const {
    std::vector<event> found;
    std::ifstream file(folder_ / "trace");
    for (std::string line; std::getline(file, line);) {
      if (!line.starts_with(name + ' ')) continue;
      event& fields = found.emplace_back();
      for (const std::string& word : words(line))
        fields[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    }
    return found;
  }

  /// The timed WRs of a stream with one row: after its warm-up, and before `checks` validated ones.
  [[nodiscard]] std::vector<event> measured(std::ptrdiff_t checks = 1) const {
    const std::vector<event> all = events("send_wr");
    const auto sent = done.rows().at(0).at("from_client").at("sent").get<std::ptrdiff_t>();
    REQUIRE(std::ssize(all) > sent + checks);
    return {all.end() - checks - sent, all.end() - checks};
  }

 private:
  scratch_folder folder_;

 public:
  side done;
};

std::map<std::uint64_t, int> tally(const std::vector<event>& events, const std::string& key) {
  std::map<std::uint64_t, int> counts;
  for (const event& each : events) ++counts[each.number(key)];
  return counts;
}

std::vector<std::uint64_t> offsets_of(const std::vector<event>& events) {
  const std::uint64_t lowest = tally(events, "remote_addr").begin()->first;
  std::vector<std::uint64_t> offsets;
  offsets.reserve(events.size());
  for (const event& each : events) offsets.push_back(each.number("remote_addr") - lowest);
  return offsets;
}

}  // namespace

TEST_SUITE_BEGIN("mix_trace");

TEST_CASE("a list or a range of sizes gives a row for each") {
  const traced_run list("ib_write_bw -s 1M,64,4K -n 5");
  CHECK(tally(list.events("send_wr"), "bytes") ==
        std::map<std::uint64_t, int>{{64, 11}, {4096, 11}, {1 << 20, 11}});
  const side range = loopback("ib_send_lat -s 8,1K:5K -n 5");
  CHECK(range.option("sizes_bytes") == json{8, 1024, 2048, 4096, 5120});
  CHECK(table_rows(range.out).size() == 5);
}

TEST_CASE("--sge splits each message into pieces that do not touch") {
  for (const char* const line : {"ib_write_bw", "ib_read_lat", "ib_send_lat --use_old_post_send"}) {
    const traced_run run(std::string(line) + " -s 194 --sge 3 -n 20");
    const std::vector<event> posted = run.events("send_wr");
    CHECK(posted.size() > 40);
    for (const event& each : posted) {
      REQUIRE(each.list("lengths") == std::vector<std::uint64_t>{64, 64, 66});
      const std::vector<std::uint64_t> starts = each.list("addr");
      REQUIRE(starts[1] > starts[0] + 64);
      REQUIRE(starts[2] > starts[1] + 64);
    }
  }
}

TEST_CASE("messages spread over the working set in the order that was asked for") {
  const std::string line = "ib_read_bw -s 1K --working_set 1M -n 4096 --access ";
  const std::vector<std::uint64_t> in_order =
      offsets_of(traced_run(line + "sequential").measured());
  for (std::size_t i = 1; i < in_order.size(); ++i)
    REQUIRE(in_order[i] == (in_order[i - 1] + 1024) % (1 << 20));

  // 4,096 draws miss each of 1,024 slots with a chance of e^-4, so they find 1,005 of them.
  const std::vector<event> random = traced_run(line + "random").measured();
  CHECK(tally(random, "remote_addr").size() > 985);
  CHECK(tally(random, "remote_addr").size() < 1020);
  CHECK(tally(random, "addr").size() == tally(random, "remote_addr").size());
  CHECK(std::ranges::max(offsets_of(random)) < (1 << 20));
  CHECK(offsets_of(traced_run(line + "random --seed 1").measured()) == offsets_of(random));
  CHECK(offsets_of(traced_run(line + "random --seed 2").measured()) != offsets_of(random));

  // The harmonic sum of 1,024 ranks is 7.51, so the first two get 545 and 273 draws.
  std::vector<int> popular;
  for (const auto& [address, count] : tally(traced_run(line + "zipf").measured(), "remote_addr"))
    popular.push_back(count);
  std::ranges::sort(popular, std::greater());
  CHECK(std::abs(popular[0] - 545) < 70);
  CHECK(std::abs(popular[1] - 273) < 50);
}

TEST_CASE("--regions registers that many MRs on each side, and uses them all") {
  const traced_run run(
      "ib_write_bw -s 64 --working_set 1M --regions 16 --access sequential -n 320");
  CHECK(tally(run.events("reg_mr"), "length")[65536] == 32);
  for (const char* const key : {"lkey", "rkey"}) {
    const std::map<std::uint64_t, int> uses = tally(run.measured(), key);
    CHECK(uses.size() == 16);
    CHECK(std::ranges::all_of(uses, [](const auto& each) { return each.second == 20; }));
  }
  // This ring has fewer requests than the working set has slots, so it takes long steps.
  const traced_run large(
      "ib_read_bw -s 64 --working_set 256M --regions 4 --access sequential -n 400");
  const std::map<std::uint64_t, int> by_region = tally(large.measured(), "rkey");
  CHECK(by_region.size() == 4);
  CHECK(std::ranges::all_of(by_region, [](const auto& each) { return each.second == 100; }));
  const traced_run sends("ib_send_bw -s 4K --working_set 1M --regions 4 -n 300");
  CHECK(tally(sends.events("recv_wr"), "addr").size() == 256);
  CHECK(tally(sends.events("recv_wr"), "lkey").size() == 4);
}

TEST_CASE("a latency test visits its QPs in turn") {
  const traced_run run("ib_read_lat -q 3 -n 20");
  const std::vector<event> posted = run.events("send_wr");
  CHECK(posted.size() == 3 * (20 + 20 + 1));
  CHECK(tally(posted, "qpn").size() == 3);
  for (std::size_t i = 3; i < posted.size(); ++i)
    REQUIRE(posted[i].at("qpn") == posted[i - 3].at("qpn"));
  CHECK(run.done.rows()[0]["latency"]["samples"] == 60);
}

TEST_CASE("a mix has its exact proportions and sizes, and its result counts what was posted") {
  for (const char* const flags : {"", " --use_old_post_send", " -Q 10", " -l 4", " --load 100k"}) {
    CAPTURE(flags);
    const traced_run run(
        std::string("verbench mix --op read:64:85 --op write:4K:10,send:9:5 -n 1000") + flags);
    std::map<std::string, int> posted;
    std::map<std::string, int> signalled;
    std::string order;
    for (const event& each : run.measured(3)) {
      ++posted[each.at("verb") + ':' + each.at("bytes")];
      signalled[each.at("verb")] += static_cast<int>(each.number("signaled"));
      order += each.at("verb").front();
    }
    CHECK(posted ==
          std::map<std::string, int>{{"read:64", 850}, {"write:4096", 100}, {"send:9", 50}});
    CHECK(order.substr(0, 100) != order.substr(100, 100));
    const json& row = run.done.rows().at(0);
    const double per_s = row["bandwidth"]["messages_per_s"];
    CHECK(row["bandwidth"]["bytes_per_s"] == doctest::Approx(per_s * (54.4 + 409.6 + 0.45)));
    REQUIRE(row["classes"].size() == 3);
    for (const json& each : row["classes"]) {
      CHECK(each["messages"] == 10 * each["weight"].get<int>());
      CHECK(each["messages_per_s"] == doctest::Approx(per_s * each["weight"].get<int>() / 100));
      int in_histogram = 0;
      for (const json& bucket : each["latency"]["histogram"])
        in_histogram += bucket["count"].get<int>();
      CHECK(in_histogram == signalled[each["verb"]]);
    }
  }
}

TEST_CASE("a probe runs on its own QP, in its own SL, or on a QP of the mix") {
  const std::string line =
      "verbench mix --op write:4K --load 1000 -n 300 --probe read:32 --probe_rate 200 ";
  for (const bool shares_qp : {false, true}) {
    const traced_run run(line + (shares_qp ? "--probe_same_qp" : "--probe_sl 3"));
    std::map<std::string, std::set<std::string>> qps_by_verb;
    int probes = 0;
    for (const event& each : run.events("send_wr")) {
      qps_by_verb[each.at("verb")].insert(each.at("qpn"));
      probes += each.at("bytes") == "32" ? 1 : 0;
    }
    REQUIRE(qps_by_verb["read"].size() == 1);
    REQUIRE(qps_by_verb["write"].size() == 1);
    CHECK((qps_by_verb["read"] == qps_by_verb["write"]) == shares_qp);
    std::map<std::string, std::string> level_by_qp;
    for (const event& each : run.events("modify_qp")) {
      if (each.contains("sl")) level_by_qp[each.at("qpn")] = each.at("sl");
    }
    CHECK(level_by_qp[*qps_by_verb["read"].begin()] == (shares_qp ? "0" : "3"));
    CHECK(level_by_qp[*qps_by_verb["write"].begin()] == "0");

    const json& row = run.done.rows().at(0);
    const int idle = row["probe"]["idle_latency"]["samples"];
    CHECK(idle + row["probe"]["latency"]["samples"].get<int>() == probes);
    CHECK(idle > 100);
    CHECK(idle < 300);
    CHECK(row["latency"]["samples"] == 300);
    CHECK(row["from_client"]["sent"] == 300);
  }
}

TEST_SUITE_END();

}  // namespace mix_trace_test
