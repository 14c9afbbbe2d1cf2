add_library(perdure_fuzz_targets STATIC EXCLUDE_FROM_ALL foreign_files.cpp input.cpp live_files.cpp
            messages.cpp network.cpp redfish.cpp stored_files.cpp texts.cpp)
target_link_libraries(perdure_fuzz_targets PRIVATE perdure_advisor perdure_arrays perdure_drivers
                      perdure_elastic perdure_interchange perdure_jobs perdure_models
                      perdure_neardata perdure_recording perdure_redfish perdure_s3 perdure_traces)
set_target_properties(perdure_fuzz_targets PROPERTIES UNITY_BUILD ON)

# The programs' own readers of YAML, which are in no library.
set(apps ${PROJECT_SOURCE_DIR}/apps)
add_library(perdure_fuzz_yaml STATIC EXCLUDE_FROM_ALL yaml_files.cpp
            ${apps}/perdure-fabric/stack_file.cpp ${apps}/perdure-profile/stagger/files.cpp
            ${apps}/perdure-profile/stagger/plan.cpp)
target_include_directories(perdure_fuzz_yaml PRIVATE ${apps}/perdure-fabric ${apps}/perdure-profile)
target_link_libraries(perdure_fuzz_yaml PRIVATE perdure_advisor perdure_fuzz_targets perdure_redfish
                      perdure_profile perdure_stagger perdure_yaml)
set_target_properties(perdure_fuzz_yaml PROPERTIES UNITY_BUILD OFF)
target_link_libraries(perdure_fuzz_targets INTERFACE perdure_fuzz_yaml)

perdure_unit_test(fuzz perdure_fuzz_targets)
set_property(TARGET test_fuzz PROPERTY SOURCES mutation_test.cpp)
target_compile_definitions(test_fuzz PRIVATE SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/seeds")

if(PERDURE_SANITIZE MATCHES fuzzer-no-link)
  add_executable(fuzz guided.cpp)
  target_link_libraries(fuzz PRIVATE perdure_fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
