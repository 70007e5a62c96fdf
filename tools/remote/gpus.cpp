#include "remote/gpus.hpp"

#include <string>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/config/option_table.hpp>
#include <verbench/setup/gpu_selection.hpp>

namespace verbench::tools {

std::vector<const option_descriptor*> gpu_options() {
  std::vector<const option_descriptor*> found;
  for (const option_descriptor& option : option_table) {
    if (option.flag.section == help_section::gpu &&
        option.field != option_field(&options::cuda_memory_type))
      found.push_back(&option);
  }
  return found;
}

std::chrono::seconds gpu_start_allowance(const options& opts) {
  return 2 * detail::gpu_start_limit(opts);
}

memory_kind installed_gpu_kind(const options& opts) {
  std::vector<std::string> lacks;
  for (const memory_kind kind : {memory_kind::cuda, memory_kind::rocm}) {
    options wanted = opts;
    set_memory(wanted, {kind});
    try {
      detail::no_peer_monitor alone(opts.stop);
      detail::gpu_selection selection(wanted);
      selection.begin(wanted);
      selection.await_driver(alone);
      return kind;
    } catch (const error& problem) {
      if (problem.kind() != failure::unsupported) throw;
      lacks.push_back(problem.cause());
    }
  }
  throw_unsupported(fmt::format("this host has no usable GPU: {}", fmt::join(lacks, ", and ")),
                    "see verbench info");
}

void held_gpus::open(const options& opts, const host& nic) {
  if (!memory_of(opts).is_gpu()) return;
  detail::no_peer_monitor alone(opts.stop);
  detail::gpu_selection selection(opts);
  selection.begin(opts);
  selection.await_driver(alone);
  opened_.push_back(selection.open_near(detail::likeliest_port(nic.device, nic.device_port),
                                        opts.data_direct, alone));
}

void held_gpus::keep(role side, const memory_info& memory) {
  if (!memory.ordinal) return;
  const auto driver = detail::gpu::load_driver(memory.kind);
  kept_.at(side == role::client ? 0 : 1) =
      driver->open(detail::gpu::find_device(*driver, memory.ordinal));
}

}  // namespace verbench::tools
