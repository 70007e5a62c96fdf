#include "results/model/memory.hpp"

#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace verbench::tools::results {
namespace {

std::string in_prose(const std::string& kind) {
  if (kind.starts_with("cuda")) return "CUDA" + kind.substr(4);
  return kind == "rocm" ? "ROCm" : kind;
}

bool conflict(const saved_memory& one, const saved_memory& other) {
  return !one.kind.empty() && !other.kind.empty() && one.kind != other.kind;
}

}  // namespace

std::string saved_memory::description() const {
  if (kind.empty()) return "unknown memory";
  const std::string_view number = value_of(about, "gpu");
  std::string text = in_prose(kind) + (number.empty() ? " memory" : fmt::format(" GPU {}", number));
  std::vector<std::string_view> details;
  for (const char* key : {"gpu_name", "gpu_pci_address", "registration", "gpu_distance"}) {
    if (!value_of(about, key).empty()) details.push_back(value_of(about, key));
  }
  return details.empty() ? text : fmt::format("{} ({})", text, fmt::join(details, ", "));
}

test_memory test_memory::of(verb_kind verb, saved_memory requester, saved_memory responder) {
  if (verb == verb_kind::read) return {std::move(responder), std::move(requester)};
  return {std::move(requester), std::move(responder)};
}

std::string test_memory::label() const {
  if (!on_gpu()) return "host";
  if (!conflict(source, target)) return in_prose(source.on_gpu() ? source.kind : target.kind);
  return fmt::format("{} to {}", in_prose(source.kind), in_prose(target.kind));
}

std::string test_memory::labelled(std::string_view name) const {
  return on_gpu() ? fmt::format("{} {}", name, label()) : std::string(name);
}

bool test_memory::agrees_with(const test_memory& other) const {
  if (conflict(source, other.source) || conflict(target, other.target)) return false;
  if (!on_gpu() && !other.on_gpu()) return true;
  return (source.on_gpu() && other.source.on_gpu()) || (target.on_gpu() && other.target.on_gpu());
}

}  // namespace verbench::tools::results
