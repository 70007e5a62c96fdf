#pragma once
// The data path of the null profile: every request completes as it is posted, and no bytes move.
// It exists to show a program's own cost, so it checks nothing and takes no locks.

#include <infiniband/verbs.h>

#include <bit>
#include <cstdint>
#include <vector>

namespace softnic::null {

struct completions {
  struct entry {
    std::uint64_t id;
    ibv_wc_opcode opcode;
    std::uint32_t qp_number;
  };

  std::uint32_t produced = 0;
  std::uint32_t consumed = 0;
  std::uint32_t mask = 0;
  std::vector<entry> entries;

  void reserve(int count) {
    entries.resize(std::bit_ceil(static_cast<unsigned>(count)));
    mask = static_cast<std::uint32_t>(entries.size() - 1);
  }
};

void install(ibv_context_ops& operations);
void install(ibv_qp_ex& qp);

}  // namespace softnic::null
