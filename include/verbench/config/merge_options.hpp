#pragma once
// Combines a caller's options with the client's, or with a variant's compiled-in knobs.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include <verbench/config/memory_choice.hpp>
#include <verbench/config/option_table.hpp>
#include <verbench/error.hpp>
#include <verbench/variant/knobs.hpp>
#include <verbench/verbs/device_list.hpp>

namespace verbench::detail {

/// The options with a variant's compiled-in knobs written into them.
inline options with_knobs(options opts, knobs fixed) {
  const auto pin = [&](options::number options::* field, std::uint32_t constant) {
    if (constant == run_time) return;
    options::number& value = opts.*field;
    if (value.value_or(constant) != constant) {
      throw_usage(fmt::format("{} {} differs from the {} that is compiled in",
                              descriptor_of(field).quoted_name(), *value, constant));
    }
    value = constant;
  };
  pin(&options::post_list, fixed.post_list);
  pin(&options::signal_interval, fixed.signal_interval);
  pin(&options::tx_depth, fixed.depth);
  pin(&options::inline_size, fixed.inline_size);
  pin(&options::size, fixed.size);
  if (fixed.posting != posting_api::automatic) {
    if (const posting_api asked = posting_of(opts);
        asked != posting_api::automatic && asked != fixed.posting) {
      throw_usage(fmt::format("`posting` {} differs from the {} that is compiled in", name(asked),
                              name(fixed.posting)));
    }
    opts.posting = fixed.posting;
  }
  if (fixed.size != run_time && (opts.all_sizes || !opts.sizes.empty())) {
    throw_usage(fmt::format("{} cannot vary the size of {} that is compiled in",
                            opts.all_sizes ? "`all_sizes`" : "`sizes`", fixed.size));
  }
  return opts;
}

inline void notify_overridden(const options& own, const options& client,
                              const option_descriptor& option) {
  const std::string name = option.quoted_name();
  const auto with_value = [&](const options& opts, const std::string& if_no_number) {
    const options::number value = option.number_in(opts);
    return value ? fmt::format("{} {}", name, *value) : if_no_number;
  };
  const std::string theirs =
      with_value(client, (option.is_set(client) ? "another " : "no ") + name);
  notify(own, fmt::format("the client's choice ({}) replaces {} given here", theirs,
                          with_value(own, name)));
}

inline void take_peer_memory(options& server, std::string_view peer_memory) {
  const memory_choice asked = parse_memory_choice(peer_memory, "`peer_memory`");
  const memory_choice own = memory_of(server);
  if (own == asked) return;
  if (own.kind != memory_kind::host) {
    notify(server, fmt::format("the client's choice (`peer_memory` {}) replaces {} given here",
                               to_text(asked), to_text(own)));
  }
  set_memory(server, asked);
  if (!asked.is_gpu()) return;
  const auto drop = [&]<class Field>(Field options::* field) {
    if (std::exchange(server.*field, Field{}) == Field{}) return;
    notify(server, fmt::format("the client's choice (`peer_memory` {}) replaces {} given here",
                               to_text(asked), descriptor_of(field).quoted_name()));
  };
  drop(&options::huge_pages);
  drop(&options::mapped_file);
  drop(&options::mapped_offset);
  if (server.cuda_memory_type.value_or(0) == 0) drop(&options::on_demand_paging);
}

/// Narrows a server's choice of ports to the client's `peer_device`, which never widens it.
inline void take_peer_device(options& server, const std::string& peer_device) {
  const port_name asked = port_name::from(peer_device);
  const device_list own(server.device);
  const std::optional<std::uint32_t> number =
      asked.number ? asked.number : narrow(server.device_port);
  const auto names_one_port = [&](const port_name& each) {
    return each.device == asked.device && each.number;
  };
  const bool is_allowed = number ? own.allows(asked.device, *number)
                                 : own.allows_a_port_of(asked.device) &&
                                       std::ranges::none_of(own.names, names_one_port);
  if (!is_allowed || names_many_devices(peer_device) ||
      (server.device_port && server.device_port != number)) {
    throw_usage(fmt::format("`peer_device` {} is not among the ports that the server's `device` "
                            "and `device_port` allow",
                            to_printable(peer_device)),
                "name one of those, or start the server without them");
  }
  server.device = asked.device;
  server.device_port = number;
}

/// The options in force on a server, given its own and those in the client's request.
inline options merge_client_options(const options& own, const options& client) {
  options merged = own;
  for (const option_descriptor& option : option_table) {
    const option_owner owner = option.sharing.owner;
    const bool has_own = option.is_set(own);
    if (owner == option_owner::local || (owner == option_owner::either && has_own)) continue;
    option.visit(
        [&](auto& value, const auto& clients) {
          if (has_own && value != clients) notify_overridden(own, client, option);
          value = clients;
        },
        merged, client);
  }
  if (!client.peer_memory.empty()) take_peer_memory(merged, client.peer_memory);
  if (!client.peer_device.empty()) take_peer_device(merged, client.peer_device);
  // These two are one choice.
  if (own.posting || own.use_old_post_send) {
    merged.posting = own.posting;
    merged.use_old_post_send = own.use_old_post_send;
  }
  // These three set one byte.
  if (own.dscp || own.traffic_class || own.type_of_service) {
    merged.dscp = own.dscp;
    merged.traffic_class = own.traffic_class;
    merged.type_of_service = own.type_of_service;
  }
  // These three constrain each other, so a mixture of both sides' values can be illegal.
  const std::uint64_t list = merged.post_list.value_or(1);
  const bool list_fits = list <= merged.tx_depth.value_or(list) &&
                         (list <= 1 || list % merged.signal_interval.value_or(1) == 0);
  if (!list_fits && (own.tx_depth || own.post_list || own.signal_interval)) {
    notify(own,
           "the client's `tx_depth`, `post_list` and `signal_interval` do not suit those given "
           "here, so this side uses only its own values of the three");
    merged.tx_depth = own.tx_depth;
    merged.post_list = own.post_list;
    merged.signal_interval = own.signal_interval;
  }
  return merged;
}

/// The options of the server in a loopback run: the same device, and no callbacks. Only one side
/// can have the mapped file.
inline options loopback_server_options(options opts) {
  opts.on_listening = {};
  opts.on_connected = {};
  opts.on_row = {};
  opts.on_notice = {};
  opts.mapped_file.clear();
  opts.mapped_offset.reset();
  opts.wait_before_teardown_s.reset();
  opts.keep_samples = false;
  if (!opts.peer_device.empty()) {
    opts.device.clear();
    opts.device_port.reset();
  }
  if (!opts.peer_memory.empty()) {  // These describe only the client's memory.
    opts.inline_size.reset();
    opts.cuda_memory_type.reset();
    opts.allocator = nullptr;
  }
  opts.max_memory = opts.max_memory.value_or(std::uint64_t{1} << 60);
  return opts;
}

}  // namespace verbench::detail
