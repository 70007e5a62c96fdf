#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/version.hpp>

#include "bench/catalogue.hpp"
#include "bench/program.hpp"
#include "common/nearest.hpp"
#include "common/output.hpp"
#include "subcommands.hpp"

namespace {

namespace tools = verbench::tools;

struct subcommand {
  std::string_view name;
  std::string_view summary;
  int (*run)(std::span<char*>);
};

constexpr std::array subcommands{
    subcommand{"info", "Describe each RDMA port, what it can run, and what is wrong with it",
               tools::info},
    subcommand{"soft", "Run any verbs program on the embedded device", tools::soft},
    subcommand{"serve", "Stay up, and serve any test to one client at a time", tools::serve},
    subcommand{"suite", "Run many tests on a link, and give one verdict", tools::suite},
    subcommand{"compare", "Compare two results, and tell a regression from noise", tools::compare},
    subcommand{"report", "Show results as a web page, CSV or Markdown", tools::make_report},
    subcommand{"tune", "Search for the settings that serve a goal best", tools::tune},
    subcommand{"asm", "Compile one variant, and show its hot loop", tools::assembly},
};

std::string help() {
  std::string text = "Usage: verbench COMMAND [FLAGS]\n\nCommands:\n";
  for (const subcommand& each : subcommands)
    text += fmt::format("  {:<8}{}\n", each.name, each.summary);
  return text +
         "\nEach has its own --help. The benchmarks are ib_{send,write,read,atomic}_{lat,bw}.\n";
}

int dispatch(std::span<char*> arguments) {
  if (arguments.size() < 2) verbench::throw_usage("no command given", "--help lists them");
  const std::string_view word = arguments[1];
  for (const subcommand& each : subcommands) {
    if (word == each.name) return each.run(arguments.subspan(1));
  }
  if (word == "--help" || word == "-h") {
    tools::print(help());
  } else if (word == "--version" || word == "-V") {
    tools::print(fmt::format("verbench {}\n", verbench::version));
  } else {
    std::vector<std::string> known{"--help", "--version"};
    for (const subcommand& each : subcommands) known.emplace_back(each.name);
    verbench::throw_usage(
        fmt::format("unknown command '{}'", word),
        fmt::format("the nearest is {}, and --help lists them", tools::nearest(word, known)));
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  // This is how a suite runs its rows, whatever is on PATH.
  if (const tools::benchmark_program* self = argc > 0 ? tools::program_named(*argv) : nullptr)
    return tools::run_program(self->name, self->variants(), arguments);
  return tools::exit_code_of("verbench", [&] { return dispatch(arguments); });
}
