# Sets PERDURE_HAS_FORTRAN if a compiler can build the Fortran modules. Their source is installed
# either way.

set(PERDURE_HAS_FORTRAN FALSE)
if(NOT PERDURE_FORTRAN OR PERDURE_SANITIZE)
  return()
endif()

include(CheckLanguage)
check_language(Fortran)
if(NOT CMAKE_Fortran_COMPILER)
  return()
endif()
enable_language(Fortran)

include(CheckSourceCompiles)
check_source_compiles(Fortran "
  subroutine look(array, why)
    real, pointer, intent(in) :: array(..)
    character(*), intent(in) :: why
    if (.not. is_contiguous(array)) error stop why
  end subroutine
  end" PERDURE_FORTRAN_IS_2018 SRC_EXT F90)
if(NOT PERDURE_FORTRAN_IS_2018)
  return()
endif()
set(PERDURE_HAS_FORTRAN TRUE)

if(CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
  set(options -std=f2018 -Wall -Wextra -Wno-compare-reals)
  if(PERDURE_WERROR)
    list(APPEND options -Werror)
  endif()
  add_compile_options("$<$<COMPILE_LANGUAGE:Fortran>:${options}>")
endif()

# Only the example and the tests use MPI's own modules.
if(MPI_FOUND)
  find_package(MPI COMPONENTS C CXX OPTIONAL_COMPONENTS Fortran)
  set(MPI_FOUND TRUE)
endif()
