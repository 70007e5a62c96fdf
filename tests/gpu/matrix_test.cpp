// Every test on the stand-in GPUs, whose memory crashes a CPU that touches it.

#include <fmt/format.h>

#include "programs/interop.hpp"
#include "programs/trace.hpp"
#include "rig/provider_rig.hpp"

using namespace programs;
using verbench::connection_kind;

namespace {

const std::string both_on_cuda = " --use_cuda=0 --peer_memory cuda:0";

void check_on_gpus(const std::string& line, const command& prefix) {
  const both_sides done = run_and_verify({.client = line + both_on_cuda, .client_prefix = prefix});
  for (const side& end : {done.client, done.server}) {
    CHECK(end.report["local"]["memory"]["kind"] == "cuda");
    CHECK(end.report["peer"]["memory"]["kind"] == "cuda");
    CHECK(end.option("inline_bytes") == 0);
  }
}

/// Messages that are small enough to be inlined, and to arrive inside a CQE.
std::string with_small_messages(const std::string& line) {
  return line + (contains(line, "_bw") ? " -s 8 -n 100" : " -s 8 -n 10");
}

}  // namespace

TEST_SUITE_BEGIN("gpu_matrix");

TEST_CASE("every variant runs between two GPUs") {
  for (const bool rdma_cm : {false, true}) {
    for (const std::string& line : matrix_lines(rdma_cm)) {
      if (rdma_cm && !thorough() && !contains(line, "write_lat") && !contains(line, "UD")) continue;
      check_on_gpus(with_small_messages(line), soft("--gpus 1"));
    }
  }
}

TEST_CASE("every program validates its data between two GPUs") {
  for (const std::string& program : all_programs)
    check_on_gpus(program + " --data_validation -n 300 -s 8", soft("--gpus 1"));
}

TEST_CASE("sweeps, both directions, threads and other options run between two GPUs") {
  for (const char* const line :
       {"ib_write_lat -a -n 5", "ib_send_bw -c UD -a -n 5", "ib_read_bw -b -q 2 -n 50 --mr_per_qp",
        "ib_atomic_bw -b -n 50", "ib_write_bw --threads 2 -n 50", "ib_write_lat -n 300 -s 1",
        "ib_write_lat --threads 2 --mr_per_qp -n 20", "ib_send_bw --use-srq -q 2 -l 4 -n 64",
        "ib_write_bw -O --reversed -n 50", "ib_send_lat -e -n 20"})
    check_on_gpus(line, soft("--gpus 1"));
}

TEST_CASE("every program runs on iWARP between two GPUs") {
  for (const std::string& program : all_programs) {
    if (!contains(program, "atomic"))
      check_on_gpus(program + " -n 20", soft("--gpus 1 --profile irdma"));
  }
}

TEST_CASE("every program runs from ROCm to host memory, and the reverse") {
  for (const std::string& program : all_programs) {
    for (const std::string memory : {" --use_rocm=0", " --peer_memory rocm:0"}) {
      const both_sides done = run_and_verify({.client = fmt::format("{} -n 20{}", program, memory),
                                              .client_prefix = soft("--gpus 1")});
      const bool on_client = contains(memory, "use_rocm");
      CHECK(done.client.report["local"]["memory"]["kind"] == (on_client ? "rocm" : "host"));
      CHECK(done.client.report["peer"]["memory"] == done.server.report["local"]["memory"]);
      CHECK(done.server.report["local"]["memory"]["kind"] == (on_client ? "host" : "rocm"));
    }
  }
}

TEST_CASE("write latency says how each side noticed an arrival") {
  const both_sides done = run_and_verify({.client = "ib_write_lat -n 50 --use_cuda=0",
                                          .client_prefix = soft("--gpus 1 --fault delay=300"),
                                          .server_prefix = soft()});
  const json& memory = done.server.report["peer"]["memory"];
  CHECK(memory["arrival"] == "loopback_read");
  CHECK(memory["loopback_read_us"] >= 300);
  CHECK_FALSE(done.server.report["local"]["memory"].contains("arrival"));
  CHECK(done.server.err == has("us on the client), which are part of the latency"));
  const side with_imm = loopback("ib_write_lat --write_with_imm --use_cuda=0", soft("--gpus 1"));
  CHECK(with_imm.report["local"]["memory"]["arrival"].is_null());
}

TEST_CASE("no timed loop calls the GPU's driver") {
  for (const std::string& program : all_programs) {
    const trace seen;
    run_and_verify({.client = program + " -s 8 -n 3000 --use_cuda=0",
                    .client_prefix = seen.prefix("--gpus 1"),
                    .server_prefix = soft()});
    // Each call is traced with the number of WRs that were posted before it.
    std::uint64_t longest_gap = 0;
    std::uint64_t before = 0;
    for (const std::string& sends : seen.all("gpu_call", "sends")) {
      const std::uint64_t posted = std::stoull(sends);
      longest_gap = std::max(longest_gap, posted - before);
      before = posted;
    }
    INFO(program);
    CHECK(longest_gap >= 3000);
  }
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("gpu_stock");

TEST_CASE("every program runs on a GPU against stock perftest in host memory") {
  std::vector<std::string> lines{"ib_send_lat -c UD -R -n 20", "ib_write_lat -R -n 300"};
  if (thorough()) lines.insert(lines.end(), {"ib_write_lat -a -n 5", "ib_send_bw -a -n 5"});
  for (const std::string& program : all_programs) lines.push_back(program + " -n 20");
  check_interop(lines, {.prefix = soft("--gpus 1"), .our_flags = "--use_cuda=0"});
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("gpu_providers" * doctest::skip(no_provider_rig));

TEST_CASE("on libmlx5, which scatters small messages to the CQE, every variant runs on GPUs") {
  for (const connection_kind type : {connection_kind::rc, connection_kind::uc, connection_kind::ud,
                                     connection_kind::xrc, connection_kind::dc}) {
    for (const std::string& line : matrix_lines(type)) {
      for (const std::string posting : {"auto", "direct"}) {
        if (posting == "direct" && type == connection_kind::xrc) continue;
        // RC has every verb. On the other types, only these differ in what the CPU could touch.
        const bool differs = contains(line, "send_lat") || contains(line, "write_lat");
        if (!thorough() && (contains(line, "_imm") || (type != connection_kind::rc && !differs)))
          continue;
        const provider_rig rig("--gpus 1");
        check_on_gpus(with_small_messages(line) + " --posting " + posting, rig.prefix());
      }
    }
  }
}

TEST_CASE("on libefa, every variant runs on GPUs") {
  // Debian 12's libefa has no writes, so those wait for tests/run --all.
  const bool has_writes = std::getenv("VERBENCH_RIG_LIBRARIES") != nullptr;
  for (const std::string& line : matrix_lines(connection_kind::srd)) {
    if (contains(line, "ib_write") && !has_writes) continue;
    const provider_rig rig("--provider efa --gpus 1");
    check_on_gpus(with_small_messages(line), rig.prefix());
  }
}

TEST_SUITE_END();
