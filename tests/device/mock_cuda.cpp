// Stands in for libcuda.so.1 where there is no GPU. The host can't touch its "device" memory, each
// stream is a thread, and it refuses calls without a context, as the real one does.

#include <sys/mman.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>
#include <vector>

namespace {

using Address = unsigned long long;
using Work = std::shared_future<void>;

constexpr int invalid_value = 1;
constexpr int not_initialized = 3;
constexpr int invalid_context = 201;
constexpr int launch_failed = 719;
constexpr int already_registered = 712;

struct Stream {
  Work last;
};

struct Device {
  std::mutex mutex;
  std::map<Address, std::vector<char>> memory;
  std::map<Address, std::size_t> pinned;
  Stream usual;
  std::set<Stream*> streams{&usual};
  std::atomic<bool> is_initialized = false;
  std::atomic<bool> fails = false;
  std::atomic<std::uint64_t> pageable_bytes = 0;
};

Device& device = *new Device;
thread_local int contexts_pushed = 0;

void await(const Work& work) {
  if (work.valid()) work.wait();
}

Work last_of(Stream* stream) {
  const std::lock_guard lock(device.mutex);
  return (stream != nullptr ? stream : &device.usual)->last;
}

int enqueue(Stream* stream, std::function<void()> step) {
  if (contexts_pushed == 0) return invalid_context;
  const std::lock_guard lock(device.mutex);
  Work& last = (stream != nullptr ? stream : &device.usual)->last;
  last = std::async(std::launch::async, [before = last, step = std::move(step)]() mutable {
    await(std::exchange(before, {}));
    step();
  });
  return 0;
}

/// Null unless all of the range is in one allocation.
char* behind(Address address, std::size_t size) {
  const std::lock_guard lock(device.mutex);
  auto found = device.memory.upper_bound(address);
  if (found == device.memory.begin()) return nullptr;
  auto& [start, bytes] = *--found;
  return address + size <= start + bytes.size() ? bytes.data() + (address - start) : nullptr;
}

bool is_pinned(const void* host, std::size_t size) {
  const std::lock_guard lock(device.mutex);
  const auto address = reinterpret_cast<Address>(host);
  auto found = device.pinned.upper_bound(address);
  return found != device.pinned.begin() && address + size <= (--found)->first + found->second;
}

/// A copy to or from pinned memory is late, so that whoever doesn't wait for it is found out.
int copy(void* to, const void* from, const void* host, std::size_t size, Stream* stream) {
  if (to == nullptr || from == nullptr) return invalid_value;
  const bool is_late = is_pinned(host, size);
  const int code = enqueue(stream, [=] {
    if (is_late) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    if (!device.fails) std::memcpy(to, from, size);
  });
  if (is_late) return code;
  device.pageable_bytes += size;
  await(last_of(stream));
  return code;
}

int outcome() { return device.fails ? launch_failed : 0; }

}  // namespace

extern "C" {

void mock_cuda_fail(bool fails) { device.fails = fails; }
std::uint64_t mock_cuda_pageable_bytes() { return device.pageable_bytes; }
std::uint64_t mock_cuda_leftovers() {
  const std::lock_guard lock(device.mutex);
  return device.pinned.size() + device.streams.size() - 1;
}

int cuInit(unsigned /*flags*/) { return device.is_initialized = true, 0; }
int cuGetErrorString(int /*code*/, const char** text) { return *text = "the mock refuses", 0; }
int cuDeviceGet(int* number, int ordinal) { return *number = ordinal, 0; }
int cuDevicePrimaryCtxRetain(void** context, int /*number*/) { return *context = &device, 0; }
int cuCtxGetDevice(int* number) { return *number = 0, contexts_pushed > 0 ? 0 : invalid_context; }
int cuCtxPushCurrent_v2(void* context) {
  return context == &device ? (++contexts_pushed, 0) : invalid_context;
}
int cuCtxPopCurrent_v2(void** context) { return *context = &device, --contexts_pushed, 0; }

int cuCtxSynchronize() {
  if (contexts_pushed == 0) return invalid_context;
  std::vector<Work> all;
  {
    const std::lock_guard lock(device.mutex);
    for (const Stream* stream : device.streams) all.push_back(stream->last);
  }
  for (const Work& work : all) await(work);
  return 0;
}

int cuMemAlloc_v2(Address* address, std::size_t size) {
  void* const range = ::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *address = reinterpret_cast<Address>(range);
  const std::lock_guard lock(device.mutex);
  device.memory[*address].resize(size);
  return 0;
}

int cuMemFree_v2(Address address) {
  const std::lock_guard lock(device.mutex);
  ::munmap(reinterpret_cast<void*>(address), device.memory.at(address).size());
  device.memory.erase(address);
  return 0;
}

/// It gives no context, as for memory from a pool.
int cuPointerGetAttributes(unsigned count, const int* wanted, void** answers, Address address) {
  if (!device.is_initialized) return not_initialized;
  for (unsigned index = 0; index < count; ++index) {
    if (wanted[index] == 2 && behind(address, 1) != nullptr) {
      *static_cast<unsigned*>(answers[index]) = 2;
    }
  }
  return 0;
}

int cuStreamCreate(Stream** stream, unsigned /*flags*/) {
  if (contexts_pushed == 0) return invalid_context;
  const std::lock_guard lock(device.mutex);
  device.streams.insert(*stream = new Stream);
  return 0;
}

int cuStreamDestroy_v2(Stream* stream) {
  await(last_of(stream));
  const std::lock_guard lock(device.mutex);
  device.streams.erase(stream);
  delete stream;
  return 0;
}

int cuStreamGetCtx(Stream* /*stream*/, void** context) { return *context = &device, 0; }
int cuStreamSynchronize(Stream* stream) { return await(last_of(stream)), outcome(); }
int cuStreamWaitEvent(Stream* stream, Work* event, unsigned /*flags*/) {
  return enqueue(stream, [work = *event] { await(work); });
}
int cuLaunchHostFunc(Stream* stream, void (*function)(void*), void* argument) {
  return enqueue(stream, [=] { function(argument); });
}

int cuEventCreate(Work** event, unsigned /*flags*/) { return *event = new Work, 0; }
int cuEventDestroy_v2(Work* event) { return delete event, 0; }
int cuEventRecord(Work* event, Stream* stream) { return *event = last_of(stream), 0; }

int cuMemsetD8Async(Address address, unsigned char value, std::size_t size, Stream* stream) {
  char* const bytes = behind(address, size);
  return enqueue(stream, [=] { std::memset(bytes, value, size); });
}
int cuMemcpyDtoHAsync_v2(void* host, Address address, std::size_t size, Stream* stream) {
  return copy(host, behind(address, size), host, size, stream);
}
int cuMemcpyHtoDAsync_v2(Address address, const void* host, std::size_t size, Stream* stream) {
  return copy(behind(address, size), host, host, size, stream);
}

int cuMemHostRegister_v2(void* host, std::size_t size, unsigned /*flags*/) {
  if (contexts_pushed == 0) return invalid_context;
  const std::lock_guard lock(device.mutex);
  return device.pinned.emplace(reinterpret_cast<Address>(host), size).second ? 0
                                                                             : already_registered;
}

int cuMemHostUnregister(void* host) {
  const std::lock_guard lock(device.mutex);
  const auto found = device.pinned.find(reinterpret_cast<Address>(host));
  // The real driver would by now have been left with pages that aren't the process's any more.
  if (found == device.pinned.end() || ::msync(host, found->second, MS_ASYNC) != 0) std::abort();
  device.pinned.erase(found);
  return 0;
}
}
