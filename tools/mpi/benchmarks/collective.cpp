// The timed operation of every collective, in its blocking, non-blocking and persistent forms.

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

namespace verbench::tools::mpi::benchmarks {
namespace {

neighbours peers_of(const size_context& ctx) {
  if (ctx.test().peers != peers::neighbours) {
    std::vector<int> everyone(static_cast<std::size_t>(ctx.ranks()));
    std::iota(everyone.begin(), everyone.end(), 0);
    return {everyone, everyone};
  }
  const neighbourhood& shape = ctx.args.neighbourhood;
  if (!shape.edges.empty()) return neighbours_in_graph(ctx.rank(), shape);
  std::vector<int> sides(static_cast<std::size_t>(shape.dimensions));
  MPI_Dims_create(ctx.ranks(), shape.dimensions, sides.data());
  return neighbours_in_grid(ctx.rank(), sides, shape.radius);
}

MPI_Comm graph_of(const neighbours& adjacent, const size_context& ctx) {
  MPI_Comm graph = MPI_COMM_NULL;
  if (ctx.test().peers != peers::neighbours) return graph;
  const std::vector<int> weights(static_cast<std::size_t>(ctx.ranks()), 1);
  MPI_Dist_graph_create_adjacent(
      ctx.comm(), static_cast<int>(adjacent.sources.size()), adjacent.sources.data(),
      weights.data(), static_cast<int>(adjacent.destinations.size()), adjacent.destinations.data(),
      weights.data(), MPI_INFO_NULL, 0, &graph);
  return graph;
}

/// The split of a buffer into one block per rank, as the arrays that the v and w collectives take.
struct blocks {
  explicit blocks(const size_context& ctx) : width(size_of(ctx.table.type)) {
    const int ranks = ctx.ranks();
    const int count = ctx.count();
    for (int rank = 0; rank < ranks; ++rank) {
      int share = count;
      if (ctx.test().call == call::reduce_scatter)
        share = (count / ranks) + (rank < count % ranks ? 1 : 0);
      if (ctx.test().call == call::reduce_scatter_block)
        share = (count / ranks) + (count % ranks != 0 ? 1 : 0);
      counts.push_back(share);
      starts.push_back(static_cast<int>(total));
      byte_starts.push_back(static_cast<int>(total * width));
      addresses.push_back(static_cast<MPI_Aint>(total * width));
      types.push_back(ctx.type());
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

/// Maps a v, w or block variant to the basic collective that moves the same data.
call base_call_of(call which) {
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
  explicit collective_call(const size_context& ctx)
      : ctx_(ctx),
        base_call_(base_call_of(ctx.test().call)),
        peers_(peers_of(ctx)),
        graph_(graph_of(peers_, ctx)),
        blocks_(ctx),
        out_(ctx.slots_for(bytes_out())),
        in_(ctx.slots_for(bytes_in())),
        type_(ctx.type()),
        count_(ctx.count()),
        root_(ctx.args.root) {
    if (ctx.test().traits.form == form::persistent) make_call();
  }
  collective_call(const collective_call&) = delete;
  collective_call& operator=(const collective_call&) = delete;
  ~collective_call() {
    if (request_ != MPI_REQUEST_NULL) MPI_Request_free(&request_);
  }

  void start() {
    if (ctx_.test().traits.form == form::persistent) {
      MPI_Start(&request_);
    } else {
      make_call();
    }
  }
  void poll() {
    int done = 0;
    MPI_Test(&request_, &done, MPI_STATUS_IGNORE);
  }
  void finish() {
    if (ctx_.test().traits.form != form::blocking) MPI_Wait(&request_, MPI_STATUS_IGNORE);
    if (ctx_.args.rotate_root && ++root_ == ctx_.ranks()) root_ = 0;
  }
  void stage(data_validator& validator) const {
    expect_received(validator);
    fill_sent(validator);
  }

 private:
  [[nodiscard]] bool is_root() const { return ctx_.rank() == root_; }
  [[nodiscard]] bool may_be_root() const {
    return ctx_.args.rotate_root || ctx_.rank() == ctx_.args.root;
  }
  [[nodiscard]] bool in_place() const { return wants_in_place_ && (!has_root_ || is_root()); }

  [[nodiscard]] std::size_t bytes_out() const {
    if (base_call_ == call::reduce_scatter) return blocks_.total * blocks_.width;
    const bool to_each =
        base_call_ == call::alltoall || (base_call_ == call::scatter && may_be_root());
    return ctx_.run.bytes * (to_each ? peers_.destinations.size() : 1);
  }
  [[nodiscard]] std::size_t bytes_in() const {
    if (base_call_ == call::reduce_scatter) return bytes_out();
    const bool from_each = base_call_ == call::alltoall || base_call_ == call::allgather ||
                           (base_call_ == call::gather && may_be_root());
    return ctx_.run.bytes * (from_each ? peers_.sources.size() : 1);
  }
  [[nodiscard]] std::span<std::byte> block(const buffers& of, std::size_t index) const {
    return of[0].subspan(index * ctx_.run.bytes, ctx_.run.bytes);
  }

  /// The three forms of a collective differ only in their last arguments.
  template <class Blocking, class Nonblocking, class Persistent, class... Arguments>
  void in_form(Blocking blocking, Nonblocking nonblocking, [[maybe_unused]] Persistent persistent,
               Arguments... args) {
    MPI_Comm comm = graph_ ? graph_.get() : ctx_.comm();
    if (ctx_.test().traits.form == form::blocking) {
      blocking(args..., comm);
    } else if (ctx_.test().traits.form == form::nonblocking) {
      nonblocking(args..., comm, &request_);
    } else if constexpr (!std::is_null_pointer_v<Persistent>) {
      persistent(args..., comm, MPI_INFO_NULL, &request_);
    }
  }

  void make_call() {
    const bool scatters = base_call_ == call::scatter;
    const void* const out = in_place() && !scatters ? MPI_IN_PLACE : out_.next();
    void* const in = in_place() && scatters ? MPI_IN_PLACE : in_.next();
    graph_ ? call_neighbours(out, in) : call_everyone(out, in);
  }
  void call_everyone(const void* out, void* in);
  void call_neighbours(const void* out, void* in);
  void expect_received(data_validator& validator) const;
  void fill_sent(data_validator& validator) const;

  const size_context& ctx_;
  call base_call_;
  bool has_root_ = ctx_.test().has_root();
  bool wants_in_place_ = ctx_.args.in_place && ctx_.test().can_be_in_place();
  neighbours peers_;
  communicator graph_;
  blocks blocks_;
  buffers out_;
  buffers in_;
  MPI_Datatype type_;
  int count_;
  int root_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

void collective_call::call_everyone(const void* out, void* in) {
  const int* const counts = blocks_.counts.data();
  const int* const starts = blocks_.starts.data();
  switch (ctx_.test().call) {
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
      return in_form(VERBENCH_FORMS(Alltoallw, Ialltoallw), out, counts, blocks_.byte_starts.data(),
                     blocks_.types.data(), in, counts, blocks_.byte_starts.data(),
                     blocks_.types.data());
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
  const int* const counts = blocks_.counts.data();
  const int* const starts = blocks_.starts.data();
  switch (ctx_.test().call) {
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
                     blocks_.addresses.data(), blocks_.types.data(), in, counts,
                     blocks_.addresses.data(), blocks_.types.data());
  }
}

/// A block that is addressed to one rank uses that rank as its `content::part`.
void collective_call::expect_received(data_validator& validator) const {
  const auto me = static_cast<std::size_t>(ctx_.rank());
  if ((base_call_ == call::gather || base_call_ == call::reduce) && !is_root()) return;
  switch (base_call_) {
    case call::allgather:
    case call::alltoall:
    case call::gather:
      for (std::size_t i = 0; i < peers_.sources.size(); ++i) {
        validator.expect(block(in_, i), content::message(peers_.sources[i],
                                                         base_call_ == call::alltoall ? me : 0));
      }
      return;
    case call::bcast: return validator.expect(in_[0], content::message(root_));
    case call::scatter:
      if (!in_place()) validator.expect(in_[0], content::message(root_, me));
      return;
    case call::reduce_scatter:
      return validator.expect(
          in_[0].first(static_cast<std::size_t>(blocks_.counts[me]) * blocks_.width),
          content::sum(ctx_.ranks(), 0, static_cast<std::size_t>(blocks_.starts[me])));
    case call::reduce_local: return validator.expect(in_[0], content::sum(2));
    default: return validator.expect(in_[0], content::sum(ctx_.ranks()));
  }
}

void collective_call::fill_sent(data_validator& validator) const {
  const int me = ctx_.rank();
  const buffers& source = in_place() && base_call_ != call::scatter ? in_ : out_;
  if ((base_call_ == call::scatter || base_call_ == call::bcast) && !is_root()) return;
  switch (base_call_) {
    case call::allgather:
    case call::gather:
      return validator.write(block(source, in_place() ? static_cast<std::size_t>(me) : 0),
                             content::message(me));
    case call::alltoall:
    case call::scatter:
      for (std::size_t i = 0; i < peers_.destinations.size(); ++i) {
        validator.write(block(source, i),
                        content::message(me, static_cast<std::size_t>(peers_.destinations[i])));
      }
      return;
    case call::bcast: return validator.write(in_[0], content::message(me));
    case call::reduce_local:
      validator.write(out_[0], content::terms(0));
      return validator.write(in_[0], content::terms(1));
    default: return validator.write(source[0], content::terms(me));
  }
}

}  // namespace

optional_timing run_collective(const size_context& ctx) {
  collective_call work(ctx);
  if (ctx.validator != nullptr) return validated(work, ctx);
  return ctx.test().layout == layout::overlap ? overlapped(work, ctx) : time_each(work, ctx);
}

void check_mpi_supports(const test_info& test) {
  constexpr bool lacks_persistent = std::is_null_pointer_v<decltype(VERBENCH_PERSISTENT(Barrier))>;
  if (lacks_persistent && test.pattern == pattern::collective &&
      test.traits.form == form::persistent) {
    throw_unsupported(fmt::format("{} needs persistent collectives, which {} lacks", test.name,
                                  library_version()),
                      "build verbench with a library that has MPI 4");
  }
}

}  // namespace verbench::tools::mpi::benchmarks

#undef VERBENCH_FORMS
#undef VERBENCH_PERSISTENT
