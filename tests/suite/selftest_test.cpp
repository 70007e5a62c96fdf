// The suite `selftest`, and the keys of a suite file that it needs.

#include <cstdlib>
#include <regex>
#include <set>

#include <verbench/variant/names.hpp>

#include "rig/provider_rig.hpp"
#include "suite/lasting.hpp"

using namespace programs;

namespace {

/// The built-in file with few messages, and without the rows that `excluded` matches.
suite_on_disk short_selftest(const std::string& excluded = "") {
  const std::string text = std::regex_replace(run(ours("verbench suite selftest --print")).out,
                                              std::regex("iters = [0-9]+"), "iters = 16");
  return suite_on_disk(
      std::regex_replace(text, std::regex(R"(exclude = \[)"), "exclude = [" + excluded));
}

/// Each run that passed with its data validated, such as "latency send UD direct".
std::set<std::string> validated_paths(const side& suite) {
  std::set<std::string> paths;
  for (const json& row : suite.rows()) {
    if (row["result"] != "PASS" || row["runs"].empty()) continue;
    const json& done = row["runs"][0];
    if (done["options"]["data_validation"] == false) continue;
    const auto word = [&](const char* key) {
      return done["variant"][key].get<std::string>() + ' ';
    };
    paths.insert(word("test") + word("verb") + word("connection") +
                 done["options"]["posting"].get<std::string>());
  }
  return paths;
}

/// The same for every variant that the library's rule allows on these connection types.
std::set<std::string> legal_paths(const std::set<std::string_view>& connections, bool direct) {
  std::set<std::string> paths;
  for (const verbench::variant_id id : verbench::detail::legal_variants()) {
    if (id.rdma_cm || !connections.contains(name(id.connection))) continue;
    const std::string path = std::string(name(id.test)) + ' ' + std::string(name(id.verb)) + ' ' +
                             std::string(name(id.connection));
    paths.insert(path + " ibv_wr");
    if (!id.transport().needs_wr_api(id.verb)) paths.insert(path + " ibv_post_send");
    if (direct && id.transport().posts_directly) paths.insert(path + " direct");
  }
  return paths;
}

void check_paths(const side& suite, const std::set<std::string>& expected) {
  INFO(suite.out.substr(std::min(suite.out.size(), suite.out.find("Skipped:"))), suite.err);
  REQUIRE(suite.exit_code == 0);
  const std::set<std::string> found = validated_paths(suite);
  for (const std::string& path : expected) CHECK_MESSAGE(found.contains(path), path);
  CHECK(found.size() == expected.size());
}

}  // namespace

TEST_SUITE_BEGIN("selftest");

TEST_CASE("against a server, it validates every path of the device, and its file holds no token") {
  const suite_on_disk file = short_selftest();
  const std::string token = " --token-file " + file.folder / "token";
  write_file(file.folder / "token", "a-secret-word\n");
  const lasting_server server("--bind 127.0.0.1" + token);
  const side done = file.run("127.0.0.1 -p " + server.port() + token, soft());
  check_paths(done, legal_paths({"RC", "UC", "UD", "XRC"}, false));
  CHECK(done.out == has("PASS |      0 | ib_write_bw RC posting=auto, through rdma_cm"));
  CHECK(done.out == has(" | soft0 port 1 has no completion timestamps\n"));
  CHECK(done.rows()[0]["output"].get<std::string>() == has("PCIe"));
  const std::string saved = contents_of(file.folder / "result.json");
  CHECK_FALSE(contains(saved, "a-secret-word"));
  CHECK(saved.size() < 4'000'000);
  CHECK(run(ours("verbench report --csv " + file.folder / "result.json")).exit_code == 0);
}

