#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/report/outcome.hpp>

#include "report/soak/sections.hpp"
#include "results/comparison/trend/sort_stably.hpp"

namespace verbench::tools::report {
namespace {

constexpr std::size_t max_reasons_in_header = 5;
constexpr std::size_t max_rows_of_a_soak = 200;

/// The word of the first soak that failed, or else of the first that is incomplete.
cell overall_word(const soak_log& log) {
  const auto gravity = [](const shown_soak& soak) {
    return std::array{soak.word.text == "FAIL", soak.word.style == cell_style::bad,
                      soak.word.style != cell_style::good};
  };
  const cell& gravest = std::ranges::max_element(log.soaks, {}, gravity)->word;
  if (gravest.style != cell_style::good || log.lost_soaks.empty()) return gravest;
  return {"INCOMPLETE", cell_style::doubtful};
}

std::string count_soaks(const soak_log& log) {
  std::map<std::string, std::size_t> counts;
  for (const shown_soak& each : log.soaks) ++counts[each.word.text];
  if (!log.lost_soaks.empty()) counts["INCOMPLETE"] += log.lost_soaks.size();
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [word, count] : counts) parts.push_back(fmt::format("{} {}", count, word));
  return fmt::format("{}: {}", count_of(log.soaks.size() + log.lost_soaks.size(), "soak"),
                     fmt::join(parts, ", "));
}

std::vector<std::string> first_few(std::vector<std::string> sentences) {
  if (const std::size_t count = sentences.size(); count > max_reasons_in_header) {
    sentences.resize(max_reasons_in_header);
    sentences.push_back("and " + count_of(count - max_reasons_in_header, "other"));
  }
  return sentences;
}

std::string limits_text(const results::soak_limits& limits) {
  std::vector<std::string> parts{"at most " + count_of(limits.outages, "outage")};
  parts.push_back(limits.gbps ? fmt::format("at least {:g} Gb/s", *limits.gbps)
                              : fmt::format("a tolerance of {:g}%", limits.tolerance_percent));
  if (limits.losses != 0)
    parts.push_back(fmt::format("at most {} on each counter of losses", limits.losses));
  if (limits.p99_us) parts.push_back(fmt::format("a p99 of at most {:g} µs", *limits.p99_us));
  for (const counter_limit& each : limits.counters)
    parts.push_back(fmt::format("{}={}", each.pattern, each.most));
  return fmt::format("Limits for each NIC: {}.", fmt::join(parts, ", "));
}

void add_timed(std::vector<cell>& cells, const std::optional<results::timed_figure>& worst) {
  cells.push_back({worst ? rounded(worst->value) : ""});
  cells.push_back({worst ? clock_text(worst->time) : ""});
}

}  // namespace

std::string clock_text(results::wall_time time) {
  return readable_time(verbench::report::outcome{time}.started_utc());
}

std::string duration_text(double seconds) {
  if (seconds < 60) return compact_number(seconds) + " s";
  constexpr std::array<std::pair<std::int64_t, std::string_view>, 4> units{
      {{86400, "d"}, {3600, "h"}, {60, "min"}, {1, "s"}}};
  std::int64_t left = std::llround(seconds);
  std::vector<std::string> parts;
  for (const auto& [length, name] : units) {
    if (left >= length) parts.push_back(fmt::format("{} {}", left / length, name));
    left %= length;
  }
  return fmt::format("{}", fmt::join(parts, " "));
}

std::vector<risen_counter> risen_counters(const shown_nic& nic) {
  std::vector<risen_counter> found;
  for (const role side : {role::client, role::server}) {
    for (const auto& [name, rise] :
         side == role::client ? nic.totals.counters : nic.totals.peer_counters)
      found.push_back({name, side, rise, detail::severity_of(name)});
  }
  results::sort_stably(found, std::greater(), &risen_counter::severity);
  return found;
}

page_header header_of(const soak_log& log) {
  page_header top{"RDMA soak report", overall_word(log), count_soaks(log)};
  const shown_soak& first = log.soaks.front();
  if (log.soaks.size() == 1 && first.details) {
    top.counts_text = fmt::format("{}, for {} from {}", first.link, duration_text(first.elapsed_s),
                                  clock_text(first.started));
    top.reasons = first.details->reasons;
  } else {
    for (const shown_soak& each : log.soaks) {
      if (!each.first_reason.empty())
        top.reasons.push_back(fmt::format("Soak {}: {}", each.number, each.first_reason));
    }
  }
  top.reasons = first_few(std::move(top.reasons));
  top.caveats = first_few(log.lost_soaks);
  if (std::ranges::any_of(log.soaks, &shown_soak::software))
    top.caveats.emplace_back("Software device: these figures describe a CPU, not a NIC.");
  if (std::ranges::any_of(log.soaks, [](const shown_soak& each) { return !each.details; })) {
    top.caveats.push_back(fmt::format(
        "There is room for the details of {} NICs. The latest soak has them, and then the latest "
        "that did not pass.",
        max_nics_in_detail));
  }
  return top;
}

std::string anchor_of(const shown_soak& soak) { return fmt::format("soak-{}", soak.number); }

