// The tier, through its plug-in: on SeaweedFS, and on a mock for what that lets pass.

#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "../tiers/tier_conformance.hpp"
#include "base/host.hpp"
#include "base/threads.hpp"
#include "server.hpp"
#include "support/fake_clock.hpp"
#include "support/same_bytes.hpp"
#include "support/sandbox.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::UnorderedElementsAreArray;

class BucketUnderTest final : public TierUnderTest {
 public:
  BucketUnderTest(const S3Server& server, std::string_view bucket)
      : server_(server),
        tier_(make_bucket_tier(server.source(fmt::format("{}/a b/{}", bucket, random_id())))) {}
  Tier& tier() override { return *tier_; }
  std::string missing() const override { return server_.missing(); }

 private:
  const S3Server& server_;
  std::unique_ptr<Tier> tier_;
};

TierKind bucket_on(std::string name, S3Server& (*server)()) {
  return {std::move(name), [=] { return std::make_unique<BucketUnderTest>(server(), "bucket"); },
          [=] { return std::make_unique<BucketUnderTest>(server(), "absent"); }};
}

const auto servers =
    ::testing::Values(bucket_on("SeaweedFS", seaweedfs), bucket_on("Mock", mock_s3));
INSTANTIATE_TEST_SUITE_P(S3, TierConformance, servers, ::testing::PrintToStringParamName());

/// Three parts.
const Bytes& large() {
  static const Bytes bytes = seeded_bytes(16 * mib + 5, 1);
  return bytes;
}

::testing::AssertionResult holds(Tier& tier, const std::string& key, const Bytes& bytes) {
  const Result<Bytes> found = tier.get(key, gib);
  if (found.ok() && same_bytes(*found, bytes)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << (found.ok() ? "other bytes" : found.error().message);
}

class Bucket : public TierConformance {};
INSTANTIATE_TEST_SUITE_P(S3, Bucket, servers, ::testing::PrintToStringParamName());

TEST_P(Bucket, JoinsPartsOfCopiedAndStableBytes) {
  const auto writer = tier.begin_put("a=b/c+d", {});
  ASSERT_OK(writer);
  ByteView rest = large();
  for (std::size_t step = 0; !rest.empty(); ++step) {
    const ByteView piece = rest.first(std::min(rest.size(), step % 2 == 0 ? 1000 : 700 * kib));
    ASSERT_OK(step % 3 == 0 ? (*writer)->append_stable(piece)
                            : (*writer)->append(Bytes(piece.begin(), piece.end())));
    rest = rest.subspan(piece.size());
  }
  ASSERT_OK((*writer)->commit());
  EXPECT_TRUE(holds(tier, "a=b/c+d", large()));
  EXPECT_EQ(tier.list("a=b").value_or({}).size(), 1U);
}

TEST_P(Bucket, ListsAndReadsKeysOfAnyCharacters) {
  const std::vector<std::string> keys{"a b", "a+b", "a%20b", "a=b&c", "<é>?#", "'\"~*"};
  for (const std::string& key : keys) ASSERT_OK(tier.put("f+ %/" + key, bytes_of(key)));
  EXPECT_THAT(names(""), ElementsAre("f+ %/"));
  EXPECT_THAT(names("f+ %"), UnorderedElementsAreArray(keys));
  for (const std::string& key : keys) EXPECT_EQ(text("f+ %/" + key), key);
}

TEST_P(Bucket, AnUploadListsAsUnfinishedAndEndsWhenRemovedOrDestroyed) {
  auto removed = tier.begin_put("a/b/removed", {});
  auto destroyed = tier.begin_put("a/destroyed", {});
  for (auto* writer : {&removed, &destroyed}) {
    ASSERT_OK((**writer)->append_stable(ByteView(large()).first(8 * mib + 1)));
  }
  EXPECT_EQ(tier.list("a").value_or({}).size(), 2U);
  destroyed->reset();
  EXPECT_EQ(tier.list("a").value_or({}).size(), 1U);
  EXPECT_THAT(names("a"), ElementsAre("b/"));

  const std::vector<TierEntry> entries = tier.list("a/b").value_or({});
  ASSERT_EQ(entries.size(), 1U);
  EXPECT_EQ(entries[0].unfinished_name, "removed");
  for (int round = 0; round < 2; ++round) EXPECT_OK(tier.remove("a/b/" + entries[0].name));
  EXPECT_FALSE((*removed)->commit().ok());
  EXPECT_THAT(tier.list("a/b").value_or({{}}), IsEmpty());
}

TEST_P(Bucket, AnObjectThatIsReplacedWhileOpenGivesAnErrorAndNoMix) {
  ASSERT_OK(tier.put("a", seeded_bytes(mib, 1)));
  const auto reader = tier.open("a");
  ASSERT_OK(reader);
  Bytes piece(100);
  for (const std::size_t size : {mib, kib, 0UL}) {
    ASSERT_OK(tier.put("a", seeded_bytes(size, 2)));
    EXPECT_THAT(outcome_of((*reader)->read(mib / 2, piece)), HasSubstr("was replaced"));
  }
}

TEST_P(Bucket, AMissingBucketIsNeitherEmptyNorMade) {
  const auto absent = GetParam().make_absent();
  Tier& gone = absent->tier();
  for (const Status& outcome : {gone.create(), status_of(gone.list("")), status_of(gone.open("a")),
                                status_of(gone.exists("a")), gone.remove("a"), gone.put("a", {}),
                                status_of(gone.facts())}) {
    EXPECT_THAT(outcome_of(outcome), HasSubstr("has no bucket absent"));
    EXPECT_FALSE(outcome.is(ErrorKind::not_found));
  }
}

/// Its clock is years behind the server's, and no pause on it takes any time.
class Faults : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!server.missing().empty()) GTEST_SKIP() << server.missing();
    server.ask("reset");
    tier = connect();
    ASSERT_OK(tier->put("small", small));
  }
  void TearDown() override {
    if (server.missing().empty()) server.ask("reset");
  }

  std::unique_ptr<Tier> connect(const std::vector<std::string>& variables = {},
                                Duration timeout = 10min) {
    BucketSource source = server.source("bucket/p");
    source.environment.insert(source.environment.end(), variables.begin(), variables.end());
    source.clock = &clock;
    source.timeout = timeout;
    return make_bucket_tier(source);
  }
  int count(const std::string& what) { return std::stoi(server.ask("count " + what)); }

  S3Server& server = mock_s3();
  FakeClock clock;
  const Bytes small = seeded_bytes(200 * kib, 2);
  std::unique_ptr<Tier> tier;
};

