! The calls of files.h. A folder is empty text if the call fails, or finds no checkpoint.

  subroutine files_folder(self, folder, stat, errmsg)
#include "call.inc"
    character(:), allocatable, intent(out) :: folder
    type(c_ptr) :: path
    integer(c_status) :: status

    status = c_files_folder(self%c, path)
    call take_folder(status, path, folder)
    call report(status, stat, errmsg)
  end subroutine files_folder

  subroutine files_add(self, path, stat, errmsg)
#include "call.inc"
    character(*), intent(in) :: path

    call report(c_files_add(self%c, trim(path)//c_null_char), stat, errmsg)
  end subroutine files_add

  subroutine files_restore(self, folder, version, found, number, stat, errmsg)
#include "finding.inc"
    character(:), allocatable, intent(out) :: folder
    type(c_ptr) :: path

    given = -1
    status = c_files_restore(self%c, version_or(version, perdure_selected), path, given)
    call take_folder(status, path, folder)
    call report_found(status, given, found, number, stat, errmsg)
  end subroutine files_restore

  ! Ranks count from 0, as in MPI.
  subroutine files_restore_from(self, folder, ranks, by_rank, version, found, number, stat, errmsg)
#include "finding.inc"
    character(:), allocatable, intent(out) :: folder
    integer, intent(in) :: ranks(:)
    logical, intent(in), optional :: by_rank
    type(c_ptr) :: path

    given = -1
    status = c_files_restore_from(self%c, version_or(version, perdure_selected), &
                                  int(ranks, c_int32_t), size(ranks, kind=c_size_t), &
                                  arrangement(by_rank), path, given)
    call take_folder(status, path, folder)
    call report_found(status, given, found, number, stat, errmsg)
  end subroutine files_restore_from

  subroutine files_restore_all(self, folder, by_rank, version, found, number, stat, errmsg)
#include "finding.inc"
    character(:), allocatable, intent(out) :: folder
    logical, intent(in), optional :: by_rank
    type(c_ptr) :: path

    given = -1
    status = c_files_restore_from(self%c, version_or(version, perdure_selected), [0_c_int32_t], &
                                  0_c_size_t, arrangement(by_rank) + c_files_all_ranks, path, given)
    call take_folder(status, path, folder)
    call report_found(status, given, found, number, stat, errmsg)
  end subroutine files_restore_all

  subroutine files_discard(self, stat, errmsg)
#include "call.inc"

    call report(c_files_discard(self%c), stat, errmsg)
  end subroutine files_discard

  integer(c_int32_t) function arrangement(by_rank)
    logical, intent(in), optional :: by_rank

    arrangement = 0
    if (present(by_rank)) arrangement = merge(c_files_by_rank, 0_c_int32_t, by_rank)
  end function arrangement

  subroutine take_folder(status, path, folder)
    integer(c_status), intent(in) :: status
    type(c_ptr), intent(in) :: path
    character(:), allocatable, intent(out) :: folder

    folder = ""
    if (status == 0) call copy_c_string(path, folder)
  end subroutine take_folder
