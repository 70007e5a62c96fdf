// Starting the drivers, finding GPUs, and tracing calls.

#include "softnic/gpu/host.hpp"

#include <dlfcn.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <numeric>
#include <thread>

#include "softnic/model/rules.hpp"
#include "softnic/model/trace.hpp"

namespace softnic::gpu {
namespace {

std::string variable(const char* name) {
  const char* const text = std::getenv(name);
  return text != nullptr ? text : "";
}

/// Lets other threads make calls meanwhile.
void take_time(std::mutex& held, setup::number milliseconds) {
  held.unlock();
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds.value_or(0)));
  held.lock();
}

/// A list such as "2,0" ends at its first entry that is not a GPU.
std::vector<std::uint32_t> visible_gpus(const char* list, std::uint32_t gpus) {
  std::vector<std::uint32_t> visible;
  if (list == nullptr) {
    for (std::uint32_t gpu = 0; gpu < gpus; ++gpu) visible.push_back(gpu);
    return visible;
  }
  for (std::string_view rest = list; !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find(','));
    std::uint32_t gpu = gpus;
    std::from_chars(entry.data(), entry.data() + entry.size(), gpu);
    if (gpu >= gpus) break;
    visible.push_back(gpu);
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
  }
  return visible;
}

int retained_contexts(const driver& vendor) {
  return std::accumulate(vendor.contexts.begin(), vendor.contexts.end(), 0);
}

void trace_call(const char* name, int result) {
  trace_fields fields{{"name", name}, {"result", result}};
  if (void* const found = ::dlsym(RTLD_DEFAULT, "softnic_posted_wrs")) {
    const posted_wrs& posted = *reinterpret_cast<decltype(&softnic_posted_wrs)>(found)();
    fields.emplace_back("sends", posted.sends.load());
    fields.emplace_back("receives", posted.receives.load());
  }
  trace("gpu_call", fields);
}

[[gnu::destructor]] void trace_what_is_left() {
  host& gpus = host::get();
  const std::unique_lock lock(gpus.mutex, std::try_to_lock);
  if (!lock) return;
  trace("gpu_totals", {{"allocations", gpus.allocations.size()},
                       {"contexts", retained_contexts(gpus.cuda)},
                       {"dmabufs", std::ranges::count_if(gpus.exports, &exported_range::is_open)}});
}

}  // namespace

void enforce(bool holds, std::string_view rule, std::string_view detail, int otherwise) {
  if (!holds) throw refusal{violation(rule, detail, otherwise)};
}

std::uint32_t driver::gpu_of(int ordinal) const {
  require(ordinal >= 0 && ordinal < std::ssize(visible), invalid_device);
  return visible.at(static_cast<std::size_t>(ordinal));
}

/// The address may lack its domain or its function, but not both.
int driver::ordinal_at(const char* pci_address) const {
  require(pci_address != nullptr);
  for (int ordinal = 0; ordinal < std::ssize(visible); ++ordinal) {
    const std::string full = gpu_pci_address(gpu_of(ordinal));
    for (const std::string& form : {full, full.substr(5), full.substr(0, 10), "0000" + full})
      if (::strcasecmp(form.c_str(), pci_address) == 0) return ordinal;
  }
  throw refusal{invalid_device};
}

host& host::get() {
  static auto* const instance = new host;
  return *instance;
}

setup current_setup() {
  try {
    return parse_setup(variable(setup_variable));
  } catch (const std::invalid_argument& problem) {
    warn_once(std::string(setup_variable) + ": " + problem.what());
    return {};
  }
}

/// A change stops the drivers unless they are in use, so that one process can test many hosts.
void host::read_environment() {
  const std::string now = variable(setup_variable) + '\n' + variable(cuda.visible_variable) + '\n' +
                          variable(hip.visible_variable);
  if (std::exchange(environment, now) == now) return;
  config = current_setup();
  if (!allocations.empty() || retained_contexts(cuda) != 0) return;
  cuda = {cuda.visible_variable};
  hip = {hip.visible_variable};
}

void host::start(driver& vendor) {
  if (vendor.started_in == 0) {
    take_time(mutex, config.gpu_init_ms);
    inject(config.gpu_init_error);
    vendor.visible = visible_gpus(std::getenv(vendor.visible_variable), config.gpus);
    require(!vendor.visible.empty(), no_device);
    vendor.started_in = ::getpid();
  }
  enforce(vendor.started_in == ::getpid(), "gpu-fork",
          "a child cannot use a GPU driver that its parent has started", not_initialized);
}

void host::retain_context(driver& vendor, std::uint32_t gpu) {
  if (vendor.contexts.at(gpu) == 0) {
    take_time(mutex, config.gpu_context_ms);
    inject(config.gpu_context_error);
  }
  ++vendor.contexts.at(gpu);
}

int call(const char* name, const std::function<void(host&)>& body) {
  host& gpus = host::get();
  const std::scoped_lock lock(gpus.mutex);
  int result = 0;
  try {
    gpus.read_environment();
    body(gpus);
  } catch (const refusal& refused) {
    result = refused.code;
  } catch (const std::bad_alloc&) {
    result = out_of_memory;
  }
  trace_call(name, result);
  return result;
}

void copy_text(std::string_view text, char* to, int size) {
  require(to != nullptr && size > 0);
  to[text.copy(to, static_cast<std::size_t>(size) - 1)] = '\0';
}

}  // namespace softnic::gpu
