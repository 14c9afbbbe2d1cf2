#include "analysis/live/live_check.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "analysis/compare/shard_check.hpp"
#include "analysis/live/reference.hpp"
#include "base/keep_until_exit.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "base/worker.hpp"
#include "storage/format/manifest.hpp"

namespace perdure::analysis {
namespace {

/// What one rank made of one write. For all ranks, the greatest holds.
enum class Examined : std::uint8_t { done, own_is_gone, reference_lacks_it, failed };

struct ExaminedWrite {
  Examined outcome = Examined::done;
  std::vector<Bytes> shards;  ///< From each rank that took it, in their order.
  Status failure;
};

void advance(Course& course, const ShardId& shard, const VersionFindings& found) {
  ++course.compared;
  if (found.verdict == Verdict::same) {
    if (course.version) return;
    course.verdict = Verdict::same;
    course.agreed_through = shard.write.version;
  } else if (!course.version || found.verdict > course.verdict) {
    course.verdict = found.verdict;
    course.version = shard.write.version;
    course.series = to_string(shard.series);
    const auto region = std::ranges::find(found.regions, found.verdict, &RegionFindings::verdict);
    course.region = region == found.regions.end() ? "" : region->name;
  }
}

Bytes encode_course(const Course& course) {
  Encoder out;
  out.number(static_cast<std::uint64_t>(course.verdict));
  out.optional_number(course.agreed_through);
  out.optional_number(course.version);
  out.text(course.series);
  out.text(course.region);
  out.number(course.compared);
  out.number(course.skipped);
  return std::move(out).bytes();
}

Course decode_course(ByteView bytes) {
  Decoder in(bytes);
  return {static_cast<Verdict>(in.number()),
          in.optional_number(),
          in.optional_number(),
          in.text(),
          in.text(),
          in.number(),
          in.number()};
}

}  // namespace

class LiveCheck::Examiner {
 public:
  Examiner(const Session& session, std::shared_ptr<const Store> reference)
      : own_(std::make_shared<const Store>(session.store().address(),
                                           session.store().environment())),
        reference_(std::move(reference)),
        tolerance_{session.settings().fingerprint_atol.value_or(0),
                   session.settings().fingerprint_rtol.value_or(0)} {
    (void)options_.typing.add(session.settings().dtype);  // The session has checked it.
  }

  /// Thread-safe.
  void post(const ShardId& shard) {
    if (stopped_) return;
    worker_.post([this, shard] {
      if (stopped_) return;
      Bytes found;
      const Result<Examined> outcome = without_exceptions([&] { return examine(shard, found); });
      const std::lock_guard lock(mutex_);
      encode(results_, shard);
      results_.number(static_cast<std::uint64_t>(outcome.value_or(Examined::failed)));
      outcome.ok() ? results_.text(text_of(found)) : results_.error(outcome.error());
    });
  }

  void stop() { stopped_ = true; }
  bool is_in_its_process() const { return process_ == ::getpid(); }

  Status drain() {
    const Duration timeout = own_->address().timeout;
    if (worker_.drain(timeout)) return {};
    return make_error(ErrorKind::timeout, "the comparison with {} has made no progress for {}",
                      reference_->tier(reference_->lowest()).locate(""), format_duration(timeout));
  }

  /// This rank's, since the last call.
  Bytes take_results() {
    const std::lock_guard lock(mutex_);
    return std::exchange(results_, {}).bytes();
  }

  /// On rank 0, from each rank's results. Returns the first failure.
  Status conclude(std::span<const Bytes> results, Course& course) const {
    Status outcome;
    for (const auto& entry : by_write(results)) {
      const auto& write = entry.second;
      const ShardId shard{entry.first.second, entry.first.first};
      // A checkpoint that some rank didn't take is no version.
      if (write.shards.size() < shard.write.ranks || course.verdict == Verdict::different) continue;
      if (write.outcome == Examined::reference_lacks_it) {
        ++course.skipped;
        continue;
      }
      const VersionFindings undecided{.verdict = Verdict::undecided};
      Result<VersionFindings> found = undecided;
      if (write.outcome == Examined::done) {
        found = without_exceptions([&]() -> Result<VersionFindings> {
          PERDURE_ASSIGN(Snapshot theirs, history_->open(shard.series, shard.write.version));
          return conclude_shards(write.shards, std::move(theirs), tolerance_);
        });
      } else if (!write.failure.ok()) {
        found = write.failure.error();
      }
      advance(course, shard, found.value_or(undecided));
      if (found.ok()) continue;
      outcome.also(found.error().within(fmt::format("cannot compare {} with the reference",
                                                    describe(shard.series, shard.write))));
    }
    return outcome;
  }

