#include "storage/remote/rebuild.hpp"

#include "storage/remote/objects.hpp"
#include "storage/remote/repair.hpp"

namespace perdure::remote {
namespace {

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
  const auto rebuild = [&](const std::string& key) -> Status {
    const auto repair = [&] { return repair_key(*client, key, /*needs_all=*/true, is_dry_run); };
    PERDURE_ASSIGN(const Repaired repaired, on_object("rebuild", url, key, repair));
    if (repaired.is_lost) report.lost.push_back(key);
    report.rebuilt += repaired.pieces > 0 && key != name_key ? 1 : 0;
    report.bytes += repaired.bytes;
    return {};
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
    ErasedName erased;
    for (const Result<Message>& reply : call_all(sessions, {Op::measure_work})) {
      PERDURE_TRY(reply);
      erased.table_bytes += reply->header.size;
    }
    if (keys.empty() && !name.knows_name() && erased.table_bytes == 0) return unknown_name();
    for (const auto& entry : keys) {
      const Verdict verdict = judge(entry.second, client.url().data_pieces());
      if (!is_object(verdict)) continue;
      ++erased.objects;
      erased.bytes += verdict.piece->size;
    }
    if (is_dry_run) return erased;
    for (const Result<Message>& reply : call_all(sessions, {Op::erase})) PERDURE_TRY(reply);
    return erased;
  });
}

}  // namespace perdure::remote
