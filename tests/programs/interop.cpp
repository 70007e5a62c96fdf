#include "interop.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "foreign.hpp"

namespace programs {
namespace {

struct meeting {
  std::string line;
  bool ours_serves = false;
  side own{};
  finished peer{};
};

void hold(meeting& both, const venue& where) {
  const scratch_folder folder;
  const std::string line = both.line + " -F -p " + free_port();
  const command own =
      where.prefix + ours(line + ' ' + where.our_flags) + command{"--json", folder / "own.json"};
  const command peer = where.prefix + stock(line);
  process server(where.to_server + (both.ours_serves ? own : peer));
  // Our client tries until its server is there. Stock's does not.
  if (both.ours_serves) eventually([&] { return contains(server.out(), "Waiting"); });
  const finished client = process((both.ours_serves ? peer : own) + command{where.host}).wait(120s);
  const finished served = server.wait(30s);
  static_cast<finished&>(both.own) = both.ours_serves ? served : client;
  both.peer = both.ours_serves ? client : served;
  both.own.report = read_json(folder / "own.json");
}

void judge(const meeting& both) {
  INFO(both.line, std::string(both.ours_serves ? ", ours serving\n" : ", stock serving\n"),
       both.own.err, both.peer.out, both.peer.err);
  CHECK(both.peer.exit_code == 0);
  CHECK(both.own.exit_code == 0);
  if (both.own.exit_code != 0) return;
  CHECK_FALSE(contains(both.own.err + both.peer.err, "softnic: rule"));
  CHECK_FALSE(sounds_like_trouble(both.own.out + both.own.err));
  CHECK(both.own.report["peer_perftest"] == "6.06");

  const auto own_rows = table_rows(both.own.out);
  const auto peer_rows = table_rows(both.peer.out);
  const bool own_leads = both.ours_serves == (both.own.option("reversed") == true);
  CHECK((own_leads ? own_rows : peer_rows).size() == both.own.option("sizes_bytes").size());
  for (const json& row : both.own.rows())
    CHECK((row["bandwidth"].is_null() || row["bandwidth"]["bytes_per_s"] > 0));
  if (own_rows.empty() || peer_rows.empty()) return;  // The target of a read's latency has none.
  CHECK(own_rows.back().at(0) == peer_rows.back().at(0));
  if (both.own.option("duration_s") == 0) CHECK(own_rows.back().at(1) == peer_rows.back().at(1));
  const bool results_travel = contains(both.line, "_bw") && !contains(both.line, "send");
  if (results_travel)
    CHECK(std::stod(own_rows.back().at(3)) ==
          doctest::Approx(std::stod(peer_rows.back().at(3))).epsilon(0.01));
}

}  // namespace

void check_interop(const std::vector<std::string>& lines, const venue& where) {
  std::vector<meeting> meetings;
  for (const std::string& line : lines) {
    for (const bool ours_serves : {false, true}) meetings.push_back({line, ours_serves});
  }
  std::atomic<std::size_t> next = 0;
  {
    std::vector<std::jthread> workers;
    while (workers.size() < where.at_once) {
      workers.emplace_back([&] {
        for (std::size_t i = next++; i < meetings.size(); i = next++) {
          for (int attempt = 0; attempt < max_stock_attempts; ++attempt) {
            hold(meetings[i], where);
            if (!lost_its_clock(meetings[i].peer)) break;
          }
        }
      });
    }
  }
  std::ranges::for_each(meetings, judge);
}

}  // namespace programs
