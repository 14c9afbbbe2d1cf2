#include "storage/store/pack_writer.hpp"

#include "storage/format/pack.hpp"

namespace perdure {
namespace {

/// Small chunks are gathered into runs of this size, which can be written without a copy.
constexpr std::size_t run_size = mib;

}  // namespace

Result<PackWriter> PackWriter::begin(Tier& tier, const std::string& key,
                                     std::uint64_t expected_size, bool synced) {
  PERDURE_ASSIGN(
      auto object,
      tier.begin_put(key, {.expected_size = pack_header_size + expected_size, .synced = synced}));
  PackWriter writer(std::move(object));
  PERDURE_TRY(writer.add(pack_header(), /*stable=*/false));
  return writer;
}

Result<std::uint64_t> PackWriter::add(ByteView chunk, bool stable) {
  if (!stable || run_.data() + run_.size() != chunk.data()) PERDURE_TRY(write_run());
  if (!stable) {
    PERDURE_TRY(object_->append(chunk));
  } else {
    run_ = {run_.empty() ? chunk.data() : run_.data(), run_.size() + chunk.size()};
    if (run_.size() >= run_size) PERDURE_TRY(write_run());
  }
  return std::exchange(size_, size_ + chunk.size());
}

Status PackWriter::finish(std::span<const Manifest> manifests, const ChunkList& loose) {
  PERDURE_TRY(add(pack_tail(manifests, loose), /*stable=*/false));
  return object_->commit();
}

Status PackWriter::write_run() {
  return run_.empty() ? Status{} : object_->append_stable(std::exchange(run_, {}));
}

}  // namespace perdure
