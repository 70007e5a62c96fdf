// Runs on node1 of tests/lab/two-hosts: real flaps, on the kernel's own RDMA stack.

#include "lab/two_hosts.hpp"

#include <csignal>

#include "soak/soaking.hpp"

using namespace soaking;
using namespace two_hosts;

namespace {

/// Soft-RoCE resends packets whenever the other guest is kept from running.
const std::string soft_roce = "-d rxe0 --max-losses 99999";
const std::string emulated = " -s 1K -q 2 --min-gbps 0 --max-outages 1 ";

/// Makes one fault during a soak, ends it, and expects the load to come back.
soak_result soak_through(const std::string& line, const std::string& fault,
                         const std::string& undo) {
  running_soak soak(ours("verbench soak" + emulated + line));
  soak.await("interval", 2);
  {
    const lab_change broken(fault, undo);
    soak.await("outage");
  }
  soak.await("recovery");
  soak.await("interval", lines(contents_of(soak.log_path)).size());
  soak.running.signal(SIGINT);
  soak_result done = soak.finish();
  INFO(done.out, done.err);
  CHECK(done.exit_code == 0);
  CHECK(done.records("outage").size() == 1);
  CHECK(done.records("corruption").empty());
  CHECK(done.records("interval").back().at("gbps")[0] > 0);
  CHECK(done.log.front().at("peer") == "node2");
  return done;
}

}  // namespace

TEST_SUITE_BEGIN("soak_two_hosts");

TEST_CASE_FIXTURE(both_hosts, "two hosts: a soak outlives a flap of the server's link") {
  const serve_on_node2 far;
  const soak_result done =
      soak_through(soft_roce + far.flags(), "lab pull eth0 node2", "lab plug eth0");
  CHECK(done.err == has("outage on rxe0: the server stopped: rxe0 port 1 went down"));
  CHECK(done.rise_of("peer_counters", "net/carrier_down_count", 0) == 1);
  CHECK(done.rise_of("counters", "net/carrier_down_count", 0) == 0);
}

TEST_CASE_FIXTURE(both_hosts,
                  "two hosts: a soak outlives flaps that take its control connection too" *
                      doctest::skip(!thorough())) {
  const serve_on_node2 far;
  soak_through(soft_roce + far.flags(node2_by_roce), "lab pull eth0", "lab plug eth0");
  soak_through("-d siw0" + far.flags(node2_by_iwarp), "lab pull eth1", "lab plug eth1");
  soak_through(soft_roce + far.flags(), "lab drop eth0", "lab plug eth0");
}

TEST_SUITE_END();
