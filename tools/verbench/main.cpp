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

int run_mix(std::span<char*> words) {
  return tools::run_program(tools::mix_program, tools::mix_slice(), words,
                            verbench::test_mode::plain, words.data() - 1);
}

constexpr std::array subcommands{
    subcommand{"info", "Show each RDMA port, the tests that it supports, and any problems",
               tools::info},
    subcommand{"check", "Say in seconds whether this host is fit for a job, without a peer",
               tools::run_check},
    subcommand{"gpu-check", "Check the CUDA and ROCm drivers and each GPU's memory, without a NIC",
               tools::gpu_check},
    subcommand{"soft", "Run any verbs program on the embedded software RDMA device", tools::soft},
    subcommand{"serve", "Run a persistent server for all benchmarks, one client on each NIC",
               tools::serve},
    subcommand{"suite", "Run a suite of tests on a link, and report pass or fail",
               tools::run_suite},
    subcommand{"mix", "Measure a mix of verbs and sizes, and its tail latency under load", run_mix},
    subcommand{"soak", "Burn in one link or all of them for hours, and go on after outages",
               tools::run_soak},
    subcommand{"compare", "Compare two saved results, and separate regressions from noise",
               tools::compare},
    subcommand{"report", "Convert saved results to HTML, CSV or Markdown", tools::make_report},
    subcommand{"tune", "Search for the benchmark settings that perform best on a link",
               tools::run_tune},
    subcommand{"asm", "Compile one benchmark variant, and show the assembly of its timed loop",
               tools::run_asm},
};

std::string help() {
  std::string text = "Usage: verbench COMMAND [FLAGS]\n\nCommands:\n";
  for (const subcommand& each : subcommands)
    text += fmt::format("  {:<11}{}\n", each.name, each.summary);
  return text +
         "\nverbench COMMAND --help shows the flags of a command.\n"
         "The benchmarks are separate programs: ib_{send,write,read,atomic}_{lat,bw}.\n";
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
  // When argv[0] names a benchmark, run that. A suite starts its tests this way, without PATH.
  if (const tools::benchmark_program* self = argc > 0 ? tools::program_named(*argv) : nullptr)
    return tools::run_program(self->name, self->variants(), arguments, self->mode);
  return tools::exit_code_of("verbench", [&] { return dispatch(arguments); });
}
