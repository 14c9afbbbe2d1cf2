#include "storage/s3/object.hpp"

namespace perdure::s3 {
namespace {

/// What a reply that breaks off can cost.
constexpr std::size_t most_bytes_per_request = 8 * mib;

Request ranged_get(const std::string& key, std::uint64_t offset, MutableBytes into) {
  return {.action = "read",
          .method = "GET",
          .key = key,
          .headers = {{"range", fmt::format("bytes={}-{}", offset, offset + into.size() - 1)}},
          .into = into};
}

Error wrong_range(const Client& client, const Request& request) {
  return client.failure(request, ErrorKind::io,
                        "the server didn't send the range that was asked for; a proxy in between "
                        "may be dropping the Range header");
}

}  // namespace

Result<Object> find_object(Client& client, const std::string& key, std::size_t start_size) {
  Bytes start(start_size);
  const Request request = ranged_get(key, 0, start);
  PERDURE_ASSIGN(Reply reply, client.exchange(request));
  const bool is_empty = reply.status == 416;
  if (!reply.ok() && !is_empty) return client.refusal(request, reply);
  const std::optional<ContentRange> range = is_empty ? ContentRange{} : content_range(reply);
  if (!range || range->offset != 0 || reply.received > range->length) {
    return wrong_range(client, request);
  }
  start.resize(reply.received);
  return Object{key, range->object_size, reply.header("etag"), reply.header(put_id_header),
                std::move(start)};
}

Result<bool> object_exists(Client& client, const std::string& key) {
  const Result<Object> object = find_object(client, key, 1);
  if (object.ok() || object.is(ErrorKind::not_found)) return object.ok();
  return object.error();
}

Status read_object(Client& client, const Object& object, std::uint64_t offset, MutableBytes into,
                   const std::atomic<bool>* cancelled) {
  while (!into.empty()) {
    Request request =
        ranged_get(object.key, offset, into.first(std::min(into.size(), most_bytes_per_request)));
    request.cancelled = cancelled;
    PERDURE_ASSIGN(const Reply reply, client.exchange(request));
    if (!reply.ok() && reply.status != 416) return client.refusal(request, reply);
    // Comparing tags here works also with servers that ignore If-Match.
    const std::optional<ContentRange> range = content_range(reply);
    if (!reply.ok() || reply.header("etag") != object.etag ||
        (range && range->object_size != object.size)) {
      return client.failure(request, ErrorKind::io,
                            "it was replaced while it was being read; try again");
    }
    if (!range || range->offset != offset || reply.received == 0 ||
        reply.received > range->length) {
      return wrong_range(client, request);
    }
    offset += reply.received;
    into = into.subspan(reply.received);
  }
  return {};
}

}  // namespace perdure::s3
