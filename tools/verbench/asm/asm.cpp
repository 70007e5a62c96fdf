// verbench asm: compiles one timed loop, and shows its hot instructions.

#include <algorithm>
#include <csignal>
#include <list>
#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/version.hpp>

#include "asm/arguments.hpp"
#include "asm/build.hpp"
#include "asm/listing.hpp"
#include "asm/source_files.hpp"
#include "asm/summary.hpp"
#include "common/output.hpp"
#include "common/signals.hpp"
#include "common/whole_file.hpp"
#include "subcommands.hpp"

namespace verbench::tools::assembly {
namespace {

/// Ctrl-C must unwind the stack, to end the compilers. SIGPIPE from a pager still exits silently.
std::stop_token stop_for_compilers() {
  std::stop_token stop = stop_on_signals();
  static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
  return stop;
}

std::string show_one(const arguments& args) {
  const std::stop_token stop = stop_for_compilers();
  const build_result made = build(args.toolchains.front(), args.loops, args.limit).finish(stop);
  source_cache files;
  return fmt::format("{}\n{}\n\n{}\n{}", title_of(args.loops.front()), made.description,
                     listing_of(made.loops.front(), files), summary_of(made.loops.front(), files));
}

std::string show_two(const arguments& args) {
  const std::stop_token stop = stop_for_compilers();
  build first(args.toolchains.front(), std::span(args.loops).first(1), args.limit);
  build second(args.toolchains.back(), std::span(args.loops).last(1), args.limit);
  const build_result left = first.finish(stop);
  const build_result right = second.finish(stop);

  const std::string left_title =
      fmt::format("< {}\n< {}\n", title_of(args.loops.front()), left.description);
  const std::string right_title =
      fmt::format("> {}\n> {}\n", title_of(args.loops.back()), right.description);
  source_cache files;
  return fmt::format("{0}{1}\n{2}\n{0}{3}\n{1}{4}", left_title, right_title,
                     side_by_side(left.loops.front(), right.loops.front(), files),
                     summary_of(left.loops.front(), files), summary_of(right.loops.front(), files));
}

std::string show_table(const arguments& args) {
  // A compiler takes about as long to read the headers as to compile this many loops.
  constexpr std::size_t least_share = 16;
  const std::size_t cores = std::max(1U, std::thread::hardware_concurrency());
  const std::size_t share = std::max(least_share, (args.loops.size() + cores - 1) / cores);

  const std::stop_token stop = stop_for_compilers();
  std::list<build> builds;
  for (std::span rest(args.loops); !rest.empty();) {
    const std::size_t count = std::min(share, rest.size());
    builds.emplace_back(args.toolchains.front(), rest.first(count), args.limit);
    rest = rest.subspan(count);
  }
  build_result all;
  for (build& each : builds) {
    build_result part = each.finish(stop);
    all.description = part.description;
    std::ranges::move(part.loops, std::back_inserter(all.loops));
  }
  return fmt::format("{}\n\n{}", all.description, table_of(args.loops, all.loops));
}

void write_source(const arguments& args) {
  check_writable("--source", args.source_file);
  const toolchain& tools = args.toolchains.front();
  const bool latency = args.loops.front().variant.test == test_kind::latency;
  const std::string preface = fmt::format(
      "// {}\n"
      "// From verbench {}, under the MIT licence. It needs rdma-core's headers, and no library.\n"
      "// Compile it with: {} {} -S\n"
      "// The hot loop is in {}(), and the function at the end of this file picks it.\n\n",
      title_of(args.loops.front()), version, tools.compiler, fmt::join(tools.flags, " "),
      latency ? "latency_loop::iterate" : "bandwidth_loop");
  write_whole_file(args.source_file, preface + with_headers_pasted(source_for(args.loops)));
}

}  // namespace
}  // namespace verbench::tools::assembly

int verbench::tools::run_asm(std::span<char*> words) {
  using assembly::arguments;
  const arguments args = assembly::parse_arguments(words);
  switch (args.wants) {
    case arguments::kind::help: print(args.help); break;
    case arguments::kind::source: assembly::write_source(args); break;
    case arguments::kind::table: print(assembly::show_table(args)); break;
    case arguments::kind::listing:
      print(args.loops.size() == 1 ? assembly::show_one(args) : assembly::show_two(args));
      break;
  }
  return 0;
}
