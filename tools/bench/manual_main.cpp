// Writes what the build makes from the table of flags.

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "bench/manual.hpp"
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
    if (words.size() != 4)
      throw_usage("use: manual markdown, or manual man|bash PROGRAM FAMILY TEST");

    constexpr std::array verbs{verb_kind::send, verb_kind::write, verb_kind::read,
                               verb_kind::fetch_add, verb_kind::send};
    const std::size_t family = tools::flag_value{"FAMILY", words[2]}.one_of(
        {"ib_send", "ib_write", "ib_read", "ib_atomic", "raw_ethernet"});
    const std::size_t test = tools::flag_value{"TEST", words[3]}.one_of({"latency", "bandwidth"});
    const tools::program_info program{
        words[1],
        {.test = static_cast<test_kind>(test), .verb = verbs.at(family), .alone = family == 4}};
    const bool man = tools::flag_value{"the form", words[0]}.one_of({"man", "bash"}) == 0;
    tools::print(man ? tools::manual_page_for(program) : tools::bash_completion_for(program));
    return 0;
  });
}
