// The timed operations of the one-sided tests, and of window creation.

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <vector>

#include "mpi/benchmarks/loops.hpp"

namespace verbench::tools::mpi::benchmarks {
namespace {

/// Memory that the other ranks can reach.
class rma_window {
 public:
  rma_window(const size_context& ctx, std::size_t bytes)
      : starts_(static_cast<std::size_t>(ctx.ranks())) {
    make(ctx, bytes);
    world::set_error_handler(handle_);
    MPI_Barrier(ctx.group.all_groups.get());
  }
  rma_window(const rma_window&) = delete;
  rma_window& operator=(const rma_window&) = delete;
  ~rma_window() {
    if (is_unwinding()) return;
    if (attached_) MPI_Win_detach(handle_, memory_);
    MPI_Win_free(&handle_);
  }

  [[nodiscard]] MPI_Win get() const { return handle_; }
  [[nodiscard]] std::byte* memory() const { return memory_; }
  [[nodiscard]] MPI_Aint start_at(int rank) const {
    return starts_[static_cast<std::size_t>(rank)];
  }

 private:
  void make(const size_context& ctx, std::size_t bytes) {
    // Some MPIs misplace the windows of one host unless each size is a multiple of 64 bytes.
    const std::size_t extent = (bytes + 63) / 64 * 64;
    const auto size = static_cast<MPI_Aint>(extent);
    if (ctx.table.window_creation == window_kind::allocate) {
      MPI_Win_allocate(size, 1, MPI_INFO_NULL, ctx.comm(), static_cast<void*>(&memory_), &handle_);
      std::fill_n(memory_, extent, std::byte{});
      return;
    }
    memory_ = own_.emplace(slots{extent, extent}).next();
    if (ctx.table.window_creation == window_kind::create) {
      MPI_Win_create(memory_, size, 1, MPI_INFO_NULL, ctx.comm(), &handle_);
      return;
    }
    MPI_Win_create_dynamic(MPI_INFO_NULL, ctx.comm(), &handle_);
    MPI_Win_attach(handle_, memory_, size);
    attached_ = true;
    MPI_Aint address = 0;
    MPI_Get_address(memory_, &address);
    MPI_Allgather(&address, 1, MPI_AINT, starts_.data(), 1, MPI_AINT, ctx.comm());
  }

  std::optional<buffers> own_;
  std::byte* memory_ = nullptr;
  std::vector<MPI_Aint> starts_;
  MPI_Win handle_ = MPI_WIN_NULL;
  bool attached_ = false;
};

/// A window has a separate region for each origin, so that their operations never overlap.
struct route {
  int peer;
  std::size_t region;
};

struct routes {
  std::vector<route> out;
  std::vector<route> in;
};

std::size_t region_count(const size_context& ctx) {
  if (ctx.test().peers == peers::all) return static_cast<std::size_t>(ctx.ranks());
  return ctx.test().peers == peers::ring ? 2 : 1;
}

/// In a test with a single origin, `first` is that origin.
routes routes_of(const size_context& ctx, int first) {
  const int me = ctx.rank();
  const peers who = ctx.test().peers;
  if (who == peers::ring)
    return {{{ctx.right(), 0}, {ctx.left(), 1}}, {{ctx.left(), 0}, {ctx.right(), 1}}};
  const auto reaches = [&](int origin, int target) {
    if (origin == target) return false;
    if (who == peers::all_to_first) return target == first;
    return who == peers::all || ctx.test().traits.both_ways || origin == first;
  };
  const auto region_of = [&](int origin) {
    return static_cast<std::size_t>(who == peers::all ? origin : 0);
  };
  routes found;
  // Each rank starts with its right neighbour, so that they do not all hit one target at once.
  for (int peer = ctx.right(); peer != me; peer = (peer + 1) % ctx.ranks()) {
    if (reaches(me, peer)) found.out.push_back({peer, region_of(me)});
    if (reaches(peer, me)) found.in.push_back({peer, region_of(peer)});
  }
  return found;
}

/// The synchronisation around a batch. Only a test of two ranks may use `lock` or `pscw`.
class epochs {
 public:
  epochs(const size_context& ctx, MPI_Win window)
      : sync_(ctx.table.sync), window_(window), comm_(ctx.comm()), peer_(ctx.right()) {
    MPI_Group everyone = MPI_GROUP_NULL;
    MPI_Comm_group(comm_, &everyone);
    MPI_Group_incl(everyone, 1, &peer_, &peer_group_);
    MPI_Group_free(&everyone);
    MPI_Barrier(comm_);
    if (holds_lock()) MPI_Win_lock_all(0, window_);
    if (sync_ == sync_call::fence) MPI_Win_fence(0, window_);
  }
  epochs(const epochs&) = delete;
  epochs& operator=(const epochs&) = delete;
  ~epochs() {
    if (is_unwinding()) return;
    if (holds_lock()) MPI_Win_unlock_all(window_);
    if (sync_ == sync_call::fence) MPI_Win_fence(MPI_MODE_NOSUCCEED, window_);
    MPI_Barrier(comm_);
    MPI_Group_free(&peer_group_);
  }

