// verbench suite on several NICs.

#include "nics/rails.hpp"
#include "suite/lasting.hpp"

namespace programs {
namespace {

/// The lines of the summary that follow the table.
std::string failures_in(const finished& done) {
  const std::size_t start = done.out.find("Checking for failures");
  return start == std::string::npos ? "no summary" : done.out.substr(start);
}

}  // namespace

TEST_CASE("a suite runs bandwidth on all NICs at once and the rest in turn, with limits for each") {
  const lasting_server server("--bind 127.0.0.1", joined_rails("--fault nic-slow=1"));
  const suite_on_disk mine(R"(
    [[test]]
    name = "ping"
    program = "ib_read_lat"
    options = { iters = 5 }
    [[test]]
    program = "ib_write_bw"
    needs = "ping"
    options = { iters = 300, limit_balance = 0 }
    limits = { gbps = { max = 0.55 } }
    [[test]]
    name = "own list"
    program = "ib_read_bw"
    options = { iters = 5, ib-dev = "soft4,soft5,soft6" }
  )");
  const side done = mine.run("-d soft0,soft1 127.0.0.1 -p " + server.port(), joined_rails());
  INFO(done.out, done.err);
  CHECK(done.exit_code == 3);
  REQUIRE(done.rows().size() == 4);
  CHECK(done.rows().at(1).at("name") == "ping on soft1");
  CHECK(done.rows().at(1).at("runs").at(0).at("peer").at("device") == "soft1");
  CHECK(nics_in(done.rows().at(2).at("reason")) == "0");
  CHECK(done.rows().at(3).at("runs").at(0).at("nics").size() == 3);
  CHECK(run(ours("verbench report --markdown " + mine.folder / "result.json")).out ==
        has("own list on soft5"));
}

TEST_CASE("the quick suite names a NIC that is down or slow, and no other") {
  const auto quick = [](const std::string& flags, const std::string& fault) {
    return process(rails("--fault " + fault) + ours("verbench suite quick --loopback " + flags))
        .wait(300s);
  };
  const finished down = quick("-d soft2,soft3 --only port --only write_bw", "nic-down=3");
  CHECK(down.exit_code == 1);
  CHECK(failures_in(down) == has("failed: port state and rate on soft3"));
  CHECK(failures_in(down) == has("failed: ib_write_bw RC: soft3 port 1 is DOWN"));
  const finished slow = quick("-d all --only once", "nic-slow=2 --fault nic-slow=6");
  CHECK(slow.exit_code == 3);
  CHECK(nics_in(failures_in(slow)) == "26");
}

TEST_CASE("a suite judges the balance of a short row only if the test asks for that") {
  const suite_on_disk mine(R"(
    [[test]]
    program = "ib_write_bw"
    options = { iters = 50 }
    [[test]]
    program = "ib_read_bw"
    options = { iters = 50, limit_balance = 99.9 }
  )");
  const side done = mine.run("-d soft0,soft1 --loopback", rails("--fault nic-weak=1"));
  INFO(done.out, done.err);
  CHECK(done.rows().at(0).at("status") == 0);
  CHECK(done.err == has("ib_write_bw RC: the NICs are not compared, since no row lasted 0.25 s"));
  CHECK(done.rows().at(1).at("status") == 3);
}

TEST_CASE("the quick suite passes on eight healthy rails" * doctest::skip(!thorough())) {
  const lasting_server server("--bind 127.0.0.1", rails());
  const finished done = process(server.client("verbench suite quick -d all")).wait(600s);
  CHECK_MESSAGE(done.exit_code == 0, done.out);
}

}  // namespace programs
