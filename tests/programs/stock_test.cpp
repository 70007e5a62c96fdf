// Our benchmarks beside stock perftest, whose output is the reference for ours.

#include <regex>

#include "foreign.hpp"

using namespace programs;

namespace {

/// The text with its addresses and figures masked. A figure takes up its padding.
std::string layout_of(std::string text) {
  text = std::regex_replace(text, std::regex("(QPN|PSN|RKey|VAddr) 0x[0-9a-f]+"), "$1 #");
  text = std::regex_replace(text, std::regex("[0-9]+\\.[0-9]{2,6} *"), "#");
  return std::regex_replace(text, std::regex("MB/sec"), "MiB/sec");
}

}  // namespace

TEST_SUITE_BEGIN("stock");

TEST_CASE("perftest passes with its defaults, and ours prints the same layout on both sides") {
  for (const std::string& program : all_programs) {
    INFO(program);
    const outputs theirs = run_stock(program + " -F");
    CHECK(theirs.client == has("ibv_wr* API     : ON"));
    const both_sides mine = run_and_verify({program + " -F"});
    CHECK(layout_of(mine.client.out) == layout_of(theirs.client));
    CHECK(layout_of(mine.server.out) == layout_of(theirs.server));
  }
}

TEST_CASE("the layout is the same with other flags") {
  for (const std::string line : {"ib_send_bw -c UD -s 1024 -b -q 2 -x 0",
                                 "ib_read_bw -n 200 --report_gbits --use_old_post_send -m 1024",
                                 "ib_atomic_lat -A CMP_AND_SWAP -n 200"}) {
    INFO(line);
    CHECK(layout_of(run_and_verify({line}).client.out) ==
          layout_of(run_stock(line + " -F").client));
  }
}

TEST_CASE("a stock peer is named as one, and our server goes on waiting") {
  running_pair pair({"ib_send_lat -n 10"});
  CHECK(run(soft() + stock("ib_send_lat 127.0.0.1 -p " + pair.port())).exit_code != 0);
  const both_sides done = pair.finish();
  CHECK(done.server.exit_code == 0);
  CHECK(done.server.err == has("the peer is stock perftest"));
}

TEST_SUITE_END();
