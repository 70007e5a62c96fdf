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
};

inline constexpr auto table = std::to_array<budget>({
    {"bandwidth, both, ibv_post_send", 394, 103},
    {"bandwidth, both, ibv_post_send, lists", 325, 92},
    {"bandwidth, both, ibv_wr_*", 430, 127},
    {"bandwidth, both, ibv_wr_*, lists", 362, 101},
    {"bandwidth, receive", 98, 44},
    {"bandwidth, send, ibv_post_send", 311, 66},
    {"bandwidth, send, ibv_post_send, lists", 210, 47},
    {"bandwidth, send, ibv_wr_*", 316, 90},
    {"bandwidth, send, ibv_wr_*, lists", 246, 60},
    {"latency, fetch, ibv_post_send", 96, 11},
    {"latency, fetch, ibv_wr_*", 115, 11},
    {"latency, receive, ibv_post_send", 128, 35},
    {"latency, receive, ibv_wr_*", 146, 35},
    {"latency, write, ibv_post_send", 125, 24},
    {"latency, write, ibv_wr_*", 140, 24},
});

}  // namespace budgets
