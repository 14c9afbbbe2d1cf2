#include "storage/s3/multipart.hpp"

#include <algorithm>

#include "base/threads.hpp"
#include "storage/s3/xml.hpp"

namespace perdure::s3 {
namespace {

constexpr std::uint64_t usual_part = 8 * mib;
constexpr std::size_t most_uploads = 8;
/// For the copies in all parts, with the one being filled. Two parts are allowed in any case.
constexpr std::uint64_t most_memory = 48 * mib;
constexpr std::size_t least_copy = 64 * kib;

}  // namespace

std::uint64_t part_size(std::uint64_t offset, std::uint64_t expected_size) {
  const std::uint64_t planned = expected_size / (most_parts / 2);
  const std::uint64_t grown = offset > expected_size ? offset / 1000 : 0;
  return std::min(round_up(std::max({usual_part, planned, grown}), mib), largest_part);
}

void Part::add(ByteView bytes, bool stable) {
  size_ += bytes.size();
  if (!stable) {
    if (copies_.empty() || copies_.back().capacity() - copies_.back().size() < bytes.size()) {
      copies_.emplace_back().reserve(std::max(bytes.size(), least_copy));
    }
    Bytes& copy = copies_.back();
    copy.insert(copy.end(), bytes.begin(), bytes.end());
    bytes = ByteView(copy).last(bytes.size());
    memory_ += bytes.size();
  }
  if (!pieces_.empty() && pieces_.back().data() + pieces_.back().size() == bytes.data()) {
    pieces_.back() = {pieces_.back().data(), pieces_.back().size() + bytes.size()};
  } else {
    pieces_.push_back(bytes);
  }
}

Status abort_upload(Client& client, const std::string& key, const std::string& upload_id) {
  const Result<Reply> reply = client.send({.action = "abort the upload of",
                                           .method = "DELETE",
                                           .key = key,
                                           .query = {{"uploadId", upload_id}}});
  return reply.is(ErrorKind::not_found) ? Status{} : status_of(reply);
}

MultipartUpload::~MultipartUpload() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }
  threads_.clear();
  // One that can't be aborted shows in listings, and a prune clears it away.
  if (!id_.empty()) (void)without_exceptions([&] { return abort_upload(client_, key_, id_); });
}

Status MultipartUpload::begin(const Fields& headers) {
  const Request request{.action = "write",
                        .method = "POST",
                        .key = key_,
                        .query = {{"uploads", ""}},
                        .headers = headers,
                        .document = "InitiateMultipartUploadResult"};
  PERDURE_ASSIGN(const Reply reply, client_.send(request));
  id_ = xml_text(reply.body, "UploadId");
  if (id_.empty())
    return client_.failure(request, ErrorKind::io, "the server gave it no upload id");
  return {};
}

Status MultipartUpload::add(Part part) {
  std::unique_lock lock(mutex_);
  if (etags_.size() + queued_.size() == most_parts) {
    return client_.failure({.action = "write", .key = key_}, ErrorKind::no_space,
                           "it needs more than the 10,000 parts that S3 allows");
  }
  if (threads_.size() <= unsent_ && threads_.size() < most_uploads) {
    threads_.push_back(start_thread("perdure-s3-put", [this] { send_until_stopped(); }));
  }
  const std::uint64_t memory = part.memory();
  queued_.push_back(std::move(part));
  ++unsent_;
  unsent_memory_ += memory;
  changed_.notify_all();
  changed_.wait(lock, [&] {
    return !outcome_.ok() || unsent_ <= 1 ||
           (unsent_ < most_uploads && unsent_memory_ + memory <= most_memory);
  });
  return outcome_;
}

Result<std::string> MultipartUpload::finish() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !outcome_.ok() || unsent_ == 0; });
  PERDURE_TRY(outcome_);
  std::string body = R"(<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">)";
  for (std::size_t index = 0; index < etags_.size(); ++index) {
    body += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", index + 1,
                        xml_escaped(etags_[index]));
  }
  return body + "</CompleteMultipartUpload>";
}

void MultipartUpload::send_until_stopped() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || !queued_.empty(); });
    if (stopping_) return;
    outcome_.also(without_exceptions([&]() -> Status {
      etags_.emplace_back();
      const std::size_t number = etags_.size();
      Part part = std::move(queued_.front());
      queued_.pop_front();
      const std::uint64_t memory = part.memory();
      lock.unlock();
      Result<std::string> etag = without_exceptions([&] { return send(part, number); });
      part = {};
      lock.lock();
      --unsent_;
      unsent_memory_ -= memory;
      PERDURE_ASSIGN(etags_[number - 1], std::move(etag));
      return {};
    }));
    if (!outcome_.ok()) stopping_ = true;
    changed_.notify_all();
  }
}

Result<std::string> MultipartUpload::send(const Part& part, std::size_t number) {
  const Request request{.action = "write",
                        .method = "PUT",
                        .key = key_,
                        .query = {{"partNumber", std::to_string(number)}, {"uploadId", id_}},
                        .body = part.pieces(),
                        .cancelled = &stopping_};
  PERDURE_ASSIGN(const Reply reply, client_.send(request));
  if (!reply.header("etag").empty()) return reply.header("etag");
  return client_.failure(request, ErrorKind::io, "the server gave a part of it no ETag");
}

}  // namespace perdure::s3