  void open(const routes& now) {
    if (sync_ == sync_call::pscw && !now.in.empty()) MPI_Win_post(peer_group_, 0, window_);
    if (now.out.empty()) return;
    if (sync_ == sync_call::pscw) MPI_Win_start(peer_group_, 0, window_);
    if (sync_ == sync_call::lock) MPI_Win_lock(MPI_LOCK_SHARED, peer_, 0, window_);
    if (sync_ == sync_call::lock_all) MPI_Win_lock_all(0, window_);
  }

  void complete(const routes& now) {
    if (!now.out.empty()) complete_access(now.out);
    if (sync_ == sync_call::pscw && !now.in.empty()) MPI_Win_wait(window_);
    if (sync_ == sync_call::fence) MPI_Win_fence(0, window_);
  }

  /// Makes all ranks' stores and operations so far visible to all.
  void make_visible() {
    if (sync_ == sync_call::fence) MPI_Win_fence(0, window_);
    if (sync_ == sync_call::fence || sync_ == sync_call::pscw) return;
    if (!holds_lock()) MPI_Win_lock_all(0, window_);
    MPI_Win_flush_all(window_);
    MPI_Win_sync(window_);
    MPI_Barrier(comm_);
    MPI_Win_sync(window_);
    if (!holds_lock()) MPI_Win_unlock_all(window_);
  }

 private:
  [[nodiscard]] bool holds_lock() const {
    return sync_ == sync_call::flush || sync_ == sync_call::flush_local;
  }

  void complete_access(const std::vector<route>& out) {
    const bool many = out.size() > 1;
    switch (sync_) {
      case sync_call::pscw: MPI_Win_complete(window_); break;
      case sync_call::fence: break;
      case sync_call::lock: MPI_Win_unlock(peer_, window_); break;
      case sync_call::lock_all: MPI_Win_unlock_all(window_); break;
      case sync_call::flush:
        many ? MPI_Win_flush_all(window_) : MPI_Win_flush(out.front().peer, window_);
        break;
      case sync_call::flush_local:
        many ? MPI_Win_flush_local_all(window_) : MPI_Win_flush_local(out.front().peer, window_);
        break;
    }
  }

