#include <veloc.hpp>

#ifdef PERDURE_HAVE_BOOST_SERIALIZATION
#include <boost/serialization/vector.hpp>
#include <veloc/boost.hpp>
#endif
#if __has_include(<cereal/cereal.hpp>)
#include <cereal/types/vector.hpp>
#include <veloc/cereal.hpp>
#endif
#if __has_include(<bitsery/bitsery.h>)
#include <veloc/bitsery.hpp>
// This needs the header above.
#include <bitsery/traits/vector.h>
#endif

#include "single_process.hpp"

namespace perdure::drop_in_test {
namespace {

class Adapters : public SingleProcess {
 protected:
  /// Expects that the two functions carry `data`, and refuse bytes that aren't an archive.
  void check(const veloc::client_t::serializer_t& serializer,
             const veloc::client_t::deserializer_t& deserializer) {
    start();
    veloc::client_t* const client = veloc::get_client(0U, "");
    char byte = 5;
    ASSERT_TRUE(client->mem_protect(0, &byte, 1, 1));
    ASSERT_TRUE(client->checkpoint("heat", 1));
    ASSERT_TRUE(client->mem_protect(0, serializer, deserializer));
    data = data_for(2);
    ASSERT_TRUE(client->checkpoint("heat", 2));
    data.clear();
    ASSERT_TRUE(client->restart("heat", 2));
    EXPECT_EQ(data, data_for(2));
    EXPECT_ERROR_RESULT(client->restart("heat", 1), false, "cannot restore region 0");
  }
};

TEST_F(Adapters, BoostCarriesAnObjectAndRefusesOtherBytes) {
#ifdef PERDURE_HAVE_BOOST_SERIALIZATION
  check(veloc::boost::serializer(data), veloc::boost::deserializer(data));
#else
  GTEST_SKIP() << "Boost.Serialization is not installed";
#endif
}

TEST_F(Adapters, CerealCarriesAnObjectAndRefusesOtherBytes) {
#if __has_include(<cereal/cereal.hpp>)
  check(veloc::cereal::serializer(data), veloc::cereal::deserializer(data));
#else
  GTEST_SKIP() << "cereal is not installed";
#endif
}

struct BitseryObject {
  Data& words;

  template <class Archive>
  void serialize(Archive& archive) {
    archive.container8b(words, default_words);
  }
};

TEST_F(Adapters, BitseryCarriesAnObjectAndRefusesOtherBytes) {
#if __has_include(<bitsery/bitsery.h>)
  BitseryObject object{data};
  check(veloc::bitsery::serializer(object), veloc::bitsery::deserializer(object));
#else
  GTEST_SKIP() << "bitsery is not installed";
#endif
}

}  // namespace
}  // namespace perdure::drop_in_test
