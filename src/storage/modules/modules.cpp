#include "storage/modules/modules.hpp"

namespace perdure {

Result<std::shared_ptr<const Modules>> Modules::load(std::span<const ModuleSettings> settings) {
  if (!settings.empty()) return Error{ErrorKind::unsupported, "modules can't be loaded"};
  return std::make_shared<const Modules>();
}

bool Modules::has_observers() const { return false; }

Status Modules::observe(const ChunkPlace& /*place*/, ByteView /*raw*/) const { return {}; }

Result<ByteView> Modules::transform(ByteView bytes, Bytes& /*buffer*/) const { return bytes; }

Result<ByteView> Modules::invert(std::span<const std::string> recorded, ByteView bytes,
                                 Bytes& /*buffer*/, std::string_view path) const {
  if (recorded.empty()) return bytes;
  return make_error(ErrorKind::unsupported, "{} needs the module {}", path, recorded.back());
}

}  // namespace perdure
