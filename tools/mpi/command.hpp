#pragma once
// The commands of verbench-mpi. The command line is parsed before MPI_Init.

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/launcher.hpp"

namespace verbench::tools::mpi {

inline constexpr std::string_view program_name = "verbench-mpi";

class world;

struct command {
  std::string text{};                 ///< Help or a list. Rank 0 prints it without MPI.
  std::function<int(world&)> work{};  ///< Runs on every rank. Returns the exit code.
  /// Runs before MPI_Init. If it returns an exit code, the program ends with that code.
  std::function<std::optional<int>()> before_init{};
  /// Replaces an old result file with one whose status is `running`. Rank 0 calls this before
  /// MPI_Init, which can take minutes or fail. Errors are ignored here: `work` reports them.
  std::function<void(int ranks)> mark_running{};
  bool calls_mpi_from_threads = false;  ///< Enables MPI's locks, which would distort MPI timings.
};

// `argv` starts with the command's name. These throw `error` on bad usage.

command parse_fabric(std::span<char*> argv);
command parse_why(std::span<char*> argv);
command parse_mpi_test(std::span<char*> argv);

/// The test names as a user types them, such as "osu_latency" and "IMB-MPI1 PingPong".
std::vector<std::string> mpi_test_names();

}  // namespace verbench::tools::mpi
