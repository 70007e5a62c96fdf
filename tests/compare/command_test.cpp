// verbench compare, as a script sees it.

#include <fstream>
#include <string>

#include <doctest/doctest.h>

#include "compare/samples.hpp"
#include "support/process.hpp"

using namespace samples;
using support::has;

namespace {

support::finished compare_with_session(const std::string& newer,
                                       const support::command& flags = {}) {
  using support::operator+;
  const support::scratch_folder folder;
  std::ofstream(folder / "new.txt") << newer;
  return support::run(support::command{TOOLS_DIR "/verbench/verbench", "compare",
                                       path_of("perftest-client.txt"), folder / "new.txt"} +
                      flags);
}

}  // namespace

TEST_CASE("compare exits with 3 on a regression, by the figure and tolerance given") {
  const std::string same = text_of("perftest-client.txt");
  const std::string slower = replaced(same, "3.82", "4.82");
  CHECK(compare_with_session(same).exit_code == 0);
  const support::finished found = compare_with_session(slower);
  CHECK(found.exit_code == 3);
  CHECK(found.out == has("Regressed:\n  ib_send_lat RC: worse in 1 of 1 row\n"));
  CHECK(compare_with_session(slower, {"--tolerance", "30"}).exit_code == 0);
  CHECK(compare_with_session(slower, {"--figure", "p99_us"}).exit_code == 0);
}

TEST_CASE("compare exits with 3 when a test has vanished, unless that is allowed") {
  const std::string same = text_of("perftest-client.txt");
  const std::string renamed = replaced(same, "Send Latency Test", "RDMA_Write Latency Test");
  const support::finished found = compare_with_session(renamed);
  CHECK(found.exit_code == 3);
  CHECK(found.out == has("ib_send_lat RC: is absent now"));
  CHECK(compare_with_session(renamed, {"--allow-missing"}).exit_code == 0);
}

TEST_CASE("a good run of perftest does not hide one that died") {
  const std::string same = text_of("perftest-client.txt");
  const std::string died_in_a_sweep = same.substr(0, same.find(" 2048 "));
  const std::string died_at_once = same.substr(0, same.find('\n', same.find("#bytes")) + 1);
  for (const std::string& died : {died_in_a_sweep, died_at_once}) {
    CHECK(compare_with_session(same + died).exit_code == 3);
    CHECK(compare_with_session(died + same).exit_code == 3);
  }
  CHECK(compare_with_session("{prompt} $ date\n" + same + same).exit_code == 0);
}

TEST_CASE("compare exits with 2 when it cannot tell") {
  const std::string same = text_of("perftest-client.txt");
  const auto refusal = [](const support::finished& found) {
    CHECK(found.exit_code == 2);
    return found.err;
  };
  CHECK(refusal(compare_with_session("")) == has("new.txt': it is empty"));
  CHECK(refusal(compare_with_session(same, {"third"})) == has("two files, not 3"));
  CHECK(refusal(compare_with_session(same, {"--figure", "p98"})) == has("p99_us"));
  CHECK(refusal(compare_with_session(same.substr(0, same.find(" 2048 ")))) == has("unfinished"));
  // Only the last rule is missing.
  CHECK(compare_with_session(same.substr(0, same.rfind("\n---"))).exit_code == 0);
}

TEST_CASE("a file that is named twice has its notes printed once") {
  const support::scratch_folder folder;
  const std::string log = folder / "log.txt";
  std::ofstream(log) << "64 1000 1.25 2.50\n" << text_of("perftest-client.txt");
  const std::string program = TOOLS_DIR "/verbench/verbench";
  for (const support::command& line : {support::command{program, "compare", log, log},
                                       support::command{program, "report", "--csv", log, log}}) {
    const std::string notes = support::run(line).err;
    CHECK(notes == has("line 1: left out"));
    CHECK(notes.find("line 1: left out") == notes.rfind("line 1: left out"));
  }
}
