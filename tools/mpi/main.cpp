#include <exception>
#include <optional>
#include <span>
#include <string_view>
#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>
#include <verbench/version.hpp>

#include "common/output.hpp"
#include "mpi/command.hpp"
#include "mpi/world.hpp"

namespace verbench::tools::mpi {
namespace {

constexpr std::string_view help =
    "Usage: mpirun -np N verbench-mpi COMMAND [FLAGS]\n\n"
    "Commands:\n"
    "  fabric             Run a verbs benchmark between the ranks, and name the bad host or link\n"
    "  why                Tell a fault of the fabric from one of MPI, between two ranks\n"
    "  osu_latency ...    An MPI test with the name, method and columns of OSU's\n"
    "  IMB-MPI1 ...       The same for Intel's, with the names of its tests as arguments\n\n"
    "Each has its own --help. --list prints the name of every MPI test.\n";

command parse_command(std::span<char*> argv) {
  if (argv.size() < 2) throw_usage("no command given", "--help lists them");
  const std::string_view word = argv[1];
  if (word == "--help" || word == "-h") return {std::string(help)};
  if (word == "--version" || word == "-V") return {fmt::format("verbench {}\n", version)};
  if (word == "--list") return {fmt::format("{}\n", fmt::join(mpi_test_names(), "\n"))};
  if (word == "fabric") return parse_fabric(argv.subspan(1));
  if (word == "why") return parse_why(argv.subspan(1));
  return parse_mpi_test(argv.subspan(1));
}

/// Under the launcher of a different MPI, each process sees a job of one rank, and could pass
/// falsely.
void check_launcher(const world& ranks) {
  const int started = ranks_from_launcher().value_or(1);
  if (ranks.size() != 1 || started == 1) return;
  if (rank_from_launcher().value_or(0) == 0) {
    say(program_name, fmt::format("the launcher started {} ranks, but {} sees one; use that MPI's "
                                  "own launcher, or give srun an --mpi that suits it",
                                  started, library_version()));
  } else {
    std::this_thread::sleep_for(std::chrono::seconds(2));  // Let rank 0 print before we exit.
  }
  throw reported_error{static_cast<int>(failure::bad_usage)};
}

void mark_running(const command& requested) {
  if (!requested.mark_running || rank_from_launcher().value_or(0) != 0) return;
  try {
    requested.mark_running(ranks_from_launcher().value_or(1));
  } catch (const error&) {
    return;  // `work` meets the same error after MPI_Init, and can tell the other ranks.
  }
}

int run(std::span<char*> argv) {
  command requested;
  std::optional<error> usage_error;
  try {
    requested = parse_command(argv);
  } catch (const error& problem) {
    usage_error = problem;
  }
  if (!usage_error && !requested.work) {
    if (rank_from_launcher().value_or(0) == 0) print(requested.text);
    return 0;
  }
  mark_running(requested);
  if (const std::optional<int> early =
          requested.before_init ? requested.before_init() : std::nullopt)
    return *early;
  // Start MPI even after a usage error. Otherwise the launcher could kill rank 0 before it prints.
  world ranks(requested.calls_mpi_from_threads);
  try {
    check_launcher(ranks);
    ranks.throw_if_any_failed(usage_error);
    return requested.work(ranks);
  } catch (const reported_error& reported) {
    return reported.exit_code;
  } catch (const std::exception& problem) {
    // Only this rank failed, so abort the job. The other ranks would wait forever.
    say(program_name,
        fmt::format("rank {}: {}", ranks.rank(), verbench::detail::as_error(problem).what()));
    const auto* const ours = dynamic_cast<const error*>(&problem);
    world::abort(static_cast<int>(ours != nullptr ? ours->kind() : failure::run_failed));
  }
}

}  // namespace

}  // namespace verbench::tools::mpi

int main(int argc, char** argv) {
  namespace tools = verbench::tools;
  return tools::exit_code_of(tools::mpi::program_name, [&] {
    return tools::mpi::run({argv, static_cast<std::size_t>(argc)});
  });
}
