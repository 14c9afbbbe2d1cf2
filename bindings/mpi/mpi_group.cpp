#include "mpi/mpi_group.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <memory>
#include <vector>

namespace perdure {
namespace {

constexpr std::size_t largest_message = std::size_t{1} << 30;  // MPI counts are ints.
constexpr const char* after_finalize = "MPI_Finalize has been called; close Perdure before it";
constexpr const char* out_of_memory = "out of memory";

bool is_finalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

struct Request {
  MPI_Request handle = MPI_REQUEST_NULL;
  std::vector<std::uint64_t> values;
  /// Some MPI releases take the minimum of unsigned numbers as if they were signed. With the top
  /// bit flipped, the signed order is the one that we want.
  std::uint64_t flip = 0;
  Request* next_abandoned = nullptr;
};

/// MPI can neither cancel nor free a collective request, and may still write to its buffer.
void abandon(Request* request) {
  static std::atomic<Request*> abandoned{nullptr};
  request->next_abandoned = abandoned.exchange(request);
}

/// The methods are the callbacks of perdure_group.
class MpiGroup {
 public:
  MpiGroup() = default;
  MpiGroup(const MpiGroup&) = delete;
  MpiGroup& operator=(const MpiGroup&) = delete;
  ~MpiGroup() {
    if (communicator_ != MPI_COMM_NULL && !has_abandoned_ && may_call_mpi()) {
      MPI_Comm_free(&communicator_);
    }
  }

  const char* join(MPI_Comm original, int& rank, int& size) {
    int code = MPI_Comm_dup(original, &communicator_);
    if (code == MPI_SUCCESS) code = MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN);
    if (code == MPI_SUCCESS) code = MPI_Comm_rank(communicator_, &rank);
    if (code == MPI_SUCCESS) code = MPI_Comm_size(communicator_, &size);
    return describe(code);
  }

  const char* start_reduce(const std::uint64_t* values, std::size_t count, perdure_reduce operation,
                           void** started) {
    if (count > INT_MAX) return "the reduction is too long for MPI";
    const bool minimum = operation == PERDURE_REDUCE_MINIMUM;
    auto request = std::make_unique<Request>();
    request->flip = minimum ? std::uint64_t{1} << 63 : 0;
    request->values.assign(values, values + count);
    for (std::uint64_t& value : request->values) value ^= request->flip;
    const int code =
        MPI_Iallreduce(MPI_IN_PLACE, request->values.data(), static_cast<int>(count), MPI_INT64_T,
                       minimum ? MPI_MIN : MPI_BAND, communicator_, &request->handle);
    if (code == MPI_SUCCESS) *started = request.release();
    return describe(code);
  }

  const char* poll_reduce(void* started, int block, std::uint64_t* results, int* finished) {
    Request& request = *static_cast<Request*>(started);
    int done = 1;
    const int code = block != 0 ? MPI_Wait(&request.handle, MPI_STATUS_IGNORE)
                                : MPI_Test(&request.handle, &done, MPI_STATUS_IGNORE);
    if (code != MPI_SUCCESS || done == 0) return describe(code);
    for (const std::uint64_t value : request.values) *results++ = value ^ request.flip;
    *finished = 1;
    return nullptr;
  }

  void release_reduce(Request* request) {
    int done = request->handle == MPI_REQUEST_NULL ? 1 : 0;
    if (done == 0 && may_call_mpi()) MPI_Test(&request->handle, &done, MPI_STATUS_IGNORE);
    if (done != 0) {
      delete request;
    } else {
      has_abandoned_ = true;
      abandon(request);
    }
  }

  const char* broadcast(void* bytes, std::size_t count, std::uint32_t root) {
    int code = MPI_SUCCESS;
    for (std::size_t sent = 0; sent < count && code == MPI_SUCCESS; sent += largest_message) {
      const auto piece = static_cast<int>(std::min(count - sent, largest_message));
      code = MPI_Bcast(static_cast<char*>(bytes) + sent, piece, MPI_BYTE, static_cast<int>(root),
                       communicator_);
    }
    return describe(code);
  }

