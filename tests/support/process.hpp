#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <verbench/os/wait.hpp>

namespace support {

using namespace std::chrono_literals;
using command = std::vector<std::string>;

command operator+(command first, const command& second);

struct finished {
  int exit_code = -1;  ///< 128 + N if signal N killed the process. -1 if wait() timed out.
  std::string out;
  std::string err;
  std::chrono::duration<double> cpu_time{};
};

/// A child process whose stdout and stderr are captured. The destructor kills it if it still runs.
class process {
 public:
  explicit process(const command& words);
  process(const process&) = delete;
  process& operator=(const process&) = delete;
  ~process();

  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;
  void signal(int number) const;

  /// Throws unless `text` appears on stdout within 30 s.
  void await_output(const std::string& text) const;

  finished wait(std::chrono::milliseconds limit = 60s);

 private:
  verbench::detail::descriptor out_;
  verbench::detail::descriptor err_;
  pid_t id_ = 0;
};

inline finished run(const command& words) { return process(words).wait(); }

/// Whether the process with this ID has ended. A zombie counts as ended, because an orphan's new
/// parent may never reap it.
bool has_ended(const std::string& id);

/// Polls until `holds` returns true. Returns false if `limit` passes first.
bool eventually(const std::function<bool()>& holds, std::chrono::milliseconds limit = 30s);

class scratch_folder {
 public:
  scratch_folder();
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder();

  [[nodiscard]] std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace support
