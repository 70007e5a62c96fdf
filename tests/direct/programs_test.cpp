// --posting direct in the programs, on the provider rig. The rig fails a test for a malformed WQE,
// a wrong doorbell, or an overrun.

#include <set>

#include "programs/interop.hpp"
#include "programs/pair.hpp"
#include "rig/provider_rig.hpp"

using namespace programs;

namespace {

const std::string directly = " --posting direct";

both_sides run_directly(const std::string& line, const command& prefix) {
  INFO(line);
  const both_sides done = run_and_verify({.client = line + directly, .client_prefix = prefix});
  CHECK(done.client.option("posting") == "direct");
  return done;
}

/// Every verb on RC, UC, UD and DC.
std::vector<std::string> direct_lines() {
  std::vector<std::string> found;
  using enum verbench::connection_kind;
  for (const auto type : {rc, uc, ud, dc}) found = found + matrix_lines(type);
  REQUIRE(found.size() == 40);
  return found;
}

finished run_to_failure(const std::string& line, const command& prefix) {
  const finished done = run(prefix + ours(line + " --loopback"));
  CHECK(done.exit_code == 1);
  CHECK(table_rows(done.out).empty());
  return done;
}

}  // namespace

TEST_SUITE_BEGIN("direct" * doctest::skip(no_provider_rig));

TEST_CASE("every verb moves its data directly, on every type") {
  const provider_rig rig;
  for (const std::string& line : direct_lines()) {
    const bool has_data = !contains(line, "atomic") && !contains(line, "read");
    std::string sized = line + (contains(line, "atomic") ? "" : " -s 110");
    if (contains(line, "_lat")) {
      run_directly(sized + " -n 12", rig.prefix());
      if (has_data && thorough()) run_directly(sized + " -n 12 -I 0", rig.prefix());
      continue;
    }
    // The ring is shorter than the run, and a list's WQEs of three blocks straddle its end.
    sized += " -n 70 -t 16";
    run_directly(sized + " -l 8 --data_validation" + (has_data ? " -I 110" : ""), rig.prefix());
    run_directly(sized + " -Q 4", rig.prefix());
  }
}

TEST_CASE("direct posting works with the other options") {
  const provider_rig rig;
  for (const std::string line :
       {"ib_send_bw -s 20 -n 100 -r 8 --data_validation",  // These arrive in the CQE.
        "ib_send_bw -s 20 -n 100 -r 8 -q 3 --use-srq --recv_post_list 2",
        "ib_send_lat -c UD --use-srq -n 20", "ib_send_bw -c UD -a -I 100 -n 9",
        "ib_send_bw -s 8 -n 60 -b -q 10 -l 4", "ib_write_bw -s 8 -n 60 --threads 2 -q 2",
        "ib_send_bw -c DC -s 8 -n 60 -q 2 --log_dci_streams 2", "ib_write_lat -n 20 --reversed",
        "ib_write_bw -s 300 -I 300 -n 40", "ib_read_bw -s 8 -D 1 -f 0 -l 16",
        "ib_write_bw -s 8 -n 40 --rate_limit 2000 --rate_units p", "ib_send_lat -n 20 -U"}) {
    run_directly(line, rig.prefix());
  }
  run_directly("ib_send_bw -s 50 -n 100 -r 8 --data_validation",
               rig.prefix() + words("env MLX5_CQE_SIZE=128"));
}

TEST_CASE("the 16-bit indices of the send queue, the receive queue and the SRQ wrap") {
  const provider_rig rig;
  run_directly("ib_send_bw -s 8 -n 66000 -l 64 -Q 32", rig.prefix());
  run_directly("ib_send_bw -c DC -s 8 -n 66000 -l 64", rig.prefix());
}

TEST_CASE("a lone WQE goes by BlueFlame, and a list by one doorbell") {
  using enum traced_wqe::announced;
  const auto count = [](const std::string& flags, traced_wqe::announced how,
                        const std::string& variables = "") {
    const provider_rig rig("--trace-wqes 1");
    loopback("ib_write_bw -s 8 -n 32" + directly + flags, rig.prefix() + words("env " + variables));
    return std::ranges::count(rig.wqes(), how, &traced_wqe::how);
  };
  // One message is the check, 32 are the warm-up, and one ends the row.
  CHECK(count("", by_blueflame) == 66);
  CHECK(count(" -l 16", by_doorbell) == 4);
  CHECK(count("", by_doorbell, "MLX5_SHUT_UP_BF=1") == 66);
}

