! The arguments and variables of the calls that look for a version.
#include "call.inc"
    class(*), intent(in), optional :: version
    logical, intent(out), optional :: found
    integer(int64), intent(out), optional :: number
    integer(c_int64_t) :: given
    integer(c_status) :: status
