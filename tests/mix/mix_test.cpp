// verbench mix as a user meets it: its refusals, its verdicts on a load, and its peers.

#include <chrono>

#include "programs/pair.hpp"
#include "suite/lasting.hpp"

namespace mix_test {
namespace {

using namespace programs;  // NOLINT(google-build-using-namespace)

side with_json(const command& line) {
  const scratch_folder folder;
  side done{run(line + command{"--json", folder / "run.json"}), {}};
  done.report = read_json(folder / "run.json");
  return done;
}

/// Each request takes at least 100 us, so the device carries at most 10,000 a second.
side on_slow_device(const std::string& flags) {
  return with_json(soft("--fault delay=100") +
                   ours("verbench mix --op read:64:9,write:1K:1 --loopback " + flags));
}

}  // namespace

TEST_SUITE_BEGIN("mix");

TEST_CASE("bad input is refused before the run, with the limit") {
  const auto refused = [](const std::string& flags, const std::string& names,
                          const std::string& suggests) {
    check_refused("verbench mix --loopback " + flags, names, suggests);
  };
  refused("", "at least one class", "--op");
  refused("--op read:64:0", "the weight 0", "use 1 to");
  refused("--op read:0:1", "the size 0", "use 1 to");
  refused("--op read", "VERB:SIZE:WEIGHT", "read:64:90");
  refused("--op mix:64", "'mix' is not known", "fetch_add");
  refused("--op read:64,read:64", "read:64 twice", "once");
  refused("--op read:64:10007,write:8:1", "add up to 10008", "at most 10000");
  refused("--op fetch_add:64", "fetch_add:64", "the size 8");
  refused("--op write:64,read:64 -c UC", "cannot carry --op read:64:1", "use RC");
  refused("--op send:8K -c UD", "the MTU", "at most 4096");
  refused("--op read:64 --sge 5", "--sge 5", "use at most 4");
  refused("--op read:2 --sge 3", "too few bytes", "at most --sge 2");
  refused("--op read:4K --working_set 8K -q 3", "--working_set 8192 is too small",
          "at least 12288");
  refused("--op read:64 --load 0", "--load 0", "use 1 to");
  refused("--op read:64 --load fast", "'fast'", "500k");
  refused("--op read:64 --load 1k -Q 8", "--load", "-Q");
  refused("--op read:64 --slo p99=20", "'p99=20'", "p99=20us");
  refused("--op read:64 --slo p99.99=1ms", "99.99", "0.1 to 99.9");
  refused("--op fetch_add:8 --sge 2", "only atomics", "leave one");
  refused("--op read:64 --arrivals fixed", "--arrivals needs --load", "leave it out");
  refused("--op read:64 --probe send:8", "--probe send:8", "use read");
  refused("--op read:64 --probe_sl 1", "--probe_sl needs --probe", "leave it out");
  check_refused("verbench mix --loopback --op read:64 --probe read:8 --probe_dscp 26", "needs RoCE",
                "leave --probe_dscp out", 77);
  refused("--op read:64 -s 64", "-s applies to all programs but", "leave it out of verbench mix");
  refused("--op read:64 --posting direct", "--posting direct", "leave one");
  check_refused("ib_write_bw --load 1k --loopback", "--load applies only to verbench mix",
                "leave it out");
  check_refused("verbench tune --goal rate -s 8,64", "one message size", "give it one size");
  check_refused("verbench soak 127.0.0.1 -s 1K:1M", "one message size", "give it one size");
  check_refused("ib_write_bw -s 1M:1K --loopback", "'1M:1K'", "smaller size first");
  check_refused("ib_write_bw --seed 3 --loopback", "--seed needs --working_set", "leave it out");
  check_refused("ib_atomic_bw -s 8,16 --loopback", "a list in -s applies only to", "leave it out");
  check_refused("ib_atomic_bw --sge 2 --loopback", "--sge applies only to", "leave it out");
  check_refused("ib_send_bw -s 64,8K -c UD --loopback", "-s 8192", "at most 4096");
}

TEST_CASE(
    "a working set beyond the memlock limit or the server's cap is refused, with that limit") {
  const finished locked = run(soft("--fault max-registration=1000000") +
                              ours("ib_read_bw --working_set 2M --loopback"));
  CHECK(locked.exit_code == 1);
  CHECK(locked.err == has("the memlock limit is"));
  CHECK(locked.err == has("--working_set"));

  const lasting_server server("--bind 127.0.0.1 --max_memory 1M");
  const finished capped = run(server.client("verbench mix --op read:64 --working_set 2M"));
  CHECK(capped.exit_code == 2);
  CHECK(capped.err == has("over the server's limit of 1048576"));
  CHECK(
      run(server.client("verbench mix --op read:64,send:8 --working_set 256K -n 100")).exit_code ==
      0);
}

TEST_CASE("a load that the link cannot carry is reported, and the run ends on time") {
  const side done = on_slow_device("--load 10M");
  CHECK(done.exit_code == 3);
  CHECK(done.out == has("not carried"));
  CHECK(done.err == has("the load of 10000000 requests/s was not carried"));
  CHECK(done.report["status"] == "missed_limit");
  const json& row = done.rows().at(0);
  CHECK(row["load"]["unsent"] > 9'900'000);
  CHECK(row["from_client"]["at_sender"]["duration_ns"] < 1'051'000'000);
}

TEST_CASE("a sweep steps up to the highest rate, and an SLO gives the highest load that met it") {
  const side met = on_slow_device("--slo p50=10s -n 100");
  REQUIRE(met.exit_code == 0);
  REQUIRE(met.rows().size() >= 12);
  CHECK(met.rows()[0]["load"].is_null());
  const double highest = met.rows()[0]["bandwidth"]["messages_per_s"];
  CHECK(highest <= 10'000);
  CHECK(met.rows()[1]["load"]["offered_per_s"] == doctest::Approx(highest / 10));
  CHECK(met.rows()[11]["load"]["offered_per_s"] == doctest::Approx(highest));
  double best = 0;
  for (const json& row : met.rows()) {
    CHECK(row["latency"]["min_us"] > 99);
    if (!row["load"].is_null() && row["load"]["meets_slo"] == true)
      best = std::max(best, row["load"]["offered_per_s"].get<double>());
  }
  CHECK(met.report["slo"]["highest_load_per_s"] == best);
  CHECK(met.out ==
        has("the highest load that meets p50=10000000us is " + std::to_string(std::lround(best))));

  const side missed = on_slow_device("--slo p50=50us -n 10");
  CHECK(missed.exit_code == 3);
  CHECK(missed.err == has("no load that was tried meets p50=50us"));
  CHECK(missed.report["slo"]["highest_load_per_s"].is_null());
  const side at_one_load = on_slow_device("--slo p90=50us --load 100 -n 50");
  CHECK(at_one_load.exit_code == 3);
  CHECK(at_one_load.rows().size() == 1);
  CHECK(at_one_load.err == has("a load of 100 requests/s misses p90=50us"));
}

TEST_CASE("a slow link shows in the latency of each class and of the probe") {
  const side done = on_slow_device("-t 1 -D 1 --probe read:8 --probe_rate 200");
  REQUIRE(done.exit_code == 0);
  const json& row = done.rows().at(0);
  REQUIRE(row["classes"].size() == 2);
  for (const json& each : row["classes"]) CHECK(each["latency"]["min_us"] > 99);
  CHECK(row["probe"]["latency"]["min_us"] > 99);
  CHECK(row["probe"]["idle_latency"]["min_us"] > 99);
}

TEST_CASE("lost requests count against an SLO") {
  const command line =
      ours("verbench mix -c UD --op send:64 --loopback --load 500 -n 200 --slo p90=100s");
  CHECK(run(soft() + line).out == has("meets the SLO"));
  const finished lossy = run(soft("--fault loss=30") + line);
  CHECK(lossy.exit_code == 3);
  CHECK(lossy.out == has("misses the SLO"));
}

TEST_CASE("validation at a low load ends with its duration") {
  const side done = loopback("verbench mix --op read:64 --load 100 -D 1 --data_validation");
  // The validated requests, and the 1,000 of each warm-up.
  CHECK(done.rows().at(0)["from_client"]["warmup"] < 2200);
  CHECK(done.err == has("each row runs twice"));
}

TEST_CASE("validation hides no backlog from a load's verdict or from an SLO") {
  // Batches of 4 would keep every wait below 1 ms. The true backlog grows to about 80 ms.
  const std::string overload = "--load 50k -n 1000 --data_validation --working_set 4K";
  const side done = on_slow_device(overload + " --slo p90=20ms");
  CHECK(done.exit_code == 3);
  const json& row = done.rows().at(0);
  CHECK(row["load"]["overloaded"] == true);
  CHECK(row["load"]["slo_us"] > 70'000);
  CHECK(row["latency"]["samples"] == 1000);
  CHECK(on_slow_device("--slo p50=10s -n 20 --data_validation").exit_code == 0);
}

TEST_CASE("validation leaves the receive queue as deep as it is without") {
  const std::string line = "verbench mix --op write:256K,send:64:99 -n 1000 --probe read:8";
  const auto receives_posted = [&](const std::string& flags) {
    const scratch_folder folder;
    const std::string port = free_port();
    process server(soft() + ours("verbench mix -p " + port) +
                   command{"--json", folder / "run.json"});
    CHECK(run(soft() + ours(line + flags + " 127.0.0.1 -p " + port)).exit_code == 0);
    server.wait();
    return read_json(folder / "run.json")["options"]["rx_depth"];
  };
  CHECK(receives_posted("") == 512);
  CHECK(receives_posted(" --data_validation") == 512);
  CHECK(receives_posted(" --data_validation -r 70") == 70);
}

TEST_CASE("UC writes that validation finds lost are reported, though another pass is measured") {
  const side done = loopback("verbench mix -c UC --op write:1K --load 2k -n 200 --data_validation",
                             soft("--fault loss=10"));
  CHECK(done.err == has("of the 200 requests that --data_validation checked were lost"));
}

TEST_CASE("a server refuses a run whose rows together would outlast its limit") {
  const lasting_server server("--bind 127.0.0.1 --max-duration 30");
  for (const char* const line : {"verbench mix --op read:64 --load sweep -D 3",
                                 "verbench mix --op read:64 --slo p99=1ms --repeat 3",
                                 "verbench mix --op read:64 --load 1k -D 18 --data_validation",
                                 "ib_read_bw -s 8,16,32 -D 12"}) {
    const finished done = run(server.client(line));
    CHECK(done.exit_code == 2);
    CHECK(done.err == has("the run needs over 36 s, and it allows 30"));
  }
}

TEST_CASE("figures that mean little get a notice") {
  const side brief = loopback("verbench mix --op read:64 -n 5 --probe read:8 --probe_rate 1");
  CHECK(brief.err == has("p99.9 is just the maximum"));
  CHECK(contains(brief.err, "no probe fell due") ==
        brief.rows().at(0)["probe"]["latency"].is_null());
  CHECK(loopback("ib_write_bw --access zipf -n 5").err == has("among only 65536 bytes"));
}

TEST_CASE("verbench mix is its own server, and both sides agree on the rate") {
  const scratch_folder folder;
  const std::string port = free_port();
  process server(soft() + ours("verbench mix -p " + port) +
                 command{"--json", folder / "server.json"});
  const side client = with_json(
      soft() +
      ours("verbench mix --op send:64:3,read:1K:1 -n 40 --repeat 2 --load 100 127.0.0.1 -p " +
           port));
  CHECK(client.exit_code == 0);
  CHECK(server.wait().exit_code == 0);
  const json served = read_json(folder / "server.json");
  REQUIRE(served["rows"].size() == 2);
  CHECK(served["rows"][1]["bandwidth"] == client.rows().at(1)["bandwidth"]);
  CHECK(served["rows"][1]["load"] == client.rows().at(1)["load"]);
  CHECK(served["options"]["mix"] == "send:64:3,read:1024:1");
}

TEST_CASE("a server that runs no mixes refuses one, and says what to start") {
  const running_pair plain({"ib_write_bw"});
  const finished done =
      run(soft() + ours("verbench mix --op write:64 127.0.0.1 -p " + plain.port()));
  CHECK(done.exit_code == 2);
  CHECK(done.err == has("start verbench mix or verbench serve there"));
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("mix_once");

TEST_CASE("stock perftest is refused by the name of what it lacks") {
  for (const auto& [line, flag] : {std::pair{"verbench mix --op write:64", "--op"},
                                   {"ib_write_bw -s 64,128", "a list in -s"},
                                   {"ib_write_bw --sge 2", "--sge"},
                                   {"ib_write_bw --working_set 1M", "--working_set"},
                                   {"ib_write_lat -q 2", "-q above 1 in a latency test"}}) {
    const std::string port = free_port();
    const process stock(soft() + command{"/usr/bin/ib_write_bw", "-F", "-p", port});
    const finished done = run(soft() + ours(std::string(line) + " 127.0.0.1 -p " + port));
    CHECK(done.exit_code == 2);
    CHECK(done.err == has(std::string(flag) + " needs verbench on both sides"));
  }
}

TEST_CASE("the memory of a mix does not grow with the length of its run") {
  const auto peak_kib = [](const std::string& count) {
    const finished done =
        run(command{"/usr/bin/time", "-f", "%M"} + soft("--profile null") +
            ours("verbench mix --op read:64:9,write:1K:1 --load 1G --loopback -n " + count));
    REQUIRE(done.out == has(count));
    return std::stol(lines(done.err).back());
  };
  // 8 bytes for each request would add 40 MB. The histograms' used buckets add a little.
  CHECK(peak_kib("5000000") < peak_kib("50000") + 8'000);
}

TEST_SUITE_END();

}  // namespace mix_test
