// The operations of one-sided tests, and the making of a window.

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <vector>

#include "mpi/benchmarks/loops.hpp"

namespace verbench::tools::mpi::level {
namespace {

/// Memory that the other ranks can reach.
class rma_window {
 public:
  rma_window(const trial& given, std::size_t bytes)
      : starts_(static_cast<std::size_t>(given.ranks())) {
    make(given, bytes);
    world::explain_errors_of(handle_);
    MPI_Barrier(given.us.all_groups.get());
  }
  rma_window(const rma_window&) = delete;
  rma_window& operator=(const rma_window&) = delete;
  ~rma_window() {
    if (is_failing_alone()) return;
    if (attached_) MPI_Win_detach(handle_, memory_);
    MPI_Win_free(&handle_);
  }

  [[nodiscard]] MPI_Win get() const { return handle_; }
  [[nodiscard]] std::byte* memory() const { return memory_; }
  [[nodiscard]] MPI_Aint start_at(int rank) const {
    return starts_[static_cast<std::size_t>(rank)];
  }

 private:
  void make(const trial& given, std::size_t bytes) {
    // Some libraries misplace the windows of one host unless each is a multiple of a cache line.
    const std::size_t extent = (bytes + 63) / 64 * 64;
    const auto size = static_cast<MPI_Aint>(extent);
    if (given.planned.window_creation == window_kind::allocate) {
      MPI_Win_allocate(size, 1, MPI_INFO_NULL, given.comm(), static_cast<void*>(&memory_),
                       &handle_);
      std::fill_n(memory_, extent, std::byte{});
      return;
    }
    memory_ = own_.emplace(slots{extent, extent}).next();
    if (given.planned.window_creation == window_kind::create) {
      MPI_Win_create(memory_, size, 1, MPI_INFO_NULL, given.comm(), &handle_);
      return;
    }
    MPI_Win_create_dynamic(MPI_INFO_NULL, given.comm(), &handle_);
    MPI_Win_attach(handle_, memory_, size);
    attached_ = true;
    MPI_Aint address = 0;
    MPI_Get_address(memory_, &address);
    MPI_Allgather(&address, 1, MPI_AINT, starts_.data(), 1, MPI_AINT, given.comm());
  }

  std::optional<buffers> own_;
  std::byte* memory_ = nullptr;
  std::vector<MPI_Aint> starts_;
  MPI_Win handle_ = MPI_WIN_NULL;
  bool attached_ = false;
};

/// A window has a lane of buffers for each origin, so that their operations never overlap.
struct route {
  int peer;
  std::size_t lane;
};

struct routes {
  std::vector<route> out;
  std::vector<route> in;
};

std::size_t lanes_of(const trial& given) {
  if (given.what().peers == peers::all) return static_cast<std::size_t>(given.ranks());
  return given.what().peers == peers::ring ? 2 : 1;
}

/// `first` is the origin where there is just one.
routes routes_of(const trial& given, int first) {
  const int me = given.rank();
  const peers who = given.what().peers;
  if (who == peers::ring)
    return {{{given.right(), 0}, {given.left(), 1}}, {{given.left(), 0}, {given.right(), 1}}};
  const auto reaches = [&](int origin, int target) {
    if (origin == target) return false;
    if (who == peers::all_to_first) return target == first;
    return who == peers::all || given.what().has.both_ways || origin == first;
  };
  const auto lane_of = [&](int origin) {
    return static_cast<std::size_t>(who == peers::all ? origin : 0);
  };
  routes found;
  // Each starts at its right, so that they do not all turn to one target at once.
  for (int peer = given.right(); peer != me; peer = (peer + 1) % given.ranks()) {
    if (reaches(me, peer)) found.out.push_back({peer, lane_of(me)});
    if (reaches(peer, me)) found.in.push_back({peer, lane_of(peer)});
  }
  return found;
}

/// The synchronisation around a batch. Only a test of two ranks may use `lock` or `pscw`.
class epochs {
 public:
  epochs(const trial& given, MPI_Win window)
      : sync_(given.planned.sync), window_(window), comm_(given.comm()), peer_(given.right()) {
    MPI_Group everyone = MPI_GROUP_NULL;
    MPI_Comm_group(comm_, &everyone);
    MPI_Group_incl(everyone, 1, &peer_, &peer_alone_);
    MPI_Group_free(&everyone);
    MPI_Barrier(comm_);
    if (holds_lock()) MPI_Win_lock_all(0, window_);
    if (sync_ == sync_call::fence) MPI_Win_fence(0, window_);
  }
  epochs(const epochs&) = delete;
  epochs& operator=(const epochs&) = delete;
  ~epochs() {
    if (is_failing_alone()) return;
    if (holds_lock()) MPI_Win_unlock_all(window_);
    if (sync_ == sync_call::fence) MPI_Win_fence(MPI_MODE_NOSUCCEED, window_);
    MPI_Barrier(comm_);
    MPI_Group_free(&peer_alone_);
  }

