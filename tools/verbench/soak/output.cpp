#include "soak/output.hpp"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/measure/counter_names.hpp>
#include <verbench/report/outcome.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::tools::soak {
namespace {

using results::gbps_text;
using results::nic_interval;
using results::nic_totals;
using results::soak_summary;

constexpr double bytes_per_gigabit = 1e9 / 8;

std::string utc_of(results::wall_time time) { return report::outcome{time}.started_utc(); }

std::string two_places(const std::optional<double>& value) {
  return value ? fmt::format("{:.2f}", *value) : "-";
}

std::string gbps_or_dash(const std::optional<double>& gbps) {
  return gbps ? gbps_text(*gbps) : "-";
}

std::optional<double> value_in(const std::optional<results::timed_figure>& figure) {
  return figure ? std::optional(figure->value) : std::nullopt;
}

/// The first counter of an error or a loss that rose, and how many others did.
std::string errors_in(const results::soak_interval& interval, const soak_summary& summary) {
  std::vector<std::string> found;
  for (std::size_t nic = 0; nic < interval.nics.size(); ++nic) {
    for (const role side : {role::client, role::server}) {
      const nic_interval& figures = interval.nics[nic];
      for (const counter& each : side == role::client ? figures.counters : figures.peer_counters) {
        if (detail::severity_of(each.name) < detail::counter_severity::loss) continue;
        found.push_back(fmt::format("  {} {}{} +{}", summary.name_of(nic),
                                    side == role::server ? "server's " : "", each.name,
                                    each.increase));
      }
    }
  }
  if (found.size() > 1) found.front() += fmt::format(", and {} more", found.size() - 1);
  return found.empty() ? "" : found.front();
}

/// A line for each counter and side, since some counters always rise on every NIC.
std::string counters_that_rose(const soak_summary& summary, const std::vector<nic_totals>& all) {
  std::map<std::pair<std::string, role>, std::vector<std::string>> rises;
  for (std::size_t nic = 0; nic < all.size(); ++nic) {
    for (const role side : {role::client, role::server}) {
      for (const auto& [counter, increase] :
           side == role::client ? all[nic].counters : all[nic].peer_counters)
        rises[{counter, side}].push_back(fmt::format("{} +{}", summary.name_of(nic), increase));
    }
  }
  std::string text = rises.empty() ? "" : "Counters that rose:\n";
  for (const auto& [where, by_nic] : rises) {
    const std::string trouble = name_options(detail::trouble_shown_by(where.first));
    text += fmt::format("  {} on the {}{}: {}\n", where.first, name(where.second),
                        trouble.empty() ? "" : " (" + trouble + ')', fmt::join(by_nic, ", "));
  }
  return text;
}

void add_latest(prometheus_file& file, const prometheus_file::labels& nic,
                const nic_interval& figures) {
  file.gauge("bandwidth_bytes_per_second", "Bandwidth in each direction, in the last interval", nic,
             figures.gbps * bytes_per_gigabit);
  if (figures.probes == 0) return;
  file.gauge("latency_p50_seconds", "Median round trip under load, in the last interval", nic,
             figures.p50_us / 1e6);
  file.gauge("latency_p99_seconds", "99th percentile of round trips, in the last interval", nic,
             figures.p99_us / 1e6);
}

void add_totals(prometheus_file& file, const prometheus_file::labels& nic,
                const nic_totals& totals) {
  if (totals.median_gbps && totals.worst_gbps) {
    file.gauge("median_bandwidth_bytes_per_second", "Bandwidth of the median interval", nic,
               *totals.median_gbps * bytes_per_gigabit);
    file.gauge("worst_bandwidth_bytes_per_second",
               "Bandwidth of the worst interval without an outage", nic,
               totals.worst_gbps->value * bytes_per_gigabit);
  }
  file.counter("outages_total", "Outages since the soak began", nic,
               static_cast<double>(totals.outages));
  file.counter("outage_seconds_total", "Time without load since the soak began", nic,
               totals.outage_s);
  file.counter("corruptions_total", "Times that damaged data was found", nic,
               static_cast<double>(totals.corruptions));
  for (const role side : {role::client, role::server}) {
    for (const auto& [counter, increase] :
         side == role::client ? totals.counters : totals.peer_counters) {
      prometheus_file::labels labels = nic;
      labels.insert(labels.end(), {{"side", std::string(name(side))}, {"name", counter}});
      file.counter("port_events_total", "Rise of a port's counter since the soak began", labels,
                   static_cast<double>(increase));
    }
  }
}

}  // namespace

