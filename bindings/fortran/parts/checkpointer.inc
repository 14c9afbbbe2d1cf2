! The checkpointer. Its procedures have the names and contracts of perdure.h.

module perdure_checkpointers
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use perdure_c_api
  use perdure_constants
  use perdure_errors
  use perdure_layouts
  use perdure_open_options
  use perdure_serializers
  implicit none
  private
  public :: perdure_checkpointer, perdure_open, perdure_version, adopt_handle, is_refused_as_open
  public :: perdure_comparison

  integer, parameter :: logical_type = merge(perdure_int64, perdure_int32, &
                                             storage_size(.true.) == 64)

  type :: perdure_comparison
    integer :: verdict = perdure_verdict_undecided
    integer(int64) :: agreed_through = -1, version = -1, compared = 0, skipped = 0
    character(:), allocatable :: region
  end type perdure_comparison

  type :: perdure_checkpointer
    private
    type(c_ptr) :: c = c_null_ptr
  contains
    procedure :: close, release, handle
    procedure :: protect_serialized, unprotect, expect_marks, set_stream
    procedure :: checkpoint, begin, add, add_all, commit, abort => abort_checkpoint
    procedure :: start, fence, due, should_stop, suspend, wait, check_reference
    procedure :: restore, restore_only, choose_range, reject
    procedure :: select, stored_ranks, stored_all, stored_find
    procedure :: files_folder, files_add, files_discard
    procedure :: files_restore, files_restore_from, files_restore_all
    procedure, private :: protect_int8, protect_int16, protect_int32, protect_int64, &
      protect_real32, protect_real64, protect_complex32, protect_complex64, protect_bool, &
      protect_logical, protect_text, protect_memory
    generic :: protect => protect_int8, protect_int16, protect_int32, protect_int64, &
      protect_real32, protect_real64, protect_complex32, protect_complex64, protect_bool, &
      protect_logical, protect_text, protect_memory
    procedure, private :: add_int8, add_int16, add_int32, add_int64, add_real32, add_real64, &
      add_complex32, add_complex64, add_bool, add_logical, add_text
    generic :: add_buffer => add_int8, add_int16, add_int32, add_int64, add_real32, add_real64, &
      add_complex32, add_complex64, add_bool, add_logical, add_text
    procedure, private :: mark_int8, mark_int16, mark_int32, mark_int64, mark_real32, &
      mark_real64, mark_complex32, mark_complex64, mark_bool, mark_logical, mark_text
    generic :: mark_changed => mark_int8, mark_int16, mark_int32, mark_int64, mark_real32, &
      mark_real64, mark_complex32, mark_complex64, mark_bool, mark_logical, mark_text
    procedure, private :: read_int8, read_int16, read_int32, read_int64, read_real32, &
      read_real64, read_complex32, read_complex64, read_bool, read_logical, read_text
    generic :: read => read_int8, read_int16, read_int32, read_int64, read_real32, read_real64, &
      read_complex32, read_complex64, read_bool, read_logical, read_text
  end type perdure_checkpointer

  interface perdure_open
    module procedure open_alone
  end interface perdure_open

#ifdef __GFORTRAN__
  ! The start of gfortran's CFI_cdesc_t. See look.inc.
  type, bind(c) :: descriptor_head
    type(c_ptr) :: address
    integer(c_size_t) :: element_size
    integer(c_int) :: version
    integer(c_int8_t) :: dimensions, attribute
    integer(c_int16_t) :: element_type
    integer(c_ptrdiff_t) :: lower_bound, extent, stride_bytes
  end type descriptor_head

  interface
    subroutine copy_descriptor(array, head, bytes) bind(c, name="bcopy")
      import
      type(*), intent(in) :: array(..)
      type(descriptor_head), intent(out) :: head
      integer(c_size_t), value :: bytes
    end subroutine copy_descriptor
  end interface
#endif

contains

  subroutine open_alone(checkpointer, name, options, stat, errmsg)
    type(perdure_checkpointer), intent(inout) :: checkpointer
    character(*), intent(in) :: name
    type(perdure_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: made, opened
    integer(c_status) :: status

    if (is_refused_as_open(checkpointer, stat, errmsg)) return
    opened = c_null_ptr
    status = make_options(options, made)
    if (status == 0) status = c_open(trim(name)//c_null_char, made, opened)
    call free_options(made)
    call adopt_handle(checkpointer, opened, status, stat, errmsg)
  end subroutine open_alone

  logical function is_refused_as_open(checkpointer, stat, errmsg)
    type(perdure_checkpointer), intent(in) :: checkpointer
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    is_refused_as_open = c_associated(checkpointer%c)
    if (.not. is_refused_as_open) return
    call report(c_fail(int(perdure_error_wrong_state, c_status), &
                       "the checkpointer is already open; close it first"//c_null_char), &
                stat, errmsg)
  end function is_refused_as_open

  subroutine adopt_handle(checkpointer, opened, status, stat, errmsg)
    type(perdure_checkpointer), intent(inout) :: checkpointer
    type(c_ptr), intent(in) :: opened
    integer(c_status), intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    checkpointer%c = opened
    call report(status, stat, errmsg)
  end subroutine adopt_handle

  ! It is closed even if this fails, and closing again does nothing.
  subroutine close(self, stat, errmsg)
    class(perdure_checkpointer), intent(inout) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_status) :: status

    status = 0
    if (c_associated(self%c)) status = c_close(self%c)
    self%c = c_null_ptr
    call report(status, stat, errmsg)
  end subroutine close

  subroutine release(self)
    class(perdure_checkpointer), intent(inout) :: self

    call c_release(self%c)
    self%c = c_null_ptr
  end subroutine release

  ! For a program's C code, which may make any call but those that free it.
  type(c_ptr) function handle(self)
    class(perdure_checkpointer), intent(in) :: self

    handle = self%c
  end function handle

  character(32) function perdure_version()
    character(:), allocatable :: text

    call copy_c_string(c_version(), text)
    perdure_version = text
  end function perdure_version

#include "protecting.inc"
#include "writing.inc"
#include "reading.inc"
#include "files.inc"
#include "each_type.inc"

end module perdure_checkpointers
