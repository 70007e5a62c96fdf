// Runs on node1 of tests/lab/two-hosts: what one kernel cannot show.

#include "lab/two_hosts.hpp"

#include <cstdint>
#include <list>
#include <thread>

#include "programs/foreign.hpp"
#include "programs/interop.hpp"
#include "programs/pair.hpp"
#include "suite/lasting.hpp"

using namespace programs;
using namespace two_hosts;

namespace {

/// The product's 10 s, or 15 s against stock perftest, and time for emulation on a busy machine.
constexpr std::chrono::seconds time_to_notice = 45s;

plan to_server_on_node2(const std::string& line, const std::string& host = "node2") {
  return {line, "", {}, to_node2, host};
}

/// The built-in suite, with one size and few messages, because emulation is slow.
std::string small_perftest_suite() {
  std::string text = run(ours("verbench suite perftest --print")).out;
  const std::string full = R"(all = true, taper = "256M")";
  REQUIRE(text == has(full));
  for (std::size_t at = 0; (at = text.find(full)) != std::string::npos;)
    text.replace(at, full.size(), "iters = 5");
  return text;
}

/// Raw Ethernet and XRC are skipped, because neither device has them.
void check_perftest_suite(const std::string& device, bool has_atomics) {
  const serve_on_node2 far;
  const suite_on_disk suite(small_perftest_suite());
  const std::string result = suite.folder / "result.json";
  const command only = thorough() ? command{} : command{"--only", "* RC"};
  const finished done =
      process(suite.line("-d " + device + " --json " + result + far.flags()) + only).wait(25min);
  INFO(done.out, done.err);
  CHECK(done.exit_code == 0);
  const json report = read_json(result);
  CHECK(report.at("local").at("host") == "node1");
  CHECK(report.at("peer").at("host") == "node2");
  CHECK(report.at("peer").at("device") == device);
  int passed = 0;
  for (const json& row : report.at("rows")) passed += row.at("result") == "PASS" ? 1 : 0;
  CHECK(passed == (has_atomics ? 8 : 6));
}

/// A run that a fault ends, and a part of what each side must then say.
struct doomed_run {
  plan what;
  std::string client_says;
  std::string server_says;
};

void check_gave_up(const side& end, const std::string& says) {
  INFO(end.out, end.err);
  CHECK(end.exit_code == 1);
  CHECK(end.err == has(says));
  CHECK(table_rows(end.out).empty());
  CHECK(end.report.at("status") == "failed");
  CHECK(end.rows().empty());
}

void await_traffic(const process& end) {
  REQUIRE(eventually([&] { return contains(end.out(), "#bytes"); }, 2min));
}

/// Starts all the runs, and then makes the fault.
void check_cable_fault(const std::string& fault, const std::vector<doomed_run>& runs) {
  std::list<running_pair> pairs;
  for (const doomed_run& each : runs) pairs.emplace_back(each.what);
  for (running_pair& pair : pairs) pair.start_client();
  for (const running_pair& pair : pairs) await_traffic(pair.client.value());
  std::this_thread::sleep_for(2s);
  const lab_change broken("lab " + fault, "lab plug " + words(fault).at(1));
  const auto limit = std::chrono::steady_clock::now() + time_to_notice;
  auto pair = pairs.begin();
  for (const doomed_run& each : runs) {
    INFO(each.what.client, " ", each.what.host);
    const both_sides done = pair++->finish(time_to_notice);
    check_gave_up(done.client, each.client_says);
    check_gave_up(done.server, each.server_says);
  }
  CHECK(std::chrono::steady_clock::now() < limit);
}

/// One of our programs on node1, whose peer on node2 is about to lose its power.
class survivor {
 public:
  enum class kind : std::uint8_t { client, server, client_of_stock, server_of_stock };

  /// Starts the server. `host` is its address.
  survivor(kind role, const std::string& line, const std::string& host, std::string says)
      : line_(line + " -D 300 -p " + free_port()),
        says_(std::move(says)),
        serves_(role == kind::server || role == kind::server_of_stock) {
    const bool peer_is_ours = role == kind::client || role == kind::server;
    const command own = ours(line_ + " --json " + (folder_ / "own.json"));
    const command peer = to_node2 + (peer_is_ours ? ours(line_) : stock(line_ + " -F"));
    client_line_ = (serves_ ? peer : own) + command{host};
    server_.emplace(serves_ ? own : peer);
    if (serves_) own_side().await_output("Waiting");  // A stock client does not retry.
  }

  void start_client() { client_.emplace(client_line_); }
  process& own_side() { return (serves_ ? server_ : client_).value(); }