 private:
  static std::map<std::pair<WriteId, Series>, ExaminedWrite> by_write(
      std::span<const Bytes> results) {
    std::map<std::pair<WriteId, Series>, ExaminedWrite> writes;
    for (const Bytes& bytes : results) {
      for (Decoder in(bytes); in.ok() && !in.finished();) {
        const ShardId shard = decode_shard_id(in);
        const auto outcome = static_cast<Examined>(in.number());
        ExaminedWrite& write = writes[{shard.write, shard.series}];
        write.outcome = std::max(write.outcome, outcome);
        if (outcome == Examined::failed) write.failure.also(in.error());
        const ByteView found = outcome == Examined::failed ? ByteView() : in.raw(in.count());
        write.shards.emplace_back(found.begin(), found.end());
      }
    }
    return writes;
  }

  Result<Examined> examine(const ShardId& shard, Bytes& found) {
    if (!history_) history_ = history_of(reference_, options_);
    // Listed once, since every rank does so.
    if (!versions_.contains(shard.series)) {
      PERDURE_ASSIGN(versions_[shard.series], history_->versions(shard.series));
    }
    if (!std::ranges::binary_search(versions_[shard.series], shard.write.version)) {
      return Examined::reference_lacks_it;
    }
    PERDURE_ASSIGN(Snapshot theirs, history_->open(shard.series, shard.write.version));
    const Result<ShardParts> own = open_shard_parts(own_, shard, options_);
    if (own.is(ErrorKind::not_found)) return Examined::own_is_gone;
    PERDURE_TRY(own);
    PERDURE_ASSIGN(found, examine_shard(*own, shard.write.ranks, std::move(theirs), tolerance_));
    return Examined::done;
  }

  const pid_t process_ = ::getpid();
  std::shared_ptr<const Store> own_;
  std::shared_ptr<const Store> reference_;
  Tolerance tolerance_;
  HistoryOptions options_;
  std::unique_ptr<History> history_;  ///< The worker's, unless that is drained.
  std::map<Series, std::vector<std::uint64_t>> versions_;
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  Encoder results_;
  Worker worker_{"perdure-check", /*threaded=*/true};
};

LiveCheck::LiveCheck(SessionOptions& options) {
  if (!options.settings.ok()) return;
  std::optional<Series> series;
  if (!options.only_series.empty()) series = Series{options.only_series, options.owner};
  auto reference = open_reference(options.settings->settings, series, options.owner);
  if (reference.ok()) {
    reference_ = *std::move(reference);
  } else {
    options.settings = reference.error();
  }
}

LiveCheck::~LiveCheck() {
  if (!examiner_) return;
  examiner_->stop();
  // Its thread doesn't exist in a forked child, and can't be joined while it is stuck.
  if (!examiner_->is_in_its_process() || !examiner_->drain().ok()) {
    keep_until_exit(new (std::nothrow) std::shared_ptr<Examiner>(examiner_));
  }
}

void LiveCheck::follow(Session& session) {
  if (!reference_) return;
  examiner_ = std::make_shared<Examiner>(session, reference_);
  session.on_fingerprinted(std::bind_front(&Examiner::post, examiner_));
}

Result<const Course*> LiveCheck::check(Session& session) {
  if (!examiner_) {
    return Error{ErrorKind::wrong_state,
                 "there is no run to compare with; set `reference` to its store"};
  }
  if (course_.verdict == Verdict::different) return &course_;
  Group& group = session.group();
  PERDURE_TRY(session.await_fingerprints());
  PERDURE_TRY(group.agree(examiner_->drain()));
  PERDURE_ASSIGN(const std::vector<Bytes> results, group.gather(examiner_->take_results()));
  const Status concluded =
      without_exceptions([&] { return examiner_->conclude(results, course_); });
  Bytes shared = encode_course(course_);
  PERDURE_TRY(group.share(shared, 0));
  course_ = decode_course(shared);
  if (course_.verdict == Verdict::different) examiner_->stop();
  PERDURE_TRY(group.agree(concluded));
  return &course_;
}

void LiveCheck::finish(Session& session) {
  if (!examiner_ || course_.verdict == Verdict::different) return;
  const Status checked = status_of(check(session));
  examiner_->stop();
  if (session.group().rank() != 0) return;
  if (course_.verdict == Verdict::different) {
    const std::string& reference = session.settings().reference;
    warn(fmt::format(
        "{} left the reference run at version {}, in region {}; `perdure diff` of this store and "
        "{} says more",
        course_.series, course_.version.value_or(0), in_quotes(course_.region), reference));
  } else if (!checked.ok()) {
    warn(checked.error().message);
  }
}

}  // namespace perdure::analysis
