#include "storage/store/parity_check.hpp"

#include "storage/format/envelope.hpp"
#include "storage/format/parity.hpp"
#include "storage/store/pack_reader.hpp"

namespace perdure {
namespace {

Status check_parity_file(Tier& tier, const ShardId& of, const ParityName& name,
                         std::uint64_t& bytes_read) {
  PERDURE_ASSIGN(const auto pack, PackReader::open(tier, parity_key(of.series, of.write, name)));
  PERDURE_ASSIGN(const PackIndex index, pack->read_index());
  if (index.manifests.size() != 1 || index.manifests[0].shard != of) {
    return damage(pack->path(), "it is parity of another version than its name says");
  }
  Bytes stored;
  for (const Chunk& chunk : index.manifests[0].chunks) {
    if (chunk.is_zero()) continue;
    stored.resize(chunk.stored_size);
    PERDURE_ASSIGN(const bool sound, pack->read(chunk, stored));
    bytes_read += stored.size();
    if (!sound) return damage(pack->path(), "a chunk of parity fails its checksum");
  }
  return {};
}

}  // namespace

Result<ParityVerdict> verify_parity(const Store& store, const Series& series,
                                    const WriteId& write) {
  ParityVerdict verdict;
  for (const Role role : store.roles()) {
    Tier& tier = store.tier(role);
    PERDURE_ASSIGN(const auto entries, tier.list(write_folder(series, write)));
    for (const TierEntry& entry : entries) {
      const std::optional<ParityName> name = parse_parity_file(entry.name);
      if (!name) continue;
      const Status checked = check_parity_file(tier, {series, write}, *name, verdict.bytes_read);
      if (checked.is(ErrorKind::not_found)) continue;  // It goes as soon as it is needless.
      ++verdict.files;
      if (checked.ok()) continue;
      verdict.findings.push_back({.fault = fault_of(checked.error()),
                                  .role = role,
                                  .write = write,
                                  .rank = name->holder,
                                  .path = tier.locate(parity_key(series, write, *name)),
                                  .message = checked.error().message});
    }
  }
  return verdict;
}

}  // namespace perdure
