// Reads suite files, and expands each [[test]] into rows.

#include <algorithm>
#include <filesystem>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "common/nearest.hpp"
#include "common/whole_file.hpp"
#include "rails/pairing.hpp"
#include "suite/matrix.hpp"
#include "suite/placeholders.hpp"
#include "suite/steps.hpp"
#include "suite/text.hpp"

namespace verbench::tools::suite {
namespace {

constexpr std::chrono::seconds default_timeout{180};

/// The program, if the entry has one, then its options or its matrix, and then its hosts.
std::vector<field> axes_of(const toml::table& entry) {
  check_keys(entry, {"name", "program", "options", "limits", "command", "matrix", "timeout",
                     "skip_if", "compare", "each_device", "required", "on", "needs", "changes",
                     "setup", "helper", "teardown", "several_nics"});
  const field program(entry, "program");
  if (static_cast<bool>(program) == entry.contains("command"))
    throw_at(entry.source(), "a test needs either 'program' or 'command'");
  if (const field teardown(entry, "teardown"); teardown && entry.contains("compare"))
    teardown.reject("cannot go with 'compare'", "move it to a test that this one needs");
  if (!program) {
    for (const field& misplaced :
         {field(entry, "options"), field(entry, "limits"), field(entry, "compare")}) {
      if (misplaced)
        misplaced.reject("goes with 'program'", "a command has 'matrix', and its exit code");
    }
  } else if (const field matrix(entry, "matrix"); matrix) {
    matrix.reject("goes with 'command'", "give a program lists in 'options'");
  }
  std::vector<field> axes = field(entry, program ? "options" : "matrix").members();
  if (program) axes.insert(axes.begin(), program);
  if (const field on(entry, "on"); on) axes.push_back(on);
  return axes;
}

/// Adds the rows of one file to a plan, in the file's order.
class file_reader {
 public:
  file_reader(const suite_file& file, std::size_t position, const plan_context& context, plan& into)
      : top_(parse_toml(file.text, file.name, "a suite file")),
        suite_(to_printable(std::filesystem::path(file.name).stem().string())),
        position_(position),
        context_(context),
        plan_(into),
        first_row_(into.rows.size()) {
    check_keys(top_, {"description", "timeout", "bug_report", "exclude", "test", "known_issue",
                      "variables", "scripts", "changes", "setup", "teardown"});
    timeout_ = timeout_from({top_, "timeout"}, default_timeout);
    scripts_ = scripts_from({top_, "scripts"});
    variables_ = variables_from({top_, "variables"}, context.settings);
  }

  void read() {
    read_header();
    exclusions left_out({top_, "exclude"});
    read_setup();
    for (const field& entry : field(top_, "test").items()) {
      for (const port_facts* client : client_ports_of(entry.table()))
        expand(entry.table(), client, left_out);
    }
    left_out.check_all_used();
    read_teardown();
    for (const field& entry : field(top_, "known_issue").items()) {
      known_issue& issue = plan_.known_issues.emplace_back(known_issue_from(entry));
      if (!rows_by_name_.empty()) issue.file = position_;
    }
  }

 private:
  void read_header() {
    plan_.name += (plan_.name.empty() ? "" : "+") + suite_;
    if (const field description(top_, "description"); description)
      plan_.description = one_line(description.text());
    if (const field report(top_, "bug_report"); report) plan_.bug_report = report.text();
    for (const field& script : field(top_, "scripts").members())
      plan_.scripts.push_back({suite_, one_line(script.key), script.text()});
    for (const auto& [name, value] : variables_) plan_.variables.insert(name);
  }

  [[nodiscard]] const port_facts* usual_client_port() const {
    return context_.client ? &*context_.client : nullptr;
  }

  /// The client's ports that an entry has rows for. Null stands for one that is not known yet.
  [[nodiscard]] std::vector<const port_facts*> client_ports_of(const toml::table& entry) const {
    return field(entry, "each_device").is_true() ? port_of_each_device()
                                                 : std::vector{usual_client_port()};
  }

  [[nodiscard]] std::vector<const port_facts*> port_of_each_device() const {
    if (!context_.client) return {nullptr};
    std::vector<const port_facts*> ports;
    ports.reserve(context_.each_device.size());
    for (const port_facts& each : context_.each_device) ports.push_back(&each);
    return ports;
  }

  /// The set-up at the top of the file is a row that all the others need.
  void read_setup() {
    const field given(top_, "setup");
    if (!given) return;
    const row_placeholders known(context_, usual_client_port(), role::client, variables_);
    planned_row row{.name = suite_ + ": set-up", .kind = row_kind::setup};
    row.steps = step_reader{known.values(), scripts_, role::client, timeout_}.steps(given);
    row.on = row.steps.front().on;
    row.changes = field(top_, "changes").is_true();
    known.note_uses(given, {}, row);
    setup_row_ = add(std::move(row), given.value->source());
  }

