// Talking to stock perftest on the embedded device, as its client and as its server.

#include <csignal>

#include <fmt/format.h>

#include <verbench/exchange/tcp.hpp>

#include "foreign.hpp"
#include "interop.hpp"

using namespace programs;

namespace {

/// Every program whose name holds one of `parts`, with these flags.
std::vector<std::string> lines_with(const std::string& flags, const std::string& parts = "ib_") {
  std::vector<std::string> found;
  for (const std::string& program : all_programs) {
    const auto named = [&](const std::string& part) { return contains(program, part); };
    if (std::ranges::any_of(words(parts), named))
      found.push_back(fmt::format("{} {}", program, flags));
  }
  return found;
}

/// A stock peer of a release that Debian does not have, as far as its preamble goes.
class scripted_client {
 public:
  scripted_client(const running_pair& pair, std::string version)
      : link_(verbench::exchange::tcp::connect(
            "127.0.0.1", static_cast<std::uint16_t>(std::stoi(pair.port())))) {
    version.resize(16);
    CHECK(trade(version).starts_with(std::string("6.06\0", 5)));
    if (version < "5.7") return;
    trade(std::string("\0\0\x10\0", 4));
    trade(std::string("\0\0\0\x40", 4));
    trade(std::string("5\0", 2));
  }

  std::string trade(const std::string& mine) {
    link_.send(std::as_bytes(std::span(mine)), verbench::detail::after(5s));
    std::string theirs(512, '\0');
    theirs.resize(
        link_.receive(std::as_writable_bytes(std::span(theirs)), verbench::detail::after(5s)));
    return theirs;
  }

 private:
  verbench::exchange::tcp link_;
};

/// 6.28's record for ib_write_bw with its defaults, field by field.
std::string default_write_bw_record(std::size_t bytes) {
  std::string record(bytes, '\0');
  record[11] = 2;     // write
  record[15] = 1;     // bandwidth
  record[27] = 1;     // not --report_gbits
  record[37] = 1;     // 65536 bytes
  record[46] = 0x13;  // 5000 iterations
  record[47] = static_cast<char>(0x88);
  record[55] = 1;  // one queue pair
  record[59] = 5;  // the duration where none is given
  return record;
}

const std::string short_key =
    std::string("0001:0001:000011:000001:00000001:0000000000001000:00000000") + '\0';

}  // namespace

TEST_SUITE_BEGIN("stock");

TEST_CASE("all eight tests, both ways: by hand, over XRC, with -R and with -z") {
  for (const char* flags : {"-n 50", "-n 50 -c XRC", "-n 50 -R", "-n 50 -z"})
    check_interop(lines_with(flags));
}

TEST_CASE("UC and UD") {
  check_interop(lines_with("-n 50 -c UC", "send write"));
  check_interop({"ib_send_lat -n 50 -c UD", "ib_send_bw -n 50 -c UD", "ib_send_lat -n 50 -c UD -R",
                 "ib_send_bw -n 50 -c UD -R -b -q 2"});
}

TEST_CASE("-q and -b") {
  check_interop(lines_with("-n 50 -q 3", "_bw"));
  check_interop(lines_with("-n 50 -b", "_bw"));
  check_interop({"ib_send_bw -n 50 -b -q 2 -c XRC", "ib_read_bw -n 50 -b -q 2 -R"});
}

TEST_CASE("-D") {
  std::vector<std::string> lines = lines_with("-D 1");
  lines.insert(lines.end(), {"ib_send_bw -D 1 -b", "ib_write_bw -D 1 -b"});
  check_interop(lines);
}

TEST_CASE("-a") {
  // Stock perftest refuses -a for atomics, and spins for 5 to 10 s in any other sweep.
  std::vector<std::string> lines = lines_with("-a -n 5", thorough() ? "send write read" : "write");
  lines.insert(lines.end(),
               {"ib_send_bw -a -n 5 -b -c UD -m 256", "ib_send_lat -a -n 5 -c UD -m 256"});
  if (thorough()) lines.emplace_back("ib_read_bw -a -n 5 -b");
  check_interop(lines);
}

