#include "check/judge.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include <verbench/verbs/counters.hpp>

#include "check/speed.hpp"

namespace verbench::tools::check {
namespace {

/// What the siblings should all have. For a setting that is the commonest level, and of equally
/// common ones the best. A link never trains above its health, so for that it is the best level
/// that two ports share, however many are below it.
level usual_level(const std::vector<level>& found, trait_kind kind) {
  return std::ranges::max(found, {}, [&](const level& each) {
    const std::ptrdiff_t holders = std::ranges::count(found, each);
    return std::pair(kind == trait_kind::setting ? holders : std::min<std::ptrdiff_t>(holders, 2),
                     each);
  });
}

/// Drivers number their devices from 0 without gaps, so a gap is a device that has vanished. But a
/// bond takes the place of its members, and a container may see only a few devices.
std::vector<std::string> gaps_in_numbering(const std::vector<std::string>& devices) {
  std::map<std::string, std::set<unsigned>> families;
  for (const std::string& name : devices) {
    if (name.find("bond") != std::string::npos) return {};
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    unsigned number = 0;
    if (std::from_chars(name.data() + digits, name.data() + name.size(), number).ec == std::errc{})
      families[name.substr(0, digits)].insert(number);
  }
  std::vector<std::string> gaps;
  for (const auto& [prefix, numbers] : families) {
    const std::size_t missing = *numbers.rbegin() + std::size_t{1} - numbers.size();
    if (missing * 3 > numbers.size()) continue;
    for (unsigned number = 0; number < *numbers.rbegin(); ++number)
      if (!numbers.contains(number)) gaps.push_back(prefix + std::to_string(number));
  }
  return gaps;
}

/// InfiniBand's error counters are narrow, and stay at their maximum.
bool is_saturated(const counter_value& counter) {
  static const std::map<std::string_view, std::uint64_t> maxima{
      {"counters/link_downed", 0xff},
      {"counters/link_error_recovery", 0xff},
      {"counters/local_link_integrity_errors", 0xf},
      {"counters/port_rcv_errors", 0xffff},
      {"counters/symbol_error", 0xffff}};
  return maxima.contains(counter.name) && maxima.at(counter.name) == counter.value;
}

std::string_view without_folder(std::string_view counter) {
  return counter.substr(counter.find('/') + 1);
}

std::string times(std::uint64_t count) {
  return count == 1 ? "once" : fmt::format("{} times", count);
}

class host_judge {
 public:
  host_judge(const observation& seen, const arguments& args)
      : seen_(seen), args_(args), wanted_(args.wanted) {}

  std::vector<finding> run() {
    if (seen_.no_devices) {
      add("device", {}, *seen_.no_devices);
      return found_;
    }
    judge_presence();
    for (const device_setback& each : seen_.setbacks) add("device", {each.device}, each.problem);
    for (const observed_port& port : seen_.ports) judge_link(port);
    judge_count();
    judge_gpus();
    for (const observed_port& port : seen_.ports) {
      if (port.facts.active()) judge_traits(port);
      judge_errors(port);
    }
    judge_memlock();
    for (const observed_port& port : seen_.ports) judge_loopback(port);
    add_notes();

    std::vector<finding> worst_first;
    for (const verdict weight : {verdict::bad, verdict::unknown, verdict::ok}) {
      for (const finding& each : found_)
        if (each.weight == weight) worst_first.push_back(each);
    }
    return worst_first;
  }

 private:
  void add(verdict weight, std::string_view topic, const port_id& port, std::string cause,
           std::string_view remedy) {
    const auto known = std::ranges::find(seen_.ports, port,
                                         [](const observed_port& each) { return each.facts.id(); });
    found_.push_back({weight, topic, known != seen_.ports.end() ? known->facts.name() : port.text(),
                      port, std::move(cause), std::string(remedy)});
  }

  void add(std::string_view topic, const port_id& port, const setback& problem) {
    add(problem.is_fault ? verdict::bad : verdict::unknown, topic, port, problem.cause,
        problem.remedy);
  }

  [[nodiscard]] bool is_named(const port_id& port, std::string_view topic) const {
    return std::ranges::any_of(
        found_, [&](const finding& each) { return each.port == port && each.topic == topic; });
  }