TEST_F(Faults, EveryRequestOutlastsPassingTrouble) {
  for (const char* operation :
       {"put", "get", "list", "uploads", "delete", "begin", "part", "join"}) {
    for (const char* fault : {"500", "503", "429", "drop", "cut", "cut-unsized"}) {
      server.ask(fmt::format("fail {} {} 1", operation, fault));
    }
  }
  server.ask("fail put corrupt 1");
  server.ask("fail part corrupt 1");
  server.ask("fail join error-in-200 2");
  ASSERT_OK(tier->put("large", large()));
  ASSERT_OK(tier->put("small", small));
  EXPECT_TRUE(holds(*tier, "large", large()));
  EXPECT_TRUE(holds(*tier, "small", small));
  EXPECT_OK(tier->remove("large"));
  EXPECT_EQ(tier->list("").value_or({}).size(), 1U);
}

TEST_F(Faults, LastingTroubleIsAClearErrorThatLeavesNothingAndThenFailsSooner) {
  server.ask("fail part 503 1000");
  EXPECT_THAT(outcome_of(tier->put("large", large())),
              AllOf(HasSubstr("cannot write s3://bucket/p/large"), HasSubstr("503 SlowDown"),
                    HasSubstr("gave up after")));
  EXPECT_EQ(tier->list("").value_or({}).size(), 1U);
  server.ask("fail get cut 1000");
  EXPECT_THAT(outcome_of(tier->open("small")), HasSubstr("cut short; gave up after 12 tries"));
  EXPECT_THAT(outcome_of(tier->open("small")), HasSubstr("gave up after 3 tries"));
  EXPECT_THAT(outcome_of(connect({"AWS_MAX_ATTEMPTS=5"})->open("small")), HasSubstr("5 tries"));
}

TEST_F(Faults, AJoinThatFailsInsideA200IsAFailure) {
  server.ask("fail join error-in-200 1000");
  EXPECT_THAT(outcome_of(tier->put("large", large())), HasSubstr("200 InternalError"));
  EXPECT_EQ(tier->list("").value_or({}).size(), 1U);
}