  void check_ended() {
    INFO(line_);
    const finished done = own_side().wait(time_to_notice);
    check_gave_up({done, read_json(folder_ / "own.json")}, says_);
  }

 private:
  std::string line_;
  std::string says_;
  bool serves_;
  scratch_folder folder_;
  command client_line_;
  std::optional<process> server_;
  std::optional<process> client_;
};

}  // namespace

TEST_SUITE_BEGIN("two_hosts");

TEST_CASE_FIXTURE(both_hosts,
                  "two hosts: the suite perftest against verbench serve, on Soft-RoCE") {
  check_perftest_suite("rxe0", true);
}

TEST_CASE_FIXTURE(both_hosts, "two hosts: the suite perftest against verbench serve, on SoftiWARP" *
                                  doctest::skip(!thorough())) {
  check_perftest_suite("siw0", false);
}

// Without the client's second message, about one in ten of these found the server deaf.
TEST_CASE_FIXTURE(both_hosts, "two hosts: a SoftiWARP server hears every rdma_cm client" *
                                  doctest::skip(!thorough())) {
  const serve_on_node2 far;
  for (int i = 0; i < 40; ++i) {
    const finished done = run(ours("ib_write_lat -R -n 5" + far.flags(node2_by_iwarp)));
    INFO(done.err);
    CHECK(done.exit_code == 0);
  }
}

TEST_CASE_FIXTURE(both_hosts, "two hosts: the matrix, and IPv6" * doctest::skip(!thorough())) {
  for (const bool rdma_cm : {false, true}) {
    for (const std::string& line : matrix_lines(rdma_cm)) {
      if (!contains(line, "XRC"))
        run_and_verify(to_server_on_node2(line + " -n 10", rdma_cm ? node2_by_roce : "node2"));
    }
  }
  CHECK(run_and_verify(to_server_on_node2("ib_send_lat -R -n 10", "2001:db8::2"))
            .server.report["local"]["gid"] == "2001:db8::2");
}

TEST_CASE_FIXTURE(both_hosts,
                  "two hosts: both directions share a window, whatever the clocks say") {
  plan skewed = to_server_on_node2("ib_write_bw -b -s 64 -n 20 --rate_limit 20 --rate_units p");
  skewed.server_prefix = to_node2 + words("unshare --time --monotonic 1000000");
  const json rate = run_and_verify(skewed).client.rows().at(0).at("bandwidth");
  // Each direction is held to 20 messages a second.
  CHECK(rate.at("bytes_per_s") < 64 * 40 * 1.2);
  CHECK(rate.at("bytes_per_s") > 64 * 40 * 0.2);
}

TEST_CASE_FIXTURE(both_hosts, "two hosts: stock perftest, both ways") {
  std::vector<std::string> lines{"ib_write_bw -s 64 -n 20 -d rxe0"};
  if (thorough()) {
    for (const std::string& program : all_programs) {
      const std::string line = program + (contains(program, "atomic") ? "" : " -s 64");
      lines.insert(lines.end(), {line + " -n 20 -d rxe0", line + " -n 20 -d rxe0 -R"});
    }
    // Long enough for the empty writes with which a passive side checks on its peer.
    lines.emplace_back("ib_write_bw -s 64 -D 12 -d rxe0 -R");
  }
  check_interop(lines, {{}, node2_by_roce, 2, "", to_node2});
}

TEST_CASE_FIXTURE(both_hosts, "two hosts: unlike MTUs give the lower one") {
  std::vector<std::string> lines{"ib_write_bw -s 5000"};
  if (thorough())
    lines.insert(lines.end(), {"ib_read_bw -s 5000 -R", "ib_send_bw -c UD", "ib_send_bw -c UD -R"});
  for (const std::string on : {"ssh node2 ", ""}) {
    if (on.empty() && !thorough()) continue;
    const lab_change lower(on + "ip link set eth0 mtu 1500", on + "ip link set eth0 mtu 4200");
    for (const std::string& line : lines) {
      const both_sides done = run_and_verify(to_server_on_node2(line + " -n 10", node2_by_roce));
      CHECK(done.client.option("mtu_bytes") == 1024);
      CHECK(done.server.option("mtu_bytes") == 1024);
    }
  }
}

TEST_CASE_FIXTURE(both_hosts, "two hosts: a cable that is pulled from the server") {
  const std::string down = "rxe0 port 1 went down";
  check_cable_fault(
      "pull eth0 node2",
      {{to_server_on_node2("ib_write_bw -s 64 -t 2 -D 300"), "the server stopped: " + down, down},
       {to_server_on_node2("ib_read_lat -D 300 -R", node2_by_roce), "for 10 s", down}});
}

