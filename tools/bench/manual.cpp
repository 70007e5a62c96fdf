#include "bench/manual.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/version.hpp>

#include "bench/flags.hpp"

namespace verbench::tools {
namespace {

using term_and_text = std::pair<std::string_view, std::string_view>;

constexpr std::array<term_and_text, 5> exit_codes{
    {{"0", "success"},
     {"1", "the run failed"},
     {"2", "bad usage"},
     {"3", "a limit was missed"},
     {"77", "the device, the host or verbench cannot do this test"}}};

std::string_view no_effect_rule(const program_info& program) {
  if (program.default_variant.is_mix()) return "A flag that a mix does not take is refused.";
  return "If a perftest flag has no effect in this test, verbench prints a notice and runs the "
         "test.";
}

constexpr std::string_view title_of(help_section section) {
  switch (section) {
    case help_section::device: return "Role and device";
    case help_section::control: return "Control connection";
    case help_section::test: return "What to measure";
    case help_section::queues: return "Queues";
    case help_section::path: return "Network path";
    case help_section::frames: return "Ethernet frames";
    case help_section::memory: return "Memory and CPUs";
    case help_section::gpu: return "GPU memory";
    case help_section::mix: return "Mix, load and probe";
    case help_section::output: return "Output and limits";
  }
  return {};
}

/// What a flag's help adds in some programs. At most one note of a flag is for each program.
struct help_note {
  std::string_view flag;
  program_set programs;
  std::string_view text;
  std::string_view argument{};  ///< Replaces the flag's list of choices.
  bool replaces_help = false;
};

constexpr help_note instead(std::string_view flag, program_set programs, std::string_view help) {
  return {flag, programs, help, {}, true};
}

namespace in = for_programs;

// clang-format off
constexpr auto help_notes = std::to_array<help_note>({
  instead("loopback",  in::fs_rate, "Run with no role, which needs no -B; this is the default"),
  instead("server",    in::fs_rate, "Create a server's rules, whose destination is -B, -J and -K"),
  instead("client",    in::fs_rate, "Create a client's rules, whose destination is -B, -j and -k"),
  instead("dest_mac",  in::fs_rate, "Source MAC address of the first rule, if the rules match no IP addresses"),
  instead("iters",     in::fs_rate, "Number of rules to create, at most 16777216 (default: 1000)"),
  instead("duration",  in::fs_rate, "Create rules for this many seconds instead of -n rules"),
  instead("source_ip", in::fs_rate, "The client's IP address in the rules; requires -J"),
  instead("dest_ip",   in::fs_rate, "The server's IP address in the rules; requires -j"),
  instead("source_port", in::fs_rate, "The client's UDP or TCP port in the rules; requires -K, -j and -J"),
  instead("dest_port", in::fs_rate, "The server's UDP or TCP port in the rules; requires -k, -j and -J"),
  instead("tcp",       in::fs_rate, "Match TCP ports instead of UDP ports"),
  instead("ethertype", in::fs_rate, "EtherType that the rules match (default: any)"),
  {"port",            in::raw_traffic,                        "only with a HOST"},
  {"connect_timeout", in::raw_traffic,                        "only with a HOST"},
  {"token-file",      in::raw_traffic,                        "only with a HOST"},
  {"repeat",          in::raw_traffic,                        "only with a HOST"},
  {"source_ip",       in::ib,                                 "another name for --bind_source_ip"},
  {"source_ip",       in::raw_traffic,                        "the client's address in the frames; give both sides the same -j and -J"},
  {"connection",      in::write,                              "", "RC|UC|XRC|DC|SRD"},
  {"connection",      in::read,                               "", "RC|XRC|DC|SRD"},
  {"connection",      in::atomic,                             "", "RC|XRC|DC"},
  {"size",            (in::send | in::write | in::read) & in::lat, "64,4K,1M gives a row for each size, and 1K:1M one for each doubling; default: 2"},
  {"size",            (in::write | in::read) & in::bw,        "64,4K,1M gives a row for each size, and 1K:1M one for each doubling; default: 64K"},
  {"size",            in::send & in::bw,                      "64,4K,1M gives a row for each size, and 1K:1M one for each doubling; default: 64K, the MTU with UD, or the largest send with SRD"},
  {"size",            in::atomic,                             "an atomic is always 8 bytes"},
  {"size",            (in::raw & in::lat) | in::burst_lat,    "the whole frame, with its CRC; default: 64"},
  {"size",            in::raw & in::bw,                       "the whole frame, with its CRC; default: -m"},
  {"all",             in::send,                               "with UD, only up to the MTU, and with SRD up to the largest send"},
  {"iters",           in::write & in::bw,                     "default: 5000"},
  {"iters",           in::traffic & ~(in::write & in::bw) & ~in::mix, "default: 1000"},
  instead("iters",    in::mix, "Requests that each QP posts in each row, instead of -D seconds"),
  instead("duration", in::mix, "Seconds for each row, and so for each step of a sweep (default: 1)"),
  instead("cq-mod",   in::mix, "Ask for a completion on every Nth request; only those requests are timed (default: 1, or -l)"),
  instead("repeat",   in::mix, "Measure all rows N times on the same QPs, so that verbench compare can estimate the noise (default: 1)"),
  instead("data_validation", in::mix, "Check every byte of every message; with --load, --slo or --probe, run each row twice, checked and then unchecked for the figures"),
  instead("posting",  in::mix, "How to post: post_send (ibv_post_send) or wr (ibv_wr_*) (default: auto, which is wr where it works)"),
  instead("ib-dev",   in::mix, "RDMA device, such as mlx5_0; soft0 is the embedded software device (default: the fastest active device that reaches the peer)"),
  {"qp",              in::ib & in::lat,                       "the messages visit the QPs in turn"},
  {"burst_size",      in::bw,                                 "only with --rate_limit; default: -t, or 10 ms of traffic if that is less"},
  {"burst_size",      in::burst_lat,                          "default: -t"},
  {"rate_limit",      in::burst_lat,                          "without it, each burst begins when the one before has been answered"},
  {"rate_limit",      in::lat,                                "latency is then counted from the time at which each message was due"},
  {"rate_limit_type", in::ib & in::bw,                        "HW is the NIC's static rate, for each QP", "SW|HW"},
  {"rate_limit_type", in::raw & in::bw,                       "PP is the NIC's packet pacing, for each QP", "SW|PP"},
  {"tx-depth",        in::lat,                                "default: 1"},
  {"tx-depth",        in::bw | in::burst_lat | in::mix,       "default: 128"},
  {"rx-depth",        in::send,                               "default: 512; with UC or UD, -n up to 16000"},
  {"rx-depth",        in::write,                              "only with --write_with_imm; default: 512; with UC, -n up to 16000"},
  {"rx-depth",        in::raw_traffic & ~in::burst_lat,       "default: 512"},
  {"rx-depth",        in::burst_lat,                          "also the most frames that the client leaves unanswered; default: 512"},
  {"recv_post_list",  in::write & in::bw,                     "only with --write_with_imm"},
  {"inline_size",     in::send & in::lat,                     "default: 236, or 188 with UD, 150 with DC and 32 with SRD, if the device allows it"},
  {"inline_size",     in::write & in::lat,                    "default: 220, or 150 with DC and 32 with SRD, if the device allows it"},
  {"inline_size",     in::raw & in::lat,                      "default: 236, if the device allows it"},
  {"inline_size",     ((in::send | in::write | in::raw) & in::bw) | in::burst_lat, "default: 0"},
  {"events",          in::write & in::lat,                    "only with --write_with_imm"},
  {"mtu",             in::ib,                                 "256, 512, 1024, 2048 or 4096; default: the lower active MTU of the two ports"},
  {"mtu",             in::raw_traffic,                        "the largest frame, 64 to 9600; default: 1518"},
  {"sl",              in::raw_traffic,                        "sent as the priority in a VLAN tag"},
  {"dscp",            in::ib,                                 "on InfiniBand, this adds a GRH to the packets"},
  {"tclass",          in::ib,                                 "on InfiniBand, this adds a GRH to the packets"},
  {"output",          in::with_samples,                       "", "latency"},
  {"output",          in::bw,                                 "", "bandwidth|message_rate"},
});
// clang-format on

std::vector<term_and_text> usages_of(const program_info& program) {
  const term_and_text loopback{"--loopback", "Run the client and the server in this process"};
  if (program.mode == test_mode::flow_rules) {
    return {{"", "Time the creation of flow steering rules on this host"},
            {"--server -B MAC", "The same, for rules that match this destination address"}};
  }
  if (program.default_variant.alone) {
    const bool replies = program.default_variant.test == test_kind::latency;
    return {{replies ? "--server -B MAC -E MAC" : "--server -B MAC",
             "Wait for frames; give both sides the same test flags"},
            {"--client -B MAC -E MAC", "Send frames to the server"},
            {"HOST", "Run the test against verbench serve on HOST"},
            loopback};
  }
  return {{"", "Run as the server: wait for one client, and run the test that it asks for"},
          {"HOST", "Run as the client of the server on HOST"},
          loopback};
}

/// The flag with the note for this program, if it has one.
flag with_note(flag entry, program_set program) {
  for (const help_note& note : help_notes) {
    if (note.flag != entry.name || (note.programs & program) == 0) continue;
    if (note.replaces_help) {
      entry.help = note.text;
    } else if (!note.text.empty()) {
      entry.help += fmt::format(" ({})", note.text);
    }
    if (!note.argument.empty()) entry.argument = note.argument;
  }
  return entry;
}

/// The flags that apply to a program.
std::map<help_section, std::vector<flag>> flags_by_section(const program_info& info) {
  const program_set program = program_of(info.default_variant, info.mode);
  std::map<help_section, std::vector<flag>> sections;
  benchmark_arguments unused;
  for (const benchmark_flag& each : benchmark_flags(unused)) {
    // Atomics accept -a, as in perftest, but have only one size.
    if (each.entry.name == "all" && (program & in::atomic) != 0) continue;
    if ((each.programs & program) != 0)
      sections[each.section].push_back(with_note(each.entry, program));
  }
  return sections;
}

/// Completes "measure".
std::string subject_of(const program_info& program) {
  const variant_id usual = program.default_variant;
  if (program.mode == test_mode::bursts) return "the latency of raw Ethernet frames under load";
  if (program.mode == test_mode::flow_rules) return "how fast flow steering rules are created";
  if (usual.alone) return fmt::format("the {} of raw Ethernet frames", name(usual.test));
  return fmt::format("the {} of RDMA {}s", name(usual.test),
                     is_atomic(usual.verb) ? "atomic" : name(usual.verb));
}

std::vector<std::string> spellings_of(const flag& entry) {
  std::vector<std::string> names;
  if (entry.letter != 0) names.push_back(spelling(entry));
  names.push_back("--" + entry.name);
  if (!entry.alias.empty()) names.push_back("--" + entry.alias);
  return names;
}

std::string escape_with(std::string_view text, std::string_view special, std::string_view before) {
  std::string escaped;
  for (const char each : text) {
    if (special.find(each) != std::string_view::npos) escaped += before;
    escaped += each;
  }
  return escaped;
}

/// The leading \& keeps roff from reading the line as a request.
std::string roff(std::string_view text) { return "\\&" + escape_with(text, "-", "\\"); }

std::string markdown(std::string_view text) { return escape_with(text, "|*", "\\"); }

std::string long_names(std::string_view flags) {
  std::vector<std::string> names;
  for (const flag_value& word : flag_value{"", flags}.split(' '))
    names.push_back(fmt::format("--{}", word.value.substr(0, word.value.find('='))));
  return fmt::format("{}", fmt::join(names, " "));
}

/// The absent features' flags and values that only get a notice.
std::string ignored_forms() {
  std::vector<std::string> forms;
  for (const absent_feature& missing : absent_features()) {
    for (const flag_value& word : flag_value{"", missing.flags}.split(' ')) {
      if (word.value.ends_with("=0")) forms.push_back(fmt::format("--{}", word.value));
    }
    if (!missing.ignored_flags.empty()) forms.push_back(long_names(missing.ignored_flags));
  }
  return fmt::format("{}", fmt::join(forms, " "));
}

std::string markdown_row(const benchmark_flag& each) {
  constexpr std::array owners{"client", "either", "local"};
  const option_descriptor* const option = each.option;
  std::string value(each.entry.argument);
  if (option != nullptr && option->range.most <= std::numeric_limits<std::uint32_t>::max())
    value += fmt::format(", {} to {}", option->range.least, option->range.most);
  std::string meaning = each.entry.help;
  for (const help_note& note : help_notes) {
    if (note.flag == each.entry.name)
      meaning += fmt::format("<br>For {}: {}", names_of(note.programs),
                             note.text.empty() ? note.argument : note.text);
  }
  const std::string field =
      option == nullptr ? ""
                        : fmt::format("`{}` ({})", option->name,
                                      owners.at(static_cast<std::size_t>(option->sharing.owner)));
  return fmt::format("| `{}` | {} | {} | {} | {} |\n", fmt::join(spellings_of(each.entry), "` `"),
                     markdown(value), markdown(meaning), markdown(names_of(each.programs)), field);
}

}  // namespace

std::string help_for(const program_info& program) {
  std::string text = "Usage:\n";
  for (const auto& [words, effect] : usages_of(program)) {
    text += fmt::format("  {} [FLAGS] {:<{}}{}\n", program.name, words,
                        program.default_variant.alone ? 24 : 12, effect);
  }
  auto sections = flags_by_section(program);
  const auto add = [&](help_section section) {
    text += fmt::format("\n{}:\n{}", title_of(section), describe(sections.at(section)));
  };
  if (program.default_variant.is_mix()) {
    text +=
        "\nMeasures the rate and the latency of each class of requests, at full speed or at a set "
        "load.\n"
        "Example: verbench mix --op read:64:90 --op write:4K:10 --load sweep node2\n";
    add(help_section::mix);
    sections.erase(help_section::mix);
  }
  for (const auto& [section, flags] : sections) add(section);
  text += fmt::format("\n{}\n\nExit codes:\n", no_effect_rule(program));
  for (const auto& [code, meaning] : exit_codes) text += fmt::format("  {:<4}{}\n", code, meaning);
  return text;
}

std::string manual_page_for(const program_info& program) {
  std::string text =
      fmt::format(".TH {0} 1 \"\" \"verbench {1}\"\n.SH NAME\n{0} \\- measure {2}\n.SH SYNOPSIS\n",
                  program.name, version, subject_of(program));
  for (const auto& [words, effect] : usages_of(program))
    text +=
        fmt::format(".TP\n\\fB{}\\fR [FLAGS] {}\n{}\n", program.name, roff(words), roff(effect));
  text += fmt::format(
      ".SH OPTIONS\nFlags may come in any order. A long flag may be shortened to a unique prefix, "
      "and \\- and _ are interchangeable in its name.\n{}\n",
      no_effect_rule(program));
  for (const auto& [section, flags] : flags_by_section(program)) {
    text += fmt::format(".SS {}\n", title_of(section));
    for (const flag& entry : flags) {
      text += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n",
                          roff(fmt::format("{}", fmt::join(spellings_of(entry), ", "))),
                          entry.argument, roff(entry.help));
    }
  }
  text += ".SS Unsupported perftest flags, which exit with code 77\n.ad l\n.nh\n";
  for (const absent_feature& missing : absent_features())
    text += fmt::format(".TP\n{}\n{}\n", roff(missing.feature), roff(long_names(missing.flags)));
  text += fmt::format(
      ".PP\nThese flags and values do not turn a feature on, so they only get a notice:\n{}\n.SH "
      "EXIT STATUS\n",
      roff(ignored_forms()));
  for (const auto& [code, meaning] : exit_codes)
    text += fmt::format(".TP\n{}\n{}\n", code, meaning);
  return text;
}

