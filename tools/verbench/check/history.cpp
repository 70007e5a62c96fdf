#include "check/history.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <string_view>
#include <thread>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <verbench/os/wait.hpp>
#include <verbench/verbs/counters.hpp>

#include "check/expectations.hpp"

namespace verbench::tools::check {
namespace {

/// A counter rose at some moment between two readings. Times are seconds since the boot.
struct dated_rise {
  double from_s = 0;
  double to_s = 0;
  std::uint64_t before = 0;
  std::uint64_t after = 0;
};

struct counter_history {
  double first_read_s = 0;
  double last_read_s = 0;
  std::uint64_t value = 0;
  std::vector<dated_rise> rises{};  ///< Oldest first.
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(dated_rise, from_s, to_s, before, after)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(counter_history, first_read_s, last_read_s, value, rises)

/// By "DEVICE:PORT COUNTER".
using histories = std::map<std::string, counter_history>;

constexpr std::size_t max_kept_rises = 256;
constexpr std::size_t max_state_bytes = std::size_t{16} << 20;
constexpr std::string_view state_header = "# verbench check state\n";

std::string boot_id() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

/// The file, locked against other checks for as long as this object lives.
class locked_state {
 public:
  /// Root may be pointed at a folder that others can write, so it follows no link, and uses no
  /// file that another user could have made or can change.
  explicit locked_state(const std::string& path)
      : file_(::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600)) {
    struct stat status{};
    if (!file_ && errno == ELOOP) throw_failure("it is a symbolic link");
    if (!file_ || ::fstat(file_.get(), &status) != 0) throw_failure(detail::describe_errno(errno));
    if (!S_ISREG(status.st_mode) || status.st_nlink != 1 || status.st_uid != ::geteuid() ||
        (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
      throw_failure("it is not a plain file that only this user can write");
    const deadline give_up = detail::after(std::chrono::milliseconds(200));
    while (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
      if (detail::expired(give_up)) throw_failure("another process keeps it locked");
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }

  /// Empty after a reboot, and if a check was killed while it wrote.
  [[nodiscard]] histories read() const {
    const auto size = static_cast<std::size_t>(::lseek(file_.get(), 0, SEEK_END));
    std::string text(std::min(size, max_state_bytes), '\0');
    if (::pread(file_.get(), text.data(), text.size(), 0) < 0) detail::fail_to("read it");
    if (text.empty()) return {};
    if (!text.starts_with(state_header)) throw_failure("it holds something else");
    try {
      const auto state = nlohmann::json::parse(text.substr(state_header.size()));
      return state.at("boot_id") == boot_id() ? state.at("counters").get<histories>() : histories{};
    } catch (const nlohmann::json::exception&) {
      return {};
    }
  }

  void write(const histories& counters) const {
    const nlohmann::json state{{"boot_id", boot_id()}, {"counters", counters}};
    const std::string text = fmt::format("{}{}\n", state_header, state.dump());
    errno = ENOSPC;  // The cause of a short write.
    if (::pwrite(file_.get(), text.data(), text.size(), 0) != std::ssize(text) ||
        ::ftruncate(file_.get(), std::ssize(text)) != 0)
      detail::fail_to("write it");
  }

 private:
  detail::descriptor file_;
};

std::string history_key(const observed_port& port, const std::string& counter) {
  return port.facts.id().text() + ' ' + counter;
}

void add_reading(counter_history& past, double now_s, std::uint64_t value) {
  if (now_s <= past.last_read_s) return;  // A concurrent check has left a later reading.
  // A counter falls when it is reset, as after a repair. Its past then no longer counts.
  if (past.last_read_s == 0 || value < past.value) past = {now_s, now_s, value};
  if (value > past.value) past.rises.push_back({past.last_read_s, now_s, past.value, value});
  if (past.rises.size() > max_kept_rises) past.rises.erase(past.rises.begin());
  past.last_read_s = now_s;
  past.value = value;
}

/// A rise is recent if it was seen within the window, by readings at most a window apart.
void add_earlier_rises(counter_rise& rise, const counter_history& past, double now_s,
                       std::uint64_t value, double window_s) {
  std::uint64_t recent = 0;
  for (const dated_rise& each : past.rises) {
    if (each.after > value || now_s - each.to_s > window_s) continue;
    (each.to_s - each.from_s <= window_s ? recent : rise.undated) += each.after - each.before;
  }
  rise.recent = std::max(rise.during_check, recent);
}

void use_history(observation& seen, histories& all, double window_s) {
  for (observed_port& port : seen.ports) {
    const counter_reading& first = port.first_reading;
    const counter_reading& last = port.facts.reading;
    for (const auto& [name, value] : first.counters) {
      counter_history& past = all[history_key(port, name)];
      const bool continues = past.last_read_s != 0 && first.uptime_s - past.last_read_s <= window_s;
      add_reading(past, first.uptime_s, value);
      if (!continues) past.first_read_s = first.uptime_s;
      if (past.first_read_s >= first.uptime_s) continue;
      const double known_s = std::min(last.uptime_s - past.first_read_s, window_s);
      seen.history_s = std::max(seen.history_s.value_or(0), known_s);
    }
    for (const auto& [name, value] : last.counters) {
      counter_history& past = all[history_key(port, name)];
      add_reading(past, last.uptime_s, value);
      const auto rise = std::ranges::find(port.rises, name, &counter_rise::name);
      if (rise != port.rises.end()) add_earlier_rises(*rise, past, last.uptime_s, value, window_s);
    }
  }
}

void forget_old_counters(histories& all, double now_s) {
  const auto oldest_s = now_s - static_cast<double>(longest_window.count());
  std::erase_if(all, [&](const auto& entry) { return entry.second.last_read_s < oldest_s; });
}

void find_rises_during_check(observed_port& port) {
  const std::vector<counter_value>& first = port.first_reading.counters;
  for (const auto& [name, value] : port.facts.reading.counters) {
    const auto before = std::ranges::find(first, name, &counter_value::name);
    if (before == first.end()) continue;
    const std::uint64_t rise = detail::increase_between(name, before->value, value);
    port.rises.push_back({name, rise, rise});
  }
}

}  // namespace

std::optional<std::string> default_state_file() {
  const char* const folder = ::geteuid() == 0 ? "/run" : std::getenv("XDG_RUNTIME_DIR");
  if (folder == nullptr || *folder != '/') return std::nullopt;
  return std::string(folder) + "/verbench-check.state";
}

void find_rises(observation& seen, const std::optional<std::string>& state_file,
                std::chrono::seconds window) {
  for (observed_port& port : seen.ports) find_rises_during_check(port);
  if (!state_file || seen.ports.empty()) return;
  try {
    const locked_state file(*state_file);
    histories all = file.read();
    use_history(seen, all, static_cast<double>(window.count()));
    forget_old_counters(all, seen.ports.front().facts.reading.uptime_s);
    file.write(all);
  } catch (const error& problem) {
    seen.history_problem = {
        fmt::format("flaps and errors between checks go unseen, because '{}' cannot be used: {}",
                    *state_file, problem.cause()),
        "name another file with --state"};
  }
}

}  // namespace verbench::tools::check
