
#include <fmt/format.h>

#include "results/model/result.hpp"

namespace verbench::tools::results {
namespace {

std::string_view family_of(verb_kind verb) {
  if (is_send(verb)) return "ib_send";
  if (is_write(verb)) return "ib_write";
  return is_atomic(verb) ? "ib_atomic" : "ib_read";
}

}  // namespace

void name_test(saved_test& test, test_kind kind, verb_kind verb, test_mode mode) {
  const bool raw = test.connection == name(connection_kind::raw);
  test.program = fmt::format("{}_{}", raw ? "raw_ethernet" : family_of(verb),
                             kind == test_kind::latency ? "lat" : "bw");
  if (mode == test_mode::bursts) test.program = "raw_ethernet_burst_lat";
  if (mode == test_mode::flow_rules) test.program = "raw_ethernet_fs_rate";
  test.variant = test.program;
  if (!test.connection.empty()) test.variant += ' ' + test.connection;
  if (has_immediate(verb)) test.variant += " immediate";
  if (verb == verb_kind::compare_swap) test.variant += " CMP_AND_SWAP";
  for (const std::string option : {"bidirectional", "multicast"}) {
    if (value_of(test.options, option) == "true") test.variant += ' ' + option;
  }
  test.name = test.variant;
}

std::string untitled_name(test_kind kind) { return fmt::format("untitled {} table", name(kind)); }

void make_names_unique(std::vector<saved_test>& tests) {
  std::map<std::string, std::size_t> uses;
  for (saved_test& test : tests) {
    // Loop, because the numbered name may be taken too.
    while (++uses[test.name] > 1) test.name = fmt::format("{} #{}", test.name, uses[test.name]);
  }
}

}  // namespace verbench::tools::results
