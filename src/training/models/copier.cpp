#include "training/models/copier.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "training/models/link.hpp"

namespace perdure::models {
namespace {

/// A node that timed out isn't asked again for this many of those waits.
constexpr int waits_before_asking_again = 5;

}  // namespace

bool Copier::leads(const Model& model) const {
  const std::lock_guard lock(mutex_);
  const auto first =
      std::ranges::find_if(model.holders, [&](NodeId node) { return !dead_.contains(node); });
  return first != model.holders.end() && *first == self_;
}

Status Copier::failure_among(std::span<const std::uint64_t> numbers) const {
  const std::lock_guard lock(mutex_);
  for (const std::uint64_t number : numbers) {
    if (const auto found = failures_.find(number); found != failures_.end()) return found->second;
  }
  return {};
}

const Peer* Copier::live_peer(NodeId node) {
  const auto peer = std::ranges::find(peers_, node, &Peer::node);
  const auto [answer, is_new] = answers_.try_emplace(node, node == self_);
  if (is_new && node != self_) {
    if (peer != peers_.end() && real_clock().now() >= silent_until_[peer->address]) {
      const Result<NodeStatus> status = Keeper(site_, *peer).status();
      answer->second = status.ok();
      if (status.is(ErrorKind::timeout)) {
        silent_until_[peer->address] =
            real_clock().now() + waits_before_asking_again * site_.settings().peer_timeout;
      }
    }
    const std::lock_guard lock(mutex_);
    dead_.erase(node);
    if (!answer->second) dead_.insert(node);
  }
  return answer->second && peer != peers_.end() ? &*peer : nullptr;
}

void Copier::do_round(const std::function<Status()>& progress) {
  const Result<SharedRoster> roster = journal_.read();
  if (!roster.ok()) return;
  peers_.clear();
  answers_.clear();
  std::map<std::uint64_t, Error> failures;
  for (const auto& [number, model] : (*roster)->models) {
    if (model->durable || !model->is_on(self_) || !shelf_.find(number)) continue;
    if (peers_.empty()) peers_ = site_.list_peers().value_or({});
    const Status copied = copy(*model, progress);
    if (copied.ok()) continue;
    failures.emplace(number, copied.error().within(fmt::format(
                                 "cannot copy model {} to another node", in_quotes(model->name))));
  }
  const std::lock_guard lock(mutex_);
  failures_ = std::move(failures);
}

/// It holds the model only while it reads a chunk. What is held takes room even once it has been
/// evicted, so two full nodes that copy to each other would otherwise wait for each other.
Status Copier::copy(const Model& model, const std::function<Status()>& progress) {
  std::set<std::string> domains{site_.settings().failure_domain};
  for (const NodeId holder : model.holders) {
    if (const Peer* const peer = live_peer(holder)) domains.insert(peer->domain);
  }
  if (!leads(model)) return {};
  Manifest manifest;
  if (const Shelf::SharedHeld held = shelf_.find(model.number)) {
    manifest = held->manifest;
  } else {
    return {};
  }
  const auto source = [&](std::size_t chunk, Bytes& buffer) -> Result<ByteView> {
    PERDURE_TRY(progress());
    const Shelf::SharedHeld held = shelf_.find(model.number);
    if (!held) return Error{ErrorKind::not_found, "it has been evicted"};
    buffer.resize(manifest.chunks[chunk].raw_size);
    PERDURE_TRY(shelf_.read(*held, chunk, buffer));
    return ByteView(buffer);
  };
  // Always the next nodes round a ring, so that they have most of the tensors already.
  const std::uint32_t copies = site_.settings().redundancy.value_or(Scheme{1, 1}).parity;
  const auto after = std::ranges::upper_bound(peers_, self_, {}, &Peer::node) - peers_.begin();
  Status outcome;
  for (std::size_t step = 0; step < peers_.size() && domains.size() <= copies; ++step) {
    const Peer& peer = peers_[(static_cast<std::size_t>(after) + step) % peers_.size()];
    if (domains.contains(peer.domain) || live_peer(peer.node) == nullptr) continue;
    if (declined_.contains({model.number, peer.node})) continue;
    const Result<std::uint64_t> stored = Keeper(site_, peer).store(model, manifest, source);
    if (stored.ok()) domains.insert(peer.domain);
    if (stored.is(ErrorKind::not_found)) return {};
    if (stored.is(ErrorKind::busy)) {
      declined_.emplace(model.number, peer.node);
      continue;
    }
    outcome.also(status_of(stored));
  }
  return domains.size() > copies ? Status{} : outcome;
}

}  // namespace perdure::models
