// Each side's memory in results and logs, and which runs `compare` then matches.

#include <string>

#include <doctest/doctest.h>

#include <verbench/report/json.hpp>

#include "compare/made_up_fabric.hpp"
#include "compare/made_up_text.hpp"
#include "compare/samples.hpp"
#include "results/comparison/compare.hpp"

namespace memory_tests {
namespace {

namespace vb = verbench;
namespace results = verbench::tools::results;
using samples::parsed;
using samples::replaced;
using support::has;

const vb::memory_info host{};
const vb::memory_info cuda{vb::memory_kind::cuda, vb::registration_method::dmabuf, 0, "H100"};
const vb::memory_info rocm{vb::memory_kind::rocm, vb::registration_method::dmabuf, 0, "MI300X"};
const vb::memory_info heap{.kind = vb::memory_kind::cuda, .allocation = "heap"};

struct bandwidth_run {
  vb::memory_info client;
  vb::memory_info server;
  vb::verb_kind verb = vb::verb_kind::write;
  bool reversed = false;

  [[nodiscard]] std::string file_of(vb::role side = vb::role::client) const {
    vb::result run;
    run.side = side;
    run.variant = {vb::test_kind::bandwidth, verb, vb::connection_kind::rc};
    run.settings.sizes = {65536};
    run.settings.reversed = reversed;
    run.local.device = run.peer.device = "mlx5_0";
    run.local.memory = side == vb::role::client ? client : server;
    run.peer.memory = side == vb::role::client ? server : client;
    vb::row& done = run.rows.emplace_back();
    done.size = 65536;
    done.bandwidth = {.messages_per_s = 1e10 / 65536, .bytes_per_s = 1e10};
    return vb::report::dump(vb::report::as_json(run));
  }
};

std::string writes(const vb::memory_info& from, const vb::memory_info& to) {
  return bandwidth_run{from, to}.file_of();
}

/// The summary, or the reason why there is none.
std::string compared(const std::string& older, const std::string& newer,
                     const results::criteria& chosen = {}) {
  try {
    return results::compare_results(parsed(older), parsed(newer), chosen).text;
  } catch (const vb::error& problem) {
    return problem.what();
  }
}

const has matched("0 worse, 0 improved, 0 unclear, 1 the same");

has unmatched(const std::string& change) {
  return has("differs (" + change + "); --ignore-memory compares it anyway");
}

const std::string host_log = made_up_text::banner{}.text() + made_up_text::table(80);
const std::string cuda_log = "initializing CUDA\n" + host_log;

}  // namespace

TEST_CASE("the client's file and the server's name a run alike, by the payload's direction") {
  const auto check_name = [](const bandwidth_run& run, const std::string& name) {
    CHECK(parsed(run.file_of(vb::role::client)).tests.at(0).name == name);
    CHECK(parsed(run.file_of(vb::role::server)).tests.at(0).name == name);
    CHECK(compared(run.file_of(vb::role::client), run.file_of(vb::role::server)) == matched);
  };
  check_name({host, host}, "ib_write_bw RC");
  check_name({cuda, cuda}, "ib_write_bw RC CUDA");
  check_name({cuda, host}, "ib_write_bw RC CUDA to host");
  check_name({cuda, rocm}, "ib_write_bw RC CUDA to ROCm");
  check_name({cuda, host, vb::verb_kind::write, true}, "ib_write_bw RC host to CUDA");
  check_name({cuda, host, vb::verb_kind::read}, "ib_read_bw RC host to CUDA");
  check_name({cuda, host, vb::verb_kind::read, true}, "ib_read_bw RC CUDA to host");
}

TEST_CASE("runs on different memory match only with --ignore-memory") {
  const std::vector<std::pair<std::string, std::string>> files{
      {"host", writes(host, host)},
      {"CUDA", writes(cuda, cuda)},
      {"CUDA heap", writes(heap, heap)},
      {"ROCm", writes(rocm, rocm)},
      {"CUDA to host", writes(cuda, host)},
      {"host to CUDA", writes(host, cuda)},
      {"device", writes({vb::memory_kind::device}, {vb::memory_kind::device})}};
  for (const auto& [before, older] : files) {
    for (const auto& [now, newer] : files) {
      const std::string change = fmt::format("{} -> {}", before, now);
      CHECK(compared(older, newer) == (before == now ? matched : unmatched(change)));
      const std::string anyway = compared(older, newer, {.ignore_memory = true});
      CHECK(anyway == matched);
      CHECK(support::contains(anyway, "memory: " + change) == (before != now));
    }
  }
}

TEST_CASE("a file that records no memory is of host memory") {
  const std::string older = replaced(writes(host, host), "\"memory\"", "\"unheard_of\"");
  CHECK(compared(older, writes(host, host)) == has("The environments are the same"));
  CHECK(compared(older, writes(host, cuda)) == unmatched("host -> host to CUDA"));
}

TEST_CASE("a suite's row of one name is not matched across memories, unless it has no figures") {
  const auto suite_of = [](const std::string& status, const std::string& second_run) {
    return fmt::format(
        R"({{"schema":1,"kind":"suite","suite":"s","status":"ok","rows":[
            {{"name":"one","result":"PASS","status":0,"runs":[{}]}},
            {{"name":"two","result":{},"runs":[{}]}}]}})",
        bandwidth_run{host, host, vb::verb_kind::read}.file_of(), status, second_run);
  };
  const std::string on_gpu = suite_of(R"("PASS","status":0)", writes(cuda, cuda));
  const std::string found = compared(on_gpu, suite_of(R"("PASS","status":0)", writes(host, host)));
  CHECK(found == has("Not matched:\n  the memory of two differs (CUDA -> host)"));
  CHECK(found == has("two: is absent now"));
  CHECK(compared(on_gpu, suite_of(R"("FAIL","status":1)", "")) == has("two: fails now"));
}

