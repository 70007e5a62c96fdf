#pragma once
// The command line of verbench asm.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iomanip>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>
#include <verbench/variant/knob_rules.hpp>

#include "asm/build.hpp"
#include "asm/instantiation.hpp"
#include "common/command_line.hpp"

namespace verbench::tools::assembly {

struct arguments {
  enum class kind : std::uint8_t { help, listing, table, source };

  kind wants = kind::listing;
  std::vector<instantiation> loops;
  std::vector<toolchain> toolchains;  ///< In a listing, one for each loop. Otherwise one for all.
  std::string source_file;
  std::chrono::seconds limit{300};
  std::string help;
};

/// The default of -I in a latency test.
inline constexpr std::uint32_t usual_inline_size = 236;

/// The flags of one build. --vs starts a second one.
struct build_flags {
  knobs fixed;
  bool any_list = false;
  std::optional<half> does;
  posting_api posting = posting_api::wr;
  bool keep_locks = false;
  bool extras = false;
  toolchain tools;
  std::string posting_flag;  ///< The last flag that changes how the loop posts.
  std::string loop_flag;     ///< The last flag that chooses a loop in any way.
};

/// The legal variants as shell patterns, such as write_{lat,bw}_{rc,uc,xrc}.
inline std::vector<std::string> name_patterns() {
  std::vector<std::string> patterns;
  for (const verb_kind verb : detail::all_kinds<verb_kind>()) {
    std::vector<std::string_view> connections;
    for (const variant_id variant : detail::legal_variants()) {
      if (variant.verb == verb && variant.test == test_kind::latency)
        connections.push_back(variant.transport().tag);
    }
    patterns.push_back(
        fmt::format("{}_{{lat,bw}}_{{{}}}", name(verb), fmt::join(connections, ",")));
  }
  return patterns;
}

/// The variant that a benchmark, such as ib_write_bw, runs without flags.
inline std::string default_variant_of(std::string_view program) {
  if (program.starts_with("raw_ethernet_")) return fmt::format("send_{}_raw", program.substr(13));
  if (program.starts_with("ib_atomic_")) return fmt::format("fetch_add_{}_rc", program.substr(10));
  if (program.starts_with("ib_")) return fmt::format("{}_rc", program.substr(3));
  return {};
}

/// Takes a variant's name or a benchmark's.
inline variant_id variant_named(std::string_view word) {
  for (const variant_id variant : detail::all_combinations()) {
    if (variant_name(variant) != word && variant_name(variant) != default_variant_of(word))
      continue;
    if (!is_legal(variant))
      throw_usage(fmt::format("there is no {}: {}", word, why_illegal(variant)));
    return variant;
  }
  throw_usage(fmt::format("unknown variant '{}'", word),
              fmt::format("use {}", fmt::join(name_patterns(), " ")));
}

/// A value that does not fit stays out of range, so that `why_illegal` refuses it.
inline std::uint32_t as_knob(std::uint64_t value) {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(value, run_time - 1));
}

inline void add_compiler_flags(toolchain& tools, std::string_view flags) {
  if (std::ranges::count(flags, '"') % 2 != 0)
    throw_usage("--flags has a quote that is not closed");
  std::istringstream words{std::string(flags)};
  for (std::string word; words >> std::quoted(word);) tools.flags.push_back(word);
}

inline std::chrono::seconds limit_from(const flag_value& given) {
  const std::uint64_t seconds = given.number();
  if (seconds < 1 || seconds > 86400)
    throw_usage(fmt::format("{} {} is out of range", given.flag, seconds), "use 1 to 86400");
  return std::chrono::seconds(seconds);
}

