#pragma once
// The two forms in which libibverbs sends a command to the kernel: write() and ioctl().

#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "fabric.hpp"

namespace rig {

/// A request, and the room for its response.
struct exchange {
  byte_view in;
  std::span<u8> out;

  template <class Request>
  [[nodiscard]] Request read() const {
    return load<Request>(in);
  }
  template <class Response>
  void reply(const Response& response) const {
    store(out, response);
  }
};

/// A command sent by write(). Its request and its response each have a part for the kernel's core,
/// followed by a part for the driver.
class write_command {
 public:
  explicit write_command(byte_view bytes) {
    const auto header = load<ib_uverbs_cmd_hdr>(bytes);
    const byte_view body = bytes.subspan(sizeof header);
    number_ = header.command;
    u8* const response = pointer_to(load<u64>(body));
    if (is_extended()) {
      const auto lengths = load<ib_uverbs_ex_cmd_hdr>(body);
      core = {body.subspan(sizeof lengths, header.in_words * 8UL),
              {response, header.out_words * 8UL}};
      driver = {body.subspan(sizeof lengths + core.in.size()),
                {response + core.out.size(), lengths.provider_out_words * 8UL}};
    } else {
      core = {body, {response, header.out_words * 4UL}};
    }
    std::ranges::fill(core.out, 0);
    std::ranges::fill(driver.out, 0);
  }

  [[nodiscard]] u32 number() const { return number_; }
  [[nodiscard]] bool is_extended() const { return number_ & IB_USER_VERBS_CMD_FLAG_EXTENDED; }

  /// Sets `driver` for a plain command, which does not say where the core's parts end.
  template <class Request, class Response>
  void split() {
    if (is_extended()) return;
    driver = {core.in.subspan(sizeof(Request)), core.out.subspan(sizeof(Response))};
    core = {core.in.first(sizeof(Request)), core.out.first(sizeof(Response))};
  }

  /// Reads either form of a request. The plain one starts with the response's address, and then
  /// has the first fields of the extended one.
  template <class Extended>
  [[nodiscard]] Extended read_as_extended() const {
    return load<Extended>(is_extended() ? core.in : core.in.subspan(sizeof(u64)));
  }

  exchange core;
  exchange driver;

 private:
  u32 number_ = 0;
};

/// A command sent by ioctl(): a method of an object, with a list of attributes.
class ioctl_command {
 public:
  explicit ioctl_command(ib_uverbs_ioctl_hdr& header) : header_(header) {}

  [[nodiscard]] bool is(u32 object_id, u32 method_id) const {
    return header_.object_id == object_id && header_.method_id == method_id;
  }

  /// An input of up to 8 bytes is in the attribute itself.
  [[nodiscard]] byte_view input(u32 id) const {
    const ib_uverbs_attr* const found = find(id);
    if (found == nullptr) return {};
    return found->len <= 8 ? bytes_of(found->data).first(found->len)
                           : byte_view(pointer_to(found->data), found->len);
  }

  [[nodiscard]] std::span<u8> output(u32 id) const {
    ib_uverbs_attr* const found = find(id);
    if (found == nullptr) return {};
    found->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
    return {pointer_to(found->data), found->len};
  }

  /// The handle of an existing object.
  [[nodiscard]] u32 handle(u32 id) const {
    require(find(id) != nullptr);
    return static_cast<u32>(find(id)->data);
  }

  /// Returns a new object's handle or descriptor.
  void set_handle(u32 id, u64 handle) const {
    require(find(id) != nullptr);
    find(id)->data = handle;
  }

 private:
  [[nodiscard]] ib_uverbs_attr* find(u32 id) const {
    for (ib_uverbs_attr& attribute : std::span(&header_.attrs[0], header_.num_attrs))
      if (attribute.attr_id == id) return &attribute;
    return nullptr;
  }

  ib_uverbs_ioctl_hdr& header_;
};

}  // namespace rig
