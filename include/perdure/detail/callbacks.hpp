#pragma once

// The C callbacks behind containers and serializers.

#include <perdure/region.h>

#include <exception>
#include <functional>
#include <istream>
#include <memory>
#include <new>
#include <ostream>
#include <perdure/detail/memory.hpp>
#include <perdure/detail/streams.hpp>
#include <perdure/error.hpp>
#include <utility>

namespace perdure {
inline namespace v1 {
namespace detail {

/// Carries an exception from a callback, around the C library, to the call that ran it.
class Relay {
 public:
  template <class Body>
  perdure_status run(const Body& body) noexcept {
    try {
      body();
      return PERDURE_OK;
    } catch (const Error& error) {
      return keep(error.status() < 0 ? error.status() : PERDURE_ERROR_OTHER, error.what());
    } catch (const std::bad_alloc&) {
      return keep(PERDURE_ERROR_NO_SPACE, "out of memory");
    } catch (const std::exception& exception) {
      return keep(PERDURE_ERROR_OTHER, exception.what());
    } catch (...) {
      return keep(PERDURE_ERROR_OTHER, "an exception of unknown type was thrown");
    }
  }

  void rethrow() {
    if (caught_) std::rethrow_exception(std::exchange(caught_, nullptr));
  }

 private:
  /// The other ranks get the message.
  perdure_status keep(perdure_status status, const char* message) noexcept {
    caught_ = std::current_exception();
    return perdure_fail(status, message);
  }

  std::exception_ptr caught_;
};

template <class Container>
class FollowedContainer {
 public:
  FollowedContainer(Container& container, const Shape* shape, Distribution distribution,
                    Relay& relay)
      : container_(container), items_(shape, true, distribution), relay_(relay) {}

  /// The caller passes the result to the library, which owns its context from then on.
  static perdure_locator make_locator(Container& container, const Shape* shape,
                                      Distribution distribution, Relay& relay) {
    perdure_locator locator = PERDURE_LOCATOR_INIT;
    locator.context = new FollowedContainer(container, shape, distribution, relay);
    locator.locate = locate;
    if constexpr (IsResizable<Container>::value) {
      if (shape == nullptr) locator.resize = resize;
      locator.fixed_dimensions = Nested<std::remove_cv_t<Item>>::dimensions;
    }
    locator.release = [](void* context) { delete static_cast<FollowedContainer*>(context); };
    return locator;
  }

 private:
  using Item = ItemOf<Container>;
  static_assert(!std::is_const_v<Item>, "a restore writes to it, so it must not be const");

  static perdure_status locate(void* context, void** data, std::size_t* size,
                               perdure_layout* layout) {
    auto& self = *static_cast<FollowedContainer*>(context);
    return self.relay_.run([&] {
      const auto count = static_cast<std::size_t>(self.container_.size());
      *data = self.container_.data();
      *size = count * sizeof(Item);
      self.items_.describe(count, *layout);
    });
  }

  static perdure_status resize(void* context, const perdure_stored* stored) {
    auto& self = *static_cast<FollowedContainer*>(context);
    return self.relay_.run(
        [&] { self.container_.resize(static_cast<std::size_t>(stored->shape[0])); });
  }

  Container& container_;
  Items<Item> items_;
  Relay& relay_;
};

class StreamSerializer {
 public:
  using Save = std::function<void(std::ostream&)>;
  using Load = std::function<void(std::istream&)>;

  StreamSerializer(Save saver, Load loader, Relay& relay)
      : save_(std::move(saver)), load_(std::move(loader)), relay_(relay) {}

  /// The caller passes the result to the library, which owns its context from then on.
  static perdure_serializer make_serializer(Save saver, Load loader, Relay& relay) {
    perdure_serializer serializer = PERDURE_SERIALIZER_INIT;
    if (saver) serializer.save = save;
    if (loader) serializer.load = load;
    serializer.context = new StreamSerializer(std::move(saver), std::move(loader), relay);
    serializer.release = [](void* context) { delete static_cast<StreamSerializer*>(context); };
    return serializer;
  }

 private:
  static perdure_status save(void* context, perdure_sink* sink) {
    auto& self = *static_cast<StreamSerializer*>(context);
    bool failed = false;
    const perdure_status status = self.relay_.run([&] {
      SinkBuffer buffer(sink);
      std::ostream out(&buffer);
      make_exact(out);
      self.save_(out);
      failed = out.flush().fail();
    });
    return failed ? perdure_fail(PERDURE_ERROR_IO, "its serializer's stream failed") : status;
  }

  static perdure_status load(void* context, const void* bytes, std::size_t size) {
    auto& self = *static_cast<StreamSerializer*>(context);
    bool failed = false;
    const perdure_status status = self.relay_.run([&] {
      SourceBuffer buffer(bytes, size);
      std::istream in(&buffer);
      make_exact(in);
      self.load_(in);
      // Reading until the end, as in `while (in >> value)`, is no failure.
      failed = in.bad() || (in.fail() && !in.eof());
    });
    return failed ? perdure_fail(PERDURE_ERROR_MISMATCH, "its deserializer's stream failed")
                  : status;
  }

  Save save_;
  Load load_;
  Relay& relay_;
};

}  // namespace detail
}  // namespace v1
}  // namespace perdure
