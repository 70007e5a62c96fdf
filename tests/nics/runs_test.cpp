// The bandwidth programs on several NICs at once.

#include <unistd.h>

#include <csignal>
#include <set>

#include "nics/rails.hpp"
#include "suite/lasting.hpp"

namespace programs {
namespace {

side in_one_process(const std::string& line, const command& prefix) {
  const scratch_folder folder;
  const finished done = run(prefix + ours(line + " --loopback --json " + folder / "run.json"));
  return {done, read_json(folder / "run.json")};
}

void check_same_rails(const json& report, std::size_t count) {
  REQUIRE(report.at("nics").size() == count);
  for (const json& nic : report.at("nics"))
    CHECK(nic.at("local").at("device") == nic.at("peer").at("device"));
}

}  // namespace

TEST_CASE("-d all shows the sum on stdout, and each NIC on stderr and in the JSON, at both ends") {
  const both_sides ends =
      run_pair({"ib_write_bw -d all -D 1 --report_gbits", "--report_gbits", rails()});
  for (const side* end : {&ends.client, &ends.server}) {
    INFO(end->err);
    REQUIRE(end->exit_code == 0);
    check_same_rails(end->report, 8);
    for (const json& nic : end->report.at("nics"))
      CHECK((gbps_in(nic) > 0.5 && gbps_in(nic) < 1.1));
    CHECK((gbps_in(end->report) > 4 && gbps_in(end->report) < 8.8));
    const auto table = table_rows(end->out);
    REQUIRE(table.size() == 1);
    CHECK(std::stod(table[0].at(3)) == doctest::Approx(gbps_in(end->report)).epsilon(0.01));
    CHECK(end->err == has("at 65536 bytes, in Gb/sec: soft0 "));
    CHECK(nics_in(end->err) == "01234567");
    CHECK_FALSE(sounds_like_trouble(end->out + end->err));
  }
  CHECK(gbps_in(ends.client.report) == doctest::Approx(gbps_in(ends.server.report)));
}

TEST_CASE("a slow NIC lowers a counted sum, misses each limit by name, and shows in a comparison") {
  const scratch_folder folder;
  const std::string line = "ib_write_bw -d soft2,soft3,soft4 --report_gbits -n ";
  const side slow = in_one_process(line + "400 -w 0.4", rails("--fault nic-weak=3"));
  INFO(slow.err);
  CHECK(slow.exit_code == 3);
  CHECK(nics_in(cause_in(slow)) == "3");
  CHECK(slow.err == has("soft3 carries only"));
  CHECK(slow.err == has("did not finish together"));
  // Each sends as much, and the last takes as long as 0.25 Gb/s needs. Their rates add up to 2.25.
  CHECK((gbps_in(slow.report) > 0.4 && gbps_in(slow.report) < 0.8));
  CHECK(slow.report.at("nics").at(0).at("status") == "ok");
  CHECK(slow.report.at("nics").at(1).at("status") == "missed_limit");

  // The sums of these two are the same, so only the NICs' own figures can tell them apart.
  write_file(folder / "old.json",
             in_one_process(line + "100", rails("--fault nic-weak=2")).report.dump());
  write_file(folder / "new.json",
             in_one_process(line + "100", rails("--fault nic-weak=4")).report.dump());
  const std::string files = folder / "old.json" + ' ' + folder / "new.json";
  const finished compared = run(ours("verbench compare --tolerance 50 " + files));
  INFO(compared.out, compared.err);
  // A busy host makes the verdict unclear, but the row is listed all the same.
  CHECK(compared.out == has("ib_write_bw RC on soft4"));
  CHECK(run(ours("verbench report --markdown " + files)).out == has("ib_write_bw RC on soft3"));
}

TEST_CASE("limits on the message rate, the balance and counters name only the NIC that missed") {
  for (const auto& [flag, fault] : {std::pair{"--limit_msgrate 0.0008", "nic-weak=1"},
                                    {"--limit_balance 50", "nic-narrow=1"},
                                    {"--limit_counter rx_crc_errors_phy=0", "nic-errors=1"}}) {
    const side done = in_one_process(std::string("ib_write_bw -d soft0,soft1,soft2 -n 300 ") + flag,
                                     rails(std::string("--fault ") + fault));
    INFO(done.err);
    CHECK(done.exit_code == 3);
    CHECK(nics_in(cause_in(done)) == "1");
  }
}

TEST_CASE("--limit_balance auto passes a short row, and no NICs are compared under validation") {
  const auto with = [](const std::string& flags) {
    return in_one_process("ib_write_bw -d soft0,soft1 -n 20 " + flags, rails("--fault nic-weak=1"));
  };
  const side brief = with("--limit_balance auto");
  CHECK(brief.exit_code == 0);
  CHECK(brief.err == has("not compared, since no row lasted 0.25 s"));
  const side validated = with("--data_validation");
  CHECK(validated.exit_code == 0);
  CHECK_FALSE(contains(validated.err, "carries only"));
  const side refused = with("--data_validation --limit_balance 70");
  CHECK(refused.exit_code == 2);
  CHECK(refused.err == has("cannot compare NICs that pause for --data_validation"));
}

TEST_CASE("a NIC that is down or missing is named, at either end and on joined rails") {
  const auto cause = [](const std::string& at_client, const std::string& at_server) {
    const both_sides ends =
        run_pair({"ib_write_bw -d all -n 5", "", joined_rails(at_client), joined_rails(at_server)});
    CHECK(ends.client.exit_code == 1);
    CHECK(ends.server.exit_code == 1);
    CHECK(nics_in(cause_in(ends.client)) == "3");
    return ends.client.err;
  };
  CHECK(cause("--fault nic-down=3", "") == has("the client's soft3 port 1 is DOWN"));
  CHECK(cause("", "--fault nic-down=3") == has("the server's soft3 port 1, on the rail"));
  CHECK(cause("", "--fault nic-missing=3") == has("the server has no NIC on the rail"));
  CHECK(cause("--fault nic-missing=3", "") == has("the client has no NIC on the rail"));
  const side without = loopback("ib_write_bw -d ^soft3 -n 5", rails("--fault nic-down=3"));
  CHECK(nics_in(without.report.at("local").at("device")) == "0124567");
}

TEST_CASE("a slow NIC of the server keeps its partner on joined rails") {
  const both_sides ends = run_pair({"ib_read_bw -d soft2,soft3 -n 200", "-d all", joined_rails(),
                                    joined_rails("--fault nic-slow=3")});
  REQUIRE(ends.client.exit_code == 0);
  check_same_rails(ends.client.report, 2);
  CHECK(gbps_in(ends.client.report.at("nics").at(1)) < 0.55);
  CHECK(ends.client.err == has("soft3 (at its peer, soft3): the line rate is 200 Gb/s"));
}

TEST_CASE("a probe finds the partner on separate InfiniBand fabrics that are in another order") {
  const both_sides ends = run_pair({"ib_write_bw -d soft0,soft2 -n 5", "",
                                    soft("--profile rails-ba"), soft("--profile rails-ab")});
  INFO(ends.client.err);
  REQUIRE(ends.client.exit_code == 0);
  CHECK(ends.client.report.at("peer").at("device") == "soft2,soft1");
  CHECK(ends.client.err == has("soft0 cannot reach the server's soft1"));
}

TEST_CASE("storage NICs are run too, and held only to each other") {
  const side done =
      loopback("ib_write_bw -d all -D 1 --limit_balance 50", soft("--profile rails8-mixed"));
  check_same_rails(done.report, 10);
  CHECK(done.err == has("soft4, soft5: the line rate is 100 Gb/s, where other NICs have 400"));
}

TEST_CASE("the failure of one NIC ends the run at once, and names it") {
  running_pair both({"ib_write_bw -d all -D 100", "",
                     rails("--fault nic-corrupt=5 --fault error-after=600"), rails()});
  both.start_client();
  const both_sides ends = both.finish(50s);
  for (const side* end : {&ends.client, &ends.server}) {
    INFO(end->err);
    CHECK(end->exit_code == 1);
    CHECK(nics_in(cause_in(*end)) == "5");
  }
}

TEST_CASE("sweeps, rounds, both directions, threads and validation stay in step") {
  for (const auto& [flags, rows] : {std::pair{"ib_send_bw -a -n 5 --taper 64K -c UD", 12U},
                                    {"ib_read_bw -b -n 100 --repeat 2", 2U},
                                    {"ib_write_bw --reversed --threads 2 -n 100", 1U},
                                    {"ib_write_bw --data_validation -n 100", 1U},
                                    {"ib_atomic_bw -R -n 100", 1U}}) {
    const std::string line = flags;
    const both_sides ends = run_pair({line + " -d soft1,soft6", "-d soft6,soft1", rails()});
    INFO(line, ": ", ends.client.err, ends.server.err);
    REQUIRE(ends.client.exit_code == 0);
    REQUIRE(ends.server.exit_code == 0);
    check_same_rails(ends.client.report, 2);
    CHECK(ends.server.rows().size() == rows);
    REQUIRE(ends.client.rows().size() == rows);
    CHECK(gbps_in(ends.client.report, rows - 1) > 0);
    CHECK(gbps_in(ends.client.report, rows - 1) < (contains(line, " -b") ? 4.4 : 2.2));
  }
}

TEST_CASE("an endless run prints sums until it is interrupted" * doctest::skip(!thorough())) {
  running_pair both({"ib_write_bw -d soft0,soft1 --run_infinitely -D 1", "", rails()});
  both.start_client();
  REQUIRE(eventually([&] { return table_rows(both.client->out()).size() >= 2; }));
  both.client->signal(SIGINT);
  const both_sides ends = both.finish();
  for (const side* end : {&ends.client, &ends.server}) {
    INFO(end->err);
    CHECK(end->exit_code == 0);
    CHECK((gbps_in(end->report) > 1.1 && gbps_in(end->report) < 2.2));
  }
}

TEST_CASE("each NIC gets its nearest GPU at both ends") {
  const both_sides ends = run_pair(
      {"ib_write_bw -d all -n 5 --use_cuda=auto --peer_memory cuda:auto", "", rails("--gpus 8")});
  INFO(ends.client.err);
  REQUIRE(ends.client.exit_code == 0);
  for (int rail = 0; const json& nic : ends.client.report.at("nics")) {
    CHECK(nic.at("local").at("memory").at("gpu") == rail);
    CHECK(nic.at("peer").at("memory").at("gpu") == rail++);
  }
}

TEST_CASE("threads of different NICs get different cores" *
          doctest::skip(::sysconf(_SC_NPROCESSORS_ONLN) < 2)) {
  const both_sides ends =
      run_pair({"ib_write_bw -d soft0,soft1 -n 5 --threads 1 --disable_numa", "", rails()});
  std::set<json> cores;
  for (const json& nic : ends.client.report.at("nics"))
    cores.insert(nic.at("options").at("thread_cores"));
  CHECK(cores.size() == 2);
}

TEST_CASE("--peer_device pairs NICs by hand, within what the server allows") {
  const both_sides ends =
      run_pair({"ib_write_bw -d soft0,soft1 --peer_device soft5,soft4 -n 5", "", joined_rails()});
  CHECK(ends.client.report.at("peer").at("device") == "soft5,soft4");
  const both_sides refused = run_pair({"ib_write_bw --peer_device soft5", "-d soft0", rails()});
  CHECK(refused.client.exit_code == 2);
  CHECK(refused.client.err == has("--peer_device soft5 is not among the ports"));
}

TEST_CASE("what cannot run on several NICs is refused by name") {
  const auto refuses = [](const std::string& line, const std::string& names, int exit_code = 2) {
    check_refused(line + " --loopback", names, "", exit_code, rails());
  };
  refuses("ib_write_lat -d all", "a latency test cannot run on several NICs");
  refuses("ib_write_bw -d all -O", "-O cannot run on several NICs");
  refuses("ib_send_bw -d all -g", "-g cannot run on several NICs");
  refuses("ib_write_bw -d all --mmap file", "--mmap cannot run on several NICs");
  refuses("ib_write_bw -d soft0,soft0", "has 'soft0' twice");
  refuses("ib_write_bw -d soft0,soft1 --peer_device soft0", "one NIC for each of the 2");
  refuses("ib_write_bw -d soft0,mlx5_9", "no RDMA device is named 'mlx5_9'", 1);
  const finished tuned = run(rails() + ours("verbench tune -d all --goal rate --loopback"));
  CHECK(tuned.exit_code == 2);
  CHECK(tuned.err == has("several NICs"));
}

}  // namespace programs
