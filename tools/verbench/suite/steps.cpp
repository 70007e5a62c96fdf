#include "suite/steps.hpp"

#include <utility>

#include <fmt/format.h>

#include "suite/placeholders.hpp"
#include "suite/text.hpp"

namespace verbench::tools::suite {
namespace {

/// With `common` before it, a script then fits Linux's limit of 128 KiB on one argument.
constexpr std::size_t max_script_bytes = 65000;
constexpr std::size_t max_steps = 16;

std::string script_text(const field& script) {
  std::string text = script.text();
  std::erase(text, '\r');
  if (text.size() > max_script_bytes)
    script.reject(fmt::format("is longer than {} bytes", max_script_bytes), "split it");
  return text + '\n';
}

}  // namespace

std::vector<field> at_most_max_steps(const field& given) {
  std::vector<field> items = given.items();
  if (items.size() > max_steps) given.reject(fmt::format("has over {} commands", max_steps));
  return items;
}

script_table scripts_from(const field& given) {
  if (!given) return {};
  const field common(given.table(), common_script);
  const std::string start = common ? script_text(common) : "";
  script_table found;
  for (const field& script : given.members()) {
    if (script.key != common_script)
      found[script.key] = std::make_shared<const std::string>(start + script_text(script));
  }
  return found;
}

role role_from(const field& given) {
  check_word(given.value->source(), "host", given.text(), {"client", "server"});
  return given.text() == "client" ? role::client : role::server;
}

std::chrono::seconds timeout_from(const field& given, std::chrono::seconds otherwise) {
  return given ? std::chrono::seconds(given.whole(1, max_timeout.count())) : otherwise;
}

step step_reader::command(const field& given) const {
  if (!given.value->is_array())
    given.reject("must be a list of words, since no shell reads it",
                 R"(write it as ["ping", "{host}"])");
  step made{on, words_from(given, values), timeout};
  made.has_json_path = names_used_in(*given.value).contains("json");
  if (const auto script = scripts.find(made.words.front()); script != scripts.end())
    made.script = script->second;
  return made;
}

step step_reader::from_table(const toml::table& table, std::vector<std::string> keys) const {
  keys.insert(keys.end(), {"command", "on", "timeout"});
  check_keys(table, keys);
  const field words(table, "command");
  if (!words) throw_at(table.source(), "this table needs a 'command'");
  step made = command(words);
  if (const field host(table, "on"); host) made.on = role_from(host);
  made.timeout = timeout_from({table, "timeout"}, timeout);
  return made;
}

std::vector<step> step_reader::steps(const field& given, std::vector<std::string> keys) const {
  if (!given) return {};
  if (given.items().front().value->is_array())
    given.reject("must list several commands as tables", "write [{ command = [...] }, ...]");
  if (!given.items().front().value->is_table()) return {command(given)};
  std::vector<step> found;
  for (const field& item : at_most_max_steps(given))
    found.push_back(from_table(item.table(), keys));
  return found;
}

std::vector<step> step_reader::steps(const field& given) const { return steps(given, {}); }

std::vector<helper> step_reader::helpers(const field& given) const {
  std::vector<helper> found;
  for (const field& item : at_most_max_steps(given)) {
    if (!item.value->is_table())
      item.reject("must be a table", R"(write { command = [...], ready_text = "listening" })");
    helper& made =
        found.emplace_back(from_table(item.table(), {"ready_text", "ready_command", "ends"}));
    made.ends = field(item.table(), "ends").is_true();
    const field text(item.table(), "ready_text");
    const field probe(item.table(), "ready_command");
    if (text) made.ready_text = filled_in(text, values);
    if (probe) {
      const step_reader beside{values, scripts, made.process.on, made.process.timeout};
      made.ready_command = beside.command(probe);
    }
    if (made.ready_text.empty() && !probe) {
      item.reject("needs a 'ready_text' or a 'ready_command'",
                  "without one, the test could start before the helper is ready");
    }
  }
  return found;
}

planned_row step_reader::teardown(const field& given, const std::string& owner) const {
  planned_row row{.name = owner + ": teardown", .kind = row_kind::teardown};
  row.steps = steps(given, {"name"});
  row.on = row.steps.front().on;
  for (bool is_named = false; const field& item : given.items()) {
    if (!item.value->is_table()) break;
    const field name(item.table(), "name");
    if (!name) continue;
    if (std::exchange(is_named, true)) name.reject("stands twice", "a teardown is one row");
    row.name = one_line(filled_in(name, values));
  }
  if (row.name.empty()) given.reject("has an empty name");
  return row;
}

}  // namespace verbench::tools::suite
