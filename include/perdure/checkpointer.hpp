#pragma once

#include <perdure/perdure.h>

#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <perdure/detail/callbacks.hpp>
#include <perdure/detail/memory.hpp>
#include <perdure/error.hpp>
#include <perdure/files.hpp>
#include <perdure/options.hpp>
#include <perdure/shape.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace perdure {
inline namespace v1 {
namespace detail {

/// perdure_mpi.hpp specialises it, so Checkpointer is the same class with and without MPI.
template <class Communicator>
struct Opener {
  static_assert(sizeof(Communicator) == 0,
                "to open with an MPI_Comm, link perdure::mpi or include <perdure/perdure_mpi.hpp>");
};

}  // namespace detail

/// How safe a version is: it survives the process, a reboot, lost nodes, or the loss of all nodes.
enum class Level : perdure_level {
  none = PERDURE_LEVEL_NONE,
  staged = PERDURE_LEVEL_STAGED,
  local = PERDURE_LEVEL_LOCAL,
  redundant = PERDURE_LEVEL_REDUNDANT,
  durable = PERDURE_LEVEL_DURABLE,
};

/// The outcome of a checkpoint that was taken.
struct Taken {
  /// The message of an earlier checkpoint's failure in the background, on this rank. It has been
  /// logged, and wait and close throw it. Throwing here would put this rank out of step.
  std::optional<std::string> earlier_failure;
};

/// A version's number, or nothing if there is no such checkpoint.
using Found = std::optional<std::int64_t>;

enum class Verdict : perdure_verdict {
  same = PERDURE_VERDICT_SAME,
  undecided = PERDURE_VERDICT_UNDECIDED,
  different = PERDURE_VERDICT_DIFFERENT,
};

/// How the run compares with its reference; see perdure_comparison.
struct Comparison {
  Verdict verdict = Verdict::undecided;
  Found agreed_through;
  Found version;
  std::string region;
  std::uint64_t compared = 0;
  std::uint64_t skipped = 0;
};

/// Writes and reads one series, from one thread at a time. Each method has the contract of the
/// function of that name in perdure.h. A failure throws Error, or else what a callback threw.
///
/// The destructor only waits for this rank's flushes and logs a failure: call close.
class Checkpointer {
 public:
  /// For one process.
  explicit Checkpointer(const std::string& name, const Options& options = {}) {
    open(options, [&](auto... rest) { return perdure_open(name.c_str(), rest...); });
  }

  /// Collective. For the ranks of an MPI_Comm.
  template <class Communicator, class = std::enable_if_t<std::is_scalar_v<Communicator>>>
  Checkpointer(const std::string& name, Communicator communicator, const Options& options = {}) {
    open(options, [&](auto... rest) {
      return detail::Opener<Communicator>::open(name.c_str(), communicator, rest...);
    });
  }

  /// Collective. For ranks that talk over another transport.
  Checkpointer(const std::string& name, const perdure_group& group, const Options& options = {}) {
    open(options, [&](auto... rest) { return perdure_open_group(name.c_str(), &group, rest...); });
  }

  /// Protects a scalar, a trivially copyable struct, an array or span of them, or a contiguous
  /// container. A container is followed through swaps and reallocations, and resized by a restore.
  /// The object must live as long as checkpoints or restores may use it.
  template <class Object>
  void protect(const std::string& name, Object&& object,
               Distribution distribution = Distribution::per_rank) {
    protect_object<false>(name, std::forward<Object>(object), nullptr, distribution);
  }

  /// The same with a shape, which counts the innermost elements. The object must have exactly that
  /// many, also at a restore. It may be a pointer, whose present value is what is protected.
  template <class Object>
  void protect(const std::string& name, Object&& object, const Shape& shape,
               Distribution distribution = Distribution::per_rank) {
    protect_object<true>(name, std::forward<Object>(object), &shape, distribution);
  }

  /// Protects any other state. `load` sees only checked bytes.
  void protect_serialized(const std::string& name, std::function<void(std::ostream&)> save,
                          std::function<void(std::istream&)> load,
                          Distribution distribution = Distribution::per_rank) {
    const char* const region = region_name(name);
    perdure_checkpointer* const open_handle = handle();
    perdure_serializer serializer =
        detail::StreamSerializer::make_serializer(std::move(save), std::move(load), *relay_);
    serializer.distribution = static_cast<perdure_distribution>(distribution);
    check(perdure_protect_serialized(open_handle, region, &serializer));
  }

  void unprotect(const std::string& name) { check(perdure_unprotect(handle(), region_name(name))); }

  /// `stream` is a cudaStream_t.
  void set_stream(void* stream) { check(perdure_set_stream(handle(), stream)); }

  void expect_marks(const std::string& name) {
    check(perdure_expect_marks(handle(), region_name(name)));
  }
  /// Several threads may mark at once.
  void mark_changed(const std::string& name, std::size_t offset_bytes, std::size_t size_bytes) {
    const perdure_status status =
        perdure_mark_changed(handle(), region_name(name), offset_bytes, size_bytes);
    if (status < 0) throw Error(status, perdure_last_error());
  }
  /// Marks `count` items from `items[first]`, where `items` is the container, span or array that
  /// is protected as `name`.
  template <class Items>
  void mark_changed(const std::string& name, const Items& items, std::size_t first,
                    std::size_t count) {
    const auto length = static_cast<std::size_t>(std::size(items));
    if (first > length || count > length - first) {
      throw Error(PERDURE_ERROR_INVALID_ARGUMENT, "cannot mark " + std::to_string(count) +
                                                      " items from item " + std::to_string(first) +
                                                      " of region \"" + name + "\", which has " +
                                                      std::to_string(length));
    }
    constexpr std::size_t item_size = sizeof(*std::data(items));
    mark_changed(name, first * item_size, count * item_size);
  }

  Taken checkpoint(std::int64_t version) { return taken(perdure_checkpoint(handle(), version)); }

  void begin(std::int64_t version) { check(perdure_begin(handle(), version)); }
  /// Adds a protected region.
  void add(const std::string& name) { check(perdure_add(handle(), region_name(name))); }
  void add_all() { check(perdure_add_all(handle())); }
  /// Adds anything that protect takes. It is copied at once, so it may be const or a temporary.
  template <class Object>
  void add(const std::string& name, const Object& object,
           Distribution distribution = Distribution::per_rank) {
    add_object<false>(name, object, nullptr, distribution);
  }
  template <class Object>
  void add(const std::string& name, const Object& object, const Shape& shape,
           Distribution distribution = Distribution::per_rank) {
    add_object<true>(name, object, &shape, distribution);
  }
  Taken commit() { return taken(perdure_commit(handle())); }
  void abort() { check(perdure_abort(handle())); }

  /// Until fence, the regions' memory may be read, but not written or freed.
  void start(std::int64_t version) { check(perdure_start(handle(), version)); }
  Taken fence() { return taken(perdure_fence(handle())); }

  /// Collective.
  bool due() {
    int is_due = 0;
    check(perdure_due(handle(), &is_due));
    return is_due != 0;
  }

  /// Collective.
  bool should_stop() {
    int stop = 0;
    check(perdure_should_stop(handle(), &stop));
    return stop != 0;
  }

  /// Collective. Returns the status to exit with. It is closed even if this throws.
  int suspend(std::int64_t version = PERDURE_NEWEST) {
    handle();
    check(perdure_suspend(handle_.release(), version));
    return PERDURE_EXIT_SUSPENDED;
  }

  /// Collective.
  Level wait() {
    perdure_level level = PERDURE_LEVEL_NONE;
    check(perdure_wait(handle(), &level));
    return static_cast<Level>(level);
  }

  /// Collective.
  Comparison check_reference() {
    perdure_comparison answer = PERDURE_COMPARISON_INIT;
    check(perdure_check_reference(handle(), &answer));
    const auto number = [](std::int64_t version) { return version < 0 ? Found() : Found(version); };
    return {static_cast<Verdict>(answer.verdict),
            number(answer.agreed_through),
            number(answer.version),
            answer.region,
            answer.compared,
            answer.skipped};
  }

  /// Collective. By default it restores the selected version if there is one, and else the newest.
  Found restore(std::int64_t version = PERDURE_SELECTED) {
    return found([&](std::int64_t* number) { return perdure_restore(handle(), version, number); });
  }

  /// Collective.
  Found restore_only(const std::vector<std::string>& names,
                     std::int64_t version = PERDURE_SELECTED) {
    std::vector<const char*> texts;
    texts.reserve(names.size());
    for (const std::string& name : names) texts.push_back(name.c_str());
    return found([&](std::int64_t* number) {
      return perdure_restore_only(handle(), version, texts.data(), texts.size(), number);
    });
  }

  void choose_range(const std::string& name, std::uint64_t first, std::uint64_t count) {
    check(perdure_choose_range(handle(), region_name(name), first, count));
  }

  /// Collective.
  void reject(const std::string& reason = {}) { check(perdure_reject(handle(), reason.c_str())); }

  /// Collective.
  Found select(std::int64_t version = PERDURE_NEWEST) {
    return found([&](std::int64_t* number) { return perdure_select(handle(), version, number); });
  }

  /// The number of ranks that wrote the selected version.
  std::uint32_t stored_ranks() {
    std::uint32_t ranks = 0;
    check(perdure_stored_ranks(handle(), &ranks));
    return ranks;
  }

  /// This rank's regions in the selected version.
  std::vector<Stored> stored() {
    std::size_t count = 0;
    check(perdure_stored_count(handle(), &count));
    std::vector<Stored> regions;
    regions.reserve(count);
    for (std::size_t index = 0; index < count; ++index) {
      perdure_stored region = PERDURE_STORED_INIT;
      check(perdure_stored_at(handle(), index, &region));
      regions.push_back(detail::to_stored(region));
    }
    return regions;
  }

  /// One of them, if it is there.
  std::optional<Stored> stored(const std::string& name) {
    perdure_stored region = PERDURE_STORED_INIT;
    const perdure_status status = perdure_stored_find(handle(), region_name(name), &region);
    if (status == PERDURE_ERROR_NOT_FOUND) return std::nullopt;
    check(status);
    return detail::to_stored(region);
  }

  /// Copies a region of the selected version, whatever its type, to the start of `buffer`.
  void read(const std::string& name, void* buffer, std::size_t capacity_bytes) {
    check(perdure_read(handle(), region_name(name), buffer, capacity_bytes));
  }

  /// The elements of a region of the selected version, which must be of this type.
  template <class Element>
  std::vector<Element> read(const std::string& name) {
    static_assert(std::is_same_v<typename detail::Items<Element>::Element, Element>,
                  "read the innermost elements of an array");
    perdure_stored region = PERDURE_STORED_INIT;
    check(perdure_stored_find(handle(), region_name(name), &region));
    if (region.type != detail::type_of<Element>() || region.element_size != sizeof(Element)) {
      throw Error(PERDURE_ERROR_MISMATCH, "region \"" + name + "\" has elements of another type");
    }
    std::vector<Element> elements(static_cast<std::size_t>(region.size) / sizeof(Element));
    read(name, elements.data(), elements.size() * sizeof(Element));
    return elements;
  }

  /// For programs that write their own restart files.
  Files files() { return Files(handle()); }

  /// Collective. It is closed even if this throws, and closing again does nothing.
  void close() {
    if (handle_) check(perdure_close(handle_.release()));
  }

  /// For calls to the C API, other than those that free it.
  perdure_checkpointer* handle() const {
    if (!handle_) throw Error(PERDURE_ERROR_WRONG_STATE, "the checkpointer has been closed");
    return handle_.get();
  }

 private:
  template <class Open>
  void open(const Options& options, const Open& call) {
    perdure_checkpointer* opened = nullptr;
    check(call(options.to_handle().get(), &opened));
    handle_.reset(opened);
  }

  template <bool HasShape, class Object>
  void protect_object(const std::string& name, Object&& object, const Shape* shape,
                      Distribution distribution) {
    using Plain = std::remove_reference_t<Object>;
    constexpr bool refers = std::is_pointer_v<Plain> || detail::IsSpan<Plain>::value;
    static_assert(refers || std::is_lvalue_reference_v<Object>,
                  "a temporary cannot be protected: it is gone before the checkpoint");
    const char* const region = region_name(name);
    perdure_checkpointer* const open_handle = handle();
    if constexpr (detail::IsRange<Plain>::value && !refers) {
      const perdure_locator locator =
          detail::FollowedContainer<Plain>::make_locator(object, shape, distribution, *relay_);
      check(perdure_protect_located(open_handle, region, &locator));
    } else {
      check(detail::with_memory<HasShape>(
          object, shape, distribution,
          [&](auto* data, std::size_t size, const perdure_layout& layout) {
            static_assert(!std::is_const_v<std::remove_pointer_t<decltype(data)>>,
                          "a restore writes to it, so it must not be const");
            return perdure_protect(open_handle, region, data, size, &layout);
          }));
    }
  }

  template <bool HasShape, class Object>
  void add_object(const std::string& name, const Object& object, const Shape* shape,
                  Distribution distribution) {
    check(detail::with_memory<HasShape>(
        object, shape, distribution,
        [&](const void* data, std::size_t size, const perdure_layout& layout) {
          return perdure_add_buffer(handle(), region_name(name), data, size, &layout);
        }));
  }

  /// C would cut a name at a null character, and two regions could then become one.
  static const char* region_name(const std::string& name) {
    if (name.find('\0') == std::string::npos) return name.c_str();
    throw Error(PERDURE_ERROR_INVALID_ARGUMENT, "a region's name may not hold a null character");
  }

  perdure_status check(perdure_status status) {
    if (status >= 0) return status;
    relay_->rethrow();
    throw Error(status, perdure_last_error());
  }

  Taken taken(perdure_status status) {
    if (check(status) != PERDURE_EARLIER_FAILURE) return {};
    return {perdure_last_error()};
  }

  template <class Find>
  Found found(const Find& find) {
    std::int64_t number = 0;
    if (check(find(&number)) == PERDURE_NO_CHECKPOINT) return std::nullopt;
    return number;
  }

  /// On the heap, since callbacks refer to it and a checkpointer may be moved.
  std::unique_ptr<detail::Relay> relay_ = std::make_unique<detail::Relay>();
  std::unique_ptr<perdure_checkpointer, void (*)(perdure_checkpointer*)> handle_{nullptr,
                                                                                 perdure_release};
};

}  // namespace v1
}  // namespace perdure
