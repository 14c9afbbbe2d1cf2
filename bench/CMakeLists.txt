if(TARGET perdure_profile)
  add_executable(profile_rescan profile_rescan.cpp)
  target_link_libraries(profile_rescan PRIVATE perdure_profile perdure_recording perdure_traces)
  set_target_properties(profile_rescan PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()

if(NOT TARGET veloc_client)
  message(STATUS "perdure-bench is left out: it needs MPI")
  return()
endif()

add_executable(perdure_bench_veloc veloc_bench.cpp)
target_link_libraries(perdure_bench_veloc PRIVATE veloc::client ${CMAKE_DL_LIBS})
# With these tags, LD_LIBRARY_PATH can put another libveloc-client.so in place of ours.
target_link_options(perdure_bench_veloc PRIVATE LINKER:--enable-new-dtags)
set_target_properties(perdure_bench_veloc PROPERTIES OUTPUT_NAME perdure-bench-veloc)

add_executable(perdure_bench
               application_data.cpp bare_paging.cpp cases.cpp competitor.cpp diff_case.cpp far_case.cpp
               launcher.cpp libraries.cpp main.cpp memory_use.cpp native_cases.cpp native_job.cpp
               native_trial.cpp paged_data.cpp placement_cases.cpp pool_case.cpp raw_rates.cpp
               redundancy_case.cpp report.cpp saving_cases.cpp stepping_job.cpp suspend_cases.cpp
               timed_command.cpp trial.cpp umap_peer.cpp)
target_compile_definitions(perdure_bench PRIVATE PERDURE_MPIEXEC="${MPIEXEC_EXECUTABLE}")
target_link_libraries(perdure_bench PRIVATE perdure::mpi perdure_far perdure_pool perdure_store perdure_shell
                      nlohmann_json::nlohmann_json PkgConfig::ISAL ${CMAKE_DL_LIBS})
set_target_properties(perdure_bench PROPERTIES OUTPUT_NAME perdure-bench)

add_dependencies(perdure_bench perdure_bench_veloc)
foreach(program perdured perdure_cli perdure_heat)
  if(TARGET ${program})
    add_dependencies(perdure_bench ${program})
  endif()
endforeach()