TEST_CASE("every list has the same addresses, as in perftest, unless the data is validated") {
  const auto addresses = [](const std::string& flags) {
    const provider_rig rig("--trace-wqes 1");
    run_and_verify({"ib_write_bw -s 8 -n 64 -l 16 " + flags, "", rig.prefix()});
    std::set<std::vector<std::uint8_t>> seen;
    const std::vector<traced_wqe> wqes = rig.wqes();
    for (const traced_wqe& wqe : wqes) {
      // Direct posting's check has a QP of its own.
      if (wqe["qpn"] == wqes.back()["qpn"]) seen.emplace(wqe.bytes.end() - 8, wqe.bytes.end());
    }
    return seen.size();
  };
  CHECK(addresses("--posting post_send") == 16);
  CHECK(addresses("--posting wr") == 16);
  CHECK(addresses("--posting direct") == 16);
  CHECK(addresses("--posting post_send --data_validation") >= 64);
}

TEST_CASE("each side may post in its own way, and perftest may be either side") {
  const provider_rig rig;
  const both_sides mixed = run_and_verify({.client = "ib_send_lat -n 20" + directly,
                                           .server_flags = "--use_old_post_send",
                                           .client_prefix = rig.prefix()});
  CHECK(mixed.client.option("posting") == "direct");
  CHECK(mixed.server.option("posting") == "ibv_post_send");
  CHECK(loopback("ib_write_bw -n 5 --posting auto", rig.prefix()).option("posting") == "ibv_wr");
  check_interop({"ib_send_bw -c DC -s 20 -n 50", "ib_send_lat -c UD -n 20", "ib_write_lat -n 20"},
                {.prefix = rig.prefix(), .our_flags = directly});
}

TEST_CASE("a NIC that spoils the first message fails the check, before anything is timed") {
  const provider_rig rig;
  for (const std::string program : {"ib_write_bw -c UC", "ib_send_lat -c UD", "ib_read_bw"}) {
    INFO(program);
    CHECK(
        run_to_failure(program + directly, rig.prefix("--corrupt-from 1 --corrupt-count 1")).err ==
        has("--posting direct failed its check, one message from mlx5_0 to itself"));
  }
  CHECK(run_to_failure("ib_atomic_bw" + directly, rig.prefix("--error-at 1 --error-code 2")).err ==
        has("local QP operation error"));
}

TEST_CASE("an error CQE is explained in the same words as through libmlx5") {
  const auto explained = [](const std::string& flags, const std::string& settings) {
    const provider_rig rig(settings);
    const std::string err = run_to_failure("ib_write_bw -s 8 -n 9 -Q 1" + flags, rig.prefix()).err;
    const std::size_t cause = err.find("at 8 bytes, ");
    REQUIRE_MESSAGE(cause != std::string::npos, err);
    return err.substr(cause, err.find(" [", cause) - cause);
  };
  std::set<std::string> texts;
  for (const int syndrome : {1, 2, 4, 5, 6, 0x10, 0x11, 0x12, 0x13, 0x14, 0x15, 0x16, 0x22, 0x7f}) {
    const std::string code = " --error-code " + std::to_string(syndrome);
    const std::string text = explained("", "--error-at 5" + code);
    CHECK(explained(directly, "--error-at 6" + code) == text);  // The check is one more WQE.
    texts.insert(text);
  }
  CHECK(texts.size() == 14);
}

TEST_CASE("what direct posting cannot do exits 77 with the reason") {
  const provider_rig rig;
  const auto refused = [](const std::string& line, const std::string& why, const command& prefix) {
    const finished done = run(prefix + ours(line + directly + " --loopback"));
    CHECK_MESSAGE(done.exit_code == 77, line);
    CHECK(done.err == has(why));
    CHECK(done.err == has("use --posting auto"));
  };
  refused("ib_send_lat", "needs an mlx5 device, such as a ConnectX, and soft0 is not", soft());
  refused("ib_send_lat -e", "cannot wait for -e", rig.prefix());
  refused("ib_write_bw --odp", "cannot use --odp", rig.prefix());
  refused("ib_write_bw -c XRC", "has no WQEs for XRC", rig.prefix());
  refused("ib_write_bw", "MLX5_QP_SIGNATURE", rig.prefix() + words("env MLX5_QP_SIGNATURE=1"));
  check_refused("ib_write_bw --loopback --keep_locks" + directly, "--keep_locks", "--posting");
  check_refused("ib_write_bw --use_old_post_send" + directly, "--use_old_post_send", "--posting");
  check_refused("ib_write_bw --posting fast", "--posting 'fast'", "post_send");
}

TEST_SUITE_END();
