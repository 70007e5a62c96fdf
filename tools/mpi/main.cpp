#include <exception>
#include <optional>
#include <span>
#include <string_view>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>
#include <verbench/version.hpp>

#include "common/output.hpp"
#include "common/prometheus.hpp"
#include "mpi/command.hpp"
#include "mpi/world.hpp"

namespace verbench::tools::mpi {
namespace {

constexpr std::string_view help =
    "Usage: mpirun -np N verbench-mpi COMMAND [FLAGS]\n\n"
    "Commands:\n"
    "  fabric           Run a verbs benchmark between pairs of ranks, to find a bad host or link\n"
    "  why              Compare verbs and MPI between two ranks, to find which layer is at fault\n"
    "  osu_latency ...  Run a test of the OSU micro-benchmarks, such as osu_bw or osu_allreduce\n"
    "  IMB-MPI1 ...     Run a suite of the Intel MPI Benchmarks, as in: IMB-MPI1 PingPong\n\n"
    "verbench-mpi COMMAND --help shows the flags of a command.\n"
    "verbench-mpi --list prints the name of every OSU and IMB test.\n";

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

/// Replaces the file of `fabric --prometheus` after bad usage.
void note_early_failure(std::span<char*> argv) {
  if (argv.size() > 1 && std::string_view(argv[1]) == "fabric" &&
      rank_from_launcher().value_or(0) == 0)
    write_early_failure("fabric", argv.subspan(1), static_cast<int>(failure::bad_usage));
}

/// Under another MPI's launcher, each process sees a job of one rank, and could pass falsely.
void check_launcher(const world& ranks, std::span<char*> argv) {
  const int started = ranks_from_launcher().value_or(1);
  if (ranks.size() != 1 || started == 1) return;
  note_early_failure(argv);
  if (rank_from_launcher().value_or(0) == 0) {
    say(program_name, fmt::format("the launcher started {} ranks, but {} sees one; use that MPI's "
                                  "own launcher, or give srun the matching --mpi",
                                  started, library_version()));
  } else {
    wait_for_rank_0();
  }
  throw reported_error{static_cast<int>(failure::bad_usage)};
}

void mark_running(const command& requested) {
  if (!requested.mark_running || rank_from_launcher().value_or(0) != 0) return;
  // An error is dropped: `work` meets it again after MPI_Init, and can tell the other ranks.
  error_from([&] { requested.mark_running(ranks_from_launcher().value_or(1)); });
}

int run(std::span<char*> argv) {
  command requested;
  const std::optional<error> usage_error = error_from([&] { requested = parse_command(argv); });
  if (!usage_error && !requested.work) {
    if (rank_from_launcher().value_or(0) == 0) print(requested.text);
    return 0;
  }
  if (usage_error) note_early_failure(argv);
  mark_running(requested);
  if (const std::optional<int> early =
          requested.before_init ? requested.before_init() : std::nullopt)
    return *early;
  // Start MPI even after a usage error. Otherwise the launcher could kill rank 0 before it prints.
  world ranks(requested.calls_mpi_from_threads);
  try {
    check_launcher(ranks, argv);
    ranks.throw_if_any_failed(usage_error);
    return requested.work(ranks);
  } catch (const reported_error& reported) {
    return reported.exit_code;
  } catch (const std::exception& problem) {
    // Only this rank failed, so abort the job. The other ranks would wait forever.
    const error own = detail::as_error(problem);
    say(program_name, fmt::format("rank {}: {}", ranks.rank(), own.what()));
    world::abort(static_cast<int>(own.kind()));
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
