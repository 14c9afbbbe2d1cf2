! Protecting regions, and marking their changes.

  integer(c_status) function protect_seen(self, name, seen, layout) result(status)
    class(perdure_checkpointer), intent(in) :: self
    character(*), intent(in) :: name
    type(memory), intent(in) :: seen
    type(perdure_layout), intent(in), optional :: layout
    integer(c_int64_t), target :: extents(size(seen%shape), 5)
    type(c_layout) :: described

    status = describe(name, seen, layout, extents, described)
    if (status /= 0) return
    status = c_protect(self%c, trim(name)//c_null_char, seen%address, int(seen%bytes, c_size_t), &
                       described)
  end function protect_seen

  ! For a derived type without pointers or allocatable components: `count` elements, or a scalar.
  subroutine protect_memory(self, name, address, element_size, count, layout, stat, errmsg)
#include "call.inc"
    character(*), intent(in) :: name
    type(c_ptr), intent(in) :: address
    class(*), intent(in) :: element_size
    class(*), intent(in), optional :: count
    type(perdure_layout), intent(in), optional :: layout
    type(memory) :: seen
    integer(int64) :: elements

    seen%address = address
    seen%element_size = as_int64(element_size)
    elements = 1
    if (present(count)) then
      elements = as_int64(count)
      seen%dimensions = 1
      seen%shape(1) = elements
    end if
    if (seen%element_size < 1 .or. elements < 0 .or. &
        elements > huge(elements)/max(seen%element_size, 1_int64)) then
      call report(refusal(name, "its element size or count is out of range"), stat, errmsg)
      return
    end if
    seen%bytes = seen%element_size*elements
    call report(protect_seen(self, name, seen, layout), stat, errmsg)
  end subroutine protect_memory

  subroutine protect_serialized(self, name, object, layout, stat, errmsg)
#include "call.inc"
    character(*), intent(in) :: name
    class(perdure_serializable), pointer, intent(in) :: object
    type(perdure_layout), intent(in), optional :: layout
    type(c_serializer) :: serializer

    if (.not. associated(object)) then
      call report(refusal(name, "it is not allocated"), stat, errmsg)
      return
    end if
    serializer = make_serializer(object)
    serializer%distribution = distribution_of(layout)
    call report(c_protect_serialized(self%c, trim(name)//c_null_char, serializer), stat, errmsg)
  end subroutine protect_serialized

  subroutine unprotect(self, name, stat, errmsg)
#include "call.inc"
    character(*), intent(in) :: name

    call report(c_unprotect(self%c, trim(name)//c_null_char), stat, errmsg)
  end subroutine unprotect

  subroutine expect_marks(self, name, stat, errmsg)
#include "call.inc"
    character(*), intent(in) :: name

    call report(c_expect_marks(self%c, trim(name)//c_null_char), stat, errmsg)
  end subroutine expect_marks

  integer(c_status) function mark_elements(self, name, element_size, elements, first, count)
    class(perdure_checkpointer), intent(in) :: self
    character(*), intent(in) :: name
    integer(int64), intent(in) :: element_size, elements, first, count
    character(120) :: problem

    if (first >= 1 .and. count >= 0 .and. count <= elements - (max(first, 1_int64) - 1)) then
      mark_elements = c_mark_changed(self%c, trim(name)//c_null_char, &
                                     int((first - 1)*element_size, c_size_t), &
                                     int(count*element_size, c_size_t))
      return
    end if
    write (problem, '(3(a, i0), a)') "cannot mark ", count, " elements from element ", first, &
      " of the ", elements, " in region"
    mark_elements = c_fail(int(perdure_error_invalid_argument, c_status), &
                           trim(problem)//' "'//trim(name)//'"'//c_null_char)
  end function mark_elements
