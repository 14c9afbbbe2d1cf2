#include "veloc/open_checkpoint.hpp"

#include <sstream>
#include <tuple>

namespace perdure::drop_in {
namespace {

Result<RegionData> serialize(int id, const Serializer& serializer) {
  std::ostringstream stream;
  const Status written = without_exceptions([&]() -> Status {
    if (!serializer) return Error{ErrorKind::invalid_argument, "it has no serializer"};
    serializer(stream);
    if (stream.fail()) return Error{ErrorKind::io, "its serializer left the stream failed"};
    return {};
  });
  if (!written.ok()) return written.error().within(fmt::format("cannot serialize region {}", id));

  const auto bytes = std::make_shared<const std::string>(std::move(stream).str());
  RegionInfo info{
      .name = region_name(id), .kind = RegionKind::serialized, .shape = {bytes->size()}};
  return RegionData{std::make_shared<RegionInfo>(std::move(info)), bytes_of(*bytes).data(), bytes};
}

Result<std::vector<RegionData>> gather(const RegionSet& set, const Selection& selection) {
  PERDURE_TRY(selection.check());
  std::vector<RegionData> regions;
  regions.reserve(set.regions().size());
  for (const auto& [id, region] : set.regions()) {
    if (!selection.has(id)) continue;
    if (region.info) {
      regions.push_back({region.info, region.memory});
    } else {
      PERDURE_ASSIGN(regions.emplace_back(), serialize(id, region.serializer));
    }
  }
  if (regions.empty()) {
    return make_error(
        ErrorKind::invalid_argument, "there is nothing to save: {}",
        set.regions().empty() ? "no region is protected" : "no protected region is selected");
  }
  return regions;
}

}  // namespace

template <class Step>
auto OpenCheckpoint::attempt(Step&& step) -> decltype(step()) {
  auto result = without_exceptions(std::forward<Step>(step));
  if (!result.ok()) has_failed_ = true;
  return result;
}

Status OpenCheckpoint::add(const RegionSet& set, const Selection& selection) {
  return attempt([&]() -> Status {
    PERDURE_ASSIGN(const std::vector<RegionData> regions, gather(set, selection));
    return session_.add(regions);
  });
}

Result<std::string> OpenCheckpoint::route(const std::string& original) {
  return attempt([&]() -> Result<std::string> {
    PERDURE_ASSIGN(std::string resolved, resolve_original(original));
    if (const RoutedFile* known = find_routed(files_, resolved)) return known->path();
    PERDURE_ASSIGN(auto file, RoutedFile::make(session_, std::move(resolved)));
    return files_.emplace_back(std::move(file))->path();
  });
}

Result<Taken> OpenCheckpoint::commit(Originals& originals) {
  const Status whole = attempt([&]() -> Status {
    if (has_failed_) return Error{ErrorKind::invalid_argument, "an earlier step of it failed"};
    return store_files(session_, files_);
  });
  if (whole.ok()) return session_.commit(originals.when_decided(std::move(files_)));
  std::ignore = session_.abort();
  return whole.error().within(fmt::format("version {} of {} was not saved", version_, name_));
}

}  // namespace perdure::drop_in
