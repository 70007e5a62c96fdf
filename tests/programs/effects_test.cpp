// What each flag changes in what the device sees, and its exit where the device or host lacks it.

#include <infiniband/verbs.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <fstream>

#include "trace.hpp"

using namespace programs;

namespace {

using texts = std::vector<std::string>;

void check_lacks(const std::string& line, const std::string& profile, const std::string& what) {
  const finished done = run(soft("--profile " + profile) + ours(line + " --loopback"));
  INFO(line, " on ", profile);
  CHECK(done.exit_code == 77);
  CHECK(done.err == has(what));
}

double seconds_of(const json& flow) { return flow["at_sender"]["duration_ns"].get<double>() / 1e9; }

std::string cpus_of(const process& child) {
  for (const std::string& line :
       lines(contents_of("/proc/" + std::to_string(child.id()) + "/status"))) {
    if (line.starts_with("Cpus_allowed_list")) return words(line).back();
  }
  return {};
}

}  // namespace

TEST_SUITE_BEGIN("effects");

// Each count below includes a warm-up as long as the run.

TEST_CASE("-l, -Q, -I and -t shape the requests") {
  const traced_pair seen("ib_send_bw -s 8 -n 96 -l 8 -Q 4 -I 8 -t 16");
  CHECK(seen.client.last("qp_totals", "send") == 192);
  CHECK(seen.client.last("qp_totals", "doorbells") == 24);
  CHECK(seen.client.last("qp_totals", "signaled") == 48);
  CHECK(seen.client.last("qp_totals", "inlined") == 192);
  CHECK(seen.client.last("qp_totals", "bytes") == 192 * 8);
  CHECK(seen.client.last("create_qp", "max_send_wr") == 16);
  CHECK(seen.client.last("create_qp", "extended") == 1);
  CHECK(traced_pair("ib_send_bw -n 5 --use_old_post_send").client.last("create_qp", "extended") ==
        0);
}

TEST_CASE("-A, -o, -m, -q and -b reach the queue pairs") {
  const traced_pair seen("ib_atomic_bw -A CMP_AND_SWAP -n 10 -o 4 -m 512 -q 3 -b");
  CHECK(seen.server.all("modify_qp", "max_rd_atomic") == texts{"4", "4", "4"});
  CHECK(seen.server.last("modify_qp", "path_mtu") == 512);
  CHECK(seen.server.sum("qp_totals", "compare_swap") == 60);
}

TEST_CASE("immediates are sent with either posting API, and iWARP may have none") {
  for (const std::string api : {"", " --use_old_post_send"}) {
    CHECK(traced_pair("ib_send_lat -n 10 --send_with_imm" + api)
              .server.last("qp_totals", "send_imm") == 20);
    const traced_pair writes("ib_write_bw -n 10 --write_with_imm" + api);
    CHECK(writes.client.last("qp_totals", "write_imm") == 21);  // One more checks.
    CHECK(writes.done.server.rows()[0]["from_client"]["at_receiver"].is_object());
  }
  check_lacks("ib_write_bw --write_with_imm", "cxgb4", "has no write_imm");
  check_lacks("ib_send_lat --send_with_imm", "cxgb4", "has no send_imm");
}

TEST_CASE("XRC has a sender or a target for each direction in use") {
  const traced_pair one_way("ib_send_bw -c XRC -n 10");
  CHECK(one_way.client.all("create_qp", "type").back() == "XRC_SEND");
  CHECK(one_way.server.all("create_qp", "type").back() == "XRC_RECV");
  CHECK(one_way.server.last("create_srq", "xrc") == 1);
  CHECK(traced_pair("ib_read_bw -c XRC -n 10 -b -q 2").client.all("modify_qp", "path_mtu").size() ==
        4);
  check_lacks("ib_send_bw -c XRC", "bnxt", "has no XRC");
}

