#include "mpi/benchmarks/rank_groups.hpp"

#include <chrono>
#include <exception>
#include <thread>

namespace verbench::tools::mpi::level {
namespace {

MPI_Comm split_world(bool takes_part, int colour, int place) {
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, takes_part ? colour : MPI_UNDEFINED, place, &part);
  return part;
}

}  // namespace

bool is_failing_alone() { return std::uncaught_exceptions() > 0; }

communicator::~communicator() {
  if (*this && !is_failing_alone()) MPI_Comm_free(&handle_);
}

pulse::pulse(world& ranks) : ranks_(ranks), ring_(split_world(true, 0, ranks.rank())) {}

pulse::~pulse() {
  if (is_failing_alone()) return;
  // MPI may not end with messages under way.
  constexpr int count_tag = last_lap + 1;
  const int size = ranks_.size();
  std::uint64_t due = 0;
  MPI_Sendrecv(&sent_, 1, MPI_UINT64_T, (ranks_.rank() + 1) % size, count_tag, &due, 1,
               MPI_UINT64_T, (ranks_.rank() + size - 1) % size, count_tag, ring_.get(),
               MPI_STATUS_IGNORE);
  while (received_ < due) receive();
}

void pulse::pass_on(int lap) noexcept {
  const int next = (ranks_.rank() + 1) % ranks_.size();
  if (next == 0 && lap++ == last_lap) return;
  MPI_Request sending = MPI_REQUEST_NULL;
  MPI_Isend(nullptr, 0, MPI_BYTE, next, lap, ring_.get(), &sending);
  MPI_Request_free(&sending);
  ++sent_;
}

int pulse::receive() {
  MPI_Status from{};
  MPI_Recv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, ring_.get(), &from);
  ++received_;
  return from.MPI_TAG;
}

void pulse::wait(MPI_Comm among, bool sleeps) {
  MPI_Request barrier = MPI_REQUEST_NULL;
  MPI_Ibarrier(among, &barrier);
  for (int all_here = 0; MPI_Test(&barrier, &all_here, MPI_STATUS_IGNORE), all_here == 0;) {
    for (const int lap : {first_lap, last_lap}) {
      int heard = 0;
      MPI_Iprobe(MPI_ANY_SOURCE, lap, ring_.get(), &heard, MPI_STATUS_IGNORE);
      if (heard == 0) continue;
      ranks_.progress();
      pass_on(receive());
    }
    if (sleeps) std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  ranks_.progress();
}

team::team(const table& planned, const request& asked, int world_rank)
    : rank(place_of(world_rank, asked) % planned.ranks),
      group(place_of(world_rank, asked) / planned.ranks),
      own(split_world(group < planned.groups, group, rank)),
      all_groups(split_world(group < planned.groups, 0, world_rank)) {
#ifdef OPEN_MPI
  // Open MPI 4 names a window's file by its lowest free communicator, so groups that make windows
  // at once on one host clash, unless each holds a different number of those.
  constexpr int most_groups_on_a_host = 512;
  for (int i = 0; works() && i < group % most_groups_on_a_host; ++i) {
    MPI_Comm spacer = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_SELF, &spacer);
    spacers.emplace_back(spacer);
  }
#endif
}

}  // namespace verbench::tools::mpi::level
