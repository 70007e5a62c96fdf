#include "asm/child.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>

namespace verbench::tools::inspect {
namespace {

detail::descriptor memory_file(std::string_view text = {}) {
  detail::descriptor file(::memfd_create("verbench-asm", MFD_CLOEXEC));
  if (!file || ::pwrite(file.get(), text.data(), text.size(), 0) != std::ssize(text))
    detail::fail_to("make a file in memory");
  return file;
}

std::string contents_of(const detail::descriptor& file) {
  std::string text(static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END)), '\0');
  if (::pread(file.get(), text.data(), text.size(), 0) != std::ssize(text))
    detail::fail_to("read the compiler's output");
  return text;
}

}  // namespace

child::child(std::span<const std::string> command, std::string_view input)
    : out_(memory_file()), err_(memory_file()) {
  std::vector<std::string> words(command.begin(), command.end());
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

  const detail::descriptor in = memory_file(input);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, in.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, out_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, err_.get(), STDERR_FILENO);

  // A group of its own, because g++ leaves the work to another process, which must end with it.
  // The signals that we block to hear of Ctrl-C are not blocked there.
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  const int code =
      ::posix_spawnp(&id_, arguments.front(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (code == 0) return;
  detail::refuse(
      fmt::format("cannot run the compiler '{}': {}", words.front(), detail::describe_errno(code)),
      "install it, or name another with --cxx");
}

child::~child() {
  if (id_ == 0) return;
  ::kill(-id_, SIGKILL);
  ::waitpid(id_, nullptr, 0);
}

std::optional<int> child::wait(deadline until, const std::stop_token& stop) {
  int status = 0;
  for (pid_t ended = 0; (ended = ::waitpid(id_, &status, WNOHANG)) != id_;) {
    if (ended < 0) detail::fail_to("wait for the compiler");
    detail::throw_if_stopped(stop);
    if (detail::passed(until)) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  id_ = 0;
  return status;
}

std::string child::out() const { return contents_of(out_); }
std::string child::err() const { return contents_of(err_); }

}  // namespace verbench::tools::inspect
