! Selecting, inspecting and restoring a version.

  subroutine restore(self, version, found, number, stat, errmsg)
#include "finding.inc"

    given = -1
    status = c_restore(self%c, version_or(version, perdure_selected), given)
    call report_found(status, given, found, number, stat, errmsg)
  end subroutine restore

  subroutine restore_only(self, names, version, found, number, stat, errmsg)
#include "finding.inc"
    character(*), intent(in) :: names(:)
    character(len(names) + 1, kind=c_char), target :: texts(size(names))
    type(c_ptr) :: addresses(size(names))
    integer :: i

    do i = 1, size(names)
      texts(i) = trim(names(i))//c_null_char
      addresses(i) = c_loc(texts(i))
    end do
    given = -1
    status = c_restore_only(self%c, version_or(version, perdure_selected), addresses, &
                            size(names, kind=c_size_t), given)
    call report_found(status, given, found, number, stat, errmsg)
  end subroutine restore_only

  subroutine choose_range(self, name, first, count, stat, errmsg)
#include "call.inc"
    character(*), intent(in) :: name
    class(*), intent(in) :: first, count
    integer(int64) :: from, items

    from = as_int64(first)
    items = as_int64(count)
    if (from < 1 .or. items < 0) then
      call report(refusal(name, "its range needs a first item from 1, and a count from 0"), &
                  stat, errmsg)
    else
      call report(c_choose_range(self%c, trim(name)//c_null_char, from - 1, items), stat, errmsg)
    end if
  end subroutine choose_range

  subroutine reject(self, reason, stat, errmsg)
#include "call.inc"
    character(*), intent(in), optional :: reason

    if (present(reason)) then
      call report(c_reject(self%c, trim(reason)//c_null_char), stat, errmsg)
    else
      call report(c_reject(self%c, c_null_char), stat, errmsg)
    end if
  end subroutine reject

  subroutine select(self, version, found, number, stat, errmsg)
#include "finding.inc"

    given = -1
    status = c_select(self%c, version_or(version, perdure_newest), given)
    call report_found(status, given, found, number, stat, errmsg)
  end subroutine select

  subroutine stored_ranks(self, ranks, stat, errmsg)
#include "call.inc"
    integer, intent(out) :: ranks
    integer(c_int32_t) :: writers

    writers = 0
    call report(c_stored_ranks(self%c, writers), stat, errmsg)
    ranks = writers
  end subroutine stored_ranks

  subroutine stored_all(self, regions, stat, errmsg)
#include "call.inc"
    type(perdure_stored), allocatable, intent(out) :: regions(:)
    type(c_stored) :: region
    integer(c_size_t) :: count, i
    integer(c_status) :: status

    count = 0
    status = c_stored_count(self%c, count)
    allocate (regions(count))
    region%struct_size = c_sizeof(region)
    do i = 1, count
      if (status == 0) status = c_stored_at(self%c, i - 1, region)
      if (status == 0) call translate_stored(region, regions(i))
    end do
    call report(status, stat, errmsg)
  end subroutine stored_all

  ! Without `found`, a region that isn't there is an error.
  subroutine stored_find(self, name, stored, found, stat, errmsg)
#include "call.inc"
    character(*), intent(in) :: name
    type(perdure_stored), intent(out) :: stored
    logical, intent(out), optional :: found
    type(c_stored) :: region
    integer(c_status) :: status

    region%struct_size = c_sizeof(region)
    status = c_stored_find(self%c, trim(name)//c_null_char, region)
    if (status == 0) call translate_stored(region, stored)
    if (present(found)) then
      found = status == 0
      if (status == perdure_error_not_found) status = 0
    end if
    call report(status, stat, errmsg)
  end subroutine stored_find

  integer(c_status) function read_seen(self, name, seen) result(status)
    class(perdure_checkpointer), intent(in) :: self
    character(*), intent(in) :: name
    type(memory), intent(in) :: seen
    type(c_stored) :: region

    region%struct_size = c_sizeof(region)
    status = c_stored_find(self%c, trim(name)//c_null_char, region)
    if (status /= 0) return
    if (.not. seen%is_contiguous) then
      status = refusal(name, "the array to read it into is not contiguous")
    else if (region%element_size /= seen%element_size .or. &
             all(region%element_type /= [seen%element_type, perdure_opaque])) then
      status = c_fail(int(perdure_error_mismatch, c_status), &
                      'region "'//trim(name)//'" has elements of another type'//c_null_char)
    else
      status = c_read(self%c, trim(name)//c_null_char, seen%address, int(seen%bytes, c_size_t))
    end if
  end function read_seen