TEST_CASE("other flags that both sides must share") {
  check_interop(
      {"ib_send_bw -n 50 --reversed", "ib_read_bw -n 50 --reversed --report_gbits",
       "ib_read_bw -O -D 1 --report-per-port", "ib_send_bw -n 50 -e --use-srq -q 2 --mr_per_qp",
       "ib_read_bw -n 50 --mr_per_qp -q 2 -x 0 -m 1024 -o 2", "ib_send_lat -n 50 --latency_gap 100",
       "ib_read_bw -n 50 -R -m 1024", "ib_send_bw -n 5 -s 8"});
}

TEST_CASE("RoCE with its GIDs and groups, and iWARP with its credits") {
  const venue roce{soft("--profile mlx5-roce")};
  check_interop({"ib_write_lat -n 50", "ib_read_bw -n 50 -R"}, roce);
  check_interop({"ib_send_bw -n 50 -g -x 1", "ib_send_lat -n 50 -g -x 1"},
                {.prefix = roce.prefix, .at_once = 1});
  check_interop({"ib_send_bw -R -s 64 -r 30", "ib_send_bw -R -s 64 -b -q 8", "ib_send_lat -R -n 50",
                 "ib_read_bw -R -n 50"},
                {soft("--profile cxgb4")});
}

TEST_CASE("with -R, reads go no deeper than a stock server takes") {
  const std::string port = free_port();
  process server(soft("--profile mlx5-roce") + stock("ib_read_bw -F -R -o 2 -p " + port));
  const finished client = run(soft("--profile bnxt") + ours("ib_read_bw -R 127.0.0.1 -p " + port));
  CHECK(client.exit_code == 0);
  CHECK(client.out == has("Outstand reads  : 2"));
  CHECK(server.wait().exit_code == 0);
}

TEST_CASE("the death of a stock peer is noticed, whether we send, answer or sleep") {
  for (const std::string line :
       {"ib_write_bw -D 30", "ib_write_lat -D 30", "ib_send_bw -D 30 -R"}) {
    for (const bool ours_serves : {false, true}) {
      INFO(line, ours_serves);
      const std::string port = free_port();
      const auto launch = [&](bool own, const std::string& host) {
        return soft() + (own ? ours : stock)(fmt::format("{} -F -p {}{}", line, port, host));
      };
      process server(launch(ours_serves, ""));
      REQUIRE(eventually([&] {
        return is_listening(port) && (!ours_serves || contains(server.out(), "Waiting"));
      }));
      process client(launch(!ours_serves, " 127.0.0.1"));
      process& own = ours_serves ? server : client;
      own.await_output("#bytes");
      (ours_serves ? client : server).signal(SIGKILL);
      const finished ended = own.wait(3s);
      CHECK(ended.exit_code == 1);
      CHECK(ended.err ==
            has(ours_serves ? "the perftest client went away" : "the perftest server went away"));
    }
  }
}

TEST_CASE("a failed request and lines that disagree are explained") {
  const auto against_stock = [](const std::string& theirs, const std::string& own,
                                const std::string& device = "") {
    const std::string port = free_port();
    const process server(soft() + stock(theirs + " -F -p " + port));
    return run(soft(device) + ours(own + " --timeout 1 127.0.0.1 -p " + port)).err;
  };
  const std::string failed = against_stock("ib_read_bw", "ib_read_bw", "--fault error-after=5");
  CHECK(failed == has("completion status"));
  CHECK(failed == has("server: perftest 6.06, LID 1"));
  CHECK(against_stock("ib_send_lat -n 10", "ib_send_lat -n 20") ==
        has("check that both command lines agree"));
  CHECK(against_stock("ib_read_lat", "ib_read_lat --data_validation") ==
        has("needs verbench on both sides"));
  CHECK(against_stock("ib_read_lat", "ib_read_lat --nic_timestamps") ==
        has("--nic_timestamps needs verbench on both sides"));

  // The gap is longer than any turn, even of two ends that share a core.
  CHECK(against_stock("ib_send_lat -n 7", "ib_send_lat -n 7 --latency_gap 200000") ==
        has("give it to both"));
  CHECK(against_stock("ib_read_bw -s 8", "ib_read_bw -s 1M") == has("above all in -s"));

  running_pair pair({"ib_read_lat"});
  run(soft() + stock("ib_read_lat -F -x 0 127.0.0.1 -p " + pair.port()));
  CHECK(pair.server.wait().err == has("give -x to both sides"));
}

