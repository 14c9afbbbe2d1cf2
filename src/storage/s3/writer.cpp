#include "storage/s3/writer.hpp"

#include <array>
#include <utility>

#include "base/host.hpp"
#include "storage/s3/multipart.hpp"
#include "storage/s3/object.hpp"

namespace perdure::s3 {
namespace {

class Writer final : public ObjectWriter {
 public:
  Writer(std::shared_ptr<Client> client, std::string key, const PutOptions& options)
      : client_(std::move(client)), key_(std::move(key)), options_(options) {}

  Status append(ByteView bytes) override {
    return without_exceptions([&] { return add(bytes, /*stable=*/false); });
  }
  Status append_stable(ByteView bytes) override {
    return without_exceptions([&] { return add(bytes, /*stable=*/true); });
  }
  Status commit() override {
    return without_exceptions([&] { return upload_ ? join_parts() : put_whole(); });
  }

 private:
  Fields object_headers() const {
    return {{"content-type", "application/octet-stream"}, {put_id_header, put_id_}};
  }

  /// A full part waits for the next byte, so that the last is never empty.
  Status add(ByteView bytes, bool stable) {
    while (!bytes.empty()) {
      const std::uint64_t room = part_size(sent_, options_.expected_size) - part_.size();
      if (room == 0) PERDURE_TRY(send_part());
      const ByteView piece = bytes.first(std::min<std::uint64_t>(room, bytes.size()));
      if (!piece.empty()) part_.add(piece, stable);
      bytes = bytes.subspan(piece.size());
    }
    return {};
  }

  Status send_part() {
    if (!upload_) PERDURE_TRY(upload_.emplace(*client_, key_).begin(object_headers()));
    sent_ += part_.size();
    return upload_->add(std::exchange(part_, {}));
  }

  Status put_whole() {
    return publish({.action = "write",
                    .method = "PUT",
                    .key = key_,
                    .headers = object_headers(),
                    .body = part_.pieces()});
  }

  Status join_parts() {
    PERDURE_TRY(send_part());
    PERDURE_ASSIGN(const std::string list, upload_->finish());
    const std::array body{bytes_of(list)};
    PERDURE_TRY(publish({.action = "write",
                         .method = "POST",
                         .key = key_,
                         .query = {{"uploadId", upload_->id()}},
                         .headers = {{"content-type", "application/xml"}},
                         .body = body,
                         .document = "CompleteMultipartUploadResult"}));
    upload_->set_complete();
    return {};
  }

  /// Sends the request that makes the object appear.
  Status publish(Request request) {
    const Error taken = client_->failure(request, ErrorKind::exists, "it exists already");
    if (options_.only_if_absent) {
      // With a server that ignores the header or refuses it, this leaves only a short race.
      PERDURE_ASSIGN(const bool exists, object_exists(*client_, key_));
      if (exists) return taken;
      request.headers["if-none-match"] = "*";
    }
    PERDURE_ASSIGN(Reply reply, client_->exchange(request));
    if (reply.status == 501 && request.headers.erase("if-none-match") > 0) {
      PERDURE_ASSIGN(reply, client_->exchange(request));
    }
    if (reply.ok()) return {};

    // Both are also what a second try gets when the first succeeded and its reply was lost.
    const bool lost_race = reply.status == 412 || reply.code == "PreconditionFailed";
    if (lost_race || reply.code == "NoSuchUpload") {
      const Result<Object> there = find_object(*client_, key_, 1);
      if (there.ok() && there->put_id == put_id_) return {};
      if (!there.ok() && !there.is(ErrorKind::not_found)) return there.error();
    }
    return lost_race ? taken : client_->refusal(request, reply);
  }

  std::shared_ptr<Client> client_;
  std::string key_;
  PutOptions options_;
  std::string put_id_ = fmt::format("{:016x}", random_id());
  Part part_;
  std::uint64_t sent_ = 0;
  std::optional<MultipartUpload> upload_;
};

}  // namespace

std::unique_ptr<ObjectWriter> make_writer(std::shared_ptr<Client> client, std::string key,
                                          const PutOptions& options) {
  return std::make_unique<Writer>(std::move(client), std::move(key), options);
}

}  // namespace perdure::s3
