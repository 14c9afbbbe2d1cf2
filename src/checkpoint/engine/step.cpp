#include "checkpoint/engine/step.hpp"

#include <map>

#include "checkpoint/engine/recorded_span.hpp"
#include "storage/store/event_log.hpp"
#include "storage/store/print_taking.hpp"

namespace perdure {
namespace {

Error explain(const Store& store, const FlushTask& task, const Error& cause) {
  if (task.takes_prints) return explain_prints_failure(store, task.shard, cause);
  const std::string what = describe(task.shard.series, task.shard.write);
  if (task.targets.empty()) return cause.within("cannot hash " + what);
  Error error = store.on_tier(task.targets.front(), cause).within("cannot flush " + what);
  if (cause.kind != ErrorKind::damaged) {
    error.message +=
        fmt::format("; version {} is still in {}", task.shard.write.version,
                    store.address().staging_is_kept ? "scratch" : store.name_of(task.source));
  }
  return error;
}

void log_step(const Store& store, const FlushTask& task, const Status& outcome, Duration took) {
  if (outcome.ok() && (task.targets.empty() || task.takes_prints)) return;
  Event event = event_about(outcome.ok() ? "flush" : "error", task.shard.series, task.shard.write);
  const Role target = task.target();
  event.tier = store.name_of(target);
  event.seconds = to_seconds(took);
  if (outcome.ok()) {
    event.level = name_of(store.level(target));
  } else {
    event.message = outcome.error().message;
  }
  EventLog(store, task.shard.write.attempt, task.shard.rank).add(std::move(event));
}

Result<std::unique_ptr<ShardCopy>> open_source(const Store& store, const StepInput& input) {
  const FlushTask& task = *input.task;
  return task.source == Role::staging ? ShardCopy::from_slot(store, task.shard, input.slot)
                                      : ShardCopy::open(store, task.source, task.shard);
}

/// Returns each shard's outcome.
std::vector<Status> write_together(const Store& store, std::span<const ShardToFlush> shards,
                                   const FlushTask& task, const BetweenChunks& between) {
  const Role target = task.target();
  const Status together = without_exceptions([&] {
    if (task.takes_prints) return take_prints(store, shards, between);
    return target == Role::staging ? observe_shard(store, *shards.front().source, between)
                                   : flush_shards(store, shards, target, between);
  });
  std::vector<Status> outcomes(shards.size(), together);
  // One rank's damaged slot mustn't keep the others' shards from the tier, nor be blamed on them.
  for (std::size_t index = 0;
       together.is(ErrorKind::damaged) && shards.size() > 1 && index < shards.size(); ++index) {
    outcomes[index] = write_together(store, shards.subspan(index, 1), task, between).front();
  }
  return outcomes;
}

void copy(const Store& store, std::span<const StepInput> inputs, const BetweenChunks& between,
          std::vector<Status>& outcomes) {
  std::vector<std::unique_ptr<ShardCopy>> sources(inputs.size());
  std::vector<std::uint32_t> ranks;
  std::map<std::uint32_t, std::size_t> index_of;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    between();
    auto source = open_source(store, inputs[index]);
    outcomes[index] = status_of(source);
    if (!source.ok()) continue;
    sources[index] = *std::move(source);
    index_of[ranks.emplace_back(inputs[index].task->shard.rank)] = index;
  }
  for (const ShardFileName& file : aggregate(ranks)) {
    std::vector<ShardToFlush> shards;
    for (const std::uint32_t rank : file.ranks()) {
      shards.push_back({sources[index_of[rank]].get(), inputs[index_of[rank]].task->bases});
    }
    const std::vector<Status> written =
        write_together(store, shards, *inputs.front().task, between);
    for (std::size_t index = 0; index < shards.size(); ++index) {
      ShardCopy& source = *shards[index].source;
      source.finish_hashing();  // A slot that couldn't be flushed needs its hashes all the more.
      outcomes[index_of[source.manifest().shard.rank]] = written[index];
    }
  }
}

}  // namespace

std::vector<Status> do_step(const Store& store, std::span<const StepInput> inputs,
                            const BetweenChunks& between) {
  const RecordedSpan span("flush");
  const Instant start = store.clock().now();
  std::vector<Status> outcomes(inputs.size());
  const Status ran = without_exceptions([&]() -> Status {
    copy(store, inputs, between, outcomes);
    return {};
  });
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    Status& outcome = outcomes[index];
    outcome.also(ran);
    (void)without_exceptions([&]() -> Status {
      if (!outcome.ok()) outcome = explain(store, *inputs[index].task, outcome.error());
      log_step(store, *inputs[index].task, outcome, store.clock().now() - start);
      return {};
    });
  }
  return outcomes;
}

}  // namespace perdure
