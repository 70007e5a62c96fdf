#include "bench/nic_report.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/report/roce.hpp>

#include "rails/balance.hpp"

namespace verbench::tools {
namespace {

/// Below this share of its siblings' bandwidth, a NIC gets a notice.
constexpr double slow_share = 0.8;

/// For --limit_balance auto. In a shorter row, a few time slices of another program can make a
/// healthy NIC look slow.
constexpr double shortest_judged_s = 0.25;

double measured_s_of(const row& done) {
  const traffic& flow =
      done.from_client.at_sender || !done.from_server ? done.from_client : *done.from_server;
  return flow.at_sender ? static_cast<double>(flow.at_sender->duration_ns) / 1e9 : 0;
}

double bytes_per_s_of(const row& done) {
  return done.bandwidth.value_or(bandwidth_figures{}).bytes_per_s;
}

}  // namespace

void nic_report::begin() {
  std::vector<std::string> pairs;
  for (const nic_run& nic : nics_) {
    const result& run = nic.run;
    try {
      require_counters_for(args_.limits.counters, run.local);
    } catch (const error& problem) {
      throw error_of_nic(run.local, problem);
    }
    rails_.push_back({run.local, run.peer});
    tallies_.push_back({limit_checker(args_.limits, args_.output.look.unit)});
    pairs.push_back(fmt::format("{} with {}", nic_name(run.local), nic_name(run.peer)));
  }
  notice(fmt::format("{} NICs at once: {}", nics_.size(), fmt::join(pairs, ", ")));
  for (const std::string& text : slower_rails(rails_)) notice(text);
  note_what_has_no_balance();
}

void nic_report::note_what_has_no_balance() const {
  if (args_.limits.balance_percent.value_or(0) == 0) return;
  if (nics_.front().run.settings.data_validation) {
    if (args_.limits.balance_is_auto)
      return notice(fmt::format("{}, since each pauses for --data_validation", nics_not_compared));
    throw_usage("--limit_balance cannot compare NICs that pause for --data_validation",
                "check the balance in a run of its own");
  }
  for (std::size_t i = 0; i < rails_.size(); ++i) {
    if (nics_of_same_model(rails_, i).size() > 1) continue;
    notice(fmt::format("{} is the only NIC of its model, so --limit_balance does not judge it",
                       nic_name(rails_[i].local)));
  }
}

/// A validated NIC's figure depends on how many of the others were pausing while it ran. The
/// shortest row counts, since a disturbance makes a row longer.
bool nic_report::last_rows_are_comparable() const {
  if (nics_.front().run.settings.data_validation) return false;
  return !args_.limits.balance_is_auto || std::ranges::all_of(nics_, [](const nic_run& nic) {
    return measured_s_of(nic.run.rows.back()) >= shortest_judged_s;
  });
}

void nic_report::add(const row& sum) {
  show_row(sum);
  explain_sum(sum);
  const bool is_comparable = last_rows_are_comparable();
  has_comparable_row_ = has_comparable_row_ || is_comparable;
  for (std::size_t i = 0; i < nics_.size(); ++i) {
    const result& run = nics_[i].run;
    tally& own = tallies_[i];
    own.limits.add(run, run.rows.back());
    if (is_comparable)
      own.best_of_round = std::max(own.best_of_round, bytes_per_s_of(run.rows.back()));
  }
  if (sum.size == nics_.front().run.settings.sizes.back()) compare_siblings();
}

void nic_report::show_row(const row& sum) const {
  const report::style& look = args_.output.look;
  std::vector<std::string> figures;
  lines_by_nic counters;
  for (const nic_run& nic : nics_) {
    const row& done = nic.run.rows.back();
    const std::string name = nic_name(nic.run.local);
    const double value = look.in_unit(bytes_per_s_of(done));
    figures.push_back(fmt::format("{} {:.{}f}", name, value, value < 0.1 ? 6 : 2));
    for (const counter& each : done.counters) {
      if (each.increase != 0) counters.add(name, fmt::format("{}={}", each.name, each.increase));
    }
  }
  notice(
      fmt::format("at {} bytes, in {}: {}", sum.size, look.unit_name(), fmt::join(figures, ", ")));
  for (const std::string& line : counters.take(0)) notice(line);
}

/// Says once why the table shows less than the NICs' figures add up to.
void nic_report::explain_sum(const row& sum) {
  double added = 0;
  for (const nic_run& nic : nics_) added += bytes_per_s_of(nic.run.rows.back());
  if (bytes_per_s_of(sum) >= 0.9 * added || std::exchange(explained_sum_, true)) return;
  const settings& chosen = nics_.front().run.settings;
  if (chosen.data_validation) {
    notice("the table counts the pauses of --data_validation, and each NIC's figure does not");
  } else if (chosen.duration_s == 0) {
    notice(
        "the NICs did not finish together, so the table counts all their bytes over the time until "
        "the last had finished; -D measures them only while all are running");
  } else {
    notice("the table counts only the time in which all NICs were being measured");
  }
}

/// As with the limits, each NIC's best size of the round counts.
void nic_report::compare_siblings() {
  std::vector<double> best;
  best.reserve(tallies_.size());
  for (tally& each : tallies_) best.push_back(std::exchange(each.best_of_round, 0));
  for (std::size_t i = 0; i < tallies_.size(); ++i) {
    const double share = share_of_siblings(rails_, best, i).value_or(1);
    tally& own = tallies_[i];
    own.lowest_share = std::min(own.lowest_share, share);
    // An endless run says it again if the NIC recovers and then slows down once more.
    if (std::exchange(own.was_called_slow, share < slow_share) || share >= slow_share) continue;
    notice(fmt::format("{} carries only {:.0f}% as much as the other NICs",
                       nic_name(rails_[i].local), share * 100));
  }
}

void nic_report::check_one(std::size_t index) const {
  const result& run = nics_[index].run;
  tallies_[index].limits.check(run);
  const double percent = tallies_[index].lowest_share * 100;
  if (const auto least = args_.limits.balance_percent; least && percent < *least) {
    throw error(failure::missed_limit,
                fmt::format("it carries {:.0f}% as much as the other NICs, which misses "
                            "--limit_balance {:g}",
                            percent, *least));
  }
}

void nic_report::check() {
  if (tallies_.empty() ||
      std::ranges::any_of(nics_, [](const nic_run& nic) { return nic.run.rows.empty(); }))
    throw_failure("the run has no figure, since it was stopped before its first row");
  if (!has_comparable_row_ && !nics_.front().run.settings.data_validation) {
    notice(fmt::format("{}, since no row lasted {} s on all of them; -D 1 is long enough",
                       nics_not_compared, shortest_judged_s));
  }
  std::vector<std::string> causes;
  std::optional<error> first;
  lines_by_nic half_checked;
  for (std::size_t i = 0; i < nics_.size(); ++i) {
    const result& run = nics_[i].run;
    try {
      check_one(i);
      for (const std::string& text : accept_half_checked(run, args_))
        half_checked.add(nic_name(run.local), text);
    } catch (const error& problem) {
      nics_[i].problem = problem;
      causes.push_back(error_of_nic(run.local, problem).cause());
      // A limit that could not be checked must not turn another NIC's miss into a skip.
      if (!first || first->kind() == failure::unsupported) first = problem;
    }
  }
  for (const std::string& line : half_checked.take(nics_.size())) notice(line);
  if (first)
    throw error(first->kind(), fmt::format("{}", fmt::join(causes, ", and ")), first->remedy());
}

void nic_report::explain_fabric() const {
  lines_by_nic lines;
  for (const nic_run& nic : nics_) {
    const report::roce_explanation said = report::explain_roce(nic.run);
    const std::string name = nic_name(nic.run.local);
    for (const std::string& line : said.findings) lines.add(name, "RoCE: " + line);
    if (nic.run.local.traffic_class && !said.summary.empty())
      lines.add(name, "RoCE: " + said.summary);
  }
  for (const std::string& line : lines.take(nics_.size())) notice(line);
}

}  // namespace verbench::tools
