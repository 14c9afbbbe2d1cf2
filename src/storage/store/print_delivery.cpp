#include "storage/store/print_delivery.hpp"

namespace perdure {
namespace {

Status check_all_prints(const Store& store, const Series& series, const PrintedWrite& printed) {
  for (const PrintedWrite::File& file : printed.files) {
    PERDURE_TRY(check_prints(store, series, printed.write, file));
  }
  return {};
}

}  // namespace

Result<Arrival> deliver_prints(const Store& source, const Series& series,
                               const PrintedWrite& printed, const Store* destination,
                               std::uint64_t generation, const IntakeOptions& options) {
  Arrival arrival{series, printed.write};
  arrival.write.attempt.generation = generation;
  const WriteId& write = arrival.write;
  if (destination == nullptr) return arrival;

  PERDURE_ASSIGN(const PrintedWrite there, find_prints(*destination, series, write));
  if (there.is_whole()) {
    const Status sound =
        options.quick || options.dry_run ? Status{} : check_all_prints(*destination, series, there);
    if (!sound.is(ErrorKind::damaged)) PERDURE_TRY(sound);
    arrival.outcome = sound.ok() ? Arrival::Outcome::present : Arrival::Outcome::repaired;
    if (sound.ok()) return arrival;
  }
  if (options.dry_run) return arrival;
  if (const Status sound = check_all_prints(source, series, printed); !sound.ok()) {
    arrival.fail(sound.error());
    if (sound.is(ErrorKind::not_found)) arrival.outcome = Arrival::Outcome::skipped;
    return arrival;
  }

  PERDURE_ASSIGN(const Role role, intake_role(*destination));
  Tier& tier = destination->tier(role);
  std::vector<ShardFileName> copied;
  for (const PrintedWrite::File& file : printed.files) {
    const PrintedWrite::File copy{role, prints_key(series, write, file.ranks), file.ranks};
    PERDURE_ASSIGN(const auto from, source.tier(file.role).open(file.key));
    PERDURE_ASSIGN(const auto to, tier.begin_put(copy.key, {.expected_size = from->size()}));
    PERDURE_TRY(copy_prints(*from, source.tier(file.role).locate(file.key), generation, *to));
    if (const Status sound = check_prints(*destination, series, write, copy); !sound.ok()) {
      return sound.error().within("what was written doesn't read back");
    }
    arrival.bytes_written += from->size();
    copied.push_back(file.ranks);
  }
  PERDURE_TRY(remove_prints(tier, series, write, copied));
  return arrival;
}

}  // namespace perdure
