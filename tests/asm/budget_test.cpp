// What the lean loops may hold, by the figures of verbench asm --table.

#include <algorithm>
#include <array>
#include <iostream>
#include <map>
#include <set>

#include "asm/budgets.hpp"
#include "asm/this_build.hpp"
#include "programs/pair.hpp"
#include "rig/provider_rig.hpp"

using namespace programs;

namespace {

struct counted_loop {
  std::string line;
  std::string kind;  ///< Loops of one kind share a budget.
  int instructions;
  int innermost;
  int provider_calls;
  int other_calls;
  int divisions;
};

std::string kind_of(const std::vector<std::string>& columns) {
  const std::string& variant = columns.at(0);
  const std::string& half = columns.at(1);
  if (half == "receive") return "bandwidth, receive, " + columns.at(3);
  std::string posting = columns.at(2);
  if (posting == "direct" && columns.at(4) == "yes") posting += ", inline";
  if (half != "-")
    return "bandwidth, " + half + ", " + posting + (columns.at(5) == "yes" ? ", lists" : "");
  if (variant.starts_with("write_lat")) return "latency, write, " + posting;
  const bool receives = variant.starts_with("send") || variant.starts_with("write_imm");
  return (receives ? "latency, receive, " : "latency, fetch, ") + posting;
}

std::vector<counted_loop> count_loops(const command& arguments) {
  const finished done = process(ours("verbench asm --table") + arguments).wait(330s);
  REQUIRE_MESSAGE(done.exit_code == 0, done.err);
  std::vector<counted_loop> loops;
  for (const std::string& line : lines(done.out)) {
    if (!contains(line, "_lat_") && !contains(line, "_bw_")) continue;
    const std::vector<std::string> columns = words(line);
    const auto number = [&](std::size_t column) { return std::stoi(columns.at(column)); };
    loops.push_back(
        {line, kind_of(columns), number(6), number(7), number(9), number(10), number(11)});
  }
  REQUIRE(!loops.empty());
  return loops;
}

/// An allocation is a call, so this covers it. A direct loop's own calls have a budget.
bool is_clean(const counted_loop& loop) {
  if (contains(loop.kind, "direct")) return loop.provider_calls == 0 && loop.divisions == 0;
  return loop.provider_calls > 0 && loop.other_calls == 0 && loop.divisions == 0;
}

bool is_within_budget(const counted_loop& loop) {
  const auto* const allowed = std::ranges::find(budgets::table, loop.kind, &budgets::budget::kind);
  return allowed != budgets::table.end() && loop.instructions <= allowed->instructions &&
         loop.innermost <= allowed->innermost && loop.other_calls <= allowed->other_calls;
}

void print_budgets_for(const std::vector<counted_loop>& loops) {
  std::map<std::string, std::array<int, 3>> largest;
  for (const counted_loop& loop : loops) {
    auto& [instructions, innermost, other_calls] = largest[loop.kind];
    instructions = std::max(instructions, loop.instructions);
    innermost = std::max(innermost, loop.innermost);
    other_calls = std::max(other_calls, loop.other_calls);
  }
  std::cerr << "Today's loops and 15%, for budgets.hpp:\n";
  for (const auto& [kind, most] : largest) {
    std::cerr << "    {\"" << kind << "\", " << most[0] * 115 / 100 << ", " << most[1] * 115 / 100
              << ", " << most[2] << "},\n";
  }
}

std::size_t lean_loops_in_the_programs() {
  std::set<std::string> symbols;
  for (const std::string& word : words(run({"nm", "--defined-only", this_build::slices}).out)) {
    if (contains(word, "11no_features") &&
        (contains(word, "14bandwidth_loop") || contains(word, "7iterateE")))
      symbols.insert(word.substr(0, word.find('.')));  // Less a suffix such as .isra.0.
  }
  return symbols.size();
}

/// Those that really run on libmlx5.
double instructions_per_message(const std::string& line) {
  const command count{"env", std::string("VERBENCH_RIG_LIBRARY=") + RIG_LIBRARY,
                      std::string(this_build::headers) + "/../tests/overhead/count"};
  const finished done = run(count + ours(line));
  INFO(line, "\n", done.out, done.err);
  REQUIRE(done.exit_code == 0);
  const double total = std::stod(lines(done.out).back());
  CHECK(total > 10);
  return total;
}

}  // namespace