  void open(const routes& now) {
    if (sync_ == sync_call::pscw && !now.in.empty()) MPI_Win_post(peer_alone_, 0, window_);
    if (now.out.empty()) return;
    if (sync_ == sync_call::pscw) MPI_Win_start(peer_alone_, 0, window_);
    if (sync_ == sync_call::lock) MPI_Win_lock(MPI_LOCK_SHARED, peer_, 0, window_);
    if (sync_ == sync_call::lock_all) MPI_Win_lock_all(0, window_);
  }

  void complete(const routes& now) {
    if (!now.out.empty()) complete_access(now.out);
    if (sync_ == sync_call::pscw && !now.in.empty()) MPI_Win_wait(window_);
    if (sync_ == sync_call::fence) MPI_Win_fence(0, window_);
  }

  /// Makes all ranks' stores and operations so far visible to all.
  void settle() {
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
  MPI_Group peer_alone_ = MPI_GROUP_NULL;
};

/// In OSU's latency tests with an active target, the two ranks take turns as the origin.
int legs_of(const trial& given) {
  const sync_call sync = given.planned.sync;
  const bool active = sync == sync_call::fence || sync == sync_call::pscw;
  return active && given.what().layout == layout::latency ? 2 : 1;
}

/// A buffer for each operation of a batch, as far as -mem goes.
slots lane_for(const trial& given) {
  if (given.what().is_osu()) return given.slots_for(given.run.bytes, given.batch());
  const auto lanes =
      static_cast<std::size_t>(given.what().has_block_per_peer() ? given.ranks() : 2);
  const std::size_t room = given.asked.memory_bytes / 2 / lanes;
  const std::size_t fitting = room / std::max<std::size_t>(given.run.bytes, 1);
  return given.slots_for(given.run.bytes, std::clamp<std::size_t>(fitting, 1, given.batch()));
}

class remote_access {
 public:
  explicit remote_access(const trial& given)
      : given_(given),
        call_(given.what().call),
        type_(given.type()),
        count_(given.count()),
        now_(routes_of(given, 0)),
        next_(routes_of(given, 1)),
        takes_turns_(legs_of(given) == 2),
        lane_(lane_for(given)),
        sent_(local_slots(call_ != call::get)),
        fetched_(local_slots(call_ != call::put && call_ != call::accumulate)),
        compared_(local_slots(call_ == call::compare_and_swap)),
        window_(given, lane_.extent() * lanes_of(given)),
        epochs_(given, window_.get()) {}

  [[nodiscard]] bool is_origin() const { return takes_turns_ || !now_.out.empty(); }

  void rewind() { slot_ = 0; }
  void open() { epochs_.open(now_); }
  void issue() {
    for (std::size_t i = 0; i < now_.out.size(); ++i) issue_along(now_.out[i], place(i, slot_));
    if (++slot_ == lane_.count) slot_ = 0;
  }
  void complete() {
    epochs_.complete(now_);
    if (takes_turns_) std::swap(now_, next_);
  }

  void stage(ledger& data) {
    for (std::size_t slot = 0; slot < given_.batch(); ++slot) {
      for (const route& from : now_.in) stage_target(data, from.peer, place(from.lane, slot));
      for (std::size_t i = 0; i < now_.out.size(); ++i)
        stage_origin(data, now_.out[i].peer, place(i, slot), place(now_.out[i].lane, slot));
    }
    epochs_.settle();
  }
  void collect() { epochs_.settle(); }

 private:
  [[nodiscard]] std::size_t place(std::size_t lane, std::size_t slot) const {
    return (lane * lane_.count) + slot;
  }
  [[nodiscard]] slots local_slots(bool needed) const {
    const std::size_t lanes = takes_turns_ ? 1 : now_.out.size();
    return {lane_.bytes, needed ? lane_.stride : 0, lane_.count * lanes};
  }