table soaks_table(const soak_log& log) {
  table shown{{{"Soak"},
               {"Result"},
               {"Started"},
               {"Lasted", content::number},
               {"Hosts"},
               {"Reason", content::prose}}};
  for (const shown_soak& each : log.soaks) {
    shown.rows.push_back({{fmt::format("Soak {}", each.number), cell_style::plain,
                           each.details ? anchor_of(each) : ""},
                          each.word,
                          {clock_text(each.started)},
                          {duration_text(each.elapsed_s)},
                          {each.link},
                          {each.first_reason}});
  }
  shown.drop_empty_columns();
  return shown;
}

std::vector<std::string> settings_of(const soak_details& soak) {
  const results::soak_start& start = soak.start;
  std::vector<std::string> sentences{
      fmt::format("Messages of {}, in intervals of {}, {}. Bandwidth is for each direction, and "
                  "latency is a round trip under load. The medians and the worst figures leave out "
                  "the intervals that an outage touched.",
                  size_name(start.size_bytes), duration_text(start.interval_s),
                  start.duration_s ? "planned for " + duration_text(*start.duration_s)
                                   : "with no planned end"),
      limits_text(start.limits)};
  for (const std::string& each : first_few(start.unseen))
    sentences.push_back("Not seen: " + each + '.');
  if (soak.clock_step_s > 1) {
    sentences.push_back(fmt::format(
        "The host's clock was stepped by up to {}. The charts count from the start, and the tables "
        "have the clock's times.",
        duration_text(soak.clock_step_s)));
  }
  return sentences;
}

table findings_table(const soak_log& log, const soak_details& soak) {
  table shown{{{"Why the soak did not pass", content::prose}}};
  if (log.soaks.size() == 1 && soak.reasons.size() <= max_reasons_in_header) return shown;
  for (const std::string& each : soak.reasons) shown.rows.push_back({{each}});
  shown.cut_after(max_rows_of_a_soak);
  return shown;
}

table nics_table(const soak_details& soak) {
  using enum content;
  table shown{{{"NIC"},
               {"Server's NIC"},
               {"Line rate", number},
               {"Median Gb/s", number},
               {"Worst Gb/s", number},
               {"At"},
               {"Worst p99 µs", number},
               {"At"},
               {"Outages", number},
               {"Without load", number}}};
  for (const shown_nic& nic : soak.nics) {
    const results::nic_totals& totals = nic.totals;
    const bool has_rate = nic.ends.line_rate_gbps > 0 && !nic.ends.software;
    std::vector<cell> cells{
        {nic.name, nic.has_finding ? cell_style::bad : cell_style::plain},
        {nic.ends.peer_device +
         (nic.ends.peer_port == 1 ? "" : fmt::format(":{}", nic.ends.peer_port))},
        {has_rate ? compact_number(nic.ends.line_rate_gbps) : ""},
        {totals.median_gbps ? rounded(*totals.median_gbps) : ""}};
    add_timed(cells, totals.worst_gbps);
    add_timed(cells, totals.worst_p99_us);
    cells.push_back({compact_number(static_cast<double>(totals.outages))});
    cells.push_back({totals.outage_s > 0 ? duration_text(totals.outage_s) : ""});
    shown.rows.push_back(std::move(cells));
  }
  shown.drop_empty_columns();
  return shown;
}

table events_table(const soak_details& soak) {
  std::multimap<double, std::vector<cell>> by_time;
  for (const shown_nic& nic : soak.nics) {
    for (const interruption& each : nic.timeline.listed) {
      by_time.insert({each.began.elapsed_s,
                      {{clock_text(each.began.time)},
                       {nic.name},
                       {std::string(name(each.began.kind))},
                       {duration_text(each.lasted_s) + (each.has_ended ? "" : ", no recovery")},
                       {each.began.cause}}});
    }
  }
  table shown{
      {{"Began"}, {"NIC"}, {"Event"}, {"Lasted", content::number}, {"Cause", content::prose}}};
  for (auto& [time, cells] : by_time) shown.rows.push_back(std::move(cells));
  return shown;
}

std::string note_on_events(const soak_details& soak) {
  std::size_t left_out = 0;
  for (const shown_nic& nic : soak.nics)
    left_out += nic.timeline.interruptions - nic.timeline.listed.size();
  if (left_out == 0) return {};
  return fmt::format(
      "Each NIC's first {} events and its longest. The report's CSV form has {} too.",
      nic_timeline::max_listed, count_of(left_out, "other"));
}

table counters_table(const soak_details& soak) {
  using detail::counter_severity;
  std::multimap<counter_severity, std::vector<cell>, std::greater<>> by_severity;
  for (const shown_nic& nic : soak.nics) {
    for (const risen_counter& each : risen_counters(nic)) {
      const bool is_error = each.severity >= counter_severity::loss;
      by_severity.insert({each.severity,
                          {{nic.name},
                           {std::string(name(each.side))},
                           {each.name, is_error ? cell_style::doubtful : cell_style::plain},
                           {compact_number(static_cast<double>(each.rise))},
                           {name_options(detail::trouble_shown_by(each.name))}}});
    }
  }
  table shown{
      {{"NIC"}, {"End"}, {"Counter"}, {"Rise", content::number}, {"Meaning", content::prose}}};
  for (auto& [severity, cells] : by_severity) shown.rows.push_back(std::move(cells));
  shown.cut_after(max_rows_of_a_soak);
  return shown;
}

}  // namespace verbench::tools::report
