#include "check/loopback.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <new>
#include <thread>
#include <vector>

#include <verbench/any_benchmark.hpp>
#include <verbench/setup/usable_ports.hpp>
#include <verbench/verbs/counters.hpp>

#include "bench/catalogue.hpp"
#include "remote/gpus.hpp"

namespace verbench::tools::check {
namespace {

constexpr std::uint64_t message_bytes = 128U << 10;
constexpr std::uint64_t srd_message_bytes = 8U << 10;  ///< A send on EFA is one packet.
constexpr std::uint64_t validated_bytes = 1U << 20;    ///< The warm-up validates as much again.

/// Enough for 10 ms of traffic, so that the NIC stays busy while the thread sleeps or waits for a
/// CPU. The rate of a software device says nothing about what it carries.
std::uint64_t queue_depth_for(const port_facts& port, const ibv_device_attr& limits) {
  constexpr double queued_s = 0.01;
  double gbps = port.software ? 0 : port.line_rate_gbps;
  if (port.pcie) gbps = std::min(gbps, port.pcie->gbps);
  const auto messages = static_cast<std::uint64_t>(gbps * 1e9 / 8 * queued_s / message_bytes);
  const auto most = static_cast<std::uint64_t>(std::min(limits.max_qp_wr, limits.max_cqe) / 2);
  return std::min(std::clamp<std::uint64_t>(messages, 48, 4096), most);
}

row loopback_row(connection_kind connection, const options& opts) {
  // Early EFA devices cannot write.
  const bool writes = connection == connection_kind::rc;
  const std::vector<compiled_variant> variants =
      program_named(writes ? "ib_write_bw" : "ib_send_bw")->variants();
  const variant_id variant{test_kind::bandwidth, writes ? verb_kind::write : verb_kind::send,
                           connection};
  result run;
  any_benchmark(variants, variant, opts).loopback(run);
  return run.rows.at(0);
}

/// What the port carries while this process sends nothing.
double other_traffic_gbps(const detail::port& port) {
  constexpr std::chrono::milliseconds sample_time{50};
  constexpr double bits_per_count = 32;
  const detail::counter_snapshot before(port);
  std::this_thread::sleep_for(sample_time);
  std::uint64_t most = 0;
  for (const counter& each : before.increases()) {
    if (each.name == "counters/port_xmit_data" || each.name == "counters/port_rcv_data")
      most = std::max(most, each.increase);
  }
  return static_cast<double>(most) * bits_per_count / std::chrono::nanoseconds(sample_time).count();
}

double waiting_share_of(const row& done) {
  const disturbance lost = done.client_disturbance.value_or(disturbance{});
  if (lost.elapsed_ns == 0) return 0;
  return static_cast<double>(lost.run_queue_wait_ns.value_or(0) + lost.steal_ns.value_or(0)) /
         static_cast<double>(lost.elapsed_ns);
}

/// Leaves out which end failed, the size and the addresses, which are the same in every such run.
std::string brief_cause(std::string_view cause) {
  constexpr std::string_view from_server = "the server stopped: ";
  if (cause.starts_with(from_server)) cause.remove_prefix(from_server.size());
  if (const std::size_t comma = cause.find(", ");
      cause.starts_with("at ") && comma != std::string_view::npos)
    cause.remove_prefix(comma + 2);
  return std::string(cause.substr(0, cause.find(" [")));
}

loopback_figures validate_and_measure(const observed_port& tested, loopback_memory memory,
                                      start_barrier& barrier, const announcer& start) {
  const port_facts& port = tested.facts;
  start("opening the device");
  const detail::port opened = detail::likeliest_port(port.device, port.number);
  options opts{.device = port.device, .device_port = port.number};
  const connection_kind connection = default_connection(opts);
  opts.size = connection == connection_kind::rc ? message_bytes : srd_message_bytes;
  held_gpus gpu;
  if (memory != loopback_memory::host) {
    start("starting its GPU");
    (memory == loopback_memory::cuda ? opts.cuda_gpu : opts.rocm_gpu) = "auto";
    gpu.open(opts, opened.identity());
  }

  if (tested.loopbacks.empty()) {
    start("validating the loopback");
    options validated = opts;
    validated.data_validation = true;
    validated.iterations = validated_bytes / *opts.size;
    loopback_row(connection, validated);
  }

  barrier.arrive();
  barrier.wait();
  start("measuring the loopback");
  opts.duration_s = 1;
  opts.margin_s = 0;
  if (connection == connection_kind::rc) {
    // A thread that sleeps gets a CPU sooner than one that spins, and takes none from a job.
    opts.events = true;
    opts.tx_depth = queue_depth_for(port, opened.limits);
    opts.signal_interval = std::max<std::uint64_t>(*opts.tx_depth / 16, 1);
  }
  const row done = loopback_row(connection, opts);
  return {done.bandwidth->bytes_per_s * 8 / 1e9, waiting_share_of(done),
          other_traffic_gbps(opened)};
}

}  // namespace

start_barrier::start_barrier(std::size_t children, deadline latest) : latest_(latest) {
  void* const memory =
      ::mmap(nullptr, sizeof *absent_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) detail::fail_to("map shared memory");
  absent_ = new (memory) std::atomic<std::size_t>(children);
}

start_barrier::~start_barrier() { ::munmap(absent_, sizeof *absent_); }

void start_barrier::arrive() {
  if (!std::exchange(has_arrived_, true)) --*absent_;
}

void start_barrier::wait() const {
  while (*absent_ != 0 && !detail::expired(latest_))
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

void run_loopback(const observed_port& port, loopback_memory memory, start_barrier& barrier,
                  loopback_report& found, const announcer& start) try {
  found.figures = validate_and_measure(port, memory, barrier, start);
} catch (const std::exception& thrown) {
  barrier.arrive();
  const error problem = detail::as_error(thrown);
  found.problem = {problem.kind() == failure::run_failed && !is_shortage(thrown),
                   brief_cause(problem.cause()), problem.remedy()};
}

}  // namespace verbench::tools::check
