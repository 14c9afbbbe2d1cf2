perdure_unit_test(bindings/native perdure::perdure perdure_test_gpu)
target_compile_definitions(test_native PRIVATE EXPECTED_VERSION="${PROJECT_VERSION}")
if(TARGET perdured)
  add_dependencies(test_native perdured)
endif()

if(TARGET perdure_hwloc_plugin)
  add_dependencies(test_native perdure_hwloc_plugin)
endif()

add_test(NAME native_exports
         COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:perdure> -DNM=${CMAKE_NM}
                 -DOBJDUMP=${CMAKE_OBJDUMP} -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)

# The headers, as a strict user's compiler sees them.
set(samples ${CMAKE_CURRENT_SOURCE_DIR}/compile)
set(strict -fsyntax-only -pedantic -Wall -Wextra -Wshadow -Wconversion -Werror
           -I${PROJECT_SOURCE_DIR}/include)
set(compile_cxx17 ${CMAKE_CXX_COMPILER} -std=c++17 ${strict})
add_test(NAME native_header_is_c99
         COMMAND ${CMAKE_C_COMPILER} -std=c99 ${strict} ${samples}/c99.c)
add_test(NAME native_header_is_cxx17 COMMAND ${compile_cxx17} ${samples}/cxx17.cpp)

function(expect_refusal case message)
  string(TOUPPER ${case} macro)
  add_test(NAME native_refuses_${case} COMMAND ${compile_cxx17} -D${macro} ${samples}/refused.cpp)
  set_tests_properties(native_refuses_${case} PROPERTIES PASS_REGULAR_EXPRESSION ${message})
endfunction()
expect_refusal(temporary "a temporary cannot be protected")
expect_refusal(constant "must not be const")
expect_refusal(owning_elements "must be trivially copyable")
expect_refusal(bare_pointer "an address means nothing")

if(NOT TARGET perdure::mpi)
  return()
endif()

list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE mpi_includes)
add_test(NAME native_header_is_c99_with_mpi
         COMMAND ${CMAKE_C_COMPILER} -std=c99 ${strict} ${mpi_includes} -DWITH_MPI ${samples}/c99.c)
add_test(NAME native_header_is_cxx17_with_mpi
         COMMAND ${compile_cxx17} ${mpi_includes} ${samples}/cxx17_mpi.cpp)
set_tests_properties(native_header_is_c99_with_mpi native_header_is_cxx17_with_mpi
                     PROPERTIES LABELS mpi)

add_executable(test_native_mpi mpi/main.cpp mpi/collective_test.cpp mpi/elastic_test.cpp
               mpi/group_test.cpp)
target_sources(test_native_mpi PRIVATE mpi/files_test.cpp)
target_include_directories(test_native_mpi PRIVATE .)
target_link_libraries(test_native_mpi PRIVATE perdure::mpi perdure_mpi_group perdure_test_gpu
                      GTest::gmock ${if_mpich})
# One file uses the public headers and another the internal ones, which have the same names.
set_target_properties(test_native_mpi PROPERTIES UNITY_BUILD OFF
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
if(TARGET perdured)
  add_dependencies(test_native_mpi perdured)
endif()

add_test(NAME native_mpi COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3
                                 $<TARGET_FILE:test_native_mpi> --gtest_brief=1)
add_test(NAME heat_example
         COMMAND ${CMAKE_COMMAND} -DMPIEXEC=${MPIEXEC_EXECUTABLE}
                 -DRANKS_FLAG=${MPIEXEC_NUMPROC_FLAG} -DHEAT=$<TARGET_FILE:perdure_heat>
                 -DFOLDER=${CMAKE_CURRENT_BINARY_DIR}/heat
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/mpi/heat.cmake)
# Open MPI reads these, and other launchers ignore them.
set(open_mpi OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
             OMPI_MCA_rmaps_base_oversubscribe=1
             PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
set_tests_properties(native_mpi heat_example PROPERTIES LABELS mpi TIMEOUT 300
                     ENVIRONMENT "${open_mpi}")
