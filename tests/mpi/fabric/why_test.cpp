// verbench-mpi why: each verdict, under each MPI.

#include <verbench/exchange/tcp.hpp>

#include "mpi/fabric/job.hpp"
#include "mpi/why/diagnosis.hpp"

using namespace mpi_tests;

namespace {

/// MPI does not use the embedded device, so this fault stands in for its traffic.
const std::string fake_mpi_traffic = "--fault other-traffic=1000000000 ";

finished run_why(const launcher& mpi, const std::string& device, const std::string& flags = "") {
  return run_job(mpi.line(2, "why -n 20 -s 64K " + flags, on_soft(device)));
}

std::string over_tcp() {
  return "--peer 127.0.0.1 -p " + std::to_string(verbench::exchange::tcp::listener(0).port());
}

}  // namespace

TEST_SUITE_BEGIN("why");

TEST_CASE("verbs is broken") {
  for (const launcher& mpi : launchers()) {
    const finished done = run_why(mpi, "--fault error-after=5");
    CHECK(done.exit_code == 1);
    CHECK(done.out == has("Verdict: verbs is broken: "));
    CHECK(done.out == has("status 21"));
  }
}

TEST_CASE("MPI's traffic did not cross the device, and one host is flagged") {
  for (const launcher& mpi : launchers()) {
    const finished done = run_why(mpi, "", over_tcp());
    INFO(done.out, done.err);
    CHECK(done.exit_code == 3);
    CHECK(lines(done.out).at(2) == has("soft0 port 1: counters/port_xmit_data +0"));
    CHECK(done.out == has("Both ranks are on one host"));
    CHECK(done.out == has("Verdict: MPI's traffic did not cross the RDMA device"));
  }
}

TEST_CASE("MPI is slower than verbs, or all is well" * doctest::test_suite("fabric")) {
  for (const launcher& mpi : launchers()) {
    const finished slower = run_why(mpi, fake_mpi_traffic + "--profile null", "-s 1M");
    CHECK(slower.exit_code == 3);
    CHECK(slower.out == has(" times slower than verbs, in "));
    // The ratio allows for two ranks that spin on one core.
    const finished well = run_why(mpi, fake_mpi_traffic + "--fault delay=500", "--ratio 100");
    CHECK(well.exit_code == 0);
    CHECK(well.out == has("Verdict: all is well"));
  }
}

TEST_CASE("with --peer, verbs is measured even if MPI cannot start") {
  for (const launcher& mpi : launchers()) {
    const command no_transport = words("env OMPI_MCA_pml=absent UCX_TLS=absent");
    const finished done =
        run_job(mpi.line(2, "why -n 20 -s 64K " + over_tcp(), no_transport + on_soft()));
    CHECK(done.exit_code != 0);
    CHECK(done.out == has("\n verbs "));
    CHECK_FALSE(contains(done.out, "\n MPI "));
  }
  const launcher& mpi = launchers().back();
  const std::string flags = "why -d soft0 " + over_tcp();
  const finished down = run_job(mpi.line(1, flags, on_soft()) + command{":"} +
                                mpi.part(1, flags, on_soft("--profile irdma")));
  CHECK(down.exit_code == 1);
  CHECK(down.out == has("Verdict: verbs is broken: the server stopped: no active port"));
}

TEST_CASE("it needs two ranks") {
  for (const launcher& mpi : launchers()) {
    const finished done = run_job(mpi.line(3, "why --peer 127.0.0.1"));
    CHECK(done.exit_code == 2);
    CHECK(our_messages(done.err) ==
          std::vector<std::string>{
              "verbench-mpi: why needs 2 ranks, and has 3; start it with mpirun -np 2"});
  }
}

TEST_CASE("the verdicts for MPI over IP on another NIC, and for a device without counters") {
  namespace why = verbench::tools::mpi::why;
  const why::layer_result verbs{
      1.2, 100, {{"a port 1", {{"hw_counters/rcvd_seq_err", 9000}, {"tx_pkts", 5000}}}}};
  const why::layer_result through_ip{
      10.8, 90, {{"a port 1", {}}, {"b port 1", {{"tx_pkts", 6000}}}}};
  const why::diagnosis found = diagnose(why::measurements{verbs, through_ip, 256});
  CHECK(found.text ==
        has("b port 1: tx_pkts +6000\nVerdict: MPI is 9.0 times slower than verbs, in latency"));
  CHECK(found.exit_code == 3);

  const why::layer_result uncounted{1.2, 100, {{"a port 1", {}}}};
  CHECK(diagnose(why::measurements{uncounted, uncounted, 256}).text ==
        has("as fast as verbs, but no counter shows whether it used the device"));
}

TEST_SUITE_END();
