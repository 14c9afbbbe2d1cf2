// The bytes of pooled objects and of shared data, for perdure._pool.

#include <perdure/pool.h>
#include <unistd.h>

#include <cstring>

#include "base/allocation.hpp"
#include "bindings.hpp"
#include "c/status_code.hpp"
#include "regions.hpp"

namespace perdure::python {
namespace {

using FlatBytes = nb::ndarray<nb::ro, std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

Status status_of_call(perdure_status status) {
  if (status >= 0) return {};
  return Error{error_kind(status), perdure_last_error()};
}

/// Closes a handle of the C API when Python lets go of it, so never during a call on it.
template <class Handle, void (*close)(Handle*)>
struct Closing {
  Closing() = default;
  Closing(const Closing&) = delete;
  ~Closing() {
    // The child of a fork lacks the handle's threads, and must not end its parent's lease.
    if (getpid() != process) return;
    const nb::gil_scoped_release others_may_run;
    close(handle);
  }

  Handle* handle = nullptr;
  const pid_t process = getpid();
};

using PoolHandle = Closing<perdure_pool, perdure_pool_close>;
using PublisherHandle = Closing<perdure_publisher, perdure_publisher_close>;
struct SubscriberHandle : Closing<perdure_subscriber, perdure_subscriber_close> {
  /// What it last gave. The version alone won't do: that starts again if the key is removed.
  std::pair<const void*, std::uint64_t> last;
};

std::string c_text(nb::handle text) {
  std::string bytes = from_text(text);
  if (bytes.find('\0') != std::string::npos) {
    raise(Error{ErrorKind::invalid_argument, "a key or URL may not hold a null character"});
  }
  return bytes;
}

PoolHandle* open_pool(nb::handle url) {
  const std::string text = c_text(url);
  auto pool = std::make_unique<PoolHandle>();
  unlocked([&] { return status_of_call(perdure_pool_open(text.c_str(), &pool->handle)); });
  return pool.release();
}

template <class Opened, auto open>
Opened* open_key(const PoolHandle& pool, nb::handle key) {
  const std::string text = c_text(key);
  auto opened = std::make_unique<Opened>();
  unlocked([&] { return status_of_call(open(pool.handle, text.c_str(), &opened->handle)); });
  return opened.release();
}

void put_object(const PoolHandle& pool, nb::handle key, const FlatBytes& bytes) {
  const std::string text = c_text(key);
  unlocked([&] {
    return status_of_call(perdure_pool_put(pool.handle, text.c_str(), bytes.data(), bytes.size()));
  });
}

nb::object get_object(const PoolHandle& pool, nb::handle key) {
  const std::string text = c_text(key);
  std::uint64_t size = 0;
  std::shared_ptr<std::byte> bytes;
  unlocked([&]() -> Status {
    perdure_object* object = nullptr;
    PERDURE_TRY(status_of_call(perdure_object_open(pool.handle, text.c_str(), &object, &size)));
    const std::unique_ptr<perdure_object, void (*)(perdure_object*)> closes(object,
                                                                            perdure_object_close);
    bytes = allocate_array(size);
    return status_of_call(perdure_object_read(object, 0, bytes.get(), size));
  });
  return numpy_of(std::move(bytes), size);
}

void remove_object(const PoolHandle& pool, nb::handle key) {
  const std::string text = c_text(key);
  unlocked([&] { return status_of_call(perdure_pool_remove(pool.handle, text.c_str())); });
}

nb::dict list_objects(const PoolHandle& pool, nb::handle folder) {
  using Entries = std::vector<std::pair<std::string, std::uint64_t>>;
  const auto add = [](void* context, const char* name, std::uint64_t size) -> perdure_status {
    try {
      static_cast<Entries*>(context)->emplace_back(name, size);
      return PERDURE_OK;
    } catch (const std::bad_alloc&) {
      return perdure_fail(PERDURE_ERROR_NO_SPACE, "no memory is left for a listing");
    }
  };
  const std::string text = c_text(folder);
  Entries entries;
  unlocked(
      [&] { return status_of_call(perdure_pool_list(pool.handle, text.c_str(), add, &entries)); });
  nb::dict sizes;
  for (const auto& [name, size] : entries) sizes[to_text(name)] = size;
  return sizes;
}

std::uint64_t publish_bytes(const PublisherHandle& publisher, const FlatBytes& bytes) {
  std::uint64_t version = 0;
  unlocked([&] {
    return status_of_call(perdure_publish(publisher.handle, bytes.data(), bytes.size(), &version));
  });
  return version;
}

/// The bytes are copied, since an array may outlive the subscriber's next read.
nb::tuple read_version(SubscriberHandle& subscriber, bool has_last, std::uint64_t versions,
                       double age, std::uint64_t at_least, double wait) {
  const perdure_staleness bound{sizeof bound, versions, age, at_least, wait};
  std::uint64_t version = 0;
  std::size_t size = 0;
  std::shared_ptr<std::byte> copy;
  const bool is_new = unlocked([&]() -> Result<bool> {
    const void* data = nullptr;
    PERDURE_TRY(
        status_of_call(perdure_subscriber_read(subscriber.handle, &bound, &data, &size, &version)));
    if (has_last && subscriber.last == std::pair(data, version)) return false;
    copy = allocate_array(size);
    if (size > 0) std::memcpy(copy.get(), data, size);
    subscriber.last = {data, version};
    return true;
  });
  return nb::make_tuple(version, is_new ? numpy_of(std::move(copy), size) : nb::none());
}

}  // namespace

void bind_pool(nb::module_& module) {
  nb::class_<PoolHandle>(module, "Pool")
      .def_static("open", open_pool)
      .def("put", put_object)
      .def("get", get_object)
      .def("remove", remove_object)
      .def("list", list_objects);
  nb::class_<PublisherHandle>(module, "Publisher")
      .def_static("open", open_key<PublisherHandle, perdure_publisher_open>)
      .def("publish", publish_bytes);
  nb::class_<SubscriberHandle>(module, "Subscriber")
      .def_static("open", open_key<SubscriberHandle, perdure_subscriber_open>)
      .def("read", read_version);
}

}  // namespace perdure::python
