// The least MPI program that measures what osu_latency, osu_bw and osu_allreduce do, between two
// ranks. It is the baseline for verbench-mpi's speed, and so shares no code with it.
//   plain BYTES ITERATIONS WARMUP TEST...
// For each test it prints the microseconds of one iteration.

#include <mpi.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string>

namespace {

constexpr int window = 64;
constexpr std::size_t page_bytes = 4096;

struct job {
  int rank = 0;
  int bytes = 0;
  int iterations = 0;
  int warmup = 0;
  void* out = nullptr;
  void* in = nullptr;
};

void* zeroed_pages(int bytes) {
  const std::size_t size = ((static_cast<std::size_t>(bytes) / page_bytes) + 1) * page_bytes;
  return std::memset(std::aligned_alloc(page_bytes, size), 0, size);
}

double seconds_for_all(const job& run, const auto& iteration) {
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < run.warmup; ++i) iteration();
  const double began = MPI_Wtime();
  for (int i = 0; i < run.iterations; ++i) iteration();
  return MPI_Wtime() - began;
}

double latency_seconds(const job& run) {
  const int peer = 1 - run.rank;
  const auto round_trip = [&] {
    if (run.rank == 0) MPI_Send(run.out, run.bytes, MPI_CHAR, peer, 1, MPI_COMM_WORLD);
    MPI_Recv(run.in, run.bytes, MPI_CHAR, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (run.rank == 1) MPI_Send(run.out, run.bytes, MPI_CHAR, peer, 1, MPI_COMM_WORLD);
  };
  return seconds_for_all(run, round_trip) / 2;
}

double bandwidth_seconds(const job& run) {
  std::array<MPI_Request, window> requests{};
  char reply = 0;
  return seconds_for_all(run, [&] {
    if (run.rank == 0) {
      for (MPI_Request& each : requests)
        MPI_Isend(run.out, run.bytes, MPI_CHAR, 1, 1, MPI_COMM_WORLD, &each);
      MPI_Waitall(window, requests.data(), MPI_STATUSES_IGNORE);
      MPI_Recv(&reply, 1, MPI_CHAR, 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      for (MPI_Request& each : requests)
        MPI_Irecv(run.in, run.bytes, MPI_CHAR, 0, 1, MPI_COMM_WORLD, &each);
      MPI_Waitall(window, requests.data(), MPI_STATUSES_IGNORE);
      MPI_Send(&reply, 1, MPI_CHAR, 0, 2, MPI_COMM_WORLD);
    }
  });
}

/// Each call is timed alone, after a barrier. The figure is the mean of the two ranks'.
double allreduce_seconds(const job& run) {
  double seconds = 0;
  for (int i = 0; i < run.warmup + run.iterations; ++i) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double began = MPI_Wtime();
    MPI_Allreduce(run.out, run.in, run.bytes, MPI_SIGNED_CHAR, MPI_SUM, MPI_COMM_WORLD);
    const double ended = MPI_Wtime();
    if (i >= run.warmup) seconds += ended - began;
  }
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return seconds / 2;
}

double seconds_of(const std::string& test, const job& run) {
  if (test == "osu_latency") return latency_seconds(run);
  if (test == "osu_bw") return bandwidth_seconds(run);
  if (test != "osu_allreduce") MPI_Abort(MPI_COMM_WORLD, 2);
  return allreduce_seconds(run);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc < 5 || ranks != 2) MPI_Abort(MPI_COMM_WORLD, 2);
  job run{0, std::stoi(argv[1]), std::stoi(argv[2]), std::stoi(argv[3])};
  MPI_Comm_rank(MPI_COMM_WORLD, &run.rank);
  run.out = zeroed_pages(run.bytes);
  run.in = zeroed_pages(run.bytes);
  for (const char* test : std::span(argv + 4, argv + argc)) {
    const double seconds = seconds_of(test, run);
    if (run.rank == 0) std::printf("%.6f\n", seconds * 1e6 / run.iterations);
  }
  std::free(run.out);
  std::free(run.in);
  MPI_Finalize();
}
