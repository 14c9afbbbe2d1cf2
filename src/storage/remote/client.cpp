#include "storage/remote/client.hpp"

#include <unistd.h>

#include <algorithm>

#include "storage/remote/link.hpp"

namespace perdure::remote {
namespace {

/// Two pieces in one pool would fail together.
Status check_distinct(const Url& url, const Sessions& sessions) {
  for (std::size_t one = 0; one < sessions.size(); ++one) {
    for (std::size_t other = 0; other < one; ++other) {
      if (sessions[one] && sessions[other] &&
          sessions[one]->pool_id() == sessions[other]->pool_id()) {
        return make_error(ErrorKind::invalid_argument, "{} and {} are the same pool",
                          url.pools[other], url.pools[one]);
      }
    }
  }
  return {};
}

}  // namespace

Client::Client(Url url) : url_(std::move(url)), process_(::getpid()) {}

Client::~Client() {
  if (!is_forked()) return;
  // Their threads are the parent's, and so are their connections.
  for (auto& link : links_) static_cast<void>(link.release());
}

bool Client::is_forked() const { return ::getpid() != process_; }

Result<std::shared_ptr<Client>> Client::connect(Url url, const net::Secret& secret,
                                                net::Network& network) {
  std::shared_ptr<Client> client(new Client(std::move(url)));
  const Url& own = client->url_;
  const auto connect_all = [&]() -> Status {
    for (const std::string& address : own.pools) {
      client->links_.push_back(std::make_unique<Link>(
          SessionOptions{
              address, own.name, own.lease, {secret, own.timeout, own.transport}, &network},
          own.parity > 0));
    }
    std::size_t answered = 0;
    for (const auto& link : client->links_) {
      const auto session = link->session();
      if (session.is(ErrorKind::denied)) return session.error();
      answered += session.ok() ? 1 : 0;
    }
    if (answered < own.data_pieces()) return client->shortfall(own.data_pieces());
    return status_of(client->sessions(0));
  };
  const Status connected = without_exceptions(connect_all);
  if (connected.ok()) return client;
  return connected.error().within("cannot open " + own.locate());
}

Result<Sessions> Client::sessions(std::size_t least) {
  if (is_forked()) return shortfall(least);
  for (const bool is_first : {true, false}) {
    Sessions found;
    for (const auto& link : links_) found.push_back(link->session().value_or(nullptr));
    PERDURE_TRY(check_distinct(url_, found));
    if (found.size() - static_cast<std::size_t>(std::ranges::count(found, nullptr)) >= least) {
      return found;
    }
    if (!is_first) break;
    for (const auto& link : links_) link->hurry();
  }
  return shortfall(least);
}

Sessions Client::freshest_sessions() {
  for (const auto& link : links_) {
    if (!link->session().ok() && link->fails_quickly()) link->hurry();
  }
  return sessions(0).value_or(Sessions(links_.size()));
}

void Client::note_behind(std::size_t pool) {
  if (url_.data_pieces() <= url_.parity) links_[pool]->note_behind();
}

bool Client::has_lost_name(bool is_known) {
  if (is_known) has_seen_name_ = true;
  return has_seen_name_ && !is_known;
}

Error Client::shortfall(std::size_t least) {
  if (is_forked()) {
    return {ErrorKind::wrong_state, "the child of a fork must open the pool again"};
  }
  Error all{ErrorKind::io};
  for (const auto& link : links_) {
    const auto session = link->session();
    if (session.ok()) continue;
    if (all.kind != ErrorKind::timeout) all.kind = session.error().kind;
    all.message += (all.message.empty() ? "" : "; ") + session.error().message;
  }
  if (all.message.empty()) all.message = "a pool has just been restarted";
  if (links_.size() == 1) return all;
  return all.within(fmt::format("it takes {} of the {} pools", least, links_.size()));
}

}  // namespace perdure::remote