TEST_F(Faults, AStallIsTriedAgainAndThenATimeout) {
  tier = connect({}, 4s);
  server.ask("fail get stall 1");
  EXPECT_TRUE(holds(*tier, "small", small));
  server.ask("fail get stall 1000");
  const auto reader = connect({"AWS_MAX_ATTEMPTS=2"}, 400ms)->open("small");
  EXPECT_TRUE(reader.is(ErrorKind::timeout));
  EXPECT_THAT(outcome_of(reader), HasSubstr("stalled"));
}

TEST_F(Faults, PartsGoInParallelAndNothingWaitsForAStallWhenDestroyed) {
  ASSERT_OK(tier->put("large", large()));
  auto reader = tier->open("large");
  server.ask("fail get stall 1000");
  server.ask("fail part stall 1000");
  const int parts = count("part");
  (*reader)->prefetch(0, gib);
  auto writer = tier->begin_put("other", {});
  ASSERT_OK((*writer)->append(large()));
  while (count("part") - parts < 2) real_clock().sleep(5ms);
  writer->reset();
  reader->reset();
  EXPECT_EQ(count("part") - parts, 2);  // A wait would have led to second tries.
  EXPECT_EQ(tier->list("").value_or({}).size(), 2U);
}

TEST_F(Faults, ARefusalIsNeverAbsenceAndIsNotTriedAgain) {
  server.ask("fail any 403 1000");
  const int before = count("any");
  for (const Status& outcome :
       {status_of(tier->list("")), status_of(tier->exists("none")), status_of(tier->open("none")),
        status_of(tier->facts()), tier->remove("none"), tier->put("a", {})}) {
    EXPECT_TRUE(outcome.is(ErrorKind::denied)) << outcome_of(outcome);
  }
  EXPECT_EQ(count("any") - before, 7);
}

TEST_F(Faults, AServerThatIsNotS3IsNoEmptyStore) {
  for (const char* fault : {"page-404", "page-200"}) {
    server.ask(fmt::format("fail list {} 12", fault));
    EXPECT_THAT(outcome_of(connect()->list("")), HasSubstr("an S3 server"));
  }
  server.ask("fail get page-404 1");
  EXPECT_FALSE(tier->exists("small").ok());
}

TEST_F(Faults, ListingNeedsNoRightToListUploads) {
  server.ask("fail uploads 403 1");
  EXPECT_EQ(tier->list("").value_or({}).size(), 1U);
}

TEST_F(Faults, FollowsPagesOfObjectsAndUploads) {
  server.ask("set page_size 2");
  std::vector<std::unique_ptr<ObjectWriter>> writers;
  for (const char* key : {"a", "b/c", "b/d", "e f", "g+/h"}) ASSERT_OK(tier->put(key, {}));
  for (const char* key : {"a", "a", "a", "b/c", "i/j"}) {
    writers.push_back(*tier->begin_put(key, {}));
    ASSERT_OK(writers.back()->append_stable(ByteView(large()).first(8 * mib + 1)));
  }
  std::vector<std::string> found;
  for (const TierEntry& entry : tier->list("").value_or({})) {
    found.push_back(entry.unfinished_name.empty() ? entry.name : "~" + entry.unfinished_name);
  }
  EXPECT_THAT(found, UnorderedElementsAreArray<std::string>(
                         {"a", "b", "e f", "g+", "small", "~a", "~a", "~a", "i"}));
}

TEST_F(Faults, APutWhoseReplyWasLostKnowsItsOwnObject) {
  server.ask("fail put lose-reply 1");
  server.ask("fail join lose-reply 1");
  EXPECT_OK(tier->put("a", small, {.only_if_absent = true}));
  EXPECT_OK(tier->put("b", large()));
  EXPECT_TRUE(holds(*tier, "b", large()));
}

TEST_F(Faults, APutIfAbsentHoldsAgainstARaceAndWithServersThatLackIt) {
  server.ask("fail get no-such-key 1");
  EXPECT_TRUE(tier->put("small", {}, {.only_if_absent = true}).is(ErrorKind::exists));
  for (const std::string conditions : {"ignored", "refused"}) {
    server.ask("set conditions " + conditions);
    EXPECT_OK(tier->put(conditions, small, {.only_if_absent = true}));
    EXPECT_TRUE(tier->put(conditions, {}, {.only_if_absent = true}).is(ErrorKind::exists));
    EXPECT_TRUE(holds(*tier, conditions, small));
  }
}

