// The exercise of every collective, in its blocking, non-blocking and persistent forms.

#include <mpi.h>
#if defined(OPEN_MPI) && MPI_VERSION < 4
#include <mpi-ext.h>
#endif

#include <cstddef>
#include <numeric>
#include <type_traits>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "mpi/benchmarks/loops.hpp"
#include "mpi/benchmarks/neighbours.hpp"

// Open MPI had persistent collectives, as an extension, before the standard did.
#if MPI_VERSION >= 4
#define VERBENCH_PERSISTENT(name) MPI_##name##_init
#elif defined(OMPI_HAVE_MPI_EXT_PCOLLREQ)
#define VERBENCH_PERSISTENT(name) MPIX_##name##_init
#else
#define VERBENCH_PERSISTENT(name) nullptr
#endif

#define VERBENCH_FORMS(name, nonblocking) MPI_##name, MPI_##nonblocking, VERBENCH_PERSISTENT(name)

namespace verbench::tools::mpi::level {
namespace {

neighbours peers_of(const trial& given) {
  if (given.what().peers != peers::neighbours) {
    std::vector<int> everyone(static_cast<std::size_t>(given.ranks()));
    std::iota(everyone.begin(), everyone.end(), 0);
    return {everyone, everyone};
  }
  const neighbourhood& shape = given.asked.neighbourhood;
  if (!shape.edges.empty()) return neighbours_in_graph(given.rank(), shape);
  std::vector<int> sides(static_cast<std::size_t>(shape.dimensions));
  MPI_Dims_create(given.ranks(), shape.dimensions, sides.data());
  return neighbours_in_grid(given.rank(), sides, shape.radius);
}

MPI_Comm graph_of(const neighbours& near, const trial& given) {
  MPI_Comm graph = MPI_COMM_NULL;
  if (given.what().peers != peers::neighbours) return graph;
  const std::vector<int> weights(static_cast<std::size_t>(given.ranks()), 1);
  MPI_Dist_graph_create_adjacent(
      given.comm(), static_cast<int>(near.sources.size()), near.sources.data(), weights.data(),
      static_cast<int>(near.destinations.size()), near.destinations.data(), weights.data(),
      MPI_INFO_NULL, 0, &graph);
  return graph;
}

/// How a buffer is cut into a block for each rank, in each of the ways that MPI wants it said.
struct blocks {
  explicit blocks(const trial& given) : width(size_of(given.planned.type)) {
    const int ranks = given.ranks();
    const int count = given.count();
    for (int rank = 0; rank < ranks; ++rank) {
      int share = count;
      if (given.what().call == call::reduce_scatter)
        share = (count / ranks) + (rank < count % ranks ? 1 : 0);
      if (given.what().call == call::reduce_scatter_block)
        share = (count / ranks) + (count % ranks != 0 ? 1 : 0);
      counts.push_back(share);
      starts.push_back(static_cast<int>(total));
      byte_starts.push_back(static_cast<int>(total * width));
      addresses.push_back(static_cast<MPI_Aint>(total * width));
      types.push_back(given.type());
      total += static_cast<std::size_t>(share);
    }
  }

  std::size_t width;  ///< Of an element, in bytes.
  std::size_t total = 0;
  std::vector<int> counts;
  std::vector<int> starts;
  std::vector<int> byte_starts;
  std::vector<MPI_Aint> addresses;
  std::vector<MPI_Datatype> types;
};

/// The calls that differ only in how their blocks are described move the same data.
call plain_form_of(call which) {
  switch (which) {
    case call::allgatherv: return call::allgather;
    case call::alltoallv:
    case call::alltoallw: return call::alltoall;
    case call::gatherv: return call::gather;
    case call::scatterv: return call::scatter;
    case call::reduce_scatter_block: return call::reduce_scatter;
    default: return which;
  }
}

class collective_call {
 public:
  explicit collective_call(const trial& given)
      : given_(given),
        moves_(plain_form_of(given.what().call)),
        peers_(peers_of(given)),
        graph_(graph_of(peers_, given)),
        cut_(given),
        out_(given.slots_for(bytes_out())),
        in_(given.slots_for(bytes_in())),
        type_(given.type()),
        count_(given.count()),
        root_(given.asked.root) {
    if (given.what().has.form == form::persistent) make_call();
  }
  collective_call(const collective_call&) = delete;
  collective_call& operator=(const collective_call&) = delete;
  ~collective_call() {
    if (request_ != MPI_REQUEST_NULL) MPI_Request_free(&request_);
  }

  void start() {
    if (given_.what().has.form == form::persistent) {
      MPI_Start(&request_);
    } else {
      make_call();
    }
  }
  void nudge() {
    int done = 0;
    MPI_Test(&request_, &done, MPI_STATUS_IGNORE);
  }
  void finish() {
    if (given_.what().has.form != form::blocking) MPI_Wait(&request_, MPI_STATUS_IGNORE);
    if (given_.asked.rotate_root && ++root_ == given_.ranks()) root_ = 0;
  }
  void stage(ledger& data) const {
    stage_arrivals(data);
    stage_departures(data);
  }

