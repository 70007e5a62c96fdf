// A suite's result as JSON. docs/results.md describes every key; add keys, and never change one.

#include "results/model/suite.hpp"

#include <string>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <verbench/version.hpp>

#include "bench/json_file.hpp"

namespace verbench::tools::results {
namespace {

using json = nlohmann::ordered_json;

std::string dumped(const json& value, int indent = -1) {
  return value.dump(indent, ' ', true, json::error_handler_t::replace);
}

/// `object`, with one more key for a list whose items are JSON already. The file is written after
/// every row, and this spares it from parsing the earlier ones again.
std::string with_list(std::string object, std::string_view key,
                      const std::vector<std::string>& items, std::string_view indent) {
  object.erase(object.find_last_not_of('\n', object.size() - 2) + 1);
  return fmt::format("{0},{1}\"{2}\": [{1}{3}]}}", object, indent, key,
                     fmt::join(items, fmt::format(",{}", indent)));
}

std::string row_as_json(const row_result& row) {
  const auto text_or_null = [](const std::string& text) {
    return text.empty() ? json() : json(text);
  };
  const json head{{"name", row.name},
                  {"result", row.verdict()},
                  {"status", row.status},
                  {"reason", text_or_null(row.reason)},
                  {"known_issue", text_or_null(row.known_issue)},
                  {"command", row.command},
                  {"duration_s", row.duration.count()},
                  {"output", row.output}};
  return with_list(dumped(head), "runs", row.runs, "");
}

std::string_view status_of(const suite_result& suite) {
  if (suite.progress == suite_result::state::running) return "running";
  if (suite.progress == suite_result::state::interrupted) return "interrupted";
  return status_after(suite.problem ? &*suite.problem : nullptr);
}

bool take_port_from(const json& used, host& end) {
  if (!used.is_object() || (used.at("device") == end.device && used.at("port") == end.device_port))
    return false;
  const auto or_else = [&]<class T>(const char* key, const T& unknown) {
    return used.at(key).is_null() ? unknown : used.at(key).get<T>();
  };
  end.device = used.at("device");
  end.device_port = used.at("port");
  end.firmware = used.at("firmware");
  end.vendor_id = used.at("vendor_id");
  end.part_id = used.at("part_id");
  end.software = used.at("software");
  end.iwarp = used.at("network") == "iWARP";
  end.ethernet = used.at("network") != "InfiniBand";
  end.driver = or_else("driver", std::string());
  end.line_rate_gbps = or_else("line_rate_gbps", 0.0);
  end.pcie_gbps = or_else("pcie_gbps", 0.0);
  end.numa_node.reset();
  if (const json& node = used.at("numa_node"); !node.is_null())
    end.numa_node = node.get<std::uint32_t>();
  return true;
}

}  // namespace

bool update_ports(const std::string& run, suite_result& suite) {
  const json parsed = json::parse(run);
  const bool local_differs = take_port_from(parsed.at("local"), suite.local);
  const bool peer_differs = suite.peer && take_port_from(parsed.at("peer"), *suite.peer);
  return local_differs || peer_differs;
}

std::string as_json(const suite_result& suite) {
  const json head{{"schema", 1},
                  {"kind", "suite"},
                  {"verbench", version},
                  {"suite", suite.suite},
                  {"started", start_of_process()},
                  {"status", status_of(suite)},
                  {"error", error_as_json(suite.problem ? &*suite.problem : nullptr)},
                  {"planned_rows", suite.planned_rows},
                  {"rounds", suite.rounds},
                  {"local", host_as_json(suite.local)},
                  {"peer", host_as_json(suite.peer.value_or(host{}))}};
  std::vector<std::string> rows;
  rows.reserve(suite.rows.size());
  for (const row_result& row : suite.rows) rows.push_back(row_as_json(row));
  return with_list(dumped(head, 2), "rows", rows, "\n  ") + '\n';
}

std::string compacted(std::string_view text) {
  const json parsed = json::parse(text, nullptr, false);
  return parsed.is_discarded() ? "" : dumped(parsed);
}

facts facts_of(const host& end) {
  facts found;
  const json described = host_as_json(end);
  for (const auto& [key, value] : described.items()) {
    if (value.is_string()) found.emplace_back(key, value.get<std::string>());
  }
  return found;
}

}  // namespace verbench::tools::results
