// Reads a suite file, and expands each [[test]] into rows.

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "bench/catalogue.hpp"
#include "bench/flags.hpp"
#include "common/nearest.hpp"
#include "common/whole_file.hpp"
#include "suite/plan.hpp"
#include "suite/toml_reader.hpp"

namespace verbench::tools::suite {
namespace {

constexpr std::string_view port_check = "info";

/// These flags set where and how often a row runs, so only `verbench suite` may give them.
constexpr auto reserved_flags = std::to_array<std::string_view>(
    {"loopback", "server", "client", "connectionless", "port", "token-file", "control_by_tcp",
     "json", "repeat", "run_infinitely", "strict", "help", "version"});

/// The value chosen for one key, and whether the key has several values.
struct choice {
  field picked;
  bool varies;

  [[nodiscard]] bool is_switch() const { return picked.value->is_boolean(); }
  [[nodiscard]] std::string word() const {
    return is_switch() ? fmt::format("{}", picked.boolean()) : picked.word();
  }
};
using combination = std::vector<choice>;

/// The last axis varies fastest.
std::vector<combination> combine(const toml::table& entry, std::span<const field> axes,
                                 std::size_t max_count) {
  std::vector<combination> found(1);
  const auto check_count = [&](std::size_t rows) {
    if (rows <= max_count) return;
    throw_at(entry.source(),
             fmt::format("this takes the suite past its limit of {} rows", max_rows),
             "shorten the lists, or split the suite");
  };
  check_count(1);
  if (axes.size() > 100) throw_at(entry.source(), "a test has at most 100 options or variables");
  for (const field& axis : axes) {
    const std::vector<field> values = axis.items();
    check_count(found.size() * values.size());
    std::vector<combination> longer;
    for (const combination& start : found) {
      for (const field& value : values)
        longer.emplace_back(start).push_back({value, values.size() > 1});
    }
    found = std::move(longer);
  }
  return found;
}

placeholders placeholders_of(const combination& chosen, placeholders others) {
  for (const choice& each : chosen) others[each.picked.key] = each.word();
  return others;
}

std::string filled_in(const field& text, const placeholders& values) {
  return fill_in(text.word(), [&](const std::string& name) {
    if (const auto found = values.find(name); found != values.end()) return found->second;
    std::vector<std::string> known;
    for (const auto& [key, value] : values) known.push_back(key);
    text.reject(fmt::format("has the unknown placeholder {{{}}}", name),
                fmt::format("the nearest is {{{}}}, and {{{{{}}}}} gives the braces themselves",
                            nearest(name, known), name));
  });
}

std::vector<std::string> words_from(const field& given, const placeholders& values) {
  std::vector<std::string> words;
  for (const field& word : given.items()) words.push_back(filled_in(word, values));
  return words;
}

/// The part of the name that tells this row from the other rows of its [[test]].
std::string name_suffix(std::span<const choice> chosen) {
  std::string text;
  for (const choice& each : chosen) {
    const std::string& key = each.picked.key;
    if (!each.varies || key == "connection") continue;
    if (!each.is_switch()) text += fmt::format(" {}={}", key, each.word());
    if (each.is_switch() && each.picked.boolean()) text += ' ' + key;
  }
  return text;
}

/// The flags of `program`, or of the port check if it is null. Their handlers must not be called.
std::vector<flag> flags_of(const benchmark_program* program) {
  if (program == nullptr) return {{0, "expect-rate", "GBPS", "", {}}};
  benchmark_arguments unused;
  return flags_to_parse(program->info(), unused);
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
    words.push_back(fmt::format(
        "--{}={}", option.key, fill_in(option.word(), [&](const std::string& name) -> std::string {
          option.reject(fmt::format(
              "has {{{}}}, but only names, commands and skip_if have placeholders", name));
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

/// The name that a [[test]] gives to a row whose default name is `usual`.
std::string name_from(const toml::table& entry, const std::string& usual, placeholders values) {
  const field name(entry, "name");
  values.emplace("name", usual);
  return one_line(name ? filled_in(name, values) : usual);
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
  if (parsed.opts.all_sizes) given.reject("needs one message size", "leave 'all' out");
  option->varies = false;
  values[key] = "*";
  const std::string usual =
      benchmark_name(chosen.front().word(), parsed.variant, std::span(chosen).subspan(1));
  const bool latency = parsed.variant.test == test_kind::latency;
  return {name_from(entry, usual, std::move(values)), one_line(option->word()),
          latency ? results::figure::median_us : results::figure::messages_per_s};
}

planned_row program_row(const toml::table& entry, const combination& chosen,
                        const placeholders& values) {
  const field& named = chosen.front().picked;
  std::vector<std::string> programs{std::string(port_check)};
  for (const benchmark_program& each : catalogue) programs.emplace_back(each.name);
  check_word(named.value->source(), "program", named.text(), programs);
  const benchmark_program* const program = program_named(named.text());
  const auto options = std::span(chosen).subspan(1);

  planned_row row;
  row.words = flag_words(program, options);
  row.words.insert(row.words.begin(), named.text());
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
  row.limits =
      limits_from(limits, variant.test,
                  parsed.opts.all_sizes || variant.alone ? std::nullopt : parsed.opts.size);
  row.name = benchmark_name(program->name, variant, options);
  if (entry.contains("compare")) row.compared = comparison_from(entry, chosen, parsed, values);
  return row;
}

std::vector<std::string> command_from(const field& given, const placeholders& values) {
  if (!given.value->is_array())
    given.reject("must be a list of words, since no shell reads it",
                 R"(write it as ["ping", "{host}"])");
  return words_from(given, values);
}

std::string network_from(const field& given) {
  check_word(given.value->source(), "network", given.text(),
             {"InfiniBand", "RoCE", "iWARP", "EFA"});
  return given.text();
}

skip_conditions conditions_from(const field& given, const placeholders& values) {
  if (!given) return {};
  const toml::table& table = given.table();
  check_keys(table, {"no_program", "no_path", "network", "loopback", "no_ip_address",
                     "command_fails", "refused_with"});
  skip_conditions found;
  found.missing_programs = words_from({table, "no_program"}, values);
  found.missing_paths = words_from({table, "no_path"}, values);
  for (const field& network : field(table, "network").items())
    found.networks.push_back(network_from(network));
  if (const field loopback(table, "loopback"); loopback) found.in_loopback = loopback.boolean();
  if (const field address(table, "no_ip_address"); address)
    found.without_ip_address = address.boolean();
  if (const field command(table, "command_fails"); command)
    found.failing_command = command_from(command, values);
  if (const field refusal(table, "refused_with"); refusal) found.refusal = refusal.text();
  return found;
}

/// The program, if the entry has one, and then its options or its matrix.
std::vector<field> axes_of(const toml::table& entry) {
  check_keys(entry, {"name", "program", "options", "limits", "command", "matrix", "timeout",
                     "skip_if", "compare"});
  const field program(entry, "program");
  if (static_cast<bool>(program) == entry.contains("command"))
    throw_at(entry.source(), "a test needs either 'program' or 'command'");
  if (!program) {
    for (const field& misplaced :
         {field(entry, "options"), field(entry, "limits"), field(entry, "compare")}) {
      if (misplaced)
        misplaced.reject("goes with 'program'", "a command has 'matrix', and its exit code");
    }
    return field(entry, "matrix").members();
  }
  if (const field matrix(entry, "matrix"); matrix)
    matrix.reject("goes with 'command'", "give a program lists in 'options'");
  std::vector<field> axes = field(entry, "options").members();
  axes.insert(axes.begin(), program);
  return axes;
}

std::chrono::seconds timeout_from(const field& given, std::chrono::seconds otherwise) {
  constexpr std::int64_t week_s = std::int64_t{7} * 24 * 3600;
  return given ? std::chrono::seconds(given.whole(1, week_s)) : otherwise;
}

/// The combinations that the file's `exclude` leaves out of every [[test]].
class exclusions {
 public:
  explicit exclusions(const field& given) : entries_(given.items()), used_(entries_.size()) {}

  bool exclude(const combination& chosen) {
    const auto is_chosen = [&](const field& key) {
      return std::ranges::any_of(key.items(), [&](const field& value) {
        return std::ranges::any_of(chosen, [&](const choice& each) {
          return each.picked.key == key.key && each.word() == choice{value, false}.word();
        });
      });
    };
    bool excluded = false;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      if (std::ranges::all_of(entries_[i].members(), is_chosen)) {
        used_[i] = true;
        excluded = true;
      }
    }
    return excluded;
  }

  /// An entry that excluded nothing is likely to be misspelled.
  void check_all_used() const {
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      if (!used_[i]) entries_[i].reject("has an entry that matches no test", "check its spelling");
    }
  }

 private:
  std::vector<field> entries_;
  std::vector<bool> used_;
};

/// Returns a row for each combination of the entry's lists, and throws if that is over `max_count`.
/// A benchmark's options are checked by its own command-line parser.
std::vector<planned_row> expand(const toml::table& entry, const placeholders& run_values,
                                std::chrono::seconds suite_timeout, std::size_t max_count,
                                exclusions& left_out) {
  const std::vector<field> axes = axes_of(entry);
  std::vector<planned_row> rows;
  for (const combination& chosen : combine(entry, axes, max_count)) {
    if (left_out.exclude(chosen)) continue;
    const placeholders values = placeholders_of(chosen, run_values);
    planned_row& row = rows.emplace_back();
    if (const field command(entry, "command"); command) {
      row.words = command_from(command, values);
      row.name = row.words.front() + name_suffix(chosen);
    } else {
      row = program_row(entry, chosen, values);
    }
    row.name = name_from(entry, row.name, values);
    if (row.name.empty()) throw_at(entry.source(), "a test's name is empty");
    row.timeout = timeout_from({entry, "timeout"}, suite_timeout);
    row.skip_if = conditions_from({entry, "skip_if"}, values);
  }
  return rows;
}

constexpr std::chrono::seconds default_timeout{180};

known_issue known_issue_from(const field& entry) {
  check_keys(entry.table(), {"test", "reason", "status", "message", "device", "driver", "network",
                             "kernel", "rdma_core", "firmware"});
  known_issue made;
  for (const field& member : entry.members()) {
    if (member.key == "test") {
      made.test = member.text();
    } else if (member.key == "reason") {
      made.reason = one_line(member.text());
    } else if (member.key == "status") {
      made.status = static_cast<int>(member.whole(1, 255));
    } else if (member.key == "message") {
      made.message = member.text();
    } else {
      made.where.emplace_back(member.key,
                              member.key == "network" ? network_from(member) : member.text());
    }
  }
  if (made.test.empty() || made.reason.empty()) entry.reject("needs a 'test' and a 'reason'");
  return made;
}

}  // namespace

suite_file find_suite(const std::string& name) {
  std::vector<std::string_view> names;
  for (const built_in_suite& each : built_in_suites()) {
    if (each.name == name) return {name, std::string(each.text)};
    names.push_back(each.name);
  }
  try {
    return {name, read_start_of(name, fmt::format("the suite '{}'", name), max_file_bytes + 1)};
  } catch (const error& problem) {
    throw_usage(problem.cause(), fmt::format("name a file, or one of {}", fmt::join(names, ", ")));
  }
}

plan read_plan(const suite_file& file, const placeholders& run_values) {
  const toml::table top = parse_toml(file.text, file.name);
  check_keys(top, {"description", "timeout", "bug_report", "exclude", "test", "known_issue"});
  plan made;
  made.name = to_printable(std::filesystem::path(file.name).stem().string());
  if (const field description(top, "description"); description)
    made.description = one_line(description.text());
  if (const field report(top, "bug_report"); report) made.bug_report = report.text();
  exclusions left_out({top, "exclude"});
  const std::chrono::seconds suite_timeout = timeout_from({top, "timeout"}, default_timeout);

  std::set<std::string> names;
  for (const field& entry : field(top, "test").items()) {
    for (planned_row& row :
         expand(entry.table(), run_values, suite_timeout, max_rows - made.rows.size(), left_out)) {
      if (!names.insert(row.name).second) {
        throw_at(entry.value->source(), fmt::format("two rows are named '{}'", row.name),
                 R"(tell them apart with a 'name', such as "{program} small")");
      }
      made.rows.push_back(std::move(row));
    }
  }
  left_out.check_all_used();
  if (made.rows.empty()) throw_usage(file.name + ":1: the suite has no tests", "add a [[test]]");
  for (const field& entry : field(top, "known_issue").items())
    made.known_issues.push_back(known_issue_from(entry));
  return made;
}

}  // namespace verbench::tools::suite
