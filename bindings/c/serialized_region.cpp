#include "c/layout.hpp"
#include "c/protected_region.hpp"

struct perdure_sink {
  perdure::Bytes bytes;
  bool incomplete = false;
};

namespace perdure {
namespace {

SharedInfo with_size(RegionInfo serialized, std::uint64_t size) {
  serialized.shape = {size};
  return std::make_shared<const RegionInfo>(std::move(serialized));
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
      info_ = with_size(*info_, sink->bytes.size());
    }
    return RegionData{info_, sink->bytes.data(), sink};
  }

  Result<Wish> wish() override { return Wish{info_, /*resizable=*/true}; }

  Result<std::byte*> buffer_for(const RegionInfo& granted) override {
    incoming_size_ = granted.size_bytes();
    incoming_ = std::make_unique_for_overwrite<std::byte[]>(incoming_size_);
    return incoming_.get();
  }

  Status deserialize() override {
    const perdure_status status =
        serializer_->load(serializer_->context, incoming_.get(), incoming_size_);
    if (status != PERDURE_OK) return callback_failure(status, "load", info_->name);
    info_ = with_size(*info_, incoming_size_);
    return {};
  }

  void end_restore() override { incoming_.reset(); }

 private:
  std::shared_ptr<const RegionInfo> info_;
  Owned<perdure_serializer> serializer_;
  std::unique_ptr<std::byte[]> incoming_;
  std::size_t incoming_size_ = 0;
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
  PERDURE_ASSIGN(const Distribution distribution, distribution_of(name, serializer->distribution));
  auto info =
      with_size({.name = name, .kind = RegionKind::serialized, .distribution = distribution}, 0);
  PERDURE_TRY(check_region(*info));
  return std::make_unique<SerializedRegion>(std::move(info), std::move(serializer));
}

}  // namespace perdure

perdure_status perdure_write(perdure_sink* sink, const void* bytes, size_t size) {
  const perdure_status status = perdure::guard([&] { return perdure::append(sink, bytes, size); });
  if (status != PERDURE_OK && sink != nullptr) sink->incomplete = true;
  return status;
}
