// Reading a benchmark's and a suite's JSON.

#include <string>

#include <doctest/doctest.h>

#include "compare/samples.hpp"

using namespace verbench::tools::results;
using namespace samples;
using support::has;

namespace {

std::string suite_document(const std::string& status) {
  const std::string run = text_of("send_lat-0.1.0.json");
  return R"({"schema":1,"kind":"suite","suite":"nightly","started":"2026-01-31T12:00:00Z",
    "status":")" +
         status + R"(","local":{"host":"node1","driver":null},"peer":null,"rows":[
    {"name":"ping-pong","result":"PASS","status":0,"reason":null,"known_issue":null,
     "command":["ib_send_lat"],"runs":[)" +
         run + ',' + run + R"(]},
    {"name":"reads","result":"SKIP","status":77,"reason":"no XRC","known_issue":null,
     "command":["ib_read_bw","-c","XRC"],"runs":[]},
    {"name":"reads","result":"FAIL","status":124,"reason":"timed out","known_issue":"bug 7",
     "command":["rping"],"runs":[]}]})";
}

}  // namespace

TEST_CASE("a latency result of release 0.1.0 opens whole") {
  const saved_result found = read_file(path_of("send_lat-0.1.0.json"));
  CHECK(found.kind == origin::benchmark);
  CHECK(found.source == path_of("send_lat-0.1.0.json"));
  CHECK(value_of(found.local, "device") == "soft0");
  CHECK(value_of(found.peer, "line_rate_gbps") == "100");
  CHECK(value_of(found.local, "numa_node").empty());
  REQUIRE(found.tests.size() == 1);
  const saved_test& test = found.tests[0];
  CHECK(test.name == "ib_send_lat RC");
  CHECK(test.program == "ib_send_lat");
  CHECK(value_of(test.options, "inline_bytes") == "236");
  REQUIRE(test.measurements.size() == 1);
  const measurement& row = test.measurements[0];
  CHECK(row.size_bytes == 2);
  CHECK(row.iterations == 5);
  CHECK(row[figure::median_us].value() == doctest::Approx(2.78).epsilon(0.002));
  CHECK(row[figure::max_us].value() == doctest::Approx(3.00).epsilon(0.002));
  CHECK(!row[figure::gbps]);
  std::uint64_t counted = 0;
  for (const auto& bucket : row.histogram) counted += bucket.count;
  CHECK(counted == 5);
}

TEST_CASE("the line rate of one QP on a bond is that of one member") {
  const std::string on_a_bond = replaced(text_of("write_bw-0.1.0.json"), R"("pcie_gbps")",
                                         R"("bond_member_gbps": 50, "pcie_gbps")");
  CHECK(parsed(on_a_bond).tests.at(0).line_rate_gbps == 2 * 50);  // The run is bidirectional.
}

TEST_CASE("a bandwidth result of release 0.1.0 opens whole") {
  const saved_test test = read_file(path_of("write_bw-0.1.0.json")).tests.at(0);
  CHECK(test.name == "ib_write_bw RC bidirectional");
  CHECK(test.line_rate_gbps == 200);
  const measurement& row = test.measurements.at(0);
  for (const figure_info& entry : all_figures)
    CHECK(row[entry.which].has_value() == entry.belongs_to(verbench::test_kind::bandwidth));
  CHECK(row[figure::gbps].value() == doctest::Approx(72.99418));
  CHECK(row[figure::peak_gbps].value() == doctest::Approx(90.50364));
  CHECK(row[figure::worst_messages_per_s].value() == doctest::Approx(70399.73));
  REQUIRE(row.intervals.size() == 1);
  CHECK(row.intervals[0].duration_ns == 71023);
}

TEST_CASE("a run that ended early keeps its cause") {
  const std::string failed = replaced(text_of("send_lat-0.1.0.json"), R"("error": null)",
                                      R"("error": {"cause": "no XRC", "exit_code": 77})");
  const saved_test test = parsed(replaced(failed, R"("ok")", R"("unsupported")")).tests.at(0);
  CHECK(test.outcome == verdict::skip);
  CHECK(test.status == 77);
  CHECK(test.reason == "no XRC");
  CHECK(parsed(replaced(failed, R"("ok")", R"("missed_limit")")).tests.at(0).outcome ==
        verdict::fail);
}

