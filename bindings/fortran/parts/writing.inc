! Taking checkpoints.

  ! `stream` is an integer, as CUDA Fortran and OpenACC give it.
  subroutine set_stream(self, stream, stat, errmsg)
#include "call.inc"
    class(*), intent(in) :: stream

    call report(c_set_stream(self%c, transfer(as_int64(stream), c_null_ptr)), stat, errmsg)
  end subroutine set_stream

  subroutine checkpoint(self, version, earlier_failure, stat, errmsg)
#include "call.inc"
    class(*), intent(in) :: version
    logical, intent(out), optional :: earlier_failure

    call report_taken(c_checkpoint(self%c, as_int64(version)), earlier_failure, stat, errmsg)
  end subroutine checkpoint

  subroutine begin(self, version, stat, errmsg)
#include "call.inc"
    class(*), intent(in) :: version

    call report(c_begin(self%c, as_int64(version)), stat, errmsg)
  end subroutine begin

  subroutine add(self, name, stat, errmsg)
#include "call.inc"
    character(*), intent(in) :: name

    call report(c_add(self%c, trim(name)//c_null_char), stat, errmsg)
  end subroutine add

  subroutine add_all(self, stat, errmsg)
#include "call.inc"

    call report(c_add_all(self%c), stat, errmsg)
  end subroutine add_all

  integer(c_status) function add_seen(self, name, seen, layout) result(status)
    class(perdure_checkpointer), intent(in) :: self
    character(*), intent(in) :: name
    type(memory), intent(in) :: seen
    type(perdure_layout), intent(in), optional :: layout
    integer(c_int64_t), target :: extents(size(seen%shape), 5)
    type(c_layout) :: described
    character(:), allocatable :: problem

    status = describe(name, seen, layout, extents, described)
    if (status == 0) then
      status = c_add_buffer(self%c, trim(name)//c_null_char, seen%address, &
                            int(seen%bytes, c_size_t), described)
      return
    end if
    ! The commit must fail too, so the library is given an add that it refuses as well.
    call copy_c_string(c_last_error(), problem)
    described = c_layout(c_sizeof(described))
    status = c_add_buffer(self%c, trim(name)//c_null_char, c_null_ptr, 1_c_size_t, described)
    if (status == perdure_error_invalid_argument) status = c_fail(status, problem//c_null_char)
  end function add_seen

  subroutine commit(self, earlier_failure, stat, errmsg)
#include "call.inc"
    logical, intent(out), optional :: earlier_failure

    call report_taken(c_commit(self%c), earlier_failure, stat, errmsg)
  end subroutine commit

  subroutine abort_checkpoint(self, stat, errmsg)
#include "call.inc"

    call report(c_abort(self%c), stat, errmsg)
  end subroutine abort_checkpoint

  subroutine start(self, version, stat, errmsg)
#include "call.inc"
    class(*), intent(in) :: version

    call report(c_start(self%c, as_int64(version)), stat, errmsg)
  end subroutine start

  subroutine fence(self, earlier_failure, stat, errmsg)
#include "call.inc"
    logical, intent(out), optional :: earlier_failure

    call report_taken(c_fence(self%c), earlier_failure, stat, errmsg)
  end subroutine fence

  logical function due(self, stat, errmsg)
#include "call.inc"
    integer(c_int) :: answer

    answer = 0
    call report(c_due(self%c, answer), stat, errmsg)
    due = answer /= 0
  end function due

  logical function should_stop(self, stat, errmsg)
#include "call.inc"
    integer(c_int) :: answer

    answer = 0
    call report(c_should_stop(self%c, answer), stat, errmsg)
    should_stop = answer /= 0
  end function should_stop

  ! It is closed even if this fails.
  subroutine suspend(self, version, stat, errmsg)
    class(perdure_checkpointer), intent(inout) :: self
    class(*), intent(in), optional :: version
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: number
    integer(c_status) :: status

    number = perdure_newest
    if (present(version)) number = as_int64(version)
    status = c_suspend(self%c, number)
    self%c = c_null_ptr
    call report(status, stat, errmsg)
  end subroutine suspend

  subroutine wait(self, level, stat, errmsg)
#include "call.inc"
    integer, intent(out), optional :: level
    integer(c_int32_t) :: reached

    reached = perdure_level_none
    call report(c_wait(self%c, reached), stat, errmsg)
    if (present(level)) level = reached
  end subroutine wait

  subroutine check_reference(self, comparison, stat, errmsg)
#include "call.inc"
    type(perdure_comparison), intent(out) :: comparison
    type(c_comparison) :: answer
    integer(c_status) :: status

    answer%struct_size = c_sizeof(answer)
    status = c_check_reference(self%c, answer)
    comparison%region = ""
    if (status == 0) then
      comparison%verdict = answer%verdict
      comparison%agreed_through = answer%agreed_through
      comparison%version = answer%version
      comparison%compared = answer%compared
      comparison%skipped = answer%skipped
      call copy_c_string(answer%region, comparison%region)
    end if
    call report(status, stat, errmsg)
  end subroutine check_reference
