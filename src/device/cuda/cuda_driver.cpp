// The CUDA plug-in. It uses the driver that the application has loaded, and never initialises it.

#include <dlfcn.h>

#include <array>
#include <cstring>
#include <map>
#include <mutex>

#include "api.hpp"
#include "device/driver.hpp"

namespace perdure::device::cuda {
namespace {

Api api;

Status check(Code code, std::string_view action) {
  if (code == success) return {};
  const char* text = nullptr;
  api.cuGetErrorString(code, &text);
  return make_error(ErrorKind::io, "cannot {}: CUDA error {}, {}", action, code,
                    text != nullptr ? text : "which is unknown");
}

/// Leaves the thread's own context as it was.
template <class Body>
Status within(Handle context, const Body& body) {
  PERDURE_TRY(check(api.cuCtxPushCurrent_v2(context), "use the GPU"));
  Status outcome = body();
  api.cuCtxPopCurrent_v2(&context);
  return outcome;
}

/// Retained once and for good, so it outlives whatever is pinned through it.
Result<Handle> primary_context(int device) {
  static std::mutex mutex;
  static auto* const retained = new std::map<int, Handle>;
  const std::lock_guard lock(mutex);
  Handle& context = (*retained)[device];
  if (context == nullptr) {
    PERDURE_TRY(check(api.cuDevicePrimaryCtxRetain(&context, device), "use the GPU"));
  }
  return context;
}

Address address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

Handle handle_of(std::uintptr_t number) { return reinterpret_cast<Handle>(number); }

class CudaQueue final : public Queue {
 public:
  explicit CudaQueue(Handle context) : context_(context) {}
  ~CudaQueue() override {
    if (stream_ == nullptr) return;
    (void)finish();
    (void)within(context_, [&] { return check(api.cuStreamDestroy_v2(stream_), "end a stream"); });
  }
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;

  Status open(Stream after) {
    return within(context_, [&]() -> Status {
      // Any other kind would take turns with the application's default stream.
      PERDURE_TRY(check(api.cuStreamCreate(&stream_, non_blocking_stream), "make a stream"));
      return after ? follow(handle_of(*after)) : await_all();
    });
  }

  Status start_download(std::byte* host, ByteView device) override {
    return within(context_, [&] {
      return check(
          api.cuMemcpyDtoHAsync_v2(host, address_of(device.data()), device.size(), stream_),
          "copy from the GPU");
    });
  }

  Status start_upload(std::byte* device, ByteView host) override {
    return within(context_, [&] {
      return check(api.cuMemcpyHtoDAsync_v2(address_of(device), host.data(), host.size(), stream_),
                   "copy to the GPU");
    });
  }

  Status finish() override {
    return within(context_,
                  [&] { return check(api.cuStreamSynchronize(stream_), "end a copy on the GPU"); });
  }

  Result<std::shared_ptr<void>> pin(MutableBytes host) override {
    int device = 0;
    PERDURE_TRY(
        within(context_, [&] { return check(api.cuCtxGetDevice(&device), "use the GPU"); }));
    PERDURE_ASSIGN(Handle lasting, primary_context(device));
    PERDURE_TRY(within(lasting, [&] {
      return check(api.cuMemHostRegister_v2(host.data(), host.size(), portable_memory),
                   "pin memory");
    }));
    return std::shared_ptr<void>(host.data(), [lasting](void* start) {
      (void)within(lasting, [&] { return check(api.cuMemHostUnregister(start), "unpin memory"); });
    });
  }

 private:
  static Status await_all() { return check(api.cuCtxSynchronize(), "wait for the GPU"); }

  Status follow(Handle stream) {
    constexpr std::string_view action = "wait for the application's stream";
    Handle its_context = nullptr;
    PERDURE_TRY(check(api.cuStreamGetCtx(stream, &its_context), action));
    // Another device's stream says nothing about the work on this one.
    if (its_context != context_) {
      PERDURE_TRY(check(api.cuStreamSynchronize(stream), action));
      return await_all();
    }
    Handle event = nullptr;
    PERDURE_TRY(check(api.cuEventCreate(&event, event_without_timing), action));
    Code code = api.cuEventRecord(event, stream);
    if (code == success) code = api.cuStreamWaitEvent(stream_, event, 0);
    api.cuEventDestroy_v2(event);
    return check(code, action);
  }

  Handle context_;
  Handle stream_ = nullptr;
};

class CudaDriver final : public Driver {
 public:
  Result<Context> context_of(const void* address) override {
    Handle context = nullptr;
    unsigned type = 0;
    unsigned is_managed = 0;
    int ordinal = 0;
    std::array wanted{context_attribute, memory_type_attribute, is_managed_attribute,
                      ordinal_attribute};
    std::array<void*, wanted.size()> answers{&context, &type, &is_managed, &ordinal};
    const Code code = api.cuPointerGetAttributes(wanted.size(), wanted.data(), answers.data(),
                                                 address_of(address));
    // Many programs load the driver, as MPI and PyTorch do, and never come to use it.
    if (code == not_initialized || code == deinitialized || code == stub_library ||
        code == no_device) {
      return Context{0};
    }
    PERDURE_TRY(check(code, "tell whether a buffer is on the GPU"));
    if (type != device_memory && is_managed == 0) return Context{0};
    // Memory from a pool, or mapped by hand, belongs to a device and to no context.
    if (context == nullptr) {
      int device = 0;
      PERDURE_TRY(check(api.cuDeviceGet(&device, ordinal), "use the GPU"));
      PERDURE_ASSIGN(context, primary_context(device));
    }
    return reinterpret_cast<Context>(context);
  }

  Result<std::shared_ptr<Queue>> open_queue(Context context, Stream after) override {
    const auto queue = std::make_shared<CudaQueue>(handle_of(context));
    PERDURE_TRY(queue->open(after));
    return queue;
  }
};

bool load_api() {
  void* const library = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return false;
#define PERDURE_LOAD(name, ...)                                             \
  api.name = reinterpret_cast<decltype(api.name)>(::dlsym(library, #name)); \
  if (api.name == nullptr) return false;
  PERDURE_CUDA_FUNCTIONS(PERDURE_LOAD)
#undef PERDURE_LOAD
  return true;
}

}  // namespace
}  // namespace perdure::device::cuda

extern "C" [[gnu::visibility("default")]] perdure::device::Driver* perdure_find_driver(
    const char* release) {
  using namespace perdure::device::cuda;
  static CudaDriver* const driver = load_api() ? new CudaDriver : nullptr;
  return std::strcmp(release, PERDURE_VERSION_TEXT) == 0 ? driver : nullptr;
}