  sync_call sync_;
  MPI_Win window_;
  MPI_Comm comm_;
  int peer_;
  MPI_Group peer_group_ = MPI_GROUP_NULL;
};

/// In OSU latency tests with an active target, the two ranks alternate as the origin.
int direction_count(const size_context& ctx) {
  const sync_call sync = ctx.table.sync;
  const bool active = sync == sync_call::fence || sync == sync_call::pscw;
  return active && ctx.test().layout == layout::latency ? 2 : 1;
}

/// One buffer per operation of a batch, or as many as -mem allows.
slots region_for(const size_context& ctx) {
  if (ctx.test().is_osu()) return ctx.slots_for(ctx.run.bytes, ctx.batch());
  const auto regions = static_cast<std::size_t>(ctx.test().has_block_per_peer() ? ctx.ranks() : 2);
  const std::size_t room = ctx.args.memory_bytes / 2 / regions;
  const std::size_t fitting = room / std::max<std::size_t>(ctx.run.bytes, 1);
  return ctx.slots_for(ctx.run.bytes, std::clamp<std::size_t>(fitting, 1, ctx.batch()));
}

class remote_access {
 public:
  explicit remote_access(const size_context& ctx)
      : ctx_(ctx),
        call_(ctx.test().call),
        type_(ctx.type()),
        count_(ctx.count()),
        now_(routes_of(ctx, 0)),
        next_(routes_of(ctx, 1)),
        alternates_(direction_count(ctx) == 2),
        region_(region_for(ctx)),
        sent_(local_slots(call_ != call::get)),
        fetched_(local_slots(call_ != call::put && call_ != call::accumulate)),
        compared_(local_slots(call_ == call::compare_and_swap)),
        window_(ctx, region_.extent() * region_count(ctx)),
        epochs_(ctx, window_.get()) {}

  [[nodiscard]] bool is_origin() const { return alternates_ || !now_.out.empty(); }

  void rewind() { slot_ = 0; }
  void open() { epochs_.open(now_); }
  void issue() {
    for (std::size_t i = 0; i < now_.out.size(); ++i) issue_along(now_.out[i], index(i, slot_));
    if (++slot_ == region_.count) slot_ = 0;
  }
  void complete() {
    epochs_.complete(now_);
    if (alternates_) std::swap(now_, next_);
  }

  void stage(data_validator& validator) {
    for (std::size_t slot = 0; slot < ctx_.batch(); ++slot) {
      for (const route& from : now_.in)
        stage_target(validator, from.peer, index(from.region, slot));
      for (std::size_t i = 0; i < now_.out.size(); ++i)
        stage_origin(validator, now_.out[i].peer, index(i, slot), index(now_.out[i].region, slot));
    }
    epochs_.make_visible();
  }
  void collect() { epochs_.make_visible(); }

 private:
  [[nodiscard]] std::size_t index(std::size_t region, std::size_t slot) const {
    return (region * region_.count) + slot;
  }
  [[nodiscard]] slots local_slots(bool needed) const {
    const std::size_t regions = alternates_ ? 1 : now_.out.size();
    return {region_.bytes, needed ? region_.stride : 0, region_.count * regions};
  }

  void issue_along(const route& to, std::size_t local) {
    const MPI_Aint at =
        window_.start_at(to.peer) + static_cast<MPI_Aint>(index(to.region, slot_) * region_.stride);
    const std::byte* const out = sent_[local].data();
    std::byte* const in = fetched_[local].data();
    MPI_Win window = window_.get();
    switch (call_) {
      case call::put: MPI_Put(out, count_, type_, to.peer, at, count_, type_, window); break;
      case call::get: MPI_Get(in, count_, type_, to.peer, at, count_, type_, window); break;
      case call::accumulate:
        MPI_Accumulate(out, count_, type_, to.peer, at, count_, type_, MPI_SUM, window);
        break;
      case call::get_accumulate:
        MPI_Get_accumulate(out, count_, type_, in, count_, type_, to.peer, at, count_, type_,
                           MPI_SUM, window);
        break;
      case call::fetch_and_op:
        MPI_Fetch_and_op(out, in, type_, to.peer, at, MPI_SUM, window);
        break;
      default: MPI_Compare_and_swap(out, compared_[local].data(), in, type_, to.peer, at, window);
    }
  }

  /// The data that `rank` writes to, or initially holds in, a slot of a window.
  [[nodiscard]] content data_of(int rank, std::size_t remote) const {
    return ctx_.test().is_reduction() ? content::terms(rank, remote)
                                      : content::message(rank, remote);
  }

