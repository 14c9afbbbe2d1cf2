// Functions for veloc::client_t::mem_protect that go through cereal's binary archives.
// They keep a reference to the object, which must live as long as it is protected.
#ifndef PERDURE_VELOC_CEREAL_HPP
#define PERDURE_VELOC_CEREAL_HPP

#include <cereal/archives/binary.hpp>
#include <functional>
#include <istream>
#include <ostream>

namespace veloc::cereal {

// This namespace hides the library's from code that says `using namespace veloc`.
using namespace ::cereal;

template <class T>
std::function<void(std::ostream&)> serializer(T& object) {
  return [target = &object](std::ostream& stream) {
    ::cereal::BinaryOutputArchive output(stream);
    output(*target);
  };
}

template <class T>
std::function<bool(std::istream&)> deserializer(T& object) {
  return [target = &object](std::istream& stream) {
    ::cereal::BinaryInputArchive input(stream);
    input(*target);
    return true;  // cereal throws on failure, and the client reports its message.
  };
}

}  // namespace veloc::cereal

#endif
