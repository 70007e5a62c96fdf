// Our stdout beside stock perftest's, for each kind of output.

#include <future>
#include <regex>

#include "foreign.hpp"

using namespace programs;

namespace {

/// The text with its addresses and figures masked. A figure takes up its padding.
std::string layout_of(std::string text, bool timed) {
  const auto mask = [&](const char* pattern, const char* with) {
    text = std::regex_replace(text, std::regex(pattern), with);
  };
  mask("(QPN|PSN|RKey|VAddr|SRQn) 0x[0-9a-f]+", "$1 #");
  mask("(\n[0-9]+, [0-9.e+]+)+", "\n#, #");  // Stock's lists leave samples out.
  mask("[0-9]+\\.[0-9]{2,6} *", "#");
  mask("MB/sec", "MiB/sec");
  mask("\\[cycles\\]", "[usec]");  // Stock's heading for ticks.
  if (timed) mask("(\n [0-9]+ +)[0-9]+ +", "$1#");
  // Stock's notices, which go to stderr here.
  mask("^-+\nPost List requested[^\n]*\n", "");
  mask("^ Max msg size in UD[^\n]*\n Changing to this MTU\n", "");
  return text;
}

void check_layouts(const std::vector<std::string>& lines, const std::string& device = "") {
  // Stock perftest mostly waits on the clock, so its runs overlap.
  std::vector<std::future<outputs>> stock_runs;
  stock_runs.reserve(lines.size());
  for (const std::string& line : lines)
    stock_runs.push_back(
        std::async(std::launch::async, [=] { return run_stock(line + " -F", device); }));
  for (const auto& each : stock_runs) each.wait();

  for (std::size_t i = 0; i < lines.size(); ++i) {
    INFO(lines[i]);
    outputs theirs = stock_runs[i].get();
    // On a busy host, stock can print this as its standard deviation.
    for (std::string* text : {&theirs.client, &theirs.server})
      *text = std::regex_replace(*text, std::regex("-nan"), "0.00");
    const std::string port = free_port();
    process server(soft(device) + ours(lines[i] + " -F -p " + port));
    const finished client = run(soft(device) + ours(lines[i] + " -F 127.0.0.1 -p " + port));
    const bool timed = contains(lines[i], "-D");
    CHECK(layout_of(client.out, timed) == layout_of(theirs.client, timed));
    CHECK(layout_of(server.wait().out, timed) == layout_of(theirs.server, timed));
  }
}

}  // namespace

TEST_SUITE_BEGIN("layout");

TEST_CASE("all eight programs, with their defaults") {
  check_layouts({all_programs.begin(), all_programs.begin() + 4});
  check_layouts({all_programs.begin() + 4, all_programs.end()});
}

TEST_CASE("each form of the banner and the addresses") {
  check_layouts({"ib_send_bw -c UD -s 1024 -b -q 2 -x 0",
                 "ib_read_bw -n 200 --use_old_post_send -m 1024",
                 "ib_atomic_lat -A CMP_AND_SWAP -n 20", "ib_write_lat -c XRC -n 20",
                 "ib_read_bw -c XRC -n 20", "ib_read_lat -z -n 20",
                 "ib_send_bw -n 20 -e -R -T 8 -l 2 --recv_post_list 2 --use-srq"});
  check_layouts({"ib_read_bw -O -n 20", "ib_send_bw -g -x 1 -n 20 -s 512"}, "--profile dual-roce");
}

TEST_CASE("each form of the table") {
  check_layouts({"ib_read_bw -n 200 --report_gbits", "ib_atomic_bw -n 20 --report_gbits",
                 "ib_send_lat -n 20 -U -H", "ib_read_lat -n 20 -C -H",
                 "ib_send_bw -n 20 -b --report-both", "ib_atomic_bw -n 20 -b --report-both",
                 "ib_read_bw -n 20 --output=bandwidth", "ib_read_lat -n 20 --output=latency"});
  check_layouts({"ib_send_lat -D 1 --cpu_util", "ib_send_bw -D 1 --cpu_util",
                 "ib_read_bw -D 1 -O --report-per-port"});
  check_layouts({"ib_send_bw -a -c UD -m 256 -n 20"});
}

TEST_SUITE_END();
