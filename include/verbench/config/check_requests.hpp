#pragma once
// Checks of the options for mixes, loads, probes, working sets and scatter lists.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <verbench/config/option_table.hpp>
#include <verbench/config/reject.hpp>
#include <verbench/variant/rule.hpp>

namespace verbench::detail {

/// The mix's classes, and then the probe's. It suits `options` and `settings`.
std::vector<request_class> classes_with_probe(const auto& chosen) {
  std::vector<request_class> classes = chosen.mix;
  if (chosen.probe) classes.push_back(*chosen.probe);
  return classes;
}

/// The weights without their common factor. None may be 0.
inline std::vector<std::uint64_t> reduced_weights(std::span<const request_class> mix) {
  std::uint32_t factor = 0;
  for (const request_class& each : mix) factor = std::gcd(factor, each.weight);
  std::vector<std::uint64_t> weights;
  for (const request_class& each : mix) weights.push_back(each.weight / factor);
  return weights;
}

/// The option for which a run posts from rings of prebuilt requests. Empty if it does not.
inline std::string why_rings(variant_id variant, const options& opts) {
  if (variant.is_mix()) return "`mix`";
  if (opts.working_set_bytes) return "`working_set_bytes`";
  if (opts.access) return "`access`";
  if (opts.regions > 1U) return "`regions`";
  if (opts.sges > 1U) return "`sges`";
  const bool takes_turns = variant.test == test_kind::latency && opts.queue_pairs > 1U;
  return takes_turns ? "`queue_pairs` above 1 in a latency test" : "";
}

inline bool searches_load(const options& opts) { return opts.load_sweep || opts.slo; }
inline bool sweeps_load(const options& opts) { return searches_load(opts) && !opts.load_per_s; }
inline bool has_open_loop(const options& opts) { return opts.load_per_s || searches_load(opts); }

inline void check_class(variant_id variant, const request_class& each, const std::string& given) {
  if (bit_of(each.verb) == 0) throw_usage(given + " has no verb that a mix can hold");
  variant_id alone = variant;
  alone.mixed = bit_of(each.verb);
  if (!is_legal(alone)) {
    throw_usage(fmt::format("`connection` {} cannot carry {}: {}", name(variant.connection), given,
                            why_illegal(alone)));
  }
  if ((variant.mixed & alone.mixed) == 0)
    throw_usage(given + " has a verb that verb::mix<...> does not list", "add the verb there");
  check_range(given + ": the size", each.size, 1, descriptor_of(&options::size).range.most);
  check_range(given + ": the weight", each.weight, 1, max_weight);
  if (is_atomic(each.verb) && each.size != atomic_bytes)
    throw_usage(given + " does not suit atomics, which move 8 bytes", "use the size 8");
}

inline void check_bytes_for_sges(const options& opts, std::uint64_t size, std::string_view given) {
  if (opts.sges.value_or(1) <= size) return;
  throw_usage(fmt::format("{} has too few bytes for `sges` {}", given, opts.sges.value_or(1)),
              fmt::format("use larger messages, or at most `sges` {}", size));
}

inline void check_classes(variant_id variant, const options& opts) {
  if (opts.mix.size() > max_classes) {
    throw_usage(fmt::format("`mix` has {} classes", opts.mix.size()),
                fmt::format("use at most {}", max_classes));
  }
  std::vector<std::uint32_t> send_sizes;
  for (const request_class& each : opts.mix) {
    const std::string given = "`mix` " + to_text(std::span(&each, 1));
    check_class(variant, each, given);
    if (!is_atomic(each.verb)) check_bytes_for_sges(opts, each.size, given);
    const auto is_alike = [&](const request_class& other) {
      return other.verb == each.verb && other.size == each.size;
    };
    if (std::ranges::count_if(opts.mix, is_alike) > 1)
      throw_usage("`mix` has " + verb_and_size(each) + " twice", "give it once, with both weights");
    if (is_send(each.verb)) send_sizes.push_back(each.size);
  }
  const auto has_one_sge = [](const request_class& each) { return is_atomic(each.verb); };
  reject_if_both(opts.sges > 1U && !opts.mix.empty() && std::ranges::all_of(opts.mix, has_one_sge),
                 "`sges`", "a mix of only atomics");
  if (opts.probe) {
    const std::string given = "`probe` " + verb_and_size(*opts.probe);
    if (consumes_recv(opts.probe->verb))
      throw_usage(given + " would take the mix's receives", "use read, write or an atomic");
    check_class(variant, *opts.probe, given);
  }
  const std::vector<std::uint64_t> weights = reduced_weights(opts.mix);
  if (const auto sum = std::accumulate(weights.begin(), weights.end(), std::uint64_t{0});
      sum > max_weight_sum) {
    throw_usage(fmt::format("the weights of `mix` add up to {} in their lowest terms", sum),
                fmt::format("round them so that they add up to at most {}", max_weight_sum));
  }
  // Such a message has no room for its number, by which its receiver would know its size.
  const bool keeps_order = variant.transport().like_rc() && opts.log_dci_streams.value_or(0) == 0;
  reject_if_both(opts.data_validation && !keeps_order && send_sizes.size() > 1 &&
                     std::ranges::min(send_sizes) == 1,
                 "`data_validation`", "sends of 1 byte among others that may be lost or overtaken");
}

inline void check_load(const options& opts) {
  reject_if_both(opts.load_per_s && opts.load_sweep, "`load_per_s`", "`load_sweep`");
  reject_if_missing(opts.arrivals && !has_open_loop(opts), "`arrivals`", "`load_per_s` or `slo`");
  if (const auto& slo = opts.slo) {
    const double tenths = slo->percentile * 10;
    if (!(tenths >= 1 && tenths < 999.5) || std::abs(tenths - std::round(tenths)) > 1e-6)
      throw_usage(fmt::format("`slo` has the percentile {:g}", slo->percentile),
                  "use 0.1 to 99.9, with at most one decimal");
    if (!(slo->limit_us >= 0.001 && slo->limit_us <= 1e9))
      throw_usage(fmt::format("`slo` has a limit of {:g} us", slo->limit_us), "use 1 ns to 1000 s");
  }
  if (!has_open_loop(opts)) return;
  const std::string_view load = opts.slo ? "`slo`" : "`load_per_s`";
  reject_if_both(opts.signal_interval > 1U || opts.post_list > 1U,
                 fmt::format("{}, which posts and times each request on its own,", load),
                 "`signal_interval` or `post_list` above 1");
  reject_if_both(opts.events, load, "`events`");
}

inline void check_probe(const options& opts) {
  for (const option_field field :
       {option_field(&options::probe_per_s), option_field(&options::probe_shares_qp),
        option_field(&options::probe_service_level), option_field(&options::probe_dscp)}) {
    const option_descriptor& option = descriptor_of(field);
    reject_if_missing(option.is_set(opts) && !opts.probe, option.quoted_name(), "`probe`");
  }
  if (!opts.probe) return;
  reject_if_both(opts.probe_shares_qp && (opts.probe_service_level || opts.probe_dscp),
                 "`probe_shares_qp`", "`probe_service_level` or `probe_dscp`");
  reject_if_both(opts.events, "`probe`", "`events`");
}

inline void check_requests(variant_id variant, const options& opts) {
  if (opts.access > access_pattern::zipf || opts.arrivals > arrival_process::fixed)
    throw_usage("`access` or `arrivals` has a value that this verbench does not know");
  const std::string why = why_rings(variant, opts);
  reject_if_missing(opts.seed && why.empty(), "`seed`", "`working_set_bytes` or `access`");
  if (why.empty()) return;
  reject_if_both(variant.is_raw(), why, "raw Ethernet");
  reject_if_both(posting_of(opts) == posting_api::direct, why, "`posting` direct");
  for (const option_field field :
       {option_field(&options::pattern), option_field(&options::region_per_queue_pair),
        option_field(&options::nic_timestamps), option_field(&options::multicast)}) {
    const option_descriptor& option = descriptor_of(field);
    reject_if_both(option.is_set(opts), why, option.quoted_name());
  }
  if (opts.size) check_bytes_for_sges(opts, *opts.size, fmt::format("`size` {}", *opts.size));
  for (const std::uint32_t size : opts.sizes)
    check_bytes_for_sges(opts, size, fmt::format("`sizes` {}", size));
  check_load(opts);
  check_probe(opts);
}

}  // namespace verbench::detail

namespace verbench {

/// The verbs of a mix and of its probe, as `variant_id::mixed` holds them.
inline std::uint8_t verbs_in(const options& opts) {
  std::uint8_t verbs = 0;
  for (const request_class& each : detail::classes_with_probe(opts)) verbs |= bit_of(each.verb);
  return verbs;
}

/// Throws `error` for a mix without classes. Only a server may have none, as its client sends them.
inline void require_classes(variant_id variant, const options& opts) {
  if (variant.is_mix() && opts.mix.empty())
    throw_usage("a mix needs at least one class of requests", "give `mix`, such as read:64:90");
}

}  // namespace verbench
