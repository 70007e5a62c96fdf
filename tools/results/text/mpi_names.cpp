#include <algorithm>
#include <array>
#include <cctype>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "results/text/logged_run.hpp"
#include "results/text/mpi_parser.hpp"

namespace verbench::tools::results {
namespace {

/// Applied in this order to a title in lower case, with "_" between its words.
constexpr auto osu_abbreviations = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"one_sided_", ""},
    {"mpi_", ""},
    {"_personalized_exchange", ""},
    {"all-to-all", "alltoall"},
    {"broadcast", "bcast"},
    {"non-blocking_", "i"},
    {"multiple_bandwidth_/_message_rate", "mbw_mr"},
    {"bi-directional_bandwidth", "bibw"},
    {"bandwidth", "bw"},
    {"multi-process_latency", "latency_mp"},
    {"multi-threaded_latency", "latency_mt"},
    {"multi_latency", "multi_lat"},
    {"accumulate", "acc"},
    {"compare_and_swap", "cas"},
    {"fetch_and_op", "fop"},
    {"hello_world", "hello"},
});

/// OSU's program names keep "_latency" for these calls, and drop it for collectives.
constexpr auto osu_one_sided =
    std::to_array<std::string_view>({"put", "get", "acc", "get_acc", "cas", "fop"});

constexpr auto imb_rma_of_two =
    std::to_array<std::string_view>({"Put_local", "Get_local", "Accumulate", "Get_accumulate",
                                     "Fetch_and_op", "Compare_and_swap", "Truly_passive_put"});

std::string_view imb_suite_of(std::string_view name, bool shows_bandwidth) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  if (name == "Accumulate") return shows_bandwidth ? "IMB-RMA" : "IMB-EXT";
  if (name == "Window" || has("dir_Put") || has("dir_Get")) return "IMB-EXT";
  if (name == "Open_Close" || name.find('_') == 1) return "IMB-IO";
  if (has_word(imb_rma_of_two, name) || has("_put") || has("_get") || has("_all_local"))
    return "IMB-RMA";
  return name.starts_with('I') ? "IMB-NBC" : "IMB-MPI1";
}

bool has_fixed_ranks(std::string_view suite, std::string_view name) {
  return name.starts_with("Ping") || name.starts_with("Unidir_") || name.starts_with("Bidir_") ||
         name.starts_with("S_") || (suite == "IMB-RMA" && has_word(imb_rma_of_two, name));
}

}  // namespace

void read_osu_title(words title, saved_test& test) {
  std::vector<std::string> parts;
  for (const std::string_view word : title) {
    // As in "MPI-CUDA" and "MPI_Put-ROCM".
    const std::size_t dash = word.starts_with("MPI") ? word.find('-') : std::string_view::npos;
    if (dash != std::string_view::npos) set_fact(test.options, "memory", word.substr(dash + 1));
    parts.emplace_back(word.substr(0, dash));
  }
  std::string name = fmt::to_string(fmt::join(parts, "_"));
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  for (const auto& [written, brief] : osu_abbreviations) {
    if (const std::size_t at = name.find(written); at != std::string::npos)
      name.replace(at, written.size(), brief);
  }
  constexpr std::string_view latency = "_latency";
  if (name.ends_with(latency)) {
    const std::string call = name.substr(0, name.size() - latency.size());
    if (!has_word(osu_one_sided, call)) name = call;
  }
  test.program = "osu_" + name;
}

void name_imb_test(std::string_view benchmark, bool shows_bandwidth, saved_test& test) {
  constexpr std::string_view in_groups = "Multi-";
  if (benchmark.starts_with(in_groups)) benchmark.remove_prefix(in_groups.size());
  const std::string_view suite = imb_suite_of(benchmark, shows_bandwidth);
  test.program = fmt::format("{} {}", suite, benchmark);

  std::vector<std::string> parts;
  const std::string_view ranks = value_of(test.options, "ranks");
  if (!ranks.empty() && !has_fixed_ranks(suite, benchmark))
    parts.push_back(fmt::format("{} rank{}", ranks, ranks == "1" ? "" : "s"));
  if (const std::string_view aggregate = value_of(test.options, "aggregate"); !aggregate.empty())
    parts.emplace_back(aggregate == "true" ? "aggregate" : "non-aggregate");
  test.variant =
      fmt::format("{}{}{}", test.program, parts.empty() ? "" : " ", fmt::join(parts, ", "));
}

}  // namespace verbench::tools::results
