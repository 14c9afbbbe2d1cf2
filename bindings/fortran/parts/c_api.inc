! The C API, as Fortran sees it.

module perdure_constants
  implicit none
  public

  ! The values of `stat`.
  integer, parameter :: perdure_ok = 0
  integer, parameter :: perdure_error_invalid_argument = -1, perdure_error_wrong_state = -2, &
                        perdure_error_not_found = -3, perdure_error_exists = -4, &
                        perdure_error_denied = -5, perdure_error_no_space = -6, &
                        perdure_error_io = -7, perdure_error_damaged = -8, &
                        perdure_error_unsupported = -9, perdure_error_mismatch = -10, &
                        perdure_error_timeout = -11, perdure_error_busy = -12, &
                        perdure_error_other = -13

  integer, parameter :: perdure_level_none = 0, perdure_level_staged = 1, &
                        perdure_level_local = 2, perdure_level_redundant = 3, &
                        perdure_level_durable = 4

  integer, parameter :: perdure_verdict_same = 0, perdure_verdict_undecided = 1, &
                        perdure_verdict_different = 2

  integer, parameter :: perdure_exit_suspended = 75

  ! In place of a version's number.
  integer, parameter :: perdure_newest = -1, perdure_selected = -2

  integer, parameter :: perdure_opaque = 0, perdure_bool = 1, perdure_int8 = 2, perdure_int16 = 3, &
                        perdure_int32 = 4, perdure_int64 = 5, perdure_uint8 = 6, &
                        perdure_uint16 = 7, perdure_uint32 = 8, perdure_uint64 = 9, &
                        perdure_float16 = 10, perdure_bfloat16 = 11, perdure_float32 = 12, &
                        perdure_float64 = 13, perdure_complex64 = 14, perdure_complex128 = 15

  integer, parameter :: perdure_kind_array = 0, perdure_kind_serialized = 1, perdure_kind_file = 2
end module perdure_constants

module perdure_c_api
  use, intrinsic :: iso_c_binding
  implicit none
  public

  integer, parameter :: c_status = c_int32_t
  integer(c_status), parameter :: c_no_checkpoint = 1, c_earlier_failure = 2
  integer(c_int32_t), parameter :: c_per_rank = 0, c_replicated = 1, c_list = 2
  integer(c_int32_t), parameter :: c_files_all_ranks = 1, c_files_by_rank = 2

  type, bind(c) :: c_layout
    integer(c_size_t) :: struct_size = 0
    integer(c_int32_t) :: element_type = 0, dimensions = 0
    integer(c_int64_t) :: element_size = 0
    type(c_ptr) :: shape = c_null_ptr, global_shape = c_null_ptr, offset = c_null_ptr
    type(c_ptr) :: ghosts_before = c_null_ptr, ghosts_after = c_null_ptr
    integer(c_int32_t) :: distribution = c_per_rank
  end type c_layout

  type, bind(c) :: c_stored
    integer(c_size_t) :: struct_size = 0
    type(c_ptr) :: name = c_null_ptr
    integer(c_int32_t) :: region_kind = 0, element_type = 0
    integer(c_int64_t) :: bytes = 0, element_size = 0
    integer(c_int32_t) :: dimensions = 0
    type(c_ptr) :: shape = c_null_ptr, global_shape = c_null_ptr, offset = c_null_ptr
    type(c_ptr) :: ghosts_before = c_null_ptr, ghosts_after = c_null_ptr
    integer(c_int32_t) :: distribution = c_per_rank
  end type c_stored

  type, bind(c) :: c_comparison
    integer(c_size_t) :: struct_size = 0
    integer(c_int32_t) :: verdict = 0
    integer(c_int64_t) :: agreed_through = -1, version = -1
    type(c_ptr) :: region = c_null_ptr
    integer(c_int64_t) :: compared = 0, skipped = 0
  end type c_comparison

  type, bind(c) :: c_serializer
    integer(c_size_t) :: struct_size = 0
    type(c_ptr) :: context = c_null_ptr
    type(c_funptr) :: save = c_null_funptr, load = c_null_funptr, release = c_null_funptr
    integer(c_int32_t) :: distribution = c_per_rank
  end type c_serializer

#include "c_functions.inc"

contains

  ! No function here returns a string: gfortran keeps its length in a variable that threads share.
  subroutine copy_c_string(from, text)
    type(c_ptr), intent(in) :: from
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    integer :: i

    call c_f_pointer(from, letters, [c_strlen(from)])
    allocate (character(size(letters)) :: text)
    do i = 1, size(letters)
      text(i:i) = letters(i)
    end do
  end subroutine copy_c_string

end module perdure_c_api
