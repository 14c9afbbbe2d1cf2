add_library(perdure_mpi_group STATIC mpi_group.cpp)
target_link_libraries(perdure_mpi_group PUBLIC perdure_binding_headers perdure_base MPI::MPI_CXX)

perdure_c_library(perdure_mpi api_mpi.cpp)
add_library(perdure::mpi ALIAS perdure_mpi)
set_target_properties(perdure_mpi PROPERTIES OUTPUT_NAME perdure-mpi EXPORT_NAME mpi)
target_link_libraries(perdure_mpi PUBLIC perdure MPI::MPI_C PRIVATE perdure_mpi_group)
# MPI::MPI_C lacks the library of MPI's removed C++ bindings, which mpi.h would otherwise pull in.
target_compile_definitions(perdure_mpi INTERFACE PERDURE_WITH_MPI OMPI_SKIP_MPICXX
                           MPICH_SKIP_MPICXX)

# For `perdure diff --mpi`.
perdure_plugin(ranks SOURCES ranks_plugin.cpp EXPORTS ../c/exports.map LINK perdure_mpi_group)
