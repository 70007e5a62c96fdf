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

#include <fmt/format.h>

#include <verbench/error.hpp>

namespace verbench::tools {
namespace {

constexpr std::chrono::seconds time_to_end{2};
constexpr int descriptors_given = 4;

/// Above the descriptors that the child is given, so that none takes another's place.
detail::descriptor out_of_the_way(int fd) {
  const detail::descriptor original(fd);
  detail::descriptor moved(original ? ::fcntl(fd, F_DUPFD_CLOEXEC, descriptors_given) : -1);
  if (!moved) detail::fail_to("make a file for another program");
  return moved;
}

detail::descriptor memory_file(std::string_view text = {}) {
  detail::descriptor file = out_of_the_way(::memfd_create("verbench", MFD_CLOEXEC));
  const ssize_t written = ::pwrite(file.get(), text.data(), text.size(), 0);
  if (written != std::ssize(text))
    detail::fail_to("write a file in memory", written < 0 ? errno : EFBIG);
  return file;
}

/// Where the last `bytes` of a file begin and end.
std::pair<off_t, off_t> tail_of(const detail::descriptor& file, std::size_t bytes) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) detail::fail_to("read another program's output");
  return {std::max<off_t>(status.st_size - static_cast<off_t>(bytes), 0), status.st_size};
}

std::string contents_of(const detail::descriptor& file, std::size_t most) {
  const auto [begin, end] = tail_of(file, most);
  std::string text(static_cast<std::size_t>(end - begin), '\0');
  const ssize_t got = ::pread(file.get(), text.data(), text.size(), begin);
  if (got < 0) detail::fail_to("read another program's output");
  text.resize(static_cast<std::size_t>(got));
  return text;
}

void free_all_but_the_tail(const detail::descriptor& file, std::size_t bytes) {
  if (const off_t begin = tail_of(file, bytes).first; begin != 0)
    ::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, begin);
}

/// Between fork and exec, so it makes nothing but system calls. posix_spawn has no way to tie a
/// child's life to its parent's.
[[noreturn]] void become(const char* executable, char* const* arguments,
                         const std::array<int, descriptors_given>& files, int report) {
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  sigset_t none;
  sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
  static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
  for (int place = 0; const int file : files) ::dup2(file, place++);
  ::execvp(executable, arguments);
  const int code = errno;
  ::_exit(::write(report, &code, sizeof code) > 0 ? 127 : 126);
}

}  // namespace

child::child(orders given)
    : kept_bytes_(given.kept_bytes),
      out_(memory_file()),
      err_(memory_file()),
      side_(memory_file()) {
  const std::string side_path = fmt::format("/proc/{}/fd/{}", ::getpid(), side_.get());
  for (std::string& word : given.command) {
    const std::size_t place = word.find(given.side_file_mark);
    if (!given.side_file_mark.empty() && place != std::string::npos)
      word.replace(place, given.side_file_mark.size(), side_path);
  }
  std::vector<char*> arguments(given.command.size() + 1);
  std::ranges::transform(given.command, arguments.begin(),
                         [](std::string& word) { return word.data(); });
  const std::string& executable = given.executable.empty() ? given.command.at(0) : given.executable;
  const detail::descriptor in = memory_file(given.input);

  // The pipe closes on exec, or carries the reason why that failed.
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) detail::fail_to("make a pipe");
  const detail::descriptor hearing(ends[0]);
  {
    const detail::descriptor telling = out_of_the_way(ends[1]);
    id_ = ::fork();
    if (id_ < 0 && errno == EAGAIN) throw detail::shortage_of_tasks("process");
    if (id_ < 0) detail::fail_to("start another process");
    if (id_ == 0) {
      become(executable.c_str(), arguments.data(), {in.get(), out_.get(), err_.get(), side_.get()},
             telling.get());
    }
  }
  int code = 0;
  if (!detail::wait_for({hearing.get()}, POLLIN, detail::after(time_to_end)) ||
      ::read(hearing.get(), &code, sizeof code) <= 0)
    return;
  ::waitpid(id_, nullptr, 0);
  detail::fail_if_short_to(fmt::format("run '{}'", executable), code);
  throw_usage(fmt::format("cannot run '{}': {}", executable, detail::describe_errno(code)));
}

child::~child() {
  if (id_ == 0) return;
  ::kill(-id_, SIGKILL);
  // A process that is stuck in a driver may never end.
  const deadline give_up = detail::after(time_to_end);
  while (::waitpid(id_, nullptr, WNOHANG) == 0 && !detail::expired(give_up))
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

std::optional<int> child::wait(deadline until, const std::stop_token& stop) {
  for (;;) {
    // It stays unreaped, so that its id, which is the group's, can be no other's.
    siginfo_t ended{};
    if (::waitid(P_PID, static_cast<id_t>(id_), &ended, WEXITED | WNOHANG | WNOWAIT) != 0)
      detail::fail_to("wait for another program");
    if (ended.si_pid != 0)
      return ended.si_code == CLD_EXITED ? W_EXITCODE(ended.si_status, 0) : ended.si_status;
    if (stop.stop_requested() || detail::expired(until)) return std::nullopt;
    free_all_but_the_tail(out_, kept_bytes_);
    free_all_but_the_tail(err_, kept_bytes_);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void child::end() {
  ::kill(-id_, SIGTERM);
  wait(detail::after(time_to_end), {});
  ::kill(-id_, SIGKILL);
}

std::string child::out() const { return contents_of(out_, kept_bytes_); }
std::string child::err() const { return contents_of(err_, kept_bytes_); }
std::string child::side_output() const {
  return contents_of(side_, std::numeric_limits<int>::max());
}

}  // namespace verbench::tools