 private:
  [[nodiscard]] bool is_root() const { return given_.rank() == root_; }
  [[nodiscard]] bool may_be_root() const {
    return given_.asked.rotate_root || given_.rank() == given_.asked.root;
  }
  [[nodiscard]] bool in_place() const { return wants_in_place_ && (!has_root_ || is_root()); }

  [[nodiscard]] std::size_t bytes_out() const {
    if (moves_ == call::reduce_scatter) return cut_.total * cut_.width;
    const bool to_each = moves_ == call::alltoall || (moves_ == call::scatter && may_be_root());
    return given_.run.bytes * (to_each ? peers_.destinations.size() : 1);
  }
  [[nodiscard]] std::size_t bytes_in() const {
    if (moves_ == call::reduce_scatter) return bytes_out();
    const bool from_each = moves_ == call::alltoall || moves_ == call::allgather ||
                           (moves_ == call::gather && may_be_root());
    return given_.run.bytes * (from_each ? peers_.sources.size() : 1);
  }
  [[nodiscard]] std::span<std::byte> block(const buffers& of, std::size_t place) const {
    return of[0].subspan(place * given_.run.bytes, given_.run.bytes);
  }

  /// The three forms of a collective differ only in their last arguments.
  template <class Blocking, class Nonblocking, class Persistent, class... Arguments>
  void in_form(Blocking blocking, Nonblocking nonblocking, [[maybe_unused]] Persistent persistent,
               Arguments... arguments) {
    MPI_Comm comm = graph_ ? graph_.get() : given_.comm();
    if (given_.what().has.form == form::blocking) {
      blocking(arguments..., comm);
    } else if (given_.what().has.form == form::nonblocking) {
      nonblocking(arguments..., comm, &request_);
    } else if constexpr (!std::is_null_pointer_v<Persistent>) {
      persistent(arguments..., comm, MPI_INFO_NULL, &request_);
    }
  }

  void make_call() {
    const bool scatters = moves_ == call::scatter;
    const void* const out = in_place() && !scatters ? MPI_IN_PLACE : out_.next();
    void* const in = in_place() && scatters ? MPI_IN_PLACE : in_.next();
    graph_ ? call_neighbours(out, in) : call_everyone(out, in);
  }
  void call_everyone(const void* out, void* in);
  void call_neighbours(const void* out, void* in);
  void stage_arrivals(ledger& data) const;
  void stage_departures(ledger& data) const;

