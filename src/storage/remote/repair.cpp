#include "storage/remote/repair.hpp"

#include <algorithm>

#include "storage/remote/checked.hpp"

namespace perdure::remote {
namespace {

/// Whether a pool has a piece of that write, of which `is_so` holds.
template <class Test>
bool holds_write(const View& view, const Stamp& stamp, const Test& is_so) {
  return std::ranges::any_of(view.sightings, [&](const Sighting& one) {
    return one.piece.stamp == stamp && std::invoke(is_so, one);
  });
}

bool holds_write(const View& view, const Stamp& stamp) {
  return holds_write(view, stamp, [](const Sighting&) { return true; });
}

/// It goes through the checked bytes, so that one pool's damage never spreads to another.
Status repair_piece(Client& client, const std::string& key, const Survey& found, const Piece& piece,
                    const std::shared_ptr<Session>& session) {
  PieceReader reader(piece, found.parts, client.url().locate(key));
  Parts only(piece.total);
  const auto target = only[piece.index] =
      std::make_shared<Part>(session, 0, Part::Use::upload, false);
  PieceWriter writer(piece.data, std::move(only), 1);
  Bytes buffer;
  for (std::uint64_t done = 0; done < piece.size; done += buffer.size()) {
    buffer.resize(std::min(mib, piece.size - done));
    PERDURE_TRY(reader.read(done, buffer));
    PERDURE_TRY(writer.append(buffer));
  }
  PERDURE_TRY(writer.finish());
  PERDURE_TRY(session->call(commit_request({key, piece, Commit::Kind::repair}, target->handle())));
  target->set_handle(0);

  // If it was removed meanwhile, and that has been forgotten, this piece would bring it back.
  PERDURE_ASSIGN(const Survey after, survey(client, key, /*opens=*/false));
  const auto has_it = [&](const View& view) { return holds_write(view, piece.stamp); };
  if (std::ranges::count_if(after.views, has_it) > 1 ||
      count_sessions(after.sessions) < after.sessions.size()) {
    return {};
  }
  return status_of(session->call(request_on(Op::withdraw, key, piece.stamp)));
}

Status spread_removal(const std::string& key, const Survey& found) {
  Sessions sessions = found.sessions;
  const Piece& removal = *found.verdict.piece;
  const Request request = commit_request({key, removal, Commit::Kind::repair}, 0);
  PERDURE_TRY(first_refusal(sessions, call_all(sessions, request)));
  if (count_sessions(sessions) == sessions.size()) {
    call_all(sessions, request_on(Op::forget, key, removal.stamp));
  }
  return {};
}

/// Waits while the writer of what counts is at work, and may give pools pieces of its own choice.
Result<Survey> survey_at_rest(Client& client, const std::string& key) {
  for (const Instant start = real_clock().now();;
       real_clock().sleep(std::chrono::milliseconds(2))) {
    PERDURE_ASSIGN(Survey found, survey(client, key, /*opens=*/true));
    const std::optional<Piece>& piece = found.verdict.piece;
    const auto any = [&](bool Sighting::*flag) {
      return std::ranges::any_of(
          found.views, [&](const View& view) { return holds_write(view, piece->stamp, flag); });
    };
    if (!piece || found.verdict.pieces == piece->total || any(&Sighting::is_settled) ||
        !any(&Sighting::is_at_work)) {
      return found;
    }
    if (real_clock().now() - start > 2 * client.url().timeout) {
      return Error{ErrorKind::busy, "a process has stopped halfway through writing it"};
    }
  }
}

}  // namespace

Result<Repaired> repair_key(Client& client, const std::string& key, bool needs_all,
                            bool is_dry_run) {
  PERDURE_ASSIGN(const Survey found, survey_at_rest(client, key));
  const std::size_t pools = found.sessions.size();
  if (needs_all && count_sessions(found.sessions) < pools) return client.shortfall(pools);
  Repaired repaired{found.verdict.kind == Verdict::Kind::lost};
  if (found.verdict.kind != Verdict::Kind::present) {
    if (!repaired.is_lost && found.verdict.piece && !is_dry_run) {
      PERDURE_TRY(spread_removal(key, found));
    }
    return repaired;
  }
  Piece piece = *found.verdict.piece;
  std::size_t pool = 0;
  for (piece.index = 0; piece.index < piece.total; ++piece.index) {
    if (found.parts[piece.index]) continue;
    while (pool < pools && holds_write(found.views[pool], piece.stamp)) ++pool;
    if (pool == pools) break;
    const std::shared_ptr<Session>& session = found.sessions[pool++];
    if (!session) continue;
    if (!is_dry_run) {
      const Status made = repair_piece(client, key, found, piece, session);
      if (made.is(ErrorKind::damaged)) return Repaired{true};
      PERDURE_TRY(made);
    }
    repaired = {false, repaired.pieces + 1, repaired.bytes + stored_size(piece)};
  }
  return repaired;
}

void catch_up(Client& client, const std::string& key, const Sessions& reached) {
  if (count_sessions(reached) == reached.size()) return;
  const Sessions now = client.freshest_sessions();
  std::optional<bool> is_repaired;
  for (std::size_t index = 0; index < reached.size(); ++index) {
    if (reached[index]) continue;
    if (now[index] && !is_repaired) is_repaired = repair_key(client, key, false, false).ok();
    if (!now[index] || !*is_repaired) client.note_behind(index);
  }
}

}  // namespace perdure::remote
