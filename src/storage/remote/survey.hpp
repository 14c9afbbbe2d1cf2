#pragma once

// Asking all of a URL's pools what they hold.

#include <map>

#include "storage/remote/client.hpp"
#include "storage/remote/stripes.hpp"
#include "storage/remote/verdict.hpp"

namespace perdure::remote {

/// The key of the empty object that marks a name as made.
inline const std::string name_key;

struct Survey {
  Sessions sessions;  ///< Null for the pools that didn't answer.
  std::vector<View> views;
  Verdict verdict;  ///< Never `unknown`, which is an error.
  Parts parts;      ///< If they were to be opened, and it is present.

  bool knows_name() const;
  /// `not_found` or `damaged`, unless it is present.
  Status check_present() const;
};

Result<Survey> survey(Client& client, const std::string& key, bool opens);

class Object;
/// Of a survey that opened the pieces, and found it present.
std::unique_ptr<Object> object_of(std::shared_ptr<Client> client, std::string key, Survey found);

/// Every key with this prefix, and unless `is_deep` each folder in place of what it holds.
Result<std::map<std::string, std::vector<View>>> survey_keys(Client& client,
                                                             const std::string& prefix,
                                                             bool is_deep);

/// The first error that is a pool's refusal. The sessions that have failed become null.
Status first_refusal(Sessions& sessions, const std::vector<Result<Message>>& replies);
std::size_t count_sessions(const Sessions& sessions);
/// The indices of those that aren't null, in an order on which all clients agree.
std::vector<std::size_t> agreed_order(const Sessions& sessions);

Request request_on(Op op, const std::string& key, const Stamp& stamp);
Request commit_request(const Commit& commit, std::uint64_t handle);

Status check_key(const std::string& key);
Error unknown_name();
/// "cannot `action` pool://…/key: cause"
Error object_failure(std::string_view action, const Url& url, const std::string& key,
                     const Error& cause);

/// Runs `body`, and words its error so.
template <class Body>
auto on_object(std::string_view action, const Url& url, const std::string& key, const Body& body)
    -> decltype(body()) {
  auto result = without_exceptions(body);
  if (result.ok()) return result;
  return object_failure(action, url, key, result.error());
}

}  // namespace perdure::remote
