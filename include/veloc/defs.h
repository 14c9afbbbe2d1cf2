/* The constants of the VeloC API. Their values are part of its binary interface. */
#ifndef PERDURE_VELOC_DEFS_H
#define PERDURE_VELOC_DEFS_H

#define VELOC_SUCCESS (0)
#define VELOC_FAILURE (-1)

/* The size of the buffer that VELOC_Route_file fills. */
#define VELOC_MAX_NAME (1024)

/* Which regions a selective call means: all, those listed, or those not listed. */
#define VELOC_CKPT_ALL (0)
#define VELOC_CKPT_SOME (1)
#define VELOC_CKPT_REST (2)
#define VELOC_RECOVER_ALL (0)
#define VELOC_RECOVER_SOME (1)
#define VELOC_RECOVER_REST (2)

/* The event for veloc::client_t::register_observer: this rank has taken a checkpoint. */
#define VELOC_OBSERVE_CKPT_END (0)

#define PERDURE_VELOC_API __attribute__((visibility("default")))

#endif
