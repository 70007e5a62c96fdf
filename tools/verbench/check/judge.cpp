#include "check/judge.hpp"

#include <algorithm>
#include <utility>

#include <verbench/verbs/counters.hpp>

#include "check/judgement.hpp"

namespace verbench::tools::check {
namespace {

void note_gpu_path(judgement& host, const port_facts& port) {
  if (!port.gpu) return;
  for (const warning& each : port.gpu->warnings)
    host.add(verdict::ok, "gpus", port.id(), each.problem, each.remedy);
}

/// Causes come before their effects.
void apply_rules(judgement& host) {
  const observation& seen = host.seen;
  if (seen.no_devices) return host.add("device", {}, *seen.no_devices);
  judge_presence(host);
  for (const device_setback& each : seen.setbacks) host.add("device", {each.device}, each.problem);
  for (const observed_port& port : seen.ports) judge_link(host, port);
  judge_count(host);
  judge_gpus(host);
  for (const observed_port& port : seen.ports) {
    if (port.facts.active()) judge_traits(host, port);
    judge_errors(host, port);
    note_gpu_path(host, port.facts);
  }
  judge_memlock(host);
  for (const observed_port& port : seen.ports) judge_loopback(host, port);
  note_unchecked(host);
  if (const std::optional<warning>& problem = seen.history_problem)
    host.add(verdict::ok, "state-file", {}, problem->problem, problem->remedy);
}

}  // namespace

void judgement::add(verdict weight, std::string_view topic, const port_id& port, std::string cause,
                    std::string_view remedy) {
  const auto known = std::ranges::find(seen.ports, port,
                                       [](const observed_port& each) { return each.facts.id(); });
  found.push_back({weight, topic, known != seen.ports.end() ? known->facts.name() : port.text(),
                   port, std::move(cause), std::string(remedy)});
}

void judgement::add(std::string_view topic, const port_id& port, const setback& problem) {
  add(problem.is_fault ? verdict::bad : verdict::unknown, topic, port, problem.cause,
      problem.remedy);
}

bool judgement::is_named(const port_id& port, std::string_view topic) const {
  return std::ranges::any_of(
      found, [&](const finding& each) { return each.port == port && each.topic == topic; });
}

std::vector<finding> judge(const observation& seen, const arguments& args) {
  judgement host{seen, args, args.wanted};
  apply_rules(host);
  std::vector<finding> worst_first;
  for (const verdict weight : {verdict::bad, verdict::unknown, verdict::ok}) {
    for (const finding& each : host.found)
      if (each.weight == weight) worst_first.push_back(each);
  }
  return worst_first;
}

verdict verdict_of(std::span<const finding> findings) {
  verdict worst = verdict::ok;
  for (const finding& each : findings) worst = std::max(worst, each.weight);
  return worst;
}

std::optional<counter_rise> largest_rise(const observed_port& port, bool of_flaps) {
  std::optional<counter_rise> largest;
  for (const counter_rise& each : port.rises) {
    const bool is_flap = detail::severity_of(each.name) == detail::counter_severity::flap;
    if (is_flap == of_flaps && (!largest || each.recent > largest->recent)) largest = each;
  }
  return largest;
}

}  // namespace verbench::tools::check
