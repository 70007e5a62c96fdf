#include "asm/arguments.hpp"

#include <algorithm>
#include <iomanip>
#include <optional>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>
#include <verbench/variant/knob_rules.hpp>

#include "asm/variants.hpp"
#include "common/command_line.hpp"

namespace verbench::tools::inspect {
namespace {

/// The most that a latency test sends inline unless -I says otherwise.
constexpr std::uint32_t usual_inline_size = 236;

/// What the flags say of one build.
struct wishes {
  knobs fixed;
  bool any_list = false;
  std::optional<half> does;
  bool old_post_send = false;
  bool keep_locks = false;
  bool extras = false;
  toolchain tools;
  std::string posting_flag;  ///< The last one given that shapes the sending half,
  std::string loop_flag;     ///< and the last that picks a loop in any way.
};

/// What is too large for a knob stays too large, so that the knob's own rule refuses it.
std::uint32_t as_knob(std::uint64_t value) {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(value, run_time - 1));
}

void add_compiler_flags(toolchain& tools, std::string_view flags) {
  if (std::ranges::count(flags, '"') % 2 != 0)
    throw_usage("--flags has a quote that is not closed");
  std::istringstream words{std::string(flags)};
  for (std::string word; words >> std::quoted(word);) tools.flags.push_back(word);
}

std::chrono::seconds limit_from(const flag_value& given) {
  const std::uint64_t seconds = given.number();
  if (seconds < 1 || seconds > 86400)
    throw_usage(fmt::format("{} {} is out of range", given.flag, seconds), "use 1 to 86400");
  return std::chrono::seconds(seconds);
}

/// Each flag speaks of the last of `builds`.
std::vector<flag> flag_table(request& asked, std::vector<wishes>& builds) {
  const auto picking = [&](const flag_value& given) -> wishes& {
    builds.back().loop_flag = given.flag;
    return builds.back();
  };
  const auto posting = [&, picking](const flag_value& given) -> wishes& {
    builds.back().posting_flag = given.flag;
    return picking(given);
  };
  const auto set_list = [=](const flag_value& given) {
    wishes& to = posting(given);
    to.any_list = given.value == "any";
    to.fixed.post_list = to.any_list ? run_time : as_knob(given.number());
  };
  const auto want = [&](request::kind output) {
    if (asked.wants == request::kind::listing) asked.wants = output;
    if (asked.wants != output && asked.wants != request::kind::help)
      throw_usage("--table and --source do not go together", "use one of them");
  };
  // clang-format off
  return {
      {'l', "post_list",         "N|any",             "Requests in each post; with any, a list of run-time length (1)", set_list},
      {'Q', "cq-mod",            "N",                 "Signal every Nth request", [=](const flag_value& given) { posting(given).fixed.signal_interval = as_knob(given.number()); }},
      {'t', "tx-depth",          "N",                 "Depth of each send queue", [=](const flag_value& given) { posting(given).fixed.depth = as_knob(given.number()); }},
      {'I', "inline_size",       "BYTES",             "Largest inline message (latency 236, bandwidth 0)", [=](const flag_value& given) { posting(given).fixed.inline_size = as_knob(given.bytes()); }},
      {'s', "size",              "BYTES",             "Message size", [=](const flag_value& given) { posting(given).fixed.size = as_knob(given.bytes()); }},
      {0,   "use_old_post_send", "",                  "Post with ibv_post_send, not ibv_wr_*", [=](const flag_value& given) { posting(given).old_post_send = true; }},
      {0,   "keep_locks",        "",                  "Poll with ibv_poll_cq in a latency test, not with ibv_start_poll", [=](const flag_value& given) { picking(given).keep_locks = true; }},
      {0,   "half",              "send|receive|both", "The side of a bandwidth test; both is that of -b (send)", [=](const flag_value& given) { picking(given).does = static_cast<half>(given.one_of({"send", "receive", "both"})); }},
      {0,   "extras",            "",                  "The loop that has the rare features, such as events", [=](const flag_value& given) { picking(given).extras = true; }},
      {0,   "cxx",               "COMPILER",          "GCC or Clang, for x86-64 or AArch64 (c++)", [&](const flag_value& given) { builds.back().tools.compiler = given.text(); }},
      {0,   "flags",             "FLAGS",             "For the compiler, after -std=c++20 -O2; may be repeated", [&](const flag_value& given) { add_compiler_flags(builds.back().tools, given.value); }},
      {0,   "vs",                "",                  "Set a second build beside it, changed by the flags that follow", [&](const flag_value& /*given*/) { builds.push_back(builds.back()); }},
      {0,   "table",             "",                  "Count every lean loop of each VARIANT, or of all", [=](const flag_value& /*given*/) { want(request::kind::table); }},
      {0,   "source",            "FILE",              "Compile nothing, but write one file for Compiler Explorer", [&, want](const flag_value& given) { want(request::kind::source); asked.source_file = given.text(); }},
      {0,   "timeout",           "SECONDS",           "How long the compiler may take (300)", [&](const flag_value& given) { asked.limit = limit_from(given); }},
      {'h', "help",              "",                  "Show this", [&](const flag_value& /*given*/) { asked.wants = request::kind::help; }},
  };
  // clang-format on
}

std::string help_for(std::span<const flag> table) {
  return fmt::format(
      "Usage: verbench asm VARIANT [FLAGS] [--vs [VARIANT] [FLAGS]]\n"
      "       verbench asm --table [VARIANT...]\n\n"
      "Compiles one loop of the kernel, and shows its hot instructions beside their source.\n"
      "-l, -Q, -t, -I and -s are compiled in as constants.\n\n"
      "Flags:\n{}\nVariants, or a benchmark's name such as ib_write_bw:\n  {}\n",
      describe(table), fmt::join(name_patterns(), "\n  "));
}

half half_for(variant_id variant, const wishes& wanted) {
  const bool latency = variant.test == test_kind::latency;
  if (!wanted.does)
    return latency || (wanted.extras && consumes_recv(variant.verb)) ? half::both : half::send;
  if (latency)
    throw_usage("--half is for bandwidth", "both ends of a latency test run the same loop");
  if (wanted.extras)
    throw_usage("--half does not go with --extras, which is one loop for every side");
  if (*wanted.does != half::send && !consumes_recv(variant.verb)) {
    throw_usage(fmt::format("--half {}: the target of {} runs no loop", name_of(*wanted.does),
                            variant_name(variant)),
                "use send, send_imm or write_imm");
  }
  if (*wanted.does == half::receive && !wanted.posting_flag.empty())
    throw_usage(wanted.posting_flag + " does not change the receive half", "leave it out");
  return *wanted.does;
}

/// A size that is left to run time is taken to fit.
bool sends_inline(variant_id variant, const knobs& fixed) {
  const std::uint32_t usual = variant.test == test_kind::latency ? usual_inline_size : 0;
  const std::uint32_t most = fixed.inline_size == run_time ? usual : fixed.inline_size;
  return !is_read_or_atomic(variant.verb) && (fixed.size == run_time ? 1 : fixed.size) <= most;
}

instantiation loop_for(variant_id variant, const wishes& wanted) {
  if (const std::string_view why = why_illegal(variant, wanted.fixed); !why.empty())
    throw_usage(fmt::format("{} cannot have these knobs: {}", variant_name(variant), why));
  const bool latency = variant.test == test_kind::latency;
  if (latency && wanted.any_list)
    throw_usage("-l any is for bandwidth", "a latency test has no lists");

  instantiation loop{.variant = variant,
                     .fixed = wanted.fixed,
                     .does = half_for(variant, wanted),
                     .old_post_send = wanted.old_post_send,
                     .inlines = sends_inline(variant, wanted.fixed),
                     .extras = wanted.extras,
                     .keep_locks = wanted.keep_locks};
  // Without -l a benchmark runs the loop that has no lists, which exists only among the lean ones.
  if (!latency && !wanted.extras && !wanted.any_list && loop.fixed.post_list == run_time)
    loop.fixed.post_list = 1;
  return loop;
}

void plan_table(request& asked, std::span<const variant_id> variants,
                std::span<const wishes> builds) {
  if (builds.size() > 1) throw_usage("--vs does not go with --table", "run it twice, and use diff");
  if (const std::string& given = builds.front().loop_flag; !given.empty())
    throw_usage(given + " picks one loop, and --table counts them all", "leave one of them out");
  asked.loops = variants.empty() ? lean_loops(legal_variants()) : lean_loops(variants);
  asked.toolchains = {builds.front().tools};
}

void plan_builds(request& asked, std::span<const variant_id> variants,
                 std::span<const wishes> builds) {
  if (variants.empty())
    throw_usage("asm needs a variant, such as write_bw_rc", "--help lists them");
  const std::size_t count = std::max(variants.size(), builds.size());
  if (count > 2)
    throw_usage("only two builds go side by side", "name two variants, or use --vs once");
  if (count > 1 && asked.wants == request::kind::source)
    throw_usage("--source writes one loop", "name one variant, without --vs");
  asked.loops = {loop_for(variants.front(), builds.front())};
  asked.toolchains = {builds.front().tools};
  if (count == 1) return;
  asked.loops.push_back(loop_for(variants.back(), builds.back()));
  asked.toolchains.push_back(builds.back().tools);
}

}  // namespace

request read_request(std::span<char*> arguments) {
  request asked;
  std::vector<wishes> builds(1);
  const std::vector<flag> table = flag_table(asked, builds);
  const std::vector<std::string> names = parse(arguments, table);
  if (asked.wants == request::kind::help) {
    asked.help = help_for(table);
    return asked;
  }
  std::vector<variant_id> variants(names.size());
  std::ranges::transform(names, variants.begin(), variant_named);
  if (asked.wants == request::kind::table) {
    plan_table(asked, variants, builds);
  } else {
    plan_builds(asked, variants, builds);
  }
  return asked;
}

}  // namespace verbench::tools::inspect
