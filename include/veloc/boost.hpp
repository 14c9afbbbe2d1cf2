// Functions for veloc::client_t::mem_protect that go through Boost's binary archives.
// They keep a reference to the object, which must live as long as it is protected.
#ifndef PERDURE_VELOC_BOOST_HPP
#define PERDURE_VELOC_BOOST_HPP

#include <boost/archive/binary_iarchive.hpp>
#include <boost/archive/binary_oarchive.hpp>
#include <functional>
#include <istream>
#include <ostream>

namespace veloc::boost {

// This namespace hides the library's from code that says `using namespace veloc`.
using namespace ::boost;

template <class T>
std::function<void(std::ostream&)> serializer(T& object) {
  return [target = &object](std::ostream& stream) {
    ::boost::archive::binary_oarchive output(stream);
    output << *target;
  };
}

template <class T>
std::function<bool(std::istream&)> deserializer(T& object) {
  return [target = &object](std::istream& stream) {
    ::boost::archive::binary_iarchive input(stream);
    input >> *target;
    return true;  // Boost throws on failure, and the client reports its message.
  };
}

}  // namespace veloc::boost

#endif
