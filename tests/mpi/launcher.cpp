#include "mpi/launcher.hpp"

#include <cstdlib>
#include <filesystem>

#include <doctest/doctest.h>

namespace mpi_tests {

command launcher::mpirun() const {
  if (name == "mpich") return {"mpirun.mpich"};
  if (name == "mvapich") return {MVAPICH_MPIRUN};
  // Concurrent jobs race to create and remove Open MPI's session folder, so each test program has
  // its own. One test runs as another user.
  static const scratch_folder sessions;
  std::filesystem::permissions(sessions / "", std::filesystem::perms::all);
  // Open MPI otherwise waits a second after SIGTERM, and spends 0.2 s looking for PSM hardware.
  return words(
             "mpirun.openmpi --allow-run-as-root --oversubscribe --mca odls_base_sigkill_timeout 0 "
             "--mca pml ^cm --mca orte_tmpdir_base") +
         command{sessions / ""};
}

command launcher::part(int ranks, const std::string& arguments, const command& prefix) const {
  return command{"-np", std::to_string(ranks)} + prefix + command{program} + words(arguments);
}

command launcher::line(int ranks, const std::string& arguments, const command& prefix) const {
  return mpirun() + part(ranks, arguments, prefix);
}

const std::vector<launcher>& launchers() {
  static const std::vector<launcher> built{MPI_PROGRAMS};
  return built;
}

command mpich_workarounds() {
  return {"MPIR_CVAR_IALLGATHER_INTRA_ALGORITHM=sched_ring",
          "MPIR_CVAR_IGATHER_INTRA_ALGORITHM=tsp_tree",
          "MPIR_CVAR_ISCATTER_INTRA_ALGORITHM=tsp_tree"};
}

std::vector<std::string> our_messages(const std::string& err) {
  std::vector<std::string> found = lines(err);
  std::erase_if(found, [](const std::string& line) { return !line.starts_with("verbench-mpi: "); });
  return found;
}

void check_one_message(const finished& job, int exit_code, const std::string& text) {
  INFO(job.err);
  CHECK(job.exit_code == exit_code);
  const std::vector<std::string> messages = our_messages(job.err);
  REQUIRE(messages.size() == 1);
  CHECK(messages.front() == has(text));
}

bool is_thorough() { return std::getenv("VERBENCH_THOROUGH") != nullptr; }

finished run_job(const command& line) { return process(line).wait(15min); }

}  // namespace mpi_tests
