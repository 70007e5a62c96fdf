// verbench report, as it is typed.

#include <filesystem>
#include <fstream>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "compare/made_up_fabric.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

using support::has;

namespace {

support::finished run_report(const support::command& arguments) {
  return support::run(support::operator+({TOOLS_DIR "/verbench/verbench", "report"}, arguments));
}

/// A folder with a saved table in it.
struct with_a_result {
  with_a_result() {
    std::ofstream(table)
        << "                    RDMA_Write BW Test\n"
           " Connection type : RC\t\tUsing SRQ      : OFF\n"
           " TX depth        : 128\n"
           "---------------------------------------------------------------------------------\n"
           " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n"
           " 65536      5000             92.50              91.25  \t\t   0.174046\n"
           "---------------------------------------------------------------------------------\n";
  }

  /// A copy of the table, with another average.
  [[nodiscard]] std::string table_with(const std::string& gbps) const {
    std::string text = support::contents_of(table);
    std::ofstream(folder / gbps) << text.replace(text.find("91.25"), 5, gbps);
    return folder / gbps;
  }

  /// A suite of one command, on a day of January.
  [[nodiscard]] std::string suite_on(int day, const std::string& result,
                                     const std::string& host = "a") const {
    const std::string path = folder / fmt::format("{}{}.json", host, day);
    std::ofstream(path) << fmt::format(
        R"({{"schema": 1, "kind": "suite", "suite": "stack", "status": "ok",
        "started": "2026-01-{:02}T00:00:00Z", "local": {{"host": "{}"}},
        "rows": [{{"name": "ping", "result": "{}", "status": 0, "runs": []}}]}})",
        day, host, result);
    return path;
  }

  support::scratch_folder folder;
  std::string table = folder / "größe.txt";
  std::string output = folder / "report.html";
};

void check_refused(const support::command& arguments, const std::string& why) {
  const support::finished ran = run_report(arguments);
  CHECK(ran.exit_code == 2);
  CHECK(ran.err == has(why));
  CHECK(ran.out.empty());
}

}  // namespace

TEST_CASE_FIXTURE(with_a_result, "a real run and perftest's table go on one page") {
  const std::string run = folder / "run.json";
  const std::string benchmark = TOOLS_DIR "/bench/ib_write_bw";
  REQUIRE(
      support::run({benchmark, "--loopback", "-d", "soft0", "-D", "1", "--json", run}).exit_code ==
      0);
  const support::finished ran = run_report({table, run, "-o", output});
  CHECK(ran.exit_code == 0);
  CHECK(ran.out.empty());
  CHECK(support::run({"xmllint", "--noout", output}).exit_code == 0);
  const std::string html = support::contents_of(output);
  CHECK(html == has("A: größe.txt, average at 64 KiB: 91.3 Gb/s"));
  CHECK(html == has("B: run.json, average at 64 KiB"));
  CHECK(html == has("Bandwidth over time"));
  CHECK(html == has("Software device (B)"));
}

TEST_CASE_FIXTURE(with_a_result, "tables go to standard output, or to -o") {
  CHECK(run_report({"--csv", table}).out == has(",ib_write_bw RC,PASS,0,,,,65536,1,5000,"));
  const support::finished printed = run_report({"--markdown", table});
  CHECK(printed.out == has("| PASS | 0 | ib_write_bw RC | 91.3 Gb/s at 64 KiB |"));
  CHECK(run_report({"--markdown", table, "-o", folder / "a.md"}).out.empty());
  CHECK(support::contents_of(folder / "a.md") == printed.out);
}

TEST_CASE_FIXTURE(with_a_result, "a fabric result has all three forms, but shares no chart") {
  const std::string fabric = folder / "fabric.json";
  std::ofstream(fabric) << made_up::fabric_document;
  CHECK(run_report({fabric, "-o", output}).exit_code == 0);
  CHECK(support::contents_of(output) == has("Heat map"));
  CHECK(run_report({fabric, "--markdown"}).out.starts_with("# RDMA fabric report"));
  CHECK(run_report({fabric, "--csv"}).out ==
        "from,from_host,from_device,from_port,to,to_host,to_device,to_port,symmetric,probe,repeat,"
        "gbps,again,error,source_memory,target_memory\n"
        "0,a,mlx5_0,1,1,b,mlx5_1,2,false,false,1,91.25,,,host,host\n"
        "0,a,mlx5_0,1,1,b,mlx5_1,2,false,false,2,90,,,host,host\n"
        "1,b,mlx5_1,2,0,a,mlx5_0,1,false,false,,,40,timed out,host,host\n"
        "0,a,mlx5_0,1,2,c,,,false,true,1,7,,,host,host\n");
  CHECK(run_report({"--baseline", fabric, fabric, "-o", output}).exit_code == 0);
  CHECK(support::run({"xmllint", "--xpath", "string(//pre)", output}).out == has("No regression."));
  CHECK(run_report({fabric, fabric, "--markdown"}).out == has("**NO REGRESSION**"));
  check_refused({fabric, fabric, "--csv"}, "use verbench compare --json");
  check_refused({table, fabric, "--csv"},
                "fabric.json' is a fabric result, which cannot be overlaid");
}

