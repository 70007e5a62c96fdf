#include "mpi/benchmarks/rank_groups.hpp"

#include <chrono>
#include <exception>
#include <thread>

namespace verbench::tools::mpi::benchmarks {
namespace {

MPI_Comm split_world(bool takes_part, int colour, int key) {
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, takes_part ? colour : MPI_UNDEFINED, key, &part);
  return part;
}

}  // namespace

bool is_unwinding() { return std::uncaught_exceptions() > 0; }

communicator::~communicator() {
  if (*this && !is_unwinding()) MPI_Comm_free(&handle_);
}

keepalive::keepalive(world& ranks) : ranks_(ranks), ring_(split_world(true, 0, ranks.rank())) {}

keepalive::~keepalive() {
  if (is_unwinding()) return;
  // Receive all outstanding messages, as MPI_Finalize requires.
  constexpr int count_tag = last_pass + 1;
  const int size = ranks_.size();
  std::uint64_t due = 0;
  MPI_Sendrecv(&sent_, 1, MPI_UINT64_T, (ranks_.rank() + 1) % size, count_tag, &due, 1,
               MPI_UINT64_T, (ranks_.rank() + size - 1) % size, count_tag, ring_.get(),
               MPI_STATUS_IGNORE);
  while (received_ < due) receive();
}

void keepalive::forward(int pass) noexcept {
  const int next = (ranks_.rank() + 1) % ranks_.size();
  if (next == 0 && pass++ == last_pass) return;
  MPI_Request sending = MPI_REQUEST_NULL;
  MPI_Isend(nullptr, 0, MPI_BYTE, next, pass, ring_.get(), &sending);
  MPI_Request_free(&sending);
  ++sent_;
}

int keepalive::receive() {
  MPI_Status from{};
  MPI_Recv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, ring_.get(), &from);
  ++received_;
  return from.MPI_TAG;
}

void keepalive::wait(MPI_Comm among, bool sleeps) {
  MPI_Request barrier = MPI_REQUEST_NULL;
  MPI_Ibarrier(among, &barrier);
  for (int all_here = 0; MPI_Test(&barrier, &all_here, MPI_STATUS_IGNORE), all_here == 0;) {
    for (const int pass : {first_pass, last_pass}) {
      int pending = 0;
      MPI_Iprobe(MPI_ANY_SOURCE, pass, ring_.get(), &pending, MPI_STATUS_IGNORE);
      if (pending == 0) continue;
      ranks_.progress();
      forward(receive());
    }
    if (sleeps) std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  ranks_.progress();
}

rank_group::rank_group(const table_plan& table, const arguments& args, int world_rank)
    : rank(mapped_rank(world_rank, args) % table.ranks),
      index(mapped_rank(world_rank, args) / table.ranks),
      comm(split_world(index < table.groups, index, rank)),
      all_groups(split_world(index < table.groups, 0, world_rank)) {
#ifdef OPEN_MPI
  // Open MPI 4 names a window's backing file after the lowest free communicator ID, so groups on
  // one host would collide. Holding a different number of communicators in each group avoids that.
  constexpr int max_groups_per_host = 512;
  for (int i = 0; is_active() && i < index % max_groups_per_host; ++i) {
    MPI_Comm spacer = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_SELF, &spacer);
    spacers.emplace_back(spacer);
  }
#endif
}

}  // namespace verbench::tools::mpi::benchmarks