  void read_teardown() {
    const field given(top_, "teardown");
    if (!given) return;
    const row_placeholders known(context_, usual_client_port(), role::client, variables_);
    planned_row row =
        step_reader{known.values(), scripts_, role::client, timeout_}.teardown(given, suite_);
    row.changes = field(top_, "changes").is_true();
    for (std::size_t i = first_row_; i < plan_.rows.size(); ++i) {
      if (plan_.rows[i].kind == row_kind::teardown) continue;
      row.owners.push_back(i);
      known.note_uses(given, {}, plan_.rows[i]);
    }
    if (row.owners.empty()) given.reject("follows no test", "add a [[test]]");
    add(std::move(row), given.value->source());
  }

  /// Adds a row for each combination of the entry's lists.
  void expand(const toml::table& entry, const port_facts* client, exclusions& left_out) {
    const std::vector<field> axes = axes_of(entry);
    for (const field& axis : field(entry, "matrix").members()) {
      if (variables_.contains(axis.key) || (axis.key == "on" && entry.contains("on")))
        axis.reject("would hide another placeholder of that name", "choose another name");
    }
    const bool is_wanted =
        !field(entry, "several_nics").is_true() || names_many_devices(context_.device);
    const std::size_t earlier_rows = plan_.rows.size();
    for (const combination& chosen : combine(entry, axes, max_rows - earlier_rows)) {
      if (left_out.exclude(chosen) || !is_wanted) continue;
      if (!takes_nics_in_turn(entry, chosen)) {
        add_rows(entry, chosen, client, false);
        continue;
      }
      for (const port_facts* each : port_of_each_device()) add_rows(entry, chosen, each, true);
    }
  }

  /// If -d names several NICs, a program that cannot run on all at once gets a row for each.
  [[nodiscard]] bool takes_nics_in_turn(const toml::table& entry, const combination& chosen) const {
    if (!names_many_devices(context_.device) || !entry.contains("program") ||
        entry.contains("on") || field(entry, "each_device").is_true())
      return false;
    const row_placeholders known(context_, usual_client_port(), role::client, variables_);
    const planned_row row = program_row(entry, chosen, placeholders_of(chosen, known.values()));
    return !row.runs_nics_at_once && !row.has_own_device;
  }

  /// Adds one row, and its teardown.
  void add_rows(const toml::table& entry, const combination& chosen, const port_facts* client,
                bool in_turn) {
    const role on = entry.contains("on") ? role_from(chosen.back().picked) : role::client;
    const row_placeholders known(context_, client, on, variables_);
    const placeholders values = placeholders_of(chosen, known.values());
    const step_reader reader{values, scripts_, on, timeout_from({entry, "timeout"}, timeout_)};
    planned_row row = row_of(entry, chosen, reader);
    if (field(entry, "each_device").is_true()) row.device = values.at("device");
    const std::string own_name = row.name;
    if (in_turn) {
      row.device = client != nullptr ? nic_name(client->identity) : values.at("device");
      row.name += " on " + row.device;
      if (row.compared) row.compared->group += " on " + row.device;
    }
    for (const char* key : {"command", "setup", "helper", "teardown", "skip_if", "name"})
      known.note_uses({entry, key}, chosen, row);
    const std::string name = row.name;
    const std::size_t index = add(std::move(row), entry.source());
    if (in_turn) plan_.rows[index].own_name = own_name;
    if (const field teardown(entry, "teardown"); teardown) {
      planned_row last = reader.teardown(teardown, name);
      last.owners = {index};
      last.changes = plan_.rows[index].changes;
      add(std::move(last), teardown.value->source());
    }
  }

  [[nodiscard]] planned_row row_of(const toml::table& entry, const combination& chosen,
                                   const step_reader& reader) const {
    const field on(entry, "on");
    planned_row row;
    if (const field command(entry, "command"); command) {
      const step own = reader.command(command);
      row.words = own.words;
      row.script = own.script;
      row.has_json_path = own.has_json_path;
      row.name = row.words.front() + name_suffix(chosen);
    } else {
      row = program_row(entry, {chosen.begin(), chosen.end() - (on ? 1 : 0)}, reader.values);
      if (on && row.is_benchmark()) on.reject("is not for a benchmark, which runs on both hosts");
      if (on) row.name += name_suffix(std::span(chosen).last(1));
      // With `on`, the check is of the port that the placeholders describe, and not of all ports.
      if (on) {
        row.words.push_back("--ib-dev=" + reader.values.at("device"));
        row.words.push_back("--ib-port=" + reader.values.at("device_port"));
        row.names_server_port = reader.on == role::server;
      }
    }
    if (reader.on == role::server && field(entry, "each_device").is_true())
      on.reject("cannot be \"server\" with 'each_device', which lists the client's devices");
    row.name = name_from(entry, row.name, reader.values);
    if (row.name.empty()) throw_at(entry.source(), "a test's name is empty");
    row.on = reader.on;
    row.timeout = reader.timeout;
    row.required = field(entry, "required").is_true();
    row.changes = field(entry.contains("changes") ? entry : top_, "changes").is_true();
    row.needs = needs_from({entry, "needs"}, reader.values);
    row.skip_if = conditions_from({entry, "skip_if"}, reader);
    row.steps = reader.steps({entry, "setup"});
    row.helpers = reader.helpers({entry, "helper"});
    return row;
  }