TEST_SUITE_BEGIN("asm");

TEST_CASE("every lean loop is within its budget, and has no division, allocation or stray call") {
  const std::vector<counted_loop> loops = count_loops({"--cxx", this_build::compiler});
  CHECK(loops.size() == lean_loops_in_the_programs());
  for (const counted_loop& loop : loops) {
    INFO(loop.line);
    CHECK(is_clean(loop));
    if (this_build::budgets_apply) CHECK(is_within_budget(loop));
  }
  if (this_build::budgets_apply) print_budgets_for(loops);
}

TEST_CASE("the instructions that run for a message on libmlx5 are within their budgets" *
          doctest::skip(!this_build::budgets_apply || no_provider_rig)) {
  for (const auto& [line, most] : budgets::executed)
    CHECK_MESSAGE(instructions_per_message(std::string(line)) <= most, line);
}

TEST_CASE(
    "a mix of two classes costs at most 15 instructions more than one verb, in any working set" *
    doctest::skip(!this_build::budgets_apply || no_provider_rig)) {
  const std::string mix = "verbench mix --op read:64:90 --op write:4K:10";
  const double one_verb = instructions_per_message("ib_read_bw -s 64 -Q 1");
  const double two_classes = instructions_per_message(mix);
  CHECK(two_classes <= one_verb + 15);
  CHECK(instructions_per_message(mix + " --working_set 64M --regions 16 --access zipf") <=
        two_classes + 1);
}

TEST_CASE("other compilers' loops are as clean" * doctest::skip(!thorough())) {
  for (const std::string compiler : {"g++-11", "clang++-19", "aarch64-linux-gnu-g++"}) {
    for (const counted_loop& loop : count_loops({"--cxx", compiler}))
      CHECK_MESSAGE(is_clean(loop), compiler, ": ", loop.line);
  }
}

TEST_CASE("a division, an allocation, a stray call and mere bulk are each caught") {
  const scratch_folder folder;
  // Each verb's builder gets one flaw.
  std::ofstream(folder / "flaws.hpp") << R"(
    #include <infiniband/verbs.h>
    #include <cstdlib>
    inline volatile unsigned long word;
    inline void* volatile memory;
    inline void (*volatile hook)();
    #define TEN(x) x, x, x, x, x, x, x, x, x, x
    #define ibv_wr_rdma_read(...) (word = 1000 / word, ibv_wr_rdma_read(__VA_ARGS__))
    #define ibv_wr_atomic_fetch_add(...) (memory = malloc(8), ibv_wr_atomic_fetch_add(__VA_ARGS__))
    #define ibv_wr_atomic_cmp_swp(...) (hook(), ibv_wr_atomic_cmp_swp(__VA_ARGS__))
    #define ibv_wr_rdma_write(...) (TEN(TEN(void(+word))), ibv_wr_rdma_write(__VA_ARGS__))
  )";
  const std::vector<counted_loop> loops = count_loops(
      words("read_lat_xrc fetch_add_lat_xrc compare_swap_lat_xrc write_lat_xrc --cxx") +
      command{this_build::compiler, "--flags", "-w -include \"" + folder / "flaws.hpp" + '"'});
  REQUIRE(loops.size() == 14);
  for (const counted_loop& loop : loops) {
    INFO(loop.line);
    if (contains(loop.line, "ibv_post_send")) {
      CHECK(is_clean(loop));
      if (this_build::budgets_apply) CHECK(is_within_budget(loop));
    } else if (loop.line.starts_with("write")) {
      CHECK(is_clean(loop));
      CHECK(!is_within_budget(loop));
    } else {
      CHECK(!is_clean(loop));
      CHECK((loop.line.starts_with("read") ? loop.divisions : loop.other_calls) > 0);
    }
  }
}

TEST_SUITE_END();
