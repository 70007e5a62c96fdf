// Prints a manual page, a bash completion script or docs/options.md, for the build.

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "bench/manual.hpp"
#include "bench/program_set.hpp"
#include "common/command_line.hpp"
#include "common/output.hpp"

int main(int argc, char** argv) {
  using namespace verbench;
  return tools::exit_code_of("manual", [&] {
    const std::span arguments(argv, static_cast<std::size_t>(argc));
    const std::vector<std::string_view> words(arguments.begin() + 1, arguments.end());
    if (words == std::vector<std::string_view>{"markdown"}) {
      tools::print(tools::options_in_markdown());
      return 0;
    }
    const auto* const family = std::ranges::find(
        tools::program_families, words.size() == 5 ? words[2] : "", &tools::program_family::name);
    if (family == tools::program_families.end())
      throw_usage("use: manual markdown, or manual man|bash PROGRAM FAMILY TEST MODE");
    const std::size_t test = tools::flag_value{"TEST", words[3]}.one_of({"latency", "bandwidth"});
    const std::size_t mode = tools::flag_value{"MODE", words[4]}.one_of(
        {name(test_mode::plain), name(test_mode::bursts), name(test_mode::flow_rules)});
    const tools::program_info program{
        words[1],
        {.test = static_cast<test_kind>(test), .verb = family->verb, .alone = family->raw},
        true,
        static_cast<test_mode>(mode)};
    const bool man = tools::flag_value{"the form", words[0]}.one_of({"man", "bash"}) == 0;
    tools::print(man ? tools::manual_page_for(program) : tools::bash_completion_for(program));
    return 0;
  });
}