  /// Each item is the name of an earlier test of this file, or a pattern for several.
  [[nodiscard]] std::vector<std::size_t> needs_from(const field& given,
                                                    const placeholders& values) const {
    std::vector<std::size_t> needed;
    if (setup_row_) needed.push_back(*setup_row_);
    for (const field& item : given.items()) {
      const std::string pattern = one_line(filled_in(item, values));
      const bool is_name = rows_by_name_.contains(pattern);
      const std::size_t before = needed.size();
      std::vector<std::string> names;
      for (const auto& [name, index] : rows_by_name_) {
        if (plan_.rows[index].kind == row_kind::teardown) continue;
        names.push_back(name);
        // A test that takes the NICs in turn is still known by the name that the file gives it.
        const auto is_meant = [&](const std::string& text) {
          return is_name ? text == pattern : matches(pattern, text);
        };
        if (is_meant(name) || is_meant(plan_.rows[index].own_name)) needed.push_back(index);
      }
      if (needed.size() != before) continue;
      item.reject(fmt::format("has '{}', which matches no earlier test", pattern),
                  names.empty() ? "" : fmt::format("the nearest is '{}'", nearest(pattern, names)));
    }
    std::ranges::sort(needed);
    return needed;
  }

  /// A name that an earlier suite has taken gets this suite's name before it.
  std::size_t add(planned_row row, const toml::source_region& place) {
    const std::size_t index = plan_.rows.size();
    check_row_count(place, index + 1, max_rows);
    if (!rows_by_name_.emplace(row.name, index).second) {
      throw_at(place, fmt::format("two rows are named '{}'", row.name),
               row.device.empty() ? R"(tell them apart with a 'name', such as "{program} small")"
                                  : "tell them apart with a 'name' that has {device}");
    }
    row.file = position_;
    row.own_name = row.name;
    while (std::ranges::count(plan_.rows, row.name, &planned_row::name) != 0)
      row.name.insert(0, suite_ + ": ");
    const auto has_same_group = [&](const planned_row& other) {
      return row.compared && other.compared && other.compared->group == row.compared->group;
    };
    while (std::ranges::any_of(std::span(plan_.rows).first(first_row_), has_same_group))
      row.compared->group.insert(0, suite_ + ": ");
    plan_.rows.push_back(std::move(row));
    return index;
  }

  toml::table top_;
  std::string suite_;
  std::size_t position_;
  const plan_context& context_;
  plan& plan_;
  std::size_t first_row_;
  std::chrono::seconds timeout_{};
  script_table scripts_;
  placeholders variables_;
  std::optional<std::size_t> setup_row_;
  std::map<std::string, std::size_t> rows_by_name_;  ///< By the names that this file gives them.
};

}  // namespace

bool is_built_in(std::string_view name) {
  return std::ranges::count(built_in_suites(), name, &built_in_suite::name) != 0;
}

suite_file find_suite(const std::string& name) {
  std::vector<std::string_view> names;
  for (const built_in_suite& each : built_in_suites()) {
    if (each.name == name) return {name, std::string(each.text)};
    names.push_back(each.name);
  }
  try {
    return {name, read_start_of(name, fmt::format("the suite '{}'", name), max_toml_bytes + 1)};
  } catch (const error& problem) {
    throw_usage(problem.cause(), fmt::format("name a file, or one of {}", fmt::join(names, ", ")));
  }
}

plan read_plan(std::span<const suite_file> files, const plan_context& context) {
  plan made;
  if (context.client) made.client = context.client->identity;
  if (context.server) made.server = context.server->identity;
  for (std::size_t position = 0; const suite_file& file : files) {
    const std::size_t before = made.rows.size() + made.known_issues.size();
    file_reader(file, position++, context, made).read();
    // Beside other suites, a file may hold only known issues.
    if (made.rows.size() + made.known_issues.size() == before)
      throw_usage(file.name + ":1: the suite has no tests", "add a [[test]]");
  }
  if (std::ranges::all_of(made.rows, [](const auto& row) { return !is_test(row.kind); }))
    throw_usage(files.front().name + ":1: the suite has no tests", "add a [[test]]");
  for (const auto& [name, value] : context.settings) {
    if (made.variables.contains(name)) continue;
    throw_usage(fmt::format("--set names '{}', which is no variable of the suite", name),
                made.variables.empty() ? "it has no [variables]"
                                       : fmt::format("it has {}", fmt::join(made.variables, ", ")));
  }
  return made;
}

}  // namespace verbench::tools::suite
