// MPI's calls that wait for other ranks, and those that tell whom a wildcard receive matched.

#include <cstdlib>
#include <memory>

#include "interpose.hpp"
#include "mpi_library.hpp"
#include "wildcards.hpp"

namespace perdure::recording {
namespace {

struct MpiCall {
  Process& process;
  Call call;
  MpiFunction* function;
  MpiArguments arguments;
  const MpiLibrary* library;
  Outcome outcome;

  int run() {
    outcome.start_ticks = ticks_now();
    const int result = invoke(function, arguments);
    outcome.end_ticks = ticks_now();
    return result;
  }

  int number(std::size_t place) const { return static_cast<int>(arguments[place]); }
  const int* numbers(std::size_t place) const { return reinterpret_cast<int*>(arguments[place]); }
  bool is_wildcard(std::size_t place) const {
    return library != nullptr && number(place) == library->any_source;
  }
};

int timed(MpiCall& mpi) {
  const int result = mpi.run();
  log_call(mpi.process, mpi.call, mpi.outcome);
  return result;
}

int initializing(MpiCall& mpi) {
  const int result = timed(mpi);
  mpi.library = known_mpi(mpi.call.caller);
  if (result == 0 && mpi.library != nullptr) {
    ProcessHeader& header = *mpi.process.header;
    invoke(mpi.library->comm_rank, {mpi.library->world, word(&header.mpi_rank)});
    invoke(mpi.library->comm_size, {mpi.library->world, word(&header.mpi_ranks)});
  }
  return result;
}

/// The numbers are places among the arguments. A call with a `flag` is a poll, which is recorded
/// only when it matches a wildcard: how often the others are made depends on timing alone.
template <std::size_t source, std::size_t communicator, std::size_t status, std::size_t flag = 0>
int receiving(MpiCall& mpi) {
  if (!mpi.is_wildcard(source)) return flag == 0 ? timed(mpi) : invoke(mpi.function, mpi.arguments);
  MpiLibrary::MpiStatus own{};
  if (mpi.arguments[status] == mpi.library->ignored_status) mpi.arguments[status] = word(&own);
  const int result = mpi.run();
  int sender = -1;
  if (result == 0 && (flag == 0 || *mpi.numbers(flag) != 0)) {
    const Word senders = mpi.library->senders_of(mpi.arguments[communicator]);
    sender = mpi.library->sender_in(mpi.arguments[status], senders);
    mpi.library->release(senders);
  }
  if (sender >= 0) {
    log_match(mpi.process, mpi.call, mpi.outcome, sender);
  } else if (flag == 0) {
    log_call(mpi.process, mpi.call, mpi.outcome);
  }
  return result;
}

int starting_receive(MpiCall& mpi) {
  const int result = invoke(mpi.function, mpi.arguments);
  if (result == 0 && mpi.is_wildcard(3)) {
    // The group is taken now, since the communicator may be freed before the receive completes.
    const Wildcard wildcard{mpi.library->handle_at(mpi.arguments[6]),
                            mpi.library->senders_of(mpi.arguments[5]), mpi.call.caller};
    if (!keep_wildcard(wildcard)) mpi.library->release(wildcard.senders);
  }
  return result;
}

int freeing_request(MpiCall& mpi) {
  if (mpi.library != nullptr && has_wildcards() && mpi.arguments[0] != 0) {
    const auto wildcard = take_wildcard(mpi.library->handle_at(mpi.arguments[0]));
    if (wildcard) mpi.library->release(wildcard->senders);
  }
  return invoke(mpi.function, mpi.arguments);
}

/// Which requests a call completes, which also tells where its arguments and statuses are.
enum class Completes { one, any, all, some };

/// The wildcard receives among a call's requests. They are out of the table during the call, since
/// another thread may be given the handle of one as soon as that completes.
class Awaited {
 public:
  Awaited(const MpiLibrary& library, Word requests, std::size_t count)
      : library_(library), requests_(requests) {
    for (std::size_t index = 0; index < count; ++index) {
      const std::optional<Wildcard> wildcard = take_wildcard(library.handle_at(requests, index));
      if (!wildcard) continue;
      if (!wildcards_)
        wildcards_.reset(static_cast<Wildcard*>(std::calloc(count, sizeof(Wildcard))));
      if (!wildcards_) return;
      wildcards_[index] = *wildcard;
      count_ = count;
    }
  }
  Awaited(const Awaited&) = delete;
  Awaited& operator=(const Awaited&) = delete;

