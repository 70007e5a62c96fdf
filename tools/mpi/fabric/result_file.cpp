#include "mpi/fabric/result_file.hpp"

#include "results/json/fabric.hpp"

namespace verbench::tools::mpi::fabric {
namespace {

std::vector<results::saved_outlier> saved_outliers(const scan_output& scan) {
  // The file's figures are in Gb/s, so its sentences use that unit too.
  arguments in_gigabits = scan.args;
  in_gigabits.benchmark.output.look.unit = report::bandwidth_unit::gigabits;
  const scan_output output{in_gigabits, scan.members, scan.found, {}, {}};
  std::vector<results::saved_outlier> outliers;
  outliers.reserve(scan.found.outliers.size());
  for (const outlier& one : scan.found.outliers)
    outliers.push_back({one.type, one.ranks, scan.found.fails(one), output.outlier_text(one)});
  return outliers;
}

}  // namespace

std::string as_json(const scan_output& scan, const report::outcome& end) {
  const arguments& args = scan.args;
  const findings& found = scan.found;
  results::saved_fabric saved;
  saved.test = args.test;
  saved.memory = args.memory;
  saved.pattern = name(args.schedule.pattern);
  saved.rounds = args.schedule.rounds();
  if (scan.runs.size_bytes != 0) saved.size_bytes = scan.runs.size_bytes;
  saved.which = args.metric.is_latency ? results::figure::median_us : results::figure::gbps;
  saved.symmetric = args.metric.symmetric;
  if (const auto index = found.reference[0] ? found.reference[0] : found.reference[1])
    saved.reference = figure_of(found.records[*index].first).value_or(0);
  saved.tolerance_percent = args.metric.tolerance * 100;
  saved.mpi = scan.mpi_version;
  saved.outliers = saved_outliers(scan);

  std::vector<host> hosts;
  for (const member& each : scan.members) {
    saved.ranks.push_back({{}, each.problem});
    hosts.push_back(each.identity);
  }
  // If the devices cannot run the test, no pair has failed it.
  if (!end.status.empty() || report::status_of(end.problem) != "unsupported") {
    saved.pairs.reserve(found.records.size());
    for (const flow_record& one : found.records) {
      saved.pairs.push_back({one.pair.from, one.pair.to, one.first.values, one.again,
                             one.first.problem, one.is_probe, one.first.server_problem});
    }
  }
  return results::as_json(saved, hosts, scan.runs.options_json, end);
}

result_file::result_file(const arguments& args, std::string mpi_version)
    : args_(args), mpi_version_(std::move(mpi_version)), saver_(args.benchmark.output.json_path) {
  if (const auto& path = args.benchmark.output.json_path) check_writable("--json", *path);
  saver_.save_progress(json_so_far());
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
}

void result_file::refuse(const error& problem) {
  const std::scoped_lock lock(mutex_);
  saver_.finish(json_so_far(), &problem);
}

void result_file::interrupt(const std::exception& problem) {
  const std::scoped_lock lock(mutex_);
  saver_.finish(json_so_far(), &problem, "interrupted");
}

result_saver::formatter result_file::json_so_far() const {
  return [this](const report::outcome& end) {
    return as_json({args_, members_, so_far_, runs_, mpi_version_}, end);
  };
}

}  // namespace verbench::tools::mpi::fabric