TEST_CASE("--use-srq and --recv_post_list shape the receives") {
  const traced_pair shared("ib_send_bw -s 8 -n 100 -q 4 -r 40 --use-srq");
  CHECK(shared.server.last("create_srq", "max_wr") == 40);
  CHECK(shared.server.last("srq_totals", "receives") == 40 + 800);
  CHECK(shared.server.sum("qp_totals", "receives") == 0);
  const traced_pair listed("ib_send_bw -s 8 -n 96 -r 32 --recv_post_list 8");
  CHECK(listed.server.last("qp_totals", "receives") == 32 + 192);
  CHECK(listed.server.last("qp_totals", "recv_posts") == 28);
  for (const char* line : {"ib_send_lat -c UD --use-srq -n 50",
                           "ib_send_bw -s 8 -n 99 -q 3 -b --use-srq --recv_post_list 7"})
    run_and_verify({line});
  run_and_verify({"ib_send_bw -s 8 -q 3 -b --use-srq -r 12 --recv_post_list 2 -e", "",
                  soft("--profile cxgb4")});
  check_lacks("ib_send_bw --use-srq", "irdma", "no shared receive queues");
  check_refused("ib_send_bw --loopback --use-srq -q 8 -r 4", "-r 4", "use 8 to");
}

TEST_CASE("-e sleeps for events on the vector of -X") {
  const traced_pair seen("ib_send_lat -e -X 2 -n 100 --latency_gap 2000");
  CHECK(seen.client.last("create_cq", "vector") == 2);
  CHECK(seen.server.sum("cq_totals", "events") >= 50);
  CHECK(seen.done.server.rows()[0]["cpu_share"] < 0.5);
  CHECK(traced_pair("ib_send_bw -e --rate_limit 1000 --rate_units p -n 50")
            .server.sum("cq_totals", "events") > 0);
  for (const char* line :
       {"ib_read_lat -e", "ib_atomic_bw -e -b", "ib_write_lat --write_with_imm -e"})
    CHECK(traced_pair(line).client.sum("cq_totals", "arms") > 0);
  check_refused("ib_send_bw --loopback -e -X 4", "-X 4", "at most 3");
}

TEST_CASE("--cqe_poll and --disable_dynamic_polling fix the batch") {
  const auto batch = [](const std::string& flags) {
    const texts polls = traced_pair("ib_write_bw -s 8 -n 200 -Q 1 " + flags)
                            .client.all("cq_totals", "largest_poll");
    return std::ranges::max(polls, {}, [](const std::string& text) { return std::stoi(text); });
  };
  CHECK(batch("") == "129");
  CHECK(batch("--disable_dynamic_polling") == "16");
  CHECK(batch("--cqe_poll 5 --disable_dynamic_polling") == "5");
}

TEST_CASE("the path's flags reach both sides' queue pairs") {
  const traced_pair seen(
      "ib_write_bw -n 5 -q 3 -S 5 --tclass 106 -u 18 --retry_count 3 --flow_label 7,0x10 "
      "--pkey_index 1",
      "mlx5-ib", "--pkey_index 1");
  for (const trace* side : {&seen.client, &seen.server}) {
    CHECK(side->last("modify_qp", "sl") == 5);
    CHECK(side->last("modify_qp", "traffic_class") == 106);
    CHECK(side->last("modify_qp", "is_global") == 1);
    CHECK(side->last("modify_qp", "timeout") == 18);
    CHECK(side->last("modify_qp", "retry_cnt") == 3);
    CHECK(side->last("modify_qp", "pkey_index") == 1);
    CHECK(side->all("modify_qp", "flow_label") == texts{"7", "16", "7"});
  }
  CHECK(traced_pair("ib_send_bw -c UD -n 5 -S 2 -T 8").client.last("create_ah", "traffic_class") ==
        8);
  const traced_pair by_cm("ib_write_bw -n 5 -R -T 32 --retry_count 2 -u 9 -S 1", "mlx5-roce");
  CHECK(by_cm.client.last("cm_option", "tos") == 32);
  CHECK(by_cm.client.last("cm_connect", "retry_count") == 2);
  CHECK(by_cm.server.last("modify_qp", "timeout") == 9);
  CHECK(by_cm.server.last("modify_qp", "sl") == 1);
  CHECK(loopback("ib_send_lat -n 5 --pkey_index 9").err == has("--pkey_index 9 is beyond"));
  check_lacks("ib_send_lat -S 1 --strict", "cxgb4", "no service levels");
}

