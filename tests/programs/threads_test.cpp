// --threads, the promises that spare the provider its locks, and what a run costs the CPU.

#include <csignal>
#include <set>
#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "trace.hpp"

using namespace programs;

namespace {

/// The CPUs of each thread of a process that is confined to one.
std::multiset<std::string> pinned_cores(const process& child) {
  std::multiset<std::string> cores;
  std::error_code gone;
  for (const auto& task :
       std::filesystem::directory_iterator("/proc/" + std::to_string(child.id()) + "/task", gone)) {
    for (const std::string& line : lines(contents_of(task.path() / "status"))) {
      if (line.starts_with("Cpus_allowed_list") && line.find_first_of(",-") == std::string::npos)
        cores.insert(words(line).back());
    }
  }
  return cores;
}

}  // namespace

TEST_SUITE_BEGIN("threads");

TEST_CASE("every test runs on two threads, and counts the messages of both") {
  const std::vector<std::string> matrix = matrix_lines(false);
  for (std::size_t i = 0; i < matrix.size(); i += thorough() ? 1U : 3U) {
    const both_sides done = run_and_verify({matrix[i] + " --threads 2 -s 8 -n 30"});
    CHECK(done.client.rows()[0]["iterations"] == 60);
    CHECK(done.server.option("threads") == 2);
  }
}

TEST_CASE("threads go with the flags that change a loop") {
  for (const char* line :
       {"ib_send_bw -q 2 --use-srq -b -e -D 1", "ib_write_lat -D 1", "ib_send_bw -c XRC -q 2 -n 50",
        "ib_read_bw -O --data_validation -n 50", "ib_send_bw -R --reversed -l 5 -n 50"})
    run_and_verify({std::string(line) + " --threads 2 -s 64"});
  for (const char* line : {"ib_send_bw -b -q 2", "ib_write_bw"})
    run_and_verify({std::string(line) + " --threads 2 -s 64 -n 700", "", soft("--profile cxgb4")});
}

TEST_CASE("the threads' samples make one histogram, and their windows one timeline") {
  const json time = loopback("ib_read_lat --threads 3 -n 100").rows()[0]["latency"];
  std::uint64_t counted = 0;
  for (const json& bucket : time["histogram"]) counted += bucket["count"].get<std::uint64_t>();
  CHECK(counted == 300);
  const json flow =
      loopback("ib_write_bw --threads 3 -q 2 -s 8 -n 60 --rate_limit 6000 --rate_units p")
          .rows()[0]["from_client"]["at_sender"];
  CHECK(flow["messages"] == 360);
  CHECK(flow["messages_per_s"] <= 6000 * 1.05);
}

// On mlx5, thread domains 1 and 2 are one UAR page, 3 and 4 the next, and so on.
TEST_CASE("QPs spread over the thread domains that the device has left") {
  const auto domains_of_qps = [](const std::string& flags, int available) {
    const trace seen;
    const side client =
        run_and_verify(
            {"ib_write_bw -s 8 -n 5 " + flags, "",
             seen.prefix(fmt::format("--profile mlx5-ib --fault max-thread-domains={}", available)),
             soft("--profile mlx5-ib")})
            .client;
    std::vector<std::string> domains = seen.all("create_qp", "td");
    domains.erase(domains.begin(), domains.end() - client.option("queue_pairs").get<int>());
    CHECK(client.option("thread_domains") == (domains.back() != "0"));
    return fmt::format("{}{}", fmt::join(domains, " "),
                       contains(client.err, "too few thread domains") ? ", and a notice" : "");
  };
  CHECK(domains_of_qps("-q 18", 999) == "1 3 5 7 9 11 13 15 2 4 6 8 10 12 14 16 1 3");
  CHECK(domains_of_qps("--threads 2 -q 3", 6) == "1 5 2 3 4 3");
  CHECK(domains_of_qps("--threads 3", 4) == "1 2 3, and a notice");
  CHECK(domains_of_qps("--threads 3", 2) == "1 2 0, and a notice");
  CHECK(traced_pair("ib_write_bw -s 8 -n 5 --threads 16 -q 8").client.last("alloc_td", "td") ==
        128);
}