TEST_CASE("another GPU model or registration method is noted, and still compared") {
  vb::memory_info other = cuda;
  other.registration = vb::registration_method::peer_memory;
  other.gpu_name = "H200";
  const std::string found = compared(writes(host, cuda), writes(host, other));
  CHECK(found == has("The environments differ:\n"
                     "  target gpu_name: H100 -> H200  [ ib_write_bw RC host to CUDA ]\n"
                     "  target registration: dma-buf -> peer memory  ["));
  CHECK(found == matched);
}

TEST_CASE("a log shows one side's memory, and matches the JSON that agrees with it") {
  CHECK(compared(host_log, writes(host, host)) == matched);
  CHECK(compared(host_log, writes(host, cuda)) == unmatched("host -> host to CUDA"));
  CHECK(compared(host_log, cuda_log) == unmatched("host -> CUDA"));
  CHECK(compared(cuda_log, writes(cuda, cuda)) == matched);
  CHECK(compared(cuda_log, writes(cuda, host)) == has("target: unknown memory -> host memory"));
  CHECK(compared(cuda_log, writes(host, cuda)) == unmatched("CUDA -> host to CUDA"));
  CHECK(compared(cuda_log, writes(rocm, rocm)) == unmatched("CUDA -> ROCm"));
  CHECK(compared(host_log + cuda_log, writes(cuda, host)) ==
        has("ib_write_bw RC CUDA -> ib_write_bw RC CUDA to host"));
  CHECK(compared("$ ib_write_bw --use_cuda=0 --peer_memory host node2\n" + host_log,
                 writes(cuda, cuda)) == unmatched("CUDA to host -> CUDA"));
}

TEST_CASE("a server's log shows the target's memory") {
  const auto side = [](bool of_client) {
    return made_up_text::banner{.of_client = of_client}.text() +
           made_up_text::addresses(of_client ? 1 : 2, of_client ? 2 : 1) + made_up_text::table(80);
  };
  const std::string server = made_up_text::waiting + "initializing CUDA\n" + side(false);
  CHECK(compared(server, writes(host, cuda)) == matched);
  CHECK(compared(cuda_log, server) == unmatched("CUDA as source -> CUDA as target"));
  CHECK(made_up_text::summary_of(parsed(server + side(true))) == "ib_write_bw RC host to CUDA: 80");
}

TEST_CASE("verbench's notices show both sides' memory, in one terminal too") {
  const std::string gpu = "on ROCm GPU 1 (MI300X, 0000:3b:00.0), registered as dma-buf\n";
  const std::string client = "ib_write_bw: the server's messages are " + gpu;
  const std::string server = "ib_write_bw: allocated 131,072 bytes of GPU buffer " + gpu +
                             "ib_write_bw: the client's messages are in host memory\n";
  const std::string banner = made_up_text::banner{.of_client = false}.text();
  const std::vector<std::string> logs{
      client + host_log, made_up_text::waiting + server + banner + made_up_text::table(80),
      made_up_text::waiting + client + server + banner + host_log,
      made_up_text::waiting + server + banner + client + host_log};
  for (const std::string& log : logs)
    CHECK(made_up_text::summary_of(parsed(log)) == "ib_write_bw RC host to ROCm: 80");
  const std::string managed =
      "the server's messages are on CUDA GPU 0 (H100, 0000:3b:00.0, managed memory), registered\n";
  CHECK(made_up_text::summary_of(parsed(managed + host_log)) ==
        "ib_write_bw RC host to CUDA managed: 80");
}

TEST_CASE("OSU's runs are told apart by their buffers too") {
  const auto osu = [](const std::string& vendor, const std::string& source) {
    return fmt::format(
        "# OSU MPI{} Bandwidth Test\n# Send Buffer on {} and Receive Buffer on HOST (H)\n"
        "# Size Bandwidth (MB/s)\n8 125.00\n",
        vendor, source);
  };
  CHECK(compared(osu("", "HOST (H)"), osu("-CUDA", "HOST (H)")) == matched);
  CHECK(compared(osu("", "HOST (H)"), osu("-ROCM", "DEVICE (D)")) ==
        unmatched("host -> ROCm to host"));
}

TEST_CASE("fabrics match only if the runs and each rank have the same memory") {
  const std::string on_host(made_up::fabric_document);
  const std::string one_gpu =
      replaced(on_host, R"("host":"b",)",
               R"("host":"b","memory":{"kind":"cuda","registration":"dma-buf"},)");
  const std::string on_gpus =
      replaced(one_gpu, R"("mpi":)", R"("source_memory":"cuda","target_memory":"host","mpi":)");
  CHECK(compared(on_host, on_gpus) == unmatched("host -> CUDA to host"));
  CHECK(compared(on_host, one_gpu) == has("the memory of b mlx5_1:2 differs (host -> CUDA)"));
  CHECK(compared(on_host, on_gpus, {.ignore_memory = true}) == has("memory: host -> CUDA to host"));
  const std::string found = compared(on_gpus, replaced(on_gpus, "dma-buf", "peer memory"));
  CHECK(found == has("fabric, ib_write_bw RC CUDA to host on 3 ranks"));
  CHECK(found == has("registration: dma-buf -> peer memory  [ b ]"));
}

}  // namespace memory_tests
