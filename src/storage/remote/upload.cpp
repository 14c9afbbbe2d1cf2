#include "storage/remote/upload.hpp"

#include "base/host.hpp"
#include "storage/remote/repair.hpp"

namespace perdure::remote {
namespace {

Parts new_uploads(const Sessions& sessions) {
  Parts parts;
  for (const auto& session : sessions) {
    parts.push_back(session ? std::make_shared<Part>(session, 0, Part::Use::upload, false)
                            : nullptr);
  }
  return parts;
}

}  // namespace

PieceUpload::PieceUpload(std::shared_ptr<Client> client, std::string key, const Sessions& sessions,
                         std::uint64_t claim)
    : client_(std::move(client)),
      key_(std::move(key)),
      claim_(claim),
      writer_(client_->url().data_pieces(), new_uploads(sessions), client_->url().data_pieces()) {}

Request PieceUpload::request_for(std::size_t index, Commit commit) const {
  commit.piece.index = static_cast<std::uint32_t>(index);
  return commit_request(commit, parts()[index] ? parts()[index]->handle() : 0);
}

Sessions PieceUpload::usable_sessions() const {
  Sessions sessions;
  for (const auto& part : parts()) {
    sessions.push_back(part && part->is_usable() ? part->session() : nullptr);
  }
  return sessions;
}

Status PieceUpload::commit(ByteView last, bool only_if_absent, std::uint64_t version) {
  if (parts().size() == 1) return commit_alone(last, only_if_absent, version);
  PERDURE_TRY(append(last));
  Commit commit{.key = key_, .claim = claim_};
  PERDURE_ASSIGN(commit.piece, writer_.finish());
  commit.piece.version = version;

  std::optional<Instant> first_conflict;
  for (;;) {
    PERDURE_TRY(check_usable(parts(), client_->url().data_pieces()));
    PERDURE_ASSIGN(const Survey before, survey(*client_, key_, /*opens=*/false));
    if (key_ != name_key && !before.knows_name()) return unknown_name();
    commit.piece.stamp = next_stamp(before.views, real_clock().wall(), random_id());
    if (version == 0) commit.piece.version = highest_version(before.views);
    if (!only_if_absent) return commit_everywhere(commit);
    if (before.verdict.kind != Verdict::Kind::absent) {
      return Error{ErrorKind::exists, "it exists already"};
    }
    Status committed = commit_in_turn(commit, before);
    if (!committed.is(ErrorKind::busy)) return committed;
    // The other writer may be waiting out a silent pool.
    const Instant now = real_clock().now();
    if (!first_conflict) first_conflict = now;
    if (now - *first_conflict > 2 * client_->url().timeout) return committed;
    real_clock().sleep(std::chrono::milliseconds(1) + (now - *first_conflict) / 8);
  }
}

Status PieceUpload::commit_alone(ByteView last, bool only_if_absent, std::uint64_t version) {
  PERDURE_ASSIGN(const PieceWriter::Rest rest, writer_.finish_alone(last));
  Commit commit{.key = key_,
                .piece = rest.piece,
                .claim = claim_,
                .trailer = std::string(text_of(rest.trailer))};
  commit.piece.version = version;
  commit.kind = only_if_absent ? Commit::Kind::alone_if_absent : Commit::Kind::alone;
  commit.piece.stamp = next_stamp({}, real_clock().wall(), random_id());
  PERDURE_TRY(check_usable(parts(), 1));
  Request request = request_for(0, std::move(commit));
  request.offset = rest.offset;
  request.size = rest.data.size();
  request.data = rest.data;
  PERDURE_TRY(parts()[0]->session()->call(request));
  parts()[0]->set_handle(0);
  return {};
}

Status PieceUpload::commit_everywhere(const Commit& commit) {
  Sessions sessions = usable_sessions();
  std::vector<Request> requests;
  for (std::size_t index = 0; index < parts().size(); ++index) {
    requests.push_back(request_for(index, commit));
  }
  const Status refusal = first_refusal(sessions, call_each(sessions, requests));
  return conclude(std::move(sessions), commit.piece.stamp, refusal);
}

/// All writers go through the pools in the same order, so the first that works decides between
/// them.
Status PieceUpload::commit_in_turn(Commit commit, const Survey& before) {
  const Sessions sessions = usable_sessions();
  Sessions committed(sessions.size());
  Status refusal;
  commit.kind = Commit::Kind::if_unchanged;
  for (const std::size_t index : agreed_order(sessions)) {
    const std::vector<Sighting>& seen = before.views[index].sightings;
    commit.newest = seen.empty() ? Stamp{} : seen.back().piece.stamp;
    const Result<Message> reply = sessions[index]->call(request_for(index, commit));
    if (reply.ok()) {
      committed[index] = sessions[index];
    } else if (!sessions[index]->has_ended()) {
      refusal = reply.error();
      break;
    }
  }
  return conclude(std::move(committed), commit.piece.stamp, refusal);
}

Status PieceUpload::conclude(Sessions committed, const Stamp& stamp, Status outcome) {
  if (outcome.ok() && count_sessions(committed) < client_->url().data_pieces()) {
    outcome = check_usable(parts(), parts().size() + 1);
  }
  if (!outcome.ok()) {
    call_all(committed, request_on(Op::withdraw, key_, stamp));
    return outcome;
  }
  // Settling takes the handle too. A pool that misses it keeps the earlier write until the next.
  std::vector<Request> requests(committed.size(), request_on(Op::settle, key_, stamp));
  for (std::size_t index = 0; index < committed.size(); ++index) {
    if (!committed[index]) continue;
    requests[index].handle = parts()[index]->handle();
    parts()[index]->set_handle(0);
  }
  call_each(committed, requests);
  catch_up(*client_, key_, committed);
  return {};
}

}  // namespace perdure::remote
