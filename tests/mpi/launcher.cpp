#include "mpi/launcher.hpp"

namespace mpi_tests {

command launcher::mpirun() const {
  if (name == "mpich") return {"mpirun.mpich"};
  // Its usual second between SIGTERM and SIGKILL is spent even where every rank has ended.
  return {"mpirun.openmpi", "--allow-run-as-root",       "--oversubscribe",
          "--mca",          "odls_base_sigkill_timeout", "0"};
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

command sound_algorithms() {
  return {"MPIR_CVAR_IALLGATHER_INTRA_ALGORITHM=sched_ring",
          "MPIR_CVAR_IGATHER_INTRA_ALGORITHM=tsp_tree",
          "MPIR_CVAR_ISCATTER_INTRA_ALGORITHM=tsp_tree"};
}

std::vector<std::string> our_messages(const std::string& err) {
  std::vector<std::string> found = lines(err);
  std::erase_if(found, [](const std::string& line) { return !line.starts_with("verbench-mpi: "); });
  return found;
}

}  // namespace mpi_tests