TEST_CASE_FIXTURE(with_a_result, "with a baseline, the verdict is that of verbench compare") {
  using support::operator+;
  const std::string slower = table_with("70.00");
  const auto check_verdict = [&](const std::string& word, const support::command& flags) {
    const support::command compare{TOOLS_DIR "/verbench/verbench", "compare", table, slower};
    const std::string last = support::lines(support::run(compare + flags).out).back();
    for (const support::command& files :
         {support::command{"--baseline", table, slower}, support::command{table, slower}}) {
      const support::finished ran = run_report(files + flags + support::command{"--markdown"});
      CHECK(ran.exit_code == 0);
      CHECK(support::lines(ran.out).at(2) == fmt::format("**{}** {}", word, last));
    }
  };
  check_verdict("REGRESSED", {});
  check_verdict("NO REGRESSION", {"--tolerance", "30"});

  const std::string html = run_report({"--baseline", table, slower, "-o", "-"}).out;
  CHECK(html == has("<title>REGRESSED, PASS: "));
  CHECK(html == has("<td>91.25</td><td>70.00</td><td>-23.3%</td>"));
  CHECK(run_report({"--baseline", table, slower, "--csv"})
            .out.ends_with(",REGRESSED,worse in 1 of 1 row,REGRESSED\n"));
  CHECK(support::lines(run_report({table, slower, "--csv"}).out).at(0).ends_with("target_memory"));
  const std::string brief = run_report({table, slower, "--markdown", "--short"}).out;
  CHECK(brief == has("## Comparison"));
  CHECK_FALSE(support::contains(brief, "## Figures"));
  check_refused({"--baseline", table, slower, "-o", table}, "is the input");
}

TEST_CASE_FIXTURE(with_a_result,
                  "files with nothing in common get a verdict only if it is asked for") {
  const std::string ping = suite_on(1, "PASS");
  CHECK(support::lines(run_report({table, ping, "--markdown"}).out).at(2).starts_with("**PASS**"));
  const support::finished asked = run_report({"--baseline", table, ping, "--markdown"});
  CHECK(asked.out == has("**NOT COMPARED**"));
  CHECK(asked.err == has("nothing to compare"));
}

TEST_CASE_FIXTURE(with_a_result,
                  "a baseline is compared with the latest file, whose tests alone count") {
  const std::string failed = suite_on(1, "FAIL");
  const std::string latest = suite_on(3, "PASS");
  const std::string text =
      run_report({"--baseline", failed, latest, suite_on(2, "FAIL"), failed, "--markdown"}).out;
  CHECK(text == has("**NO REGRESSION**"));
  CHECK(text == has("a3.json.\n"));
  CHECK(text == has("1 test in 3 runs: 1 better"));
  CHECK(text == has("a3.json, 1 test: 1 passed"));
  CHECK(text == has("**PASS** In "));
  CHECK(run_report({latest, failed, "--markdown"}).out == has("The baseline is the later run"));
}

TEST_CASE_FIXTURE(with_a_result,
                  "a trend takes more files than a chart does, and counts a copy once") {
  support::command month{"--markdown"};
  support::command hosts{"--markdown"};
  for (int day = 1; day <= 20; ++day) {
    month.push_back(suite_on(day, day == 7 ? "FAIL" : "PASS"));
    hosts.push_back(suite_on(day, "PASS", fmt::format("node{}-", day)));
  }
  std::filesystem::copy(month[7], folder / "copy");
  month.push_back(folder / "copy");
  const std::string text = run_report(month).out;
  CHECK(text == has("1 test in 20 runs: 1 one-off"));
  CHECK(text == has("copy are one run"));
  CHECK(text == has("**PASS** In the latest run, 1 test: 1 passed"));
  month.front() = "--csv";
  CHECK(run_report(month).out == has(",2026-01-07T00:00:00Z,7,one-off,worse outcome\n"));

  check_refused(hosts, "20 files are more than the limit of 16");
  hosts.emplace_back("--ignore-hosts");
  CHECK(run_report(hosts).out == has("**STEADY**"));
}

TEST_CASE_FIXTURE(with_a_result, "bad usage is refused by name") {
  check_refused({"-o", output}, "needs a file");
  check_refused({table}, "needs -o");
  check_refused({table, "--csv", "--markdown"}, "--csv and --markdown conflict");
  check_refused({table, "--pdf"}, "--pdf");
  check_refused({table, "-o", folder / "a.csv"}, "would get HTML");
  check_refused({table, "--csv", "-o", folder / "a.html"}, "would not get HTML");
  CHECK(run_report({table, "-o", "-"}).out == has("<svg"));
  check_refused({"-o", folder / "first.json", table}, "named like a result");
  check_refused({table, "-o", folder / "absent/a.html"}, "-o cannot write");
  CHECK(run_report({"--help"}).out == has("--markdown"));

  check_refused({table, "--markdown", "--tolerance", "5"}, "needs another file");
  check_refused({"--baseline", table, "--markdown"}, "needs a file");
  check_refused({table, table, table, "--csv", "--fail-unclear"},
                "--fail-unclear needs --baseline");
  check_refused({table, table, "--csv", "--ignore-hosts"}, "--ignore-hosts needs three");
  check_refused({table, table, "--csv", "--short"}, "--short cannot go with --csv");

  support::command many(500, table);
  many.emplace_back("--csv");
  CHECK(run_report(many).exit_code == 0);
  many.push_back(table);
  check_refused(many, "501 files are more than the limit of 500");
}

TEST_CASE_FIXTURE(with_a_result, "an input is never overwritten, under any of its names") {
  const std::string before = support::contents_of(table);
  std::filesystem::create_symlink(table, output);
  check_refused({table, "-o", table}, "is the input");
  check_refused({table, "-o", output}, "is the input");
  CHECK(support::contents_of(table) == before);
}

TEST_CASE_FIXTURE(with_a_result, "a bad input leaves the old report") {
  std::ofstream(output) << "old";
  std::ofstream(folder / "cut.json") << R"({"schema": 1, "rows": [)";
  check_refused({table, folder / "cut.json", "-o", output}, "cut.json");
  CHECK(support::contents_of(output) == "old");
}
