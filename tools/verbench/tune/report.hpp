#pragma once
// What verbench tune prints.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/config/memory_choice.hpp>
#include <verbench/measure/result.hpp>

#include "common/escape.hpp"
#include "remote/gpus.hpp"
#include "tune/ab_test.hpp"
#include "tune/arguments.hpp"
#include "tune/findings.hpp"
#include "tune/space.hpp"

namespace verbench::tools::tune {

inline std::string labelled(std::string_view label, std::string_view text) {
  return fmt::format("{:<10}{}\n", fmt::format("{}:", label), text);
}

inline std::string knob_columns(const setting& of) {
  constexpr std::array apis{"", "ibv_post_send", "ibv_wr_*", "direct"};
  return fmt::format("{:>5}{:>6}{:>6}{:>6}{:>4}  {:<15}", of.inline_size, of.post_list,
                     of.signal_interval, of.depth, of.queue_pairs, apis.at(of.posting));
}

inline std::vector<std::string> knob_flags(const options& of) {
  std::vector<std::string> words;
  const auto add = [&](std::string_view flag, const options::number& value) {
    if (value) words.push_back(fmt::format("{} {}", flag, *value));
  };
  add("-I", of.inline_size);
  add("-l", of.post_list);
  add("-Q", of.signal_interval);
  add("-t", of.tx_depth);
  add("-q", of.queue_pairs);
  if (of.use_old_post_send) words.emplace_back("--use_old_post_send");
  if (of.posting) words.push_back(fmt::format("--posting {}", name(*of.posting)));
  return words;
}

/// The options that are not knobs, as an initialiser.
inline std::string other_options(const options& of) {
  std::vector<std::string> fields{fmt::format(".iterations = {}", of.iterations.value())};
  if (of.queue_pairs) fields.push_back(fmt::format(".queue_pairs = {}", *of.queue_pairs));
  if (of.use_old_post_send) fields.emplace_back(".use_old_post_send = true");
  if (of.posting > posting_api::automatic)
    fields.push_back(fmt::format(".posting = verbench::posting_api::{}", name(*of.posting)));
  for (const option_descriptor* option : gpu_options()) {
    if (!option->is_set(of)) continue;
    option->visit(
        [&]<class Field>(const Field& field) {
          if constexpr (std::is_same_v<Field, std::string>)
            fields.push_back(fmt::format(".{} = \"{}\"", option->name, field));
          if constexpr (std::is_same_v<Field, bool>)
            fields.push_back(fmt::format(".{} = true", option->name));
        },
        of);
  }
  return fmt::format("verbench::options{{{}}}", fmt::join(fields, ", "));
}

/// Four significant digits, and never an exponent.
inline std::string in_four_digits(double value) {
  const int decimals = std::clamp(3 - static_cast<int>(std::floor(std::log10(value))), 0, 9);
  return fmt::format("{:.{}f}", value, decimals);
}

inline std::string gain_text(const comparison& found) {
  return fmt::format("{:.3f}x (95% confidence: {:.3f}x to {:.3f}x, from {} rounds)",
                     found.gain.estimate, found.gain.low, found.gain.high, found.rounds);
}

class report {
 public:
  /// `first` is the first run, which shows the devices and the message size.
  report(const arguments& args, const result& first) : args_(args), first_(first) {}

  /// The goal, the devices, and the header of the table of candidates.
  [[nodiscard]] std::string heading() const {
    const std::string peer = args_.benchmark.host
                                 ? fmt::format("to {} on {}", first_.peer.device, first_.peer.name)
                                 : "with both ends in this process";
    return labelled("Goal", fmt::format("{} of {}, {} bytes over {}, within {:g} s",
                                        traits_of_goal(args_.goal.value()).aim, args_.test,
                                        first_.settings.sizes.front(),
                                        name(first_.variant.connection), args_.budget.count())) +
           labelled("Device", fmt::format("{}, {}", first_.local.device, peer)) + memory_line() +
           "\n   -I    -l    -Q    -t  -q  API            First measurement\n";
  }

  [[nodiscard]] std::string line(const trial& of) const {
    return knob_columns(of.candidate) +
           (of.first ? figure(of.first->score) : "skipped: " + of.why_skipped) + '\n';
  }

