// Our ping-pong and bandwidth loops beside the least that could be written by hand.
//
// The two take turns in short rounds, so that whatever else the host does falls on both.

#include <mpi.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "common/confidence.hpp"
#include "common/output.hpp"
#include "mpi/level/trial.hpp"

namespace verbench::tools::mpi::level {
namespace {

constexpr int rounds = 400;
constexpr int window = 64;

/// Microseconds for each iteration, timed around the whole loop.
template <class Iteration>
double time_by_hand(const trial& given, Iteration iterate) {
  MPI_Barrier(given.comm());
  for (std::uint64_t i = 0; i <= given.run.warmup; ++i) iterate();
  const double began = MPI_Wtime();
  for (std::uint64_t i = 0; i < given.run.iterations; ++i) iterate();
  return (MPI_Wtime() - began) * 1e6 / static_cast<double>(given.run.iterations);
}

double by_hand(const trial& given) {
  buffers sent({given.run.bytes, given.run.bytes});
  buffers received({given.run.bytes, given.run.bytes});
  void* const out = sent.next();
  void* const in = received.next();
  const int size = given.count();
  const bool leads = given.rank() == 0;
  MPI_Comm comm = given.comm();

  if (given.what().pattern == pattern::ping_pong) {
    const auto round_trip = [&] {
      if (leads) {
        MPI_Send(out, size, MPI_CHAR, 1, 1, comm);
        MPI_Recv(in, size, MPI_CHAR, 1, 1, comm, MPI_STATUS_IGNORE);
      } else {
        MPI_Recv(in, size, MPI_CHAR, 0, 1, comm, MPI_STATUS_IGNORE);
        MPI_Send(out, size, MPI_CHAR, 0, 1, comm);
      }
    };
    return time_by_hand(given, round_trip) / 2;
  }
  std::vector<MPI_Request> requests(window);
  return time_by_hand(given, [&] {
    char reply = 0;
    if (leads) {
      for (MPI_Request& each : requests) MPI_Isend(out, size, MPI_CHAR, 1, 1, comm, &each);
      MPI_Waitall(window, requests.data(), MPI_STATUSES_IGNORE);
      MPI_Recv(&reply, 1, MPI_CHAR, 1, 2, comm, MPI_STATUS_IGNORE);
    } else {
      for (MPI_Request& each : requests) MPI_Irecv(in, size, MPI_CHAR, 0, 1, comm, &each);
      MPI_Waitall(window, requests.data(), MPI_STATUSES_IGNORE);
      MPI_Send(&reply, 1, MPI_CHAR, 0, 2, comm);
    }
  });
}

double by_us(const trial& given) {
  const outcome timed =
      given.what().pattern == pattern::ping_pong ? run_ping_pong(given) : run_stream(given);
  return timed ? timed->means.us : 0;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void race(const trial& given) {
  std::vector<double> ours;
  std::vector<double> minimal;
  std::vector<double> ratios;
  for (int round = 0; round < rounds; ++round) {
    if (round % 2 == 0) ours.push_back(by_us(given));
    minimal.push_back(by_hand(given));
    if (round % 2 != 0) ours.push_back(by_us(given));
    ratios.push_back(ours.back() / minimal.back());
    given.pulse.beat();
  }
  if (given.rank() != 0) return;
  const confidence_interval ratio = interval_of_ratio(minimal, ours);
  print(fmt::format("{:<12}{:>8}{:>12.3f}{:>12.3f}{:>14.3f}{:>12.3f} ({:.3f} to {:.3f})\n",
                    given.what().name, given.run.bytes, median_of(minimal), median_of(ours),
                    median_of(ratios), ratio.estimate, ratio.low, ratio.high));
}

int race_all() {
  struct heat {
    std::string test;
    step run;
  };
  const std::vector<heat> heats{
      {"osu_latency", {8, 2000, 200}},    {"osu_latency", {4096, 500, 50}},
      {"osu_latency", {mebibyte, 20, 4}}, {"osu_bw", {8, 200, 20}},
      {"osu_bw", {4096, 20, 4}},          {"osu_bw", {mebibyte, 2, 1}}};
  world ranks;
  pulse alive(ranks);
  if (ranks.rank() == 0) {
    print(fmt::format("{}\n{:<12}{:>8}{:>12}{:>12}{:>14}{:>12} (95%)\n", library_version(), "Test",
                      "Bytes", "Minimal, us", "Ours, us", "Median ratio", "Mean ratio"));
  }
  for (heat each : heats) {
    std::vector<char*> arguments{each.test.data()};
    const request asked = read_request(arguments);
    const table planned = plan(asked, ranks.size()).front();
    const team us(planned, asked, ranks.rank());
    race({asked, planned, us, alive, detail::timebase::calibrate(), {}, each.run});
  }
  return 0;
}

}  // namespace
}  // namespace verbench::tools::mpi::level

int main() { return verbench::tools::exit_code_of("speed", verbench::tools::mpi::level::race_all); }
