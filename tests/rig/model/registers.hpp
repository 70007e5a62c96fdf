#pragma once
// Pages of device registers. They are mapped with no access, and the handler of the fault does what
// the instruction meant. So the NIC sees each store as it happens, whoever wrote the code.
//
// The fault comes from a known kind of instruction, never from inside libc, so the handler may
// allocate and lock.

#include <csignal>
#include <functional>
#include <map>

#include "fabric.hpp"
#include "instruction_counter.hpp"
#include "x86.hpp"

namespace rig {

/// Offsets are within the page.
struct register_page {
  std::function<void(u32 offset, byte_view stored)> on_store{};
  std::function<u32(u32 offset)> on_load{};
};

class register_pages {
 public:
  /// The program unmaps the page.
  void* add(register_page page) {
    catch_faults();
    void* const address = ::mmap(nullptr, page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(address != MAP_FAILED, ENOMEM);
    pages_[address_of(address)] = std::move(page);
    return address;
  }

 private:
  /// A test framework may have replaced the handler since the last call.
  void catch_faults() {
    struct sigaction action{};
    struct sigaction replaced{};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = on_fault;
    ::sigfillset(&action.sa_mask);
    ::sigaction(SIGSEGV, &action, &replaced);
    if (replaced.sa_sigaction != on_fault) programs_handler_ = replaced;
  }

  static void on_fault(int /*signal*/, siginfo_t* fault, void* context) {
    const int saved_errno = errno;
    process_wide<register_pages>().emulate(address_of(fault->si_addr),
                                           static_cast<ucontext_t*>(context)->uc_mcontext);
    errno = saved_errno;
  }

  void emulate(u64 address, mcontext_t& cpu) {
    const fabric_lock lock;
    const auto offset = static_cast<u32>(address % page_size);
    const auto found = pages_.find(address - offset);
    if (found == pages_.end()) {
      ::sigaction(SIGSEGV, &programs_handler_, nullptr);  // A real crash. It will fault again.
      return;
    }
    const register_page& page = found->second;
    const std::optional<x86::move> move = x86::decode_move(cpu);
    if (!move) {
      give_up(
          "only a plain mov of 4, 8 or 16 bytes can access a register, and not the instruction " +
          hex({x86::next_instruction(cpu), 8}));
    }
    if (move->loaded == nullptr && page.on_store) {
      page.on_store(offset, byte_view(move->stored).first(move->size));
    } else if (move->loaded != nullptr && page.on_load && move->size == 4) {
      *move->loaded = page.on_load(offset);
    } else {
      violation("bad-register", "a {} of {} bytes at offset {:#x} of a page that takes none",
                move->loaded != nullptr ? "load" : "store", move->size, offset);
    }
    cpu.gregs[REG_RIP] += move->instruction_length;
    if (settings.count_wqes != 0) process_wide<instruction_counter>().after_access(cpu);
  }

  std::map<u64, register_page> pages_;
  struct sigaction programs_handler_{};
};

}  // namespace rig
