#include "c/selection.hpp"

#include <perdure/perdure.h>

#include <array>

#include "base/log.hpp"
#include "checkpoint/client/trials.hpp"

namespace perdure {
namespace {

Result<std::vector<Wish>> wishes_of(const Result<std::vector<WantedRegion>>& wanted) {
  PERDURE_TRY(wanted);
  std::vector<Wish> wishes;
  wishes.reserve(wanted->size());
  for (const auto& [region, range] : *wanted) {
    PERDURE_ASSIGN(wishes.emplace_back(), region->wish());
    if (region->info().distribution == Distribution::list) wishes.back().range = range;
  }
  return wishes;
}

Result<std::vector<std::byte*>> make_room(const std::vector<WantedRegion>& wanted,
                                          const std::vector<Grant>& grants) {
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    PERDURE_TRY(wanted[index].region->resize(*grants[index].info));
  }
  std::vector<std::byte*> buffers(wanted.size());
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    PERDURE_ASSIGN(buffers[index], wanted[index].region->buffer_for(*grants[index].info));
  }
  return buffers;
}

Status check_not_writing(const Session& session) {
  if (!session.is_writing()) return {};
  return Error{ErrorKind::wrong_state,
               "cannot read while a checkpoint is open; commit or abort it first"};
}

Status check_request(std::int64_t request, const Session& session) {
  PERDURE_TRY(check_not_writing(session));
  if (request < 0 && request != PERDURE_NEWEST && request != PERDURE_SELECTED) {
    return make_error(ErrorKind::invalid_argument, "version {} is negative", request);
  }
  return {};
}

}  // namespace

Found Selection::select(std::int64_t request) {
  session_.end_two_phase();
  PERDURE_ASSIGN(const bool is_selected, agree_on(request, {}));
  if (is_selected) return version();
  const Status searched = search(request, [&] { return version_->inspect(); });
  if (!searched.ok()) return excuse(searched.error());
  session_.trials().withdraw();
  await_notes();
  return version();
}

Found Selection::restore(std::int64_t request, const Result<std::vector<WantedRegion>>& wanted,
                         Afterwards afterwards) {
  session_.end_two_phase();
  const auto wishes = without_exceptions([&] { return wishes_of(wanted); });
  PERDURE_ASSIGN(const bool was_selected, agree_on(request, status_of(wishes)));

  Trials& trials = session_.trials();
  std::unique_ptr<Transfer> transfer;
  // In one pass, damage has the search go on to an older version, but a callback's failure doesn't.
  const bool is_one_pass =
      !was_selected && afterwards == Afterwards::finish && !session_.settings().check_first;
  Status room;
  const auto prepare = [&]() -> Status {
    if (is_one_pass) {
      PERDURE_ASSIGN(transfer, version_->plan(*wishes));
      return fill(*transfer, *wanted, room);
    }
    if (!was_selected && afterwards == Afterwards::stay_selected) PERDURE_TRY(version_->inspect());
    PERDURE_ASSIGN(transfer, version_->prepare(*wishes));
    return {};
  };
  if (was_selected) trials.begin();
  Status outcome = was_selected ? prepare() : search(request, prepare);
  if (!outcome.ok()) outcome = excuse(outcome.error());
  if (version_ == nullptr) return outcome.ok() ? Found(std::nullopt) : outcome.error();

  const WriteId write = version_->write();
  if (outcome.ok()) {
    if (!is_one_pass) outcome = fill(*transfer, *wanted, room);
    if (outcome.ok()) outcome = room.ok() ? deserialize(*wanted) : room;
    is_partly_restored_ = outcome.ok();
    outcome.ok() ? trials.withdraw() : trials.fail();
  }
  // A version that the application never selected must not answer its next restore.
  if (outcome.ok() ? afterwards == Afterwards::finish : !was_selected) finish();
  if (!outcome.ok()) return outcome.error().within("cannot restore " + describe(series_, write));
  await_notes();
  restored_ = static_cast<std::int64_t>(write.version);
  return restored_;
}

Found Selection::lend(std::int64_t request, const std::function<Status(ShardSet&)>& unpack) {
  if (request == PERDURE_SELECTED && version_ == nullptr) request = restored_.value_or(request);
  PERDURE_ASSIGN(const auto found, select(request));
  if (!found) return found;
  session_.trials().begin();
  const Status unpacked = unpack(version_->shards());
  is_partly_restored_ = unpacked.ok();
  return unpacked.ok() ? Found(found) : excuse(unpacked.error());
}

