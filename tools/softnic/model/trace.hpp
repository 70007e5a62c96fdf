#pragma once
// A log of the program's calls to the device, one line per successful call. docs/softnic.md lists
// the events and their keys.

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <unistd.h>

#include <atomic>
#include <concepts>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/os/wait.hpp>

#include "softnic/model/setup.hpp"

namespace softnic {

struct trace_field {
  trace_field(std::string_view name, std::string_view text) : key(name), value(text) {}
  trace_field(std::string_view name, std::integral auto number)
      : key(name), value(std::to_string(number)) {}

  std::string_view key;
  std::string value;
};

using trace_fields = std::vector<trace_field>;

/// Appends `event pid=N key=value ...` to the trace, if there is one. Too slow for the data path.
inline void trace(std::string_view event, const trace_fields& fields) {
  const char* path = std::getenv(trace_variable);
  if (path == nullptr) return;
  std::string line = std::string(event) + " pid=" + std::to_string(::getpid());
  for (const auto& [key, value] : fields) line.append(" ").append(key).append("=").append(value);
  line += '\n';
  // One write to the end of the file, so that processes can share it.
  const verbench::detail::descriptor file(
      ::open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  [[maybe_unused]] const ssize_t written = ::write(file.get(), line.data(), line.size());
}

inline bool traces_wrs() {
  static const bool wanted = std::getenv(trace_wrs_variable) != nullptr;
  return wanted;
}

/// Adds the count of `sges`, and their addresses, lengths and keys as lists.
inline void add_sges(trace_fields& to, std::span<const ibv_sge> sges) {
  const auto list = [&](auto field) {
    std::string text;
    for (const ibv_sge& each : sges)
      text += (text.empty() ? "" : ",") + std::to_string(each.*field);
    return text.empty() ? "none" : text;
  };
  to.insert(to.end(), {{"sges", sges.size()},
                       {"addr", list(&ibv_sge::addr)},
                       {"lengths", list(&ibv_sge::length)},
                       {"lkey", list(&ibv_sge::lkey)}});
}

inline void add_route(trace_fields& to, const ibv_ah_attr& route) {
  to.insert(to.end(), {{"dlid", route.dlid},
                       {"sl", route.sl},
                       {"static_rate", route.static_rate},
                       {"is_global", route.is_global},
                       {"sgid_index", route.grh.sgid_index},
                       {"traffic_class", route.grh.traffic_class},
                       {"flow_label", route.grh.flow_label},
                       {"hop_limit", route.grh.hop_limit}});
}

/// The WRs that this process has posted. They place a GPU driver's calls among the posts.
struct posted_wrs {
  std::atomic<std::uint64_t> sends;
  std::atomic<std::uint64_t> receives;
};

}  // namespace softnic

/// The embedded device defines this, and the stand-in GPU library looks for it.
extern "C" softnic::posted_wrs* softnic_posted_wrs();