TEST_F(Faults, AServerThatIgnoresRangesGivesNoWrongBytes) {
  server.ask("fail get whole 1000");
  EXPECT_THAT(outcome_of(tier->get("small", mib)), HasSubstr("Range"));
}

TEST_F(Faults, FindsTheBucketsRegionOnce) {
  server.ask("set region eu-west-2");
  const int before = count("any");
  EXPECT_OK(tier->facts());
  EXPECT_OK(tier->facts());
  EXPECT_EQ(count("any") - before, 3);
}

TEST_F(Faults, SendsATokenNeverQuotesItAndPicksUpARenewedOne) {
  const Sandbox sandbox;
  const std::string path = sandbox.disk() + "/keys";
  const auto save = [&](const char* token) {
    std::ofstream(path) << "[default]\naws_access_key_id = test-key-id\n"
                        << "aws_secret_access_key = test-secret-key\naws_session_token = " << token;
  };
  save("first/token+");
  server.ask("set token first/token+");
  tier = connect(
      {"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_SHARED_CREDENTIALS_FILE=" + path});
  EXPECT_OK(tier->facts());
  server.ask("set token second");
  EXPECT_THAT(outcome_of(tier->facts()), AllOf(HasSubstr("ExpiredToken"), HasSubstr("[hidden]"),
                                               HasSubstr(path), Not(HasSubstr("first/token"))));
  save("second");
  EXPECT_OK(tier->facts());
}

TEST_F(Faults, ReadsChunksOnManyThreadsOverFewConnectionsAndFetchesLittleTwice) {
  const Bytes bytes = seeded_bytes(48 * mib, 3);
  ASSERT_OK(tier->put("large", bytes));
  for (const bool hinted : {true, false}) {
    const auto reader = tier->open("large");
    const int sent = count("bytes");
    const int connections = count("connections");
    if (hinted) (*reader)->prefetch(0, gib);
    Bytes got(bytes.size());
    ASSERT_OK(parallel_for(48, 4, [&](std::size_t index, std::size_t) {
      return (*reader)->read(index * mib, MutableBytes(got).subspan(index * mib, mib));
    }));
    EXPECT_TRUE(same_bytes(got, bytes));
    EXPECT_LE(count("bytes") - sent, 64 * mib);
    EXPECT_LE(count("connections") - connections, 10);
  }
}

TEST_F(Faults, ReadsInAnyOrderGiveTheRightBytesWhateverWasHinted) {
  ASSERT_OK(tier->put("large", large()));
  const auto reader = tier->open("large");
  EXPECT_OK(parallel_for(200, 4, [&](std::size_t index, std::size_t) -> Status {
    std::mt19937 random(index);
    const std::size_t offset = random() % large().size();
    (*reader)->prefetch(offset + random() % (256 * kib), random() % mib);
    Bytes got(std::min(random() % (512 * kib), large().size() - offset));
    PERDURE_TRY((*reader)->read(offset, got));
    EXPECT_TRUE(same_bytes(got, ByteView(large()).subspan(offset, got.size()))) << index;
    return {};
  }));
}

TEST_F(Faults, SmallReadsInARowShareRequests) {
  ASSERT_OK(tier->put("large", large()));
  const auto reader = tier->open("large");
  Bytes got(4 * mib);
  for (std::size_t offset = 0; offset < got.size(); offset += kib) {
    ASSERT_OK((*reader)->read(offset, MutableBytes(got).subspan(offset, kib)));
  }
  EXPECT_TRUE(same_bytes(got, ByteView(large()).first(got.size())));
  EXPECT_LT(count("get"), 100);
}

TEST(Tls, TrustsOnlyTheNamedAuthorityForTheRightHost) {
  S3Server server("mock-tls");
  if (!server.missing().empty()) GTEST_SKIP() << server.missing();
  BucketSource source = server.source("bucket");
  const auto tier = make_bucket_tier(source);
  ASSERT_OK(tier->put("a", large()));
  EXPECT_TRUE(holds(*tier, "a", large()));

  source.environment.emplace_back("AWS_CA_BUNDLE=");
  EXPECT_THAT(outcome_of(make_bucket_tier(source)->facts()), HasSubstr("AWS_CA_BUNDLE"));
  const S3Server misnamed("mock-tls-misnamed");
  EXPECT_THAT(outcome_of(make_bucket_tier(misnamed.source("bucket"))->facts()),
              HasSubstr("subject name"));
}

}  // namespace
}  // namespace perdure
