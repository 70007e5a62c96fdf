// verbench report, as it is typed.

#include <filesystem>
#include <fstream>

#include <doctest/doctest.h>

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

TEST_CASE_FIXTURE(with_a_result, "a fabric result has all three forms, but only by itself") {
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
  check_refused({table, fabric, "--csv"},
                "fabric.json' is a fabric result, which cannot be overlaid");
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

  support::command many(16, table);
  many.emplace_back("--csv");
  CHECK(run_report(many).exit_code == 0);
  many.push_back(table);
  check_refused(many, "17 files are more than the limit of 16");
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