/// Each flag applies to the last of `builds`.
inline std::vector<flag> flag_table(arguments& args, std::vector<build_flags>& builds) {
  const auto picking = [&](const flag_value& given) -> build_flags& {
    builds.back().loop_flag = given.flag;
    return builds.back();
  };
  const auto posting = [&, picking](const flag_value& given) -> build_flags& {
    builds.back().posting_flag = given.flag;
    return picking(given);
  };
  const auto set_list = [=](const flag_value& given) {
    build_flags& to = posting(given);
    to.any_list = given.value == "any";
    to.fixed.post_list = to.any_list ? run_time : as_knob(given.number());
  };
  const auto set_api = [=](const flag_value& given) {
    const auto api = static_cast<posting_api>(
        given.one_of({posting_api_names.begin(), posting_api_names.end()}));
    // Only direct posting has a receive half of its own.
    build_flags& to = api == posting_api::direct ? picking(given) : posting(given);
    to.posting = api == posting_api::automatic ? posting_api::wr : api;
  };
  const auto want = [&](arguments::kind output) {
    if (args.wants == arguments::kind::listing) args.wants = output;
    if (args.wants != output && args.wants != arguments::kind::help)
      throw_usage("--table cannot be used with --source", "use one of them");
  };
  // clang-format off
  return {
      {'l', "post_list",         "N|any",             "Show the loop that posts lists of N WRs; 'any' shows the loop in which N is a run-time value (default: 1)", set_list},
      {'Q', "cq-mod",            "N",                 "Signal every Nth WR (default: read at run time)", [=](const flag_value& given) { posting(given).fixed.signal_interval = as_knob(given.number()); }},
      {'t', "tx-depth",          "N",                 "Depth of each send queue (default: read at run time)", [=](const flag_value& given) { posting(given).fixed.depth = as_knob(given.number()); }},
      {'I', "inline_size",       "BYTES",             "Send messages up to this size inline (default: 236 for latency, 0 for bandwidth)", [=](const flag_value& given) { posting(given).fixed.inline_size = as_knob(given.bytes()); }},
      {'s', "size",              "BYTES",             "Message size (default: read at run time)", [=](const flag_value& given) { posting(given).fixed.size = as_knob(given.bytes()); }},
      {0,   "posting",           "API",               "Show the loop that posts with post_send (ibv_post_send), wr (ibv_wr_*) or direct (mlx5 WQEs by hand) (default: auto, which is wr)", set_api},
      {0,   "use_old_post_send", "",                  "The same as --posting post_send", [=](const flag_value& given) { posting(given).posting = posting_api::post_send; }},
      {0,   "keep_locks",        "",                  "In a latency test, poll with ibv_poll_cq instead of ibv_start_poll", [=](const flag_value& given) { picking(given).keep_locks = true; }},
      {0,   "half",              "send|receive|both", "Show a bandwidth test's sender, its receiver, or the loop of -b (default: send)", [=](const flag_value& given) { picking(given).does = static_cast<half>(given.one_of({"send", "receive", "both"})); }},
      {0,   "extras",            "",                  "Show the loop with the optional features, such as CQ events and rate limits", [=](const flag_value& given) { picking(given).extras = true; }},
      {0,   "cxx",               "COMPILER",          "The compiler to run: GCC or Clang, for x86-64 or AArch64 (default: c++)", [&](const flag_value& given) { builds.back().tools.compiler = given.text(); }},
      {0,   "flags",             "FLAGS",             "Add these compiler flags after -std=c++20 -O2; may be repeated", [&](const flag_value& given) { add_compiler_flags(builds.back().tools, given.value); }},
      {0,   "vs",                "",                  "Show a second build side by side; the flags after --vs apply only to that build", [&](const flag_value& /*given*/) { builds.push_back(builds.back()); }},
      {0,   "table",             "",                  "Print instruction counts for all loops of each VARIANT, or of every variant", [=](const flag_value& /*given*/) { want(arguments::kind::table); }},
      {0,   "source",            "FILE",              "Write the loop to FILE as standalone C++ for Compiler Explorer, and do not compile", [&, want](const flag_value& given) { want(arguments::kind::source); args.source_file = given.text(); }},
      {0,   "timeout",           "SECONDS",           "Time limit for the compiler (default: 300)", [&](const flag_value& given) { args.limit = limit_from(given); }},
      {'h', "help",              "",                  "Show this help", [&](const flag_value& /*given*/) { args.wants = arguments::kind::help; }},
  };
  // clang-format on
}

inline std::string help_for(std::span<const flag> table) {
  return fmt::format(
      "Usage: verbench asm VARIANT [FLAGS] [--vs [VARIANT] [FLAGS]]\n"
      "       verbench asm --table [VARIANT...]\n\n"
      "Compiles one timed loop, and shows its hot instructions beside their source lines.\n"
      "The values of -l, -Q, -t, -I and -s are compiled in as constants.\n"
      "Example: verbench asm write_bw_rc -l 16 -Q 16\n\n"
      "Flags:\n{}\nVARIANT is a benchmark's name, such as ib_write_bw, or one of these:\n  {}\n",
      describe(table), fmt::join(name_patterns(), "\n  "));
}

