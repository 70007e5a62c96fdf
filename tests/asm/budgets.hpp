#pragma once
// The most instructions that a lean loop may have with GCC 12 -O2 on x86-64: in all, and in its
// innermost cycles. Each is 15% above the largest loop of its kind. To see today's figures as rows
// for this table:    build/tests/programs_test --test-case='every lean loop*'

#include <array>
#include <string_view>

namespace budgets {

struct budget {
  std::string_view kind;
  int instructions;
  int innermost;
  /// A direct loop calls memcpy for inline data, and one function for CQEs that are not of sends.
  int other_calls = 0;
};

inline constexpr auto table = std::to_array<budget>({
    {"bandwidth, both, direct", 859, 328, 2},
    {"bandwidth, both, direct, inline", 1137, 126, 11},
    {"bandwidth, both, direct, inline, lists", 855, 175, 8},
    {"bandwidth, both, direct, lists", 709, 103, 2},
    {"bandwidth, both, ibv_post_send", 420, 103},
    {"bandwidth, both, ibv_post_send, lists", 384, 78},
    {"bandwidth, both, ibv_wr_*", 453, 143},
    {"bandwidth, both, ibv_wr_*, lists", 425, 97},
    {"bandwidth, receive, direct", 250, 35, 1},
    {"bandwidth, receive, ibv_poll_cq", 98, 44},
    {"bandwidth, send, direct", 638, 293, 1},
    {"bandwidth, send, direct, inline", 888, 90, 10},
    {"bandwidth, send, direct, inline, lists", 607, 140, 7},
    {"bandwidth, send, direct, lists", 478, 81, 1},
    {"bandwidth, send, ibv_post_send", 311, 66},
    {"bandwidth, send, ibv_post_send, lists", 271, 49},
    {"bandwidth, send, ibv_wr_*", 341, 109},
    {"bandwidth, send, ibv_wr_*, lists", 313, 56},
    {"latency, fetch, direct", 219, 192, 1},
    {"latency, fetch, ibv_post_send", 98, 11},
    {"latency, fetch, ibv_wr_*", 135, 11},
    {"latency, receive, direct", 324, 100, 3},
    {"latency, receive, direct, inline", 378, 121, 6},
    {"latency, receive, ibv_post_send", 131, 35},
    {"latency, receive, ibv_wr_*", 170, 37},
    {"latency, write, direct", 227, 56, 1},
    {"latency, write, direct, inline", 292, 77, 4},
    {"latency, write, ibv_post_send", 127, 24},
    {"latency, write, ibv_wr_*", 154, 26},
});

struct per_message {
  std::string_view line;
  double instructions;
};

/// Instructions that really run, as tests/overhead/count counts them. Each is 10% above today's.
inline constexpr auto executed = std::to_array<per_message>({
    {"ib_write_bw -s 8 -Q 64 --posting direct", 45},
    {"ib_write_bw -s 8 -l 16 --posting direct", 28},
    {"ib_write_bw -s 8 -I 8 -c DC --posting direct", 137},
    {"ib_read_lat --posting direct", 93},
});

}  // namespace budgets
