#include "support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "text.hpp"

namespace support {
namespace {

using verbench::detail::descriptor;

descriptor capture_file() {
  descriptor file(::memfd_create("captured", MFD_CLOEXEC));
  ::fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

std::string contents(const descriptor& file) {
  std::string text(static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END)), '\0');
  if (::pread(file.get(), text.data(), text.size(), 0) < 0)
    verbench::detail::fail_to("read captured output");
  return text;
}

std::chrono::microseconds length_of(const timeval& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

}  // namespace

command operator+(command first, const command& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool has_ended(const std::string& id) {
  const std::vector<std::string> status = words(contents_of("/proc/" + words(id).at(0) + "/stat"));
  return status.empty() || status.at(2) == "Z";
}

bool eventually(const std::function<bool()>& holds, std::chrono::milliseconds limit) {
  const auto until = verbench::detail::after(limit);
  for (std::chrono::microseconds pause = 500us; !holds();
       pause = std::min<std::chrono::microseconds>(pause * 2, 20ms)) {
    if (verbench::detail::expired(until)) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

process::process(const command& words) : out_(capture_file()), err_(capture_file()) {
  command copy = words;
  std::vector<char*> arguments;
  for (std::string& word : copy) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, out_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, err_.get(), STDERR_FILENO);
  // Tests send these signals, and nohup or a shell's & may have left them ignored.
  sigset_t sent;
  sigemptyset(&sent);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT}) sigaddset(&sent, number);
  posix_spawnattr_t signals;
  posix_spawnattr_init(&signals);
  posix_spawnattr_setsigdefault(&signals, &sent);
  posix_spawnattr_setflags(&signals, POSIX_SPAWN_SETSIGDEF);
  const int code = ::posix_spawnp(&id_, arguments[0], &files, &signals, arguments.data(), environ);
  posix_spawnattr_destroy(&signals);
  posix_spawn_file_actions_destroy(&files);
  if (code != 0) verbench::detail::fail_to("start " + words[0], code);
}

process::~process() {
  if (id_ == 0) return;
  signal(SIGKILL);
  ::waitpid(id_, nullptr, 0);
}

std::string process::out() const { return contents(out_); }
std::string process::err() const { return contents(err_); }

void process::signal(int number) const {
  if (id_ != 0) ::kill(id_, number);
}

void process::await_output(const std::string& text) const {
  if (!eventually([&] { return out().find(text) != std::string::npos; })) {
    throw std::runtime_error("'" + text + "' never appeared in:\n" + out() + err());
  }
}

finished process::wait(std::chrono::milliseconds limit) {
  int status = 0;
  rusage usage{};
  finished result;
  if (eventually([&] { return ::wait4(id_, &status, WNOHANG, &usage) == id_; }, limit)) {
    id_ = 0;
    result.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    result.cpu_time = length_of(usage.ru_utime) + length_of(usage.ru_stime);
  }
  result.out = out();
  result.err = err();
  return result;
}

scratch_folder::scratch_folder() {
  std::string name = std::filesystem::temp_directory_path() / "verbench-test-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) verbench::detail::fail_to("make a scratch folder");
  path_ = name;
}

scratch_folder::~scratch_folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace support
