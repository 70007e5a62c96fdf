#include "mpi/fabric/result_file.hpp"

#include <map>
#include <utility>

#include "common/output.hpp"
#include "mpi/fabric/metrics.hpp"
#include "results/json/fabric.hpp"

namespace verbench::tools::mpi::fabric {
namespace {

std::vector<results::saved_outlier> saved_outliers(const scan_output& scan) {
  // The file's figures are in Gb/s, so its sentences use that unit too.
  arguments in_gigabits = scan.args;
  in_gigabits.benchmark.output.look.unit = report::bandwidth_unit::gigabits;
  const scan_output output{in_gigabits, scan.members, scan.places, scan.found, {}, {}};
  std::vector<results::saved_outlier> outliers;
  outliers.reserve(scan.found.outliers.size());
  for (const outlier& one : scan.found.outliers) {
    outliers.push_back({one.type, one.ranks.empty() ? std::vector{one.on_its_host} : one.ranks,
                        scan.found.fails(one), output.outlier_text(one), one.subject});
    if (one.type != outlier::kind::path) continue;
    const auto [server, client] = scan.commands_for(one);
    outliers.back().path = {scan.found.records[one.records.front()].pair.label, server, client};
  }
  return outliers;
}

/// The farthest comes first: it has the most rows, and a row need not name the first distance.
std::map<distance, std::uint32_t, std::greater<>> add_distances(const scan_output& scan,
                                                                results::saved_fabric& saved) {
  std::map<distance, std::uint32_t, std::greater<>> numbers;
  for (const flow_record& one : scan.found.records) numbers.try_emplace(one.apart);
  for (auto& [apart, number] : numbers) {
    number = static_cast<std::uint32_t>(saved.distances.size());
    saved.distances.push_back({scan.places.name_of(apart), scan.found.reference_value(apart)});
    if (!saved.reference) saved.reference = saved.distances.back().reference;
  }
  return numbers;
}

void add_runs(const scan_output& scan, results::saved_fabric& saved) {
  // An unfinished scan has no references, and its layout lacks the topology.
  const bool is_judged = scan.found.rounds != 0;
  const auto numbers =
      is_judged ? add_distances(scan, saved) : decltype(add_distances(scan, saved)){};
  std::map<flow, std::vector<std::optional<double>>> by_label;
  saved.pairs.reserve(scan.found.records.size());
  for (const flow_record& one : scan.found.records) {
    if (one.pair.label == 0) {
      saved.pairs.push_back({one.pair.from, one.pair.to, one.first.values, one.again,
                             one.first.problem, one.is_probe, one.first.server_problem,
                             is_judged ? numbers.at(one.apart) : 0});
      continue;
    }
    std::optional<double> best = figure_of(one.first);
    scan.args.metric.keep_best(best, one.again);
    by_label[{one.pair.from, one.pair.to}].push_back(best);
  }
  for (auto& [pair, values] : by_label)
    saved.paths.push_back({pair.from, pair.to, std::move(values)});
}

}  // namespace

std::string as_json(const scan_output& scan, const report::outcome& end) {
  const arguments& args = scan.args;
  const findings& found = scan.found;
  results::saved_fabric saved;
  saved.test = args.test;
  saved.memory = args.memory;
  saved.pattern = name(args.schedule.pattern);
  saved.rounds = found.rounds != 0 ? found.rounds : args.schedule.rounds();
  if (scan.runs.size_bytes != 0) saved.size_bytes = scan.runs.size_bytes;
  saved.which = args.metric.is_latency ? results::figure::median_us : results::figure::gbps;
  saved.symmetric = args.metric.symmetric;
  saved.separate_rails = found.separate_rails;
  saved.tolerance_percent = args.metric.tolerance * 100;
  saved.mpi = scan.mpi_version;
  saved.outliers = saved_outliers(scan);

  std::vector<host> hosts;
  for (const rank each : scan.places.all_ranks()) {
    const member& self = scan.members[each];
    saved.ranks.push_back({.about = {},
                           .problem = self.problem,
                           .rail = self.rail,
                           .leaf = scan.places.leaf_name(each)});
    hosts.push_back(self.identity);
  }
  // If the devices cannot run the test, no pair has failed it.
  if (!end.status.empty() || report::status_of(end.problem) != "unsupported") add_runs(scan, saved);
  return results::as_json(saved, hosts, scan.runs.options_json, end);
}

result_file::result_file(const arguments& args, std::string mpi_version)
    : args_(args),
      mpi_version_(std::move(mpi_version)),
      saver_(args.benchmark.output.json_path),
      metrics_(args.prometheus_path, "fabric") {
  try {
    if (const auto& path = args.benchmark.output.json_path) check_writable("--json", *path);
    saver_.save_progress(json_so_far());
  } catch (const error& problem) {
    write_metrics(&problem);
    throw;
  }
}

void result_file::add(std::span<const flow_record> finished, std::span<const member> members,
                      const run_description& runs) {
  const std::scoped_lock lock(mutex_);
  if (!saver_.is_open()) return;
  so_far_.records.insert(so_far_.records.end(), finished.begin(), finished.end());
  members_.assign(members.begin(), members.end());
  runs_ = runs;
  saver_.save_progress(json_so_far());
}

void result_file::finish(const scan_output& whole) {
  const std::optional<error> problem = whole.verdict();
  const std::scoped_lock lock(mutex_);
  saver_.finish([&](const report::outcome& end) { return as_json(whole, end); },
                problem ? &*problem : nullptr);
  add_metrics(whole, metrics_);
  write_metrics(problem ? &*problem : nullptr);
}

void result_file::refuse(const error& problem) {
  const std::scoped_lock lock(mutex_);
  write_metrics(&problem);
  saver_.finish(json_so_far(), &problem);
}

void result_file::interrupt(const std::exception& problem) {
  const std::scoped_lock lock(mutex_);
  write_metrics(&problem);
  saver_.finish(json_so_far(), &problem, "interrupted");
}

void result_file::write_metrics(const std::exception* problem) {
  if (std::exchange(has_written_metrics_, true)) return;
  if (problem == nullptr) return metrics_.write(0);
  // The scan's own error decides the exit code, even if the file cannot be written.
  exit_code_of("verbench-mpi", [&] {
    metrics_.write(static_cast<int>(detail::as_error(*problem).kind()));
    return 0;
  });
}

result_saver::formatter result_file::json_so_far() const {
  return [this](const report::outcome& end) {
    return as_json({args_, members_, layout(members_), so_far_, runs_, mpi_version_}, end);
  };
}

}  // namespace verbench::tools::mpi::fabric
