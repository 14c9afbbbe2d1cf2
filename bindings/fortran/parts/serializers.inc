! State that is not an array, such as a derived type with allocatable components.

module perdure_serializers
  use, intrinsic :: iso_fortran_env, only: int8
  use perdure_c_api
  use perdure_constants
  implicit none
  private
  public :: perdure_serializable, make_serializer

  ! Each procedure fails its checkpoint or restore by setting `ok`, which arrives true, to false.
  type, abstract :: perdure_serializable
  contains
    procedure(save_state), deferred :: save
    procedure(load_state), deferred :: load
  end type perdure_serializable

  abstract interface
    subroutine save_state(self, bytes, ok)
      import :: int8, perdure_serializable
      class(perdure_serializable), intent(in) :: self
      integer(int8), allocatable, intent(out) :: bytes(:)
      logical, intent(inout) :: ok
    end subroutine save_state

    subroutine load_state(self, bytes, ok)
      import :: int8, perdure_serializable
      class(perdure_serializable), intent(inout) :: self
      integer(int8), intent(in) :: bytes(:)
      logical, intent(inout) :: ok
    end subroutine load_state
  end interface

  ! C can't hold a polymorphic pointer, but it can hold the address of this.
  type :: reference
    class(perdure_serializable), pointer :: object => null()
  end type reference

contains

  ! The caller passes the result to the library, which releases it.
  type(c_serializer) function make_serializer(object) result(serializer)
    class(perdure_serializable), pointer, intent(in) :: object
    type(reference), pointer :: held

    allocate (held)
    held%object => object
    serializer%struct_size = c_sizeof(serializer)
    serializer%context = c_loc(held)
    serializer%save = c_funloc(on_save)
    serializer%load = c_funloc(on_load)
    serializer%release = c_funloc(on_release)
  end function make_serializer

  integer(c_status) function on_save(context, sink) result(status) &
    bind(c, name="perdure_fortran_save")
    type(c_ptr), value :: context, sink
    type(reference), pointer :: held
    integer(int8), allocatable :: bytes(:)
    logical :: ok

    call c_f_pointer(context, held)
    ok = .true.
    call held%object%save(bytes, ok)
    if (ok .and. allocated(bytes)) then
      status = c_write(sink, bytes, size(bytes, kind=c_size_t))
    else
      status = c_fail(int(perdure_error_other, c_status), "its save gave no bytes"//c_null_char)
    end if
  end function on_save

  integer(c_status) function on_load(context, address, count) result(status) &
    bind(c, name="perdure_fortran_load")
    type(c_ptr), value :: context, address
    integer(c_size_t), value :: count
    type(reference), pointer :: held
    integer(int8), pointer :: bytes(:)
    integer(int8), target :: none(0)
    logical :: ok

    call c_f_pointer(context, held)
    bytes => none
    if (count > 0) call c_f_pointer(address, bytes, [count])
    ok = .true.
    call held%object%load(bytes, ok)
    status = 0
    if (ok) return
    status = c_fail(int(perdure_error_mismatch, c_status), "its load refused it"//c_null_char)
  end function on_load

  subroutine on_release(context) bind(c, name="perdure_fortran_release")
    type(c_ptr), value :: context
    type(reference), pointer :: held

    call c_f_pointer(context, held)
    deallocate (held)
  end subroutine on_release

end module perdure_serializers
