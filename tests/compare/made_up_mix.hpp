#pragma once
// The JSON of verbench mix, with figures that the tests choose.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "results/read.hpp"

namespace made_up_mix {

/// One row. The mix is 90% reads of 64 B and 10% writes of 4 KiB, so its mean size is 467.2 B.
/// A read takes `us`, a write 4 times that, and the probe half of it. All requests together have
/// 1.25 times `us` as their median. Each p99 is 3 times its median, and each p99.9 is 5 times.
struct step {
  double per_s = 0;  ///< Achieved.
  double us = 0;
  double offered_per_s = 0;  ///< 0 in a closed loop.
  double share = 0;          ///< 0 outside a sweep.
  bool overloaded = false;
  bool refines = false;
  double write_factor = 1;
  double probe_factor = 1;  ///< 0 if no probe completed.
  double tail_factor = 1;
  double waiting_share = 0;

  [[nodiscard]] double p99_us() const { return 3.75 * us * tail_factor; }
};

using steps = std::vector<step>;

inline step closed_loop(double per_s) { return {per_s, 100}; }
inline step at_rate(double per_s, double us) { return {per_s, us, per_s}; }

/// Step 1 is at 10%, step 9 at 90%, step 10 at 95%, and step 11 at 100%, which is overloaded. A
/// read takes 2 µs / (1 - share), so p99 is 15 µs at 50%, 18.75 µs at 60% and 25 µs at 70%.
inline steps sweep(double highest = 1e6) {
  steps made{closed_loop(highest)};
  for (const double share : {0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95})
    made.push_back({share * highest, 2 / (1 - share), share * highest, share});
  made.push_back({0.97 * highest, 5000, highest, 1, true});
  return made;
}

inline std::string latency(double us, double tail_factor = 1) {
  if (us == 0) return "null";
  const double p99 = 3 * us * tail_factor;
  const double slowest = 5 * us * tail_factor;
  return fmt::format(
      R"({{"samples":1000,"median_us":{0},"mean_us":{0},"p99_us":{1},"p99_9_us":{2},)"
      R"("max_us":{2},"histogram":[{{"us":{0},"count":800}},{{"us":{1},"count":195}},)"
      R"({{"us":{2},"count":5}}]}})",
      us, p99, slowest);
}

struct run {
  std::vector<steps> rounds;
  std::string load = R"("sweep")";  ///< As JSON, like the next two.
  std::string mix = R"("read:64:90,write:4096:10")";
  std::string probe = "null";
  std::optional<double> slo_us{};
  std::string status = "ok";
  std::string more_options{};
  std::string read_verb = "read";
  int day = 1;

  [[nodiscard]] std::string load_of(const step& row) const {
    if (row.offered_per_s == 0) return "null";
    return fmt::format(
        R"({{"offered_per_s":{},"share_of_highest":{},"unsent":{},"overloaded":{},"slo_us":{},)"
        R"("meets_slo":{},"refines_slo":{}}})",
        row.offered_per_s, row.share == 0 ? "null" : fmt::to_string(row.share),
        row.overloaded ? 700 : 0, row.overloaded, slo_us ? fmt::to_string(row.p99_us()) : "null",
        slo_us ? fmt::to_string(!row.overloaded && row.p99_us() <= *slo_us) : "null", row.refines);
  }

  [[nodiscard]] std::string row_of(const step& row, std::size_t round) const {
    const auto class_of = [&](const std::string& verb, int size, int weight, double us) {
      const double per_s = row.per_s * weight / 100;
      return fmt::format(R"({{"verb":"{}","size_bytes":{},"weight":{},"messages":{},)"
                         R"("messages_per_s":{},"bytes_per_s":{},"latency":{}}})",
                         verb, size, weight, weight * 100, per_s, per_s * size,
                         latency(us, row.tail_factor));
    };
    const std::string of_probe =
        fmt::format(R"({{"verb":"read","size_bytes":8,"latency":{},"idle_latency":{}}})",
                    latency(row.us / 2 * row.probe_factor, row.tail_factor), latency(0.8));
    return fmt::format(R"({{"size_bytes":467,"round":{},"iterations":10000,"latency":{},)"
                       R"("bandwidth":{{"messages_per_s":{},"bytes_per_s":{}}},)"
                       R"("disturbance":{{"client":{{"elapsed_ns":1000,"run_queue_wait_ns":{}}}}},)"
                       R"("classes":[{},{}],"load":{},"probe":{}}})",
                       round, latency(1.25 * row.us, row.tail_factor), row.per_s, row.per_s * 467.2,
                       row.waiting_share * 1000, class_of(read_verb, 64, 90, row.us),
                       class_of("write", 4096, 10, 4 * row.us * row.write_factor), load_of(row),
                       probe == "null" ? probe : of_probe);
  }

  [[nodiscard]] std::string json() const {
    std::vector<std::string> rows;
    for (std::size_t round = 0; round < rounds.size(); ++round) {
      for (const step& row : rounds[round]) rows.push_back(row_of(row, round));
    }
    return fmt::format(
        R"({{"schema":1,"kind":"benchmark","started":"2026-01-{:02}T12:00:00Z","status":"{}",)"
        R"("role":"client","variant":{{"test":"bandwidth","verb":"mix","connection":"RC"}},)"
        R"("options":{{"mix":{},"load":{},"probe":{},"slo":{}{}}},"slo":{},"rows":[{}]}})",
        day, status, mix, load, probe, slo_us ? fmt::format(R"("p99={}us")", *slo_us) : "null",
        more_options,
        slo_us ? fmt::format(R"({{"percentile":99,"limit_us":{}}})", *slo_us) : "null",
        fmt::join(rows, ","));
  }

  [[nodiscard]] verbench::tools::results::saved_result saved(
      const std::string& name = "mix.json") const {
    return verbench::tools::results::read_text(json(), name);
  }
};

/// A suite with one test, named "storage", that has a round for each run.
inline verbench::tools::results::saved_result suite_of(const std::vector<run>& runs) {
  std::vector<std::string> texts;
  texts.reserve(runs.size());
  for (const run& each : runs) texts.push_back(each.json());
  return verbench::tools::results::read_text(
      fmt::format(R"({{"schema":1,"kind":"suite","suite":"nightly","status":"ok","rows":[)"
                  R"({{"name":"storage","result":"PASS","status":0,)"
                  R"("command":["verbench","mix"],"runs":[{}]}}]}})",
                  fmt::join(texts, ",")),
      "suite.json");
}

}  // namespace made_up_mix
