#include "suite/placeholders.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <verbench/verbs/port.hpp>

#include "rails/pairing.hpp"
#include "suite/text.hpp"

namespace verbench::tools::suite {

std::set<std::string> names_used_in(const toml::node& value) {
  std::set<std::string> names;
  for (std::vector<const toml::node*> left{&value}; !left.empty();) {
    const toml::node& node = *left.back();
    left.pop_back();
    if (const toml::array* list = node.as_array()) {
      for (const toml::node& item : *list) left.push_back(&item);
    } else if (const toml::table* table = node.as_table()) {
      for (const auto& [key, member] : *table) left.push_back(&member);
    } else if (const auto* text = node.as_string()) {
      fill_in(text->get(), [&](const std::string& name) { return *names.insert(name).first; });
    }
  }
  return names;
}

placeholders variables_from(const field& given, const placeholders& settings) {
  const row_placeholders built_in({}, nullptr, role::client, {});
  placeholders found;
  for (const field& variable : given.members()) {
    const std::string& name = variable.key;
    if (!fill_in('{' + name + '}', [](const std::string&) { return ""; }).empty())
      variable.reject("cannot be a placeholder", "use lower-case letters, digits, _ and -");
    if (built_in.values().contains(name) || name == "name")
      variable.reject("is a built-in placeholder", "choose another name");
    const std::string usual = variable.word();
    found[name] = settings.contains(name) ? settings.at(name) : usual;
  }
  return found;
}

row_placeholders::row_placeholders(const plan_context& context, const port_facts* client, role on,
                                   placeholders variables)
    : values_(std::move(variables)) {
  values_.insert({{"host", context.host},
                  {"hosts", context.hosts},
                  {"json", std::string(json_placeholder)},
                  {"on", on == role::client ? "client" : "server"}});
  const port_facts* const server = context.server ? &*context.server : nullptr;
  add_port("client_", client, role::client);
  add_port("server_", server, role::server);
  add_port("", on == role::client ? client : server, on);
  if (client != nullptr || context.device.empty() || names_many_devices(context.device)) return;
  values_["client_device"] = context.device;
  if (on == role::client) values_["device"] = context.device;
}

void row_placeholders::add_port(const std::string& prefix, const port_facts* port, role end) {
  for (const port_placeholder& each : port_placeholders()) {
    const std::string name = prefix + std::string(each.name);
    const std::string value = port != nullptr ? each.value(*port) : '{' + name + '}';
    values_[name] = value;
    if (end == role::server) of_server_.insert(name);
    if (port == nullptr || !value.empty()) continue;
    const host& owner = port->identity;
    lacking_[name] =
        fmt::format("{} of {} has no {}", detail::label(owner.device, owner.device_port),
                    owner.name, each.meaning);
  }
}

void row_placeholders::note_uses(const field& given, const combination& chosen,
                                 planned_row& row) const {
  if (!given) return;
  std::set<std::string> names = names_used_in(*given.value);
  for (const choice& each : chosen) names.erase(each.picked.key);
  for (const std::string& name : names) {
    row.names_server_port = row.names_server_port || of_server_.contains(name);
    if (row.lack.empty() && lacking_.contains(name)) row.lack = to_printable(lacking_.at(name));
  }
}

}  // namespace verbench::tools::suite
