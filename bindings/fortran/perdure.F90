! Perdure's Fortran API, in Fortran 2018. This file and the folder beside it are all that another
! compiler needs; link the result with libperdure. perdure.h has the contract of each call.

#include "parts/c_api.inc"
#include "parts/errors.inc"
#include "parts/layouts.inc"
#include "parts/options.inc"
#include "parts/serializers.inc"
#include "parts/checkpointer.inc"

module perdure
  use perdure_checkpointers, only: perdure_checkpointer, perdure_comparison, perdure_open, &
                                   perdure_version
  use perdure_constants
  use perdure_layouts, only: perdure_box, perdure_layout, perdure_list, perdure_replicated, &
                             perdure_stored
  use perdure_open_options, only: perdure_options
  use perdure_serializers, only: perdure_serializable
  implicit none
  public
end module perdure
