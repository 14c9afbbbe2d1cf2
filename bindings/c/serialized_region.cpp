#include "c/protected_region.hpp"

struct perdure_sink {
  perdure::Bytes bytes;
  bool incomplete = false;
};

namespace perdure {
namespace {

std::shared_ptr<const RegionInfo> describe_serialized(std::string name, std::uint64_t size) {
  return std::make_shared<RegionInfo>(
      RegionInfo{.name = std::move(name), .kind = RegionKind::serialized, .shape = {size}});
}

class SerializedRegion final : public ProtectedRegion {
 public:
  SerializedRegion(std::shared_ptr<const RegionInfo> info, Owned<perdure_serializer> serializer)
      : info_(std::move(info)), serializer_(std::move(serializer)) {}

  const RegionInfo& info() const override { return *info_; }

  Result<RegionData> capture() override {
    const auto sink = std::make_shared<perdure_sink>();
    sink->bytes.reserve(info_->size_bytes());
    const perdure_status status = serializer_->save(serializer_->context, sink.get());
    if (sink->incomplete) {
      return make_error(ErrorKind::io, "cannot save region \"{}\": {}", info_->name,
                        perdure_last_error());
    }
    if (status != PERDURE_OK) return callback_failure(status, "save", info_->name);
    if (sink->bytes.size() != info_->size_bytes()) {
      info_ = describe_serialized(info_->name, sink->bytes.size());
    }
    return RegionData{info_, sink->bytes.data(), sink};
  }

  Status check_fits(const RegionInfo& stored) override {
    if (stored.kind == RegionKind::serialized) return {};
    return make_error(ErrorKind::mismatch,
                      "region \"{}\" is stored as {}, but protected with a serializer", info_->name,
                      describe_shape(stored));
  }

  Status deserialize(ShardReader& reader, const StoredRegion& stored) override {
    const std::size_t size = stored.info->size_bytes();
    const auto bytes = std::make_unique_for_overwrite<std::byte[]>(size);
    const ShardReader::Target target{&stored, bytes.get()};
    PERDURE_TRY(reader.read({&target, 1}));
    const perdure_status status = serializer_->load(serializer_->context, bytes.get(), size);
    if (status != PERDURE_OK) return callback_failure(status, "load", info_->name);
    info_ = describe_serialized(info_->name, size);
    return {};
  }

 private:
  std::shared_ptr<const RegionInfo> info_;
  Owned<perdure_serializer> serializer_;
};

Status append(perdure_sink* sink, const void* bytes, std::size_t size) {
  PERDURE_TRY(require(sink, "the sink"));
  if (size == 0) return {};
  PERDURE_TRY(require(bytes, "the address passed to perdure_write"));
  const auto* const first = static_cast<const std::byte*>(bytes);
  sink->bytes.insert(sink->bytes.end(), first, first + size);
  return {};
}

}  // namespace

NewRegion make_serialized(const char* name, Owned<perdure_serializer> serializer) {
  PERDURE_TRY(require(name, "the region's name"));
  if (serializer->save == nullptr || serializer->load == nullptr) {
    return make_error(ErrorKind::invalid_argument,
                      "region \"{}\" needs both a save and a load callback", name);
  }
  auto info = describe_serialized(name, 0);
  PERDURE_TRY(check_region(*info));
  return std::make_unique<SerializedRegion>(std::move(info), std::move(serializer));
}

}  // namespace perdure

perdure_status perdure_write(perdure_sink* sink, const void* bytes, size_t size) {
  const perdure_status status = perdure::guard([&] { return perdure::append(sink, bytes, size); });
  if (status != PERDURE_OK && sink != nullptr) sink->incomplete = true;
  return status;
}
