// verbench-mpi fabric: runs a verbs benchmark between the ranks, and finds the outliers.

#include <mpi.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/output.hpp"
#include "common/preload.hpp"
#include "mpi/command.hpp"
#include "mpi/fabric/coordinator.hpp"
#include "mpi/fabric/fabric_scan.hpp"
#include "mpi/fabric/path_sweep.hpp"
#include "mpi/fabric/result_file.hpp"
#include "mpi/fabric/worker.hpp"
#include "mpi/world.hpp"

namespace verbench::tools::mpi {
namespace fabric {
namespace {

/// Collective. Rank 0 gets each rank's name.
std::vector<std::string> gather_names(const world& ranks, std::string_view name) {
  std::array<char, HOST_NAME_MAX + 1> own{};
  name.copy(own.data(), own.size() - 1);
  std::vector<decltype(own)> all(ranks.rank() == 0 ? static_cast<std::size_t>(ranks.size()) : 0);
  MPI_Gather(own.data(), sizeof own, MPI_CHAR, all.data(), sizeof own, MPI_CHAR, 0, MPI_COMM_WORLD);
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const auto& each : all) names.emplace_back(each.data());
  return names;
}

/// The host's name in topology.conf. Empty outside a Slurm job.
std::string slurm_node_name() {
  const char* const name = std::getenv("SLURMD_NODENAME");
  return name != nullptr ? name : "";
}

/// The files of --topology and --pairs. Only rank 0 reads them, and only once, as they may be
/// pipes.
class input_files {
 public:
  void read(const arguments& args) {
    if (std::exchange(has_read_, true)) return;
    problem = error_from([&] {
      if (args.topology_path) switches.emplace(text_file::read("--topology", *args.topology_path));
      if (args.pairs_path) pairs.emplace(text_file::read("--pairs", *args.pairs_path));
    });
  }

  std::optional<topology> switches;
  std::optional<pairs_file> pairs;
  std::optional<error> problem;
  std::vector<std::string> node_names;  ///< Slurm's name for each rank's host, or an empty one.

