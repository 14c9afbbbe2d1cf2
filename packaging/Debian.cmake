# `cpack`, in a build folder, makes one .deb of all that was built.

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The Perdure authors")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_PACKAGE_DESCRIPTION "Keeps the state of an HPC or AI job alive while its hardware changes.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)

# What is loaded or run on demand, and what programs need in order to be built against it.
set(recommended libpmem2 libxgboost0 pkgconf)
if(MPI_C_LIB_NAMES MATCHES mpich)
  list(APPEND recommended libmpich-dev mpich)
elseif(MPI_FOUND)
  list(APPEND recommended libopenmpi-dev openmpi-bin)
endif()
list(JOIN recommended ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)

include(CPack)