  void issue_along(const route& to, std::size_t local) {
    const MPI_Aint at =
        window_.start_at(to.peer) + static_cast<MPI_Aint>(place(to.lane, slot_) * lane_.stride);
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

  /// What a rank puts at a place in a window, or holds there.
  [[nodiscard]] content data_of(int rank, std::size_t remote) const {
    return given_.what().adds() ? content::terms(rank, remote) : content::message(rank, remote);
  }

  void stage_target(ledger& data, int origin, std::size_t remote) const {
    const std::span exposed(window_.memory() + (remote * lane_.stride), lane_.bytes);
    if (call_ != call::get) {
      data.expect(exposed, given_.what().adds() ? content::sum(given_.ranks(), remote)
                                                : data_of(origin, remote));
    }
    if (call_ != call::put) data.write(exposed, data_of(given_.rank(), remote));
  }

  void stage_origin(ledger& data, int target, std::size_t local, std::size_t remote) const {
    if (call_ != call::get) data.write(sent_[local], data_of(given_.rank(), remote));
    if (call_ != call::put && call_ != call::accumulate)
      data.expect(fetched_[local], data_of(target, remote));
    if (call_ == call::compare_and_swap) data.write(compared_[local], data_of(target, remote));
  }

  const trial& given_;
  call call_;
  MPI_Datatype type_;
  int count_;
  routes now_;
  routes next_;
  bool takes_turns_;
  slots lane_;
  std::size_t slot_ = 0;
  buffers sent_;
  buffers fetched_;
  buffers compared_;
  rma_window window_;
  epochs epochs_;
};

/// Once with the target inside MPI, and again while it computes for as long as that took.
timing with_busy_target(remote_access& work, const trial& given) {
  using seconds = std::chrono::duration<double>;
  double pure_us = in_batches(work, given).means.us;
  MPI_Bcast(&pure_us, 1, MPI_DOUBLE, 0, given.comm());
  seconds spell(pure_us * static_cast<double>(given.run.iterations) / 1e6);
  // The origin may make no progress meanwhile, which is what this test is to find out.
  if (given.asked.timeout.count() != 0) spell = std::min(spell, seconds(given.asked.timeout) / 2);
  timing busy = in_batches(work, given, 1, [&] {
    if (work.is_origin()) return;
    compute_until(detail::now() +
                  given.clock.to_ticks(duration_cast<std::chrono::nanoseconds>(spell)));
  });
  busy.means.pure_us = pure_us;
  return busy;
}

/// A window's whole life, with one element put to the right, so that nothing can be left for later.
class window_life {
 public:
  explicit window_life(const trial& given)
      : given_(given),
        moved_bytes_(std::min(given.run.bytes, size_of(given.planned.type))),
        exposed_({given.run.bytes, given.run.bytes}),
        element_({moved_bytes_, moved_bytes_}) {}

  void start() {
    const int count = std::min(given_.count(), 1);
    MPI_Win_create(exposed_.next(), static_cast<MPI_Aint>(given_.run.bytes), 1, MPI_INFO_NULL,
                   given_.comm(), &window_);
    MPI_Win_fence(0, window_);
    MPI_Put(element_.next(), count, given_.type(), given_.right(), 0, count, given_.type(),
            window_);
    MPI_Win_fence(0, window_);
  }
  void finish() { MPI_Win_free(&window_); }
  void stage(ledger& data) const {
    data.write(element_[0], content::message(given_.rank()));
    data.expect(exposed_[0].first(moved_bytes_), content::message(given_.left()));
  }

 private:
  const trial& given_;
  std::size_t moved_bytes_;
  buffers exposed_;
  buffers element_;
  MPI_Win window_ = MPI_WIN_NULL;
};

}  // namespace

outcome run_one_sided(const trial& given) {
  remote_access work(given);
  if (given.checks != nullptr) return validated(work, given, legs_of(given));
  timing timed = given.what().layout == layout::passive_target
                     ? with_busy_target(work, given)
                     : in_batches(work, given, legs_of(given));
  return work.is_origin() ? outcome(std::move(timed)) : std::nullopt;
}

outcome run_window_setup(const trial& given) {
  window_life work(given);
  return given.checks != nullptr ? validated(work, given) : one_by_one(work, given);
}

}  // namespace verbench::tools::mpi::level
