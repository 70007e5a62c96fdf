// Flags that have no effect: a notice, or with --strict a refusal. And how flags may be spelled.

#include <algorithm>
#include <fstream>

#include "interop.hpp"

using namespace programs;

namespace {

std::vector<std::string> no_effect_notices(const finished& done) {
  std::vector<std::string> found = lines(done.err);
  std::erase_if(found, [](const std::string& line) { return !contains(line, "has no effect"); });
  return found;
}

/// `flags` add one notice to `line`, which holds `named`, and change nothing of the test.
void check_ignored(const std::string& line, const std::string& flags, const std::string& named,
                   int strict_exit_code = 2, const command& prefix = soft()) {
  INFO(line, " ", flags);
  const side plain = loopback(line + " -n 10", prefix);
  const side done = loopback(line + " -n 10 " + flags, prefix);
  CHECK(no_effect_notices(plain).empty());
  REQUIRE(no_effect_notices(done).size() == 1);
  CHECK(no_effect_notices(done).front() == has(named));
  CHECK(done.report["options"] == plain.report["options"]);
  CHECK(done.report["variant"] == plain.report["variant"]);
  CHECK(lines(done.out).size() == lines(plain.out).size());

  const finished strict = run(prefix + ours(line + " --loopback " + flags + " --strict"));
  CHECK(strict.exit_code == strict_exit_code);
  CHECK(strict.out.empty());
  CHECK(lines(strict.err).size() == 1);
}

}  // namespace

TEST_SUITE_BEGIN("no_effect");

TEST_CASE("a flag for another test gets one notice, and --strict refuses it") {
  check_ignored("ib_send_lat", "-Q 8", "-Q (--cq-mod) has no effect in a latency test");
  check_ignored("ib_write_lat", "-w 1e9 -w 1e10", "-w (--limit_bw)");
  check_ignored("ib_read_lat", "-y 1e9", "-y (--limit_msgrate)");
  check_ignored("ib_send_lat", "-b", "-b");
  check_ignored("ib_send_lat", "-l 4", "-l");
  check_ignored("ib_send_lat", "--recv_post_list 2", "--recv_post_list");
  check_ignored("ib_write_lat", "-e", "--write_with_imm");
  check_ignored("ib_write_bw", "-L 64", "-L");
  check_ignored("ib_write_bw", "-H", "-H");
  check_ignored("ib_write_bw", "-o 4", "-o");
  check_ignored("ib_write_bw", "-r 64", "-r");
  check_ignored("ib_write_bw", "--recv_post_list 4", "posts no receives");
  check_ignored("ib_read_bw", "--recv_post_list 4", "posts no receives");
  check_ignored("ib_read_bw", "-I 64", "-I");
  check_ignored("ib_read_bw", "--write_with_imm", "ib_write_bw");
  check_ignored("ib_atomic_bw", "--latency_gap 5", "--latency_gap");
  check_ignored("ib_send_bw -c UD", "-u 10", "-u");
  check_ignored("ib_send_bw -c UC", "--use-srq", "over UC");
  check_ignored("raw_ethernet_bw", "-x 0", "-x");
}

TEST_CASE("so does a flag without the one that it depends on") {
  check_ignored("ib_write_bw", "--report-both", "without -b");
  check_ignored("ib_write_bw", "--report-per-port", "without -O");
  check_ignored("ib_write_bw", "-f 2", "without -D");
  check_ignored("ib_write_bw", "--rate_units p", "without --rate_limit");
  check_ignored("ib_write_bw", "--rate_limit_type HW", "without --rate_limit");
  check_ignored("ib_write_bw", "--burst_size 4", "without --rate_limit");
  check_ignored("ib_write_bw", "--mmap-offset 4096", "without --mmap");
  check_ignored("ib_send_bw", "-X 1", "without -e");
  check_ignored("ib_send_bw -q 2", "-M ff01::77", "without -g");
  check_ignored("ib_send_lat", "--rate_limit 10 --rate_limit_type HW", "--rate_limit has");
  check_ignored("ib_send_lat", "-z", "--loopback");
  check_ignored("ib_send_bw -R", "--pkey_index 1", "with -R");
  check_ignored("raw_ethernet_bw", "-L 32", "IP header");
  check_ignored("raw_ethernet_bw", "--tcp", "-k and -K");
}

