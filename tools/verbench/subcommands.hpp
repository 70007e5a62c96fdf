#pragma once
// Each takes its own name and arguments, and returns an exit code or throws `error`.

#include <span>

namespace verbench::tools {

int run_asm(std::span<char*> words);
int run_check(std::span<char*> argv);
int compare(std::span<char*> arguments);
int gpu_check(std::span<char*> argv);
int info(std::span<char*> argv);
int make_report(std::span<char*> argv);
int serve(std::span<char*> words);
int run_soak(std::span<char*> words);
int soft(std::span<char*> argv);
int run_suite(std::span<char*> argv);
int run_tune(std::span<char*> words);

}  // namespace verbench::tools
