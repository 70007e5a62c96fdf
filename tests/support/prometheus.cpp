#include "support/prometheus.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <set>
#include <stdexcept>

#include "process.hpp"
#include "text.hpp"

namespace support {
namespace {

metrics::sample sample_in(const std::string& line) {
  std::size_t at = line.find_first_of("{ ");
  metrics::sample found{line.substr(0, at), {}};
  while (line.at(at) == '{' || line.at(at) == ',') {
    const std::size_t equals = line.find("=\"", at);
    if (equals == std::string::npos) throw std::runtime_error("a label has no value: " + line);
    std::string& text = found.of[line.substr(at + 1, equals - at - 1)];
    for (at = equals + 2; line.at(at) != '"'; ++at) {
      const bool escaped = line.at(at) == '\\';
      if (escaped) ++at;
      text += escaped && line.at(at) == 'n' ? '\n' : line.at(at);
    }
    ++at;
  }
  found.value = std::stod(line.substr(line.at(at) == '}' ? at + 1 : at));
  return found;
}

}  // namespace

std::string prometheus_program(const std::string& name) {
  const auto variable = [](const char* key) {
    const char* value = std::getenv(key);
    return std::string(value != nullptr ? value : "");
  };
  const std::string cache = variable("XDG_CACHE_HOME");
  return (cache.empty() ? variable("HOME") + "/.cache" : cache) + "/verbench/prometheus/" + name;
}

bool has_prometheus() {
  std::error_code absent;
  return std::filesystem::exists(prometheus_program("promtool"), absent) &&
         std::filesystem::exists(prometheus_program("prometheus-node-exporter"), absent);
}

bool promtool_accepts(const std::string& path) {
  const finished checked =
      run({"sh", "-c", R"(exec "$0" check metrics <"$1")", prometheus_program("promtool"), path});
  std::cerr << checked.out << checked.err;
  return checked.exit_code == 0 && !metrics_in(path).samples.empty();
}

metrics::metrics(const std::string& text) {
  std::set<std::pair<std::string, labels>> seen;
  for (const std::string& line : lines(text)) {
    if (line.starts_with('#')) continue;
    const sample& added = samples.emplace_back(sample_in(line));
    if (!seen.emplace(added.name, added.of).second)
      throw std::runtime_error("a series occurs twice: " + line);
  }
}

std::vector<metrics::sample> metrics::all(const std::string& name, const labels& with) const {
  std::vector<sample> found;
  for (const sample& each : samples) {
    if (each.name == name && std::ranges::includes(each.of, with)) found.push_back(each);
  }
  return found;
}

double metrics::value(const std::string& name, const labels& with) const {
  const std::vector<sample> found = all(name, with);
  if (found.size() != 1)
    throw std::runtime_error(std::to_string(found.size()) + " samples of " + name + " match");
  return found.front().value;
}

metrics metrics_in(const std::string& path) { return metrics(contents_of(path)); }

}  // namespace support
