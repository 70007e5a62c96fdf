// The timed operations of the two-sided tests: ping-pong, stream and exchange.

#include <mpi.h>

#include <cstddef>
#include <vector>

#include "mpi/benchmarks/loops.hpp"

namespace verbench::tools::mpi::benchmarks {
namespace {

constexpr int data_tag = 1;
constexpr int reply_tag = 2;

/// With P pairs, rank i < P initiates and rank i + P responds. Any further ranks are idle.
struct pairing {
  explicit pairing(const size_context& ctx)
      : initiates(ctx.rank() < ctx.table.pairs),
        responds(!initiates && ctx.rank() < 2 * ctx.table.pairs),
        partner(ctx.rank() + (initiates ? ctx.table.pairs : -ctx.table.pairs)) {}

  bool initiates;
  bool responds;
  int partner;
};

/// Messages of one size, to and from one partner.
class channel {
 public:
  channel(const size_context& ctx, int partner, std::size_t distinct_buffers = 1)
      : out_(ctx.slots_for(ctx.run.bytes, distinct_buffers)),
        in_(ctx.slots_for(ctx.run.bytes, distinct_buffers)),
        count_(ctx.count()),
        type_(ctx.type()),
        comm_(ctx.comm()),
        rank_(ctx.rank()),
        partner_(partner),
        source_(ctx.test().traits.any_source ? MPI_ANY_SOURCE : partner) {}

  void send(int tag = data_tag) { MPI_Send(out_.next(), count_, type_, partner_, tag, comm_); }
  void receive(int tag = data_tag) {
    MPI_Recv(in_.next(), count_, type_, source_, tag, comm_, MPI_STATUS_IGNORE);
  }
  void post_send(MPI_Request& sending, int tag = data_tag) {
    MPI_Isend(out_.next(), count_, type_, partner_, tag, comm_, &sending);
  }
  void post_receive(MPI_Request& receiving) {
    MPI_Irecv(in_.next(), count_, type_, source_, data_tag, comm_, &receiving);
  }
  void prepare_send(MPI_Request& sending) {
    MPI_Send_init(out_.next(), count_, type_, partner_, data_tag, comm_, &sending);
  }
  void prepare_receive(MPI_Request& receiving) {
    MPI_Recv_init(in_.next(), count_, type_, source_, data_tag, comm_, &receiving);
  }
  /// Sends on this channel and receives on `other`, with MPI_Sendrecv.
  void send_while_receiving(channel& other) {
    MPI_Sendrecv(out_.next(), count_, type_, partner_, data_tag, other.in_.next(), count_, type_,
                 other.source_, data_tag, comm_, MPI_STATUS_IGNORE);
  }

  void stage_send(data_validator& validator, std::size_t slot = 0, std::size_t part = 0) const {
    validator.write(out_[slot], content::message(rank_, part));
  }
  void stage_receive(data_validator& validator, std::size_t slot = 0, std::size_t part = 0) const {
    validator.expect(in_[slot], content::message(partner_, part));
  }

 private:
  buffers out_;
  buffers in_;
  int count_;
  MPI_Datatype type_;
  MPI_Comm comm_;
  int rank_;
  int partner_;
  int source_;
};

/// MPI requests. The destructor frees the persistent ones.
class request_list {
 public:
  explicit request_list(std::size_t count) : requests_(count, MPI_REQUEST_NULL) {}
  request_list(const request_list&) = delete;
  request_list& operator=(const request_list&) = delete;
  ~request_list() {
    for (MPI_Request& each : requests_) {
      if (each != MPI_REQUEST_NULL) MPI_Request_free(&each);
    }
  }

  MPI_Request& operator[](std::size_t index) { return requests_[index]; }
  void start_all() { MPI_Startall(static_cast<int>(requests_.size()), requests_.data()); }
  void wait_all() {
    MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
  }
  void start_and_wait(std::size_t index) {
    MPI_Start(&requests_[index]);
    MPI_Wait(&requests_[index], MPI_STATUS_IGNORE);
  }

 private:
  std::vector<MPI_Request> requests_;
};

/// On both sides, `start` ends with the send.
template <form Form>
class ping_pong {
 public:
  explicit ping_pong(const size_context& ctx) : role_(ctx), channel_(ctx, role_.partner) {
    if constexpr (Form == form::persistent) {
      channel_.prepare_send(prepared_[outward]);
      channel_.prepare_receive(prepared_[inward]);
    }
  }

  void start() {
    if (role_.responds) receive();
    send();
  }
  void finish() {
    if (role_.initiates) receive();
  }
  void stage(data_validator& validator) const {
    channel_.stage_send(validator);
    channel_.stage_receive(validator);
  }

 private:
  static constexpr std::size_t outward = 0;
  static constexpr std::size_t inward = 1;

  void send() { Form == form::persistent ? prepared_.start_and_wait(outward) : channel_.send(); }
  void receive() {
    Form == form::persistent ? prepared_.start_and_wait(inward) : channel_.receive();
  }

