perdure_unit_test(bindings/veloc veloc::client perdure_test_gpu)
target_sources(test_veloc PRIVATE c99_program.c)
set_target_properties(test_veloc PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)

# The adapters' tests are reported as skipped where their library is missing.
find_package(Boost QUIET COMPONENTS serialization)
if(TARGET Boost::serialization)
  target_link_libraries(test_veloc PRIVATE Boost::serialization)
  target_compile_definitions(test_veloc PRIVATE PERDURE_HAVE_BOOST_SERIALIZATION)
endif()

# Two programs, since a process can end MPI only once.
foreach(name ranks mpi_finalize)
  add_executable(test_veloc_${name} mpi/main.cpp mpi/${name}_test.cpp)
  target_link_libraries(test_veloc_${name} PRIVATE veloc::client GTest::gmock ${if_mpich})
  set_target_properties(test_veloc_${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME veloc_${name}
           COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3
                   $<TARGET_FILE:test_veloc_${name}> --gtest_brief=1)
  set_tests_properties(veloc_${name} PROPERTIES LABELS mpi TIMEOUT 600)
  set_property(TEST veloc_${name} PROPERTY ENVIRONMENT
               OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
               OMPI_MCA_rmaps_base_oversubscribe=1
               PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
endforeach()

if(TARGET perdured)
  foreach(program test_veloc test_veloc_ranks test_veloc_mpi_finalize)
    add_dependencies(${program} perdured)
  endforeach()
endif()

# Each case checks the data that it restores. Nothing is asserted about the timings.
add_test(NAME bench_smoke COMMAND perdure_bench --quick --size 1MiB --json)
set_tests_properties(bench_smoke PROPERTIES LABELS mpi TIMEOUT 600
                     FAIL_REGULAR_EXPRESSION "\"rows\": \\[\\];holds fewer bytes")