  const char* neighbours(std::uint64_t key, std::uint32_t* rank, std::uint32_t* size) {
    MPI_Comm node = MPI_COMM_NULL;
    int code = MPI_Comm_split_type(communicator_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    if (code != MPI_SUCCESS) return describe(code);
    int node_rank = 0;
    int node_size = 0;
    MPI_Comm_rank(node, &node_rank);
    MPI_Comm_size(node, &node_size);
    std::vector<std::uint64_t> keys(static_cast<std::size_t>(node_size));
    code = MPI_Allgather(&key, 1, MPI_UINT64_T, keys.data(), 1, MPI_UINT64_T, node);
    MPI_Comm_free(&node);
    *rank = static_cast<std::uint32_t>(std::count(keys.begin(), keys.begin() + node_rank, key));
    *size = static_cast<std::uint32_t>(std::count(keys.begin(), keys.end(), key));
    return describe(code);
  }

  const char* gather(const void* bytes, std::size_t count, void* all, const std::size_t* counts) {
    const Shares shares = shares_of(counts);
    return describe(MPI_Gatherv(bytes, static_cast<int>(count), MPI_BYTE, all, shares.counts.data(),
                                shares.offsets.data(), MPI_BYTE, 0, communicator_));
  }

  const char* scatter(void* bytes, std::size_t count, const void* all, const std::size_t* counts) {
    const Shares shares = shares_of(counts);
    return describe(MPI_Scatterv(all, shares.counts.data(), shares.offsets.data(), MPI_BYTE, bytes,
                                 static_cast<int>(count), MPI_BYTE, 0, communicator_));
  }

 private:
  struct Shares {
    std::vector<int> counts;
    std::vector<int> offsets;
  };

  /// Empty except on rank 0.
  Shares shares_of(const std::size_t* counts) const {
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(communicator_, &rank);
    MPI_Comm_size(communicator_, &size);
    Shares shares;
    for (int index = 0, offset = 0; rank == 0 && index < size; ++index) {
      shares.offsets.push_back(offset);
      offset += shares.counts.emplace_back(static_cast<int>(counts[index]));
    }
    return shares;
  }

  /// A forked child has a copy of this object, but no part in the MPI job.
  bool may_call_mpi() const { return getpid() == process_ && !is_finalized(); }

  const char* describe(int code) {
    if (code == MPI_SUCCESS) return nullptr;
    int length = 0;
    if (MPI_Error_string(code, message_.data(), &length) != MPI_SUCCESS) return "MPI failed";
    return message_.data();
  }

  MPI_Comm communicator_ = MPI_COMM_NULL;
  pid_t process_ = getpid();
  bool has_abandoned_ = false;
  std::array<char, MPI_MAX_ERROR_STRING + 1> message_{};
};

template <auto Method, class... Args>
const char* call(void* context, Args... args) {
  if (is_finalized()) return after_finalize;
  try {
    return (static_cast<MpiGroup*>(context)->*Method)(args...);
  } catch (const std::bad_alloc&) {
    return out_of_memory;
  }
}

Status check_communicator(MPI_Comm communicator) {
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (initialized == 0) return Error{ErrorKind::wrong_state, "MPI_Init has not been called"};
  if (is_finalized()) return Error{ErrorKind::wrong_state, "MPI_Finalize has been called"};
  if (communicator == MPI_COMM_NULL) {
    return Error{ErrorKind::invalid_argument, "the communicator is MPI_COMM_NULL"};
  }
  int joins_two_groups = 0;
  MPI_Comm_test_inter(communicator, &joins_two_groups);
  if (joins_two_groups != 0) {
    return Error{ErrorKind::invalid_argument,
                 "the communicator is an inter-communicator; merge it first"};
  }
  return {};
}

}  // namespace

Result<perdure_group> make_mpi_group(MPI_Comm communicator) {
  PERDURE_TRY(check_communicator(communicator));
  auto group = std::make_unique<MpiGroup>();
  int rank = 0;
  int size = 0;
  if (const char* failure = group->join(communicator, rank, size)) {
    return make_error(ErrorKind::io, "cannot duplicate the communicator: {}", failure);
  }

  perdure_group callbacks = PERDURE_GROUP_INIT;
  callbacks.context = group.release();
  callbacks.rank = static_cast<std::uint32_t>(rank);
  callbacks.size = static_cast<std::uint32_t>(size);
  callbacks.start_reduce = call<&MpiGroup::start_reduce>;
  callbacks.poll_reduce = call<&MpiGroup::poll_reduce>;
  callbacks.broadcast = call<&MpiGroup::broadcast>;
  callbacks.neighbours = call<&MpiGroup::neighbours>;
  callbacks.gather = call<&MpiGroup::gather>;
  callbacks.scatter = call<&MpiGroup::scatter>;
  callbacks.release_reduce = [](void* context, void* request) {
    static_cast<MpiGroup*>(context)->release_reduce(static_cast<Request*>(request));
  };
  callbacks.release = [](void* context) { delete static_cast<MpiGroup*>(context); };
  return callbacks;
}

}  // namespace perdure
