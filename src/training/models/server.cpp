#include "training/models/server.hpp"

#include <algorithm>

#include "base/folder.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "training/models/standings.hpp"

namespace perdure::models {
namespace {

constexpr Duration flush_period = std::chrono::seconds(1);
constexpr Duration copy_period = std::chrono::seconds(5);
constexpr Duration retry_after = std::chrono::seconds(10);
constexpr Duration wait_step = std::chrono::milliseconds(10);

}  // namespace

Server::Server(Site site, Descriptor lock, NodeId node, std::unique_ptr<Shelf> shelf)
    : site_(std::move(site)),
      lock_(std::move(lock)),
      node_(node),
      shelf_(std::move(shelf)),
      journal_(site_.tier(), site_.series().name, site_.settings().timeout),
      admission_(site_, journal_, *shelf_, node_),
      copier_(site_, journal_, *shelf_, node_),
      writer_(site_, journal_, *shelf_) {}

Result<std::unique_ptr<Server>> Server::start(Site site) {
  PERDURE_ASSIGN(Descriptor lock, site.lock(keeper_lock, /*exclusively=*/true));
  PERDURE_TRY(site.store().modules());
  PERDURE_ASSIGN(const NodeId node, site.own_node(IfMissing::create));
  PERDURE_ASSIGN(auto shelf, Shelf::open(site.racks()));
  PERDURE_ASSIGN(const net::Secret secret, net::make_secret());
  std::unique_ptr<Server> server(
      new Server(std::move(site), std::move(lock), node, std::move(shelf)));
  Server& self = *server;
  const Settings& settings = self.site_.settings();
  PERDURE_TRY(self.journal_.read());
  self.copying_.emplace("perdure-copies", copy_period, [&self] {
    self.copier_.do_round([&self] { return self.note_progress(); });
    return false;
  });
  self.flushing_.emplace("perdure-models", flush_period, [&self] { return self.flush_round(); });
  const auto handler = [&self](net::Channel& channel) {
    Link link(channel, self.site_.settings().peer_timeout);
    const Status served = without_exceptions([&] { return self.serve(link); });
    if (!served.ok()) (void)link.refuse(served.error());
  };
  PERDURE_ASSIGN(self.listener_, self.site_.store().environment().network->listen(
                                     settings.listen, self.site_.net_options(secret), handler));
  PERDURE_TRY(
      self.site_.announce({node, settings.failure_domain, self.listener_->address(), secret}));
  return server;
}

Server::~Server() { is_dying_ = true; }

Status Server::serve(Link& link) {
  PERDURE_ASSIGN(const ByteView message, link.hear());
  Decoder in(message);
  if (in.number() != protocol_version) {
    return Error{ErrorKind::unsupported,
                 "the cache's server is of Perdure " PERDURE_VERSION_TEXT "; stop it with that"};
  }
  const auto request = static_cast<Request>(in.number(static_cast<std::uint64_t>(Request::stop)));
  if (request == Request::stop) return answer_stop(link);
  if (is_ending_) return Error{ErrorKind::wrong_state, "that node's server is ending"};
  if (request == Request::status) return answer_status(link);
  last_active_ = real_clock().now();
  if (request == Request::store) return answer_store(link, in);
  if (request == Request::fetch) return answer_fetch(link, in.number());
  PERDURE_TRY(settle(link, decode_numbers(in)));
  return link.say({});
}

Status Server::answer_status(Link& link) {
  flushing_->wake();
  Encoder out;
  {
    const std::lock_guard lock(users_mutex_);
    out.number(site_.lock(users_lock, /*exclusively=*/true).ok() || no_users_.valid() ? 0 : 1);
  }
  out.number(shelf_->models().size());
  out.number(shelf_->used_bytes());
  out.number(shelf_->capacity());
  return link.say(out.bytes());
}

Status Server::answer_store(Link& link, Decoder& in) {
  Model model = decode_model(in);
  PERDURE_ASSIGN(Manifest manifest, decode_plain_manifest(in.text()));
  if (!in.finished()) return senseless_request();
  const auto await_flush = [&] {
    std::vector<std::uint64_t> due = due_here();
    if (!due.empty()) due = {due.front()};
    return flush_now(due, [&] { return link.still_working(); });
  };
  PERDURE_ASSIGN(const std::uint64_t number,
                 admission_.admit(link, std::move(model), std::move(manifest), await_flush));
  copying_->wake();
  flushing_->wake();
  Encoder out;
  out.number(number);
  return link.say(out.bytes());
}

Status Server::answer_fetch(Link& link, std::uint64_t number) {
  Shelf::SharedHeld held = shelf_->find(number);
  // The journal hears of a model a moment before the shelf has it.
  if (!held) {
    PERDURE_TRY(admission_.await_turn(link));
    held = shelf_->find(number);
  }
  if (!held) return Error{ErrorKind::not_found, "that node no longer has it"};
  held->used = site_.store().clock().wall();
  PERDURE_TRY(link.say(encode(held->manifest)));
  Bytes buffer;
  for (std::size_t chunk = 0; chunk < held->manifest.chunks.size(); ++chunk) {
    buffer.resize(held->manifest.chunks[chunk].raw_size);
    PERDURE_TRY(shelf_->read(*held, chunk, buffer));
    PERDURE_TRY(link.say(buffer));
  }
  return {};
}

Status Server::answer_stop(Link& link) {
  ++stoppers_;
  is_told_to_stop_ = true;
  std::optional<Status> outcome;
  while (!outcome && !is_dying_ && link.still_working().ok()) {
    real_clock().sleep(wait_step);
    const std::lock_guard lock(mutex_);
    outcome = finished_;
  }
  if (outcome) (void)(outcome->ok() ? link.say({}) : link.refuse(outcome->error()));
  --stoppers_;
  return {};
}

Status Server::note_progress() {
  ++progress_;
  return is_dying_ ? Error{ErrorKind::io, "the server is ending"} : Status{};
}

std::vector<std::uint64_t> Server::due_here() {
  const SharedRoster roster = journal_.last_known();
  std::vector<std::uint64_t> numbers;
  for (const Model* model : to_flush(*roster)) {
    if (model->is_on(node_) && shelf_->find(model->number)) numbers.push_back(model->number);
  }
  return numbers;
}

/// One model a round, so that the next is chosen from the latest standings.
bool Server::flush_round() {
  (void)admission_.tidy();
  const SharedRoster roster = journal_.last_known();
  const Model* chosen = nullptr;
  for (const Model* model : to_flush(*roster)) {
    const std::lock_guard lock(mutex_);
    const auto setback = setbacks_.find(model->number);
    const bool is_urgent = urgent_.contains(model->number);
    if (!shelf_->find(model->number) || !(is_urgent || copier_.leads(*model)) ||
        (setback != setbacks_.end() && real_clock().now() < setback->second.retry)) {
      continue;
    }
    if (chosen == nullptr || is_urgent) chosen = model;
    if (is_urgent) break;
  }
  Status flushed;
  if (chosen != nullptr) flushed = writer_.flush(chosen->number, [&] { return note_progress(); });
  const Status retired = writer_.retire_beaten();
  const std::lock_guard lock(mutex_);
  last_retirement_ = retired;
  if (chosen == nullptr) return false;
  setbacks_.erase(chosen->number);
  if (!flushed.ok()) {
    const Error error = site_.store()
                            .on_tier(Role::persistent, flushed.error())
                            .within(fmt::format("cannot flush model {}", in_quotes(chosen->name)));
    setbacks_.emplace(chosen->number, Setback{error, real_clock().now() + retry_after});
  }
  return !is_dying_;
}

Status Server::await(Chore& chore, const std::function<Status()>& waiting,
                     const std::function<bool()>& is_done) {
  Instant last_moved = real_clock().now();
  std::uint64_t seen = progress_;
  do {
    for (const std::uint64_t ticket = chore.wake(); !chore.await(ticket, wait_step);) {
      PERDURE_TRY(waiting());
      if (is_dying_) return note_progress();
      if (std::exchange(seen, progress_) != progress_) last_moved = real_clock().now();
      if (real_clock().now() - last_moved > site_.settings().timeout) {
        return make_error(ErrorKind::timeout, "work on {} has made no progress for {}",
                          site_.tier().locate(""), format_duration(site_.settings().timeout));
      }
    }
    PERDURE_TRY(waiting());
  } while (is_done && !is_done());
  return {};
}

/// What has failed before is tried once more.
Status Server::flush_now(const std::vector<std::uint64_t>& numbers,
                         const std::function<Status()>& waiting) {
  {
    const std::lock_guard lock(mutex_);
    for (const std::uint64_t number : numbers) setbacks_.erase(*urgent_.insert(number));
  }
  Status failure;
  const auto is_done = [&] {
    const std::vector<std::uint64_t> due = due_here();
    const std::lock_guard lock(mutex_);
    failure = last_retirement_;
    return std::ranges::all_of(numbers, [&](std::uint64_t number) {
      if (std::ranges::count(due, number) == 0) return true;
      if (setbacks_.contains(number)) failure = setbacks_.at(number).error;
      return setbacks_.contains(number);
    });
  };
  const Status waited = await(*flushing_, waiting, is_done);
  const std::lock_guard lock(mutex_);
  for (const std::uint64_t number : numbers) urgent_.erase(urgent_.find(number));
  return waited.ok() ? failure : waited;
}

Status Server::settle(Link& link, const std::vector<std::uint64_t>& numbers) {
  const auto waiting = [&] { return link.still_working(); };
  PERDURE_TRY(admission_.await_turn(link));
  PERDURE_TRY(flush_now(numbers, waiting));
  PERDURE_TRY(await(*copying_, waiting));
  return copier_.failure_among(numbers);
}

bool Server::is_search_running() {
  const std::vector<Peer> peers = site_.list_peers().value_or({});
  return !due_here().empty() || std::ranges::any_of(peers, [&](const Peer& peer) {
    return peer.node != node_ && Keeper(site_, peer).status().value_or({}).has_users;
  });
}

bool Server::should_end() {
  if (is_told_to_stop_) return true;
  if (site_.find_peer(node_).is(ErrorKind::not_found)) {
    has_store_ = false;
    return true;
  }
  const SharedRoster roster = journal_.last_known();
  const Instant now = real_clock().now();
  if (std::exchange(last_seen_, roster) != roster) last_active_ = now;
  const bool is_late = now - last_active_.load() >= site_.settings().model_linger;
  if (is_late && is_search_running()) last_active_ = now;
  const std::lock_guard lock(users_mutex_);
  Result<Descriptor> alone = site_.lock(users_lock, /*exclusively=*/true);
  if (!alone.ok()) last_active_ = now;
  if (!is_late || last_active_.load() >= now) return false;
  no_users_ = *std::move(alone);
  return true;
}

void Server::finish() {
  is_ending_ = true;
  Status outcome;
  // Without its store, which may only be unmounted, it goes by what it last knew to be due.
  if (has_store_) outcome = flush_now(due_here(), [] { return Status{}; });
  if (has_store_ && site_.is_private()) outcome.also(admission_.evict_all());
  site_.withdraw(node_);
  if (due_here().empty() && (!has_store_ || (site_.is_private() && outcome.ok()))) {
    for (const Rack& rack : site_.racks()) (void)remove_tree(rack.path);
  }
  {
    const std::lock_guard lock(mutex_);
    finished_ = outcome;
  }
  while (stoppers_ > 0) real_clock().sleep(wait_step);
}

}  // namespace perdure::models
