#include <perdure/far.h>
#include <perdure/heap.h>
#include <perdure/models.h>
#include <perdure/pool.h>
#include <perdure/table.h>

#ifdef WITH_MPI
#include <perdure/perdure_mpi.h>
#else
#include <perdure/perdure.h>
#endif

const perdure_group group = PERDURE_GROUP_INIT;
const perdure_layout layout = PERDURE_LAYOUT_INIT;
const perdure_locator locator = PERDURE_LOCATOR_INIT;
const perdure_serializer serializer = PERDURE_SERIALIZER_INIT;
const perdure_stored stored = PERDURE_STORED_INIT;
const perdure_staleness staleness = PERDURE_STALENESS_INIT;
const perdure_model_query query = PERDURE_MODEL_QUERY_INIT;
const perdure_far_options far_options = PERDURE_FAR_OPTIONS_INIT;
const perdure_far_statistics far_statistics = PERDURE_FAR_STATISTICS_INIT;
