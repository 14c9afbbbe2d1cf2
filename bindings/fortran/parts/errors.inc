! Turns C's statuses into `stat` and `errmsg`, and takes in integers of any kind.

module perdure_errors
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64
  use perdure_c_api
  use perdure_constants
  implicit none
  private
  public :: report, report_taken, report_found, refusal, as_int64, version_or

  ! Stands for any other argument than an integer. Every call refuses it, and so counts as failed.
  integer(int64), parameter :: no_integer = -1234567890123456789_int64
  character(*), parameter :: no_integer_text = "version -1234567890123456789 "

contains

  ! Like Fortran's own statements, a failure without `stat` ends the program.
  subroutine report(status, stat, errmsg)
    integer(c_status), intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: message

    if (present(stat)) stat = min(status, 0_c_status)
    if (status >= 0) return
    call copy_c_string(c_last_error(), message)
    if (index(message, no_integer_text) > 0) message = "a version must be an integer"
    if (index(message, "[") > 0 .and. status == perdure_error_mismatch) then
      message = message//" (dimensions are in C's order, and offsets count from 0)"
    end if
    if (.not. present(stat)) error stop "perdure: "//message
    if (present(errmsg)) errmsg = message
  end subroutine report

  subroutine report_taken(status, earlier_failure, stat, errmsg)
    integer(c_status), intent(in) :: status
    logical, intent(out), optional :: earlier_failure
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: message

    if (present(earlier_failure)) earlier_failure = status == c_earlier_failure
    if (status == c_earlier_failure .and. present(errmsg)) then
      call copy_c_string(c_last_error(), message)
      errmsg = message
    end if
    call report(status, stat, errmsg)
  end subroutine report_taken

  subroutine report_found(status, given, found, number, stat, errmsg)
    integer(c_status), intent(in) :: status
    integer(int64), intent(in) :: given
    logical, intent(out), optional :: found
    integer(int64), intent(out), optional :: number
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    logical :: has_version

    has_version = status >= 0 .and. status /= c_no_checkpoint
    if (present(found)) found = has_version
    if (present(number)) number = merge(given, -1_int64, has_version)
    call report(status, stat, errmsg)
  end subroutine report_found

  ! The status of a bad argument that the module has found itself.
  integer(c_status) function refusal(name, problem)
    character(*), intent(in) :: name, problem

    refusal = c_fail(int(perdure_error_invalid_argument, c_status), &
                     'region "'//trim(name)//'" is invalid: '//problem//c_null_char)
  end function refusal

  integer(int64) function as_int64(number)
    class(*), intent(in) :: number

    select type (number)
    type is (integer(int8))
      as_int64 = number
    type is (integer(int16))
      as_int64 = number
    type is (integer(int32))
      as_int64 = number
    type is (integer(int64))
      as_int64 = number
    class default
      as_int64 = no_integer
    end select
  end function as_int64

  integer(int64) function version_or(version, default)
    class(*), intent(in), optional :: version
    integer, intent(in) :: default

    version_or = default
    if (present(version)) version_or = as_int64(version)
  end function version_or

end module perdure_errors
