add_library(perdure_fuzz_targets STATIC EXCLUDE_FROM_ALL targets.cpp)
target_link_libraries(perdure_fuzz_targets PRIVATE perdure_arrays perdure_elastic perdure_recording
                      perdure_redfish perdure_remote perdure_traces)
perdure_unit_test(fuzz perdure_fuzz_targets)
set_property(TARGET test_fuzz PROPERTY SOURCES mutation_test.cpp)
target_compile_definitions(test_fuzz PRIVATE SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/seeds")

if(PERDURE_SANITIZE MATCHES fuzzer-no-link)
  add_executable(fuzz guided.cpp)
  target_link_libraries(fuzz PRIVATE perdure_fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