 private:
  bool has_read_ = false;
};

/// Throws if --paths can do nothing on any rank, and gives a notice if only on some.
void check_labels(const arguments& args, std::span<const member> members) {
  if (args.labels == 0) return;
  std::set<std::string_view> other_networks;
  bool has_roce = false;
  for (const member& each : members) {
    if (!each.problem.empty()) continue;
    has_roce = has_roce || routes_by_label(each.identity);
    if (!routes_by_label(each.identity)) other_networks.insert(each.identity.network());
  }
  if (other_networks.empty()) return;
  const std::string cause =
      fmt::format("flow labels do not choose the path on {}", fmt::join(other_networks, " or "));
  if (!has_roce) throw_unsupported("--paths needs RoCE: " + cause, "leave it out");
  say(program_name, "--paths sweeps only the RoCE ports: " + cause);
}

void say_notices(const arguments& args, const coordinator& control) {
  for (const std::string& notice : args.benchmark.notices) say(program_name, notice);
  for (const std::string& notice : control.ports.notices) say(program_name, notice);
  for (const std::string& name : unknown_unused_names(args))
    say(program_name, fmt::format("--unused {} names no port of {}", name, local_host_name()));
  const auto is_software = [](const member& each) { return each.identity.software; };
  if (std::ranges::any_of(control.members, is_software))
    say(program_name, "a software device takes part: its figures describe a CPU, not a NIC");
}

void say_how_gpus_registered(std::span<const member> members) {
  std::map<registration_method, std::size_t> ranks_with;
  for (const member& each : members) {
    if (each.identity.memory.ordinal) ++ranks_with[each.identity.memory.registration];
  }
  for (const auto& [method, count] : ranks_with) {
    say(program_name, fmt::format("GPU memory was registered as {} on {} of {} ranks", name(method),
                                  count, members.size()));
  }
}

void run_scan(const arguments& args, const input_files& inputs, coordinator& control,
              const std::string& mpi_version, result_file& file) {
  const std::span<const member> members = control.members;
  file.add({}, members, control.runs);
  check_labels(args, members);
  scan_plan plan{args.schedule,
                 args.metric,
                 detail::or_default(args.benchmark.opts.threads, 1),
                 [&](std::span<const flow> flows) { return control.measure(flows); },
                 args.labels,
                 control.ports.bad_ports};
  std::vector<listed_pair> listed;
  if (inputs.pairs) listed = inputs.pairs->pairs_of(members);
  for (const listed_pair& each : listed) plan.schedule.listed.push_back(each.pair);
  std::optional<switch_tree> tree;
  if (inputs.switches) tree = inputs.switches->tree_of(host_names(members), inputs.node_names);
  const layout places(members, std::move(tree), listed);
  say_notices(args, control);

  deadline next_report = detail::after(std::chrono::seconds(10));
  plan.on_progress = [&](std::string_view unit, std::uint32_t done, std::uint32_t all) {
    if (!detail::expired(next_report)) return;
    next_report = detail::after(std::chrono::seconds(10));
    say(program_name, fmt::format("{} {} of {} is done", unit, done, all));
  };
  plan.on_records = [&](std::span<const flow_record> finished) {
    file.add(finished, members, control.runs);
  };
  const findings found = scan_fabric(plan, members, places);

  say_how_gpus_registered(members);
  const scan_output result{args, members, places, found, control.runs, mpi_version};
  // Neither a full disk nor a closed pipe may cost the other copy of the result.
  const std::optional<error> unsaved = error_from([&] { file.finish(result); });
  print(result.text());
  if (unsaved) throw error(*unsaved);
  if (const std::optional<error> problem = result.verdict()) throw error(*problem);
}

int run_rank(arguments args, input_files& inputs, world& ranks) {
  args.schedule.ranks = static_cast<rank>(ranks.size());
  std::optional<result_file> file;
  const std::optional<error> setup_error = error_from([&] {
    if (ranks.rank() == 0) {
      inputs.read(args);
      file.emplace(args, library_version());
    }
    if (inputs.problem) throw error(*inputs.problem);
    args.schedule.check();
  });
  if (setup_error && file) file->refuse(*setup_error);
  ranks.throw_if_any_failed(setup_error);

  const auto save_unfinished = [&](const std::exception& problem) {
    if (file) say_if_fails([&] { file->interrupt(problem); });
  };
  const abort_handler save_on_abort(ranks, save_unfinished);
  const std::vector<std::string> hosts = gather_names(ranks, local_host_name());
  inputs.node_names = gather_names(ranks, slurm_node_name());
  const std::string mpi_version = library_version();
  // Disable the watchdog: every wait below has a timeout, and a stuck rank must not end the others.
  ranks.watch("the fabric scan", {});

  std::mutex mpi_mutex;
  const auto serve = [&] {
    return worker(args, static_cast<rank>(ranks.rank()), mpi_mutex).serve();
  };
  if (ranks.rank() != 0) return serve();

  std::future<int> local_worker = std::async(std::launch::async, serve);
  std::optional<coordinator> control;
  const int exit_code = exit_code_of(program_name, [&] {
    try {
      run_scan(args, inputs, control.emplace(args, hosts, mpi_mutex), mpi_version, *file);
      return 0;
    } catch (const std::exception& problem) {
      if (const error own = detail::as_error(problem); own.kind() != failure::run_failed)
        say_if_fails([&] { file->refuse(own); });
      save_unfinished(problem);
      throw;
    }
  });
  if (control && control->stop_workers(exit_code)) return local_worker.get();
  const std::scoped_lock held_until_exit(mpi_mutex);
  world::abort(std::max(exit_code, static_cast<int>(failure::run_failed)));
}

}  // namespace
}  // namespace fabric

command parse_fabric(std::span<char*> argv) {
  fabric::arguments args = fabric::parse_arguments(argv);
  if (args.help) return {*args.help};
  if (!args.devices.excludes) restart_if_embedded(args.devices.names[0].device, argv.data() - 1);
  const auto inputs = std::make_shared<fabric::input_files>();
  return {.work = [args, inputs](world& ranks) { return fabric::run_rank(args, *inputs, ranks); },
          .mark_running =
              [args, inputs](int ranks) mutable {
                inputs->read(args);  // First, so that no output can replace an input.
                args.schedule.ranks = static_cast<fabric::rank>(ranks);
                const fabric::result_file empty(args, library_version());
              },
          .calls_mpi_from_threads = true};
}

}  // namespace verbench::tools::mpi
