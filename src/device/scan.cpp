#include "device/scan.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <string_view>

#include "base/log.hpp"
#include "base/plugin.hpp"

namespace perdure::device {
namespace {

constexpr std::string_view cuda_plugin = "perdure/libperdure-cuda.so";

/// Without asking the loader to search for it, which would go to the file system at each call.
bool has_loaded_cuda() {
  static std::atomic<unsigned long long> loads_without_it = 0;
  struct Look {
    unsigned long long loads = 0;
    bool found = false;
  } look;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* context) -> int {
        Look& so_far = *static_cast<Look*>(context);
        so_far.loads = library->dlpi_adds;
        const std::string_view path = library->dlpi_name;
        so_far.found = path.substr(path.rfind('/') + 1).starts_with("libcuda.so");
        return so_far.found || so_far.loads == loads_without_it ? 1 : 0;
      },
      &look);
  if (!look.found) loads_without_it = look.loads;
  return look.found;
}

Driver* load_driver() {
  const std::optional<std::string> path = find_plugin(cuda_plugin);
  void* const plugin = path ? ::dlopen(path->c_str(), RTLD_NOW | RTLD_LOCAL) : nullptr;
  void* const symbol = plugin != nullptr ? ::dlsym(plugin, find_driver_symbol) : nullptr;
  Driver* const driver =
      symbol != nullptr ? reinterpret_cast<FindDriver>(symbol)(PERDURE_VERSION_TEXT) : nullptr;
  if (driver == nullptr) {
    warn(
        fmt::format("this process uses CUDA, but {} is missing or doesn't suit its driver, so no "
                    "buffer may be on a GPU; install all of Perdure {}",
                    path.value_or(std::string(cuda_plugin)), PERDURE_VERSION_TEXT));
  }
  return driver;
}

Driver* find_driver() {
  static std::atomic<bool> uses_cuda = false;
  if (!uses_cuda && !has_loaded_cuda()) return nullptr;
  uses_cuda = true;
  static Driver* const driver = load_driver();
  return driver;
}

}  // namespace

Scan::Scan() : driver_(find_driver()) {}

bool Scan::may_be_on_device(ByteView buffer) const {
  return has_driver() && !buffer.empty() && driver_->context_of(buffer.data()).value_or(1) != 0;
}

Result<std::shared_ptr<Queue>> Scan::queue_for(ByteView buffer, Stream after) {
  if (!has_driver() || buffer.empty()) return nullptr;
  PERDURE_ASSIGN(const Context context, driver_->context_of(buffer.data()));
  if (context == 0) return nullptr;
  std::shared_ptr<Queue>& queue = queues_[{context, after}];
  if (!queue) {
    PERDURE_ASSIGN(queue, driver_->open_queue(context, after));
  }
  return queue;
}

Status write(std::byte* buffer, ByteView bytes) {
  PERDURE_ASSIGN(const auto queue, Scan().queue_for({buffer, bytes.size()}));
  if (queue) return queue->upload(buffer, bytes);
  std::ranges::copy(bytes, buffer);
  return {};
}

Result<HostImage> HostImage::of(Scan& scan, MutableBytes buffer, Stream after) {
  HostImage image;
  image.buffer_ = buffer;
  PERDURE_ASSIGN(image.queue_, scan.queue_for(buffer, after));
  if (image.queue_) {
    image.copy_ = std::make_unique_for_overwrite<std::byte[]>(buffer.size());
    PERDURE_TRY(image.queue_->download(image.copy_.get(), buffer));
  }
  return image;
}

Result<HostImage> HostImage::of(Scan& scan, ByteView buffer, Stream after) {
  return of(scan, MutableBytes(const_cast<std::byte*>(buffer.data()), buffer.size()), after);
}

}  // namespace perdure::device
