// Every fault of the embedded device ends both sides with the right message.

#include <unistd.h>

#include "pair.hpp"

using namespace programs;

namespace {

/// Only the client's device has the fault.
plan faulty(const std::string& line, const std::string& fault,
            const std::string& profile = "default") {
  return {line, "", soft("--profile " + profile + " --fault " + fault),
          soft("--profile " + profile)};
}

both_sides check_both_say(const plan& what, std::initializer_list<const char*> parts) {
  INFO(what.client);
  both_sides done = running_pair(what).finish(20s);
  for (const side& end : {done.client, done.server}) {
    CHECK(end.exit_code == 1);
    CHECK(end.report["status"] == "failed");
    for (const char* part : parts) CHECK(end.err == has(part));
  }
  return done;
}

}  // namespace

TEST_SUITE_BEGIN("faults");

TEST_CASE("only VERBENCH_SKIP_DATA_CHECK=1 turns the check of the data off, and says so") {
  const auto run_with = [](const std::string& value) {
    return run(command{"env", "VERBENCH_SKIP_DATA_CHECK=" + value} +
               soft("--fault drop-writes-after=10") +
               ours("ib_write_bw --loopback -n 200 -s 4096"));
  };
  for (const std::string value : {"", "0"}) CHECK(run_with(value).exit_code == 1);
  const finished unchecked = run_with("1");
  CHECK(unchecked.exit_code == 0);
  CHECK(unchecked.err == has("nothing checks that the data arrived"));
}

TEST_CASE("a completion error is named in every test") {
  for (const std::string& line : matrix_lines(false)) {
    check_both_say(faulty(line, "error-after=700"),
                   {"a request did not complete", "status 21, general error"});
  }
}

TEST_CASE("ibv_start_poll and ibv_poll_cq report a completion error alike") {
  const auto message = [](const std::string& line) {
    const side client = check_both_say(faulty(line, "error-after=700"), {"status 21"}).client;
    const std::string cause = client.report["error"]["cause"];
    return cause.substr(0, cause.find('['));  // The QP numbers that follow differ between runs.
  };
  CHECK(message("ib_read_lat") == message("ib_read_lat --keep_locks"));
}

TEST_CASE("status 12 on the first request is explained, with both addresses and the counters") {
  const both_sides done = check_both_say(
      faulty("ib_write_bw", "loss=100", "mlx5-roce"),
      {"the peer never acknowledged", "status 12",
       "client: ", "server: ", "GID 127.0.0.1 at index 5", "UDP port 4791",
       "counters on the client: hw_counters/local_ack_timeout_err +8 (packet loss)"});
  CHECK(done.server.report["peer"]["counters"]["hw_counters/local_ack_timeout_err"] == 8);
}

TEST_CASE("a path that passes only small messages names the size, and a lower -m gets through") {
  const both_sides done = check_both_say(
      faulty("ib_send_lat -a -n 10", "max-packet=1024"),
      {"at 2048 bytes, the peer stopped acknowledging after 200 requests", "try a lower -m"});
  CHECK(done.client.rows().size() == 10);
  run_and_verify(faulty("ib_send_lat -a -n 10 -m 1024", "max-packet=1024"));
  check_both_say(faulty("ib_send_bw -c UD -n 100", "max-packet=1024"),
                 {"at 4096 bytes, none of the client's 100 messages arrived"});
}

TEST_CASE("UC writes of which none arrives are no result") {
  for (const char* size : {"8", "64K"}) {
    check_both_say(faulty(std::string("ib_write_bw -c UC -n 100 -s ") + size, "loss=100"),
                   {"none of the client's 100 messages arrived"});
  }
  CHECK(run_pair(faulty("ib_write_bw -c UC -n 64 -s 8", "loss=50")).client.exit_code == 0);
}

TEST_CASE("a write that never lands ends both sides within the timeout, with earlier rows kept") {
  const both_sides done = check_both_say(
      faulty("ib_write_lat -a -c RC -i 1 -F -R --timeout 1", "drop-writes-after=7200", "bnxt"),
      {"at 16 bytes, no progress for 1 s at iteration 201, waiting for the peer's write to land"});
  for (const side& end : {done.client, done.server}) {
    CHECK(end.rows().size() == 3);
    CHECK(table_rows(end.out).size() == 3);
  }
  check_both_say(faulty("ib_write_bw -s 64 --data_validation", "drop-writes-after=2500"),
                 {"message 2501 on queue pair 1 completed but never landed"});
  check_both_say(faulty("ib_write_bw -s 64", "drop-writes-after=1500"),
                 {"at 64 bytes, requests completed, but their data did not arrive"});
}

