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
    {"bandwidth, both, ibv_post_send", 400, 106},
    {"bandwidth, both, ibv_post_send, lists", 331, 90},
    {"bandwidth, both, ibv_wr_*", 424, 128},
    {"bandwidth, both, ibv_wr_*, lists", 363, 103},
    {"bandwidth, receive", 100, 46},
    {"bandwidth, send, ibv_post_send", 310, 71},
    {"bandwidth, send, ibv_post_send, lists", 212, 48},
    {"bandwidth, send, ibv_wr_*", 333, 93},
    {"bandwidth, send, ibv_wr_*, lists", 247, 62},
    {"latency, fetch, ibv_post_send", 98, 21},
    {"latency, fetch, ibv_wr_*", 112, 21},
    {"latency, receive, ibv_post_send", 148, 44},
    {"latency, receive, ibv_wr_*", 164, 44},
    {"latency, write, ibv_post_send", 124, 41},
    {"latency, write, ibv_wr_*", 140, 41},
});

}  // namespace budgets
