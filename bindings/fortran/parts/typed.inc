! The procedures that take a scalar or an array of ELEMENT.

  ! A pointer argument is never a copy, and the compiler lets only a target or a pointer through.
  subroutine PROTECT_IT(self, name, array, layout, stat, errmsg)
#include "call.inc"
    character(*), intent(in) :: name
    ELEMENT, pointer, intent(in) :: array(..)
    type(perdure_layout), intent(in), optional :: layout
    type(memory) :: seen

    if (.not. associated(array)) then
      call report(refusal(name, "it is not allocated"), stat, errmsg)
      return
    end if
#include "look.inc"
    call report(protect_seen(self, name, seen, layout), stat, errmsg)
  end subroutine PROTECT_IT

  subroutine ADD_IT(self, name, array, layout, stat, errmsg)
#include "call.inc"
    character(*), intent(in) :: name
    ELEMENT, target, intent(in) :: array(..)
    type(perdure_layout), intent(in), optional :: layout
    type(memory) :: seen

#include "look.inc"
    call report(add_seen(self, name, seen, layout), stat, errmsg)
  end subroutine ADD_IT

  subroutine MARK_IT(self, name, array, first, count, stat, errmsg)
#include "call.inc"
    character(*), intent(in) :: name
    ELEMENT, intent(in) :: array(..)
    class(*), intent(in) :: first, count

    call report(mark_elements(self, name, storage_size(array, int64)/8, size(array, kind=int64), &
                              as_int64(first), as_int64(count)), stat, errmsg)
  end subroutine MARK_IT

  subroutine READ_IT(self, name, array, stat, errmsg)
#include "call.inc"
    character(*), intent(in) :: name
    ELEMENT, target, intent(inout) :: array(..)
    type(memory) :: seen

#include "look.inc"
    call report(read_seen(self, name, seen), stat, errmsg)
  end subroutine READ_IT

#undef ELEMENT
#undef STORED_AS
#undef PROTECT_IT
#undef ADD_IT
#undef MARK_IT
#undef READ_IT
