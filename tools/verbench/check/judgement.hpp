#pragma once
// The rules that `judge` applies, and the findings that they have added so far.

#include <string>
#include <string_view>
#include <vector>

#include "check/judge.hpp"

namespace verbench::tools::check {

struct judgement {
  const observation& seen;
  const arguments& args;
  const expectations& wanted;
  std::vector<finding> found{};
  std::vector<port_id> missing{};

  void add(verdict weight, std::string_view topic, const port_id& port, std::string cause,
           std::string_view remedy);
  void add(std::string_view topic, const port_id& port, const setback& problem);
  [[nodiscard]] bool is_named(const port_id& port, std::string_view topic) const;
};

// judge_inventory.cpp
void judge_presence(judgement& host);
void judge_count(judgement& host);
void judge_gpus(judgement& host);
void note_unchecked(judgement& host);

// judge_link.cpp
void judge_link(judgement& host, const observed_port& port);
void judge_errors(judgement& host, const observed_port& port);

// judge_traits.cpp
void judge_traits(judgement& host, const observed_port& port);

// judge_loopback.cpp
void judge_memlock(judgement& host);
void judge_loopback(judgement& host, const observed_port& port);

}  // namespace verbench::tools::check
