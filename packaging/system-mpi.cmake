# Defines perdure::system_mpi, if there is an MPI for a language that the calling project enables.
# MPI's target for C++ also serves C; the reverse is not certain.

function(_perdure_find_mpi)
  foreach(language CXX C)
    if(CMAKE_${language}_COMPILER_LOADED AND NOT TARGET perdure::system_mpi)
      find_package(MPI QUIET COMPONENTS ${language})
      if(MPI_${language}_FOUND)
        add_library(perdure::system_mpi INTERFACE IMPORTED)
        target_link_libraries(perdure::system_mpi INTERFACE MPI::MPI_${language})
      endif()
    endif()
  endforeach()
endfunction()

_perdure_find_mpi()