TEST_CASE("--dlid, --ipv6 and --force-link change the address") {
  const trace wrong;
  CHECK(run_pair({"ib_write_bw --dlid 9 -u 1", "", wrong.prefix("--profile mlx5-ib")}).client.err ==
        has("never acknowledged"));
  CHECK(std::ranges::count(wrong.all("modify_qp", "dlid"), "9") == 1);
  CHECK(traced_pair("ib_write_bw -n 5 --dlid 1").client.last("modify_qp", "dlid") == 1);
  check_lacks("ib_write_bw --dlid 1 --strict", "mlx5-roce", "no LIDs");

  CHECK(traced_pair("ib_send_lat -n 5", "mlx5-roce").done.server.report["local"]["gid"] ==
        "127.0.0.1");
  CHECK(traced_pair("ib_send_lat -n 5 --ipv6", "mlx5-roce").done.server.report["local"]["gid"] ==
        "::1");

  const auto forced = [](const std::string& link) {
    return run(soft("--profile mlx5-ib") +
               ours("ib_send_lat --loopback -n 5 --force-link " + link));
  };
  CHECK(forced("IB").exit_code == 0);
  CHECK(forced("Ethernet").err == has("softnic: rule route: InfiniBand needs a destination LID"));
}

TEST_CASE("-O spreads the queue pairs over two ports, the one of -i first") {
  const traced_pair seen("ib_send_bw -O -q 2 -n 50 -i 2 --report-per-port", "dual-roce");
  const auto last_ports = [](const trace& side) {
    const texts ports = side.all("modify_qp", "port");
    return texts(ports.end() - 4, ports.end());
  };
  CHECK(last_ports(seen.client) == texts{"2", "2", "1", "1"});
  CHECK(last_ports(seen.server) == texts{"1", "1", "2", "2"});
  CHECK(seen.done.client.rows()[0]["iterations"] == 200);
  CHECK(seen.done.server.rows()[0]["from_client"]["messages_per_s_by_port"].size() == 2);
  run_and_verify({"ib_read_bw -O -b -c XRC -n 20"});
  check_lacks("ib_send_bw -O", "mlx5-ib", "two active ports");
}

TEST_CASE("-g sends to a group, which -M names, and a ping-pong has one for each direction") {
  const traced_pair one_way("ib_send_bw -g -n 100");
  CHECK(one_way.server.all("attach_mcast", "gid") == texts{"ff01:0:2:c985::"});
  CHECK(one_way.client.last("create_ah", "dlid") == one_way.server.last("attach_mcast", "lid"));
  const traced_pair both("ib_send_lat -n 50 -M 255:1:0:0:0:0:0:0:0:0:0:0:0:0:0x10:7");
  CHECK(both.server.all("attach_mcast", "gid") == texts{"ff01::1007"});
  CHECK(both.client.all("attach_mcast", "gid") == texts{"ff01::1008"});
  CHECK(traced_pair("ib_send_lat -g -n 50", "mlx5-roce").server.all("attach_mcast", "gid") ==
        texts{"::ffff:239.2.201.0"});
  check_lacks("ib_send_bw -g", "qedr", "has no");
}

TEST_CASE("--connectionless counts what another pair sends to the group") {
  process sink(soft() + ours("ib_send_bw --connectionless -M ff01::77 -s 64 -n 200"));
  sink.await_output("#bytes");
  run_and_verify({"ib_send_bw -M ff01::77 -s 64 -n 100"});
  const finished heard = sink.wait();
  CHECK(heard.exit_code == 0);
  CHECK(table_rows(heard.out).at(0).at(1) == "200");
}

TEST_CASE("--reversed has the server send") {
  for (const char* line : {"ib_send_bw -n 20", "ib_read_bw -n 20", "ib_read_lat -n 20"}) {
    const traced_pair seen(std::string(line) + " --reversed");
    CHECK(seen.client.sum("qp_totals", "requests") == 0);
    CHECK(seen.server.sum("qp_totals", "requests") == 40);
  }
  run_and_verify({"ib_send_bw --reversed -s 8", "", soft("--profile cxgb4")});
}

