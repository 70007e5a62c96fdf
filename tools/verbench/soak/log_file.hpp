#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <verbench/os/wait.hpp>

namespace verbench::tools::soak {

/// The file of --log. It only ever grows by whole lines.
class log_file {
 public:
  /// Throws if the file cannot be written, is no soak's log, or is in use by another soak. With no
  /// path, `append` does nothing.
  explicit log_file(std::optional<std::string> path);

  /// On return the line would survive a crash of the host. After a failure, which throws, the log
  /// takes no more lines, so that it never has a gap.
  void append(std::string_view line);

 private:
  void check_contents();

  std::optional<std::string> path_;
  detail::descriptor file_;  ///< Not open if the log is a stream.
};

}  // namespace verbench::tools::soak