Status Selection::end_lending() {
  session_.end_two_phase();
  // Another rank may yet die of what it is reading.
  PERDURE_TRY(session_.group().agree({}));
  end_trial();
  await_notes();
  return {};
}

void Selection::await_notes() { (void)session_.group().agree({}); }

Error Selection::excuse(Error error) {
  session_.trials().withdraw();
  await_notes();
  return error;
}

Status Selection::fill(Transfer& transfer, const std::vector<WantedRegion>& wanted, Status& room) {
  const auto buffers =
      without_exceptions([&] { return make_room(wanted, transfer.plan().grants); });
  room = session_.group().agree(status_of(buffers));
  Status filled;
  if (room.ok()) {
    const std::shared_ptr<void> filling = session_.begin_filling();
    filled = transfer.fill(*buffers);
  }
  if (room.ok() && filled.ok()) return {};
  for (const WantedRegion& one : wanted) one.region->end_restore();
  return filled;
}

Status Selection::deserialize(const std::vector<WantedRegion>& wanted) {
  Status loaded;
  for (const WantedRegion& one : wanted) {
    if (loaded.ok()) loaded = without_exceptions([&] { return one.region->deserialize(); });
    one.region->end_restore();
  }
  return session_.group().agree(loaded);
}

Status Selection::reject(const char* reason) {
  session_.end_two_phase();
  Trials& trials = session_.trials();
  Status ready = check_not_writing(session_);
  if (!trials.has_write()) {
    ready.also(make_error(ErrorKind::wrong_state,
                          "there is no version of {} to reject; select or restore one first",
                          to_string(series_)));
  }
  Group& group = session_.group();
  PERDURE_TRY(group.agree(ready));
  is_partly_restored_ = false;
  finish();
  const Status recorded = group.agree(without_exceptions(
      [&] { return trials.reject(reason == nullptr ? "" : reason, /*alone=*/false); }));
  if (!recorded.ok() && group.rank() == 0) warn(recorded.error().message);
  return {};
}

void Selection::forget() {
  version_.reset();
  restored_.reset();
  end_trial();
}

void Selection::end_trial() {
  if (std::exchange(is_partly_restored_, false)) session_.trials().succeed();
}

void Selection::finish() {
  forget();
  session_.done_reading();
}

Result<StoredVersion*> Selection::selected() const {
  if (version_ != nullptr) return version_.get();
  return make_error(ErrorKind::wrong_state, "no version of {} is selected; select one first",
                    to_string(series_));
}

Result<SharedInfo> Selection::find(const char* name) const {
  PERDURE_TRY(require(name, "the region's name"));
  PERDURE_ASSIGN(const StoredVersion* stored, selected());
  if (SharedInfo region = stored->find(name)) return region;
  return make_error(ErrorKind::not_found, "{} has no region \"{}\"",
                    describe(series_, stored->write()), name);
}

Status Selection::read(const char* name, void* buffer, std::size_t capacity) {
  PERDURE_ASSIGN(const SharedInfo region, find(name));
  const std::uint64_t size = region->size_bytes();
  if (size > capacity) {
    return make_error(ErrorKind::mismatch, "region \"{}\" has {} bytes, but the buffer only {}",
                      name, size, capacity);
  }
  if (size > 0) PERDURE_TRY(require(buffer, "the buffer"));
  const std::shared_ptr<void> filling = session_.begin_filling();
  return version_->read(region, static_cast<std::byte*>(buffer));
}

Result<bool> Selection::agree_on(std::int64_t request, const Status& arguments) {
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
  return least[2] == 1;
}

Status Selection::search(std::int64_t request, const std::function<Status()>& examine) {
  forget();
  VersionQuery query{.series = series_, .any_rank_count = true};
  if (request >= 0) {
    query.pick = VersionQuery::Pick::exactly;
    query.version = static_cast<std::uint64_t>(request);
  }
  const Result<bool> found = session_.search(query, [&](const Candidate& candidate) {
    version_ = std::make_unique<StoredVersion>(session_.store(), session_.group(), candidate);
    session_.trials().begin();
    return examine();
  });
  if (!found.value_or(false)) {
    version_.reset();
    return status_of(found);
  }
  session_.note_found(series_, version_->write(), version_->shards().own());
  is_newest_ = request < 0;
  return {};
}

bool Selection::answers(std::int64_t request) const {
  if (version_ == nullptr) return false;
  return request == PERDURE_SELECTED || request == version() ||
         (request == PERDURE_NEWEST && is_newest_);
}

std::optional<std::int64_t> Selection::version() const {
  if (version_ == nullptr) return std::nullopt;
  return static_cast<std::int64_t>(version_->write().version);
}

}  // namespace perdure
