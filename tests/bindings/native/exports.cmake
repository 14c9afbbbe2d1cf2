# Checks that LIBRARY exports nothing but the C API, and doesn't depend on MPI or hwloc.

execute_process(COMMAND ${NM} --dynamic --defined-only --format=posix ${LIBRARY}
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
if(NOT symbols MATCHES "perdure_checkpoint T")
  message(FATAL_ERROR "the C API is not exported:\n${symbols}")
endif()
string(REGEX MATCHALL "[^\n]+" strays "${symbols}")
list(FILTER strays EXCLUDE REGEX "^perdure_")
if(strays)
  message(FATAL_ERROR "more than the C API is exported: ${strays}")
endif()

execute_process(COMMAND ${OBJDUMP} --private-headers --dynamic-syms ${LIBRARY}
                OUTPUT_VARIABLE dynamic COMMAND_ERROR_IS_FATAL ANY)
if(dynamic MATCHES "NEEDED +libmpi[^\n]*| MPI_[^\n]*")
  message(FATAL_ERROR "the library depends on MPI: ${CMAKE_MATCH_0}")
endif()
if(dynamic MATCHES "NEEDED +libhwloc[^\n]*")
  message(FATAL_ERROR "the library depends on hwloc: ${CMAKE_MATCH_0}")
endif()
