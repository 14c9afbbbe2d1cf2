// Functions for veloc::client_t::mem_protect that go through bitsery's stream adapters.
// They keep a reference to the object, which must live as long as it is protected.
#ifndef PERDURE_VELOC_BITSERY_HPP
#define PERDURE_VELOC_BITSERY_HPP

// Some releases of bitsery use these types without including their header.
#include <cstdint>

#include <bitsery/adapter/stream.h>
#include <bitsery/bitsery.h>

#include <functional>
#include <istream>
#include <ostream>

namespace veloc::bitsery {

// This namespace hides the library's from code that says `using namespace veloc`.
using namespace ::bitsery;

template <class T>
std::function<void(std::ostream&)> serializer(T& object) {
  return [target = &object](std::ostream& stream) {
    ::bitsery::Serializer<::bitsery::OutputBufferedStreamAdapter> output(stream);
    output.object(*target);
    output.adapter().flush();
  };
}

template <class T>
std::function<bool(std::istream&)> deserializer(T& object) {
  return [target = &object](std::istream& stream) {
    ::bitsery::Deserializer<::bitsery::InputStreamAdapter> input(stream);
    input.object(*target);
    return input.adapter().error() == ::bitsery::ReaderError::NoError;
  };
}

}  // namespace veloc::bitsery

#endif
