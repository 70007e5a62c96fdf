// verbench-mpi why: sends the same traffic over verbs and over MPI, to find the layer at fault.

#include <mpi.h>

#include <array>
#include <memory>
#include <thread>
#include <vector>

#include <fmt/format.h>

#include <verbench/measure/clock.hpp>
#include <verbench/verbs/counters.hpp>

#include "common/output.hpp"
#include "common/preload.hpp"
#include "mpi/command.hpp"
#include "mpi/why/relay.hpp"
#include "mpi/world.hpp"
#include "results/stats/median.hpp"

namespace verbench::tools::mpi {
namespace why {
namespace {

constexpr int verbs_at_fault = static_cast<int>(failure::run_failed);

/// Half of the median round trip, as ib_send_lat reports it.
double mpi_latency_us(const arguments& args, world& ranks) {
  constexpr std::uint32_t warmup = 100;
  const int peer = 1 - ranks.rank();
  std::array<std::byte, ping_bytes> message{};
  std::vector<std::uint64_t> trips_ns(warmup + args.iterations());
  for (std::uint64_t& trip_ns : trips_ns) {
    const std::uint64_t began_ns = detail::steady_ns();
    if (peer == 1) MPI_Send(message.data(), ping_bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    MPI_Recv(message.data(), ping_bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (peer == 0) MPI_Send(message.data(), ping_bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    trip_ns = detail::steady_ns() - began_ns;
    ranks.progress();
  }
  const std::vector<double> timed_ns(trips_ns.begin() + warmup, trips_ns.end());
  return results::median_of(timed_ns, results::middle_of_two::upper).value() / 2e3;
}

/// Rank 0 sends one window of messages, then both ranks meet in a barrier. All messages use one
/// buffer, as in the verbs test.
void stream_one_window(std::vector<std::byte>& buffer, world& ranks) {
  const int bytes = static_cast<int>(buffer.size());
  std::array<MPI_Request, window> requests{};
  for (MPI_Request& request : requests) {
    if (ranks.rank() == 0)
      MPI_Isend(buffer.data(), bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    if (ranks.rank() == 1)
      MPI_Irecv(buffer.data(), bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
  }
  for (MPI_Request& request : requests) {
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    ranks.progress();
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

layer_result measure_mpi(const arguments& args, world& ranks) {
  ranks.watch("MPI's own traffic, though verbs works", args.timeout());
  layer_result found;
  found.latency_us = mpi_latency_us(args, ranks);
  std::vector<std::byte> buffer(args.stream_bytes());
  stream_one_window(buffer, ranks);

  const std::vector<detail::port> ports = detail::open_ports({});
  const std::vector<detail::counter_snapshot> before(ports.begin(), ports.end());
  MPI_Barrier(MPI_COMM_WORLD);
  const std::uint64_t began_ns = detail::steady_ns();
  for (std::uint32_t sent = 0; sent < stream_messages; sent += window)
    stream_one_window(buffer, ranks);
  found.gbps = 8.0 * stream_messages * args.stream_bytes() /
               static_cast<double>(detail::steady_ns() - began_ns);
  std::chrono::milliseconds cache_time{};
  for (const detail::counter_snapshot& each : before)
    cache_time = std::max(cache_time, each.cache_time());
  std::this_thread::sleep_for(cache_time);
  for (std::size_t i = 0; i < ports.size(); ++i)
    found.ports.push_back({ports[i].label(), before[i].increases()});
  return found;
}

std::optional<error> rank_count_error(int ranks) {
  if (ranks == 2) return std::nullopt;
  return error(failure::bad_usage, fmt::format("why needs 2 ranks, and has {}", ranks),
               "start it with mpirun -np 2");
}

role side_of(int rank) { return rank == 0 ? role::client : role::server; }

void show(const verbs_result& verbs) {
  if (!verbs.fault) return print(verbs_text(verbs.figures, stream_messages));
  print(fmt::format("Rank 0 is the client, and rank 1 the server.\nVerdict: verbs is broken: {}\n",
                    to_printable(*verbs.fault)));
}

/// With --peer, verbs is measured before MPI_Init, because a broken fabric can abort MPI_Init.
std::optional<int> measure_before_mpi(const arguments& args, std::optional<verbs_result>& verbs) {
  const std::optional<int> rank = rank_from_launcher();
  if (!rank || rank_count_error(ranks_from_launcher().value_or(2))) return std::nullopt;
  verbs = measure_verbs(args, side_of(*rank), tcp_channels(args, side_of(*rank)));
  if (*rank == 0) show(*verbs);
  if (!verbs->fault) return std::nullopt;
  if (*rank != 0) wait_for_rank_0();
  return verbs_at_fault;
}

/// The higher exit code of the two ranks. It waits for both, so the watchdog sees a stuck rank.
int max_over_ranks(int exit_code) {
  MPI_Allreduce(MPI_IN_PLACE, &exit_code, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  return exit_code;
}

int run_why(const arguments& args, std::optional<verbs_result> verbs, world& ranks) {
  ranks.throw_if_any_failed(rank_count_error(ranks.size()));
  if (args.peer && !verbs)
    ranks.throw_if_any_failed(error(failure::unsupported,
                                    "this launcher does not tell a process its rank",
                                    "leave --peer out"));
  if (!verbs) {
    ranks.watch("verbs", {});  // The verbs runs have their own timeouts.
    const std::optional<error> usage_error = error_from([&] {
      verbs = measure_verbs_through_mpi(args, side_of(ranks.rank()));
      if (ranks.rank() == 0) show(*verbs);
    });
    ranks.watch("the end of the verbs runs", args.timeout() + std::chrono::seconds(3));
    ranks.throw_if_any_failed(usage_error);
    if (const int exit_code = max_over_ranks(verbs->fault ? verbs_at_fault : 0)) return exit_code;
  }
  const layer_result mpi = measure_mpi(args, ranks);
  if (ranks.rank() != 0) return max_over_ranks(0);
  const diagnosis found =
      diagnose({verbs->figures, mpi, stream_messages, verbs->one_host, args.allowed_ratio});
  print(found.text);
  return max_over_ranks(found.exit_code);
}

}  // namespace
}  // namespace why

command parse_why(std::span<char*> argv) {
  const why::arguments args = why::parse_arguments(argv);
  if (args.help) return {*args.help};
  restart_if_embedded(args.opts.device, argv.data() - 1);
  const auto verbs = std::make_shared<std::optional<why::verbs_result>>();
  command run{.work = [=](world& ranks) { return why::run_why(args, *verbs, ranks); }};
  if (args.peer) run.before_init = [=] { return why::measure_before_mpi(args, *verbs); };
  return run;
}

}  // namespace verbench::tools::mpi
