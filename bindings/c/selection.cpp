#include "c/selection.hpp"

#include <perdure/perdure.h>

#include <array>

namespace perdure {
namespace {

struct Pairing {
  ProtectedRegion* region = nullptr;
  const StoredRegion* stored = nullptr;
};

Result<std::vector<Pairing>> pair_up(const ShardReader& reader,
                                     const std::vector<ProtectedRegion*>& regions) {
  std::vector<Pairing> pairings;
  pairings.reserve(regions.size());
  for (ProtectedRegion* const region : regions) {
    const StoredRegion* const stored = reader.find_region(region->info().name);
    if (stored == nullptr) {
      return make_error(ErrorKind::mismatch, "region \"{}\" is protected, but was not stored",
                        region->info().name);
    }
    PERDURE_TRY(region->check_fits(*stored->info));
    pairings.push_back({region, stored});
  }
  return pairings;
}

Status fill(ShardReader& reader, const std::vector<Pairing>& pairings) {
  std::vector<ShardReader::Target> targets;
  targets.reserve(pairings.size());
  for (const auto& [region, stored] : pairings) PERDURE_TRY(region->resize(*stored->info));
  for (const auto& [region, stored] : pairings) PERDURE_TRY(region->add_target(*stored, targets));
  PERDURE_TRY(reader.read(targets));
  for (const auto& [region, stored] : pairings) PERDURE_TRY(region->deserialize(reader, *stored));
  return {};
}

Status check_request(std::int64_t request, const Session& session) {
  if (session.is_writing()) {
    return make_error(ErrorKind::wrong_state,
                      "cannot read while a checkpoint is open; commit or abort it first");
  }
  if (request < 0 && request != PERDURE_NEWEST && request != PERDURE_SELECTED) {
    return make_error(ErrorKind::invalid_argument, "version {} is negative", request);
  }
  return {};
}

}  // namespace

Found Selection::select(std::int64_t request) {
  PERDURE_TRY(find_unless_selected(request, {}));
  return version();
}

Found Selection::restore(std::int64_t request,
                         const Result<std::vector<ProtectedRegion*>>& wanted) {
  PERDURE_ASSIGN(const bool searched, find_unless_selected(request, status_of(wanted)));
  if (reader_ == nullptr) return std::nullopt;

  std::vector<Pairing> pairings;
  Status outcome = on_all_ranks([&]() -> Status {
    PERDURE_ASSIGN(pairings, pair_up(*reader_, *wanted));
    return {};
  });
  if (outcome.ok()) outcome = on_all_ranks([&] { return fill(*reader_, pairings); });
  if (outcome.ok()) return version();

  const std::string what = describe(series_, reader_->manifest().shard.write);
  // A version that the application never selected must not answer its next restore.
  if (searched) finish();
  return outcome.error().within("cannot restore " + what);
}

void Selection::finish() {
  forget();
  session_.done_reading();
}

Result<const Manifest*> Selection::manifest() const {
  if (reader_ == nullptr) {
    return make_error(ErrorKind::wrong_state, "no version of {} is selected; select one first",
                      to_string(series_));
  }
  return &reader_->manifest();
}

Result<const StoredRegion*> Selection::find(const char* name) const {
  PERDURE_TRY(require(name, "the region's name"));
  PERDURE_ASSIGN(const Manifest* selected, manifest());
  const StoredRegion* const region = reader_->find_region(name);
  if (region == nullptr) {
    return make_error(ErrorKind::not_found, "{} has no region \"{}\"",
                      describe(series_, selected->shard.write), name);
  }
  return region;
}

Status Selection::read(const char* name, void* buffer, std::size_t capacity) {
  PERDURE_ASSIGN(const StoredRegion* region, find(name));
  const std::uint64_t size = region->info->size_bytes();
  if (size > capacity) {
    return make_error(ErrorKind::mismatch, "region \"{}\" has {} bytes, but the buffer only {}",
                      name, size, capacity);
  }
  if (size > 0) PERDURE_TRY(require(buffer, "the buffer"));
  const ShardReader::Target target{region, static_cast<std::byte*>(buffer)};
  return reader_->read({&target, 1});
}

Result<bool> Selection::find_unless_selected(std::int64_t request, const Status& arguments) {
  session_.end_two_phase();
  Status mine = check_request(request, session_);
  mine.also(arguments);
  PERDURE_TRY(session_.group().agree(mine));

  // The minimum of a number and that of its complement agree only if all ranks gave the same.
  const auto number = static_cast<std::uint64_t>(request);
  std::array<std::uint64_t, 3> least{number, ~number, answers(request) ? 1U : 0U};
  PERDURE_TRY(session_.group().reduce(least, Reduce::minimum));
  if (least[0] != ~least[1]) {
    return make_error(ErrorKind::invalid_argument, "the ranks ask for different versions of {}",
                      to_string(series_));
  }
  if (least[2] == 1) return false;

  forget();
  VersionQuery query{series_};
  if (request >= 0) {
    query.pick = VersionQuery::Pick::exactly;
    query.version = number;
  }
  PERDURE_ASSIGN(reader_, session_.find(query));
  is_newest_ = request < 0;
  return true;
}

bool Selection::answers(std::int64_t request) const {
  if (reader_ == nullptr) return false;
  return request == PERDURE_SELECTED || request == version() ||
         (request == PERDURE_NEWEST && is_newest_);
}

std::optional<std::int64_t> Selection::version() const {
  if (reader_ == nullptr) return std::nullopt;
  return static_cast<std::int64_t>(reader_->manifest().shard.write.version);
}

Status Selection::on_all_ranks(const std::function<Status()>& step) {
  return session_.group().agree(without_exceptions(step));
}

}  // namespace perdure
