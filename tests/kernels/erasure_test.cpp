#include "kernels/erasure.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <random>

namespace perdure {
namespace {

using Piece = std::vector<std::byte>;
using Numbers = std::vector<std::uint32_t>;
using Weights = std::vector<std::uint8_t>;

Numbers first_numbers(std::uint32_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Weights parity_row(std::uint32_t data, std::uint32_t row) {
  return erasure_weights(data, first_numbers(data), data + row);
}

Piece random_piece(std::size_t size, std::mt19937& random) {
  Piece piece(size);
  for (std::byte& byte : piece) byte = static_cast<std::byte>(random());
  return piece;
}

Piece derive(const std::vector<Piece>& pieces, const Numbers& known, std::uint32_t wanted) {
  std::vector<const std::byte*> sources;
  for (const std::uint32_t number : known) sources.push_back(pieces[number].data());
  Piece out(pieces.front().size());
  weighted_sum(erasure_weights(static_cast<std::uint32_t>(known.size()), known, wanted), sources,
               out.size(), out.data());
  return out;
}

std::vector<Piece> random_stripe(std::uint32_t data, std::uint32_t parity, std::mt19937& random) {
  std::vector<Piece> pieces;
  for (std::uint32_t number = 0; number < data + parity; ++number) {
    pieces.push_back(number < data ? random_piece(67, random)
                                   : derive(pieces, first_numbers(data), number));
  }
  return pieces;
}

/// In GF(2^8) modulo x^8 + x^4 + x^3 + x^2 + 1, without ISA-L.
std::uint8_t field_product(unsigned a, unsigned b) {
  unsigned product = 0;
  for (; b != 0; b >>= 1, a = (a << 1) ^ (a & 0x80 ? 0x11D : 0)) product ^= b & 1 ? a : 0;
  return static_cast<std::uint8_t>(product);
}

TEST(Erasure, TheCoefficientsAreThoseOfTheStoredFormat) {
  EXPECT_EQ(parity_row(6, 0), Weights(6, 1));
  EXPECT_EQ(parity_row(6, 1), (Weights{1, 124, 72, 168, 97, 140}));
  EXPECT_EQ(parity_row(6, 2), (Weights{1, 72, 232, 106, 220, 34}));
  EXPECT_EQ(parity_row(6, 15), (Weights{1, 157, 151, 121, 40, 210}));
  for (std::uint32_t data = 1; data <= most_data_pieces; ++data) {
    for (std::uint32_t row = 0; row < most_parity_pieces; ++row) {
      const Weights weights = parity_row(data, row);
      for (std::uint32_t column = 0; column < data; ++column) {
        ASSERT_EQ(field_product(weights.at(column), field_product(64, (64 + row) ^ column)),
                  field_product(64 + row, 64 ^ column));
      }
    }
  }
}

TEST(Erasure, ParityHasTheBytesOfTheStoredFormat) {
  const auto piece = [](std::string_view text) {
    const auto bytes = std::as_bytes(std::span(text));
    return Piece(bytes.begin(), bytes.end());
  };
  const std::vector<Piece> data{piece("Perd"), piece("ure "), piece("code")};
  EXPECT_EQ(derive(data, {0, 1, 2}, 3), piece("\x46\x78\x73\x21"));
  EXPECT_EQ(derive(data, {0, 1, 2}, 4), piece("\xc5\xde\x91\x28"));
  EXPECT_EQ(derive(data, {0, 1, 2}, 5), piece("\x22\x66\x56\x2a"));
}

TEST(Erasure, TheParityOfOnePieceIsACopy) {
  for (std::uint32_t row = 0; row < most_parity_pieces; ++row) {
    EXPECT_EQ(parity_row(1, row), Weights{1});
  }
}

TEST(Erasure, EveryPieceOfASmallCodeFollowsFromAnyOthers) {
  std::mt19937 random(1);
  for (std::uint32_t data = 1; data <= 7; ++data) {
    const std::uint32_t count = data + 4;
    const std::vector<Piece> pieces = random_stripe(data, 4, random);
    for (unsigned kept = 0; kept < 1U << count; ++kept) {
      if (std::popcount(kept) != static_cast<int>(data)) continue;
      Numbers known = first_numbers(count);
      std::erase_if(known, [&](std::uint32_t number) { return (kept >> number & 1) == 0; });
      std::shuffle(known.begin(), known.end(), random);
      for (std::uint32_t wanted = 0; wanted < count; ++wanted) {
        ASSERT_EQ(derive(pieces, known, wanted), pieces[wanted]) << data << ' ' << kept;
      }
    }
  }
}

TEST(Erasure, CodesOfEveryWidthSurviveTheMostLosses) {
  std::mt19937 random(2);
  for (std::uint32_t data = 1; data <= most_data_pieces; ++data) {
    const std::vector<Piece> pieces = random_stripe(data, most_parity_pieces, random);
    Numbers order = first_numbers(data + most_parity_pieces);
    // The first trial loses as much data as can be lost.
    std::ranges::reverse(order);
    for (int trial = 0; trial < 4; ++trial) {
      const Numbers known(order.begin(), order.begin() + data);
      for (const std::uint32_t lost : std::span(order).subspan(data)) {
        ASSERT_EQ(derive(pieces, known, lost), pieces[lost]) << data;
      }
      std::shuffle(order.begin(), order.end(), random);
    }
  }
}

TEST(Erasure, ThereAreNoWeightsForPiecesThatAreRepeatedMissingOrOutOfRange) {
  EXPECT_THAT(erasure_weights(2, Numbers{2, 2}, 0), testing::IsEmpty());
  EXPECT_THAT(erasure_weights(2, Numbers{1}, 0), testing::IsEmpty());
  EXPECT_THAT(erasure_weights(2, Numbers{1, 18}, 0), testing::IsEmpty());
  EXPECT_THAT(erasure_weights(2, Numbers{0, 1}, 18), testing::IsEmpty());
  EXPECT_THAT(erasure_weights(65, first_numbers(65), 65), testing::IsEmpty());
}

TEST(WeightedSum, IsRightAtEverySizeAndAlignmentAndWritesNothingElse) {
  std::mt19937 random(3);
  const Piece pool = random_piece(1024, random);
  for (const Weights& weights :
       {Weights{}, {0, 0}, {1}, {0, 1}, {9}, {1, 1}, {1, 0, 1, 1}, {2, 0, 1, 255}}) {
    for (std::size_t size = 0; size < 400; ++size) {
      std::vector<const std::byte*> pieces;
      for (const auto weight : weights) pieces.push_back(weight ? &pool[random() % 600] : nullptr);
      Piece out(size + 130, std::byte{0xEE});
      Piece expected = out;
      const std::size_t start = 1 + random() % 64;
      for (std::size_t at = 0; at < size; ++at) {
        std::uint8_t sum = 0;
        for (std::size_t one = 0; one < pieces.size(); ++one) {
          if (pieces[one])
            sum ^= field_product(static_cast<unsigned>(pieces[one][at]), weights[one]);
        }
        expected[start + at] = std::byte{sum};
      }
      weighted_sum(weights, pieces, size, &out[start]);
      ASSERT_EQ(out, expected) << size;
    }
  }
}

TEST(WeightedSum, IsRightAcrossTheStepsOfALargePiece) {
  std::mt19937 random(4);
  const std::size_t size = (std::size_t{4} << 20) + 5;
  const Piece pool = random_piece(size + 1, random);
  Piece out(size);
  weighted_sum(Weights{2, 1}, std::array{&pool[0], &pool[1]}, size, out.data());
  for (std::size_t at = size % 97; at<size; at += size - at> 200 ? 97 : 1) {
    ASSERT_EQ(out[at], std::byte{field_product(static_cast<unsigned>(pool[at]), 2)} ^ pool[at + 1]);
  }
}

}  // namespace
}  // namespace perdure