std::string heading(const soak_summary& summary) {
  const results::soak_start& start = summary.start();
  std::string text = fmt::format("Soak of {} with {}: writes and reads of {} bytes, validated\n",
                                 to_printable(start.host), start.peer, start.size_bytes);
  for (const results::soak_nic& nic : start.nics) {
    text += fmt::format("  {} with {}{}\n", detail::label(nic.device, nic.port),
                        detail::label(nic.peer_device, nic.peer_port),
                        nic.software ? ", a software device whose figures measure a CPU" : "");
  }
  return text + fmt::format("{:<20} {:>13} {:>13} {:<12} {:>10} {:>10}\n", "Time", "Gb/s each way",
                            "Slowest Gb/s", "on NIC", "p50 us", "p99 us");
}

std::string table_row(const results::soak_interval& interval, const soak_summary& summary) {
  double total_gbps = 0;
  std::optional<double> p50_us;
  std::optional<double> p99_us;
  for (const nic_interval& nic : interval.nics) {
    total_gbps += nic.gbps;
    if (nic.probes == 0) continue;
    p50_us = std::max(p50_us.value_or(0), nic.p50_us);
    p99_us = std::max(p99_us.value_or(0), nic.p99_us);
  }
  const auto slowest = std::ranges::min_element(interval.nics, {}, &nic_interval::gbps);
  return fmt::format("{} {:>13} {:>13} {:<12} {:>10} {:>10}{}\n", utc_of(interval.time),
                     gbps_text(total_gbps), gbps_text(slowest->gbps),
                     summary.name_of(static_cast<std::size_t>(slowest - interval.nics.begin())),
                     two_places(p50_us), two_places(p99_us), errors_in(interval, summary));
}

std::string describe(const results::soak_event& event, const soak_summary& summary) {
  const std::string what = event.kind == results::soak_event_kind::recovery
                               ? fmt::format(" after {:.1f} s", event.outage_s)
                               : ": " + event.cause;
  return fmt::format("{} {} on {}{}", utc_of(event.time), name(event.kind),
                     summary.name_of(event.nic), what);
}

std::string closing_text(const results::soak_end& end, const soak_summary& summary) {
  constexpr const char* columns = "{:<12} {:>12} {:>12} {:>10} {:>13} {:>8} {:>9}\n";
  std::string text = '\n' + fmt::format(columns, "NIC", "Median Gb/s", "Worst Gb/s", "Line rate",
                                        "Worst p99 us", "Outages", "Outage s");
  std::vector<nic_totals> all;
  for (const results::soak_nic& nic : summary.start().nics) {
    const std::string nic_name = summary.name_of(all.size());
    const nic_totals& totals = all.emplace_back(summary.totals_of(all.size()));
    const bool has_rate = nic.line_rate_gbps != 0 && !nic.software;
    text += fmt::format(columns, nic_name, gbps_or_dash(totals.median_gbps),
                        gbps_or_dash(value_in(totals.worst_gbps)),
                        has_rate ? fmt::format("{:g}", nic.line_rate_gbps) : "-",
                        two_places(value_in(totals.worst_p99_us)), totals.outages,
                        fmt::format("{:.1f}", totals.outage_s));
  }
  text += counters_that_rose(summary, all);
  for (const std::string& each : summary.start().unseen) text += "Not seen: " + each + '\n';
  const std::vector<results::soak_finding> findings = summary.findings();
  std::string_view verdict = findings.empty() ? "INCOMPLETE" : "FAIL";
  if (!end.problem) verdict = "PASS";
  text += fmt::format("{} after {:.1f} s\n", verdict, end.elapsed_s);
  for (const results::soak_finding& each : findings) text += "  " + to_printable(each.text) + '\n';
  return text;
}

void add_metrics(prometheus_file& file, const soak_summary& summary,
                 const results::soak_interval* latest) {
  file.gauge("running", "1 until the soak has ended", {}, latest != nullptr ? 1 : 0);
  file.gauge("elapsed_seconds", "Time since the soak began", {}, summary.elapsed_s());
  const std::vector<results::soak_finding> findings = summary.findings();
  const std::vector<results::soak_nic>& nics = summary.start().nics;
  for (std::size_t nic = 0; nic < nics.size(); ++nic) {
    const prometheus_file::labels labels{{"device", nics[nic].device},
                                         {"port", std::to_string(nics[nic].port)}};
    const nic_totals totals = summary.totals_of(nic);
    file.gauge("port_ok", "1 if the soak has no finding about this port", labels,
               std::ranges::count(findings, nic, &results::soak_finding::nic) == 0 ? 1 : 0);
    file.gauge("port_up", "0 during an outage", labels, totals.is_down ? 0 : 1);
    if (latest != nullptr) add_latest(file, labels, latest->nics[nic]);
    add_totals(file, labels, totals);
  }
}

}  // namespace verbench::tools::soak
