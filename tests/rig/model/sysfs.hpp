#pragma once
// The sysfs files by which libibverbs finds the devices and chooses their providers.

#include <filesystem>
#include <fstream>

#include "fabric.hpp"

namespace rig {

struct pci_function {
  std::string_view driver;
  u16 vendor = 0;
  u16 part = 0;
  std::string_view node_type;
};

inline constexpr u32 uverbs_major = 231;
inline constexpr u32 first_uverbs_minor = 192;

inline void write_sysfs_file(const std::filesystem::path& path, std::string_view text) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path) << text << '\n';
}

/// As in "0002:c903:0000:0001".
inline std::string in_groups(byte_view bytes) {
  std::string text = hex(bytes.first(2));
  for (std::size_t i = 2; i < bytes.size(); i += 2) text += ":" + hex(bytes.subspan(i, 2));
  return text;
}

inline void describe_in_sysfs(const std::filesystem::path& root, u32 device,
                              const std::string& device_name, const pci_function& pci) {
  const std::filesystem::path verbs = root / "class/infiniband_verbs";
  const std::filesystem::path node = verbs / fmt::format("uverbs{}", device);
  write_sysfs_file(verbs / "abi_version", "6");
  write_sysfs_file(node / "abi_version", "1");
  write_sysfs_file(node / "ibdev", device_name);
  write_sysfs_file(node / "dev", fmt::format("{}:{}", uverbs_major, first_uverbs_minor + device));

  const std::filesystem::path own = root / "class/infiniband" / device_name;
  const std::array gid = gid_of(device);
  write_sysfs_file(own / "node_type", pci.node_type);
  write_sysfs_file(own / "node_guid", in_groups(byte_view(gid).last(8)));
  write_sysfs_file(
      own / "device/modalias",
      fmt::format("pci:v{0:08X}d{1:08X}sv{0:08X}sd00000001bc02sc07i00", pci.vendor, pci.part));
  write_sysfs_file(own / "device/uevent", fmt::format("DRIVER={}\nPCI_ID={:04X}:{:04X}", pci.driver,
                                                      pci.vendor, pci.part));
  write_sysfs_file(own / "ports/1/gids/0", in_groups(gid));
  write_sysfs_file(own / "ports/1/pkeys/0", "0xffff");
  write_sysfs_file(own / "ports/1/rate", "100 Gb/sec (4X EDR)");
}

}  // namespace rig
