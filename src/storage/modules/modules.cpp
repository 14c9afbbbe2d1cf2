#include "storage/modules/modules.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "storage/modules/loaded_module.hpp"

namespace perdure {
namespace {

std::string_view name_in(std::string_view identity) {
  return identity.substr(0, identity.find(':'));
}

}  // namespace

Result<std::shared_ptr<const Modules>> Modules::load(std::span<const ModuleSettings> settings) {
  const auto modules = std::make_shared<Modules>();
  for (const ModuleSettings& one : settings) {
    PERDURE_ASSIGN(std::unique_ptr<LoadedModule> module, LoadedModule::load(one));
    const LoadedModule* twin = modules->find_decoder(module->identity());
    if (twin != nullptr && module->decodes()) {
      return make_error(ErrorKind::invalid_argument,
                        "the modules {} and {} are both the transform {}, so a restore could not "
                        "tell them apart; remove one",
                        twin->settings().name, one.name, twin->identity());
    }
    if (module->encodes()) modules->transforms_.push_back(module->identity());
    modules->loaded_.push_back(std::move(module));
  }
  return modules;
}

bool Modules::has_observers() const {
  return std::ranges::any_of(loaded_, &LoadedModule::observes);
}

Status Modules::observe(const ChunkPlace& place, ByteView raw) const {
  for (const auto& module : loaded_) {
    if (module->observes()) PERDURE_TRY(module->observe(place, raw));
  }
  return {};
}

// In both directions the steps alternate between two buffers, so that the last ends in the
// caller's.
Result<ByteView> Modules::transform(ByteView bytes, Bytes& buffer) const {
  Bytes other;
  std::size_t steps_left = transforms_.size();
  for (const auto& module : loaded_) {
    if (!module->encodes()) continue;
    PERDURE_ASSIGN(bytes, module->encode(bytes, --steps_left % 2 == 0 ? buffer : other));
  }
  return bytes;
}

Result<ByteView> Modules::invert(std::span<const std::string> recorded, ByteView bytes,
                                 Bytes& buffer, std::string_view path) const {
  for (const std::string& identity : recorded) {
    if (find_decoder(identity) == nullptr) return missing(identity, path);
  }
  Bytes other;
  for (std::size_t step = recorded.size(); step-- > 0;) {
    const Result<ByteView> decoded =
        find_decoder(recorded[step])->decode(bytes, step % 2 == 0 ? buffer : other);
    if (!decoded.ok()) {
      return Error{decoded.error().kind,
                   fmt::format("cannot read {}: {}", path, decoded.error().message),
                   std::string(path)};
    }
    bytes = *decoded;
  }
  return bytes;
}

const LoadedModule* Modules::find_decoder(std::string_view identity) const {
  const auto found = std::ranges::find_if(loaded_, [&](const auto& module) {
    return module->decodes() && module->identity() == identity;
  });
  return found == loaded_.end() ? nullptr : found->get();
}

Error Modules::missing(std::string_view identity, std::string_view path) const {
  const auto sibling = std::ranges::find_if(loaded_, [&](const auto& module) {
    return module->decodes() && name_in(module->identity()) == name_in(identity);
  });
  const std::string advice =
      sibling == loaded_.end()
          ? "which is not loaded; add a [module.NAME] section with its path and options to the "
            "settings"
          : fmt::format(
                "but [module.{}] is {}; give it the options, such as the key, that the "
                "checkpoint was written with",
                (*sibling)->settings().name, in_quotes((*sibling)->identity()));
  return {ErrorKind::unsupported,
          fmt::format("{} needs the module {}, {}", path, in_quotes(identity), advice),
          std::string(path)};
}

}  // namespace perdure