  ~Awaited() {
    for (std::size_t index = 0; index < count_; ++index) {
      const Wildcard& wildcard = wildcards_[index];
      if (is_complete(index) || !keep_wildcard(wildcard)) library_.release(wildcard.senders);
    }
  }

  std::size_t count() const { return count_; }
  /// Room for a status of each request.
  Word statuses() {
    statuses_.reset(std::calloc(count_, sizeof(MpiLibrary::MpiStatus)));
    return statuses_ ? word(statuses_.get()) : library_.ignored_status;
  }

  /// If that request is a wildcard receive, and has completed.
  void log_if_matched(MpiCall& mpi, std::size_t index, Word status) const {
    if (index >= count_ || !is_complete(index)) return;
    const Wildcard& wildcard = wildcards_[index];
    const int sender = library_.sender_in(status, wildcard.senders);
    if (sender < 0) return;
    log_match(mpi.process, {Layer::mpi, Effect::wait, "MPI_Irecv", wildcard.caller},
              {mpi.outcome.end_ticks, mpi.outcome.end_ticks}, sender);
  }

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  bool is_complete(std::size_t index) const {
    const Word request = wildcards_[index].request;
    return request != 0 && library_.handle_at(requests_, index) != request;
  }

  const MpiLibrary& library_;
  const Word requests_;
  std::unique_ptr<Wildcard[], Free> wildcards_;  ///< By index, and empty for other requests.
  std::size_t count_ = 0;
  std::unique_ptr<void, Free> statuses_;
};

template <Completes completes, std::size_t status, bool waits>
int completing(MpiCall& mpi) {
  const Word requests = mpi.arguments[completes == Completes::one ? 0 : 1];
  const int count = completes == Completes::one ? 1 : mpi.number(0);
  if (mpi.library == nullptr || !has_wildcards() || requests == 0 || count <= 0) {
    return waits ? timed(mpi) : invoke(mpi.function, mpi.arguments);
  }
  const MpiLibrary& library = *mpi.library;
  Awaited awaited(library, requests, count);
  Word& statuses = mpi.arguments[status];
  if (awaited.count() > 0 && statuses == library.ignored_status) statuses = awaited.statuses();
  const int result = waits ? timed(mpi) : mpi.run();
  if (result != 0 || statuses == library.ignored_status) return result;

  const int filled = completes == Completes::some  ? *mpi.numbers(2)
                     : completes == Completes::all ? count
                                                   : 1;
  for (int place = 0; place < filled; ++place) {
    const int index = completes == Completes::some  ? mpi.numbers(3)[place]
                      : completes == Completes::any ? *mpi.numbers(2)
                                                    : place;
    awaited.log_if_matched(mpi, index, statuses + place * library.status_size);
  }
  return result;
}

/// An MPI's functions call each other, and only the outermost call is the program's.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_in_mpi = false;

struct MpiEntry {
  const char* symbol;
  const char* name;
  Effect effect;
  int (*handle)(MpiCall& mpi);
  std::atomic<MpiFunction*> next;
};

[[gnu::noinline]] int enter_mpi(MpiEntry& entry, const void* caller,
                                const MpiArguments& arguments) {
  MpiFunction* function = entry.next.load(std::memory_order_relaxed);
  if (function == nullptr) entry.next = function = find_mpi_function(entry.symbol, caller);
  // A program without MPI may have looked for this function, and found ours.
  constexpr int other_error = 16;
  if (function == nullptr) return other_error;
  Process* process = recorded_process();
  if (process == nullptr || is_in_mpi) return invoke(function, arguments);

  // A program that uses sessions has no MPI_COMM_WORLD, and asking about that would abort it.
  const MpiLibrary* library = process->header->mpi_ranks > 0 ? known_mpi(caller) : nullptr;
  is_in_mpi = true;
  MpiCall mpi{
      *process, {Layer::mpi, entry.effect, entry.name, caller}, function, arguments, library};
  const int result = entry.handle(mpi);
  is_in_mpi = false;
  return result;
}

}  // namespace

#define MPI_SYMBOL(symbol, name, effect, ...)                                                   \
  PERDURE_EXPORT int symbol(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h,     \
                            Word i, Word j, Word k, Word l) {                                   \
    static constinit MpiEntry entry{#symbol, name, Effect::effect, __VA_ARGS__};                \
    return enter_mpi(entry, __builtin_return_address(0), {a, b, c, d, e, f, g, h, i, j, k, l}); \
  }

/// Open MPI's Fortran functions call the second name.
#define MPI_CALL(name, effect, ...)                         \
  MPI_SYMBOL(MPI_##name, "MPI_" #name, effect, __VA_ARGS__) \
  MPI_SYMBOL(PMPI_##name, "MPI_" #name, effect, __VA_ARGS__)

MPI_CALL(Init, other, initializing)
MPI_CALL(Init_thread, other, initializing)
MPI_CALL(Finalize, wait, timed)

MPI_CALL(Send, wait, timed)
MPI_CALL(Ssend, wait, timed)
MPI_CALL(Rsend, wait, timed)
MPI_CALL(Recv, wait, receiving<3, 5, 6>)
MPI_CALL(Sendrecv, wait, receiving<8, 10, 11>)
MPI_CALL(Sendrecv_replace, wait, receiving<5, 7, 8>)
MPI_CALL(Probe, wait, receiving<0, 2, 3>)
MPI_CALL(Mprobe, wait, receiving<0, 2, 4>)
MPI_CALL(Iprobe, wait, receiving<0, 2, 4, 3>)
MPI_CALL(Improbe, wait, receiving<0, 2, 5, 3>)
MPI_CALL(Mrecv, wait, timed)

MPI_CALL(Irecv, wait, starting_receive)
MPI_CALL(Request_free, other, freeing_request)
MPI_CALL(Wait, wait, completing<Completes::one, 1, true>)
MPI_CALL(Waitany, wait, completing<Completes::any, 3, true>)
MPI_CALL(Waitall, wait, completing<Completes::all, 2, true>)
MPI_CALL(Waitsome, wait, completing<Completes::some, 4, true>)
MPI_CALL(Test, wait, completing<Completes::one, 2, false>)
MPI_CALL(Testany, wait, completing<Completes::any, 4, false>)
MPI_CALL(Testall, wait, completing<Completes::all, 3, false>)
MPI_CALL(Testsome, wait, completing<Completes::some, 4, false>)

MPI_CALL(Barrier, wait, timed)
MPI_CALL(Bcast, wait, timed)
MPI_CALL(Reduce, wait, timed)
MPI_CALL(Allreduce, wait, timed)
MPI_CALL(Reduce_scatter, wait, timed)
MPI_CALL(Reduce_scatter_block, wait, timed)
MPI_CALL(Scan, wait, timed)
MPI_CALL(Exscan, wait, timed)
MPI_CALL(Gather, wait, timed)
MPI_CALL(Gatherv, wait, timed)
MPI_CALL(Scatter, wait, timed)
MPI_CALL(Scatterv, wait, timed)
MPI_CALL(Allgather, wait, timed)
MPI_CALL(Allgatherv, wait, timed)
MPI_CALL(Alltoall, wait, timed)
MPI_CALL(Alltoallv, wait, timed)
MPI_CALL(Alltoallw, wait, timed)
MPI_CALL(Neighbor_allgather, wait, timed)
MPI_CALL(Neighbor_allgatherv, wait, timed)
MPI_CALL(Neighbor_alltoall, wait, timed)
MPI_CALL(Neighbor_alltoallv, wait, timed)
MPI_CALL(Comm_dup, wait, timed)
MPI_CALL(Comm_split, wait, timed)
MPI_CALL(Win_fence, wait, timed)

}  // namespace perdure::recording
