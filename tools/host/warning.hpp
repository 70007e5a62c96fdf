#pragma once
// A problem with this host, and what to do about it.

#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace verbench::tools {

struct warning {
  std::string problem;
  std::string remedy;
  static void fields(auto& m, auto visit) { visit(m.problem, m.remedy); }
};

inline std::string as_text(const std::vector<warning>& warnings, std::string_view heading) {
  std::string text;
  for (const warning& each : warnings)
    text += fmt::format("{}: {}; {}\n", heading, each.problem, each.remedy);
  return text;
}

inline nlohmann::ordered_json as_json(const std::vector<warning>& warnings) {
  nlohmann::ordered_json list = nlohmann::ordered_json::array();
  for (const warning& each : warnings)
    list.push_back({{"problem", each.problem}, {"remedy", each.remedy}});
  return list;
}

}  // namespace verbench::tools