TEST_CASE("each thread has its own thread domains and single-threaded queues") {
  const traced_pair seen("ib_send_bw --threads 2 -q 2 -n 10");
  const std::vector<std::string> domains = seen.client.all("create_qp", "td");
  CHECK(std::vector(domains.end() - 4, domains.end()) ==
        std::vector<std::string>{"1", "5", "3", "7"});
  CHECK(seen.client.all("create_cq", "td") == std::vector<std::string>{"1", "1", "3", "3"});
  CHECK(seen.client.sum("create_cq", "single_threaded") == 4);
  CHECK(seen.done.client.option("thread_domains") == true);

  CHECK(traced_pair("ib_read_lat -n 10").client.last("create_qp", "td") == 1);
  const traced_pair locked("ib_read_lat -n 10 --keep_locks");
  CHECK(locked.server.sum("create_qp", "td") + locked.server.sum("create_cq", "single_threaded") ==
        0);
  CHECK(locked.done.server.option("single_threaded_cqs") == false);
  const side partly = loopback("ib_read_lat -n 10", soft("--profile mlx4"));
  CHECK(partly.option("thread_domains") == false);
  CHECK(partly.option("single_threaded_cqs") == true);
}

TEST_CASE("a latency test polls with ibv_start_poll where it can, and else with ibv_poll_cq") {
  const auto start_polls = [](const std::string& line, const std::string& profile = "default") {
    const traced_pair seen(line, profile);
    const std::uint64_t polls = seen.client.sum("cq_totals", "start_polls");
    CHECK(seen.done.client.option("lock_free_polling") == (polls != 0));
    return polls;
  };
  CHECK(start_polls("ib_read_lat -n 100") >= 100);
  CHECK(start_polls("ib_write_lat -n 100 -c XRC") >= 100);
  CHECK(start_polls("ib_send_lat -n 100 -c UD --threads 2") >= 400);
  CHECK(start_polls("ib_read_lat -n 100", "costly") == 0);  // It has ibv_wr_*, but no extended CQs.
  CHECK(start_polls("ib_read_lat -n 100 --keep_locks") == 0);
  CHECK(start_polls("ib_read_lat -n 100 --use_old_post_send") == 0);
  for (const std::string flag : {"-e", "--use-srq", "--data_validation", "--rate_limit 1"})
    CHECK(start_polls("ib_send_lat -n 100 " + flag) == 0);
  CHECK(start_polls("ib_read_bw -n 100") == 0);
}

TEST_CASE("threads are pinned, and Ctrl-C ends them") {
  const json cores = loopback("ib_write_bw --threads 2 -n 5").option("thread_cores");
  CHECK((cores[0] != cores[1] || std::thread::hardware_concurrency() == 1));
  process running(soft() + ours("ib_write_bw --loopback --threads 2 -D 60"));
  CHECK(eventually([&] {
    const std::multiset<std::string> found = pinned_cores(running);
    return found.contains(cores[0].dump()) && found.contains(cores[1].dump());
  }));
  running.signal(SIGINT);
  CHECK(running.wait(10s).err == has("interrupted"));
}

TEST_CASE("more threads than cores gets a warning") {
  const std::string core =
      loopback("ib_write_bw --threads 1 -n 5").option("thread_cores")[0].dump();
  CHECK(loopback("ib_write_bw -n 5 --threads 2 --pin_cores " + core).err ==
        has("--threads 2 is more than the 1 core"));
  CHECK_FALSE(
      contains(loopback("ib_write_bw -n 5 --threads 1 --pin_cores " + core).err, "--threads"));
}

TEST_CASE("a fault in a thread ends both sides, and is named") {
  const both_sides done = run_pair(
      {"ib_write_bw --threads 2 -s 8 -D 60", "", soft("--fault error-after=3000"), soft()});
  for (const side& end : {done.client, done.server}) {
    CHECK(end.exit_code == 1);
    CHECK(end.err == has("status 21"));
  }
}

TEST_CASE("what threads cannot do is refused") {
  check_refused("ib_send_bw --threads 0", "--threads 0", "1 to 256");
  check_refused("ib_send_bw --threads 4 -q 5000", "-q 5000", "1 to 4096");
  check_refused("ib_send_lat --threads 2 -U", "--threads", "-U");
  check_refused("raw_ethernet_bw --threads 2", "--threads", "ib_*");
}

TEST_CASE("both sides report each side's CPU time for a message") {
  // The device spins for 200 us at each of these, whatever else the machine is doing.
  const both_sides writes =
      run_and_verify({"ib_write_bw -s 8 -Q 1 -n 100 --threads 2", "", soft("--profile costly")});
  const json cost = writes.server.rows()[0]["cpu_ns_per_message"];
  CHECK(cost == writes.client.rows()[0]["cpu_ns_per_message"]);
  CHECK(cost["client"] > 20'000);
  CHECK(cost["client"] < 2'000'000);
  CHECK(cost["server"] == 0);

  const json asleep = loopback("ib_send_bw -s 8 -n 20 --rate_limit 100 --rate_units p -e")
                          .rows()[0]["cpu_ns_per_message"]["server"];
  CHECK(asleep > 0);
  CHECK(asleep < 2'000'000);  // Of the 10 ms between messages.
}
