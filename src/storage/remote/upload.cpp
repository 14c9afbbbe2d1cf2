#include "storage/remote/upload.hpp"

#include "base/host.hpp"

namespace perdure::remote {
namespace {

constexpr std::uint64_t least_sent_bytes = 256 * kib;

}  // namespace

PieceUpload::PieceUpload(std::shared_ptr<Client> client, std::string key, const Sessions& sessions,
                         std::uint64_t claim)
    : client_(std::move(client)),
      key_(std::move(key)),
      claim_(claim),
      striping_(Striping::of_objects(client_->url().data_pieces())) {
  for (const auto& session : sessions) {
    parts_.push_back(session ? std::make_shared<Part>(session, 0, Part::Use::upload, false)
                             : nullptr);
  }
}

Status PieceUpload::send(ByteView bytes) {
  if (bytes.empty()) return {};
  return write_stripes(striping_, parts_, std::exchange(sent_, sent_ + bytes.size()), bytes);
}

Status PieceUpload::append(ByteView bytes, bool is_last) {
  if (!is_last && held_.size() + bytes.size() < least_sent_bytes) {
    held_.insert(held_.end(), bytes.begin(), bytes.end());
    return {};
  }
  if (!held_.empty()) {
    const std::size_t filling =
        std::min<std::size_t>(bytes.size(), round_up(held_.size(), striping_.unit) - held_.size());
    held_.insert(held_.end(), bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(filling));
    bytes = bytes.subspan(filling);
    if (!is_last && held_.size() % striping_.unit != 0) return {};
    PERDURE_TRY(send(held_));
  }
  const std::size_t whole = is_last ? bytes.size() : round_down(bytes.size(), striping_.unit);
  held_.assign(bytes.begin() + static_cast<std::ptrdiff_t>(whole), bytes.end());
  return send(bytes.first(whole));
}

Request PieceUpload::request_for(std::size_t index, Commit commit) const {
  commit.piece.index = static_cast<std::uint32_t>(index);
  return commit_request(commit, parts_[index] ? parts_[index]->handle() : 0);
}

Sessions PieceUpload::usable_sessions() const {
  Sessions sessions;
  for (const auto& part : parts_) {
    sessions.push_back(part && part->is_usable() ? part->session() : nullptr);
  }
  return sessions;
}

Status PieceUpload::commit(bool only_if_absent, const Label& label) {
  PERDURE_TRY(append({}, /*is_last=*/true));
  Commit commit{key_,
                {.data = striping_.data,
                 .total = static_cast<std::uint32_t>(parts_.size()),
                 .size = sent_,
                 .version = label.version,
                 .hash = label.hash},
                Commit::Kind::pending,
                {},
                claim_};
  if (parts_.size() == 1) return commit_alone(commit, only_if_absent);

  std::optional<Instant> first_conflict;
  for (;;) {
    PERDURE_TRY(check_usable(parts_, striping_.data));
    PERDURE_ASSIGN(const Survey before, survey(*client_, key_, /*opens=*/false));
    if (key_ != name_key && !before.knows_name()) return unknown_name();
    commit.piece.stamp = next_stamp(before.views, real_clock().wall(), random_id());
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

Status PieceUpload::commit_alone(Commit commit, bool only_if_absent) {
  commit.kind = only_if_absent ? Commit::Kind::alone_if_absent : Commit::Kind::alone;
  commit.piece.stamp = next_stamp({}, real_clock().wall(), random_id());
  PERDURE_TRY(check_usable(parts_, 1));
  PERDURE_TRY(parts_[0]->session()->call(request_for(0, std::move(commit))));
  parts_[0]->set_handle(0);
  return {};
}

Status PieceUpload::commit_everywhere(const Commit& commit) {
  Sessions sessions = usable_sessions();
  std::vector<Request> requests;
  for (std::size_t index = 0; index < parts_.size(); ++index) {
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
  if (outcome.ok() && count_sessions(committed) < striping_.data) {
    outcome = check_usable(parts_, parts_.size() + 1);
  }
  if (!outcome.ok()) {
    call_all(committed, request_on(Op::withdraw, key_, stamp));
    return outcome;
  }
  // Settling takes the handle too. A pool that misses it keeps the earlier write until the next.
  std::vector<Request> requests(committed.size(), request_on(Op::settle, key_, stamp));
  for (std::size_t index = 0; index < committed.size(); ++index) {
    if (!committed[index]) continue;
    requests[index].handle = parts_[index]->handle();
    parts_[index]->set_handle(0);
  }
  call_each(committed, requests);
  return {};
}

}  // namespace perdure::remote
