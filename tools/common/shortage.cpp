#include "common/shortage.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <new>
#include <string>

#include <verbench/error.hpp>

namespace verbench::tools {
namespace {

/// Made beforehand, since there will be no memory for it.
std::string out_of_memory_line;
std::terminate_handler usual_handler = nullptr;

/// A destructor that allocates, as a JSON document's does, cannot pass the exception on.
[[noreturn]] void on_terminate() {
  try {
    if (const std::exception_ptr cause = std::current_exception()) std::rethrow_exception(cause);
  } catch (const std::bad_alloc&) {
    [[maybe_unused]] const ssize_t written =
        ::write(STDERR_FILENO, out_of_memory_line.data(), out_of_memory_line.size());
    std::_Exit(static_cast<int>(failure::run_failed));
  } catch (...) {
    usual_handler();
  }
  usual_handler();
  std::abort();
}

}  // namespace

void expect_shortages(std::string_view program) {
  static std::once_flag once;
  std::call_once(once, [&] {
    // The write then fails, and says why. Unlike SIG_IGN, a handler is not passed on to a program.
    static_cast<void>(std::signal(SIGXFSZ, [](int /*signal*/) {}));
    out_of_memory_line =
        std::string(program) + ": " + detail::as_error(std::bad_alloc()).what() + '\n';
    usual_handler = std::set_terminate(on_terminate);
  });
}

}  // namespace verbench::tools
