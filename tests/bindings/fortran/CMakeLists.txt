set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(test_fortran checks.f90 protect_test.f90 calls_test.f90 main.f90 from_c.c)
target_link_libraries(test_fortran PRIVATE perdure::fortran)
set_target_properties(test_fortran PROPERTIES UNITY_BUILD OFF Fortran_MODULE_DIRECTORY modules)
add_test(NAME fortran COMMAND test_fortran)
add_test(NAME fortran_stops_without_stat COMMAND test_fortran fail)
set_tests_properties(fortran_stops_without_stat PROPERTIES
                     PASS_REGULAR_EXPRESSION "STOP.* perdure: region \"none\" is not protected"
                     FAIL_REGULAR_EXPRESSION "went on")

add_executable(test_fortran_gpu gpu_test.f90)
target_link_libraries(test_fortran_gpu PRIVATE perdure::fortran mock_cuda)
add_test(NAME fortran_gpu COMMAND test_fortran_gpu)
set_tests_properties(fortran_gpu PROPERTIES ENVIRONMENT
                     "PERDURE_PERSISTENT=${CMAKE_CURRENT_BINARY_DIR}/store;PERDURE_MODE=thread")

# The first case shows that the others fail for the reason in their names.
if(CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
  set(compile ${CMAKE_Fortran_COMPILER} -fsyntax-only ${CMAKE_CURRENT_SOURCE_DIR}/refused.F90
              -I$<TARGET_PROPERTY:perdure_fortran,Fortran_MODULE_DIRECTORY>)
  add_test(NAME fortran_accepts_a_target COMMAND ${compile} -DARRAY=is_target)
  function(expect_fortran_refusal case array)
    add_test(NAME fortran_refuses_${case} COMMAND ${compile} "-DARRAY=${array}")
    set_tests_properties(fortran_refuses_${case} PROPERTIES
                         PASS_REGULAR_EXPRESSION "no matching specific binding|pointer or a valid")
  endfunction()
  expect_fortran_refusal(a_non_target is_plain)
  expect_fortran_refusal(an_expression "2*is_target")
  expect_fortran_refusal(parentheses "(is_target)")
  expect_fortran_refusal(a_constant is_constant)
endif()

if(NOT TARGET perdure::fortran_mpi OR NOT MPI_Fortran_HAVE_F90_MODULE)
  return()
endif()

# The example, which the system tests run, has mpi_f08.
add_executable(test_fortran_mpi checks.f90 mpi_test.f90)
target_link_libraries(test_fortran_mpi PRIVATE perdure::fortran_mpi MPI::MPI_Fortran)
set_target_properties(test_fortran_mpi PROPERTIES Fortran_MODULE_DIRECTORY mpi_modules)
add_test(NAME fortran_mpi
         COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 $<TARGET_FILE:test_fortran_mpi>)
set_tests_properties(fortran_mpi PROPERTIES LABELS mpi TIMEOUT 300)
set_property(TEST fortran_mpi PROPERTY ENVIRONMENT
             OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
             OMPI_MCA_rmaps_base_oversubscribe=1
             PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
