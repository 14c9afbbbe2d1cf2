#pragma once

#include <functional>

#include "cluster/http/client.hpp"
#include "cluster/http/document.hpp"

namespace perdure::http {

struct Resource {
  Document body;
  std::string location;  ///< A path, of what was created.
};

/// Logs in when it must, and out when it is destroyed. A refusal becomes an error with the
/// service's own message. For one thread at a time.
class RedfishClient {
 public:
  struct Options {
    std::string origin;
    ClientOptions connection;  ///< Without a user, it doesn't log in.
    Duration task_limit = std::chrono::minutes(10);
    /// Gets a running task from time to time. If it returns false, the task is cancelled.
    std::function<bool(const Document& task)> on_task;
  };

  explicit RedfishClient(Options options);
  ~RedfishClient();

  Result<Document> get(const std::string& path);
  /// The members' paths, from all pages.
  Result<std::vector<std::string>> members(const std::string& collection);
  /// Waits for the task, if it becomes one.
  Result<Resource> send(const std::string& method, const std::string& path,
                        const Document& body = nullptr);

 private:
  Result<Response> call(const std::string& method, const std::string& path, const Document& body);
  Result<Response> call_once(const std::string& method, const std::string& path,
                             const Document& body);
  Status log_in();
  Result<Response> await_task(Response response);

  Options options_;
  Client client_;
  std::string token_;
  std::string session_;
  Status refused_login_;
  Instant next_login_;
};

}  // namespace perdure::http
