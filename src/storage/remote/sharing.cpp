#include "storage/remote/sharing.hpp"

#include "base/host.hpp"
#include "base/units.hpp"
#include "storage/remote/objects.hpp"
#include "storage/remote/upload.hpp"

namespace perdure::remote {

Publisher::Publisher(std::shared_ptr<Client> client, std::string key)
    : client_(std::move(client)),
      key_(std::move(key)),
      token_(random_id() | 1U),
      claimed_(client_->url().pools.size()) {}

Publisher::~Publisher() {
  try {
    call_all(claimed_, on_claim(Op::unclaim));
  } catch (const std::bad_alloc&) {
    // It goes with the lease.
  }
}

Request Publisher::on_claim(Op op) const {
  Encoder out;
  out.text(key_);
  out.number(token_);
  return {op, 0, 0, 0, std::move(out).bytes()};
}

Status Publisher::claim(const Sessions& sessions) {
  for (const std::size_t index : agreed_order(sessions)) {
    if (claimed_[index] == sessions[index]) continue;
    const Result<Message> reply = sessions[index]->call(on_claim(Op::claim));
    if (reply.ok()) claimed_[index] = sessions[index];
    if (!sessions[index]->has_ended()) PERDURE_TRY(reply);
  }
  return {};
}

Result<std::unique_ptr<Publisher>> Publisher::open(std::shared_ptr<Client> client,
                                                   std::string key) {
  const Url& url = client->url();
  return on_object("publish", url, key, [&]() -> Result<std::unique_ptr<Publisher>> {
    PERDURE_TRY(check_key(key));
    // So many that the rest are too few for an earlier writer, which may only be cut off.
    const std::uint32_t least = std::max(url.data_pieces(), url.parity + 1);
    std::unique_ptr<Publisher> publisher(new Publisher(client, key));
    PERDURE_ASSIGN(const Sessions sessions, client->sessions(least));
    PERDURE_TRY(publisher->claim(sessions));
    if (count_sessions(publisher->claimed_) < least) return client->shortfall(least);

    PERDURE_ASSIGN(const Survey before, survey(*client, key, /*opens=*/false));
    publisher->version_ = highest_version(before.views);
    return publisher;
  });
}

Status Publisher::check_not_fenced() const {
  std::uint32_t held = 0;
  std::string cause;
  for (const auto& session : claimed_) {
    if (session && session->has_ended()) cause = session->cause().message;
    held += session && !session->has_ended() ? 1 : 0;
  }
  if (held >= client_->url().data_pieces()) return {};
  return make_error(ErrorKind::denied, "this writer is fenced off, and must be opened again: {}",
                    cause);
}

Result<std::uint64_t> Publisher::publish(ByteView bytes) {
  return on_object("publish", client_->url(), key_, [&]() -> Result<std::uint64_t> {
    PERDURE_TRY(check_not_fenced());
    // A number isn't used again after a failure, since a reader may have seen it.
    ++version_;
    PieceUpload upload(client_, key_, claimed_, token_);
    const Status written = upload.commit(bytes, /*only_if_absent=*/false, version_);
    if (!written.ok()) {
      PERDURE_TRY(check_not_fenced());
      return written.error();
    }
    // Having just shown that it is still the writer, it takes in the pools that have come back.
    if (const auto sessions = client_->sessions(0); sessions.ok()) {
      [[maybe_unused]] const Status claimed = claim(*sessions);
    }
    return version_;
  });
}

Result<bool> Subscriber::refresh(const Staleness& bound) {
  const Instant asked = clock_.now();
  const bool may_keep = held_ && held_->version >= bound.at_least;
  if (may_keep && asked - latest_at_ < bound.age) return true;

  PERDURE_ASSIGN(Survey found, on_object("read", client_->url(), key_, [&]() -> Result<Survey> {
                   PERDURE_TRY(check_key(key_));
                   PERDURE_ASSIGN(Survey seen, survey(*client_, key_, /*opens=*/true));
                   if (bound.at_least == 0 || seen.verdict.kind != Verdict::Kind::absent) {
                     PERDURE_TRY(seen.check_present());
                   }
                   return seen;
                 }));
  if (found.verdict.kind == Verdict::Kind::absent) return false;
  const Piece latest = *found.verdict.piece;
  if (held_ && latest.stamp <= held_->stamp) {
    latest_at_ = asked;
    return may_keep;
  }
  if (may_keep && latest.version > held_->version &&
      latest.version - held_->version <= bound.versions) {
    return true;
  }
  if (latest.version < bound.at_least) return false;
  spare_.resize(latest.size);
  PERDURE_TRY(object_of(client_, key_, std::move(found))->read(0, spare_));
  bytes_.swap(spare_);
  held_ = latest;
  latest_at_ = asked;
  return true;
}

Result<Snapshot> Subscriber::read(const Staleness& bound) {
  using std::chrono::microseconds;
  const Duration limit = bound.wait == Duration::zero() ? client_->url().timeout : bound.wait;
  for (const Instant start = clock_.now();;) {
    PERDURE_ASSIGN(const bool is_there, refresh(bound));
    if (is_there) return Snapshot{bytes_, held_->version};
    const Duration waited = clock_.now() - start;
    if (waited >= limit) {
      return object_failure("read", client_->url(), key_,
                            make_error(ErrorKind::timeout, "version {} hasn't come within {}",
                                       bound.at_least, format_duration(limit)));
    }
    clock_.sleep(std::clamp<Duration>(waited / 8, microseconds(20), microseconds(20'000)));
  }
}

}  // namespace perdure::remote
