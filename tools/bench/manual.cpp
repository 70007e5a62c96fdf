#include "bench/manual.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/version.hpp>

#include "bench/flags.hpp"

namespace verbench::tools {
namespace {

using described = std::pair<std::string_view, std::string_view>;

constexpr std::array<described, 5> exit_codes{
    {{"0", "success"},
     {"1", "the run failed"},
     {"2", "bad usage"},
     {"3", "a limit was missed"},
     {"77", "the device, the host or verbench cannot do this test"}}};

constexpr std::string_view no_effect_rule =
    "A flag of perftest's that has no effect in this test gets a notice, and the test runs.";

std::array<described, 3> usages_of(const program_info& program) {
  const described both{"--loopback", "run both ends here"};
  if (program.default_variant.alone) {
    return {{{"--server -B MAC", "wait for frames; give both sides the same flags"},
             {"--client -B MAC -E MAC", "send frames to the server"},
             both}};
  }
  return {{{"", "serve one client, which says what to run"},
           {"HOST", "run against the server on HOST"},
           both}};
}

/// Calls `visit(title, flags)` for each section that has flags for this program.
void for_each_section(const program_info& program, const auto& visit) {
  benchmark_arguments unused;
  for (const flag_section& section : flag_sections(unused)) {
    std::vector<flag> own;
    for (const scoped_flag& each : section.flags) {
      if (each.where.holds(program.default_variant)) own.push_back(each.entry);
    }
    if (!own.empty()) visit(section.title, own);
  }
}

std::vector<std::string> spellings_of(const flag& entry) {
  std::vector<std::string> names;
  if (entry.letter != 0) names.push_back(spelling(entry));
  names.push_back("--" + entry.name);
  if (!entry.alias.empty()) names.push_back("--" + entry.alias);
  return names;
}

std::string escaping(std::string_view text, std::string_view special, std::string_view before) {
  std::string escaped;
  for (const char each : text) {
    if (special.find(each) != std::string_view::npos) escaped += before;
    escaped += each;
  }
  return escaped;
}

/// Whatever it starts with, roff takes it for text.
std::string roff(std::string_view text) { return "\\&" + escaping(text, "-", "\\"); }

std::string markdown(std::string_view text) { return escaping(text, "|*", "\\"); }

std::string names_of(const absent_feature& missing) {
  std::vector<std::string> names;
  for (const flag_value& word : flag_value{"", missing.flags}.split(' '))
    names.push_back(fmt::format("--{}", word.value.substr(0, word.value.find('='))));
  return fmt::format("{}", fmt::join(names, " "));
}

/// The forms of the absent features' flags that ask for nothing.
std::string idle_forms() {
  std::vector<std::string> forms;
  for (const absent_feature& missing : absent_features()) {
    for (const flag_value& word : flag_value{"", missing.flags}.split(' ')) {
      if (word.value.ends_with("=0")) forms.push_back(fmt::format("--{}", word.value));
    }
    if (!missing.idle_flags.empty()) forms.push_back(names_of({"", missing.idle_flags}));
  }
  return fmt::format("{}", fmt::join(forms, " "));
}

}  // namespace

std::string help_for(const program_info& program) {
  std::string text = "Usage:\n";
  for (const auto& [words, effect] : usages_of(program)) {
    text += fmt::format("  {} [FLAGS] {:<{}}{}\n", program.name, words,
                        program.default_variant.alone ? 24 : 12, effect);
  }
  for_each_section(program, [&](std::string_view title, const std::vector<flag>& flags) {
    text += fmt::format("\n{}:\n{}", title, describe(flags));
  });
  text += fmt::format("\n{}\n\nExit codes:\n", no_effect_rule);
  for (const auto& [code, meaning] : exit_codes) text += fmt::format("  {:<4}{}\n", code, meaning);
  return text;
}

std::string manual_page_for(const program_info& program) {
  const variant_id usual = program.default_variant;
  std::string text = fmt::format(
      ".TH {0} 1 \"\" \"verbench {1}\"\n.SH NAME\n{0} \\- measure the {2} of {3}\n.SH SYNOPSIS\n",
      program.name, version, name(usual.test),
      usual.alone ? "raw Ethernet frames"
                  : fmt::format("RDMA {}s", is_atomic(usual.verb) ? "atomic" : name(usual.verb)));
  for (const auto& [words, effect] : usages_of(program))
    text +=
        fmt::format(".TP\n\\fB{}\\fR [FLAGS] {}\n{}\n", program.name, roff(words), roff(effect));
  text += fmt::format(
      ".SH OPTIONS\nFlags come in any order. Long ones may be shortened, and take \\- and _ "
      "alike.\n"
      "{}\nDefaults are in parentheses.\n",
      no_effect_rule);
  for_each_section(program, [&](std::string_view title, const std::vector<flag>& flags) {
    text += fmt::format(".SS {}\n", title);
    for (const flag& entry : flags) {
      text += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n",
                          roff(fmt::format("{}", fmt::join(spellings_of(entry), ", "))),
                          entry.argument, roff(entry.help));
    }
  });
  text += ".SS Refused, with exit code 77\n.ad l\n.nh\n";
  for (const absent_feature& missing : absent_features())
    text += fmt::format(".TP\n{}\n{}\n", roff(missing.feature), roff(names_of(missing)));
  text += fmt::format(".PP\nThese ask for nothing, and get only a notice:\n{}\n.SH EXIT STATUS\n",
                      roff(idle_forms()));
  for (const auto& [code, meaning] : exit_codes)
    text += fmt::format(".TP\n{}\n{}\n", code, meaning);
  return text;
}