TEST_CASE("a benchmark that is running is no pass, and its rows are read, those of zero too") {
  const saved_result found = parsed(R"({"schema":1,"kind":"benchmark","status":"running",
    "error":null,"variant":{"test":"bandwidth","verb":"write","connection":"RC"},"options":null,
    "rows":[{"size_bytes":8,"iterations":9,"latency":null,"bandwidth":{"bytes_per_s":72}},
            {"size_bytes":8,"iterations":0,"latency":null,"bandwidth":{"bytes_per_s":0}},
            {"size_bytes":8,"iterations":0,"latency":null,"bandwidth":null}]})");
  CHECK(!found.finished);
  const saved_test& test = found.tests.at(0);
  CHECK(test.outcome == verdict::skip);
  REQUIRE(test.measurements.size() == 3);
  CHECK(test.measurements[0].has_figure());
  CHECK(test.measurements[1][figure::gbps] == 0);
  CHECK(!test.measurements[1].has_figure());
  CHECK(!test.measurements[2].has_figure());
}

TEST_CASE("a suite's rows become tests, and their runs rounds") {
  const saved_result found =
      parsed("\xEF\xBB\xBF" + replaced(suite_document("failed"), "\n", "\r\n"));
  CHECK(found.kind == origin::suite);
  CHECK(found.suite == "nightly");
  CHECK(found.started == "2026-01-31T12:00:00Z");
  CHECK(found.finished);
  REQUIRE(found.tests.size() == 3);
  CHECK(found.tests[0].name == "ping-pong");
  CHECK(found.tests[0].variant == "ib_send_lat RC");
  CHECK(found.tests[0].measurements.size() == 2);
  CHECK(found.tests[1].outcome == verdict::skip);
  CHECK(found.tests[1].program == "ib_read_bw");
  CHECK(found.tests[2].name == "reads #2");
  CHECK(found.tests[2].program.empty());
  CHECK(found.tests[2].status == 124);
  CHECK(found.tests[2].known_issue == "bug 7");
  CHECK(!parsed(suite_document("running")).finished);
  CHECK(!parsed(suite_document("interrupted")).finished);
}

TEST_CASE("a suite's ends are completed by its runs on the same device") {
  const saved_result found = parsed(suite_document("ok"));
  CHECK(value_of(found.local, "host") == "node1");
  CHECK(value_of(found.local, "device") == "soft0");
  CHECK(found.local.size() == found.peer.size());
  CHECK(parsed(replaced(suite_document("ok"), R"("host":"node1")", R"("device":"mlx5_0")")).local ==
        facts{{"device", "mlx5_0"}});
}

TEST_CASE("a suite keeps its own error, unless it was only stopped") {
  const auto problem_when = [](const std::string& status) {
    return parsed(R"({"error":{"cause":"why"},)" + suite_document(status).substr(1)).problem;
  };
  CHECK(problem_when("missed_limit") == "why");
  CHECK(problem_when("failed") == "why");
  CHECK(problem_when("interrupted").empty());
}

TEST_CASE("a value of the wrong type is refused by its path") {
  const auto with = [](std::string_view from, std::string_view to) {
    return refusal_to_read(replaced(suite_document("ok"), from, to));
  };
  CHECK(with(R"("median_us": )", R"("median_us": "fast", "was": )") ==
        "cannot read 'given': rows[0].runs[0].rows[0].latency.median_us is \"fast\", not a number "
        "from 0 up");
  CHECK(with(R"("size_bytes": 2)", R"("size_bytes": -2)") == has("size_bytes is -2, not a whole"));
  CHECK(with(R"("runs":[])", R"("runs":{})") == has("rows[1].runs is an object, not an array"));
  CHECK(with(R"("name":"ping-pong",)", "") == has("rows[0].name is missing"));
  CHECK(with("SKIP", "MAYBE") == has("not one of PASS, FAIL, SKIP"));
  CHECK(with(R"("verb": "send")", R"("verb": "fly")") == has("variant.verb is \"fly\""));
  CHECK(with(R"("peer":null)", R"("peer":7)") == has("peer is 7, not an object"));
}

TEST_CASE("JSON that is cut anywhere is refused as truncated") {
  const std::string whole = text_of("write_bw-0.1.0.json");
  for (std::size_t length = 1; length < whole.rfind('}'); length += 23)
    CHECK(refusal_to_read(whole.substr(0, length)) == has("'given': it is truncated"));
}
