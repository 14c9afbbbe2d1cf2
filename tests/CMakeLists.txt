find_package(GTest REQUIRED)

# perdure_unit_test(FOLDER [libs...]): one GoogleTest program from the sources in tests/FOLDER.
function(perdure_unit_test folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  set_target_properties(test_${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND test_${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 900)
  add_dependencies(unit_tests test_${name})
endfunction()

add_custom_target(unit_tests)

perdure_unit_test(base perdure_base)
perdure_unit_test(kernels perdure_kernels PkgConfig::HWY PkgConfig::XXHASH)
