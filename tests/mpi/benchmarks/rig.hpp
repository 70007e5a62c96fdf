#pragma once
// Runs of the MPI tests, with the spy preloaded.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "mpi/benchmarks/arguments.hpp"
#include "mpi/launcher.hpp"

namespace mpi_tests {

namespace benchmarks = verbench::tools::mpi::benchmarks;

/// Every MPI with tests/run --all, and otherwise the one that starts fastest.
std::span<const launcher> some_launchers();

/// Parses a command line as verbench-mpi does.
benchmarks::arguments arguments_of(const std::string& line);

/// `settings` are the spy's, such as "SPY_CALL=Send SPY_FAULT=damage".
command spied(const launcher& mpi, int ranks, const std::string& arguments,
              const std::string& settings = "");

struct logged_call {
  std::string name;
  int count = 0;
  std::string type;
  long peer = 0;
  std::string address;
};

/// A run that must succeed, and the calls that it made.
class observed {
 public:
  observed(const launcher& mpi, int ranks, const std::string& arguments);

  /// All of them if `name` is empty.
  [[nodiscard]] std::vector<logged_call> calls(int rank, const std::string& name = "") const;
  [[nodiscard]] std::size_t count(int rank, const std::string& name) const {
    return calls(rank, name).size();
  }

  std::string out;

 private:
  scratch_folder logs_;
};

/// The ids of its ranks, and of their children.
std::vector<std::string> ranks_under(const process& mpirun);

std::vector<std::string> names_in(const std::string& folder);

}  // namespace mpi_tests
