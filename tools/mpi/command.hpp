#pragma once
// What verbench-mpi can be asked to do. A command line is read before MPI starts.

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
  std::string text{};                 ///< Help or a list, which one rank prints without MPI.
  std::function<int(world&)> work{};  ///< Or else what every rank does. It gives the exit code.
  /// Comes before MPI starts. With an exit code, it ends the program there.
  std::function<std::optional<int>()> before_init{};
  /// Replaces an older result file with one that says `running`. Rank 0 does so before MPI starts,
  /// which can take minutes or fail. What it throws is left for `work` to find and to say.
  std::function<void(int ranks)> mark_running{};
  bool calls_mpi_from_threads = false;  ///< That turns MPI's locks on, so it may time no MPI.
};

// Each takes its own name and arguments, and throws `error` on bad usage.

command parse_fabric(std::span<char*> argv);
command parse_why(std::span<char*> argv);
command parse_mpi_test(std::span<char*> argv);

/// As they are typed, such as "osu_latency" and "IMB-MPI1 PingPong".
std::vector<std::string> mpi_test_names();

}  // namespace verbench::tools::mpi