std::string bash_completion_for(const program_info& program) {
  std::vector<std::string> names;
  std::string values;
  for_each_section(program, [&](std::string_view /*title*/, const std::vector<flag>& flags) {
    for (const flag& entry : flags) {
      names.push_back("--" + entry.name);
      if (entry.argument.empty()) continue;
      std::string words(entry.argument);
      std::ranges::replace(words, '|', ' ');
      std::string kind = words != entry.argument ? fmt::format("-W '{}'", words) : "-W ''";
      if (entry.argument == "FILE") kind = "-f";
      if (entry.letter == 'd') kind = R"sh(-W "soft0 $(ls /sys/class/infiniband 2>/dev/null)")sh";
      values += fmt::format("    {}) kind=({}) ;;\n", fmt::join(spellings_of(entry), " | "), kind);
    }
  });
  return fmt::format(R"sh(# shellcheck shell=bash
_verbench_{0}() {{
  local word=$2 flag=$3 kind=(-A hostname)
  # Bash makes three words of --flag=value.
  [[ $flag != = ]] || flag=${{COMP_WORDS[COMP_CWORD - 2]}}
  [[ $word != -* ]] || kind=(-W '{1}')
  case $flag in
{2}  esac
  mapfile -t COMPREPLY < <(compgen "${{kind[@]}}" -- "${{word#=}}")
}}
complete -o filenames -F _verbench_{0} {0}
)sh",
                     program.name, fmt::join(names, " "), values);
}

std::string options_in_markdown() {
  std::string text =
      "# Options\n\n"
      "<!-- Written by `build/tools/bench/manual markdown`, from tools/bench/flags.cpp. -->\n\n"
      "Flags and the host come in any order. Long flags may be shortened, take `-` and `_` alike,\n"
      "and take `--flag=value` or `--flag value`. Numbers may be decimal, `0x` hexadecimal or\n"
      "leading-`0` octal. The last of a repeated flag counts. Defaults are in parentheses.\n\n"
      "A flag of perftest's that has no effect in the test gets one notice on stderr, and the\n"
      "test runs. `--strict` refuses it instead, and suite files are always strict.\n"
      "[Coming from perftest](perftest.md#flags-with-no-effect) has the cases.\n";
  benchmark_arguments unused;
  for (const flag_section& section : flag_sections(unused)) {
    text += fmt::format("\n## {}\n\n| Flag | Value | For | Meaning |\n|---|---|---|---|\n",
                        section.title);
    for (const auto& [where, entry] : section.flags) {
      text += fmt::format("| `{}` | {} | {} | {} |\n", fmt::join(spellings_of(entry), "` `"),
                          markdown(entry.argument), markdown(where.programs), markdown(entry.help));
    }
  }
  text +=
      "\n## Refused, with exit code 77\n\n| verbench has no | Flags |\n|---|---|\n"
      "| DC or SRD | `-c DC`, `-c SRD` |\n";
  for (const absent_feature& missing : absent_features())
    text += fmt::format("| {} | `{}` |\n", missing.feature, names_of(missing));
  return text +
         fmt::format("\nThese ask for nothing, and get only a notice: `{}`.\n", idle_forms());
}

}  // namespace verbench::tools
