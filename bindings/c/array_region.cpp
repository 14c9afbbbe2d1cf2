#include "c/layout.hpp"
#include "c/protected_region.hpp"
#include "checkpoint/elastic/fit.hpp"

namespace perdure {
namespace {

bool has_granted_shape(const RegionInfo& array, const RegionInfo& granted) {
  return array.has_same_elements(granted) && array.shape == granted.shape &&
         array.ghosts_before == granted.ghosts_before &&
         array.ghosts_after == granted.ghosts_after &&
         (!array.is_box() || array.offset == granted.offset);
}

class FixedArray final : public ProtectedRegion {
 public:
  FixedArray(std::shared_ptr<const RegionInfo> info, void* data)
      : info_(std::move(info)), data_(static_cast<std::byte*>(data)) {}

  const RegionInfo& info() const override { return *info_; }
  ByteView memory() const override { return {data_, info_->size_bytes()}; }
  bool has_fixed_size() const override { return true; }
  Result<RegionData> capture() override { return RegionData{info_, data_}; }

  Result<Wish> wish() override { return Wish{info_}; }
  Result<std::byte*> buffer_for(const RegionInfo& /*granted*/) override { return data_; }

 private:
  std::shared_ptr<const RegionInfo> info_;
  std::byte* data_;
};

class LocatedArray final : public ProtectedRegion {
 public:
  explicit LocatedArray(Owned<perdure_locator> locator) : locator_(std::move(locator)) {}

  /// Brings info() up to date, and returns the address.
  Result<std::byte*> locate(std::string_view name) {
    void* data = nullptr;
    std::size_t size = 0;
    perdure_layout layout = PERDURE_LAYOUT_INIT;
    const perdure_status status = locator_->locate(locator_->context, &data, &size, &layout);
    if (status != PERDURE_OK) return callback_failure(status, "locate", name);
    if (info_ == nullptr || !still_describes(layout, *info_)) {
      PERDURE_ASSIGN(info_, describe_array(name, layout));
    }
    PERDURE_TRY(check_buffer(*info_, data, size));
    memory_ = {static_cast<std::byte*>(data), size};
    return static_cast<std::byte*>(data);
  }

  const RegionInfo& info() const override { return *info_; }
  ByteView memory() const override { return memory_; }

  Result<RegionData> capture() override {
    PERDURE_ASSIGN(const std::byte* data, locate(info_->name));
    return RegionData{info_, data};
  }

  Result<Wish> wish() override {
    PERDURE_TRY(locate(info_->name));
    return Wish{.info = info_,
                .resizable = locator_->resize != nullptr,
                .fixed_dimensions = locator_->fixed_dimensions};
  }

  Status resize(const RegionInfo& granted) override {
    if (granted.shape == info_->shape) return {};
    const perdure_stored wanted = to_stored(granted);
    const perdure_status status = locator_->resize(locator_->context, &wanted);
    if (status != PERDURE_OK) return callback_failure(status, "resize", info_->name);
    return {};
  }

  Result<std::byte*> buffer_for(const RegionInfo& granted) override {
    // Any region's resize may have moved this one, and its own may not have done what was asked.
    PERDURE_ASSIGN(std::byte* const data, locate(info_->name));
    if (!has_granted_shape(*info_, granted)) return misfit(granted, *info_);
    return data;
  }

 private:
  Owned<perdure_locator> locator_;
  std::shared_ptr<const RegionInfo> info_;
  ByteView memory_;
};

}  // namespace

NewRegion make_fixed_array(const char* name, void* data, std::size_t size,
                           const perdure_layout* layout) {
  PERDURE_ASSIGN(auto info, describe_buffer(name, data, size, layout));
  return std::make_unique<FixedArray>(std::move(info), data);
}

NewRegion make_located_array(const char* name, Owned<perdure_locator> locator) {
  PERDURE_TRY(require(name, "the region's name"));
  if (locator->locate == nullptr) {
    return make_error(ErrorKind::invalid_argument, "region \"{}\" has no locate callback", name);
  }
  auto array = std::make_unique<LocatedArray>(std::move(locator));
  PERDURE_TRY(array->locate(name));
  return array;
}

}  // namespace perdure