TEST_CASE("-z carries only control through rdma_cm") {
  const traced_pair seen("ib_write_bw -z -n 5 -q 2 -c UC");
  CHECK(seen.client.all("cm_connect", "retry_count").size() == 1);
  CHECK(seen.done.server.report["variant"]["exchange"] == "rdma_cm");
  CHECK(seen.done.server.option("rdma_cm_queue_pairs") == false);
}

TEST_CASE("--bind_source_ip and --ipv6-addr narrow the control connection") {
  const auto gid_of = [](const side& end) { return end.report["local"]["gid"]; };
  const command two_ports = soft("--profile dual-roce");
  CHECK(gid_of(run_and_verify({"ib_send_lat -n 5 --bind_source_ip 127.0.0.2", "", two_ports})
                   .client) == "127.0.0.2");
  CHECK(gid_of(run_and_verify({"ib_send_lat -n 5 --source_ip 127.0.0.2", "", two_ports}).client) ==
        "127.0.0.2");
  run_and_verify(
      {.client = "ib_send_lat -n 5 --ipv6-addr", .server_flags = "--ipv6-addr", .host = "::1"});
  CHECK(run(soft() + ours("ib_send_lat --ipv6-addr 127.0.0.1")).err == has("cannot resolve"));
  for (const char* flags : {"--ipv6-addr", "--bind_source_ip 127.0.0.2"}) {
    const running_pair narrowed({"ib_send_lat", flags});
    CHECK(run({"bash", "-c", ": </dev/tcp/127.0.0.1/" + narrowed.port()}).err == has("refused"));
  }
}

TEST_CASE("the memory flags reach the registration") {
  const auto access = [](const std::string& flags) {
    return traced_pair("ib_write_bw -n 5 " + flags).client.last("reg_mr", "access");
  };
  CHECK((access("") & (IBV_ACCESS_RELAXED_ORDERING | IBV_ACCESS_ON_DEMAND)) ==
        IBV_ACCESS_RELAXED_ORDERING);
  CHECK((access("--disable_pcie_relaxed") & IBV_ACCESS_RELAXED_ORDERING) == 0);
  CHECK((access("--odp") & IBV_ACCESS_ON_DEMAND) != 0);
  check_lacks("ib_write_bw --odp", "mlx4", "no on-demand paging");
  const traced_pair each("ib_write_bw -n 5 -q 3 --mr_per_qp", "mlx5-ib", "--mr_per_qp");
  CHECK(each.server.all("reg_mr", "length") == texts{"65536", "65536", "65536"});
}

TEST_CASE("--mmap is the memory, and --payload_file_path what lands in it") {
  const scratch_folder folder;
  std::ofstream(folder / "words") << "\xef\xbb\xbf"
                                     "0x41424344, 45464748\r\n";
  std::ofstream(folder / "memory") << std::string(8192, '.');
  const std::string mapped = "--mmap " + folder / "memory" + " --mmap-offset 4096";
  run_and_verify({"ib_write_bw -s 4096 -n 5 --payload_file_path " + folder / "words", mapped});
  CHECK(contents_of(folder / "memory").substr(4094, 12) == "..ABCDEFGHAB");
  run_and_verify({"ib_read_lat -s 100 -n 5", "--payload_file_path " + folder / "words"});

  check_refused("ib_write_bw --loopback " + mapped, "has only 8192 bytes", "needs 69632");
  check_refused("ib_write_bw --payload_file_path " + folder / "memory", "word 1", "0xaaaaaaaa");
  check_refused("ib_write_bw --payload_file_path /dev/zero", "1 to 4096 words", "131072 bytes");
  check_refused("ib_write_bw --payload_file_path " + folder / "none", "cannot be read",
                "No such file");
}

