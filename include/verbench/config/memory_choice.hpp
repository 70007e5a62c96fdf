#pragma once
// Which memory the options ask for: the host's, or that of a GPU.

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <verbench/config/options.hpp>
#include <verbench/error.hpp>
#include <verbench/measure/memory_info.hpp>

namespace verbench {

/// With neither an ordinal nor an address, the GPU is the one nearest the NIC.
struct memory_choice {
  memory_kind kind = memory_kind::host;
  std::optional<std::uint32_t> ordinal{};
  std::string pci_address{};  ///< As sysfs spells it.

  [[nodiscard]] bool is_gpu() const {
    return kind == memory_kind::cuda || kind == memory_kind::rocm;
  }
  [[nodiscard]] bool takes_nearest_gpu() const {
    return is_gpu() && !ordinal && pci_address.empty();
  }

  /// The GPU as `cuda_gpu` and `rocm_gpu` name it.
  [[nodiscard]] std::string gpu() const {
    if (ordinal) return std::to_string(*ordinal);
    return pci_address.empty() ? "auto" : pci_address;
  }

  friend bool operator==(const memory_choice&, const memory_choice&) = default;
};

namespace detail {

inline std::optional<std::uint32_t> whole_number(std::string_view text, int base) {
  std::uint32_t value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (problem != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// Takes the forms that CUDA takes, [DOMAIN:]BUS:DEVICE[.FUNCTION], and gives sysfs's.
inline std::optional<std::string> parse_pci_address(std::string_view text) {
  if (text.find(':') == std::string_view::npos) return std::nullopt;
  const auto take_last = [&](char separator) -> std::optional<std::uint32_t> {
    const std::size_t at = text.rfind(separator);
    const std::string_view part = text.substr(at + 1);
    text = at == std::string_view::npos ? "0" : text.substr(0, at);
    return whole_number(part, 16);
  };
  const auto function = text.find('.') != std::string_view::npos ? take_last('.') : 0U;
  const auto device = take_last(':');
  const auto bus = take_last(':');
  const auto domain = whole_number(text, 16);
  if (!domain || bus.value_or(256) > 255 || device.value_or(32) > 31 || function.value_or(8) > 7)
    return std::nullopt;
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", *domain, bus.value_or(0), device.value_or(0),
                     function.value_or(0));
}

/// `gpu` is an ordinal, a PCI address or "auto".
inline std::optional<memory_choice> parse_gpu(memory_kind kind, std::string_view gpu) {
  if (gpu == "auto") return memory_choice{kind};
  if (const auto ordinal = whole_number(gpu, 10)) return memory_choice{kind, ordinal};
  if (const auto address = parse_pci_address(gpu)) return memory_choice{kind, {}, *address};
  return std::nullopt;
}

inline bool wants_dmabuf(const options& opts) {
  return opts.cuda_dmabuf || opts.cuda_pcie_mapping || opts.data_direct || opts.rocm_dmabuf;
}

}  // namespace detail

/// Reads "host", "cuda:GPU" or "rocm:GPU". `option` names where the text came from, for the error.
inline memory_choice parse_memory_choice(std::string_view text, std::string_view option) {
  if (text == name(memory_kind::host)) return {};
  for (const memory_kind kind : {memory_kind::cuda, memory_kind::rocm}) {
    const std::string prefix = fmt::format("{}:", name(kind));
    if (!text.starts_with(prefix)) continue;
    if (const auto choice = detail::parse_gpu(kind, text.substr(prefix.size()))) return *choice;
  }
  throw_usage(fmt::format("{} '{}' names no memory", option, to_printable(text.substr(0, 64))),
              "use host, cuda:GPU or rocm:GPU, where GPU is a number, a PCI address or auto");
}

/// The text that `parse_memory_choice` reads.
inline std::string to_text(const memory_choice& choice) {
  if (!choice.is_gpu()) return std::string(name(choice.kind));
  return fmt::format("{}:{}", name(choice.kind), choice.gpu());
}

/// This side's memory. Throws `error` if an option names no GPU.
inline memory_choice memory_of(const options& opts) {
  const auto gpu = [](memory_kind kind, const std::string& text, std::string_view option) {
    if (const auto choice = detail::parse_gpu(kind, text)) return *choice;
    throw_usage(fmt::format("{} '{}' names no GPU", option, to_printable(text.substr(0, 64))),
                "use a number, a PCI address such as 0000:3b:00.0, or auto");
  };
  if (!opts.cuda_bus_id.empty()) {
    if (const auto address = detail::parse_pci_address(opts.cuda_bus_id))
      return {memory_kind::cuda, {}, *address};
    throw_usage(fmt::format("`cuda_bus_id` '{}' is not a PCI address",
                            to_printable(opts.cuda_bus_id.substr(0, 64))),
                "use one such as 0000:3b:00.0, which verbench info shows");
  }
  if (!opts.cuda_gpu.empty()) return gpu(memory_kind::cuda, opts.cuda_gpu, "`cuda_gpu`");
  if (!opts.rocm_gpu.empty()) return gpu(memory_kind::rocm, opts.rocm_gpu, "`rocm_gpu`");
  return {opts.allocate_device_memory ? memory_kind::device : memory_kind::host};
}

/// Makes `opts` ask for `choice`, and drops the options that suit only another kind of memory.
inline void set_memory(options& opts, const memory_choice& choice) {
  const bool cuda = choice.kind == memory_kind::cuda;
  const bool rocm = choice.kind == memory_kind::rocm;
  opts.cuda_gpu = cuda ? choice.gpu() : "";
  opts.rocm_gpu = rocm ? choice.gpu() : "";
  opts.cuda_bus_id.clear();
  opts.allocate_device_memory = {};
  if (!rocm) opts.rocm_dmabuf = false;
  if (cuda) return;
  opts.cuda_dmabuf = opts.cuda_pcie_mapping = opts.data_direct = false;
  opts.cuda_memory_type.reset();
}

}  // namespace verbench