  void stage_target(data_validator& validator, int origin, std::size_t remote) const {
    const std::span exposed(window_.memory() + (remote * region_.stride), region_.bytes);
    if (call_ != call::get) {
      validator.expect(exposed, ctx_.test().is_reduction() ? content::sum(ctx_.ranks(), remote)
                                                           : data_of(origin, remote));
    }
    if (call_ != call::put) validator.write(exposed, data_of(ctx_.rank(), remote));
  }

  void stage_origin(data_validator& validator, int target, std::size_t local,
                    std::size_t remote) const {
    if (call_ != call::get) validator.write(sent_[local], data_of(ctx_.rank(), remote));
    if (call_ != call::put && call_ != call::accumulate)
      validator.expect(fetched_[local], data_of(target, remote));
    if (call_ == call::compare_and_swap) validator.write(compared_[local], data_of(target, remote));
  }

  const size_context& ctx_;
  call call_;
  MPI_Datatype type_;
  int count_;
  routes now_;
  routes next_;
  bool alternates_;
  slots region_;
  std::size_t slot_ = 0;
  buffers sent_;
  buffers fetched_;
  buffers compared_;
  rma_window window_;
  epochs epochs_;
};

/// Times the test twice: with the target inside MPI, then with the target computing for that long.
timing with_busy_target(remote_access& work, const size_context& ctx) {
  using seconds = std::chrono::duration<double>;
  double pure_us = in_batches(work, ctx).means.us;
  MPI_Bcast(&pure_us, 1, MPI_DOUBLE, 0, ctx.comm());
  seconds compute_time(pure_us * static_cast<double>(ctx.run.iterations) / 1e6);
  // The origin may be blocked for the whole computation, so keep that below the timeout.
  if (ctx.args.timeout.count() != 0)
    compute_time = std::min(compute_time, seconds(ctx.args.timeout) / 2);
  timing busy = in_batches(work, ctx, 1, [&] {
    if (work.is_origin()) return;
    compute_until(detail::now() +
                  ctx.clock.to_ticks(duration_cast<std::chrono::nanoseconds>(compute_time)));
  });
  busy.means.pure_us = pure_us;
  return busy;
}

/// Creates a window, puts one element so that MPI cannot defer the set-up, and frees the window.
class window_create_free {
 public:
  explicit window_create_free(const size_context& ctx)
      : ctx_(ctx),
        moved_bytes_(std::min(ctx.run.bytes, size_of(ctx.table.type))),
        exposed_({ctx.run.bytes, ctx.run.bytes}),
        element_({moved_bytes_, moved_bytes_}) {}

  void start() {
    const int count = std::min(ctx_.count(), 1);
    MPI_Win_create(exposed_.next(), static_cast<MPI_Aint>(ctx_.run.bytes), 1, MPI_INFO_NULL,
                   ctx_.comm(), &window_);
    MPI_Win_fence(0, window_);
    MPI_Put(element_.next(), count, ctx_.type(), ctx_.right(), 0, count, ctx_.type(), window_);
    MPI_Win_fence(0, window_);
  }
  void finish() { MPI_Win_free(&window_); }
  void stage(data_validator& validator) const {
    validator.write(element_[0], content::message(ctx_.rank()));
    validator.expect(exposed_[0].first(moved_bytes_), content::message(ctx_.left()));
  }

 private:
  const size_context& ctx_;
  std::size_t moved_bytes_;
  buffers exposed_;
  buffers element_;
  MPI_Win window_ = MPI_WIN_NULL;
};

}  // namespace

optional_timing run_one_sided(const size_context& ctx) {
  remote_access work(ctx);
  if (ctx.validator != nullptr) return validated(work, ctx, direction_count(ctx));
  timing timed = ctx.test().layout == layout::passive_target
                     ? with_busy_target(work, ctx)
                     : in_batches(work, ctx, direction_count(ctx));
  return work.is_origin() ? optional_timing(std::move(timed)) : std::nullopt;
}

optional_timing run_window_setup(const size_context& ctx) {
  window_create_free work(ctx);
  return ctx.validator != nullptr ? validated(work, ctx) : time_each(work, ctx);
}

}  // namespace verbench::tools::mpi::benchmarks
