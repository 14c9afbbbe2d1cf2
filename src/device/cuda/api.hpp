#pragma once

// The part of CUDA's driver API that the plug-in calls. Its ABI never changes, so declaring it here
// lets a machine without the toolkit build a Perdure that works with PyTorch's own CUDA. The tests
// compare these declarations with cuda.h.

#include <cstddef>

namespace perdure::device::cuda {

using Code = int;
using Address = unsigned long long;
using Handle = void*;  ///< Of a context, a stream or an event.

inline constexpr Code success = 0;
inline constexpr Code not_initialized = 3;
inline constexpr Code deinitialized = 4;
inline constexpr Code stub_library = 34;
inline constexpr Code no_device = 100;

inline constexpr int context_attribute = 1;
inline constexpr int memory_type_attribute = 2;
inline constexpr int is_managed_attribute = 8;
inline constexpr int ordinal_attribute = 9;
inline constexpr unsigned device_memory = 2;

inline constexpr unsigned non_blocking_stream = 1;
inline constexpr unsigned event_without_timing = 2;
inline constexpr unsigned portable_memory = 1;

/// Each function's exported name, and its parameters. All return a Code.
#define PERDURE_CUDA_FUNCTIONS(X)                                    \
  X(cuGetErrorString, Code, const char**)                            \
  X(cuPointerGetAttributes, unsigned, int*, void**, Address)         \
  X(cuDeviceGet, int*, int)                                          \
  X(cuDevicePrimaryCtxRetain, Handle*, int)                          \
  X(cuCtxGetDevice, int*)                                            \
  X(cuCtxPushCurrent_v2, Handle)                                     \
  X(cuCtxPopCurrent_v2, Handle*)                                     \
  X(cuCtxSynchronize, void)                                          \
  X(cuStreamCreate, Handle*, unsigned)                               \
  X(cuStreamDestroy_v2, Handle)                                      \
  X(cuStreamGetCtx, Handle, Handle*)                                 \
  X(cuStreamSynchronize, Handle)                                     \
  X(cuStreamWaitEvent, Handle, Handle, unsigned)                     \
  X(cuEventCreate, Handle*, unsigned)                                \
  X(cuEventDestroy_v2, Handle)                                       \
  X(cuEventRecord, Handle, Handle)                                   \
  X(cuMemcpyDtoHAsync_v2, void*, Address, std::size_t, Handle)       \
  X(cuMemcpyHtoDAsync_v2, Address, const void*, std::size_t, Handle) \
  X(cuMemHostRegister_v2, void*, std::size_t, unsigned)              \
  X(cuMemHostUnregister, void*)

struct Api {
#define PERDURE_DECLARE(name, ...) Code (*name)(__VA_ARGS__) = nullptr;
  PERDURE_CUDA_FUNCTIONS(PERDURE_DECLARE)
#undef PERDURE_DECLARE
};

}  // namespace perdure::device::cuda
