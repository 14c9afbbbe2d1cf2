# It has the real driver's name, so it stays off every search path.
add_library(mock_cuda SHARED mock_cuda.cpp)
target_link_libraries(mock_cuda PRIVATE Threads::Threads)
set_target_properties(mock_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      CXX_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/mock)
add_dependencies(mock_cuda perdure_cuda_plugin)

add_library(perdure_test_gpu STATIC gpu.cpp)
target_include_directories(perdure_test_gpu PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(perdure_test_gpu PUBLIC ${CMAKE_DL_LIBS})
target_compile_definitions(perdure_test_gpu PRIVATE MOCK_CUDA="$<TARGET_SONAME_FILE:mock_cuda>")
add_dependencies(perdure_test_gpu mock_cuda)

perdure_unit_test(device/buffers perdure::perdure perdure_test_gpu)
target_include_directories(test_buffers PRIVATE ../bindings/native ${PROJECT_SOURCE_DIR}/src/device)
find_path(PERDURE_CUDA_HEADERS cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(PERDURE_CUDA_HEADERS)
  target_include_directories(test_buffers SYSTEM PRIVATE ${PERDURE_CUDA_HEADERS})
endif()
