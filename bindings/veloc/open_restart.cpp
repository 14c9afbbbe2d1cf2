#include "veloc/open_restart.hpp"

#include <sstream>

#include "base/text.hpp"

namespace perdure::drop_in {
namespace {

Status place(const StoredRegion& stored, const ProtectedRegion& target, RecoveryPlan& plan) {
  if (target.deserializer) {
    plan.objects.push_back({&stored, &target.deserializer});
    return {};
  }
  if (!target.info) return Error{ErrorKind::mismatch, "it has no deserializer"};
  if (target.size_bytes() < stored.info->size_bytes()) {
    return make_error(ErrorKind::mismatch, "it has {} bytes, but only {} are protected",
                      stored.info->size_bytes(), target.size_bytes());
  }
  plan.buffers.push_back({&stored, target.memory});
  return {};
}

}  // namespace

std::uint64_t OpenRestart::size_of(int id) const {
  const StoredRegion* region = reader_->find_region(region_name(id));
  return region == nullptr ? 0 : region->info->size_bytes();
}

Result<RecoveryPlan> OpenRestart::plan(const RegionSet& set, const Selection& selection) const {
  PERDURE_TRY(selection.check());
  RecoveryPlan plan;
  for (const StoredRegion& stored : reader_->manifest().regions) {
    if (stored.info->kind == RegionKind::file) continue;
    // A region that the native API named has no id, so only a list of ids can leave it out.
    const std::optional<int> id = whole_number<int>(stored.info->name);
    if (id ? !selection.has(*id) : selection.mode == VELOC_RECOVER_SOME) continue;
    const auto target = id ? set.regions().find(*id) : set.regions().end();
    const Status placed = target == set.regions().end()
                              ? Error{ErrorKind::mismatch, "it is not protected"}
                              : place(stored, target->second, plan);
    if (!placed.ok()) return about(stored, placed.error());
  }
  return plan;
}

Status OpenRestart::recover(const RecoveryPlan& plan) {
  PERDURE_TRY(reader_->read(plan.buffers));
  for (const RecoveryPlan::Object& object : plan.objects) {
    const Status done = without_exceptions([&] { return deserialize(object); });
    if (!done.ok()) return about(*object.region, done.error());
  }
  return {};
}

Status OpenRestart::deserialize(const RecoveryPlan::Object& object) {
  std::string bytes(object.region->info->size_bytes(), '\0');
  const ShardReader::Target target{object.region, reinterpret_cast<std::byte*>(bytes.data())};
  PERDURE_TRY(reader_->read({&target, 1}));
  std::istringstream stream(std::move(bytes));
  if ((*object.deserializer)(stream)) return {};
  return Error{ErrorKind::mismatch, "its deserializer refused it"};
}

Result<std::shared_ptr<const RoutedFile>> OpenRestart::extract(Session& session,
                                                               std::string original) {
  PERDURE_ASSIGN(const StoredRegion* stored, find_stored_file(reader_->manifest(), original));
  PERDURE_ASSIGN(auto routed, RoutedFile::make(session, std::move(original)));
  PERDURE_ASSIGN(const auto file, real_file_system().create(routed->path()));
  std::uint64_t written = 0;
  PERDURE_TRY(reader_->stream(*stored, [&](ByteView piece) {
    return file->write_at(std::exchange(written, written + piece.size()), piece);
  }));
  PERDURE_TRY(file->close());
  return routed;
}

Error OpenRestart::about(const StoredRegion& region, const Error& error) const {
  const ShardId& shard = reader_->manifest().shard;
  return error.within(fmt::format("cannot restore region {} of {} (rank {})", region.info->name,
                                  describe(shard.series, shard.write), shard.rank));
}

}  // namespace perdure::drop_in
