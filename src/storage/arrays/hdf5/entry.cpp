// All that the plug-in exports. storage/arrays/hdf5_plugin.hpp has the contract.

#include "storage/arrays/hdf5/lay_out.hpp"
#include "storage/arrays/hdf5/walk.hpp"
#include "storage/arrays/hdf5_plugin.hpp"

namespace perdure::arrays::hdf5 {
namespace {

constexpr Hdf5Plugin entries{
    [](const std::shared_ptr<ByteSource>& source, const ReadMeter& meter) {
      return without_exceptions([&] { return walk_file(source, meter); });
    },
    [](const std::string& path, std::span<const OutputArray> arrays) {
      return without_exceptions([&] { return lay_out_file(path, arrays); });
    }};

}  // namespace
}  // namespace perdure::arrays::hdf5

extern "C" {

[[gnu::visibility("default")]] const char* perdure_hdf5_release() noexcept {
  return perdure::arrays::hdf5_plugin_release;
}

[[gnu::visibility("default")]] extern const perdure::arrays::Hdf5Plugin perdure_hdf5_entries =
    perdure::arrays::hdf5::entries;
}
