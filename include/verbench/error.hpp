#pragma once

#include <sys/resource.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

namespace verbench {

/// Why a run ended early. The values are the programs' exit codes.
enum class failure : std::uint8_t {
  run_failed = 1,
  bad_usage = 2,
  missed_limit = 3,
  unsupported = 77
};

/// The library's errors and notices name an option by its field, in backquotes: "`post_list` 6
/// does not fit". A program with a command line may define this function to return the flag for
/// such a name, and its messages then say "-l 6 does not fit". An empty result keeps the name.
[[gnu::weak, gnu::visibility("default")]] std::string flag_for_option(std::string_view name);

/// `text`, with each backquoted name replaced by its flag if this program has flags.
inline std::string name_options(std::string_view text) {
  std::string named;
  while (flag_for_option != nullptr) {
    const std::size_t open = text.find('`');
    const std::size_t close = text.find('`', open + 1);
    if (close == std::string_view::npos) break;
    const std::string flag = flag_for_option(text.substr(open + 1, close - open - 1));
    // A backquote that opens no name, as in a file's name, stays as it is.
    named.append(text.substr(0, open)).append(flag.empty() ? "`" : flag);
    text.remove_prefix(flag.empty() ? open + 1 : close + 1);
  }
  return named.append(text);
}

/// The only exception that the library throws. It says what failed, with the values involved, and
/// what to try.
class error : public std::runtime_error {
 public:
  error(failure kind, const std::string& cause, const std::string& remedy = {})
      : std::runtime_error(name_options(cause) + (remedy.empty() ? "" : "; ") +
                           name_options(remedy)),
        kind_(kind),
        cause_length_(name_options(cause).size()) {}

  [[nodiscard]] failure kind() const noexcept { return kind_; }
  [[nodiscard]] std::string cause() const { return {what(), cause_length_}; }
  [[nodiscard]] std::string remedy() const {
    const std::string_view rest = what() + cause_length_;
    return std::string(rest.empty() ? rest : rest.substr(2));
  }

 private:
  failure kind_;
  std::size_t cause_length_;
};

// Each throws an `error` of its kind. An exchange of your own reports its failures with these.
[[noreturn]] inline void throw_failure(const std::string& cause, const std::string& remedy = {}) {
  throw error(failure::run_failed, cause, remedy);
}

[[noreturn]] inline void throw_usage(const std::string& cause, const std::string& remedy = {}) {
  throw error(failure::bad_usage, cause, remedy);
}

[[noreturn]] inline void throw_unsupported(const std::string& cause,
                                           const std::string& remedy = {}) {
  throw error(failure::unsupported, cause, remedy);
}

/// Makes text from a user or a peer safe to print on one line of a terminal.
inline std::string to_printable(std::string_view text) {
  std::string safe(text);
  for (char& c : safe) {
    if (c < ' ' || c > '~') c = '?';
  }
  return safe;
}

namespace detail {

/// Some providers return error numbers negated, and some fail without setting one.
inline std::string describe_errno(int code) {
  if (code == 0) return "the provider gave no reason";
  return std::generic_category().message(std::abs(code));
}

/// This process has run out of a resource, such as descriptors. The peer and the link are fine.
struct shortage : error {
  shortage(const std::string& cause, const std::string& remedy)
      : error(failure::run_failed, cause, remedy) {}
};

inline bool is_shortage(int code) {
  code = std::abs(code);
  return code == EMFILE || code == ENFILE || code == ENOMEM || code == EFBIG;
}

/// For example " (the file size limit is 512 bytes)". Empty if there is no limit.
inline std::string describe_limit(decltype(RLIMIT_AS) resource, const std::string& name,
                                  const std::string& unit = " bytes") {
  rlimit limit{};
  if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return {};
  return " (the " + name + " limit is " + std::to_string(limit.rlim_cur) + unit + ')';
}

/// Adds the limit and its remedy to `cause`. `for_memory` is the remedy if no memory limit is set.
inline shortage shortage_of(int code, const std::string& cause,
                            const std::string& for_memory = {}) {
  code = std::abs(code);
  if (code == EMFILE) {
    return {cause + describe_limit(RLIMIT_NOFILE, "descriptor", ""),
            "raise the limit with ulimit -n or LimitNOFILE="};
  }
  if (code == ENFILE) return {cause, "raise the host's limit with sysctl fs.file-max"};
  if (code == EFBIG) {
    const std::string limit = describe_limit(RLIMIT_FSIZE, "file size");
    return {cause + limit, limit.empty() ? "use another file system"
                                         : "raise the limit with ulimit -f or LimitFSIZE="};
  }
  const std::string otherwise = for_memory.empty() ? "ask for less memory" : for_memory;
  if (const std::string limit = describe_limit(RLIMIT_AS, "address space"); !limit.empty())
    return {cause + limit, "raise that with ulimit -v or LimitAS=, or " + otherwise};
  if (const std::string limit = describe_limit(RLIMIT_DATA, "data size"); !limit.empty())
    return {cause + limit, "raise that with ulimit -d or LimitDATA=, or " + otherwise};
  return {cause, otherwise};
}

/// Creating a thread can fail on the process limit or a memory limit. The kernel does not say
/// which.
inline shortage shortage_of_tasks(const std::string& kind) {
  const std::string memory =
      describe_limit(RLIMIT_AS, "address space") + describe_limit(RLIMIT_DATA, "data size");
  return {
      "cannot start another " + kind + ": out of processes or memory" +
          describe_limit(RLIMIT_NPROC, "process", "") + memory,
      std::string("raise the limit on processes (ulimit -u, TasksMax=, a container's pids.max)") +
          (memory.empty() ? "" : " or on memory (ulimit -v, -d), or lower ulimit -s")};
}

/// Recognises the standard library's exceptions for a lack of memory, threads or descriptors.
inline std::optional<shortage> shortage_behind(const std::exception& problem) {
  if (dynamic_cast<const std::bad_alloc*>(&problem) != nullptr)
    return shortage_of(ENOMEM, "out of memory");
  const auto* const of_system = dynamic_cast<const std::system_error*>(&problem);
  if (of_system == nullptr) return std::nullopt;
  const int code = of_system->code().value();
  if (code == EAGAIN) return shortage_of_tasks("thread");
  return is_shortage(code) ? std::optional(shortage_of(code, problem.what())) : std::nullopt;
}

inline error as_error(const std::exception& problem) {
  if (const auto* const own = dynamic_cast<const error*>(&problem)) return *own;
  if (const std::optional<shortage> lack = shortage_behind(problem)) return *lack;
  return {failure::run_failed, problem.what()};
}

/// Throws "cannot ACTION: REASON". If `code` means a shortage, its own remedy replaces `remedy`.
[[noreturn]] inline void fail_to(std::string_view action, int code = errno,
                                 const std::string& remedy = {}) {
  const std::string cause = "cannot " + std::string(action) + ": " + describe_errno(code);
  if (is_shortage(code)) throw shortage_of(code, cause, remedy);
  throw_failure(cause, remedy);
}

/// Throws only if `code` means a shortage. For calls whose other failures are normal.
inline void fail_if_short_to(std::string_view action, int code = errno) {
  if (is_shortage(code)) fail_to(action, code);
}

}  // namespace detail
}  // namespace verbench
