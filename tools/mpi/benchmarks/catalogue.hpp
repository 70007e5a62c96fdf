#pragma once
// The table of MPI tests. Each row gives the pattern, the MPI call that is timed, and the columns.

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace verbench::tools::mpi::benchmarks {

enum class suite : std::uint8_t { osu, imb_mpi1, imb_nbc, imb_rma, imb_ext, imb_io };

enum class pattern : std::uint8_t {
  ping_pong,
  stream,
  exchange,
  collective,
  one_sided,
  window_setup,
  file_transfer,
  file_setup,
  start_up,
};

enum class call : std::uint8_t {
  none,
  send,
  sendrecv,
  allgather,
  allgatherv,
  alltoall,
  alltoallv,
  alltoallw,
  barrier,
  bcast,
  gather,
  gatherv,
  scatter,
  scatterv,
  allreduce,
  reduce,
  reduce_local,
  reduce_scatter,
  reduce_scatter_block,
  put,
  get,
  accumulate,
  get_accumulate,
  fetch_and_op,
  compare_and_swap,
  write,
  read,
};

/// Which ranks communicate.
enum class peers : std::uint8_t {
  alone,
  two,    ///< Rank 0 initiates, and rank 1 responds or is the target.
  pairs,  ///< Like `two`, between the first half of the ranks and the second half.
  ring,
  neighbours,
  first_to_all,
  all_to_first,
  all,
};

/// The columns of a table, which each suite names in its own way.
enum class layout : std::uint8_t {
  latency,
  bandwidth,
  message_rate,
  overlap,
  spread,  ///< The minimum, maximum and mean time over the ranks.
  spread_and_bandwidth,
  passive_target,
  hello,
  start_time,
};

enum class form : std::uint8_t { blocking, nonblocking, persistent };
enum class window_kind : std::uint8_t { create, allocate, dynamic };
enum class sync_call : std::uint8_t { pscw, fence, lock, lock_all, flush, flush_local };
enum class file_pointer : std::uint8_t { individual, explicit_offset, shared, private_file };

/// The MPI datatype of a message's elements.
enum class element : std::uint8_t { byte, character, integer, real, double_real };

constexpr std::size_t size_of(element type) {
  constexpr std::array sizes{sizeof(char), sizeof(char), sizeof(int), sizeof(float),
                             sizeof(double)};
  return sizes.at(static_cast<std::size_t>(type));
}

constexpr std::string_view name_of(element type) {
  constexpr std::array names{"MPI_BYTE", "MPI_CHAR", "MPI_INT", "MPI_FLOAT", "MPI_DOUBLE"};
  return names.at(static_cast<std::size_t>(type));
}

template <class Enum>
bool is_among(Enum value, std::initializer_list<Enum> choices) {
  return std::ranges::find(choices, value) != choices.end();
}

/// Settings for which most tests use the default.
struct test_traits {
  benchmarks::form form = form::blocking;
  window_kind window = window_kind::allocate;
  sync_call sync = sync_call::flush;
  file_pointer pointer = file_pointer::individual;
  int counted_messages = 1;  ///< How many times the bandwidth counts each message.
  bool both_ways = false;
  bool both_modes = false;  ///< Runs in aggregate and in non-aggregate mode.
  bool any_source = false;
  bool forks = false;
  bool collective_io = false;
  bool only_if_named = false;
};

struct test_info {
  benchmarks::suite suite;
  std::string name;
  benchmarks::pattern pattern;
  benchmarks::call call;
  benchmarks::peers peers;
  benchmarks::layout layout;
  test_traits traits{};
  std::string title{};  ///< OSU only.

  /// The name as a user types it, such as "IMB-MPI1 PingPong".
  [[nodiscard]] std::string full_name() const;

  [[nodiscard]] bool is_osu() const { return suite == suite::osu; }

  /// Whether an iteration is a window of messages.
  [[nodiscard]] bool has_window() const {
    return pattern == pattern::stream || (is_osu() && layout == layout::bandwidth);
  }

  [[nodiscard]] bool has_root() const {
    using enum benchmarks::call;
    return is_among(call, {bcast, gather, gatherv, scatter, scatterv, reduce});
  }

  [[nodiscard]] bool is_reduction() const {
    using enum benchmarks::call;
    return is_among(call, {allreduce, reduce, reduce_local, reduce_scatter, reduce_scatter_block,
                           accumulate, get_accumulate, fetch_and_op});
  }

  [[nodiscard]] bool moves_data() const { return call != call::none && call != call::barrier; }

  [[nodiscard]] bool moves_one_element() const {
    return call == call::fetch_and_op || call == call::compare_and_swap;
  }

  /// Whether it runs over a range of sizes.
  [[nodiscard]] bool has_sizes() const {
    return moves_data() && !moves_one_element() && pattern != pattern::file_setup;
  }

  /// Whether the size is that of a block for each peer.
  [[nodiscard]] bool has_block_per_peer() const {
    if (pattern == pattern::one_sided) return peers == peers::first_to_all || peers == peers::all;
    return pattern == pattern::collective && moves_data() && !is_reduction() && call != call::bcast;
  }

  [[nodiscard]] bool can_be_in_place() const {
    return pattern == pattern::collective && peers == peers::all &&
           !is_among(call, {call::barrier, call::bcast, call::reduce_local});
  }

  [[nodiscard]] bool shows_bandwidth() const {
    return is_among(layout,
                    {layout::bandwidth, layout::message_rate, layout::spread_and_bandwidth});
  }
};

std::span<const test_info> catalogue();

/// "IMB-MPI1" and so on. Each of OSU's tests is a program of its own.
constexpr std::string_view name_of(suite family) {
  constexpr std::array names{"OSU", "IMB-MPI1", "IMB-NBC", "IMB-RMA", "IMB-EXT", "IMB-IO"};
  return names.at(static_cast<std::size_t>(family));
}

constexpr std::string_view name_of(window_kind kind) {
  constexpr std::array names{"MPI_Win_create", "MPI_Win_allocate", "MPI_Win_create_dynamic"};
  return names.at(static_cast<std::size_t>(kind));
}

constexpr std::string_view name_of(sync_call sync) {
  constexpr std::array names{
      "MPI_Win_post/start/complete/wait", "MPI_Win_fence", "MPI_Win_lock/unlock",
      "MPI_Win_lock_all/unlock_all",      "MPI_Win_flush", "MPI_Win_flush_local"};
  return names.at(static_cast<std::size_t>(sync));
}

}  // namespace verbench::tools::mpi::benchmarks
