#include "storage/remote/rebuild.hpp"

#include <algorithm>

#include "storage/remote/objects.hpp"
#include "storage/remote/survey.hpp"

namespace perdure::remote {
namespace {

bool holds_write(const View& view, const Stamp& stamp) {
  return std::ranges::any_of(view.sightings,
                             [&](const Sighting& one) { return one.piece.stamp == stamp; });
}

Status rebuild_piece(Client& client, const std::string& key, const Survey& found, Piece piece,
                     const std::shared_ptr<Session>& session) {
  const Striping striping = Striping::of_objects(piece.data);
  const std::uint64_t size = striping.piece_size(piece.size);
  Part target(session, 0, Part::Use::upload, false);
  for (std::uint64_t done = 0; done < size; done += mib) {
    PERDURE_TRY(rebuild_range(striping, found.parts, piece.index, target, done,
                              std::min(mib, size - done)));
  }
  PERDURE_TRY(session->call(commit_request({key, piece, Commit::Kind::repair}, target.handle())));
  target.set_handle(0);

  // If it was removed meanwhile, and that has been forgotten, this piece would bring it back.
  PERDURE_ASSIGN(const Survey after, survey(client, key, /*opens=*/false));
  const auto has_it = [&](const View& view) { return holds_write(view, piece.stamp); };
  if (std::ranges::count_if(after.views, has_it) > 1 ||
      count_sessions(after.sessions) < after.sessions.size()) {
    return {};
  }
  return status_of(session->call(request_on(Op::withdraw, key, piece.stamp)));
}

/// Overrules whatever a pool kept while it was away, and is then needed no more.
Status finish_removal(const std::string& key, const Survey& found) {
  Sessions sessions = found.sessions;
  const Piece& removal = *found.verdict.piece;
  const Request request = commit_request({key, removal, Commit::Kind::repair}, 0);
  PERDURE_TRY(first_refusal(sessions, call_all(sessions, request)));
  if (count_sessions(sessions) == sessions.size()) {
    call_all(sessions, request_on(Op::withdraw, key, removal.stamp));
  }
  return {};
}

Status rebuild_key(Client& client, const std::string& key, bool is_dry_run, RebuildReport& report) {
  PERDURE_ASSIGN(const Survey found, survey(client, key, /*opens=*/true));
  const std::size_t pools = found.sessions.size();
  if (count_sessions(found.sessions) < pools) return client.shortfall(pools);
  if (found.verdict.kind == Verdict::Kind::lost) {
    report.lost.push_back(key);
    return {};
  }
  if (found.verdict.kind == Verdict::Kind::absent) {
    return found.verdict.piece && !is_dry_run ? finish_removal(key, found) : Status{};
  }
  Piece piece = *found.verdict.piece;
  const auto is_settled = [&](const View& view) {
    return std::ranges::any_of(view.sightings, [&](const Sighting& one) {
      return one.is_settled && one.piece.stamp == piece.stamp;
    });
  };
  // Its writer may still be at work, and about to give the other pools pieces of its own choice.
  const bool is_complete = std::ranges::any_of(found.views, is_settled);
  if (found.verdict.pieces == piece.total || !is_complete) return {};

  std::size_t pool = 0;
  for (piece.index = 0; piece.index < piece.total; ++piece.index) {
    if (found.parts[piece.index]) continue;
    while (pool < pools && holds_write(found.views[pool], piece.stamp)) ++pool;
    if (pool == pools) break;
    if (!is_dry_run) PERDURE_TRY(rebuild_piece(client, key, found, piece, found.sessions[pool]));
    report.bytes += Striping::of_objects(piece.data).piece_size(piece.size);
    ++pool;
  }
  report.rebuilt += key == name_key ? 0 : 1;
  return {};
}

bool is_object(const Verdict& verdict) {
  return verdict.kind == Verdict::Kind::present || verdict.kind == Verdict::Kind::lost;
}

}  // namespace

Result<RebuildReport> rebuild_objects(const std::shared_ptr<Client>& client, bool is_dry_run) {
  const Url& url = client->url();
  PERDURE_ASSIGN(const auto keys, on_object("rebuild", url, name_key, [&] {
                   const auto all = client->sessions(url.pools.size());
                   return all.ok() ? survey_keys(*client, "", /*is_deep=*/true) : all.error();
                 }));
  PERDURE_TRY(room_of(*client));
  PERDURE_TRY(create_name(client));  // For its checks, since the name is there.
  RebuildReport report;
  const auto rebuild = [&](const std::string& key) {
    return on_object("rebuild", url, key,
                     [&] { return rebuild_key(*client, key, is_dry_run, report); });
  };
  for (const auto& [key, views] : keys) {
    const Verdict verdict = judge(views, url.data_pieces());
    report.objects += is_object(verdict) ? 1 : 0;
    if (verdict.piece && (!is_object(verdict) || verdict.pieces < verdict.piece->total)) {
      PERDURE_TRY(rebuild(key));
    }
  }
  // Last, since it tells readers that this pool is whole again.
  PERDURE_TRY(rebuild(name_key));
  return report;
}

Result<ErasedName> erase_name(Client& client, bool is_dry_run) {
  return on_object("remove", client.url(), name_key, [&]() -> Result<ErasedName> {
    PERDURE_ASSIGN(const Sessions sessions, client.sessions(client.url().pools.size()));
    PERDURE_ASSIGN(const Survey name, survey(client, name_key, /*opens=*/false));
    PERDURE_ASSIGN(const auto keys, survey_keys(client, "", /*is_deep=*/true));
    if (keys.empty() && !name.knows_name()) return unknown_name();
    ErasedName erased;
    for (const auto& entry : keys) {
      const Verdict verdict = judge(entry.second, client.url().data_pieces());
      if (is_object(verdict)) erased = {erased.objects + 1, erased.bytes + verdict.piece->size};
    }
    if (is_dry_run) return erased;
    for (const Result<Message>& reply : call_all(sessions, {Op::erase})) PERDURE_TRY(reply);
    return erased;
  });
}

}  // namespace perdure::remote