  pairing role_;
  channel channel_;
  request_list prepared_{2};
};

/// A window of messages in one or both directions. A one-byte reply follows, except in osu_bibw.
template <form Form>
class stream {
 public:
  explicit stream(const size_context& ctx)
      : role_(ctx),
        receives_(role_.responds || (role_.initiates && ctx.test().traits.both_ways) ? ctx.batch()
                                                                                     : 0),
        sends_(role_.initiates || (role_.responds && ctx.test().traits.both_ways) ? ctx.batch()
                                                                                  : 0),
        replies_(!ctx.test().traits.both_ways || !ctx.test().is_osu()),
        comm_(ctx.comm()),
        channel_(ctx, role_.partner, ctx.args.buffer_per_message ? ctx.batch() : 1),
        pending_(receives_ + sends_) {
    if constexpr (Form == form::persistent) {
      for (std::size_t i = 0; i < receives_; ++i) channel_.prepare_receive(pending_[i]);
      for (std::size_t i = 0; i < sends_; ++i) channel_.prepare_send(pending_[receives_ + i]);
    }
  }

  void start() {
    if constexpr (Form == form::persistent) {
      pending_.start_all();
    } else {
      for (std::size_t i = 0; i < receives_; ++i) channel_.post_receive(pending_[i]);
      for (std::size_t i = 0; i < sends_; ++i) channel_.post_send(pending_[receives_ + i]);
    }
  }

  void finish() {
    if (!role_.initiates && !role_.responds) return;
    pending_.wait_all();
    if (!replies_) return;
    char reply = 0;
    if (role_.initiates) {
      MPI_Recv(&reply, 1, MPI_CHAR, role_.partner, reply_tag, comm_, MPI_STATUS_IGNORE);
    } else {
      MPI_Send(&reply, 1, MPI_CHAR, role_.partner, reply_tag, comm_);
    }
  }

  void stage(data_validator& validator) const {
    for (std::size_t i = 0; i < receives_; ++i) channel_.stage_receive(validator, i, i);
    for (std::size_t i = 0; i < sends_; ++i) channel_.stage_send(validator, i, i);
  }

 private:
  pairing role_;
  std::size_t receives_;
  std::size_t sends_;
  bool replies_;
  MPI_Comm comm_;
  channel channel_;
  request_list pending_;
};

/// Every rank sends to the right and receives from the left. IMB's Exchange also does the reverse.
class ring_exchange {
 public:
  explicit ring_exchange(const size_context& ctx)
      : in_one_call_(ctx.test().call == call::sendrecv),
        leftward_too_(!in_one_call_ && ctx.test().peers == peers::ring),
        left_(ctx, ctx.left()),
        right_(ctx, ctx.right()) {}

  void start() {
    if (in_one_call_) return right_.send_while_receiving(left_);
    right_.post_send(sending_[0], rightward);
    if (leftward_too_) left_.post_send(sending_[1], leftward);
  }

  void finish() {
    if (in_one_call_) return;
    left_.receive(rightward);
    if (leftward_too_) right_.receive(leftward);
    sending_.wait_all();
  }

  void stage(data_validator& validator) const {
    right_.stage_send(validator, 0, rightward);
    left_.stage_receive(validator, 0, rightward);
    if (!leftward_too_) return;
    left_.stage_send(validator, 0, leftward);
    right_.stage_receive(validator, 0, leftward);
  }

 private:
  // With two ranks, the left and right neighbour are the same, so tags tell the directions apart.
  static constexpr int rightward = 1;
  static constexpr int leftward = 2;

  bool in_one_call_;
  bool leftward_too_;
  channel left_;
  channel right_;
  request_list sending_{leftward_too_ ? 2U : 1U};
};

template <operation Work>
optional_timing time_pairs(const size_context& ctx, int directions) {
  Work work(ctx);
  if (ctx.validator != nullptr) return validated(work, ctx);
  const bool synchronized = ctx.test().is_osu() && ctx.test().layout == layout::message_rate;
  if (pairing(ctx).initiates)
    return synchronized ? time_each(work, ctx) : back_to_back(work, ctx, directions);
  if (synchronized) {
    time_each(work, ctx);
  } else {
    run_untimed(work, ctx);
  }
  return std::nullopt;
}

}  // namespace

optional_timing run_ping_pong(const size_context& ctx) {
  return ctx.test().traits.form == form::persistent
             ? time_pairs<ping_pong<form::persistent>>(ctx, 2)
             : time_pairs<ping_pong<form::blocking>>(ctx, 2);
}

optional_timing run_stream(const size_context& ctx) {
  return ctx.test().traits.form == form::persistent ? time_pairs<stream<form::persistent>>(ctx, 1)
                                                    : time_pairs<stream<form::nonblocking>>(ctx, 1);
}

optional_timing run_exchange(const size_context& ctx) {
  ring_exchange work(ctx);
  return ctx.validator != nullptr ? validated(work, ctx) : back_to_back(work, ctx);
}

}  // namespace verbench::tools::mpi::benchmarks
