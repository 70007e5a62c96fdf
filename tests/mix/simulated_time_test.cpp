// An open loop on the embedded device, against queueing theory. The loop and the device's fixed
// service time both go by a simulated clock, so no figure depends on this machine.

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <ctime>
#include <limits>
#include <utility>
#include <vector>

#include <verbench/kernel.hpp>

#include "device/rig.hpp"

namespace vb = verbench;

namespace {

constexpr double service_us = 100;
constexpr std::uint64_t ns_per_reading = 500;
constexpr std::uint64_t no_stall = std::numeric_limits<std::uint64_t>::max();

/// Time passes only when this thread reads the clock, and once more in a stall.
struct simulated_clock {
  bool is_on = false;
  std::uint64_t ns = 1'000'000'000;
  std::uint64_t stall_at_ns = no_stall;
  std::uint64_t stall_ns = 0;
};
thread_local simulated_clock simulated;

constexpr std::uint64_t write_extra_us = 300;
decltype(ibv_context_ops::post_send) device_post_send = nullptr;

int post_with_slow_writes(ibv_qp* qp, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
  if (wr->opcode == IBV_WR_RDMA_WRITE) simulated.ns += write_extra_us * 1000;
  return device_post_send(qp, wr, bad_wr);
}

using reads_and_writes =
    vb::kernel<vb::test::bandwidth, vb::verb::mix<vb::verb::read, vb::verb::write>,
               vb::connection::rc,
               vb::knobs{.post_list = 1, .posting = vb::posting_api::post_send}>;

/// The stall's time counts from the start of the warm-up, which is 1,000 requests or 0.1 s.
vb::row run(vb::workload asked, double stall_after_s = 0, double stall_s = 0) {
  const rig::connected pair({.setup = "delay=100", .depth = 128, .cq_entries = 256});
  device_post_send = std::exchange(pair.a.qp->context->ops.post_send, post_with_slow_writes);
  if (asked.mix.empty()) asked.mix = {{vb::verb_kind::read, 64}};
  simulated = {.is_on = true};
  reads_and_writes loop(vb::role::client,
                        {pair.a.qp.get(), pair.a.bytes(), pair.a.memory.lkey(),
                         rig::address_of(pair.b.memory.data()), pair.b.memory.rkey()},
                        asked);
  simulated.stall_at_ns = simulated.ns + static_cast<std::uint64_t>(stall_after_s * 1e9);
  simulated.stall_ns = static_cast<std::uint64_t>(stall_s * 1e9);
  vb::row done = loop.run();
  simulated.is_on = false;
  return done;
}

std::uint64_t samples_above(const vb::row& done, double us) {
  std::uint64_t count = 0;
  for (const vb::histogram_bucket& bucket : done.latency.value().histogram)
    count += bucket.us > us ? bucket.count : 0;
  return count;
}

doctest::Approx about(double value, double share) {
  return doctest::Approx(value).epsilon(share).scale(0);
}

constexpr auto fixed = vb::arrival_process::fixed;

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" int clock_gettime(clockid_t which, timespec* time) noexcept {
  if (!simulated.is_on || which != CLOCK_MONOTONIC)
    return static_cast<int>(::syscall(SYS_clock_gettime, which, time));
  simulated.ns += ns_per_reading;
  if (simulated.ns >= simulated.stall_at_ns) simulated.ns += std::exchange(simulated.stall_ns, 0);
  *time = {static_cast<time_t>(simulated.ns / 1'000'000'000),
           static_cast<long>(simulated.ns % 1'000'000'000)};
  return 0;
}

TEST_CASE(
    "with Poisson arrivals the mean wait is that of M/D/1, and with fixed gaps there is none") {
  const vb::row even = run({.iterations = 500, .load_per_s = 7000, .arrivals = fixed});
  const double unqueued_us = even.latency.value().mean_us;
  CHECK(unqueued_us == about(service_us, 0.03));
  CHECK(even.latency.value().max_us < 1.04 * service_us);
  CHECK(even.bandwidth.value().messages_per_s == about(7000, 0.005));

  for (const std::uint64_t per_s : {3000U, 5000U, 7000U}) {
    CAPTURE(per_s);
    const vb::row done = run({.iterations = 30'000, .load_per_s = per_s});
    // The loop's own readings of the clock lengthen each service by 2%.
    const double busy_us = service_us + 2;
    const double utilisation = static_cast<double>(per_s) * busy_us / 1e6;
    const double pollaczek_khinchine = utilisation * busy_us / (2 * (1 - utilisation));
    CHECK(done.latency.value().mean_us - unqueued_us == about(pollaczek_khinchine, 0.08));
    CHECK(done.bandwidth.value().messages_per_s == about(static_cast<double>(per_s), 0.02));
    CHECK_FALSE(done.load.value().overloaded);
  }
}

TEST_CASE("each class has the latency of its own service time") {
  const std::vector<vb::request_class> mix{{vb::verb_kind::read, 64, 3},
                                           {vb::verb_kind::write, 8, 1}};
  // In neither loop does a request wait for another.
  for (const vb::workload& asked :
       {vb::workload{.iterations = 400, .mix = mix, .load_per_s = 1000, .arrivals = fixed},
        vb::workload{.iterations = 400, .tx_depth = 1, .mix = mix}}) {
    const vb::row done = run(asked);
    const vb::latency_figures read = done.classes.at(0).latency.value();
    const vb::latency_figures write = done.classes.at(1).latency.value();
    CHECK(read.samples == 300);
    CHECK(write.samples == 100);
    for (const double us : {read.min_us, read.max_us}) CHECK(us == about(service_us, 0.04));
    for (const double us : {write.min_us, write.max_us})
      CHECK(us == about(service_us + write_extra_us, 0.01));
    CHECK(done.latency.value().mean_us == about(service_us + (write_extra_us / 4.0), 0.03));
  }
}

TEST_CASE("a stall shows in the latency of every request that fell due during it") {
  // One request a millisecond, and a stall of 100 ms. The Kth request after its start waits
  // 100 - K ms for the stall's end, and 0.1 K ms for the K before it.
  const vb::row done = run({.iterations = 1000, .load_per_s = 1000, .arrivals = fixed}, 0.5, 0.1);
  const vb::latency_figures time = done.latency.value();
  CHECK(time.samples == 1000);
  CHECK(time.max_us == about(100'000, 0.011));
  CHECK(time.p99_us == about(91'000, 0.012));
  CHECK(static_cast<double>(samples_above(done, 10'000)) == about(100, 0.015));
  CHECK(static_cast<double>(samples_above(done, 50'000)) == about(56, 0.025));
  CHECK(time.median_us == about(service_us, 0.04));
  CHECK_FALSE(done.load.value().overloaded);
}

TEST_CASE("a stall across the end of a timed run loses no request, and is no overload") {
  const vb::row done = run({.duration_s = 1, .load_per_s = 1000, .arrivals = fixed}, 1.082, 0.03);
  CHECK(static_cast<double>(done.latency.value().samples) == about(1000, 0.0011));
  CHECK(done.latency.value().max_us == about(30'000, 0.04));
  CHECK(static_cast<double>(samples_above(done, 10'000)) == about(20, 0.15));
  CHECK_FALSE(done.load.value().overloaded);
}

TEST_CASE("a load just beyond the device is reported, and one far beyond it still ends on time") {
  CHECK_FALSE(run({.duration_s = 2, .load_per_s = 9000}).load.value().overloaded);
  // 3% too much: all of it is posted in the end, so only the growing wait can show it.
  const vb::row slightly = run({.duration_s = 10, .load_per_s = 10'100, .arrivals = fixed});
  CHECK(slightly.load.value().unsent == 0);
  CHECK(slightly.load.value().overloaded);

  const vb::row far = run({.duration_s = 1, .load_per_s = 1'000'000});
  CHECK(far.load.value().overloaded);
  CHECK(far.bandwidth.value().messages_per_s == about(1e6 / service_us, 0.03));
  CHECK(static_cast<double>(far.load.value().unsent + far.from_client.sent) == about(1e6, 0.01));
  CHECK(far.from_client.at_sender.value().duration_ns < 1'060'000'000);
}

TEST_CASE("in a closed loop, latency times rate is the number in flight") {
  for (const std::uint64_t depth : {1U, 16U}) {
    const vb::row done = run({.iterations = 1600, .tx_depth = depth});
    CHECK(done.latency.value().mean_us * done.bandwidth.value().messages_per_s / 1e6 ==
          about(static_cast<double>(depth), 0.02));
    CHECK_FALSE(done.load);
  }
}
