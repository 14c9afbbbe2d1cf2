! All of the module perdure, and perdure_open with a communicator of `use mpi`, `use mpi_f08` or
! mpif.h. Link the result with libperdure-mpi.

module perdure_mpi
  use, intrinsic :: iso_c_binding, only: c_char, c_int, c_int32_t, c_null_char, c_null_ptr, c_ptr
  use perdure
  use perdure_checkpointers, only: adopt_handle, is_refused_as_open
  use perdure_open_options, only: free_options, make_options
  implicit none
  private :: c_char, c_int, c_int32_t, c_null_char, c_null_ptr, c_ptr
  private :: adopt_handle, is_refused_as_open, free_options, make_options
  private :: MPI_Comm, open_with_integer, open_with_type

  ! Interoperable types that agree in their names are one type, and the MPI standard fixes this one.
  ! So this module suits any MPI, even one that has no mpi_f08.
  type, bind(c) :: MPI_Comm
    integer(c_int) :: MPI_VAL
  end type MPI_Comm

  interface perdure_open
    module procedure open_with_integer, open_with_type
  end interface perdure_open

contains

  subroutine open_with_integer(checkpointer, name, communicator, options, stat, errmsg)
    type(perdure_checkpointer), intent(inout) :: checkpointer
    character(*), intent(in) :: name
    integer, intent(in) :: communicator
    type(perdure_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made, handle
    integer(c_int32_t) :: status
    interface
      integer(c_int32_t) function c_open_mpi(name, communicator, options, handle) &
        bind(c, name="perdure_open_mpi_fortran")
        import :: c_char, c_int, c_int32_t, c_ptr
        character(kind=c_char), intent(in) :: name(*)
        integer(c_int), value :: communicator
        type(c_ptr), value :: options
        type(c_ptr), intent(out) :: handle
      end function c_open_mpi
    end interface

    if (is_refused_as_open(checkpointer, stat, errmsg)) return
    handle = c_null_ptr
    status = make_options(options, made)
    if (status == 0) then
      status = c_open_mpi(trim(name)//c_null_char, int(communicator, c_int), made, handle)
    end if
    call free_options(made)
    call adopt_handle(checkpointer, handle, status, stat, errmsg)
  end subroutine open_with_integer

  subroutine open_with_type(checkpointer, name, communicator, options, stat, errmsg)
    type(perdure_checkpointer), intent(inout) :: checkpointer
    character(*), intent(in) :: name
    type(MPI_Comm), intent(in) :: communicator
    type(perdure_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call open_with_integer(checkpointer, name, int(communicator%MPI_VAL), options, stat, errmsg)
  end subroutine open_with_type

end module perdure_mpi
