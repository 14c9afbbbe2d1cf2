#include "gpu.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <stdexcept>
#include <string>

namespace perdure::test::gpu {
namespace {

template <class Result, class... Arguments>
Result invoke(const char* name, Arguments... arguments) {
  static void* const library = ::dlopen(is_mock() ? MOCK_CUDA : "libcuda.so.1", RTLD_NOW);
  void* const function = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (function == nullptr) throw std::runtime_error(std::string("cannot find ") + name);
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  void* context = nullptr;
  invoke<int>("cuInit", 0U);
  invoke<int>("cuDevicePrimaryCtxRetain", &context, 0);
  invoke<int>("cuCtxPushCurrent_v2", context);
  const int code = invoke<int>(name, arguments...);
  invoke<int>("cuCtxPopCurrent_v2", &context);
  if (code != 0) throw std::runtime_error(name + (" gave " + std::to_string(code)));
}

constexpr void* default_stream = nullptr;

}  // namespace

bool is_mock() { return ::access("/dev/nvidiactl", F_OK) != 0; }

Buffer::Buffer(const std::vector<std::int32_t>& values) : size_(values.size()) {
  call("cuMemAlloc_v2", &data_, size_ * sizeof *data_);
  set(values);
}

Buffer::~Buffer() { call("cuMemFree_v2", data_); }

void Buffer::set(const std::vector<std::int32_t>& values) const {
  call("cuMemcpyHtoDAsync_v2", data_, values.data(), size_ * sizeof *data_, default_stream);
  call("cuStreamSynchronize", default_stream);
}

std::vector<std::int32_t> Buffer::get() const {
  std::vector<std::int32_t> values(size_);
  call("cuMemcpyDtoHAsync_v2", values.data(), data_, size_ * sizeof *data_, default_stream);
  call("cuStreamSynchronize", default_stream);
  return values;
}

HeldStream::HeldStream() {
  call("cuStreamCreate", &handle_, 1U);
  void (*const wait)(void*) = [](void* opened) { static_cast<std::future<void>*>(opened)->wait(); };
  call("cuLaunchHostFunc", handle_, wait, &opened_);
}

HeldStream::~HeldStream() {
  gate_ = {};
  call("cuStreamSynchronize", handle_);
  call("cuStreamDestroy_v2", handle_);
}

void HeldStream::fill(const Buffer& buffer, unsigned char byte) const {
  call("cuMemsetD8Async", buffer.data(), byte, buffer.size() * sizeof(std::int32_t), handle_);
}

void fail_copies(bool fail) { invoke<void>("mock_cuda_fail", fail); }
std::uint64_t pageable_bytes() { return invoke<std::uint64_t>("mock_cuda_pageable_bytes"); }
std::uint64_t leftovers() { return invoke<std::uint64_t>("mock_cuda_leftovers"); }

}  // namespace perdure::test::gpu
