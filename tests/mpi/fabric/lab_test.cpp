// Runs on one host of the lab, on the kernel's Soft-RoCE.

#include "mpi/fabric/job.hpp"

using namespace mpi_tests;

namespace {

/// Debian's UCX makes no connection over Soft-RoCE. Open MPI takes TCP, and MPICH `ucx_transports`.
command mpi_without_rdma(const std::string& ucx_transports) {
  return words(
      "env OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo "
      "UCX_NET_DEVICES=lo UCX_TLS=" +
      ucx_transports);
}

}  // namespace

TEST_SUITE_BEGIN("lab");

TEST_CASE("Soft-RoCE: fabric with four ranks" * doctest::skip(!is_thorough())) {
  for (const launcher& mpi : launchers()) {
    // Over TCP, four ranks of a plain C program too can hang in MPICH 4.0.2's MPI_Finalize.
    const job_result done =
        run_fabric(mpi, 4, "-d rxe0 -s 4K -n 50 --tolerance 95", mpi_without_rdma("self,sm"));
    INFO(mpi.name, done.out, done.err);
    CHECK(done.exit_code == 0);
    CHECK(done.result.at("rows").size() == 12);
    CHECK(done.result.at("ranks").at(3).at("device") == "rxe0");
  }
}

TEST_CASE("Soft-RoCE: MPI over TCP leaves the device's counter still") {
  for (const launcher& mpi : launchers()) {
    if (!is_thorough() && &mpi != launchers().data()) continue;
    const finished done = run_job(mpi.line(2, "why -d rxe0 -s 16K -n 50", mpi_without_rdma("tcp")));
    INFO(mpi.name, done.out, done.err);
    CHECK(done.exit_code == 3);
    CHECK(lines(done.out).at(2) == has("_pkts +0"));
    CHECK(done.out == has("Verdict: MPI's traffic did not cross the RDMA device"));
  }
}

TEST_SUITE_END();