  const trial& given_;
  call moves_;
  bool has_root_ = given_.what().has_root();
  bool wants_in_place_ = given_.asked.in_place && given_.what().can_be_in_place();
  neighbours peers_;
  communicator graph_;
  blocks cut_;
  buffers out_;
  buffers in_;
  MPI_Datatype type_;
  int count_;
  int root_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

void collective_call::call_everyone(const void* out, void* in) {
  const int* const counts = cut_.counts.data();
  const int* const starts = cut_.starts.data();
  switch (given_.what().call) {
    case call::allgather:
      return in_form(VERBENCH_FORMS(Allgather, Iallgather), out, count_, type_, in, count_, type_);
    case call::allgatherv:
      return in_form(VERBENCH_FORMS(Allgatherv, Iallgatherv), out, count_, type_, in, counts,
                     starts, type_);
    case call::alltoall:
      return in_form(VERBENCH_FORMS(Alltoall, Ialltoall), out, count_, type_, in, count_, type_);
    case call::alltoallv:
      return in_form(VERBENCH_FORMS(Alltoallv, Ialltoallv), out, counts, starts, type_, in, counts,
                     starts, type_);
    case call::alltoallw:
      return in_form(VERBENCH_FORMS(Alltoallw, Ialltoallw), out, counts, cut_.byte_starts.data(),
                     cut_.types.data(), in, counts, cut_.byte_starts.data(), cut_.types.data());
    case call::bcast: return in_form(VERBENCH_FORMS(Bcast, Ibcast), in, count_, type_, root_);
    case call::gather:
      return in_form(VERBENCH_FORMS(Gather, Igather), out, count_, type_, in, count_, type_, root_);
    case call::gatherv:
      return in_form(VERBENCH_FORMS(Gatherv, Igatherv), out, count_, type_, in, counts, starts,
                     type_, root_);
    case call::scatter:
      return in_form(VERBENCH_FORMS(Scatter, Iscatter), out, count_, type_, in, count_, type_,
                     root_);
    case call::scatterv:
      return in_form(VERBENCH_FORMS(Scatterv, Iscatterv), out, counts, starts, type_, in, count_,
                     type_, root_);
    case call::allreduce:
      return in_form(VERBENCH_FORMS(Allreduce, Iallreduce), out, in, count_, type_, MPI_SUM);
    case call::reduce:
      return in_form(VERBENCH_FORMS(Reduce, Ireduce), out, in, count_, type_, MPI_SUM, root_);
    case call::reduce_scatter:
      return in_form(VERBENCH_FORMS(Reduce_scatter, Ireduce_scatter), out, in, counts, type_,
                     MPI_SUM);
    case call::reduce_scatter_block:
      return in_form(VERBENCH_FORMS(Reduce_scatter_block, Ireduce_scatter_block), out, in, *counts,
                     type_, MPI_SUM);
    case call::reduce_local: MPI_Reduce_local(out, in, count_, type_, MPI_SUM); return;
    default: return in_form(VERBENCH_FORMS(Barrier, Ibarrier));
  }
}

void collective_call::call_neighbours(const void* out, void* in) {
  const int* const counts = cut_.counts.data();
  const int* const starts = cut_.starts.data();
  switch (given_.what().call) {
    case call::allgather:
      return in_form(VERBENCH_FORMS(Neighbor_allgather, Ineighbor_allgather), out, count_, type_,
                     in, count_, type_);
    case call::allgatherv:
      return in_form(VERBENCH_FORMS(Neighbor_allgatherv, Ineighbor_allgatherv), out, count_, type_,
                     in, counts, starts, type_);
    case call::alltoall:
      return in_form(VERBENCH_FORMS(Neighbor_alltoall, Ineighbor_alltoall), out, count_, type_, in,
                     count_, type_);
    case call::alltoallv:
      return in_form(VERBENCH_FORMS(Neighbor_alltoallv, Ineighbor_alltoallv), out, counts, starts,
                     type_, in, counts, starts, type_);
    default:
      return in_form(VERBENCH_FORMS(Neighbor_alltoallw, Ineighbor_alltoallw), out, counts,
                     cut_.addresses.data(), cut_.types.data(), in, counts, cut_.addresses.data(),
                     cut_.types.data());
  }
}

/// A block that is meant for one rank has that rank as its part.
void collective_call::stage_arrivals(ledger& data) const {
  const auto me = static_cast<std::size_t>(given_.rank());
  if ((moves_ == call::gather || moves_ == call::reduce) && !is_root()) return;
  switch (moves_) {
    case call::allgather:
    case call::alltoall:
    case call::gather:
      for (std::size_t i = 0; i < peers_.sources.size(); ++i) {
        data.expect(block(in_, i),
                    content::message(peers_.sources[i], moves_ == call::alltoall ? me : 0));
      }
      return;
    case call::bcast: return data.expect(in_[0], content::message(root_));
    case call::scatter:
      if (!in_place()) data.expect(in_[0], content::message(root_, me));
      return;
    case call::reduce_scatter:
      return data.expect(
          in_[0].first(static_cast<std::size_t>(cut_.counts[me]) * cut_.width),
          content::sum(given_.ranks(), 0, static_cast<std::size_t>(cut_.starts[me])));
    case call::reduce_local: return data.expect(in_[0], content::sum(2));
    default: return data.expect(in_[0], content::sum(given_.ranks()));
  }
}

void collective_call::stage_departures(ledger& data) const {
  const int me = given_.rank();
  const buffers& source = in_place() && moves_ != call::scatter ? in_ : out_;
  if ((moves_ == call::scatter || moves_ == call::bcast) && !is_root()) return;
  switch (moves_) {
    case call::allgather:
    case call::gather:
      return data.write(block(source, in_place() ? static_cast<std::size_t>(me) : 0),
                        content::message(me));
    case call::alltoall:
    case call::scatter:
      for (std::size_t i = 0; i < peers_.destinations.size(); ++i) {
        data.write(block(source, i),
                   content::message(me, static_cast<std::size_t>(peers_.destinations[i])));
      }
      return;
    case call::bcast: return data.write(in_[0], content::message(me));
    case call::reduce_local:
      data.write(out_[0], content::terms(0));
      return data.write(in_[0], content::terms(1));
    default: return data.write(source[0], content::terms(me));
  }
}

}  // namespace

outcome run_collective(const trial& given) {
  collective_call work(given);
  if (given.checks != nullptr) return validated(work, given);
  return given.what().layout == layout::overlap ? overlapped(work, given) : one_by_one(work, given);
}

void check_mpi_offers(const test& what) {
  constexpr bool lacks_persistent = std::is_null_pointer_v<decltype(VERBENCH_PERSISTENT(Barrier))>;
  if (lacks_persistent && what.pattern == pattern::collective &&
      what.has.form == form::persistent) {
    throw_unsupported(fmt::format("{} needs persistent collectives, which {} lacks", what.name,
                                  library_version()),
                      "build verbench with a library that has MPI 4");
  }
}

}  // namespace verbench::tools::mpi::level

#undef VERBENCH_FORMS
#undef VERBENCH_PERSISTENT
