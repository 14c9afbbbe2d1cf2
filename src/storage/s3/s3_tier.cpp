#include "storage/s3/s3_tier.hpp"

#include <algorithm>

#include "storage/s3/listing.hpp"
#include "storage/s3/multipart.hpp"
#include "storage/s3/reader.hpp"
#include "storage/s3/writer.hpp"

namespace perdure::s3 {
namespace {

class S3Tier final : public Tier {
 public:
  explicit S3Tier(std::shared_ptr<Client> client)
      : client_(std::move(client)), ahead_(std::make_shared<ReadAhead>(client_)) {}

  std::string locate(const std::string& key) const override { return client_->locate(key); }

  /// It has no size to report, and its listings never lag.
  Result<VolumeFacts> facts() override {
    PERDURE_TRY(create());
    return VolumeFacts{};
  }

  /// A prefix needs no making. A bucket is never made, since a misspelt one would pass for an
  /// empty store.
  Status create() override {
    return without_exceptions([&] { return status_of(has_objects(*client_, "")); });
  }

  Result<std::unique_ptr<ObjectWriter>> begin_put(const std::string& key,
                                                  const PutOptions& options) override {
    return without_exceptions([&]() -> Result<std::unique_ptr<ObjectWriter>> {
      // Some servers make a missing bucket when an administrator writes to it.
      if (!bucket_seen_) PERDURE_TRY(create());
      bucket_seen_ = true;
      return make_writer(client_, key, options);
    });
  }

  Result<std::unique_ptr<ObjectReader>> open(const std::string& key) override {
    return without_exceptions([&] { return open_reader(*client_, ahead_, key); });
  }

  Result<bool> exists(const std::string& key) override {
    return without_exceptions([&] { return object_exists(*client_, key); });
  }

  Result<std::vector<TierEntry>> list(const std::string& folder) override {
    return without_exceptions([&] { return list_all(folder); });
  }

  Status remove(const std::string& key) override {
    return without_exceptions([&] {
      const std::optional<UploadName> upload = parse_upload_key(key);
      return upload ? abort_upload(*client_, upload->key, upload->id) : remove_object(key);
    });
  }

  /// S3 has no folders, but servers over a file system do, and go on listing empty ones.
  Status remove_folder(const std::string& folder) override {
    return without_exceptions([&]() -> Status {
      if (folder.empty()) return {};
      PERDURE_ASSIGN(const bool in_use, has_objects(*client_, folder));
      if (!in_use) (void)remove_object(folder + '/');
      return {};
    });
  }

  Status settle(const std::string& /*folder*/) override { return {}; }

 private:
  Result<std::vector<TierEntry>> list_all(const std::string& folder) {
    // Uploads first, so that one that completes meanwhile is in either list.
    const Result<std::vector<TierEntry>> uploads = list_uploads(*client_, folder);
    // Without the right to list them they stay, which costs storage and harms nothing.
    if (!uploads.is(ErrorKind::denied) && !uploads.is(ErrorKind::unsupported)) PERDURE_TRY(uploads);
    PERDURE_ASSIGN(std::vector<TierEntry> entries, list_objects(*client_, folder));
    for (const TierEntry& upload : uploads.value_or({})) {
      const auto is_same_folder = [&](const TierEntry& entry) {
        return entry.is_folder && entry.name == upload.name;
      };
      if (!upload.is_folder || std::ranges::none_of(entries, is_same_folder)) {
        entries.push_back(upload);
      }
    }
    return entries;
  }

  Status remove_object(const std::string& key) {
    const Result<Reply> reply = client_->send({.action = "remove", .method = "DELETE", .key = key});
    return reply.is(ErrorKind::not_found) ? Status{} : status_of(reply);
  }

  std::shared_ptr<Client> client_;
  std::shared_ptr<ReadAhead> ahead_;
  std::atomic<bool> bucket_seen_ = false;
};

}  // namespace

OpenedBucket make_tier(const BucketSource& source) {
  PERDURE_ASSIGN(BucketName name, parse_bucket_url(source.url));
  PERDURE_ASSIGN(AwsConfig config, load_aws_config(source.environment));
  return std::make_unique<S3Tier>(
      std::make_shared<Client>(source, std::move(name), std::move(config)));
}

}  // namespace perdure::s3
