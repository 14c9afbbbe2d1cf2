#include "veloc/restart_outcome.hpp"

#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "checkpoint/client/trials.hpp"

namespace perdure::drop_in {
namespace {

/// VeloC's ranks don't wait for each other here, so a program may rely on one rank getting ahead.
constexpr Duration wait_for_other_ends = std::chrono::seconds(10);

/// Whether what is protected fits, whether it was recovered, and the rank if it rejects.
using Endings = std::array<std::uint64_t, 3>;

/// Nothing if some rank doesn't get here in time.
std::optional<Endings> least_of_all(Group& group, Clock& clock, Endings endings) {
  const auto reduction = group.start_reduce(endings, Reduce::minimum);
  if (!reduction.ok()) return std::nullopt;
  for (const Instant start = clock.now();;) {
    const Result<bool> done = (*reduction)->poll(/*block=*/false);
    if (done.value_or(false)) break;
    const Duration waited = clock.now() - start;
    if (!done.ok() || waited >= wait_for_other_ends) return std::nullopt;
    clock.sleep(std::min<Duration>(waited / 8, std::chrono::milliseconds(1)));
  }
  std::ranges::copy((*reduction)->values(), endings.begin());
  return endings;
}

}  // namespace

void RestartOutcome::begin(const ShardId& shard) {
  shard_ = shard;
  has_misfit_ = has_failed_ = false;
  // VeloC's own files have no place for notes.
  Trials& trials = session_.trials();
  trials.is_about(shard.series, shard.write) ? trials.begin() : trials.drop();
}

void RestartOutcome::note_misfit() {
  has_misfit_ = true;
  // At once, since the application may well abort.
  session_.trials().withdraw();
}

void RestartOutcome::note_exit() {
  has_failed_ = true;
  end_as_agreed();
}

void RestartOutcome::end_as_agreed() {
  if (!std::exchange(shard_, std::nullopt) || has_misfit_) return;
  has_failed_ ? session_.trials().fail() : session_.trials().succeed();
}

void RestartOutcome::end(bool success) {
  // The application has the last word, and may have coped with a failure.
  has_failed_ = false;
  if (shard_) end_together(/*rejects=*/!success);
}

void RestartOutcome::leave() {
  if (shard_) end_together(/*rejects=*/false);
}

void RestartOutcome::end_together(bool rejects) {
  const ShardId shard = *std::exchange(shard_, std::nullopt);
  Group& group = session_.group();
  const Endings mine{!has_misfit_, !has_failed_, rejects ? group.rank() : group.size()};
  const std::optional<Endings> all = least_of_all(group, session_.store().clock(), mine);
  const auto [fits, is_sound, rejecter] = all.value_or(mine);

  Trials& trials = session_.trials();
  // A search for another rank's data may have come in between.
  if (!trials.is_about(shard.series, shard.write)) return;
  if (fits != 0 && rejecter < group.size()) {
    // A rank that rejects may abort the job as soon as it returns, so it can't leave this to
    // others.
    const Status recorded = trials.reject(
        fmt::format("rank {} ended its restart without success", rejecter), /*alone=*/rejects);
    if (!recorded.ok() && rejecter == group.rank()) warn(recorded.error().message);
  } else if (fits == 0 || !all) {
    trials.withdraw();
  } else {
    is_sound != 0 ? trials.succeed() : trials.fail();
  }
}

}  // namespace perdure::drop_in
