// Runs a benchmark between two MPI ranks. MPI carries only the control messages.
//   mpirun -np 2 ./two_ranks

#include <verbench/exchange/mpi.hpp>
#include <verbench/verbench.hpp>

using namespace verbench;
using bench = benchmark<test::latency, verb::read, connection::rc, exchange::mpi>;

int main(int argc, char** argv) {
  int granted = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &granted);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  try {
    for (const std::uint64_t size : {8U, 4096U}) {
      exchange::mpi link(MPI_COMM_WORLD, 1 - rank);  // Each run needs a new exchange.
      const result run = rank == 0 ? bench::client(link, {.size = size}) : bench::server(link);
      if (rank == 0) fmt::print("{} bytes: {:.2f} us\n", size, run.rows[0].latency->median_us);
    }
  } catch (const std::exception& problem) {
    fmt::print(stderr, "rank {}: {}\n", rank, problem.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
