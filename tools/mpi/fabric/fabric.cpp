// verbench-mpi fabric: a verbs benchmark between the ranks, and the outliers among them.

#include <mpi.h>

#include <algorithm>
#include <future>
#include <mutex>

#include <fmt/format.h>

#include "common/output.hpp"
#include "common/preload.hpp"
#include "mpi/command.hpp"
#include "mpi/fabric/coordination.hpp"
#include "mpi/fabric/fabric_scan.hpp"
#include "mpi/fabric/result_file.hpp"
#include "mpi/world.hpp"

namespace verbench::tools::mpi {
namespace fabric {
namespace {

std::size_t place_on_host() {
  MPI_Comm neighbours{};
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours);
  int place = 0;
  MPI_Comm_rank(neighbours, &place);
  MPI_Comm_free(&neighbours);
  return static_cast<std::size_t>(place);
}

/// Every rank calls it. Only rank 0 gets a `file`.
void prepare(const order& given, world& ranks, std::optional<result_file>& file) {
  std::optional<error> objection;
  try {
    if (ranks.rank() == 0) file.emplace(given, library_version());
    given.rounds.check();
  } catch (const error& problem) {
    objection = problem;
    if (file) file->refuse(problem);
  }
  ranks.agree(objection);
}

/// A failure to write is said, but must not take the place of `problem`.
void save_unfinished(result_file& file, const std::exception& problem) noexcept {
  exit_code_of(program_name, [&] {
    file.interrupt(problem);
    return 0;
  });
}

void lead(const order& given, coordinator& dispatch, const std::string& mpi_version,
          result_file& file) {
  file.add({}, dispatch.members, dispatch.runs);
  for (const std::string& notice : given.asked.notices) say(program_name, notice);
  const auto is_software = [](const member& each) { return each.identity.software; };
  if (std::ranges::any_of(dispatch.members, is_software))
    say(program_name, "a software device takes part: its figures describe a CPU, not a NIC");
  deadline next_word = detail::after(std::chrono::seconds(10));
  const findings found = survey(
      {given.rounds, given.scale, detail::or_default(given.asked.opts.threads, 1),
       [&](std::span<const flow> flows) { return dispatch.measure(flows); },
       [&](std::uint32_t done) {
         if (!detail::expired(next_word)) return;
         next_word = detail::after(std::chrono::seconds(10));
         say(program_name, fmt::format("round {} of {} is done", done, given.rounds.rounds()));
       },
       [&](std::span<const record> finished) {
         file.add(finished, dispatch.members, dispatch.runs);
       }},
      dispatch.members);

  const account result{given, dispatch.members, found, dispatch.runs, mpi_version};
  file.finish(result);
  print(result.text());
  if (const std::optional<error> problem = result.verdict()) throw error(*problem);
}

int take_part(order given, world& ranks) {
  given.rounds.ranks = static_cast<rank>(ranks.size());
  std::optional<result_file> file;
  prepare(given, ranks, file);
  const will saving(ranks, [&](const error& problem) {
    if (file) save_unfinished(*file, problem);
  });
  const std::size_t place = place_on_host();
  const std::string mpi_version = library_version();
  // From here on each wait has its own deadline, and one stuck rank must not end the others.
  ranks.watch("the survey", {});

  std::mutex turn;
  const auto follow = [&] {
    return follow_instructions(given, static_cast<rank>(ranks.rank()), place, turn);
  };
  if (ranks.rank() != 0) return follow();

  std::future<int> own_part = std::async(std::launch::async, follow);
  std::optional<coordinator> dispatch;
  const int exit_code = exit_code_of(program_name, [&] {
    try {
      lead(given, dispatch.emplace(given, given.rounds.ranks, turn), mpi_version, *file);
      return 0;
    } catch (const std::exception& problem) {
      save_unfinished(*file, problem);
      throw;
    }
  });
  if (dispatch && dispatch->dismiss(exit_code)) return own_part.get();
  const std::scoped_lock for_good(turn);
  world::abort(std::max(exit_code, static_cast<int>(failure::run_failed)));
}

}  // namespace
}  // namespace fabric

command read_fabric(std::span<char*> arguments) {
  fabric::order given = fabric::read_order(arguments);
  if (given.help) return {*given.help};
  if (!given.devices.empty()) restart_if_embedded(given.devices.front(), arguments.data() - 1);
  return {.work = [given](world& ranks) { return fabric::take_part(given, ranks); },
          .mark_running =
              [given](int ranks) mutable {
                given.rounds.ranks = static_cast<fabric::rank>(ranks);
                const fabric::result_file empty(given, library_version());
              },
          .calls_mpi_from_threads = true};
}

}  // namespace verbench::tools::mpi
