#pragma once
// Parses and checks a setup. `verbench soft` and the device both do so.

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <string>
#include <string_view>

#include "softnic/model/fault_kinds.hpp"
#include "softnic/model/setup.hpp"

namespace softnic {

/// The entry of `table` with this name.
const auto& named(const auto& table, std::string_view name, std::string_view what) {
  std::string known;
  for (const auto& entry : table) {
    if (entry.name == name) return entry;
    known.append(known.empty() ? "" : ", ").append(entry.name);
  }
  throw std::invalid_argument("there is no " + std::string(what) + " '" + std::string(name) +
                              "'; use one of: " + known);
}

inline std::uint64_t parse_number(std::string_view name, std::string_view text, std::uint64_t max,
                                  std::uint64_t min = 0) {
  std::uint64_t value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem != std::errc{} || end != text.data() + text.size() || value < min || value > max) {
    throw std::invalid_argument(std::string(name) + " takes a whole number from " +
                                std::to_string(min) + " to " + std::to_string(max) + ", not '" +
                                std::string(text) + "'");
  }
  return value;
}

inline cluster_shape parse_cluster(std::string_view text) {
  const std::size_t comma = text.find(',');
  if (comma == std::string_view::npos)
    throw std::invalid_argument("use RANKS_PER_HOST,HOSTS_PER_LEAF, such as 2,4");
  const auto count = [](std::string_view name, std::string_view digits) {
    return static_cast<std::uint32_t>(parse_number(name, digits, max_hosts, 1));
  };
  return {count("RANKS_PER_HOST", text.substr(0, comma)),
          count("HOSTS_PER_LEAF", text.substr(comma + 1))};
}

/// Applies one word. Throws std::invalid_argument.
inline void apply(setup& to, std::string_view word) {
  const std::string_view name = word.substr(0, word.find('='));
  const std::string_view value = word.substr(std::min(name.size() + 1, word.size()));
  if (name == "profile") {
    to.nic = &named(profiles, value, "profile");
  } else if (name == "sysfs") {
    const std::size_t equals = value.find('=');
    if (equals == std::string_view::npos || value.find(' ') != std::string_view::npos)
      throw std::invalid_argument("use FILE=TEXT, with no spaces");
    to.sysfs[std::string(value.substr(0, equals))] = value.substr(equals + 1);
  } else if (name == "gpus") {
    to.gpus = static_cast<std::uint32_t>(parse_number(name, value, max_gpus));
  } else if (name == "cluster") {
    to.cluster = parse_cluster(value);
  } else if (name == "seed") {
    to.seed = parse_number(name, value, std::numeric_limits<std::uint64_t>::max());
  } else {
    const fault_kind& fault = named(fault_kinds, name, "fault");
    const std::uint64_t number = parse_number(name, value, fault.max, fault.min);
    setup::number& field = to.*fault.field;
    field = fault.names_a_nic() ? field.value_or(0) | (std::uint64_t{1} << number) : number;
  }
}

inline void check_needs(const setup& config, const fault_kind& fault) {
  const setup::number& value = config.*fault.field;
  if (!value || fault.need == needs::nothing) return;
  const auto refuse = [&](const std::string& why) {
    throw std::invalid_argument(std::string(fault.name) + ' ' + why);
  };
  if (!config.nic->has_rails) refuse("needs the profile rails8, rails8-ib or rails8-mixed");
  if (fault.need == needs::roce && config.nic->adapters.front().kind != network::roce)
    refuse("needs RoCE: use the profile rails8 or rails8-mixed");
  if (fault.need == needs::cluster && !config.cluster) refuse("needs --cluster");
  if (fault.names_a_nic() && (*value >> config.nic_count()) != 0)
    refuse("takes a NIC from 0 to " + std::to_string(config.nic_count() - 1));
}

/// Refuses a fault that would have no effect.
inline void check_combination(const setup& config) {
  const auto refuse_if = [](bool is_wrong, const char* why) {
    if (is_wrong) throw std::invalid_argument(why);
  };
  refuse_if(!config.delay_us && (config.delay_from || config.delay_to || config.delay_at),
            "delay-from, delay-to and delay-at need delay");
  refuse_if(config.gpu_delay_at && !config.gpu_delay_us, "gpu-delay-at needs gpu-delay");
  refuse_if(config.cluster && !config.nic->has_rails,
            "--cluster needs the profile rails8, rails8-ib or rails8-mixed");
  for (const fault_kind& fault : fault_kinds) check_needs(config, fault);
  refuse_if(config.nic_count() > config.nic->adapters.size(), "nics is more than the profile has");
  refuse_if(
      !config.nic_flap && (config.flap_every_ms || config.flap_for_ms || config.flap_after_ms),
      "flap-every, flap-for and flap-after need nic-flap");
  refuse_if(config.flap_every_ms && config.flap_after_ms,
            "give flap-every or flap-after, not both");
  refuse_if(!config.flap_after_ms && config.flap_for_ms.value_or(default_flap_for_ms) >=
                                         config.flap_every_ms.value_or(default_flap_every_ms),
            "flap-for must be less than flap-every; they are 300 and 2000 by default");
  const std::uint64_t miscabled = config.nic_miscabled.value_or(0);
  refuse_if((miscabled << 1 >> config.nic_count()) != 0 || (miscabled & (miscabled << 1)) != 0,
            "nic-miscabled needs a next NIC, whose cable is not swapped already");
  refuse_if(config.weak_rail && !config.weak_leaf, "weak-rail needs weak-leaf");
  refuse_if(config.weak_rail >= config.nic->adapters.size(), "the profile has no such weak-rail");
}

inline setup parse_setup(std::string_view text) {
  setup parsed;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    if (!word.empty()) apply(parsed, word);
    text.remove_prefix(std::min(word.size() + 1, text.size()));
  }
  check_combination(parsed);
  return parsed;
}

}  // namespace softnic