TEST_CASE("on mlx5 it validates direct posting and DC too, and compares the posting APIs" *
          doctest::skip(no_provider_rig)) {
  const provider_rig rig;
  const side done = short_selftest().run("--loopback", rig.prefix());
  check_paths(done, legal_paths({"RC", "UC", "UD", "XRC", "DC"}, true));
  CHECK(done.out == has("PASS |      0 | ib_send_lat UD, with NIC timestamps"));
  CHECK(done.out == has("through rdma_cm    [ rdma_cm knows no IP address on mlx5_0 port 1 ]"));
  CHECK(done.rows()[0]["output"].get<std::string>() == has("/libmlx5.so.1."));
  REQUIRE(!done.report["side_by_side"].empty());
  for (const json& group : done.report["side_by_side"])
    CHECK(group["rows"].back()["option_value"] == "direct");
}

TEST_CASE("on EFA it validates SRD and UD" * doctest::skip(no_provider_rig)) {
  const provider_rig rig("--provider efa");
  const side done = short_selftest().run("--loopback", rig.prefix());
  std::set<std::string> expected = legal_paths({"UD", "SRD"}, false);
  // Only a newer libefa than Debian's can write.
  if (std::getenv("VERBENCH_RIG_LIBRARIES") == nullptr)
    std::erase_if(expected, [](const std::string& path) { return contains(path, " write"); });
  check_paths(done, expected);
}

TEST_CASE("one flipped bit in each run fails every validated row" *
          doctest::skip(no_provider_rig)) {
  const provider_rig rig("--corrupt-from 7 --corrupt-count 1");
  const side done = short_selftest(R"({ connection = ["UC", "UD", "XRC", "DC", "SRD"] },)")
                        .run("--loopback", rig.prefix());
  CHECK(done.exit_code == 1);
  CHECK(validated_paths(done) == std::set<std::string>{});
  CHECK(done.out == has("failed: ib_write_bw RC inline_size=0 posting=direct: "));
  CHECK(done.out == has("is corrupt"));
  CHECK(done.err == has("to report a bug, attach "));
}

TEST_CASE("a bug report is written by default, and a suite that skips everything does not pass") {
  const suite_on_disk file(R"(bug_report = "report.json"
[[test]]
program = "info"
[[test]]
program = "ib_send_lat"
options = { connection = ["DC", "SRD"] }
)");
  const finished done = run(command{"env", "-C", file.folder / ""} + soft() + file.line());
  CHECK(done.exit_code == 1);
  CHECK(done.out == has("  no test ran\n"));
  CHECK(done.err == has("1 of 3 tests passed, 0 failed and 2 skipped; to report a bug, attach " +
                        file.folder / "report.json"));
  CHECK(read_json(file.folder / "report.json")["status"] == "failed");

  const finished clash = run(command{"env", "-C", file.folder / ""} + soft() +
                             file.line("--loopback --baseline report.json"));
  CHECK(clash.exit_code == 2);
  CHECK(clash.err == has("would overwrite"));
}

TEST_CASE("`compare` gives each row's ratio to the first that passed") {
  const side done = suite_on_disk(R"([[test]]
name = "{name}, compared"
program = ["ib_write_bw", "ib_read_lat"]
compare = "posting"
options = { posting = ["direct", "wr", "post_send"], iters = 50 }
)")
                        .run();
  REQUIRE(done.report["side_by_side"].size() == 2);
  const auto figure_of = [&](std::size_t row, const char* kind, const char* key) {
    return done.rows()[row]["runs"][0]["rows"][0][kind][key].get<double>();
  };
  const json& rates = done.report["side_by_side"][0];
  CHECK(rates["name"] == "ib_write_bw RC, compared");
  CHECK(rates["rows"][0]["name"] == "ib_write_bw RC posting=wr, compared");
  CHECK(rates["rows"][1]["ratio"] ==
        figure_of(2, "bandwidth", "messages_per_s") / figure_of(1, "bandwidth", "messages_per_s"));
  CHECK(done.report["side_by_side"][1]["rows"][1]["ratio"] ==
        figure_of(5, "latency", "median_us") / figure_of(4, "latency", "median_us"));
  CHECK(done.out == has("  ib_read_lat RC, compared  usec | wr "));
}

TEST_SUITE_END();
