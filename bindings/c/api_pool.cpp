// The C functions of pooled objects and of sharing.

#include <perdure/pool.h>

#include <cmath>

#include "c/boundary.hpp"
#include "storage/remote/objects.hpp"
#include "storage/remote/sharing.hpp"

struct perdure_pool {
  std::shared_ptr<perdure::remote::Client> client;
};

struct perdure_object {
  std::unique_ptr<perdure::remote::Object> object;
};

struct perdure_publisher {
  std::unique_ptr<perdure::remote::Publisher> publisher;
};

struct perdure_subscriber {
  perdure::remote::Subscriber subscriber;
};

namespace perdure {
namespace {

template <class Body>
perdure_status with_pool_key(const perdure_pool* pool, const char* key, const Body& body) {
  return guard([&]() -> decltype(body()) {
    PERDURE_TRY(require(pool, "the pool"));
    PERDURE_TRY(require(key, "the key"));
    return body();
  });
}

/// Clears the handle that an open is to fill in.
template <class Handle>
Status reset_handle(Handle** handle) {
  PERDURE_TRY(require(handle, "the place for the handle"));
  *handle = nullptr;
  return {};
}

Result<ByteView> given_bytes(const void* data, std::size_t size) {
  if (size > 0) PERDURE_TRY(require(data, "the data"));
  return ByteView(static_cast<const std::byte*>(data), size);
}

Result<Duration> staleness_time(double seconds) {
  if (std::isnan(seconds) || seconds < 0) {
    return make_error(ErrorKind::invalid_argument, "{} is not a number of seconds", seconds);
  }
  constexpr double century = 3.2e9;
  return std::chrono::ceil<Duration>(std::chrono::duration<double>(std::min(seconds, century)));
}

Result<remote::Staleness> staleness_of(const perdure_staleness* given) {
  if (given == nullptr) return remote::Staleness{};
  PERDURE_TRY(check_struct(given, "the staleness"));
  PERDURE_ASSIGN(const Duration age, staleness_time(given->age));
  PERDURE_ASSIGN(const Duration wait, staleness_time(given->wait));
  return remote::Staleness{given->versions, age, given->at_least, wait};
}

}  // namespace
}  // namespace perdure

using namespace perdure;

perdure_status perdure_pool_open(const char* url, perdure_pool** pool) {
  return guard([&]() -> Status {
    PERDURE_TRY(reset_handle(pool));
    PERDURE_ASSIGN(remote::Url parsed, remote::url_or_default(url == nullptr ? "" : url));
    PERDURE_ASSIGN(const net::Secret secret, remote::secret_of());
    PERDURE_ASSIGN(auto client, remote::Client::connect(std::move(parsed), secret));
    PERDURE_TRY(remote::create_name(client));
    *pool = new perdure_pool{std::move(client)};
    return {};
  });
}

void perdure_pool_close(perdure_pool* pool) { delete pool; }

perdure_status perdure_pool_put(perdure_pool* pool, const char* key, const void* data,
                                size_t size) {
  return with_pool_key(pool, key, [&]() -> Status {
    PERDURE_ASSIGN(const ByteView bytes, given_bytes(data, size));
    return remote::put_object(pool->client, key, bytes);
  });
}

perdure_status perdure_pool_remove(perdure_pool* pool, const char* key) {
  return with_pool_key(pool, key, [&] { return remote::remove_object(*pool->client, key); });
}

perdure_status perdure_pool_list(perdure_pool* pool, const char* folder,
                                 perdure_status (*visit)(void* context, const char* name,
                                                         uint64_t size),
                                 void* context) {
  return with_pool_key(pool, folder, [&]() -> Result<perdure_status> {
    PERDURE_TRY(require(reinterpret_cast<const void*>(visit), "the function to call"));
    PERDURE_ASSIGN(const auto all, remote::list_objects(*pool->client, folder));
    for (const remote::Listed& one : all) {
      const std::string name = one.name + (one.is_folder ? "/" : "");
      const perdure_status status = visit(context, name.c_str(), one.size);
      if (status != PERDURE_OK) return status;
    }
    return PERDURE_OK;
  });
}

perdure_status perdure_object_open(perdure_pool* pool, const char* key, perdure_object** object,
                                   uint64_t* size) {
  return with_pool_key(pool, key, [&]() -> Status {
    PERDURE_TRY(reset_handle(object));
    PERDURE_ASSIGN(auto opened, remote::open_object(pool->client, key));
    if (size != nullptr) *size = opened->size();
    *object = new perdure_object{std::move(opened)};
    return {};
  });
}

perdure_status perdure_object_read(perdure_object* object, uint64_t offset, void* buffer,
                                   size_t size) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(object, "the object"));
    if (size > 0) PERDURE_TRY(require(buffer, "the buffer"));
    const std::uint64_t whole = object->object->size();
    if (offset > whole || size > whole - offset) {
      return make_error(ErrorKind::invalid_argument,
                        "cannot read {} bytes at {} of an object of {}", size, offset, whole);
    }
    return object->object->read(offset, {static_cast<std::byte*>(buffer), size});
  });
}

void perdure_object_close(perdure_object* object) { delete object; }

perdure_status perdure_publisher_open(perdure_pool* pool, const char* key,
                                      perdure_publisher** publisher) {
  return with_pool_key(pool, key, [&]() -> Status {
    PERDURE_TRY(reset_handle(publisher));
    PERDURE_ASSIGN(auto opened, remote::Publisher::open(pool->client, key));
    *publisher = new perdure_publisher{std::move(opened)};
    return {};
  });
}

perdure_status perdure_publish(perdure_publisher* publisher, const void* data, size_t size,
                               uint64_t* version) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(publisher, "the publisher"));
    PERDURE_ASSIGN(const ByteView bytes, given_bytes(data, size));
    PERDURE_ASSIGN(const std::uint64_t published, publisher->publisher->publish(bytes));
    if (version != nullptr) *version = published;
    return {};
  });
}

void perdure_publisher_close(perdure_publisher* publisher) { delete publisher; }

perdure_status perdure_subscriber_open(perdure_pool* pool, const char* key,
                                       perdure_subscriber** subscriber) {
  return with_pool_key(pool, key, [&]() -> Status {
    PERDURE_TRY(reset_handle(subscriber));
    PERDURE_TRY(remote::check_key(key));
    *subscriber = new perdure_subscriber{{pool->client, key}};
    return {};
  });
}

perdure_status perdure_subscriber_read(perdure_subscriber* subscriber,
                                       const perdure_staleness* staleness, const void** data,
                                       size_t* size, uint64_t* version) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(subscriber, "the subscriber"));
    PERDURE_TRY(require(data, "the place for the data"));
    PERDURE_TRY(require(size, "the place for the size"));
    PERDURE_ASSIGN(const remote::Staleness bound, staleness_of(staleness));
    PERDURE_ASSIGN(const remote::Snapshot got, subscriber->subscriber.read(bound));
    *data = got.bytes.data();
    *size = got.bytes.size();
    if (version != nullptr) *version = got.version;
    return {};
  });
}

void perdure_subscriber_close(perdure_subscriber* subscriber) { delete subscriber; }
