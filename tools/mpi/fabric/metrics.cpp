#include "mpi/fabric/metrics.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

namespace verbench::tools::mpi::fabric {
namespace {

/// The metric for the scan's figure, in Prometheus's base units.
struct figure_metric {
  std::string name;
  std::string_view noun;
  double scale;

  explicit figure_metric(const metric& measured)
      : name(measured.is_latency ? "latency_seconds" : "bandwidth_bytes_per_second"),
        noun(measured.is_latency ? "latency" : "bandwidth"),
        scale(measured.is_latency ? 1e-6 : 1e9 / 8) {}
};

void add_counts(const scan_output& scan, prometheus_file& file) {
  const auto count = [&](std::string_view name, std::string_view help, auto value) {
    file.gauge(name, help, {}, static_cast<double>(value));
  };
  const std::vector<flow_record>& records = scan.found.records;
  count("hosts", "Hosts in the job.", scan.places.hosts());
  count("ranks", "Ranks in the job.", scan.members.size());
  count("ranks_left_out", "Ranks that could not take part.",
        std::ranges::count_if(scan.members, [](const member& m) { return !m.problem.empty(); }));
  count("runs", "Runs between two ranks, without repeats.", records.size());
  count(
      "runs_failed", "Runs that did not finish the first time.",
      std::ranges::count_if(records, [](const flow_record& r) { return r.first.values.empty(); }));
  for (const results::outlier_kind_info& each : results::outlier_kinds) {
    file.gauge(
        "outliers", "Findings of each kind.", {{"kind", std::string(each.key)}},
        static_cast<double>(std::ranges::count(scan.found.outliers, each.kind, &outlier::type)));
  }
}

void add_distances(const scan_output& scan, prometheus_file& file) {
  const figure_metric figure(scan.args.metric);
  const std::string help = fmt::format("The {} of the pairs at one distance.", figure.noun);
  for (const auto& [apart, worst_first] : scan.figures_by_distance()) {
    for (const auto& [pair, value] : {std::pair("worst", worst_first.front()),
                                      {"median", *results::median_of(worst_first)},
                                      {"best", worst_first.back()}}) {
      file.gauge(figure.name, help, {{"distance", scan.places.name_of(apart)}, {"pair", pair}},
                 value * figure.scale);
    }
  }
}

prometheus_file::labels port_labels(const std::string& host_name, const std::string& device,
                                    std::uint32_t port) {
  return {{"host", host_name},
          {"device", device},
          {"port", device.empty() ? "" : std::to_string(port)}};
}

/// Whether the run finished, was not slow, and missed no limit that could be checked.
bool is_good_run(const flow_record& one) {
  if (one.is_bad || one.always_failed()) return false;
  return one.first.values.empty() || one.first.problem.empty() ||
         static_cast<failure>(one.first.exit_code) == failure::unsupported;
}

/// Whether each port is good. It lacks a port that had no run, or bad runs only with blamed ports.
std::map<std::uint32_t, bool> port_verdicts(const scan_output& scan) {
  const layout& places = scan.places;
  std::set<std::uint32_t> blamed;
  for (const outlier& one : scan.found.outliers) {
    if (results::info_of(one.type).ranks_are_a_pair) continue;
    for (const rank each : one.ranks) blamed.insert(places.port_of(each));
  }
  for (const rank each : places.all_ranks()) {
    if (!scan.members[each].problem.empty()) blamed.insert(places.port_of(each));
  }
  std::map<std::uint32_t, bool> is_ok;
  for (const flow_record& one : scan.found.records) {
    for (const flow way : {one.pair, one.pair.reversed()}) {
      if (is_good_run(one)) {
        is_ok[places.port_of(way.from)] = true;
      } else if (!blamed.contains(places.port_of(way.to))) {
        is_ok.try_emplace(places.port_of(way.from), false);
      }
    }
  }
  for (const std::uint32_t port : blamed) is_ok[port] = false;
  return is_ok;
}

void add_ports(const scan_output& scan, prometheus_file& file) {
  const layout& places = scan.places;
  std::vector<std::vector<double>> figures(places.ports());
  for (const flow_record& one : scan.found.records) {
    const std::optional<double> value = figure_of(one.first);
    if (!value || one.is_probe || (places.same_host(one.pair) && places.hosts() > 1)) continue;
    for (const rank end : {one.pair.from, one.pair.to})
      figures[places.port_of(end)].push_back(*value);
  }
  const std::map<std::uint32_t, bool> is_ok = port_verdicts(scan);
  const auto set_ok = [&](const prometheus_file::labels& labels, bool value) {
    file.gauge("port_ok",
               "0 if the port is down, had no good run, or it, its host or its leaf is blamed.",
               labels, value ? 1 : 0);
  };

  const figure_metric figure(scan.args.metric);
  const std::string help = fmt::format("The median {} of a port's runs.", figure.noun);
  const auto port_of = [&](rank each) { return places.port_of(each); };
  for (const std::vector<rank>& ranks : layout::group(places.all_ranks(), port_of)) {
    const host& self = scan.members[ranks.front()].identity;
    const prometheus_file::labels labels = port_labels(self.name, self.device, self.device_port);
    const std::uint32_t port = port_of(ranks.front());
    if (is_ok.contains(port)) set_ok(labels, is_ok.at(port));
    if (const std::optional<double> median = results::median_of(std::move(figures[port])))
      file.gauge("port_" + figure.name, help, labels, *median * figure.scale);
  }
  for (const outlier& one : scan.found.outliers) {
    if (!one.device_port) continue;
    set_ok(port_labels(scan.members[one.on_its_host].identity.name, one.device, *one.device_port),
           false);
  }
}

/// A bad cluster can have as many findings as pairs, so only the first are named.
void add_findings(const scan_output& scan, prometheus_file& file) {
  constexpr std::size_t max_named = 100;
  for (std::size_t named = 0; const outlier& one : scan.found.outliers) {
    if (one.subject.empty() || ++named > max_named) continue;
    file.gauge("blamed", "1 for each thing that is blamed, except links, up to 100.",
               {{"kind", std::string(results::info_of(one.type).key)}, {"subject", one.subject}},
               1);
  }
}

}  // namespace

void add_metrics(const scan_output& scan, prometheus_file& file) {
  if (!file.has_path()) return;
  add_counts(scan, file);
  add_distances(scan, file);
  add_ports(scan, file);
  add_findings(scan, file);
}

}  // namespace verbench::tools::mpi::fabric
