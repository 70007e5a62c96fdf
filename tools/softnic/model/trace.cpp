#include "softnic/model/trace.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include <verbench/os/wait.hpp>

#include "softnic/model/setup.hpp"

namespace softnic {

void trace(std::string_view event, const trace_fields& fields) {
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

void add_route(trace_fields& to, const ibv_ah_attr& route) {
  to.insert(to.end(), {{"dlid", route.dlid},
                       {"sl", route.sl},
                       {"static_rate", route.static_rate},
                       {"is_global", route.is_global},
                       {"sgid_index", route.grh.sgid_index},
                       {"traffic_class", route.grh.traffic_class},
                       {"flow_label", route.grh.flow_label},
                       {"hop_limit", route.grh.hop_limit}});
}

}  // namespace softnic