TEST_CASE("a port that goes down is named") {
  for (const char* line : {"ib_write_bw -D 9", "ib_send_lat -D 9", "ib_send_bw -c UD -D 9"}) {
    check_both_say(faulty(line, "port-down-after=3000"),
                   {"soft0 port 1 went down", "link_downed +1"});
  }
}

TEST_CASE("a refused registration gives the bytes needed against the memlock limit") {
  check_both_say(faulty("ib_write_bw -s 2M", "max-registration=1000000"),
                 {"cannot register 2097152 bytes with soft0", "the memlock limit is", "ulimit -l"});
  command limited{"prlimit", "--memlock=65536"};
  if (::geteuid() == 0) limited = limited + words("setpriv --bounding-set -ipc_lock");
  check_both_say({"ib_write_bw -s 1M", "", limited + soft("--profile mlx5-ib"), soft()},
                 {"cannot register 1048576 bytes", "limit is 65536 bytes"});
}

TEST_CASE("loss is counted on UD, ends a ping-pong, and only slows RC") {
  const both_sides datagrams = run_pair(faulty("ib_send_bw -c UD -n 2000", "loss=10"));
  const json& flow = datagrams.client.rows()[0]["from_client"];
  CHECK(datagrams.client.exit_code == 0);
  CHECK(flow["lost"] > 100);
  CHECK(flow["lost"] < 300);
  CHECK(datagrams.server.rows()[0]["iterations"] == flow["delivered"]);
  CHECK(datagrams.client.err ==
        has(flow["lost"].dump() + " of the client's 2000 messages were lost"));
  CHECK(datagrams.client.rows()[0]["bandwidth"]["messages_per_s"].get<double>() ==
        doctest::Approx(flow["at_sender"]["messages_per_s"].get<double>() *
                        flow["delivered"].get<double>() / 2000));

  check_both_say(faulty("ib_send_lat -c UC --timeout 1", "loss=10"),
                 {"no progress for 1 s", "UC resends nothing"});

  const both_sides slow = run_and_verify(faulty("ib_write_bw -n 100 --timeout 1", "loss=15"));
  CHECK(slow.client.rows()[0]["bandwidth"]["share_of_line_rate"] < 0.01);
  CHECK(slow.server.err == has("counters on the client: hw_counters/local_ack_timeout_err"));
}

TEST_CASE("a poor share of the line rate is explained by what limits it") {
  const command narrow_slot = soft(
      "--sysfs device/uevent=x --sysfs device/current_link_speed=8.0 --sysfs "
      "device/current_link_width=8");
  const both_sides done =
      run_and_verify({"ib_write_bw -s 4K", "", soft("--sysfs device/uevent=x"), narrow_slot});
  CHECK(done.client.err == has("% of the line rate of 100 Gb/s; the PCIe link of the server's "
                               "soft0 carries only 63 Gb/s"));
  CHECK(done.client.report["peer"]["counters"]["counters/port_rcv_data"] == 6001 * 4096 / 4);
}

TEST_CASE("validation passes every variant, and finds one bad byte in the middle of a run") {
  for (const std::string& line : matrix_lines(false)) {
    const bool atomic = contains(line, "atomic");
    const std::string validated = line + (atomic ? "" : " -s 1000") + " -n 3000 --data_validation";
    run_and_verify({validated});
    check_both_say(faulty(validated, "corrupt=2345"),
                   {"message 2345 on queue pair 1 is corrupt",
                    atomic ? "offset 4 holds" : "offset 500 holds"});
  }
}

TEST_CASE("validation covers sweeps, timed runs, and what UC writes lose") {
  run_and_verify({"ib_send_bw -a -n 20 -b -q 2 --data_validation"});
  run_and_verify({"ib_write_lat -a -n 5 --data_validation"});
  run_and_verify({"ib_read_bw -D 1 --data_validation"});
  const both_sides lossy =
      run_pair(faulty("ib_write_bw -c UC -s 64 -n 1000 --data_validation", "loss=10"));
  CHECK(lossy.client.exit_code == 0);
  CHECK(lossy.client.rows()[0]["from_client"]["lost"] > 50);
}

TEST_SUITE_END();
