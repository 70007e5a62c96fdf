// Runs on node1 of tests/lab/two-hosts, with one rank on each host.

#include "mpi/fabric/job.hpp"

using namespace mpi_tests;

namespace {

/// MPI's own traffic takes TCP on the management network. Debian's UCX makes no connection over
/// Soft-RoCE.
command across_hosts(const launcher& mpi, const std::string& arguments) {
  const command settings = words(
      "env OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=eth2 "
      "OMPI_MCA_osc=pt2pt UCX_NET_DEVICES=eth2 UCX_TLS=tcp");
  return mpi.mpirun() + words("-host node1,node2") + mpi.part(2, arguments, settings);
}

job_result run_across_hosts(const launcher& mpi, const std::string& arguments) {
  const scratch_folder folder;
  const finished done = run_job(across_hosts(mpi, arguments + " --json " + (folder / "r.json")));
  INFO(mpi.name, ": ", arguments, "\n", done.out, done.err);
  REQUIRE(done.exit_code == 0);
  return {done, nlohmann::json::parse(contents_of(folder / "r.json"))};
}

void check_fabric(const launcher& mpi, const std::string& device) {
  const job_result done = run_across_hosts(mpi, "fabric -s 4K -n 20 --tolerance 99 -d " + device);
  CHECK(done.out == has("2 ranks on 2 hosts"));
  CHECK(done.out == has("between hosts"));
  CHECK(done.result.at("rows").size() == 2);
  CHECK(done.result.at("ranks").at(1).at("device") == device);
}

}  // namespace

TEST_SUITE_BEGIN("two_hosts");

TEST_CASE("two hosts: fabric on Soft-RoCE") {
  for (const launcher& mpi : launchers()) {
    if (is_thorough() || &mpi == launchers().data()) check_fabric(mpi, "rxe0");
  }
}

TEST_CASE("two hosts: fabric on SoftiWARP" * doctest::skip(!is_thorough())) {
  check_fabric(launchers().front(), "siw0");
}

TEST_CASE("two hosts: fabric reports a dead link, and no figure for it" *
          doctest::skip(!is_thorough())) {
  REQUIRE(run(words("lab drop eth0")).exit_code == 0);
  const finished done = run_job(across_hosts(launchers().front(), "fabric -s 4K -n 20 -d rxe0"));
  REQUIRE(run(words("lab plug eth0")).exit_code == 0);
  INFO(done.out, done.err);
  CHECK(done.exit_code == 1);
  CHECK(done.out + done.err == has("192.0.2.2"));
  CHECK_FALSE(contains(done.out, "between hosts"));
}

TEST_CASE("two hosts: MPI benchmarks, with every byte checked" * doctest::skip(!is_thorough())) {
  for (const launcher& mpi : launchers()) {
    for (const std::string test : {"osu_latency", "osu_put_bw", "osu_allreduce"}) {
      const job_result done = run_across_hosts(mpi, test + " -c -m 4:64 -i 5 -x 1");
      CHECK(std::ranges::count_if(lines(done.out), [](const std::string& line) {
              return line.ends_with("Pass");
            }) == 5);
    }
  }
}

TEST_SUITE_END();
