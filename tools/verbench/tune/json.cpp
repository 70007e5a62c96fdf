#include <array>

#include <verbench/report/json.hpp>

#include "tune/findings.hpp"

namespace verbench::tools::tune {
namespace {

using verbench::report::json;

/// The keys and values are those of a benchmark's "options".
json setting_as_json(const setting& of) {
  constexpr std::array apis{"", "ibv_post_send", "ibv_wr", "direct"};
  json out;
  out["inline_bytes"] = of.inline_size;
  out["post_list"] = of.post_list;
  out["signal_interval"] = of.signal_interval;
  out["tx_depth"] = of.depth;
  out["queue_pairs"] = of.queue_pairs;
  out["posting"] = apis.at(of.posting);
  return out;
}

json reading_as_json(const reading& of, std::uint32_t size) {
  json out;
  if (of.latency) {
    out["samples"] = of.latency->samples;
    out["median_us"] = of.latency->median_us;
    out["p99_us"] = of.latency->p99_us;
  } else {
    out["messages_per_s"] = of.per_s;
    out["bytes_per_s"] = of.per_s * size;
  }
  return out;
}

json trial_as_json(const trial& of, std::uint32_t size) {
  json out;
  out["setting"] = setting_as_json(of.candidate);
  out["measured"] = of.first ? reading_as_json(*of.first, size) : json();
  out["skipped"] = of.first ? json() : json(of.why_skipped);
  return out;
}

json confirmation_as_json(const confirmation& of, const setting& defaults, goal_kind goal,
                          std::uint32_t size) {
  const auto side = [&](const setting& which, double score) {
    json part;
    part["setting"] = setting_as_json(which);
    part["measured"][std::string(traits_of_goal(goal).json_key)] = figure_of(score, goal, size);
    return part;
  };
  json out;
  out["rounds"] = of.measured.rounds;
  out["defaults"] = side(defaults, of.measured.defaults);
  out["winner"] = side(of.winner, of.measured.candidate);
  out["gain_ratio"] = of.measured.gain.estimate;
  out["gain_low_ratio"] = of.measured.gain.low;
  out["gain_high_ratio"] = of.measured.gain.high;
  out["shows_gain"] = of.measured.shows_gain();
  return out;
}

json advice_as_json(const advice& of, const setting& defaults) {
  json out;
  out["setting"] = setting_as_json(of.chosen);
  out["is_default"] = of.chosen == defaults;
  out["command"] = of.command;
  out["cpp_type"] = of.cpp_type;
  out["cpp_options"] = of.cpp_options;
  return out;
}

}  // namespace

std::string json_text(const arguments& args, const findings& found,
                      const verbench::report::outcome& end) {
  const goal_kind goal = args.goal.value();
  json out = verbench::report::envelope("tune", end);
  out["goal"] = traits_of_goal(goal).name;
  out["figure"] = traits_of_goal(goal).json_key;
  out["budget_s"] = args.budget.count();
  out["program"] = args.test;
  out["server"] = verbench::report::or_null(args.benchmark.host);
  for (const char* const key : {"connection", "size_bytes", "local", "peer"}) out[key] = nullptr;
  out["tried"] = json::array();
  out["tried_every_knob"] = found.tried_every_knob;
  out["ab_test"] = nullptr;
  out["chosen"] = nullptr;
  if (!found.first_run) return verbench::report::dump(out);

  const result& first = *found.first_run;
  const std::uint32_t size = first.settings.sizes.front();
  const setting defaults = setting_of(first.settings);
  out["connection"] = name(first.variant.connection);
  out["size_bytes"] = size;
  for (const auto& [key, side] : {std::pair("local", &first.local), {"peer", &first.peer}}) {
    out[key] = verbench::report::as_json(*side);
    out[key]["memory"] = detail::to_object(side->memory);
  }
  for (const trial& each : found.tried) out["tried"].push_back(trial_as_json(each, size));
  if (found.confirmed)
    out["ab_test"] = confirmation_as_json(*found.confirmed, defaults, goal, size);
  if (found.answer) out["chosen"] = advice_as_json(*found.answer, defaults);
  return verbench::report::dump(out);
}

}  // namespace verbench::tools::tune