TEST_CASE("so does a value that asks for nothing, and a flag that the port has no use for") {
  check_ignored("ib_write_bw", "-l 0", "the value 0");
  check_ignored("ib_write_bw", "-m 100", "no MTU");
  check_ignored("ib_write_bw", "--log_dci_streams=0", "over RC");
  for (const std::string flag : {"--inline_recv=0", "--aes_block_size=512"}) {
    check_ignored("ib_send_bw", flag, flag.substr(0, flag.find('=')), 77);
  }
  check_refused("ib_send_bw --inline_recv=16", "--inline_recv is not in verbench", "perftest", 77);
  check_ignored("ib_write_bw", "--dlid 1", "on Ethernet", 77, soft("--profile mlx5-roce"));
  check_ignored("ib_send_lat", "-S 1", "on iWARP", 77, soft("--profile cxgb4"));
}

TEST_CASE("a check that would not be made is still refused") {
  check_refused("ib_write_bw --limit_lat 5", "--limit_lat", "latency tests");
  check_refused("raw_ethernet_bw --data_validation", "--data_validation", "ib_*");
  check_refused("ib_write_bw -w fast", "-w 'fast'", "2.5");
}

TEST_CASE("a timed run lists no samples, on either side") {
  const both_sides done = run_and_verify({"ib_send_lat -D 1 -H", "-U"});
  for (const side& end : {done.client, done.server}) {
    REQUIRE(no_effect_notices(end).size() == 1);
    CHECK(end.err == has("in a timed run"));
    CHECK_FALSE(contains(end.out, "#, usec"));
  }
}

TEST_CASE("text after a limit's number is left out, with a notice, and the limit holds") {
  const auto with = [](const std::string& flags) {
    return run(soft() + ours("ib_write_bw --loopback -n 10 " + flags));
  };
  const finished met = with("-w 0.001M");
  CHECK(met.exit_code == 0);
  CHECK(met.err == has("-w '0.001M' is read as 0.001"));
  const finished missed = with("-y 100000M");
  CHECK(missed.exit_code == 3);
  CHECK(missed.err == has("--limit_msgrate 100000"));
  check_refused("ib_write_bw --strict -w 100M", "-w '100M'", "2.5");
}

TEST_CASE("a server ignores them too, and those that its client's test leaves without effect") {
  const std::string flags = " -Q 8 -w 5 --report-both -f 1";
  const both_sides alike = run_and_verify({"ib_send_lat -n 10" + flags, flags});
  CHECK(no_effect_notices(alike.client).size() == 4);
  CHECK(no_effect_notices(alike.server) == no_effect_notices(alike.client));

  CHECK(run_and_verify({"ib_send_bw -n 10 -c UD", "-u 10"}).server.err ==
        has("-u (--qp-timeout) has no effect over UD"));
  CHECK(run_pair({"ib_send_bw -n 10 -c UD", "-u 10 --strict"}).server.exit_code == 2);
  // A strict server would refuse them, so this shows that the client sent none.
  run_and_verify({"ib_send_lat -n 10" + flags, "--strict"});
}

TEST_CASE("a stock peer runs with the same line") {
  check_interop({"ib_write_bw -n 20 --tclass=106 -f 1", "ib_send_lat -n 20 -Q 8 --reversed",
                 "ib_write_lat -n 20 --reversed", "ib_read_lat -n 20 --reversed",
                 "ib_write_lat -n 20 --rate_limit=10"});
  check_interop({"ib_write_bw -n 20 -R -x 1"}, {soft("--profile mlx5-roce")});
}

TEST_CASE("rdma_cm decides the GID whatever -x says") {
  const command roce = soft("--profile mlx5-roce");
  const json usual = run_and_verify({"ib_send_lat -n 10 -R", "", roce}).client.report["local"];
  // Link-local, empty, the other RoCE version, IPv6, and beyond the table.
  for (const std::string index : {" -x 0", " -x 2", " -x 4", " -x 7", " -x 60"}) {
    const both_sides done = run_and_verify({"ib_send_lat -n 10 -R" + index, "-R" + index, roce});
    for (const side& end : {done.client, done.server}) {
      CHECK(end.err == has(index + " gives way to rdma_cm"));
      CHECK(end.report["local"]["gid_index"] == usual["gid_index"]);
    }
    CHECK(loopback("ib_send_lat -n 10 -R" + index, roce).err == has("gives way to rdma_cm"));
  }
  run_and_verify({"ib_send_lat -n 10 -R", "-x 0", roce});
  CHECK(loopback("ib_send_lat -n 10 -R -i 2", soft("--profile dual-roce")).err ==
        has("-i (--ib-port) has no effect with -R"));
  CHECK(loopback("ib_send_lat -n 10 -R -x 3").err == has("-x 3 gives way to rdma_cm"));
}

