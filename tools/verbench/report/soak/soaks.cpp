#include "report/soak/soaks.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "common/escape.hpp"
#include "report/numbers.hpp"

namespace verbench::tools::report {
namespace {

class soak_collector final : public results::soak_listener {
 public:
  std::vector<shown_soak> soaks;

  void begin(const results::logged_soak& soak) override {
    const results::soak_start& start = soak.summary.start();
    current_ = {start};
    for (std::size_t nic = 0; nic < start.nics.size(); ++nic)
      current_.nics.push_back({legible(soak.summary.name_of(nic), 64), start.nics[nic]});
  }

  void add(const results::soak_interval& interval) override {
    const std::chrono::duration<double> by_clock = interval.time - current_.start.time;
    current_.clock_step_s =
        std::max(current_.clock_step_s, std::abs(by_clock.count() - interval.elapsed_s));
    const bool is_whole = interval.duration_s >= current_.start.interval_s / 2;
    for (std::size_t nic = 0; nic < interval.nics.size(); ++nic)
      current_.nics[nic].timeline.add(interval, interval.nics[nic], is_whole);
  }

  void add(const results::soak_event& event) override {
    current_.nics[event.nic].timeline.add(event);
  }

  void finish(const results::logged_soak& soak) override {
    const results::soak_summary& summary = soak.summary;
    for (std::size_t nic = 0; nic < current_.nics.size(); ++nic) {
      current_.nics[nic].totals = summary.totals_of(nic);
      current_.nics[nic].timeline.finish(summary.elapsed_s());
    }
    for (const results::soak_finding& each : summary.findings())
      current_.nics[each.nic].has_finding = true;
    soak_verdict verdict = verdict_on(soak);
    current_.reasons = std::move(verdict.reasons);
    const results::soak_start& start = summary.start();
    soaks.push_back({soak.number, start.time, summary.elapsed_s(),
                     fmt::format("{} ↔ {}, {}", legible(start.host, 80), legible(start.peer, 80),
                                 count_of(start.nics.size(), "NIC")),
                     std::ranges::any_of(start.nics, &results::soak_nic::software), verdict.word,
                     current_.reasons.empty() ? "" : legible(current_.reasons.front(), 300),
                     std::move(current_)});
    nics_in_detail_ += start.nics.size();
    for (const bool passed : {true, false}) drop_oldest_details(passed);
  }

 private:
  /// Makes room among the soaks that passed, or among the others. The latest always stays.
  void drop_oldest_details(bool passed) {
    for (shown_soak& each : soaks) {
      if (nics_in_detail_ <= max_nics_in_detail || &each == &soaks.back()) return;
      if (!each.details || (each.word.style == cell_style::good) != passed) continue;
      nics_in_detail_ -= each.details->nics.size();
      each.details.reset();
    }
  }

  soak_details current_;
  std::size_t nics_in_detail_ = 0;
};

}  // namespace

soak_verdict verdict_on(const results::logged_soak& soak) {
  std::vector<std::string> reasons;
  for (const results::soak_finding& each : soak.summary.findings()) reasons.push_back(each.text);
  bool has_failed = !reasons.empty();
  // A soak can also end with an error that no NIC is to blame for, such as a full disk.
  if (soak.end && soak.end->problem) {
    const std::string cause = soak.end->problem->cause();
    if (!has_failed || !cause.starts_with(reasons.front()))
      reasons.push_back("The soak ended with: " + cause);
    has_failed = has_failed || !soak.end->interrupted;
  }
  reasons.insert(reasons.end(), soak.missing.begin(), soak.missing.end());
  if (has_failed && soak.end) return {{"FAIL", cell_style::bad}, std::move(reasons)};
  if (soak.end && !soak.end->interrupted && reasons.empty()) return {{"PASS", cell_style::good}};
  return {{"INCOMPLETE", has_failed ? cell_style::bad : cell_style::doubtful}, std::move(reasons)};
}

soak_log read_soaks(const results::soak_source& source) {
  soak_collector collector;
  std::vector<std::string> lost = results::read_soak_log(source, collector);
  return {std::move(collector.soaks), std::move(lost)};
}

}  // namespace verbench::tools::report
