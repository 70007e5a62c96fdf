// Turns one combination of a [[test]] into the command line of a benchmark.

#include <algorithm>
#include <array>
#include <iterator>

#include <fmt/format.h>

#include <verbench/config/memory_choice.hpp>
#include <verbench/error.hpp>

#include "bench/catalogue.hpp"
#include "bench/flags.hpp"
#include "suite/matrix.hpp"
#include "suite/text.hpp"

namespace verbench::tools::suite {
namespace {

constexpr std::string_view port_check = "info";
constexpr std::string_view mix = "mix";
/// The one option that is no flag of the benchmarks, because its flag depends on the host.
constexpr std::string_view memory_option = "memory";

/// These flags set where and how often a row runs, so only `verbench suite` may give them.
constexpr auto reserved_flags = std::to_array<std::string_view>(
    {"loopback", "server", "client", "connectionless", "port", "token-file", "control_by_tcp",
     "json", "repeat", "run_infinitely", "strict", "help", "version"});

/// The flags of `program`, or of the port check if it is null. Their handlers must not be called.
std::vector<flag> flags_of(const benchmark_program* program) {
  if (program == nullptr) return {{0, "expect-rate", "GBPS", "", {}}};
  benchmark_arguments unused;
  std::vector<flag> flags = flags_to_parse(program->info(), unused);
  flags.push_back({0, std::string(memory_option), "host|gpu", "", {}});
  return flags;
}

const flag& flag_for(const field& option, const std::vector<flag>& known) {
  std::vector<std::string> names;
  for (const flag& each : known) {
    if (option.key == std::string{each.letter})
      option.reject("is a short flag", fmt::format("write '{}'", each.name));
    names.push_back(each.name);
  }
  check_word(option.value->source(), "option", option.key, names);
  if (std::ranges::find(reserved_flags, option.key) != reserved_flags.end())
    option.reject("is not for a suite file to set", "see verbench suite --help");
  return *std::ranges::find(known, option.key, &flag::name);
}

std::vector<std::string> flag_words(const benchmark_program* program,
                                    std::span<const choice> options) {
  const std::vector<flag> known = flags_of(program);
  std::vector<std::string> words;
  for (const choice& each : options) {
    const field& option = each.picked;
    if (flag_for(option, known).argument.empty()) {
      if (option.boolean()) words.push_back("--" + option.key);
      continue;
    }
    if (option.key == memory_option) continue;
    words.push_back(fmt::format(
        "--{}={}", option.key, fill_in(option.word(), [&](const std::string& name) -> std::string {
          option.reject(fmt::format("has {{{}}}, but options have no placeholders", name));
        })));
  }
  return words;
}

benchmark_arguments read_as_client(const benchmark_program& program,
                                   std::span<const choice> options) {
  std::vector<std::string> words = flag_words(&program, options);
  words.insert(words.begin(), {std::string(program.name), "--strict", "host"});
  return parse_benchmark_arguments(program.info(), std::move(words));
}

/// An error points to the last option whose removal makes the rest valid, or else to the [[test]].
benchmark_arguments check_options(const toml::table& entry, const benchmark_program& program,
                                  std::span<const choice> options) {
  try {
    return read_as_client(program, options);
  } catch (const error& problem) {
    const toml::source_region* place = &entry.source();
    for (std::size_t left_out = 0; left_out < options.size(); ++left_out) {
      combination others(options.begin(), options.end());
      others.erase(others.begin() + static_cast<std::ptrdiff_t>(left_out));
      try {
        read_as_client(program, others);
        place = &options[left_out].picked.value->source();
      } catch (const error&) {
        continue;
      }
    }
    throw_at(*place, fmt::format("{}: {}", program.name, problem.cause()), problem.remedy());
  }
}

/// `options` leaves out the program.
std::string benchmark_name(std::string_view program, variant_id variant,
                           std::span<const choice> options) {
  return fmt::format("{}{}{}", program,
                     variant.alone ? "" : fmt::format(" {}", name(variant.connection)),
                     name_suffix(options));
}

/// The group has the name that the row would have if the compared option had only one value.
compared_as comparison_from(const toml::table& entry, combination chosen,
                            const benchmark_arguments& parsed, placeholders values) {
  const field given(entry, "compare");
  const std::string key = given.text();
  const auto option = std::ranges::find_if(
      chosen.begin() + 1, chosen.end(),
      [&](const choice& each) { return each.varies && each.picked.key == key; });
  if (option == chosen.end() || key == "connection")
    given.reject("must name an option of this test that has a list of values, except 'connection'");
  if (parsed.opts.all_sizes || !parsed.opts.sizes.empty())
    given.reject("needs one message size", "leave 'all' out, and give 'size' no commas or range");
  option->varies = false;
  const bool is_first =
      option->picked.value == field(field(entry, "options").table(), key).items().front().value;
  values[key] = "*";
  const std::string usual =
      benchmark_name(chosen.front().word(), parsed.variant, std::span(chosen).subspan(1));
  const bool latency = parsed.variant.test == test_kind::latency;
  return {name_from(entry, usual, std::move(values)), one_line(option->word()),
          latency ? results::figure::median_us : results::figure::messages_per_s, is_first};
}

row_memory memory_from(std::span<const choice> given, const options& parsed) {
  const bool names_gpu = memory_of(parsed).is_gpu();
  for (const choice& each : given) {
    if (each.picked.key != memory_option) continue;
    check_word(each.picked.value->source(), "memory", each.picked.text(), {"host", "gpu"});
    if (names_gpu) each.picked.reject("cannot go with an option that names a GPU", "keep one");
    return each.word() == "gpu" ? row_memory::gpu : row_memory::host;
  }
  return names_gpu ? row_memory::named_gpu : row_memory::unspecified;
}

}  // namespace

planned_row program_row(const toml::table& entry, const combination& chosen,
                        const placeholders& values) {
  const field& named = chosen.front().picked;
  std::vector<std::string> programs{std::string(port_check)};
  for (const benchmark_program& each : catalogue)
    programs.emplace_back(each.name == mix_program ? mix : each.name);
  check_word(named.value->source(), "program", named.text(), programs);
  const benchmark_program* const program =
      program_named(named.text() == mix ? mix_program : named.text());
  const auto options = std::span(chosen).subspan(1);

  planned_row row;
  row.words = flag_words(program, options);
  row.words.insert(row.words.begin(), named.text());
  row.is_subcommand = program == nullptr || program->name == mix_program;
  const field limits(entry, "limits");
  if (program == nullptr) {
    if (limits) limits.reject("is for benchmarks", "info has the option expect-rate");
    if (const field compare(entry, "compare"); compare) compare.reject("is for benchmarks");
    for (const choice& rate : options) {
      if (rate.picked.real() == 0) rate.picked.reject("must be above 0");
    }
    // Every active port passes this rate, so only the state is checked.
    if (options.empty()) row.words.emplace_back("--expect-rate=0.001");
    row.kind = row_kind::port_check;
    row.name = "port state and rate" + name_suffix(options);
    return row;
  }
  const benchmark_arguments parsed = check_options(entry, *program, options);
  const variant_id variant = parsed.variant;
  row.kind = variant.alone ? row_kind::raw_benchmark : row_kind::benchmark;
  row.by_rdma_cm = variant.rdma_cm;
  row.sets_traffic_class =
      parsed.opts.dscp || parsed.opts.traffic_class || parsed.opts.type_of_service;
  row.has_own_device = !parsed.opts.device.empty();
  row.has_peer_device = !parsed.opts.peer_device.empty();
  row.runs_nics_at_once = obstacle_to_many_nics(parsed).empty();
  row.memory = memory_from(options, parsed.opts);
  row.peer_memory = parsed.opts.peer_memory;
  row.limits = limits_from(limits, variant, parsed.opts, entry.contains("compare"));
  std::ranges::move(counter_limit_flags(limits), std::back_inserter(row.words));
  row.name = benchmark_name(named.text(), variant, options);
  if (!entry.contains("compare")) return row;
  row.compared = comparison_from(entry, chosen, parsed, values);
  if (const auto judged = std::ranges::find_if(row.limits, &limit::is_relative);
      judged != row.limits.end())
    row.compared->by = judged->which;
  return row;
}

}  // namespace verbench::tools::suite
