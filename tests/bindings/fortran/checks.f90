! Assertions, and a store that is deleted at the end.

module checks
  use, intrinsic :: iso_c_binding, only: c_associated, c_char, c_null_char, c_ptr
  use perdure
  implicit none
  private
  public :: check, check_failed, make_folder, open_series, options, finish, folder, stat, errmsg

  character(*), parameter :: pattern = "/var/tmp/perdure-test-XXXXXX"
  character(len(pattern)) :: folder
  integer :: stat, failures = 0
  character(400) :: errmsg

contains

  subroutine check(holds, claim)
    logical, intent(in) :: holds
    character(*), intent(in) :: claim

    if (holds) return
    print '("not true: ", a)', claim
    failures = failures + 1
  end subroutine check

  ! About the last call that was given `stat` and `errmsg`.
  subroutine check_failed(expected, text)
    integer, intent(in) :: expected
    character(*), intent(in) :: text

    call check(stat == expected .and. index(errmsg, text) > 0, &
               "a call fails with '"//text//"', and not '"//trim(errmsg)//"'")
    errmsg = ""
  end subroutine check_failed

  subroutine make_folder()
    character(len(pattern) + 1) :: path
    interface
      type(c_ptr) function mkdtemp(template) bind(c)
        import :: c_char, c_ptr
        character(kind=c_char), intent(inout) :: template(*)
      end function mkdtemp
    end interface

    path = pattern//c_null_char
    if (.not. c_associated(mkdtemp(path))) error stop "cannot make a folder"
    folder = path(:len(folder))
  end subroutine make_folder

  type(perdure_options) function options()
    call options%set("persistent", folder//"/store   ")
    call options%set("staging_dir", folder)
    call options%set("mode", "thread")
  end function options

  subroutine open_series(run, name)
    type(perdure_checkpointer), intent(inout) :: run
    character(*), intent(in) :: name

    call perdure_open(run, name, options())
  end subroutine open_series

  subroutine finish(owns_folder)
    logical, intent(in) :: owns_folder

    if (owns_folder) call execute_command_line("rm -rf "//folder)
    if (failures > 0) error stop "some checks failed"
  end subroutine finish

end module checks