TEST_CASE("stock's --run_infinitely ends by a kill, and ours ends with it") {
  for (const std::string line :
       {"ib_send_bw --run_infinitely -D 1", "ib_read_bw --run_infinitely -D 1 -b"}) {
    const std::string program = words(line).front();
    running_pair pair({program, line.substr(program.size())});
    const process client(soft() + stock(line + " -F 127.0.0.1 -p " + pair.port()));
    REQUIRE(eventually([&] { return !table_rows(pair.server.out()).empty(); }));
    client.signal(SIGKILL);
    const finished ended = pair.server.wait();
    CHECK(ended.exit_code == 0);
    CHECK(ended.err == has("the perftest client went away"));
  }
  running_pair early({"ib_send_bw", "--run_infinitely"});
  run(soft("--fault error-after=9") +
      stock("ib_send_bw -F --run_infinitely 127.0.0.1 -p " + early.port()));
  CHECK(early.server.wait().exit_code == 1);
}

TEST_CASE("--dont_xchg_versions speaks perftest's protocol between two of ours, immediates too") {
  for (const std::string flags : {"-c XRC", "--write_with_imm -a -R"}) {
    for (const std::string program : {"ib_write_bw ", "ib_write_lat "}) {
      const bool iwarp = program == "ib_write_bw " && contains(flags, "-R");
      const std::string both = "-n 5 --dont_xchg_versions " + flags;
      const both_sides done =
          run_pair({program + both, both, soft(iwarp ? "--profile irdma" : "")});
      CHECK(done.client.exit_code == 0);
      CHECK(done.server.report["peer_perftest"] == "unknown");
      CHECK(table_rows(done.server.out).back().at(1) == "5");
    }
  }
}

TEST_CASE("6.28 gets its record in the length that it sent, 6.29 none, and 5.60 a refusal") {
  for (const std::size_t bytes : {312U, 320U}) {
    const running_pair pair({"ib_write_bw"});
    scripted_client client(pair, "6.28");
    const std::string record = default_write_bw_record(bytes);
    const std::string answer = client.trade(record);
    REQUIRE(answer.size() == bytes);
    CHECK(answer.substr(0, 80) == record.substr(0, 80));
    CHECK(answer[224] == 16);  // max_qp_rd_atom
    CHECK(client.trade(short_key).size() == 59);
  }
  running_pair differing({"ib_write_bw", "-n 7"});
  scripted_client(differing, "6.28").trade(default_write_bw_record(320));
  CHECK(differing.server.wait().err == has("differs in -n: it has 5000, and this side has 7"));

  const running_pair newest({"ib_write_bw"});
  CHECK(scripted_client(newest, "6.29").trade(short_key).size() == 59);

  running_pair oldest({"ib_write_bw"});
  const scripted_client ancient(oldest, "5.60");
  CHECK(oldest.server.wait().err == has("use 5.70 or later"));
}

TEST_CASE("--no_enhanced_reorder is in 6.28's record, and is advised where no release negotiates") {
  const running_pair flagged({"ib_write_bw", "--no_ddp"});
  scripted_client client(flagged, "6.28");
  std::string record = default_write_bw_record(320);
  record[71] = 1;
  CHECK(client.trade(record).substr(0, 80) == record.substr(0, 80));
  CHECK(client.trade(short_key).size() == 59);

  const auto advised = [](const std::string& version, const std::string& flags = "") {
    running_pair pair({"ib_write_bw", flags});
    scripted_client(pair, version).trade(short_key);
    return contains(pair.server.wait().err, "give both sides --no_enhanced_reorder");
  };
  CHECK(advised("6.24"));
  CHECK(advised("6.29"));
  CHECK_FALSE(advised("6.23"));
  CHECK_FALSE(advised("6.24", "--no_enhanced_reorder"));
  CHECK_FALSE(advised("6.24", "--use_old_post_send"));
  CHECK_FALSE(advised("6.24", "-c UC"));
}

TEST_SUITE_END();