TEST_CASE("--pin_cores, --numa_node and --disable_numa choose the CPUs") {
  const auto cpus_with = [](const std::string& flags) {
    const process running(soft("--sysfs device/numa_node=0 --sysfs device/local_cpulist=0") +
                          ours("ib_read_lat --loopback -D 20 " + flags));
    running.await_output("#bytes");
    return cpus_of(running);
  };
  const process unbound({"sleep", "20"});
  CHECK(cpus_with("--disable_numa") == cpus_of(unbound));
  CHECK(cpus_with("--pin_cores 1") == "1");
  CHECK(loopback("ib_read_lat -n 5 --numa_node 0").option("bound_to_numa_node") == true);
  check_lacks("ib_read_lat --pin_cores 0,1023", "default", "cannot use all of them");
  check_lacks("ib_read_lat --numa_node 1023", "default", "no such node");
}

TEST_CASE("--rate_limit is never beaten, in any unit") {
  for (const char* rate : {"0.032768", "3.90625 --rate_units M",
                           "1000 --rate_units p --rate_limit_type SW -q 2 -n 25"}) {
    const json row =
        loopback(std::string("ib_write_bw -s 4096 -n 50 --rate_limit ") + rate).rows()[0];
    CHECK(row["iterations"] == 50);
    CHECK(row["bandwidth"]["messages_per_s"] <= 1001);
    CHECK(row["bandwidth"]["messages_per_s"] > 100);
  }
  const auto flow = [](const std::string& flags) {
    return loopback("ib_read_bw -s 8 --rate_limit 1000 --rate_units p " + flags)
        .rows()[0]["from_client"];
  };
  CHECK(flow("-D 1 --burst_size 400")["sent"] == 800);
  // A count that is less than a burst takes no more than its own time.
  CHECK(seconds_of(flow("-n 50 --burst_size 5000")) < 2);
}

TEST_CASE("a static rate is asked of the device, and is checked") {
  const traced_pair kept("ib_write_bw -s 8 --rate_limit 100 --rate_limit_type HW");
  CHECK(kept.client.last("modify_qp", "static_rate") == IBV_RATE_100_GBPS);
  check_lacks("ib_write_bw -s 8M -n 600 --rate_limit 2.5 --rate_limit_type HW", "null",
              "times as much");
}

TEST_CASE("--latency_gap takes time, but none of a sample's") {
  const auto began = std::chrono::steady_clock::now();
  const both_sides done = run_and_verify({"ib_send_lat -n 5 --latency_gap 100000"});
  CHECK(std::chrono::steady_clock::now() - began >= 500ms);
  for (const side& end : {done.client, done.server})
    CHECK(end.rows()[0]["latency"]["min_us"] < 25000);
}

TEST_CASE("-f, --perform_warm_up and --wait_destroy set what is not measured") {
  CHECK(seconds_of(loopback("ib_write_bw -D 3 -f 1").rows()[0]["from_client"]) ==
        doctest::Approx(1).epsilon(0.1));
  const auto warmup = [](const std::string& flags) {
    return loopback("ib_read_bw -s 1M -n 40 -t 32 " + flags).rows()[0]["from_client"]["warmup"];
  };
  CHECK(warmup("") == 16);
  CHECK(warmup("--perform_warm_up") == 32);

  const trace seen;
  process waiting(seen.prefix("--profile mlx5-ib") +
                  ours("ib_read_lat --loopback -n 7 --wait_destroy 60"));
  waiting.await_output("\n 2 ");
  CHECK_FALSE(eventually([&] { return seen.sum("qp_totals", "read") != 0; }, 300ms));
  waiting.signal(SIGINT);
  CHECK(waiting.wait().exit_code == 0);
  CHECK(seen.sum("qp_totals", "read") == 14);
}

TEST_CASE("--data_validation covers immediates and XRC, and its debug flag names each burst") {
  for (const char* line : {"ib_write_bw --write_with_imm", "ib_write_lat --write_with_imm",
                           "ib_send_bw -c XRC", "ib_read_bw -c XRC -q 2"})
    run_and_verify({std::string(line) + " -s 300 -n 40 --data_validation"});
  CHECK(run_pair({"ib_write_bw --write_with_imm -s 300 --data_validation", "",
                  soft("--fault corrupt=9 --profile mlx5-ib")})
            .server.err == has("message 9 "));
  CHECK(loopback("ib_write_bw -s 8 -n 40 --data_validation_debug").err == has("messages 41 to 80"));
}

TEST_SUITE_END();
