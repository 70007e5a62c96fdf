#include "mpi/fabric/metrics.hpp"

#include <algorithm>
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

void add_ports(const scan_output& scan, prometheus_file& file) {
  const layout& places = scan.places;
  std::vector<std::vector<double>> figures(places.ports());
  for (const flow_record& one : scan.found.records) {
    const std::optional<double> value = figure_of(one.first);
    if (!value || one.is_probe || (places.same_host(one.pair) && places.hosts() > 1)) continue;
    for (const rank end : {one.pair.from, one.pair.to})
      figures[places.port_of(end)].push_back(*value);
  }
  std::set<std::uint32_t> bad_ports;
  for (const outlier& one : scan.found.outliers) {
    if (results::info_of(one.type).ranks_are_a_pair) continue;
    for (const rank each : one.ranks) bad_ports.insert(places.port_of(each));
  }
  for (const rank each : places.all_ranks()) {
    if (!scan.members[each].problem.empty()) bad_ports.insert(places.port_of(each));
  }

  const figure_metric figure(scan.args.metric);
  const std::string help = fmt::format("The median {} of a port's runs.", figure.noun);
  const auto port_of = [&](rank each) { return places.port_of(each); };
  for (const std::vector<rank>& ranks : layout::group(places.all_ranks(), port_of)) {
    const host& self = scan.members[ranks.front()].identity;
    const prometheus_file::labels labels{
        {"host", self.name},
        {"device", self.device},
        {"port", self.device.empty() ? "" : std::to_string(self.device_port)}};
    const std::uint32_t port = port_of(ranks.front());
    file.gauge("port_ok",
               "0 if the port could not take part, or it, its host or its leaf is blamed.", labels,
               bad_ports.contains(port) ? 0 : 1);
    if (const std::optional<double> median = results::median_of(std::move(figures[port])))
      file.gauge("port_" + figure.name, help, labels, *median * figure.scale);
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
