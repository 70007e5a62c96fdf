// verbench-mpi fabric: runs a verbs benchmark between the ranks, and finds the outliers.

#include <mpi.h>

#include <algorithm>
#include <future>
#include <map>
#include <mutex>

#include <fmt/format.h>

#include "common/output.hpp"
#include "common/preload.hpp"
#include "mpi/command.hpp"
#include "mpi/fabric/coordinator.hpp"
#include "mpi/fabric/fabric_scan.hpp"
#include "mpi/fabric/result_file.hpp"
#include "mpi/fabric/worker.hpp"
#include "mpi/world.hpp"

namespace verbench::tools::mpi {
namespace fabric {
namespace {

std::size_t rank_on_host() {
  MPI_Comm neighbours{};
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours);
  int index = 0;
  MPI_Comm_rank(neighbours, &index);
  MPI_Comm_free(&neighbours);
  return static_cast<std::size_t>(index);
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

void run_scan(const arguments& args, coordinator& control, const std::string& mpi_version,
              result_file& file) {
  file.add({}, control.members, control.runs);
  for (const std::string& notice : args.benchmark.notices) say(program_name, notice);
  const auto is_software = [](const member& each) { return each.identity.software; };
  if (std::ranges::any_of(control.members, is_software))
    say(program_name, "a software device takes part: its figures describe a CPU, not a NIC");
  deadline next_report = detail::after(std::chrono::seconds(10));
  const findings found = scan_fabric(
      {args.schedule, args.metric, detail::or_default(args.benchmark.opts.threads, 1),
       [&](std::span<const flow> flows) { return control.measure(flows); },
       [&](std::uint32_t done) {
         if (!detail::expired(next_report)) return;
         next_report = detail::after(std::chrono::seconds(10));
         say(program_name, fmt::format("round {} of {} is done", done, args.schedule.rounds()));
       },
       [&](std::span<const flow_record> finished) {
         file.add(finished, control.members, control.runs);
       }},
      control.members);

  say_how_gpus_registered(control.members);
  const scan_output result{args, control.members, found, control.runs, mpi_version};
  file.finish(result);
  print(result.text());
  if (const std::optional<error> problem = result.verdict()) throw error(*problem);
}

int run_rank(arguments args, world& ranks) {
  args.schedule.ranks = static_cast<rank>(ranks.size());
  std::optional<result_file> file;
  const std::optional<error> setup_error = error_from([&] {
    if (ranks.rank() == 0) file.emplace(args, library_version());
    args.schedule.check();
  });
  if (setup_error && file) file->refuse(*setup_error);
  ranks.throw_if_any_failed(setup_error);

  const auto save_unfinished = [&](const std::exception& problem) {
    if (file) say_if_fails([&] { file->interrupt(problem); });
  };
  const abort_handler save_on_abort(ranks, save_unfinished);
  const std::size_t local_rank = rank_on_host();
  const std::string mpi_version = library_version();
  // Disable the watchdog: every wait below has a timeout, and a stuck rank must not end the others.
  ranks.watch("the fabric scan", {});

  std::mutex mpi_mutex;
  const auto serve = [&] {
    return worker(args, static_cast<rank>(ranks.rank()), mpi_mutex).serve(local_rank);
  };
  if (ranks.rank() != 0) return serve();

  std::future<int> local_worker = std::async(std::launch::async, serve);
  std::optional<coordinator> control;
  const int exit_code = exit_code_of(program_name, [&] {
    try {
      run_scan(args, control.emplace(args, args.schedule.ranks, mpi_mutex), mpi_version, *file);
      return 0;
    } catch (const std::exception& problem) {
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
  if (!args.devices.empty()) restart_if_embedded(args.devices.front(), argv.data() - 1);
  return {.work = [args](world& ranks) { return fabric::run_rank(args, ranks); },
          .mark_running =
              [args](int ranks) mutable {
                args.schedule.ranks = static_cast<fabric::rank>(ranks);
                const fabric::result_file empty(args, library_version());
              },
          .calls_mpi_from_threads = true};
}

}  // namespace verbench::tools::mpi
