#include "storage/tiers/bucket_tier.hpp"

#include <filesystem>
#include <mutex>

#include "base/environment.hpp"
#include "base/plugin.hpp"

namespace perdure {
namespace {

namespace fs = std::filesystem;

constexpr Plugin s3_plugin{
    .name = "s3",
    .release = s3_plugin_release,
    .entry = "perdure_s3_open",
    .title = "S3",
    .needed_to_build = "libcurl and OpenSSL (on Debian, libcurl4-openssl-dev and libssl-dev)",
    .needed_to_run = "libcurl and OpenSSL (on Debian, libcurl4 and libssl3)",
};

/// Passes each call on to the plug-in's tier. One that can't be opened is tried again next time.
class BucketTier final : public Tier {
 public:
  explicit BucketTier(BucketSource source) : source_(std::move(source)) {
    while (source_.url.ends_with('/') && source_.url != "s3://") source_.url.pop_back();
  }

  std::string locate(const std::string& key) const override {
    return key.empty() ? source_.url : source_.url + '/' + key;
  }
  Result<VolumeFacts> facts() override { return pass(&Tier::facts); }
  Status create() override { return pass(&Tier::create); }
  Result<std::unique_ptr<ObjectWriter>> begin_put(const std::string& key,
                                                  const PutOptions& options) override {
    return pass(&Tier::begin_put, key, options);
  }
  Result<std::unique_ptr<ObjectReader>> open(const std::string& key) override {
    return pass(&Tier::open, key);
  }
  Result<bool> exists(const std::string& key) override { return pass(&Tier::exists, key); }
  Result<std::vector<TierEntry>> list(const std::string& folder) override {
    return pass(&Tier::list, folder);
  }
  Status remove(const std::string& key) override { return pass(&Tier::remove, key); }
  Status remove_folder(const std::string& folder) override {
    return pass(&Tier::remove_folder, folder);
  }
  Status settle(const std::string& folder) override { return pass(&Tier::settle, folder); }

 private:
  template <class Value, class... Args>
  Result<Value> pass(Result<Value> (Tier::*call)(const Args&...), const Args&... args) {
    const Result<Tier*> tier = opened();
    if (tier.ok()) return ((*tier)->*call)(args...);
    Error error = tier.error().within("cannot use " + source_.url);
    error.path = source_.url;
    return error;
  }

  Result<Tier*> opened() {
    const std::lock_guard lock(mutex_);
    if (tier_) return tier_.get();
    PERDURE_ASSIGN(PerdureS3Open* const open_bucket, load_plugin<PerdureS3Open>(s3_plugin));
    OpenedBucket tier = Error{};
    open_bucket(&source_, &tier);
    PERDURE_ASSIGN(tier_, std::move(tier));
    return tier_.get();
  }

  BucketSource source_;
  std::mutex mutex_;
  std::unique_ptr<Tier> tier_;
};

}  // namespace

std::vector<std::string> aws_environment_of_process() {
  std::vector<std::string> entries;
  for (const char* name :
       {"HOME", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CA_BUNDLE"}) {
    std::string path = environment_value(name);
    std::error_code ignored;
    if (!path.empty() && !path.starts_with("~/")) path = fs::absolute(path, ignored);
    entries.push_back(fmt::format("{}={}", name, path));
  }
  for (const char* name :
       {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE",
        "AWS_DEFAULT_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL",
        "AWS_ENDPOINT_URL_S3", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "AWS_MAX_ATTEMPTS",
        "http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"}) {
    const std::string value = environment_value(name);
    if (!value.empty()) entries.push_back(fmt::format("{}={}", name, value));
  }
  return entries;
}

std::unique_ptr<Tier> make_bucket_tier(BucketSource source) {
  return std::make_unique<BucketTier>(std::move(source));
}

}  // namespace perdure