std::string bash_completion_for(const program_info& program) {
  std::vector<std::string> names;
  std::string values;
  for (const auto& [section, flags] : flags_by_section(program)) {
    for (const flag& entry : flags) {
      names.push_back("--" + entry.name);
      if (entry.argument.empty()) continue;
      std::string words(entry.argument);
      std::ranges::replace(words, '|', ' ');
      // A name in capitals, such as BYTES, stands for a value that cannot be completed.
      const bool has_choices = words != entry.argument || std::islower(words.front()) != 0;
      std::string kind = fmt::format("-W '{}'", has_choices ? words : "");
      if (entry.argument == "FILE") kind = "-f";
      if (entry.letter == 'd') kind = R"sh(-W "soft0 $(ls /sys/class/infiniband 2>/dev/null)")sh";
      values += fmt::format("    {}) kind=({}) ;;\n", fmt::join(spellings_of(entry), " | "), kind);
    }
  }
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
  std::string text = R"md(# Options

<!-- Generated by `build/tools/bench/manual markdown`. Edit include/verbench/config/option_table.hpp or tools/bench/flags.cpp. -->

This page lists the flags of the twelve benchmark programs and of [`verbench mix`](mixes.md). A program's `--help` lists only the flags that apply to it.

- Flags and the host may come in any order. If a flag is repeated, its last value is used, except that each `--op` adds to the mix.
- A long flag may be shortened to a unique prefix, and `-` and `_` are interchangeable in its name.
  Both `--flag=value` and `--flag value` work.
- A number may be decimal, hexadecimal with `0x`, or octal with a leading `0`. BYTES also takes K, M or G, as in `4K`.
- If a perftest flag has no effect in the chosen test, verbench prints a notice on stderr and runs the test.
  With `--strict` it exits with an error instead. See [Flags with no effect](perftest.md#flags-with-no-effect).

The last column names the field of the library's [`options`](embedding.md), and says whose value a server uses:

| Owner | The server uses |
|---|---|
| client | The client's value. If the server was given another value, it prints a notice |
| either | Its own value if it was given one, and otherwise the client's |
| local | Its own value only |
)md";
  benchmark_arguments unused;
  std::optional<help_section> section;
  for (const benchmark_flag& each : benchmark_flags(unused)) {
    if (std::exchange(section, each.section) != each.section) {
      text += fmt::format(
          "\n## {}\n\n| Flag | Value | Meaning | Programs | Field (owner) "
          "|\n|---|---|---|---|---|\n",
          title_of(each.section));
    }
    text += markdown_row(each);
  }
  text +=
      "\n## Unsupported perftest flags\n\nThese flags exit with code 77.\n\n"
      "| Feature that verbench lacks | Flags |\n|---|---|\n";
  for (const absent_feature& missing : absent_features())
    text += fmt::format("| {} | `{}` |\n", missing.feature, long_names(missing.flags));
  return text + fmt::format(
                    "\nThese flags and values do not turn a feature on, so they only get a "
                    "notice: `{}`.\n",
                    ignored_forms());
}

}  // namespace verbench::tools
