#pragma once
// verbench-mpi under each MPI that it was built with.

#include <string>
#include <vector>

#include "support/process.hpp"
#include "support/text.hpp"

namespace mpi_tests {

using namespace support;  // NOLINT(google-build-using-namespace)

struct launcher {
  std::string name;  ///< Of the MPI, in pkg-config.
  std::string program;

  /// With what it needs to run as root, and with more ranks than cores.
  [[nodiscard]] command mpirun() const;

  /// `prefix` stands before the program on each rank.
  [[nodiscard]] command line(int ranks, const std::string& arguments,
                             const command& prefix = {}) const;

  /// The part of a line for some of its ranks. Parts are joined by a colon.
  [[nodiscard]] command part(int ranks, const std::string& arguments,
                             const command& prefix = {}) const;
};

/// Never empty, since these tests are built only where there is an MPI.
const std::vector<launcher>& launchers();

/// Settings for `env`. MPICH 4.0's default algorithms lose data in three persistent collectives,
/// and MVAPICH 4.1's in one.
command mpich_workarounds();

/// The lines of stderr that verbench-mpi printed, without the launcher's.
std::vector<std::string> our_messages(const std::string& err);

/// Checks the exit code, and that exactly one rank printed one message, which contains `text`.
void check_one_message(const finished& job, int exit_code, const std::string& text);

/// Set by tests/run --all.
bool is_thorough();

/// Allows enough time for a busy machine.
finished run_job(const command& line);

}  // namespace mpi_tests
