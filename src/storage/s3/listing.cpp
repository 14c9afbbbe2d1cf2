#include "storage/s3/listing.hpp"

#include <set>

#include "base/escapes.hpp"
#include "storage/s3/xml.hpp"

namespace perdure::s3 {
namespace {

/// An upload's entry is "<name>.<its id in hex>.s3-upload", since an id may hold a slash.
constexpr std::string_view upload_suffix = ".s3-upload";

Request listing_request(const Client& client, const std::string& folder, Fields query,
                        std::string_view document) {
  query["prefix"] = client.prefix() + folder + (folder.empty() ? "" : "/");
  query["delimiter"] = "/";
  return {.action = "list",
          .method = "GET",
          .key = folder,
          .query = std::move(query),
          .document = document,
          .to_bucket = true};
}

Request objects_request(const Client& client, const std::string& folder) {
  // XML can't hold every byte that someone else's key may.
  return listing_request(client, folder, {{"list-type", "2"}, {"encoding-type", "url"}},
                         "ListBucketResult");
}

/// Collects the entries of one folder from pages of either kind of listing.
class Entries {
 public:
  explicit Entries(const Request& request) : prefix_(request.query.at("prefix")) {}

  void add_page(std::string_view page) {
    const bool encoded = xml_text(page, "EncodingType") == "url";
    const auto key_in = [&](std::string_view element, std::string_view name) {
      return encoded ? url_decoded(xml_text(element, name)) : xml_text(element, name);
    };
    for (const std::string_view object : xml_elements(page, "Contents")) add(key_in(object, "Key"));
    for (const std::string_view folder : xml_elements(page, "CommonPrefixes")) {
      add(key_in(folder, "Prefix"));
    }
    for (const std::string_view upload : xml_elements(page, "Upload")) {
      add(key_in(upload, "Key"), xml_text(upload, "UploadId"));
    }
  }

  std::vector<TierEntry> take() { return std::move(entries_); }

 private:
  /// Not every server heeds the delimiter in a listing of uploads.
  void add(std::string_view key, std::string_view upload_id = "") {
    if (!key.starts_with(prefix_)) return;
    key.remove_prefix(prefix_.size());
    std::string name(key.substr(0, key.find('/')));
    if (name.empty()) return;  // The marker that some tools leave for a folder.
    if (name.size() < key.size()) {
      if (folders_.insert(name).second) entries_.push_back({name, /*is_folder=*/true});
    } else if (upload_id.empty()) {
      entries_.push_back({name});
    } else {
      entries_.push_back({fmt::format("{}.{}{}", name, to_hex(bytes_of(upload_id)), upload_suffix),
                          /*is_folder=*/false, name});
    }
  }

  std::string prefix_;
  std::set<std::string> folders_;
  std::vector<TierEntry> entries_;
};

/// `markers` maps each parameter that asks for the next page to the element that gives it.
Result<std::vector<TierEntry>> list_pages(Client& client, Request request, const Fields& markers) {
  Entries entries(request);
  std::set<Fields> asked{request.query};
  while (true) {
    PERDURE_ASSIGN(const Reply reply, client.send(request));
    entries.add_page(reply.body);
    if (xml_text(reply.body, "IsTruncated") != "true") return entries.take();
    for (const auto& [parameter, element] : markers) {
      request.query[parameter] = xml_text(reply.body, element);
      if (request.query[parameter].empty()) request.query.erase(parameter);
    }
    if (!asked.insert(request.query).second) {
      return client.failure(request, ErrorKind::unsupported,
                            "the server's listing goes on, but it doesn't say from where");
    }
  }
}

}  // namespace

Result<std::vector<TierEntry>> list_objects(Client& client, const std::string& folder) {
  return list_pages(client, objects_request(client, folder),
                    {{"continuation-token", "NextContinuationToken"}});
}

Result<std::vector<TierEntry>> list_uploads(Client& client, const std::string& folder) {
  return list_pages(
      client, listing_request(client, folder, {{"uploads", ""}}, "ListMultipartUploadsResult"),
      {{"key-marker", "NextKeyMarker"}, {"upload-id-marker", "NextUploadIdMarker"}});
}

Result<bool> has_objects(Client& client, const std::string& folder) {
  Request request = objects_request(client, folder);
  request.query["max-keys"] = "2";  // The first may be the folder's marker.
  PERDURE_ASSIGN(const Reply reply, client.send(request));
  Entries entries(request);
  entries.add_page(reply.body);
  return !entries.take().empty() || xml_text(reply.body, "IsTruncated") == "true";
}

std::optional<UploadName> parse_upload_key(std::string_view key) {
  if (!key.ends_with(upload_suffix)) return std::nullopt;
  key.remove_suffix(upload_suffix.size());
  const std::size_t dot = key.rfind('.');
  if (dot == std::string_view::npos || dot + 1 == key.size()) return std::nullopt;
  std::optional<std::string> id = from_hex(key.substr(dot + 1));
  if (!id) return std::nullopt;
  return UploadName{std::string(key.substr(0, dot)), *std::move(id)};
}

}  // namespace perdure::s3
