#include "results/json/envelope.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <verbench/error.hpp>

#include "results/json/fabric.hpp"
#include "results/json/mpi.hpp"
#include "results/json/suite.hpp"

namespace verbench::tools::results {
namespace {

constexpr std::uint64_t newest_schema = 1;
constexpr const char* use_a_result = "use a benchmark's or a suite's --json";

/// A suite's runs know more about a host than the suite does, such as its address.
void add_missing_facts(facts& known, const json_node& described) {
  const facts more = described.members_as_text();
  const std::string_view device = value_of(known, "device");
  if (!device.empty() && device != value_of(more, "device")) return;
  for (const auto& [key, value] : more) {
    if (value_of(known, key).empty()) known.emplace_back(key, value);
  }
}

void read_mpi(const json_node& document, saved_result& into) {
  into.tests = read_mpi_tests(document);
}

std::string dump_compact(const json_tree& value) {
  return value.dump(-1, ' ', true, json_tree::error_handler_t::replace);
}

}  // namespace

saved_result read_json_result(const json_node& document) {
  using reader = void (*)(const json_node&, saved_result&);
  check_schema(document);
  reader read = read_benchmark;
  if (document["kind"].text_or_empty() == "comparison")
    throw_usage("it is from verbench compare, and holds no results", use_a_result);
  if (document["kind"].text_or_empty() == "tune")
    throw_usage("it is from verbench tune, and holds no results",
                "run its chosen command with --json");
  if (document["kind"]) {
    read = parse_choice<reader>(document["kind"], {{"benchmark", read_benchmark},
                                                   {"suite", read_suite},
                                                   {"fabric", read_fabric},
                                                   {"mpi", read_mpi}});
  } else if (document["ports"]) {
    throw_usage("it is from verbench info, and holds no results", use_a_result);
  }
  saved_result found;
  found.started = document["started"].text_or_empty();
  read_hosts(document, found);
  read(document, found);
  if (status_in(document) == run_status::unfinished) found.finished = false;
  return found;
}

void check_schema(const json_node& document) {
  if (!document["schema"]) throw_usage("it is JSON, but not a result", use_a_result);
  const std::uint64_t schema = document["schema"].integer();
  if (schema > newest_schema) {
    throw_usage(
        fmt::format("its schema is {}, and this release reads up to {}", schema, newest_schema),
        "use a newer verbench");
  }
  if (schema == 0) document["schema"].throw_expected("a schema");
}

run_status status_in(const json_node& document) {
  return parse_choice<run_status>(document["status"], {{"ok", run_status::ok},
                                                       {"failed", run_status::failed},
                                                       {"missed_limit", run_status::missed_limit},
                                                       {"unsupported", run_status::unsupported},
                                                       {"running", run_status::unfinished},
                                                       {"interrupted", run_status::unfinished}});
}

void read_hosts(const json_node& document, saved_result& into) {
  add_missing_facts(into.local, document["local"]);
  add_missing_facts(into.peer, document["peer"]);
  if (into.peer.empty() && document["peer_perftest"])
    into.peer.emplace_back("perftest", document["peer_perftest"].text());
}

saved_memory read_memory(const json_node& end) {
  if (!end) return {};
  const json_node memory = end["memory"];
  saved_memory found{memory ? memory["kind"].text() : "host"};
  if (!found.on_gpu()) return found;
  if (const json_node allocation = memory["allocation"])
    found.kind = kind_with_allocation(found.kind, allocation.text());
  // These facts are shown beside the NIC's, which has a driver and an address too.
  for (auto& [key, value] : memory.members_as_text()) {
    if (key == "kind" || key == "loopback_read_us") continue;
    const bool is_ambiguous = key == "driver" || key == "pci_address";
    found.about.emplace_back(is_ambiguous ? "gpu_" + key : key, std::move(value));
  }
  if (const json_node distance = memory["path"]["distance"])
    found.about.emplace_back("gpu_distance", distance.text());
  return found;
}

std::string dump_with_rows(const json_tree& head, std::size_t row_count,
                           const std::function<json_tree(std::size_t)>& row_at) {
  std::string text = "{\n";
  for (const auto& [key, value] : head.get_ref<const json_tree::object_t&>())
    text += fmt::format("  \"{}\": {},\n", key, dump_compact(value));
  text += "  \"rows\": [";
  for (std::size_t i = 0; i < row_count; ++i)
    text.append(i == 0 ? "\n" : ",\n").append(dump_compact(row_at(i)));
  text += "]\n}\n";
  return text;
}

}  // namespace verbench::tools::results