TEST_CASE_FIXTURE(both_hosts,
                  "two hosts: a cable that is pulled from both" * doctest::skip(!thorough())) {
  const std::string down = "rxe0 port 1 went down";
  check_cable_fault(
      "pull eth0",
      {{to_server_on_node2("ib_write_lat -D 300"), down, down},
       {to_server_on_node2("ib_send_bw -c UD -s 64 -t 2 -D 300"), down, down},
       {to_server_on_node2("ib_write_bw -s 64 -t 2 -D 300", node2_by_roce), down, down}});
}

TEST_CASE_FIXTURE(both_hosts,
                  "two hosts: SoftiWARP raises no event, and its port is named all the same" *
                      doctest::skip(!thorough())) {
  const std::string down = "siw0 port 1 went down";
  check_cable_fault("pull eth1",
                    {{to_server_on_node2("ib_write_bw -d siw0 -s 64 -t 2 -D 300"), down, down},
                     {to_server_on_node2("ib_send_lat -D 300 -R", node2_by_iwarp), down, down}});
}

TEST_CASE_FIXTURE(both_hosts, "two hosts: a link that loses every frame, and keeps its carrier" *
                                  doctest::skip(!thorough())) {
  const std::string link = "look for a link that went down";
  check_cable_fault("drop eth0",
                    {{to_server_on_node2("ib_write_bw -s 64 -t 2 -D 300"), link, link},
                     {to_server_on_node2("ib_send_lat -c UD -D 300"), link, link},
                     {to_server_on_node2("ib_read_bw -s 64 -t 2 -D 300", node2_by_roce), "for 10 s",
                      "for 10 s"}});
  const std::string lost = "the client's writes stopped arriving";
  check_cable_fault("drop eth0",
                    {{to_server_on_node2("ib_write_bw -c UC -s 64 -t 2 -D 20"), lost, lost}});
}

TEST_CASE_FIXTURE(both_hosts,
                  "two hosts: a suite outlives its server's power, and works once it is back" *
                      doctest::skip(!thorough())) {
  const suite_on_disk suite(R"(
[[test]]
program = ["ib_write_bw", "ib_send_lat"]
options = { size = 64, duration = 8 }
)");
  {
    const lasting_server far("--open", to_node2);
    process running(suite.line("node2 -p " + far.port()));
    running.await_output("Result");
    must_run("lab power-off");
    const finished done = running.wait(2 * time_to_notice);
    INFO(done.out, done.err);
    CHECK(done.exit_code == 1);
    CHECK_FALSE(contains(done.out, "PASS"));
    CHECK(done.out + done.err == has("no server answered"));
  }
  must_run("lab power-on");
  const serve_on_node2 far;
  CHECK(suite.run(far.flags(), {}).exit_code == 0);
}

TEST_SUITE_END();

TEST_CASE_FIXTURE(both_hosts, "two hosts: clients and servers report a host that loses power" *
                                  doctest::test_suite("power_loss")) {
  using enum survivor::kind;
  std::list<survivor> runs;
  runs.emplace_back(client, "ib_write_lat", "node2", "for 10 s");
  runs.emplace_back(server_of_stock, "ib_write_bw -s 64 -t 2 -d rxe0 -R", "192.0.2.1",
                    "the perftest client went away: its NIC has stopped acknowledging");
  if (thorough()) {
    runs.emplace_back(server, "ib_read_bw -s 64 -t 2 -R", "198.51.100.1", "for 10 s");
    runs.emplace_back(server_of_stock, "ib_write_bw -s 64 -t 2 -d rxe0", "node1",
                      "the perftest client went away: Connection timed out");
    runs.emplace_back(client_of_stock, "ib_write_bw -s 64 -t 2 -d rxe0", "node2",
                      "no progress for 10 s");
  }
  const lasting_server lasting("--open", {}, "node1");
  // Together, because a program starts slowly beside others that already spin.
  const process served(to_node2 + lasting.client("ib_write_bw -s 64 -t 2 -D 300"));
  for (survivor& each : runs) each.start_client();
  await_traffic(served);
  for (survivor& each : runs) await_traffic(each.own_side());

  must_run("lab power-off");
  const auto limit = std::chrono::steady_clock::now() + time_to_notice;
  for (survivor& each : runs) each.check_ended();
  CHECK(eventually(
      [&] { return contains(lasting.running.err(), "the client has been silent for 10 s"); },
      time_to_notice));
  CHECK(std::chrono::steady_clock::now() < limit);
  CHECK(run(lasting.client("ib_write_lat -n 5")).exit_code == 0);
}
