#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

namespace perdure::http {

/// Those that are received have their names in lower case.
using Headers = std::map<std::string, std::string>;

inline std::string header_of(const Headers& headers, const std::string& name) {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

struct Request {
  std::string method;
  std::string target;
  Headers headers;
  std::string body;
  std::string peer;  ///< Its address, on a server.
};

/// The rest of a response that has no end in sight. It is destroyed when its connection closes.
class Feed {
 public:
  virtual ~Feed() = default;
  /// What there is to send now, which may be empty; or nothing, to close. It must not block.
  virtual std::optional<std::string> next() = 0;
};

struct Response {
  unsigned status = 200;
  Headers headers;
  std::string body;
  std::shared_ptr<Feed> feed;

  bool is_success() const { return status / 100 == 2; }
};

}  // namespace perdure::http
