// <verbench/report/json.hpp>, used as a program of one's own would use it.

#include <fstream>
#include <stdexcept>
#include <string>

#include <doctest/doctest.h>

#include <verbench/report/json.hpp>

#include "support/process.hpp"
#include "support/text.hpp"

namespace {

namespace vb = verbench;

vb::result write_bandwidth_at(double gbps) {
  vb::result run;
  run.variant = {vb::test_kind::bandwidth, vb::verb_kind::write, vb::connection_kind::rc};
  run.settings.sizes = {65536};
  run.local.name = "node\xff";
  run.local.device = "mlx5_0";
  for (std::uint32_t round = 1; round <= 5; ++round) {
    vb::row& done = run.rows.emplace_back();
    done.size = 65536;
    done.iterations = 100'000;
    done.round = round;
    const double bytes_per_s = (gbps + (round / 100.0)) * 1e9 / 8;
    done.bandwidth = {.messages_per_s = bytes_per_s / 65536, .bytes_per_s = bytes_per_s};
  }
  return run;
}

std::string save(const std::string& path, const vb::report::json& document) {
  std::ofstream(path) << vb::report::dump(document);
  return path;
}

}  // namespace

TEST_CASE("compare and report read a result that a library user wrote") {
  const support::scratch_folder folder;
  const std::string fast = save(folder / "fast.json", vb::report::as_json(write_bandwidth_at(90)));
  const std::string slow = save(folder / "slow.json", vb::report::as_json(write_bandwidth_at(30)));
  CHECK(support::run({TOOLS_DIR "/verbench/verbench", "compare", fast, fast}).exit_code == 0);
  CHECK(support::run({TOOLS_DIR "/verbench/verbench", "compare", fast, slow}).exit_code == 3);
  const auto report = support::run({TOOLS_DIR "/verbench/verbench", "report", "--csv", fast});
  CHECK(report.exit_code == 0);
  CHECK(support::contains(report.out, "ib_write_bw RC"));
}

TEST_CASE("a library user's failure is written with its cause, remedy and exit code") {
  const vb::error lack(vb::failure::unsupported, "no XRC", "use RC");
  const auto unsupported = vb::report::as_json(vb::result{}, {.started = {}, .problem = &lack});
  CHECK(unsupported.dump().starts_with(R"({"schema":1,"kind":"benchmark","verbench":")"));
  CHECK(unsupported["started"] == "1970-01-01T00:00:00Z");
  CHECK(unsupported["status"] == "unsupported");
  CHECK(unsupported["error"].dump() == R"({"cause":"no XRC","remedy":"use RC","exit_code":77})");
  CHECK(unsupported["options"].is_null());
  CHECK(unsupported["rows"].dump() == "[]");

  const std::runtime_error foreign("disk full");
  const auto failed = vb::report::as_json(write_bandwidth_at(90), {.problem = &foreign});
  CHECK(failed["status"] == "failed");
  CHECK(failed["error"].dump() == R"({"cause":"disk full","remedy":"","exit_code":1})");
  CHECK(failed["rows"].size() == 5);
}
