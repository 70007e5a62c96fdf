#include "results/json/soak.hpp"

#include <cmath>

#include <fmt/format.h>

#include <verbench/report/json.hpp>

#include "results/json/envelope.hpp"

namespace verbench::tools::results {
namespace {

/// A week has 604,800 lines, so they carry no digits that mean nothing.
double to_places(double value, int places) {
  const double scale = std::pow(10, places);
  return std::round(value * scale) / scale;
}

json_tree soak_record(std::string_view kind, wall_time time, double elapsed_s) {
  json_tree out;
  out["record"] = kind;
  out["time"] = utc_with_milliseconds(time);
  out["elapsed_s"] = to_places(elapsed_s, 4);
  return out;
}

std::string as_one_line(const json_tree& record) {
  return record.dump(-1, ' ', false, json_tree::error_handler_t::replace) + '\n';
}

/// For each counter that rose on any NIC, its rise on every NIC.
json_tree counter_columns(const soak_interval& interval, std::vector<counter> nic_interval::* end) {
  json_tree out = json_tree::object();
  for (std::size_t nic = 0; nic < interval.nics.size(); ++nic) {
    for (const counter& each : interval.nics[nic].*end) {
      json_tree& column = out[each.name];
      if (column.is_null()) column = std::vector<int>(interval.nics.size());
      column[nic] = each.increase;
    }
  }
  return out;
}

json_tree soak_limits_as_json(const soak_limits& limits) {
  json_tree out;
  out["gbps"] = detail::or_null(limits.gbps);
  out["p99_us"] = detail::or_null(limits.p99_us);
  out["outages"] = limits.outages;
  out["losses"] = limits.losses;
  out["tolerance_percent"] = limits.tolerance_percent;
  json_tree& counters = out["counters"] = json_tree::array();
  for (const counter_limit& each : limits.counters)
    counters.push_back({{"pattern", each.pattern}, {"most", each.most}});
  return out;
}

}  // namespace

std::string utc_with_milliseconds(wall_time time) {
  const auto since_epoch = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch());
  std::string text = report::outcome{time}.started_utc();
  return text.insert(text.size() - 1, fmt::format(".{:03}", since_epoch.count() % 1000));
}

std::string log_line(const soak_start& start) {
  json_tree out = soak_record("start", start.time, 0);
  out["schema"] = 1;
  out["kind"] = "soak";
  out["verbench"] = version;
  out["host"] = start.host;
  out["peer"] = start.peer;
  out["interval_s"] = start.interval_s;
  out["duration_s"] = detail::or_null(start.duration_s);
  out["timeout_s"] = start.timeout_s;
  out["size_bytes"] = start.size_bytes;
  json_tree& nics = out["nics"] = json_tree::array();
  for (const soak_nic& each : start.nics) {
    json_tree& nic = nics.emplace_back();
    nic["device"] = each.device;
    nic["port"] = each.port;
    nic["peer_device"] = each.peer_device;
    nic["peer_port"] = each.peer_port;
    nic["line_rate_gbps"] = detail::null_if_unset(each.line_rate_gbps);
    nic["software"] = each.software;
    nic["part_id"] = each.part_id;
  }
  out["limits"] = soak_limits_as_json(start.limits);
  out["unseen"] = start.unseen;
  return as_one_line(out);
}

std::string log_line(const soak_interval& interval) {
  json_tree out = soak_record("interval", interval.time, interval.elapsed_s);
  out["duration_s"] = to_places(interval.duration_s, 4);
  for (const nic_interval& nic : interval.nics) {
    const auto latency = [&](double us) {
      return nic.probes == 0 ? json_tree() : json_tree(to_places(us, 2));
    };
    out["gbps"].push_back(to_places(nic.gbps, nic.gbps < 10 ? 5 : 2));
    out["probes"].push_back(nic.probes);
    out["p50_us"].push_back(latency(nic.p50_us));
    out["p99_us"].push_back(latency(nic.p99_us));
    out["max_us"].push_back(latency(nic.max_us));
  }
  out["counters"] = counter_columns(interval, &nic_interval::counters);
  out["peer_counters"] = counter_columns(interval, &nic_interval::peer_counters);
  return as_one_line(out);
}

std::string log_line(const soak_event& event, const soak_start& start) {
  json_tree out = soak_record(name(event.kind), event.time, event.elapsed_s);
  out["nic"] = event.nic;
  out["device"] = start.nics.at(event.nic).device;
  if (event.kind == soak_event_kind::recovery) {
    out["outage_s"] = to_places(event.outage_s, 4);
  } else {
    out["cause"] = event.cause;
  }
  return as_one_line(out);
}

std::string log_line(const soak_end& end, const soak_summary& summary) {
  json_tree out = soak_record("end", end.time, end.elapsed_s);
  json_tree ending = report::envelope("soak", {end.time, end.problem ? &*end.problem : nullptr,
                                               end.interrupted ? "interrupted" : ""});
  out["status"] = std::move(ending["status"]);
  out["error"] = std::move(ending["error"]);
  json_tree& findings = out["findings"] = json_tree::array();
  for (const soak_finding& each : summary.findings())
    findings.push_back({{"nic", each.nic}, {"text", each.text}});
  return as_one_line(out);
}

}  // namespace verbench::tools::results