TEST_CASE("an IPv6 group takes an IPv6 GID, also where control runs over IPv4") {
  CHECK(run_and_verify({"ib_send_lat -n 10 -M ff01::77", "", soft("--profile mlx5-roce")})
            .client.report["local"]["gid_index"] == 7);
}

TEST_CASE("a suite file is strict, as it is read and as it runs") {
  const scratch_folder folder;
  const auto suite_with = [&](const std::string& options, const std::string& profile) {
    std::ofstream(folder / "s.toml")
        << "[[test]]\nprogram = \"ib_send_lat\"\noptions = {iters = 10, " << options << "}\n";
    return run(soft("--profile " + profile) +
               ours("verbench suite --loopback " + folder / "s.toml"));
  };
  const finished read = suite_with("cq-mod = 8", "default");
  CHECK(read.exit_code == 2);
  CHECK(read.err == has("-Q above 1 applies only to bandwidth tests"));
  CHECK(suite_with("sl = 1", "cxgb4").out == has("SKIP"));
}

TEST_CASE("-p is harmless with --loopback, and a notice is given once across a restart") {
  const finished done = run(ours("ib_send_lat -d soft0 --loopback -n 10 -p 18515"));
  CHECK(done.exit_code == 0);
  CHECK(no_effect_notices(done).size() == 1);
  CHECK(loopback("ib_send_lat -n 10 -p 1 --strict").err == has("-p (--port) has no effect"));
  CHECK(run(soft() + ours("verbench suite quick --loopback -p 5 --list")).exit_code == 0);
}

TEST_CASE("long flags take - and _ alike, whole or shortened") {
  const side done = loopback(
      "ib_send_bw -s 8 --tx_depth 24 --post-list=6 --cq_m 3 --inline-s=32 --use_srq "
      "--report-gbits");
  CHECK(done.option("tx_depth") == 24);
  CHECK(done.option("post_list") == 6);
  CHECK(done.option("signal_interval") == 3);
  CHECK(done.option("inline_bytes") == 32);
  CHECK(done.out == has("Gb/sec"));
  CHECK(loopback("ib_send_lat -n 5 --report_histogrm").out == has("#, usec"));
  CHECK(run(soft() + ours("verbench info --ib_dev soft0 --expect_rate=1")).exit_code == 0);
  check_refused("verbench serve --open --max_qps 0", "--max-qps 0", "1 to 16384");
  check_refused("ib_send_bw --tx_depth", "-t needs a value", "-t N");
  check_refused("ib_send_bw --use_srq=1", "--use-srq takes no value", "alone");
  check_refused("ib_send_bw --ib_", "--ib_ is ambiguous", "--ib-dev or --ib-port");
}

TEST_CASE("a prefix that is unique only as it is spelled keeps its meaning") {
  CHECK(loopback("ib_write_bw -n 5 --report_").out == has("Gb/sec"));
  check_refused("ib_write_bw --use-n", "--use-null-mr is not", "perftest", 77);
  check_refused("verbench compare --f", "--figure needs a value", "NAME");
}

TEST_CASE("an unknown flag or command gets the nearest") {
  check_refused("ib_send_bw --report_gbit_s", "unknown flag", "the nearest is --report_gbits");
  check_refused("ib_send_bw --tx-dept-h=4", "--tx-dept-h;", "the nearest is --tx-depth");
  check_refused("ib_send_bw --iterations 5", "unknown flag", "the nearest is --iters");
  check_refused("verbench info -D soft0", "unknown flag -D", "the nearest is -d");
  check_refused("verbench compare --tolerence 5", "unknown flag", "the nearest is --tolerance");
  check_refused("verbench compair", "unknown command", "the nearest is compare");
}

TEST_SUITE_END();
