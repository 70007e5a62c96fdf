// How queues are created and connected on providers with limits and defects of their own.

#include <infiniband/verbs.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <set>

#include <fmt/format.h>

#include "interop.hpp"
#include "rig/provider_rig.hpp"
#include "trace.hpp"

using namespace programs;

TEST_SUITE_BEGIN("queues");

TEST_CASE("a provider's broken ibv_wr_* is avoided aloud, and used only on request") {
  const command bnxt = soft("--profile bnxt");
  const both_sides avoided = run_and_verify({"ib_write_bw -s 8 -l 4 -n 100", "", bnxt});
  CHECK(avoided.client.option("posting") == "ibv_post_send");
  CHECK(avoided.client.err == has("soft0 posts with ibv_post_send, because Broadcom's ibv_wr_*"));
  CHECK_FALSE(contains(avoided.server.err, "Broadcom"));  // It posts nothing.
  CHECK_FALSE(contains(loopback("ib_write_bw -n 5 --posting post_send", bnxt).err, "Broadcom"));

  const side forced = loopback("ib_write_bw -n 5 --posting wr", bnxt);
  CHECK(forced.option("posting") == "ibv_wr");
  CHECK(forced.err == has("--posting wr may stall or go wrong on soft0, because Broadcom's"));
  CHECK(run_pair({"ib_send_bw -s 8 -l 4 -n 100 --posting wr --timeout 1", "", bnxt})
            .client.exit_code == 1);
}

TEST_CASE("a QP type that is refused without an errno is a missing feature") {
  // Without the flag, a refused extended CQ would leave EOPNOTSUPP behind by chance.
  check_refused("ib_write_bw -c UC --keep_locks --loopback", "soft0 has no UC queue pairs",
                "another type", 77, soft("--profile bnxt"));
}

TEST_CASE("the read depth is rounded to a power of two only where a NIC may round it") {
  const auto depth = [](const std::string& flags, const std::string& server_profile) {
    const trace client;
    const both_sides done =
        run_and_verify({"ib_read_bw -s 8 -n 200 " + flags, "", client.prefix("--profile bnxt"),
                        soft("--profile " + server_profile)});
    CHECK(done.server.option("outstanding_reads") == client.last("modify_qp", "max_rd_atomic"));
    return done.client.option("outstanding_reads");
  };
  CHECK(depth("", "bnxt") == 126);
  CHECK(depth("-o 12", "bnxt") == 12);
  CHECK(depth("-o 12", "mlx5-roce") == 8);
  check_interop({"ib_read_bw -s 8 -n 200"}, {.prefix = soft("--profile bnxt")});
}

TEST_CASE("rdma_cm agrees on the ECE options that both NICs have") {
  const auto options_set = [](const std::string& server_profile) {
    const trace both;
    run_and_verify({"ib_write_bw -R --control_by_tcp -q 2 -n 5 -i 1", "-i 1",
                    both.prefix("--profile mlx5-roce"),
                    both.prefix("--profile " + server_profile)});
    return both.all("set_ece", "options");
  };
  CHECK(options_set("dual-roce") == std::vector<std::string>(4, std::to_string(0b0111 & 0b1101)));
  CHECK(options_set("bnxt").empty());

  // In each role: both ends of the control connection, and both ends of the measured one.
  const trace with_stock;
  check_interop({"ib_write_lat -R -n 5"}, {.prefix = with_stock.prefix("--profile mlx5-roce")});
  CHECK(with_stock.all("set_ece", "options").size() >= 8);
}

TEST_CASE("rdma_cm's ADDR_CHANGE ends no connection") {
  for (const char* line : {"ib_send_bw -R -q 2 -n 5", "ib_send_lat -R -c UD -n 5"})
    run_and_verify({line, "", soft("--fault address-changes=1")});
}

TEST_CASE("a queue that is too large is refused with the sizes that would fit") {
  // This holds 1,024 send WQEs, or 512 with 1 to 64 inline bytes, or 4,096 receive WQEs.
  const command device = soft("--profile mlx5-ib --fault max-queue-bytes=65536");
  const auto refused = [&](const std::string& flags, const std::string& cause,
                           const std::string& remedy) {
    check_refused("ib_send_bw --loopback -s 8 -n 5000 " + flags, cause, remedy, 2, device);
  };
  refused("-t 512 -I 200", "-t 512 with -I 200 makes a larger send queue than soft0 allows",
          "use at most -t 204, or at most -I 64");
  refused("-t 2000", "-t 2000 makes a larger send queue than soft0 allows", "use at most -t 1024");
  refused("-r 5000", "-r 5000 makes a larger receive queue than soft0 allows", "at most -r 4096");
  refused("-t 512 -I 1000", "-I 1000 is more than soft0 allows", "use at most 988");
  for (const char* flags : {"-t 204 -I 200", "-t 512 -I 64", "-t 1024 -r 4096"})
    CHECK_FALSE(
        contains(loopback(fmt::format("ib_send_bw -s 8 -n 5000 {}", flags), device).err, "larger"));

  const side shallower = loopback("ib_write_bw -s 8 -I 900", device);
  CHECK(shallower.option("tx_depth") == 64);
  CHECK(shallower.option("signal_interval") == 64);
  CHECK(shallower.err == has("the default -t 128 with -I 900 makes a larger send queue than soft0 "
                             "allows; using 64"));
  const side less_inline = loopback("ib_send_lat -t 512", device);
  CHECK(less_inline.option("inline_bytes") == 64);
  CHECK(less_inline.err == has("with -t 512, soft0 has no room for the default -I 236; using 64"));
  const side fewer = run_and_verify({"ib_send_bw -c UD -s 8 -n 5000", "", device}).server;
  CHECK(fewer.option("rx_depth") == 4096);
  CHECK(fewer.err == has("the default -r 5000 makes a larger receive queue"));
}