  [[nodiscard]] bool exists(const port_id& name) const {
    if (std::ranges::count(seen_.devices, name.device) == 0) return false;
    const auto is_it = [&](const observed_port& each) { return name.covers(each.facts.id()); };
    return name.number == 0 || std::ranges::any_of(seen_.ports, is_it) ||
           std::ranges::count(seen_.setbacks, name.device, &device_setback::device) != 0;
  }

  [[nodiscard]] bool counts(const port_id& port) const { return !is_among(port, wanted_.mixed); }

  [[nodiscard]] std::uint64_t counted_ports() const {
    return static_cast<std::uint64_t>(std::ranges::count_if(
        seen_.ports, [&](const observed_port& each) { return counts(each.facts.id()); }));
  }

  void judge_presence() {
    std::vector<port_id> named = args_.only;
    named.insert(named.end(), wanted_.required.begin(), wanted_.required.end());
    for (const port_expectations& each : wanted_.by_port) named.push_back(each.name);
    // A gap proves nothing on a host that has all the ports that are expected.
    if (!wanted_.ports || counted_ports() < *wanted_.ports) {
      for (const std::string& gap : gaps_in_numbering(seen_.devices)) named.push_back({gap});
    }
    for (const port_id& each : named) {
      if (!args_.checks(each) || exists(each) || is_among(each, missing_)) continue;
      missing_.push_back(each);
      add(verdict::bad, "missing", each, "missing from this host",
          "see dmesg and lspci, or list it in --unused");
    }
  }

  [[nodiscard]] std::string period_of(const counter_rise& rise) const {
    if (rise.recent == rise.during_check) return "during the check";
    return fmt::format("in the last {} s", wanted_.window.count());
  }

  void judge_link(const observed_port& port) {
    constexpr std::string_view cable = "check its cable, its transceivers and its switch port";
    const port_facts& facts = port.facts;
    const counter_rise flaps = largest_rise(port, true).value_or(counter_rise{});
    const bool flapped = flaps.recent > wanted_.max_flaps;
    const bool stayed_down = !facts.active() && !port.was_active;
    if (stayed_down || (!facts.active() && !flapped)) {
      add(verdict::bad, "state", facts.id(), "the port is " + facts.state,
          facts.state == "DOWN" ? fmt::format("{}, or list it in --unused", cable)
                                : "run opensm, or enable the switch's subnet manager");
    }
    if (flapped) {
      add(verdict::bad, "flaps", facts.id(),
          fmt::format("the link went down {} {}", times(flaps.recent), period_of(flaps)), cable);
    } else if (facts.active() && !port.was_active) {
      add(verdict::bad, "flaps", facts.id(), "the link was down when the check began", cable);
    }
  }

  /// A port that is down or missing has its own finding, and is not counted again.
  void judge_count() {
    if (seen_.ports.empty() && found_.empty())
      add(verdict::bad, "ports", {}, "no port is left to check", "list fewer in --unused");
    if (!wanted_.ports) return;
    std::uint64_t explained = counted_ports();
    for (const port_id& each : missing_) explained += counts(each) ? 1U : 0U;
    for (const device_setback& each : seen_.setbacks) explained += counts({each.device}) ? 1U : 0U;
    if (counted_ports() <= *wanted_.ports && explained >= *wanted_.ports) return;
    const auto active = std::ranges::count_if(seen_.ports, [&](const observed_port& each) {
      return each.facts.active() && counts(each.facts.id());
    });
    if (std::cmp_equal(active, *wanted_.ports)) return;
    add(verdict::bad, "ports", {},
        fmt::format("the number of active ports is {}, but {} is expected", active, *wanted_.ports),
        counted_ports() < *wanted_.ports ? "see dmesg and lspci"
                                         : "list the others in --mixed or --unused");
  }

  void judge_gpus() {
    const observed_gpus& gpus = seen_.gpus;
    for (const setback& each : gpus.setbacks) add("gpus", {}, each);
    if (gpus.unlisted && !wanted_.gpus)
      add(verdict::ok, "gpus", {}, gpus.unlisted->problem, gpus.unlisted->remedy);
    const bool lacks_gpus = wanted_.gpus > gpus.addresses.size();
    for (const warning& each : gpus.out_of_reach)
      add(lacks_gpus ? verdict::unknown : verdict::ok, "gpus", {}, each.problem, each.remedy);
    if (!wanted_.gpus || *wanted_.gpus == gpus.addresses.size() || !gpus.setbacks.empty() ||
        (lacks_gpus && !gpus.out_of_reach.empty()))
      return;
    add(verdict::bad, "gpus", {},
        fmt::format("the number of GPUs is {}, but {} is expected", gpus.addresses.size(),
                    *wanted_.gpus),
        "see dmesg, and nvidia-smi or rocm-smi");
  }

