#include "mpi/world.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include <fmt/format.h>

#include <verbench/os/wait.hpp>

#include "common/output.hpp"
#include "mpi/command.hpp"

namespace verbench::tools::mpi {
namespace {

/// MPI_Init can take minutes with thousands of ranks.
constexpr std::chrono::seconds init_timeout{600};

/// The abort handler writes a file, and the file system may be what is stuck.
constexpr unsigned abort_handler_timeout_s = 20;

std::atomic<bool> got_signal = false;
world* the_world = nullptr;  // MPI error handlers take no user pointer.

extern "C" void on_signal(int /*number*/) { got_signal = true; }

error explain_mpi_error(int code, int rank, std::string_view activity) {
  int kind = 0;
  MPI_Error_class(code, &kind);
  return {failure::run_failed,
          fmt::format("MPI failed on rank {} in {}: {}", rank, activity, mpi_error_text(code)),
          kind == MPI_ERR_WIN
              ? "Open MPI 4 over TCP makes windows only with --mca osc pt2pt"
              : "run verbench-mpi why to see whether the fabric or MPI is at fault"};
}

}  // namespace

std::optional<error> error_from(const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const error& problem) {
    return problem;
  }
}

void say_if_fails(const std::function<void()>& action) noexcept {
  exit_code_of(program_name, [&] {
    action();
    return 0;
  });
}

void wait_for_rank_0() { std::this_thread::sleep_for(std::chrono::seconds(2)); }

std::string mpi_error_text(int code) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  std::ranges::replace(text, '\n', ' ');
  return text.data();
}

std::string library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  std::string line(text.data(), std::strcspn(text.data(), ",\n"));
  std::ranges::replace(line, '\t', ' ');
  // MVAPICH pads its lines to a column.
  const auto padding =
      std::ranges::unique(line, [](char a, char b) { return a == ' ' && b == ' '; });
  line.erase(padding.begin(), padding.end());
  return line;
}

std::string thread_level() {
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  switch (level) {
    case MPI_THREAD_SINGLE: return "MPI_THREAD_SINGLE";
    case MPI_THREAD_FUNNELED: return "MPI_THREAD_FUNNELED";
    case MPI_THREAD_SERIALIZED: return "MPI_THREAD_SERIALIZED";
    default: return "MPI_THREAD_MULTIPLE";
  }
}

// MPI dictates the signature.
template <class Handle>
// NOLINTNEXTLINE(cert-dcl50-cpp,modernize-avoid-variadic-functions,readability-non-const-parameter)
void world::on_error(Handle* /*where*/, int* code, ...) {
  world& self = *the_world;
  if (self.rank_ != 0) wait_for_rank_0();
  const std::scoped_lock lock(self.mutex_);
  self.fail_and_exit(explain_mpi_error(*code, self.rank_, self.activity_));
}

void world::set_error_handler(MPI_Win window) {
  MPI_Errhandler handler{};
  MPI_Win_create_errhandler(on_error<MPI_Win>, &handler);
  MPI_Win_set_errhandler(window, handler);
  MPI_Errhandler_free(&handler);
}

world::world(bool called_from_threads)
    : rank_(rank_from_launcher().value_or(0)),
      limit_(init_timeout),
      watchdog_([this](const std::stop_token& stop) { run_watchdog(stop); }) {
  const deadline began = detail::steady_now();
  if (called_from_threads) {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  } else {
    MPI_Init(nullptr, nullptr);
  }
  init_time_ = detail::steady_now() - began;
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  {
    const std::scoped_lock lock(mutex_);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  }
  the_world = this;
  MPI_Errhandler handler{};
  MPI_Comm_create_errhandler(on_error<MPI_Comm>, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);  // Derived communicators inherit it.
  MPI_Errhandler_free(&handler);
  watch("the start");
}

world::~world() {
  watch("MPI_Finalize");
  MPI_Finalize();
}

void world::watch(std::string activity, std::chrono::seconds limit) {
  const std::scoped_lock lock(mutex_);
  activity_ = std::move(activity);
  limit_ = limit;
  last_keepalive_ = detail::steady_now();
  keepalive_due_ = false;
  progress();
}

void world::on_abort(std::function<void(const error&)> handler) {
  const std::scoped_lock lock(mutex_);
  on_abort_ = std::move(handler);
  for (const int number : {SIGINT, SIGTERM})
    static_cast<void>(std::signal(number, on_abort_ ? on_signal : SIG_DFL));
}

void world::throw_if_any_failed(const std::optional<error>& problem) {
  // MPI_MINLOC carries the exit code along with the lowest rank.
  std::array<int, 2> first{problem ? rank_ : size_,
                           problem ? static_cast<int>(problem->kind()) : 0};
  MPI_Allreduce(MPI_IN_PLACE, first.data(), 1, MPI_2INT, MPI_MINLOC, MPI_COMM_WORLD);
  const auto [reporter, exit_code] = first;
  if (reporter == size_) return;
  if (problem && reporter == rank_)
    say(program_name, (rank_ == 0 ? "" : fmt::format("rank {}: ", rank_)) + problem->what());
  throw reported_error{exit_code};
}

void world::abort(int exit_code) {
  ::alarm(10);  // MPI_Abort can hang too.
  MPI_Abort(MPI_COMM_WORLD, exit_code);
  std::_Exit(exit_code);
}

void world::run_watchdog(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  std::condition_variable_any alarm;
  std::uint64_t seen = progress_;
  deadline last_progress = detail::steady_now();
  while (!alarm.wait_for(lock, stop, std::chrono::milliseconds(250),
                         [&] { return stop.stop_requested(); })) {
    if (const std::uint64_t now = progress_; std::exchange(seen, now) != now)
      last_progress = detail::steady_now();
    if (got_signal) {
      fail_and_exit({failure::run_failed, std::string(ended_by_launcher),
                     "a launcher sends one when another rank fails"});
    }
    if (limit_.count() == 0) continue;
    if (detail::expired(last_keepalive_ + (std::chrono::milliseconds(limit_) / 4))) {
      last_keepalive_ = detail::steady_now();
      keepalive_due_ = true;
    }
    if (!detail::expired(last_progress + limit_)) continue;
    fail_and_exit(
        {failure::run_failed,
         fmt::format("rank {} made no progress for {} s in {}", rank_, limit_.count(), activity_),
         "another rank or the network may be stuck"});
  }
}

void world::fail_and_exit(const error& problem) {
  ::alarm(abort_handler_timeout_s);
  stop_waiting_for_readers();
  if (rank_ == 0 || !got_signal) say(program_name, problem.what());
  if (on_abort_) on_abort_(problem);
  if (rank_ != 0 && got_signal) wait_for_rank_0();
  // An MPI call is in progress, so MPI_Abort is not allowed here. The launcher or their own
  // watchdogs end the other ranks.
  std::_Exit(static_cast<int>(problem.kind()));
}

}  // namespace verbench::tools::mpi
