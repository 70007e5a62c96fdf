#include "common/child.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <limits>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include <verbench/error.hpp>

namespace verbench::tools {
namespace {

constexpr std::chrono::seconds exit_timeout{2};
constexpr int child_descriptors = 4;

/// Renumbers `fd` above 0 to 3, so that the child's dup2 calls cannot overwrite it.
detail::descriptor move_above_child_descriptors(int fd) {
  const detail::descriptor original(fd);
  detail::descriptor moved(original ? ::fcntl(fd, F_DUPFD_CLOEXEC, child_descriptors) : -1);
  if (!moved) detail::fail_to("make a file for another program");
  return moved;
}

/// Where the last `bytes` of a file begin and end.
std::pair<off_t, off_t> tail_of(const detail::descriptor& file, std::size_t bytes) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) detail::fail_to("read another program's output");
  return {std::max<off_t>(status.st_size - static_cast<off_t>(bytes), 0), status.st_size};
}

std::string contents_of(const detail::descriptor& file, std::size_t max) {
  const auto [begin, end] = tail_of(file, max);
  std::string text(static_cast<std::size_t>(end - begin), '\0');
  const ssize_t got = ::pread(file.get(), text.data(), text.size(), begin);
  if (got < 0) detail::fail_to("read another program's output");
  text.resize(static_cast<std::size_t>(got));
  return text;
}

void keep_only_tail(const detail::descriptor& file, std::size_t bytes) {
  if (const off_t begin = tail_of(file, bytes).first; begin != 0)
    ::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, begin);
}

/// Runs between fork and exec, so it makes only system calls. posix_spawn is not used, because it
/// cannot set PR_SET_PDEATHSIG.
[[noreturn]] void exec_child(const char* executable, char* const* argv,
                             const std::array<int, child_descriptors>& files, int error_fd) {
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  sigset_t none;
  sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
  static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
  for (int position = 0; const int file : files) ::dup2(file, position++);
  ::execvp(executable, argv);
  const int code = errno;
  ::_exit(::write(error_fd, &code, sizeof code) > 0 ? 127 : 126);
}

}  // namespace

detail::descriptor memory_file(std::string_view text) {
  detail::descriptor file = move_above_child_descriptors(::memfd_create("verbench", MFD_CLOEXEC));
  const ssize_t written = ::pwrite(file.get(), text.data(), text.size(), 0);
  if (written != std::ssize(text))
    detail::fail_to("write a file in memory", written < 0 ? errno : EFBIG);
  return file;
}

child::child(arguments args)
    : kept_bytes_(args.kept_bytes), out_(memory_file()), err_(memory_file()), side_(memory_file()) {
  const std::string side_path = fmt::format("/proc/{}/fd/{}", ::getpid(), side_.get());
  for (std::string& word : args.command) {
    const std::string_view mark = args.side_file_mark;
    for (std::size_t at = 0; !mark.empty() && (at = word.find(mark, at)) != std::string::npos;)
      word.replace(at, mark.size(), side_path);
  }
  std::vector<char*> argv(args.command.size() + 1);
  std::ranges::transform(args.command, argv.begin(), [](std::string& word) { return word.data(); });
  const std::string& executable = args.executable.empty() ? args.command.at(0) : args.executable;
  const bool is_connected = args.connection >= 0;
  const detail::descriptor in =
      is_connected ? move_above_child_descriptors(::dup(args.connection)) : memory_file(args.input);
  int out = args.shares_output ? STDOUT_FILENO : out_.get();
  if (is_connected) out = in.get();
  const int err = args.shares_output ? STDERR_FILENO : err_.get();

  // The pipe closes when exec succeeds. Otherwise it carries the errno.
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) detail::fail_to("make a pipe");
  const detail::descriptor error_reader(ends[0]);
  {
    const detail::descriptor error_writer = move_above_child_descriptors(ends[1]);
    id_ = ::fork();
    if (id_ < 0 && errno == EAGAIN) throw detail::shortage_of_tasks("process");
    if (id_ < 0) detail::fail_to("start another process");
    if (id_ == 0) {
      exec_child(executable.c_str(), argv.data(), {in.get(), out, err, side_.get()},
                 error_writer.get());
    }
  }
  int code = 0;
  if (!detail::wait_for({error_reader.get()}, POLLIN, detail::after(exit_timeout)) ||
      ::read(error_reader.get(), &code, sizeof code) <= 0)
    return;
  ::waitpid(id_, nullptr, 0);
  detail::fail_if_short_to(fmt::format("run '{}'", executable), code);
  throw_usage(fmt::format("cannot run '{}': {}", executable, detail::describe_errno(code)));
}

child::~child() {
  if (id_ == 0) return;
  ::kill(-id_, SIGKILL);
  // A process that is stuck in a driver may never end.
  const deadline reap_deadline = detail::after(exit_timeout);
  while (::waitpid(id_, nullptr, WNOHANG) == 0 && !detail::expired(reap_deadline))
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// NOLINTNEXTLINE(readability-make-member-function-const): it discards old output.
std::optional<int> child::wait(deadline until, const std::stop_token& stop) {
  for (;;) {
    // Do not reap the child yet: its pid is also the group's id, and must not be reused.
    siginfo_t ended{};
    if (::waitid(P_PID, static_cast<id_t>(id_), &ended, WEXITED | WNOHANG | WNOWAIT) != 0)
      detail::fail_to("wait for another program");
    if (ended.si_pid != 0)
      return ended.si_code == CLD_EXITED ? W_EXITCODE(ended.si_status, 0) : ended.si_status;
    if (stop.stop_requested() || detail::expired(until)) return std::nullopt;
    trim_output();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void child::end() {
  ::kill(-id_, SIGTERM);
  wait(detail::after(exit_timeout), {});
  ::kill(-id_, SIGKILL);
}

void child::abandon() { ::kill(-std::exchange(id_, 0), SIGTERM); }

void child::trim_output() const {
  keep_only_tail(out_, kept_bytes_);
  keep_only_tail(err_, kept_bytes_);
}

std::string child::out() const { return contents_of(out_, kept_bytes_); }
std::string child::err() const { return contents_of(err_, kept_bytes_); }
std::string child::side_output() const {
  return contents_of(side_, std::numeric_limits<int>::max());
}

}  // namespace verbench::tools