  void judge_traits(const observed_port& port) {
    for (const trait& property : traits()) {
      if (property.kind == trait_kind::measured) continue;
      const std::optional<level> expected = wanted_.of(port.facts.id(), property);
      if (is_bad_in_itself(port, property, expected.has_value())) continue;
      if (expected) {
        compare_with_expectation(port.facts, property, *expected);
      } else {
        compare_with_siblings(port, property);
      }
    }
  }

  /// Adds the findings that need nothing to compare with.
  bool is_bad_in_itself(const observed_port& tested, const trait& property, bool has_expectation) {
    const port_facts& port = tested.facts;
    if (property.key == "gid" && port.gid == gid_scope::none) {
      add(verdict::bad, property.key, port.id(), "the port has no usable GID", property.remedy);
      return true;
    }
    if (property.key != "pcie" || has_expectation || !port.pcie || !port.card_pcie ||
        port.pcie->gbps >= std::min(port.card_pcie->gbps, port.line_rate_gbps))
      return false;
    if (loopback_gbps(tested) > port.pcie->gbps) return false;  // A hypervisor made the link up.
    add(verdict::bad, property.key, port.id(),
        fmt::format("PCIe {} carries only {:.0f} of its {:g} Gb/s", port.pcie->shape,
                    port.pcie->gbps, port.rate_gbps),
        fmt::format("the card can do {}, so reseat it, or accept this slot with --pcie {}",
                    port.card_pcie->shape, property.of(port)->word));
    return true;
  }

  void compare_with_expectation(const port_facts& port, const trait& property,
                                const level& expected) {
    const std::optional<level> own = property.of(port);
    if (!own) {
      add(verdict::unknown, property.key, port.id(),
          fmt::format("{} unknown, but {} is expected", property.label, property.show(expected)),
          "see verbench info");
    } else if (property.kind == trait_kind::setting ? *own != expected : *own < expected) {
      add(verdict::bad, property.key, port.id(),
          fmt::format("{} {}, but {} is expected", property.label, property.show(*own),
                      property.show(expected)),
          property.remedy);
    }
  }

  void compare_with_siblings(const observed_port& port, const trait& property) {
    const std::optional<level> own = property.of(port.facts);
    if (!own) return;
    std::vector<level> all;
    for (const observed_port* each : siblings_of(port, seen_, wanted_))
      if (const std::optional<level> theirs = property.of(each->facts)) all.push_back(*theirs);
    const level usual = usual_level(all, property.kind);
    // One port with a better slot harms no job. One with a higher rate means that the rest are
    // slow.
    const bool may_be_better = property.kind == trait_kind::trained && property.key != "rate";
    if (*own == usual || (may_be_better && *own > usual)) return;
    add(verdict::bad, property.key, port.facts.id(),
        fmt::format("{} {}, but {} {}", property.label, property.show(*own),
                    all.size() == 2 ? "its sibling has" : "siblings have", property.show(usual)),
        fmt::format("{}, or list it in --mixed", property.remedy));
  }

  void judge_errors(const observed_port& port) {
    const counter_rise errors = largest_rise(port, false).value_or(counter_rise{});
    if (errors.recent <= wanted_.max_errors) return;
    add(verdict::bad, "errors", port.facts.id(),
        fmt::format("{} rose by {} {}", without_folder(errors.name), errors.recent,
                    period_of(errors)),
        fmt::format("that points to {}", detail::trouble_shown_by(errors.name)));
  }

  /// The limit is to blame if it is finite, and no port got past it. The library's errors name it
  /// wherever it can be the cause.
  [[nodiscard]] bool memlock_stopped_loopback() const {
    const auto hit_limit = [](const observed_port& port) {
      return port.loopback_setback &&
             port.loopback_setback->cause.find("memlock limit") != std::string::npos;
    };
    const auto ran = [](const observed_port& port) { return !port.loopbacks.empty(); };
    return seen_.memlock_bytes && std::ranges::any_of(seen_.ports, hit_limit) &&
           std::ranges::none_of(seen_.ports, ran);
  }

