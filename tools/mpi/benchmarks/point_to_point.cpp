// The exercises of two-sided tests: ping-pong, stream and exchange.

#include <mpi.h>

#include <cstddef>
#include <vector>

#include "mpi/benchmarks/loops.hpp"

namespace verbench::tools::mpi::level {
namespace {

constexpr int data_tag = 1;
constexpr int reply_tag = 2;

/// The first ranks lead, and each has a partner among the next as many. Any others have none.
struct pairing {
  explicit pairing(const trial& given)
      : leads(given.rank() < given.planned.pairs),
        follows(!leads && given.rank() < 2 * given.planned.pairs),
        partner(given.rank() + (leads ? given.planned.pairs : -given.planned.pairs)) {}

  bool leads;
  bool follows;
  int partner;
};

/// Messages of one size, to and from one partner.
class channel {
 public:
  channel(const trial& given, int partner, std::size_t distinct_buffers = 1)
      : out_(given.slots_for(given.run.bytes, distinct_buffers)),
        in_(given.slots_for(given.run.bytes, distinct_buffers)),
        count_(given.count()),
        type_(given.type()),
        comm_(given.comm()),
        rank_(given.rank()),
        partner_(partner),
        source_(given.what().has.any_source ? MPI_ANY_SOURCE : partner) {}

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
  /// Sends to this partner while it receives from that of `other`.
  void send_while_receiving(channel& other) {
    MPI_Sendrecv(out_.next(), count_, type_, partner_, data_tag, other.in_.next(), count_, type_,
                 other.source_, data_tag, comm_, MPI_STATUS_IGNORE);
  }

  void stage_send(ledger& data, std::size_t slot = 0, std::size_t part = 0) const {
    data.write(out_[slot], content::message(rank_, part));
  }
  void stage_receive(ledger& data, std::size_t slot = 0, std::size_t part = 0) const {
    data.expect(in_[slot], content::message(partner_, part));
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

/// Requests, of which the persistent ones are freed at the end.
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

  MPI_Request& operator[](std::size_t place) { return requests_[place]; }
  void start_all() { MPI_Startall(static_cast<int>(requests_.size()), requests_.data()); }
  void wait_all() {
    MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
  }
  void start_and_wait(std::size_t place) {
    MPI_Start(&requests_[place]);
    MPI_Wait(&requests_[place], MPI_STATUS_IGNORE);
  }

 private:
  std::vector<MPI_Request> requests_;
};

/// Each side's first half ends with its send.
template <form Form>
class ping_pong {
 public:
  explicit ping_pong(const trial& given) : role_(given), line_(given, role_.partner) {
    if constexpr (Form == form::persistent) {
      line_.prepare_send(prepared_[outward]);
      line_.prepare_receive(prepared_[inward]);
    }
  }

  void start() {
    if (role_.follows) receive();
    send();
  }
  void finish() {
    if (role_.leads) receive();
  }
  void stage(ledger& data) const {
    line_.stage_send(data);
    line_.stage_receive(data);
  }

 private:
  static constexpr std::size_t outward = 0;
  static constexpr std::size_t inward = 1;

  void send() { Form == form::persistent ? prepared_.start_and_wait(outward) : line_.send(); }
  void receive() { Form == form::persistent ? prepared_.start_and_wait(inward) : line_.receive(); }

  pairing role_;
  channel line_;
  request_list prepared_{2};
};

/// A window of messages, one way or both, and then perhaps a byte in reply.
template <form Form>
class stream {
 public:
  explicit stream(const trial& given)
      : role_(given),
        receives_(role_.follows || (role_.leads && given.what().has.both_ways) ? given.batch() : 0),
        sends_(role_.leads || (role_.follows && given.what().has.both_ways) ? given.batch() : 0),
        replies_(!given.what().has.both_ways || !given.what().is_osu()),
        comm_(given.comm()),
        line_(given, role_.partner, given.asked.buffer_per_message ? given.batch() : 1),
        pending_(receives_ + sends_) {
    if constexpr (Form == form::persistent) {
      for (std::size_t i = 0; i < receives_; ++i) line_.prepare_receive(pending_[i]);
      for (std::size_t i = 0; i < sends_; ++i) line_.prepare_send(pending_[receives_ + i]);
    }
  }

  void start() {
    if constexpr (Form == form::persistent) {
      pending_.start_all();
    } else {
      for (std::size_t i = 0; i < receives_; ++i) line_.post_receive(pending_[i]);
      for (std::size_t i = 0; i < sends_; ++i) line_.post_send(pending_[receives_ + i]);
    }
  }

  void finish() {
    if (!role_.leads && !role_.follows) return;
    pending_.wait_all();
    if (!replies_) return;
    char reply = 0;
    if (role_.leads) {
      MPI_Recv(&reply, 1, MPI_CHAR, role_.partner, reply_tag, comm_, MPI_STATUS_IGNORE);
    } else {
      MPI_Send(&reply, 1, MPI_CHAR, role_.partner, reply_tag, comm_);
    }
  }

  void stage(ledger& data) const {
    for (std::size_t i = 0; i < receives_; ++i) line_.stage_receive(data, i, i);
    for (std::size_t i = 0; i < sends_; ++i) line_.stage_send(data, i, i);
  }

 private:
  pairing role_;
  std::size_t receives_;
  std::size_t sends_;
  bool replies_;
  MPI_Comm comm_;
  channel line_;
  request_list pending_;
};

/// Every rank sends to its right and receives from its left, and perhaps the other way round too.
class ring_exchange {
 public:
  explicit ring_exchange(const trial& given)
      : in_one_call_(given.what().call == call::sendrecv),
        leftward_too_(!in_one_call_ && given.what().peers == peers::ring),
        left_(given, given.left()),
        right_(given, given.right()) {}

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

  void stage(ledger& data) const {
    right_.stage_send(data, 0, rightward);
    left_.stage_receive(data, 0, rightward);
    if (!leftward_too_) return;
    left_.stage_send(data, 0, leftward);
    right_.stage_receive(data, 0, leftward);
  }

 private:
  // Of two ranks each is on both sides of the other, so the directions have tags.
  static constexpr int rightward = 1;
  static constexpr int leftward = 2;

  bool in_one_call_;
  bool leftward_too_;
  channel left_;
  channel right_;
  request_list sending_{leftward_too_ ? 2U : 1U};
};

template <exercise Work>
outcome time_pairs(const trial& given, int legs) {
  Work work(given);
  if (given.checks != nullptr) return validated(work, given);
  const bool in_step = given.what().is_osu() && given.what().layout == layout::message_rate;
  if (pairing(given).leads)
    return in_step ? one_by_one(work, given) : back_to_back(work, given, legs);
  if (in_step) {
    one_by_one(work, given);
  } else {
    keep_up(work, given);
  }
  return std::nullopt;
}

}  // namespace

outcome run_ping_pong(const trial& given) {
  return given.what().has.form == form::persistent
             ? time_pairs<ping_pong<form::persistent>>(given, 2)
             : time_pairs<ping_pong<form::blocking>>(given, 2);
}

outcome run_stream(const trial& given) {
  return given.what().has.form == form::persistent
             ? time_pairs<stream<form::persistent>>(given, 1)
             : time_pairs<stream<form::nonblocking>>(given, 1);
}

outcome run_exchange(const trial& given) {
  ring_exchange work(given);
  return given.checks != nullptr ? validated(work, given) : back_to_back(work, given);
}

}  // namespace verbench::tools::mpi::level
