// Rings of requests with each verb, connection type, kind of memory and NIC. Every row of these
// runs ends by validating one message of each class, so a run that passes has moved the right
// bytes.

#include "programs/pair.hpp"
#include "rig/provider_rig.hpp"

namespace mix_matrix_test {
namespace {

using namespace programs;  // NOLINT(google-build-using-namespace)
using verbench::connection_kind;

const std::string all_verbs =
    "verbench mix --op read:64:30,write:4K:10,send:100:10,send_imm:9:5,write_imm:300:5,"
    "fetch_add:8:3,compare_swap:8:2 -n 200 ";

void check_counts(const side& client) {
  const std::uint64_t qps =
      client.option("queue_pairs").get<std::uint64_t>() -
      (client.option("probe_qp") == "own" ? client.option("threads").get<std::uint64_t>() : 0);
  CHECK(client.option("working_set_bytes") > 0);
  REQUIRE(client.rows().size() == client.option("sizes_bytes").size());
  for (const json& row : client.rows()) {
    const json& flow = row["from_client"];
    CHECK(flow["sent"] == qps * client.option("iterations").get<std::uint64_t>());
    CHECK((flow["lost"] == 0 || flow["lost"].is_null()));
    // The answering side of a validated ping-pong misses one sample in each burst.
    if (!row["latency"].is_null() && client.option("signal_interval") == 1 &&
        client.option("reversed") == false)
      CHECK(row["latency"]["samples"] == flow["sent"]);
  }
}

/// Once as it is, and once with every byte of every message checked.
void check_both_ways(const std::string& line, const command& prefix = soft()) {
  INFO(line);
  check_counts(loopback(line, prefix));
  check_counts(loopback(line + " --data_validation", prefix));
}

/// An SRQ cannot validate the sends of several QPs.
std::string spread_for(const std::string& line, std::size_t turn) {
  if (contains(line, "atomic")) return " -n 40 -q 2 --working_set 64K --regions 3 --access zipf";
  const bool shares_receives =
      contains(line, "send") && (contains(line, "XRC") || contains(line, "DC"));
  const std::string qps = shares_receives ? "" : " -q 3";
  if (turn % 2 == 0) return " -n 40 -s 64,300 --working_set 256K --regions 7 --access zipf" + qps;
  return contains(line, "SRD") && !contains(line, "send") ? " -n 40 --regions 2" + qps
                                                          : " -n 40 -s 101 --sge 2" + qps;
}

}  // namespace

TEST_SUITE_BEGIN("mix_matrix");

TEST_CASE("every variant runs with a working set and with a scatter list") {
  for (const std::string& line : matrix_lines(false)) {
    check_both_ways(line + spread_for(line, 0));
    check_both_ways(line + spread_for(line, 1) + " --use_old_post_send");
  }
}

TEST_CASE("rings go with threads, both directions, lists, inline data and an SRQ") {
  for (const char* const line :
       {"ib_write_lat --threads 2 -q 2 --working_set 8K --access zipf", "ib_write_lat -q 2 -s 1",
        "ib_send_lat --sge 3 -I 64 -s 50 --reversed", "ib_send_bw -b --sge 2 -s 1K --use-srq",
        "ib_read_bw -b --regions 5 -l 4 -s 8", "ib_write_bw --threads 2 --working_set 4M -R"})
    check_both_ways(std::string(line) + " -n 300");
  // The posted receives go round the 7 buffers more than once, or only in part.
  for (const char* const flags : {"-r 2", "-r 10", "-r 16 --recv_post_list 3"})
    check_both_ways(std::string("ib_send_bw -s 1K --working_set 7K -n 100 ") + flags);
  check_counts(loopback("ib_send_lat -q 4 --use-srq -n 300"));
  CHECK(loopback("ib_write_lat -q 3 -D 1 -f 0").rows().at(0)["iterations"] > 3);
}

TEST_CASE("a mix of all verbs runs in every way") {
  for (const char* const flags :
       {"", "--use_old_post_send", "-Q 7", "-l 6 -Q 3 --use_old_post_send", "-c XRC", "-R", "-e",
        "--load 50k --arrivals fixed -q 3 --threads 2", "--sge 2 -I 200 --regions 5 --access zipf"})
    check_both_ways(all_verbs + flags);
  check_counts(loopback(all_verbs + "--probe fetch_add:8 -q 2 --threads 2 --data_validation"));
  check_both_ways("verbench mix -c UC --op send:64,write:1K,write_imm:8,send:500 -n 200");
  check_both_ways("verbench mix -c UD --op send:64,send_imm:500 -n 200 --use_old_post_send");
  // From the second row on, validated batches follow a timed loop that has used the receives.
  for (const std::string& line :
       {all_verbs + "--recv_post_list 3", all_verbs + "-c XRC",
        std::string("verbench mix -c UC --op send:64,write:1K,write_imm:8 -n 200"),
        std::string("verbench mix -c UD --op send:64,send_imm:500 -n 200")})
    CHECK(loopback(line + " --load 50k --data_validation --repeat 3").rows().size() == 3);
}

TEST_CASE("a mix keeps each NIC's rules, and its figures when work is delayed and reordered") {
  for (const char* const profile : {"mlx4", "bnxt", "qedr", "qib"})
    check_both_ways(all_verbs + "--regions 2", soft(std::string("--seed 5 --profile ") + profile));
  // On iWARP a send that finds no receive ends the connection, and only the sends take credits.
  for (const char* const flags : {"-r 4", "-r 16 -l 4", "--load 50k -r 4"})
    check_both_ways(
        std::string("verbench mix --op read:64:5,write:1K:2,send:100:3 -n 500 ") + flags,
        soft("--profile cxgb4"));
}

TEST_CASE("rings work between two GPUs, whose memory the CPU cannot touch") {
  for (const std::string& line :
       {all_verbs + "--load 50k --sge 2 --regions 3",
        std::string("ib_write_lat -q 2 --regions 3 --working_set 12K --access zipf -n 100"),
        std::string("ib_send_bw --working_set 1M -s 1K -n 100")})
    check_both_ways(line + " --use_cuda=0 --peer_memory cuda:0", soft("--gpus 1"));
}

TEST_CASE("data that is lost or corrupt fails a run with rings") {
  const auto failure_of = [](const std::string& line, const std::string& device) {
    const finished done = run(soft(device) + ours(line + " --loopback"));
    CHECK_MESSAGE(done.exit_code == 1, line);
    return done.err;
  };
  const std::string mix = "verbench mix --op read:64:9,write:1K:1 -n 200";
  CHECK(failure_of(mix, "--fault drop-writes-after=300") ==
        has("a write, on queue pair 1 completed but never landed"));
  CHECK(failure_of(mix + " --data_validation", "--fault corrupt=333") == has("message 333, a "));
  for (const char* const flags : {" --load 50k", " --slo p50=1s"}) {
    CHECK(failure_of(mix + " --data_validation" + flags, "--fault corrupt=333") ==
          has("message 333, a "));
  }
  CHECK(failure_of(mix + " --data_validation --sge 4", "--fault corrupt=50") == has("is corrupt"));
  CHECK(failure_of(mix + " --data_validation --sge 4", "--fault corrupt=50") ==
        has("try --posting post_send"));
  CHECK(failure_of(mix + " --load 10k -q 2", "--fault error-after=500") == has("in the mix, "));
  CHECK(failure_of("ib_write_bw -c UC --regions 2 -s 64 -n 100", "--fault drop-writes-after=150") ==
        has("stopped arriving"));
  CHECK(failure_of("ib_read_bw --working_set 1M -n 20 --use_cuda=0",
                   "--gpus 1 --fault drop-gpu-writes-after=30") == has("never landed"));

  const side lossy =
      loopback("verbench mix -c UD --op send:64,send:500 -n 400", soft("--fault loss=10"));
  CHECK(lossy.rows()[0]["from_client"]["lost"] > 15);
  CHECK(lossy.rows()[0]["from_client"]["lost"] < 70);
  CHECK(lossy.err == has("includes no round trip"));
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("mix_providers");

TEST_CASE("libmlx5 takes the WRs of rings" * doctest::skip(no_provider_rig)) {
  const provider_rig rig;
  for (const char* const flags : {"", "--use_old_post_send --sge 4 -I 128", "-c XRC --sge 3",
                                  "-c DC --regions 3 -l 4", "-c DC --load 20k --sge 2"})
    check_both_ways(all_verbs + flags, rig.prefix());
  for (const char* const line : {"ib_write_lat -c DC -q 2", "ib_send_lat -c UD -q 2 --sge 2 -I 64",
                                 "ib_read_bw --sge 30 -s 4K"})
    check_both_ways(std::string(line) + " -n 30", rig.prefix());
  check_counts(loopback(all_verbs + "-q 2", rig.prefix("--out-of-order 1")));
  check_refused("ib_write_bw --sge 31 --loopback", "--sge 31", "use at most 30", 2, rig.prefix());
}

TEST_CASE("libefa takes the WRs of rings, which complete in any order" *
          doctest::skip(no_provider_rig)) {
  const provider_rig rig("--provider efa");
  const std::string mix =
      std::string("verbench mix -c SRD -n 200 --op read:16K:5,send:100:2,send:900:1") +
      (old_libefa ? "" : ",write:4K:1,write_imm:8:1");
  for (const char* const flags : {"", " --load 20k -q 2 --regions 2"})
    check_both_ways(mix + flags, rig.prefix());
  for (const std::string& line : matrix_lines(connection_kind::srd)) {
    if (!old_libefa || !contains(line, "write"))
      check_both_ways(line + spread_for(line, 1), rig.prefix());
  }
  check_refused("ib_read_bw -c SRD --sge 2 --loopback", "--sge 2", "use at most 1", 2,
                rig.prefix());
  check_refused("verbench mix -c SRD --op read:8,send:16K --loopback", "a send, 16384",
                "use at most 8928", 2, rig.prefix());
}

TEST_SUITE_END();

}  // namespace mix_matrix_test
