#pragma once
// Counts a thread's instructions from one doorbell to a later one, by single-stepping it. The
// processor does not step through signal handlers, so the rig's own work is never counted.

#include <dlfcn.h>
#include <link.h>
#include <x86intrin.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <memory_resource>

#include "fabric.hpp"
#include "faults.hpp"
#include "x86.hpp"

namespace rig {

class instruction_counter {
 public:
  /// Called after each register access that the rig has emulated.
  void after_access(mcontext_t& cpu) {
    if (thread_ == 0 && wqes_read >= settings.count_from) start(cpu);
    if (thread_ != ::gettid() || (cpu.gregs[REG_EFL] & trap_flag) == 0) return;
    if (wqes_read - first_wqe_ < settings.count_wqes) return count_next_instruction(cpu);
    cpu.gregs[REG_EFL] &= ~trap_flag;
    write_counts();
  }

 private:
  static constexpr greg_t trap_flag = 0x100;

  void start(mcontext_t& cpu) {
    struct sigaction action{};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int, siginfo_t*, void* context) {
      process_wide<instruction_counter>().count_next_instruction(
          static_cast<ucontext_t*>(context)->uc_mcontext);
    };
    ::sigaction(SIGTRAP, &action, nullptr);
    thread_ = ::gettid();
    first_wqe_ = wqes_read;
    clock_ = __rdtsc();
    cpu.gregs[REG_EFL] |= trap_flag;
  }

  void count_next_instruction(mcontext_t& cpu) {
    do {
      const u8* const code = x86::next_instruction(cpu);
      if (code == previous_) return;  // A `rep` instruction traps after each repetition.
      previous_ = code;
      ++counts_[code];
      ++clock_;
    } while (emulate_clock_read(cpu));
  }

  /// Stepping is thousands of times slower than running, which would make a loop's once-a-
  /// millisecond work look frequent. So `rdtsc` reads a clock that ticks once per instruction.
  bool emulate_clock_read(mcontext_t& cpu) const {
    const u8* const code = x86::next_instruction(cpu);
    if (code[0] != 0x0f || code[1] != 0x31) return false;
    cpu.gregs[REG_RAX] = static_cast<u32>(clock_);
    cpu.gregs[REG_RDX] = static_cast<u32>(clock_ >> 32);
    cpu.gregs[REG_RIP] += 2;
    return true;
  }

  /// The number of WQEs, then a line for each instruction: its count, its address and its file.
  void write_counts() const {
    std::string text = std::to_string(wqes_read - first_wqe_);
    for (const auto& [code, count] : counts_) {
      Dl_info symbol{};
      link_map* file = nullptr;
      if (::dladdr1(code, &symbol, reinterpret_cast<void**>(&file), RTLD_DL_LINKMAP) == 0)
        give_up("an instruction is in no file");
      const std::string path = *file->l_name != '\0'
                                   ? file->l_name
                                   : std::filesystem::read_symlink("/proc/self/exe").string();
      text += fmt::format("\n{} {:#x} {}", count, address_of(code) - file->l_addr, path);
    }
    append_line("instructions", text);
  }

  pid_t thread_ = 0;
  u64 first_wqe_ = 0;
  u64 clock_ = 0;
  const u8* previous_ = nullptr;
  // A step can interrupt malloc, so the map must not call it.
  std::pmr::monotonic_buffer_resource memory_{::operator new(1 << 24), 1 << 24};
  std::pmr::map<const u8*, u64> counts_{&memory_};
};

}  // namespace rig