  /// `found` is empty if the search chose the defaults.
  [[nodiscard]] std::string conclusion(const std::optional<comparison>& found,
                                       const options& of_candidate) const {
    if (!found)
      return '\n' +
             labelled("Gain",
                      "none: nothing beat the defaults by more than the noise, so keep them");
    const std::string figures =
        '\n' + labelled("Defaults", figure(found->defaults)) +
        labelled("Winner", fmt::format("{} with {}", figure(found->candidate),
                                       fmt::join(knob_flags(of_candidate), " ")));
    if (found->shows_gain()) return figures + labelled("Gain", gain_text(*found));
    return figures + labelled("Gain", fmt::format("none that holds up: {}, so keep the defaults",
                                                  gain_text(*found)));
  }

  /// Replaces the conclusion if only the defaults could run.
  [[nodiscard]] static std::string nothing_compared() {
    return '\n' +
           labelled("Gain", "none: the flags and the devices leave no other setting to compare");
  }

  /// The setting as a command line, and as a C++ type with its options.
  [[nodiscard]] advice advice_for(const setting& chosen, const options& of_chosen) const {
    return {chosen, command(of_chosen), type(chosen, of_chosen), other_options(of_chosen)};
  }

  [[nodiscard]] static std::string usage(const advice& given) {
    return labelled("Command", given.command) + labelled("Type", given.cpp_type) +
           labelled("Options", given.cpp_options);
  }

 private:
  [[nodiscard]] std::string memory_line() const {
    const auto text = [](const memory_info& memory) {
      return to_text(memory_choice{memory.kind, memory.ordinal});
    };
    if (!first_.local.memory.on_device() && !first_.peer.memory.on_device()) return {};
    return labelled("Memory", fmt::format("{} on the client, {} on the server",
                                          text(first_.local.memory), text(first_.peer.memory)));
  }

  [[nodiscard]] std::string figure(double score) const {
    const double value = figure_of(score, args_.goal.value(), first_.settings.sizes.front());
    if (args_.goal == goal_kind::rate) return in_four_digits(value / 1e6) + " Mpps";
    if (args_.goal == goal_kind::bandwidth) return in_four_digits(value / (1 << 20)) + " MiB/s";
    return in_four_digits(value) + (args_.goal == goal_kind::p99 ? " us p99" : " us");
  }

  [[nodiscard]] std::string command(const options& of_chosen) const {
    std::vector<std::string> words(args_.words.size());
    std::ranges::transform(args_.words, words.begin(), shell_word);
    words.push_back(
        fmt::format("-s {} -n {}", first_.settings.sizes.front(), of_chosen.iterations.value()));
    for (const std::string& each : knob_flags(of_chosen)) words.push_back(each);
    // A server that chose a GPU by its own flags may not be the one that runs this command.
    if (const memory_info& peer = first_.peer.memory;
        args_.benchmark.host && peer.ordinal && of_chosen.peer_memory.empty())
      words.push_back("--peer_memory " + to_text(memory_choice{peer.kind, peer.ordinal}));
    words.push_back(args_.benchmark.host.value_or("--loopback"));
    return fmt::format("{} {}", args_.test, fmt::join(words, " "));
  }

  [[nodiscard]] std::string type(const setting& chosen, const options& of_chosen) const {
    const variant_id variant = first_.variant;
    std::vector<std::string> fields;
    if (variant.test == test_kind::bandwidth) {
      fields.push_back(fmt::format(".post_list = {}, .signal_interval = {}", chosen.post_list,
                                   chosen.signal_interval));
    }
    fields.push_back(fmt::format(".depth = {}", chosen.depth));
    // Each end of a ping-pong lowers the default inline size to fit its device, so it is not fixed.
    if (of_chosen.inline_size || !is_ping_pong(variant))
      fields.push_back(fmt::format(".inline_size = {}", chosen.inline_size));
    fields.push_back(fmt::format(".size = {}", first_.settings.sizes.front()));
    return fmt::format(
        "verbench::benchmark<verbench::test::{}, verbench::verb::{}, verbench::connection::{}, "
        "verbench::exchange::{}, verbench::knobs{{{}}}>",
        name(variant.test), name(variant.verb), variant.transport().tag,
        variant.rdma_cm ? "rdma_cm" : "tcp", fmt::join(fields, ", "));
  }

  const arguments& args_;
  const result& first_;
};

}  // namespace verbench::tools::tune
