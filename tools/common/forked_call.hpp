#pragma once
// Calls into a driver from a child process. A driver may crash, or hang in a way that keeps its
// process from exiting.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <verbench/control/codec.hpp>
#include <verbench/os/wait.hpp>

namespace verbench::tools {

/// Sends the report to the parent, with this as its `step`.
using announcer = std::function<void(std::string step)>;

/// `Report` is a control message that holds all that the child has found so far. Its member `step`
/// says what the child is doing, such as "opening the NIC", and is empty once it has finished.
template <class Report>
class forked_call {
 public:
  /// Call this before this process opens a device. `work` must not throw.
  explicit forked_call(const std::function<void(Report&, const announcer&)>& work) {
    report_.step = "starting";
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) detail::fail_to("make a pipe");
    pipe_ = detail::descriptor(ends[0]);
    const detail::descriptor write_end(ends[1]);
    child_ = ::fork();
    if (child_ < 0 && errno == EAGAIN) throw detail::shortage_of_tasks("process");
    if (child_ < 0) detail::fail_to("start another process");
    if (child_ == 0) be_the_child(work, write_end.get());
  }
  forked_call(const forked_call&) = delete;
  forked_call& operator=(const forked_call&) = delete;
  ~forked_call() { end(detail::after(std::chrono::seconds(1))); }

  [[nodiscard]] const Report& report() const { return report_; }
  [[nodiscard]] bool running() const { return pipe_ && !report_.step.empty(); }
  [[nodiscard]] bool crashed() const { return !pipe_ && !report_.step.empty(); }

  /// Takes in what the child sends next. Returns false if it sent nothing in time.
  bool read_more(deadline until) {
    if (!detail::wait_for({pipe_.get()}, POLLIN, until)) return false;
    std::array<std::byte, 4096> bytes{};
    const ssize_t count = ::read(pipe_.get(), bytes.data(), bytes.size());
    if (count <= 0) {
      pipe_ = detail::descriptor();
      return true;
    }
    parser_.feed(std::span(bytes).first(static_cast<std::size_t>(count)));
    while (const std::optional<detail::frame> next = parser_.next())
      report_ = detail::wire::decode<Report>(next->body);
    return true;
  }

  void kill() const {
    if (child_ != 0) ::kill(child_, SIGKILL);
  }

  /// Kills the child and reaps it. One that is stuck in the kernel is left behind at the deadline.
  void end(deadline until) {
    kill();
    const pid_t child = std::exchange(child_, 0);
    if (child == 0) return;
    while (::waitpid(child, nullptr, WNOHANG) == 0 && !detail::expired(until)) ::usleep(1000);
  }

 private:
  /// The child lets go of our output, or a reader of that would wait for a hung child too.
  [[noreturn]] void be_the_child(const std::function<void(Report&, const announcer&)>& work,
                                 int to_parent) noexcept {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    const detail::descriptor null(::open("/dev/null", O_WRONLY | O_CLOEXEC));
    for (const int output : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(null.get(), output);
    const announcer start = [&](std::string step) {
      report_.step = std::move(step);
      const detail::wire::bytes frame = detail::frame_of(report_);
      if (::write(to_parent, frame.data(), frame.size()) != std::ssize(frame)) ::_exit(1);
    };
    work(report_, start);
    start("");
    ::_exit(0);
  }

  detail::descriptor pipe_;  ///< Closed once the child has closed its end.
  pid_t child_ = 0;
  detail::frame_parser parser_;
  Report report_;
};

}  // namespace verbench::tools
