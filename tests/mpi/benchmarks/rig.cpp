#include "mpi/benchmarks/rig.hpp"

#include <filesystem>
#include <fstream>

namespace mpi_tests {

std::span<const launcher> some_launchers() {
  const std::span all(launchers());
  return is_thorough() ? all : all.last(1);
}

benchmarks::arguments arguments_of(const std::string& line) {
  std::vector<std::string> typed = words(line);
  std::vector<char*> argv;
  argv.reserve(typed.size());
  for (std::string& word : typed) argv.push_back(word.data());
  return benchmarks::parse_arguments(argv);
}

command spied(const launcher& mpi, int ranks, const std::string& arguments,
              const std::string& settings) {
  // Idle ranks yield, so that tests can share the cores. The spy does the same for MPICH.
  const command preloading{"env", "OMPI_MCA_mpi_yield_when_idle=1",
                           "LD_PRELOAD=" SPY + mpi.name + ".so",
                           "ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0"};
  return mpi.line(ranks, arguments, preloading + mpich_workarounds() + words(settings));
}

observed::observed(const launcher& mpi, int ranks, const std::string& arguments) {
  const finished ran = run_job(spied(mpi, ranks, arguments, "SPY_LOG=" + logs_ / "calls"));
  INFO(mpi.name, ": ", arguments, "\n", ran.err);
  REQUIRE(ran.exit_code == 0);
  out = ran.out;
}

std::vector<logged_call> observed::calls(int rank, const std::string& name) const {
  std::ifstream log(logs_ / ("calls." + std::to_string(rank)));
  std::vector<logged_call> found;
  for (logged_call next;
       log >> next.name >> next.count >> next.type >> next.peer >> next.address;) {
    if (name.empty() || next.name == name) found.push_back(next);
  }
  return found;
}

std::vector<std::string> ranks_under(const process& mpirun) {
  std::vector<std::string> family{std::to_string(mpirun.id())};
  for (std::size_t next = 0; next < family.size(); ++next) {
    const std::string threads = "/proc/" + family[next] + "/task/";
    for (const std::string& thread : names_in(threads)) {
      for (const std::string& child : words(contents_of(threads + thread + "/children")))
        family.push_back(child);
    }
  }
  std::erase_if(family, [](const std::string& id) {
    return !contents_of("/proc/" + id + "/comm").starts_with("verbench-mpi");
  });
  return family;
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    names.push_back(entry.path().filename());
  return names;
}

}  // namespace mpi_tests