inline half half_for(variant_id variant, const build_flags& wanted) {
  const bool latency = variant.test == test_kind::latency;
  if (!wanted.does)
    return latency || (wanted.extras && consumes_recv(variant.verb)) ? half::both : half::send;
  if (latency)
    throw_usage("--half is only for bandwidth tests",
                "both ends of a latency test run the same loop");
  if (wanted.extras)
    throw_usage("--half cannot be used with --extras, because that loop has both halves");
  if (*wanted.does != half::send && !consumes_recv(variant.verb)) {
    throw_usage(fmt::format("--half {}: the target of {} runs no loop", name_of(*wanted.does),
                            variant_name(variant)),
                "use send, send_imm or write_imm");
  }
  if (*wanted.does == half::receive && !wanted.posting_flag.empty())
    throw_usage(wanted.posting_flag + " does not change the receive half", "leave it out");
  return *wanted.does;
}

/// Without -s, the message is assumed to fit inline.
inline bool sends_inline(variant_id variant, const knobs& fixed) {
  const std::uint32_t usual = variant.test == test_kind::latency ? usual_inline_size : 0;
  const std::uint32_t most = fixed.inline_size == run_time ? usual : fixed.inline_size;
  return !is_read_or_atomic(variant.verb) && (fixed.size == run_time ? 1 : fixed.size) <= most;
}

inline instantiation loop_for(variant_id variant, const build_flags& wanted) {
  knobs with_api = wanted.fixed;
  with_api.posting = wanted.posting;
  if (const std::string_view why = why_illegal(variant, with_api); !why.empty())
    throw_usage(fmt::format("{} cannot have these knobs: {}", variant_name(variant), why));
  const bool latency = variant.test == test_kind::latency;
  if (wanted.keep_locks && wanted.posting == posting_api::direct)
    throw_usage("--keep_locks cannot be used with --posting direct", "leave one of them out");
  if (latency && wanted.any_list)
    throw_usage("-l any is only for bandwidth tests", "a latency test has no lists");

  instantiation loop{.variant = variant,
                     .fixed = wanted.fixed,
                     .does = half_for(variant, wanted),
                     .posting = wanted.posting,
                     .inlines = sends_inline(variant, wanted.fixed),
                     .extras = wanted.extras,
                     .keep_locks = wanted.keep_locks};
  // Without -l, a benchmark runs a lean loop that has no code for lists.
  if (!latency && !wanted.extras && !wanted.any_list && loop.fixed.post_list == run_time)
    loop.fixed.post_list = 1;
  return loop;
}

inline void plan_table(arguments& args, std::span<const variant_id> variants,
                       std::span<const build_flags> builds) {
  if (builds.size() > 1)
    throw_usage("--vs cannot be used with --table", "run --table twice, and use diff");
  if (const std::string& given = builds.front().loop_flag; !given.empty())
    throw_usage(given + " picks one loop, and --table counts them all", "leave one of them out");
  args.loops = variants.empty() ? lean_loops(detail::legal_variants()) : lean_loops(variants);
  args.toolchains = {builds.front().tools};
}

inline void plan_builds(arguments& args, std::span<const variant_id> variants,
                        std::span<const build_flags> builds) {
  if (variants.empty())
    throw_usage("asm needs a variant, such as write_bw_rc", "--help lists the variants");
  const std::size_t count = std::max(variants.size(), builds.size());
  if (count > 2)
    throw_usage("only two builds can be shown side by side", "name two variants, or use --vs once");
  if (count > 1 && args.wants == arguments::kind::source)
    throw_usage("--source writes one loop", "name one variant, without --vs");
  args.loops = {loop_for(variants.front(), builds.front())};
  args.toolchains = {builds.front().tools};
  if (count == 1) return;
  args.loops.push_back(loop_for(variants.back(), builds.back()));
  args.toolchains.push_back(builds.back().tools);
}

/// Throws `error` on bad usage.
inline arguments parse_arguments(std::span<char*> words) {
  arguments args;
  std::vector<build_flags> builds(1);
  const std::vector<flag> table = flag_table(args, builds);
  const std::vector<std::string> names = parse(words, table);
  if (args.wants == arguments::kind::help) {
    args.help = help_for(table);
    return args;
  }
  std::vector<variant_id> variants(names.size());
  std::ranges::transform(names, variants.begin(), variant_named);
  if (args.wants == arguments::kind::table) {
    plan_table(args, variants, builds);
  } else {
    plan_builds(args, variants, builds);
  }
  return args;
}

}  // namespace verbench::tools::assembly