TEST_CASE("off x86, the order of the last byte is asked of the device alone") {
  const auto in_order = [](const std::string& profile) {
    return loopback("ib_write_lat -n 5", soft("--fault unordered-cpu=1 --profile " + profile))
        .option("last_byte_in_order");
  };
  CHECK(in_order("mlx5-ib") == true);
  CHECK(in_order("mlx4") == false);
}

TEST_CASE("a datagram's GRH overwrites no other message") {
  const scratch_folder folder;
  std::ofstream(folder / "word") << "0x41414141";
  std::ofstream(folder / "memory") << std::string(1 << 18, '.');
  const both_sides done =
      run_and_verify({"ib_send_bw -c UD -s 64 -n 2000 --payload_file_path " + folder / "word",
                      "--mmap " + folder / "memory", soft("--profile mlx5-roce")});
  const std::string memory = contents_of(folder / "memory");
  const std::string message(64, 'A');
  std::size_t intact = 0;
  for (std::size_t at = 0; at < memory.size(); at += 64)
    intact += memory.compare(at, 64, message) == 0 ? 1U : 0U;
  CHECK(intact == done.server.option("cycle_bytes").get<std::size_t>() / 128);
}

TEST_CASE("a slow result from a very short run says so") {
  const command nic = soft("--sysfs device/uevent=x");
  CHECK(loopback("ib_write_bw -s 4K -n 5", nic).err == has("ms, so repeat it with -D"));
  const command slow = soft("--sysfs device/uevent=x --fault delay=25000");
  CHECK(loopback("ib_write_bw -s 4K -n 5", slow).err == has("one core or queue pair may be"));
}

TEST_CASE("libmlx5 gives each QP a UAR page, and no page to two threads" *
          doctest::skip(no_provider_rig)) {
  const provider_rig rig("--trace-wqes 1");
  constexpr std::size_t qps_per_thread = 10;
  run_and_verify({"ib_write_bw -s 8 -n 2 --threads 3 -q 10", "", rig.prefix()});
  std::map<std::uint64_t, std::pair<std::uint64_t, std::uint64_t>> register_of_qp;
  for (const traced_wqe& wqe : rig.wqes())
    register_of_qp[wqe["qpn"]] = {wqe["uar"], wqe["register"]};
  REQUIRE(register_of_qp.size() == 3 * qps_per_thread);

  // QP numbers rise in the order of creation, which is thread by thread.
  std::set<std::pair<std::uint64_t, std::uint64_t>> registers;
  std::map<std::uint64_t, std::set<std::size_t>> threads_of_page;
  for (std::size_t index = 0; const auto& [qpn, place] : register_of_qp) {
    registers.insert(place);
    threads_of_page[place.first].insert(index++ / qps_per_thread);
  }
  CHECK(registers.size() == register_of_qp.size());
  CHECK(threads_of_page.size() == 3 * 8);
  for (const auto& [page, threads] : threads_of_page) CHECK(threads.size() == 1);
}

TEST_CASE("libmlx5's limit on depth times WQE size is named" * doctest::skip(no_provider_rig)) {
  // A send queue has 32,768 blocks of 64 bytes, and a write has 36 bytes before its inline data.
  const provider_rig rig;
  check_refused("ib_write_bw --loopback -t 15000 -n 15000 -I 200",
                "-t 15000 with -I 200 makes a larger send queue than mlx5_0 allows",
                "use at most -t 8192, or at most -I 92", 2, rig.prefix());
}

// The rig's default is the system's libmlx5, which may be too old for this.
TEST_CASE("out-of-order placement is on at both ends or at neither" *
          doctest::skip(no_provider_rig || std::getenv("VERBENCH_RIG_LIBRARIES") == nullptr)) {
  const auto is_on = [](const std::string& line, const std::string& server_flags = "",
                        bool server_nic_has_it = true) {
    INFO(line, " against ", server_flags);
    const provider_rig rig;
    const both_sides done =
        run_and_verify({line + " -n 20", server_flags, rig.prefix("--out-of-order 1"),
                        rig.prefix(server_nic_has_it ? "--out-of-order 1" : "")});
    const bool on = done.client.option("out_of_order");
    CHECK(done.server.option("out_of_order") == on);
    std::size_t connected = 0;
    for (const rig_event& step : rig.events("modify_qp")) {
      if (step["state"] != IBV_QPS_INIT) continue;
      CHECK(step["driver_mask"] == (on ? 1 : 0));
      ++connected;
    }
    CHECK(connected >= 2);
    return on;
  };
  for (const char* line :
       {"ib_write_bw", "ib_send_bw -q 2 --use_old_post_send", "ib_send_lat -c XRC",
        "ib_send_bw -c DC", "ib_write_lat --write_with_imm", "ib_read_bw --data_validation"})
    CHECK(is_on(line));
  for (const char* line : {"ib_write_bw --no_enhanced_reorder", "ib_write_lat",
                           "ib_send_bw --data_validation", "ib_send_bw -c UD"})
    CHECK_FALSE(is_on(line));
  CHECK_FALSE(is_on("ib_write_bw", "--no_ddp"));
  CHECK_FALSE(is_on("ib_write_bw", "", false));
}

TEST_SUITE_END();
