// The parts of the client that send nothing. AWS's own host names appear only here, as text.

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "storage/s3/aws_config.hpp"
#include "storage/s3/listing.hpp"
#include "storage/s3/multipart.hpp"
#include "storage/s3/retry.hpp"
#include "storage/s3/xml.hpp"
#include "support/sandbox.hpp"

namespace perdure::s3 {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

/// With the keys and date of the examples in the S3 API reference.
std::string authorization(std::string_view method, std::string_view path, const Fields& query,
                          Fields headers = {}, std::string_view body = "") {
  headers["host"] = "examplebucket.s3.amazonaws.com";
  return sign({method, encode_path(path), encode_query(query), headers,
               sha256_hex(std::array{bytes_of(body)})},
              {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"}, "us-east-1",
              WallTime(1'369'353'600s))
      .at("authorization");
}

TEST(Signature, MatchesTheExamplesThatAwsPublishes) {
  EXPECT_EQ(authorization("GET", "/test.txt", {}, {{"range", "bytes=0-9"}}),
            "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request,"
            "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date,"
            "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
  EXPECT_THAT(authorization("PUT", "/test$file.text", {},
                            {{"date", "Fri, 24 May 2013 00:00:00 GMT"},
                             {"x-amz-storage-class", "REDUCED_REDUNDANCY"}},
                            "Welcome to Amazon S3."),
              EndsWith("98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd"));
  EXPECT_THAT(authorization("GET", "/", {{"lifecycle", ""}}),
              EndsWith("fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"));
  EXPECT_THAT(authorization("GET", "/", {{"prefix", "J"}, {"max-keys", "2"}}),
              EndsWith("34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

std::string url_of(const Route& route, const std::string& bucket, std::string_view key = "a b") {
  const Endpoint address = address_of(route, bucket, key);
  return address.origin() + address.path;
}

TEST(Address, FollowsTheRegionTheBucketsNameAndTheEndpoint) {
  EXPECT_EQ(url_of({{}, "eu-west-1"}, "b-1"), "https://b-1.s3.eu-west-1.amazonaws.com/a%20b");
  EXPECT_EQ(url_of({{}, "eu-west-1"}, "b-1", ""), "https://b-1.s3.eu-west-1.amazonaws.com/");
  EXPECT_EQ(url_of({{}, "us-east-1"}, "b.c"), "https://s3.us-east-1.amazonaws.com/b.c/a%20b");
  EXPECT_EQ(url_of({{}, "cn-north-1"}, "b"), "https://b.s3.cn-north-1.amazonaws.com.cn/a%20b");
  const Endpoint own = *parse_endpoint("HTTPS://Store.example:443/s3/");
  EXPECT_EQ(url_of({own, "r"}, "b", ""), "https://store.example/s3/b");
  EXPECT_EQ(url_of({own, "r", Addressing::host}, "b"), "https://b.store.example/s3/a%20b");
}

TEST(Address, RefusesWhatIsNoBucketOrEndpoint) {
  EXPECT_EQ(parse_bucket_url("s3://b//a/c/")->prefix, "a/c/");
  for (const char* url : {"s3://", "s3:///a", "s3://host:9000/b", "s3://b/a/../c", "s3://a b"}) {
    EXPECT_TRUE(parse_bucket_url(url).is(ErrorKind::invalid_argument)) << url;
  }
  for (const char* url : {"host:9000", "ftp://host", "http://", "http://a b", "http://h/?q=1"}) {
    EXPECT_TRUE(parse_endpoint(url).is(ErrorKind::invalid_argument)) << url;
  }
}

class Config : public ::testing::Test {
 protected:
  void write(const std::string& name, const std::string& text) {
    std::filesystem::create_directories(sandbox.disk() + "/.aws");
    std::ofstream(sandbox.disk() + "/.aws/" + name) << text;
  }
  Result<AwsConfig> load(std::vector<std::string> environment = {}) {
    environment.push_back("HOME=" + sandbox.disk());
    return load_aws_config(environment);
  }

  Sandbox sandbox;
};

TEST_F(Config, VariablesComeFirstThenTheCredentialsFileThenTheConfigFile) {
  write("config",
        "[default]\naws_access_key_id=a\naws_secret_access_key=b\naws_session_token=c\n"
        "region=one\nendpoint_url=http://file\n");
  EXPECT_EQ(load()->credentials, (Credentials{"a", "b", "c"}));
  write("credentials", "[default]\naws_access_key_id=d\naws_secret_access_key=e\n");
  EXPECT_EQ(load({"AWS_SESSION_TOKEN=stray", "AWS_ACCESS_KEY_ID="})->credentials,
            (Credentials{"d", "e"}));
  EXPECT_EQ(load({"AWS_ACCESS_KEY_ID=f", "AWS_SECRET_ACCESS_KEY=g=\r"})->credentials,
            (Credentials{"f", "g="}));
  EXPECT_EQ(load()->route.region, "one");
  EXPECT_EQ(load({"AWS_DEFAULT_REGION=two", "AWS_REGION=three"})->route.region, "three");
  EXPECT_EQ(load()->route.endpoint->host, "file");
  EXPECT_EQ(
      load({"AWS_ENDPOINT_URL=http://all", "AWS_ENDPOINT_URL_S3=http://s3"})->route.endpoint->host,
      "s3");
  EXPECT_FALSE(load({"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true"})->route.endpoint);
}

TEST_F(Config, ReadsANamedProfileWithNestedSettingsAsAnEditorSavedIt) {
  write("config",
        "\xEF\xBB\xBF# Ours\r\n[profile  Work] ; the lab's\r\nservices = lab\r\n"
        "endpoint_url = http://all\r\ns3 =\r\n\taddressing_style = virtual\r\n"
        "ca_bundle = ~/ca.pem\r\nMax_Attempts: 4 # few\r\n"
        "[services lab]\r\nsts =\r\n  endpoint_url = http://sts\r\n"
        "s3 =\r\n  endpoint_url = https://s3:9000\r\n");
  write("keys", "[Work]\n  aws_access_key_id = \"a\"\n  aws_secret_access_key = b#c/+=");
  const auto config = load({"AWS_PROFILE=Work", "AWS_SHARED_CREDENTIALS_FILE=~/.aws/keys",
                            "http_proxy=http://plain", "HTTPS_PROXY=http://secure"});
  ASSERT_OK(config);
  EXPECT_EQ(config->credentials, (Credentials{"a", "b#c/+="}));
  EXPECT_EQ(config->route.endpoint->host, "s3:9000");
  EXPECT_EQ(config->route.addressing, Addressing::host);
  EXPECT_EQ(config->network.ca_bundle, sandbox.disk() + "/ca.pem");
  EXPECT_EQ(config->network.proxy, "http://secure");
  EXPECT_EQ(config->most_tries, 4);
}

TEST_F(Config, SaysWhatIsWrongWithoutQuotingASecret) {
  const auto says = [](const char* text) { return AllOf(HasSubstr(text), Not(HasSubstr("hush"))); };
  EXPECT_THAT(outcome_of(load()), says("set AWS_ACCESS_KEY_ID"));
  EXPECT_THAT(outcome_of(load({"AWS_SECRET_ACCESS_KEY=hush"})), says("no AWS_ACCESS_KEY_ID"));
  EXPECT_THAT(outcome_of(load({"AWS_PROFILE=typo"})), says("no [profile typo]"));
  for (const auto& [entry, named] : {std::pair{"AWS_ENDPOINT_URL=http://me:hush@h", "ENDPOINT_URL"},
                                     {"AWS_REGION=a.example/", "AWS_REGION"},
                                     {"AWS_MAX_ATTEMPTS=0", "AWS_MAX_ATTEMPTS"},
                                     {"AWS_SESSION_TOKEN=hush\nhush", "line break"}}) {
    EXPECT_THAT(outcome_of(load({"AWS_ACCESS_KEY_ID=a", "AWS_SECRET_ACCESS_KEY=hush", entry})),
                says(named));
  }
  write("config", "[default]\ncredential_process = echo hush\n");
  EXPECT_THAT(outcome_of(load()), says("doesn't follow credential_process"));
  write("credentials", "[default]\naws_secret_access_key hush\n");
  EXPECT_THAT(outcome_of(load()), says("credentials:2: expected KEY = VALUE"));
}

TEST(Xml, FindsWholeElementsByTheirWholeName) {
  EXPECT_EQ(xml_text("<KeyCount>1</KeyCount><Key a='b'>x&amp;&#34;&#xe9;&y;</Key>", "Key"),
            "x&\"\xC3\xA9&y;");
  EXPECT_EQ(xml_elements("<A/><A>1</A><A>cut sh", "A").size(), 2U);
  EXPECT_TRUE(xml_elements("<A", "A").empty());
}

TEST(UploadKey, IsToldFromAnObjects) {
  EXPECT_EQ(parse_upload_key("a/0.pack.612f.s3-upload")->key, "a/0.pack");
  EXPECT_EQ(parse_upload_key("a/0.pack.612f.s3-upload")->id, "a/");
  for (const char* key : {"a/0.pack", "a.s3-upload", "a..s3-upload", "a.6.s3-upload"}) {
    EXPECT_FALSE(parse_upload_key(key)) << key;
  }
}

TEST(PartSize, KeepsWithinTheLimitsWhateverWasExpected) {
  constexpr std::uint64_t tib = 1024 * gib;
  for (const auto& [expected, size] : {std::pair{0UL, 5 * tib},
                                       {mib, 5 * tib},
                                       {5 * tib, 5 * tib},
                                       {40 * gib, 4000 * gib},
                                       {48 * tib, 48 * tib}}) {
    std::size_t parts = 0;
    for (std::uint64_t offset = 0; offset < size; ++parts) {
      const std::uint64_t part = part_size(offset, expected);
      ASSERT_TRUE(part >= 5 * mib && part <= largest_part);
      offset += part;
    }
    EXPECT_LE(parts, most_parts) << expected;
  }
  EXPECT_EQ(part_size(29 * gib, 30 * gib), 8 * mib);
}

TEST(Retry, PausesGrowWithJitterAndEndBeforeTheTimeout) {
  const RetryLimits limits = retry_limits(10min, Health::working, {});
  const auto pause = [&](FailedTry failed, std::uint64_t random = 0) {
    return next_pause(limits, Health::working, failed, random);
  };
  EXPECT_EQ(pause({1}), 50ms);
  EXPECT_EQ(pause({1}, 49'000'000), 99ms);
  EXPECT_EQ(pause({4}), 400ms);
  EXPECT_EQ(pause({11}), 7500ms);
  EXPECT_FALSE(pause({12}));
  EXPECT_FALSE(pause({2, 5min}));
  EXPECT_FALSE(pause({1, 0s, Breakdown::hopeless}));
  EXPECT_TRUE(pause({3, 0s, Breakdown::unreachable}));
  EXPECT_FALSE(next_pause(limits, Health::unknown, {3, 0s, Breakdown::unreachable}, 0));
}

}  // namespace
}  // namespace perdure::s3
