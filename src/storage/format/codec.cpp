#include "storage/format/codec.hpp"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <memory>

#include "kernels/shuffle.hpp"
#include "storage/format/envelope.hpp"

namespace perdure {
namespace {

constexpr int zstd_level = 1;
/// Below this, a frame's header and tables cost more than tables of its own gain.
constexpr std::size_t least_frame_bytes = 2 * kib;
constexpr std::size_t most_kept_bytes = 4 * mib;

/// What one call needs.
struct Workspace {
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> compressor{nullptr, ZSTD_freeCCtx};
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> decompressor{nullptr, ZSTD_freeDCtx};
  Bytes shuffled;

  MutableBytes room_for(std::size_t size) {
    if (shuffled.size() < size) shuffled.resize(size);
    return MutableBytes(shuffled).first(size);
  }
};

/// Not thread-local, since our threads are short-lived and the application's may outlive this
/// library. It has no lock for a fork to inherit, and no destructor, so a flush can run during
/// exit.
constinit std::array<std::atomic<Workspace*>, 16> idle_workspaces{};
constinit std::atomic<std::size_t> leases = 0;

struct GiveBack {
  void operator()(Workspace* workspace) const {
    if (workspace->shuffled.size() > most_kept_bytes) workspace->shuffled = Bytes();
    for (auto& place : idle_workspaces) {
      Workspace* vacant = nullptr;
      if (place.compare_exchange_strong(vacant, workspace)) return;
    }
    delete workspace;
  }
};

/// A lease must outlive the result.
std::unique_ptr<Workspace, GiveBack> borrow_workspace() {
  Workspace* workspace = nullptr;
  for (auto& place : idle_workspaces) {
    if (workspace == nullptr && place.load() != nullptr) workspace = place.exchange(nullptr);
  }
  return {workspace != nullptr ? workspace : new Workspace, GiveBack()};
}

bool is_compressor(Compressor how) {
  return how.shuffle != 0 && (how.codec == Codec::lz4 || how.codec == Codec::zstd);
}

/// How many bytes of `to` it took, or 0 if they weren't enough.
std::size_t compress_with_lz4(ByteView from, MutableBytes to) {
  return static_cast<std::size_t>(
      LZ4_compress_default(text_of(from).data(), reinterpret_cast<char*>(to.data()),
                           static_cast<int>(from.size()), static_cast<int>(to.size())));
}

/// Likewise. Each plane is a frame, so that exponents don't share a code with noisy mantissas.
std::size_t compress_with_zstd(Workspace& workspace, ByteView from, std::size_t planes,
                               MutableBytes to) {
  if (!workspace.compressor) workspace.compressor.reset(ZSTD_createCCtx());
  if (!workspace.compressor) return 0;
  if (from.size() / planes < least_frame_bytes) planes = 1;
  const std::size_t plane_size = from.size() / planes;
  std::size_t used = 0;
  for (std::size_t plane = 0; plane < planes; ++plane) {
    const ByteView part =
        from.subspan(plane * plane_size, plane + 1 < planes ? plane_size : std::dynamic_extent);
    const std::size_t size =
        ZSTD_compressCCtx(workspace.compressor.get(), to.data() + used, to.size() - used,
                          part.data(), part.size(), zstd_level);
    if (ZSTD_isError(size) != 0) return 0;
    used += size;
  }
  return used;
}

Error undecodable(std::string_view path) { return damage(path, "a chunk can't be decompressed"); }

Status expand(Workspace& workspace, Codec codec, ByteView from, MutableBytes to,
              std::string_view path) {
  if (codec == Codec::lz4) {
    const int size =
        LZ4_decompress_safe(text_of(from).data(), reinterpret_cast<char*>(to.data()),
                            static_cast<int>(from.size()), static_cast<int>(to.size()));
    return std::cmp_equal(size, to.size()) ? Status{} : undecodable(path);
  }
  if (!workspace.decompressor) workspace.decompressor.reset(ZSTD_createDCtx());
  if (!workspace.decompressor) {
    return make_error(ErrorKind::no_space, "cannot decompress {}: out of memory", path);
  }
  const std::size_t size = ZSTD_decompressDCtx(workspace.decompressor.get(), to.data(), to.size(),
                                               from.data(), from.size());
  return size == to.size() ? Status{} : undecodable(path);
}

}  // namespace

CodecLease::CodecLease() { ++leases; }

CodecLease::~CodecLease() {
  if (--leases != 0) return;
  // If another lease has begun meanwhile, it merely has to make new ones.
  for (auto& place : idle_workspaces) {
    if (place.load() != nullptr) delete place.exchange(nullptr);
  }
}

std::size_t CodecLease::kept() {
  return static_cast<std::size_t>(std::ranges::count_if(
      idle_workspaces, [](const auto& place) { return place.load() != nullptr; }));
}

bool is_all_zero(ByteView bytes) {
  return bytes.empty() || (bytes[0] == std::byte{0} &&
                           std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

std::optional<ByteView> compress(Compressor how, ByteView raw, Bytes& buffer) {
  if (raw.size() < 2 || raw.size() > LZ4_MAX_INPUT_SIZE || !is_compressor(how)) return std::nullopt;
  const CodecLease lease;
  const auto workspace = borrow_workspace();
  if (how.shuffle > 1) {
    const MutableBytes shuffled = workspace->room_for(raw.size());
    shuffle_bytes(shuffled.data(), raw, how.shuffle);
    raw = shuffled;
  }
  if (buffer.size() < raw.size()) buffer.resize(raw.size());
  const MutableBytes room = MutableBytes(buffer).first(raw.size() - 1);
  const std::size_t size = how.codec == Codec::lz4
                               ? compress_with_lz4(raw, room)
                               : compress_with_zstd(*workspace, raw, how.shuffle, room);
  if (size == 0) return std::nullopt;
  return room.first(size);
}

Status decompress(Compressor how, ByteView stored, MutableBytes raw, std::string_view path) {
  if (how.codec == Codec::zero && stored.empty()) {
    std::fill(raw.begin(), raw.end(), std::byte{0});
    return {};
  }
  if (how.codec == Codec::raw && stored.size() == raw.size()) {
    std::copy(stored.begin(), stored.end(), raw.begin());
    return {};
  }
  if (!is_compressor(how) || stored.empty() || stored.size() >= raw.size() ||
      raw.size() > LZ4_MAX_INPUT_SIZE) {
    return undecodable(path);
  }
  const CodecLease lease;
  const auto workspace = borrow_workspace();
  if (how.shuffle == 1) return expand(*workspace, how.codec, stored, raw, path);
  const MutableBytes shuffled = workspace->room_for(raw.size());
  PERDURE_TRY(expand(*workspace, how.codec, stored, shuffled, path));
  unshuffle_bytes(raw.data(), shuffled, how.shuffle);
  return {};
}

}  // namespace perdure
