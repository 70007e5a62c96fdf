// Real mixes through suites, compare and report.

#include "programs/pair.hpp"
#include "suite/lasting.hpp"

namespace mix_tools_test {

using namespace programs;  // NOLINT(google-build-using-namespace)

TEST_SUITE_BEGIN("mix");

TEST_CASE("a suite runs mixes against verbench serve, and limits their figures") {
  const lasting_server server;
  const suite_on_disk file(R"(
    [[test]]
    name = "store"
    program = "mix"
    options = { op = "read:64:9,send:100:1", load = 200, slo = "p50=10s", iters = 100, working_set = "1M" }
    limits = { p99_us = { max = 1e7 }, messages_per_s = { min = 1 } }
    [[test]]
    name = "too strict"
    program = "mix"
    options = { op = "read:64", iters = 100 }
    limits = { p99_us = { max = 0.001 } }
    [[test]]
    name = "objective"
    program = "mix"
    options = { op = "read:64", iters = 100, slo = "p50=1ns" }
    [[test]]
    name = "sizes"
    program = "ib_read_lat"
    options = { size = "64,128", qp = 2, sge = 2, iters = 20 }
    limits = { median_us = { max = 1e7, size = 128 } }
  )");
  const side done = file.run("127.0.0.1 -p " + server.port());
  INFO(done.out, done.err);
  REQUIRE(done.rows().size() == 4);
  CHECK(done.rows()[0]["result"] == "PASS");
  CHECK(done.rows()[0]["command"][1] == "mix");
  CHECK(done.rows()[1]["reason"].get<std::string>() == has("above its max of 0.001"));
  CHECK(done.rows()[2]["reason"] == "no load that was tried meets p50=0.001us");
  CHECK(done.rows()[3]["result"] == "PASS");

  const suite_on_disk sweep(R"(
    [[test]]
    program = "mix"
    options = { op = "read:64", load = "sweep" }
    limits = { p99_us = { max = 10 } }
  )");
  CHECK(run(sweep.line()).err == has("has a value for each step of the sweep"));
}

TEST_CASE("compare finds a slower mix, and report draws a sweep") {
  const scratch_folder folder;
  const auto save = [&](const std::string& name, const std::string& device,
                        const std::string& flags) {
    const command line = ours("verbench mix --op read:64:9,write:1K:1 --loopback " + flags);
    REQUIRE(run(soft(device) + line + command{"--json", folder / name}).exit_code == 0);
    return folder / name;
  };
  const std::string quick = save("quick.json", "", "-t 1 -n 100 --repeat 5");
  const std::string slow = save("slow.json", "--fault delay=2000", "-t 1 -n 100 --repeat 5");
  CHECK(run(ours("verbench compare") + command{quick, quick}).exit_code == 0);
  const finished worse = run(ours("verbench compare --fail-unclear") + command{quick, slow});
  CHECK(worse.exit_code != 0);
  CHECK(worse.out == has("read:64"));

  const std::string sweep = save("sweep.json", "", "--load sweep -n 2000");
  REQUIRE(run(ours("verbench report") + command{sweep, "-o", folder / "sweep.html"}).exit_code ==
          0);
  CHECK(contents_of(folder / "sweep.html") == has("Latency under load"));
  CHECK(contents_of(folder / "sweep.html") == has("p99.9"));
}

TEST_SUITE_END();

}  // namespace mix_tools_test
