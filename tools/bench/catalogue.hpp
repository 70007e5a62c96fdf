#pragma once
// Every benchmark program, for the subcommands that run any of them. It links all the loops.

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "bench/arguments.hpp"
#include "bench/program.hpp"

namespace verbench::tools {

struct benchmark_program {
  std::string_view name;
  std::vector<compiled_variant> (*variants)();
  test_mode mode = test_mode::plain;

  [[nodiscard]] program_info info() const { return {name, variants().front().id, true, mode}; }
};

inline constexpr std::string_view mix_program = "verbench mix";

inline constexpr std::array catalogue{
    benchmark_program{"ib_send_bw", slice<for_programs::send & for_programs::bw>},
    benchmark_program{"ib_write_bw", slice<for_programs::write & for_programs::bw>},
    benchmark_program{"ib_read_bw", slice<for_programs::read & for_programs::bw>},
    benchmark_program{"ib_atomic_bw", slice<for_programs::atomic & for_programs::bw>},
    benchmark_program{"ib_send_lat", slice<for_programs::send & for_programs::lat>},
    benchmark_program{"ib_write_lat", slice<for_programs::write & for_programs::lat>},
    benchmark_program{"ib_read_lat", slice<for_programs::read & for_programs::lat>},
    benchmark_program{"ib_atomic_lat", slice<for_programs::atomic & for_programs::lat>},
    benchmark_program{"raw_ethernet_bw", slice<for_programs::raw & for_programs::bw>},
    benchmark_program{"raw_ethernet_lat", slice<for_programs::raw & for_programs::lat>},
    benchmark_program{"raw_ethernet_burst_lat", slice<for_programs::raw & for_programs::lat>,
                      test_mode::bursts},
    benchmark_program{"raw_ethernet_fs_rate", slice<for_programs::raw & for_programs::lat>,
                      test_mode::flow_rules},
    benchmark_program{mix_program, mix_slice},
};

/// The ib_* programs.
inline constexpr std::span connected_programs = std::span(catalogue).first<8>();

/// Null if there is none.
inline const benchmark_program* program_named(std::string_view name) {
  for (const benchmark_program& each : catalogue) {
    if (each.name == name) return &each;
  }
  return nullptr;
}

inline std::vector<compiled_variant> variants_of(std::span<const benchmark_program> programs) {
  std::vector<compiled_variant> all;
  for (const benchmark_program& each : programs) {
    for (const compiled_variant& variant : each.variants()) all.push_back(variant);
  }
  return all;
}

}  // namespace verbench::tools
