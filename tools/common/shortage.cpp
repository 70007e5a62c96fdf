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

}  // namespace

void install_shortage_handlers(std::string_view program) {
  static std::once_flag once;
  std::call_once(once, [&] {
    // With a handler, the write fails with EFBIG. Unlike SIG_IGN, a handler is not inherited by
    // exec.
    static_cast<void>(std::signal(SIGXFSZ, [](int /*signal*/) {}));
    out_of_memory_line =
        std::string(program) + ": " + detail::as_error(std::bad_alloc()).what() + '\n';
    previous_handler = std::set_terminate(on_terminate);
  });
}

}  // namespace verbench::tools
