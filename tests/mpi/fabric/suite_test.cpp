// The built-in suite mpi.

#include <filesystem>
#include <set>

#include "mpi/fabric/job.hpp"

using namespace mpi_tests;

namespace {

/// Runs a suite in a folder of its own, where `script` is mpirun and verbench-mpi is `mpi`'s.
job_result run_suite_with(const launcher& mpi, const std::string& script, const std::string& text) {
  namespace fs = std::filesystem;
  const scratch_folder folder;
  std::ofstream(folder / "mpirun") << "#!/bin/sh\n" << script << '\n';
  fs::permissions(folder / "mpirun", fs::perms::owner_all);
  fs::create_symlink(mpi.program, folder / "verbench-mpi");
  std::ofstream(folder / "mpi.toml") << text;
  const command in_folder = command{"env", "-C", folder / "", "OMPI_MCA_pml=^cm",
                                    "PATH=" + (folder / "") + ":/usr/bin:/bin"} +
                            mpich_workarounds();
  const finished done =
      process(in_folder + our_tool("suite mpi.toml --loopback -d soft0 --json r.json")).wait(1500s);
  CHECK(run(our_tool("report --csv " + (folder / "r.json"))).exit_code == 0);
  return {done, nlohmann::json::parse(contents_of(folder / "r.json"), nullptr, false)};
}

/// The suite, with only the first test of each entry, and fewer iterations.
std::string abridged(const std::string& text) {
  std::string kept;
  bool is_first = false;
  bool in_matrix = false;
  for (const std::string& line : lines(text)) {
    in_matrix = in_matrix && line != "]";
    if (!in_matrix) kept += line + '\n';
    if (in_matrix && std::exchange(is_first, false)) kept += words(line).front() + '\n';
    if (line.starts_with("matrix.test")) in_matrix = is_first = true;
  }
  for (std::size_t at = 0; (at = kept.find(R"("20")")) != std::string::npos;)
    kept.replace(at, 4, R"("2")");
  return kept;
}

}  // namespace

TEST_SUITE_BEGIN("fabric");

TEST_CASE("the suite mpi has a row for each test, and they pass under each MPI") {
  const std::vector<std::string> tests = lines(run({launchers().front().program, "--list"}).out);
  std::vector<std::string> rows = lines(run(our_tool("suite mpi --list")).out);
  std::erase_if(rows, [](const std::string& line) { return line.starts_with(' '); });
  CHECK(std::multiset(rows.begin(), rows.end()) == std::multiset(tests.begin(), tests.end()));

  const std::string text = run(our_tool("suite mpi --print")).out;
  for (const launcher& mpi : launchers()) {
    const job_result done = run_suite_with(mpi, "exec " + mpi.mpirun().front() + R"( "$@")",
                                           is_thorough() ? text : abridged(text));
    INFO(mpi.name, done.out, done.err);
    CHECK(done.exit_code == 0);
    CHECK(done.result.at("rows").size() == (is_thorough() ? tests.size() : 7));
    for (const auto& row : done.result.at("rows")) {
      CHECK(row["result"] == "PASS");
      CHECK(row["runs"].size() == 1);
    }
  }
}

TEST_CASE("a launcher that hangs is a failed row" * doctest::test_suite("fabric-errors")) {
  std::string text = abridged(run(our_tool("suite mpi --print")).out);
  text.replace(text.find("timeout = 180"), 13, "timeout = 1");
  const job_result done =
      run_suite_with(launchers().front(), R"(case "$*" in *osu_init*) sleep 100 ;; esac)", text);
  CHECK(done.exit_code == 1);
  CHECK(done.out == has("FAIL |    124 | osu_init"));
  CHECK(done.result.at("rows").size() == 7);
}

TEST_SUITE_END();