  void judge_memlock() {
    constexpr std::string_view remedy = "raise it with ulimit -l, limits.conf or LimitMEMLOCK=";
    if (!seen_.memlock_bytes) return;
    const std::string limit = fmt::format("the memlock limit is {} bytes", *seen_.memlock_bytes);

    if (wanted_.memlock_bytes > seen_.memlock_bytes) {
      const bool is_finite = wanted_.memlock_bytes != unlimited_memlock;
      add(verdict::bad, "memlock", {},
          fmt::format("{}, but {} is expected", limit,
                      is_finite ? std::to_string(*wanted_.memlock_bytes) : "unlimited"),
          remedy);
    } else if (memlock_stopped_loopback()) {
      add(verdict::bad, "memlock", {}, limit + ", too low for the loopback", remedy);
    } else if (!wanted_.memlock_bytes) {
      add(verdict::ok, "memlock", {}, limit + ", and most jobs need it unlimited", remedy);
    }
  }

  void judge_loopback(const observed_port& port) {
    const port_id id = port.facts.id();
    if (std::optional<setback> problem = port.loopback_setback) {
      if (memlock_stopped_loopback()) return;
      if (problem->cause.find("the loopback") == std::string::npos)
        problem->cause.insert(0, "loopback: ");
      return add("loopback", id, *problem);
    }
    const std::optional<shortfall> slow = shortfall_of(port, seen_, wanted_);
    if (!slow) return;
    const std::string cause = fmt::format(
        "loopback {:.3g} Gb/s, but {}", slow->gbps,
        slow->is_expectation ? fmt::format("{:g} Gb/s is expected", slow->wanted_gbps)
                             : fmt::format("siblings carry {:.3g} Gb/s", slow->wanted_gbps));
    const trait& property = trait_named("loopback-rate");
    if (slow->why != shortfall::reason::port) {
      add(verdict::ok, property.key, id,
          cause + (slow->why == shortfall::reason::busy_cpus ? ", which busy CPUs can explain"
                                                             : ", and other programs use the port"),
          "check again when the host is idle");
    } else if (port.loopbacks.size() < 2) {
      add(verdict::unknown, property.key, id, cause,
          "raise --timeout, because there was no time to confirm it in a second run");
    } else {
      add(verdict::bad, property.key, id, cause, property.remedy);
    }
  }

  void add_notes() {
    for (const observed_port& port : seen_.ports) add_notes_on(port);
    for (const std::vector<port_id>* names : {&wanted_.unused, &wanted_.mixed}) {
      for (const port_id& each : *names) {
        if (std::ranges::count(seen_.devices, each.device) != 0) continue;
        add(verdict::ok, "missing", each,
            fmt::format("listed as {}, but this host has no such device",
                        names == &wanted_.unused ? "unused" : "mixed"),
            "check the spelling");
      }
    }
    if (const std::optional<warning>& problem = seen_.history_problem)
      add(verdict::ok, "state-file", {}, problem->problem, problem->remedy);
  }

  void add_notes_on(const observed_port& port) {
    const port_id id = port.facts.id();
    for (const counter_rise& each : port.rises) {
      if (each.undated == 0) continue;
      add(verdict::ok, "errors", id,
          fmt::format("{} rose by {} between two checks that were over {} s apart",
                      without_folder(each.name), each.undated, wanted_.window.count()),
          "check more often, or raise --window");
    }
    for (const counter_value& each : port.facts.reading.counters) {
      if (port.facts.network != "InfiniBand" || !is_saturated(each)) continue;
      add(verdict::ok, "errors", id,
          fmt::format("{} is at its maximum, so it shows no more", without_folder(each.name)),
          "reset it with perfquery -R");
    }
    if (port.facts.active() && port.facts.gid == gid_scope::link_local && !is_named(id, "gid")) {
      add(verdict::ok, "gid", id, "it has only link-local GIDs, which no router forwards",
          trait_named("gid").remedy);
    }
    if (port.facts.gpu) {
      for (const warning& each : port.facts.gpu->warnings)
        add(verdict::ok, "gpus", id, each.problem, each.remedy);
    }
  }

  const observation& seen_;
  const arguments& args_;
  const expectations& wanted_;
  std::vector<port_id> missing_;
  std::vector<finding> found_;
};

}  // namespace

std::vector<finding> judge(const observation& seen, const arguments& args) {
  return host_judge(seen, args).run();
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
