#include <gtest/gtest.h>

#if __has_include(<cuda.h>)
#include <cuda.h>

#include <type_traits>
#include <vector>

#include "cuda/api.hpp"

namespace perdure::device::cuda {
namespace {

/// What matters to a call: each parameter's size, and whether it is an address.
template <class Result, class... Parameters>
std::vector<std::pair<std::size_t, bool>> convention_of(Result (* /*function*/)(Parameters...)) {
  return {{sizeof(Result), false}, {sizeof(Parameters), std::is_pointer_v<Parameters>}...};
}

TEST(CudaDeclarations, AreThoseOfTheToolkit) {
#define PERDURE_COMPARE(name, ...) \
  EXPECT_EQ(convention_of(Api().name), convention_of(decltype(&::name){})) << #name;
  PERDURE_CUDA_FUNCTIONS(PERDURE_COMPARE)
#undef PERDURE_COMPARE
  EXPECT_EQ((std::vector<int>{success, not_initialized, deinitialized, stub_library, no_device,
                              context_attribute, memory_type_attribute, is_managed_attribute,
                              ordinal_attribute, device_memory, non_blocking_stream,
                              event_without_timing, portable_memory}),
            (std::vector<int>{CUDA_SUCCESS, CUDA_ERROR_NOT_INITIALIZED, CUDA_ERROR_DEINITIALIZED,
                              CUDA_ERROR_STUB_LIBRARY, CUDA_ERROR_NO_DEVICE,
                              CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                              CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                              CU_MEMORYTYPE_DEVICE, CU_STREAM_NON_BLOCKING, CU_EVENT_DISABLE_TIMING,
                              CU_MEMHOSTREGISTER_PORTABLE}));
}

}  // namespace
}  // namespace perdure::device::cuda
#else
TEST(CudaDeclarations, AreThoseOfTheToolkit) { GTEST_SKIP() << "there is no cuda.h"; }
#endif
