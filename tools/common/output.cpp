#include "common/output.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <new>
#include <string>

#include <verbench/error.hpp>

namespace verbench::tools {
namespace {

std::atomic<int> table_descriptor = STDOUT_FILENO;
std::atomic<bool> waits_for_readers = true;

/// Returns 0 or an errno. A writable pipe takes PIPE_BUF bytes without blocking, so all waiting
/// happens in poll, where it can be cancelled.
int write_all(int fd, std::string_view text) {
  while (!text.empty()) {
    const bool cancelled = !waits_for_readers;
    pollfd reader{.fd = fd, .events = POLLOUT, .revents = 0};
    if (::poll(&reader, 1, 200) == 0) {
      if (cancelled) return ECANCELED;
      continue;
    }
    const std::string_view piece = text.substr(0, PIPE_BUF);
    const ssize_t written = ::write(fd, piece.data(), piece.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno != EINTR && errno != EAGAIN) {
      return errno;
    }
  }
  return 0;
}

void write_or_fail(int fd, std::string_view text, bool needs_reader = true) {
  const int code = write_all(fd, text);
  if (code == EPIPE && !needs_reader) return;
  if (code == ECANCELED) throw_failure("interrupted while nothing read the output");
  if (code != 0)
    detail::fail_to(fd == STDOUT_FILENO ? "write to standard output" : "write to stderr", code);
}

/// Opens /dev/null on any closed standard descriptor. Otherwise the next socket or file would get
/// that number, and would receive our output.
void open_closed_descriptors(std::string_view program) {
  const bool has_stdout = ::fcntl(STDOUT_FILENO, F_GETFD) >= 0;
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0 && ::open("/dev/null", O_RDWR) < 0)
      detail::fail_to("open /dev/null");
  }
  if (!has_stdout) say(program, "standard output is closed, so what would go there is discarded");
}

/// Built in advance, since there will be no memory when it is needed.
std::string out_of_memory_line;
std::terminate_handler previous_handler = nullptr;

/// A bad_alloc in a destructor, such as that of a JSON document, ends up here.
[[noreturn]] void on_terminate() {
  try {
    if (const std::exception_ptr cause = std::current_exception()) std::rethrow_exception(cause);
  } catch (const std::bad_alloc&) {
    [[maybe_unused]] const ssize_t written =
        ::write(STDERR_FILENO, out_of_memory_line.data(), out_of_memory_line.size());
    std::_Exit(static_cast<int>(failure::run_failed));
  } catch (...) {
    previous_handler();
  }
  previous_handler();
  std::abort();
}

/// Turns bad_alloc in a destructor, and SIGXFSZ, into a message and exit code 1 instead of a crash.
/// Only the first call has an effect.
void install_shortage_handlers(std::string_view program) {
  static std::once_flag once;
  std::call_once(once, [&] {
    // With a handler, the write fails with EFBIG. Unlike SIG_IGN, a handler does not survive exec.
    static_cast<void>(std::signal(SIGXFSZ, [](int /*signal*/) {}));
    out_of_memory_line =
        std::string(program) + ": " + detail::as_error(std::bad_alloc()).what() + '\n';
    previous_handler = std::set_terminate(on_terminate);
  });
}

}  // namespace

void print(std::string_view text) { write_or_fail(table_descriptor, text); }

void print_if_read(std::string_view text) { write_or_fail(table_descriptor, text, false); }

void reserve_stdout() { table_descriptor = STDERR_FILENO; }

void print_to_stdout(std::string_view text) { write_or_fail(STDOUT_FILENO, text); }

void stop_waiting_for_readers() { waits_for_readers = false; }

void say(std::string_view program, std::string_view text) {
  write_all(STDERR_FILENO, std::string(program) + ": " + to_printable(text) + '\n');
}

int exit_code_of(std::string_view program, const std::function<int()>& body) noexcept {
  try {
    install_shortage_handlers(program);
    open_closed_descriptors(program);
    return body();
  } catch (const std::exception& thrown) {
    const error problem = detail::as_error(thrown);
    say(program, problem.what());
    return static_cast<int>(problem.kind());
  }
}

}  // namespace verbench::tools
