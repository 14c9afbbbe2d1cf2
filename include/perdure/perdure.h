/* Perdure's C API: checkpoint and restart at memory speed.
 *
 * A checkpointer writes and reads one series, from one thread at a time. Every rank makes the
 * calls marked "collective" in the same order; they wait for the other ranks, and give all of them
 * the same status. Every rank also takes the same checkpoints, but none waits for another to do so.
 *
 * A pointer to a result may be NULL only where it is called optional. */
#ifndef PERDURE_PERDURE_H
#define PERDURE_PERDURE_H

#include <perdure/files.h>
#include <perdure/group.h>
#include <perdure/region.h>
#include <perdure/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The library's release, such as "0.1.0". */
PERDURE_API const char* perdure_version(void);

/* ---- Options ---- */

/* What to open with, beyond the environment. Values are checked by the open. */
typedef struct perdure_options perdure_options;

PERDURE_API perdure_status perdure_options_create(perdure_options** options);
/* Accepts NULL. A checkpointer doesn't need the options that it was opened with. */
PERDURE_API void perdure_options_destroy(perdure_options* options);
/* A setting, as the file would give it. It overrides the environment and the file. */
PERDURE_API perdure_status perdure_options_set(perdure_options* options, const char* key,
                                               const char* value);
/* The settings file, in place of the one that PERDURE_CONFIG names. */
PERDURE_API perdure_status perdure_options_set_file(perdure_options* options, const char* path);
/* Independent processes that use one name in one store each give an id of their own. */
PERDURE_API perdure_status perdure_options_set_owner(perdure_options* options, uint32_t owner);

/* ---- Opening and closing ---- */

typedef struct perdure_checkpointer perdure_checkpointer;

/* Opens the series `name`, of 1 to 127 letters, digits, '_', '.' and '-', for one process.
 * `options` may be NULL. On failure, `*checkpointer` is NULL. */
PERDURE_API perdure_status perdure_open(const char* name, const perdure_options* options,
                                        perdure_checkpointer** checkpointer);
/* Collective. The same for the ranks of `group`, which it takes over even if it fails. For MPI,
 * see perdure_mpi.h. */
PERDURE_API perdure_status perdure_open_group(const char* name, const perdure_group* group,
                                              const perdure_options* options,
                                              perdure_checkpointer** checkpointer);
/* Collective. Does what perdure_wait does, and frees the checkpointer even if that fails. A
 * checkpoint that was begun and not committed is dropped, with a warning. */
PERDURE_API perdure_status perdure_close(perdure_checkpointer* checkpointer);
/* In place of perdure_close, for destructors and error paths: waits for this rank's flushes, logs
 * a failure and frees the checkpointer, without waiting for other ranks. Accepts NULL. */
PERDURE_API void perdure_release(perdure_checkpointer* checkpointer);

/* ---- Protecting ----
 *
 * A region's name is any text of 1 to 4096 bytes. Protecting a name again replaces the region; if
 * that fails, the old one stays. Ranks may protect different regions. Staging is prepared in the
 * background from this moment, so protect early. */

/* Protects `size` bytes, which is what `layout` must add up to. Without a layout they are plain
 * bytes. `data` may be NULL if `size` is 0. */
PERDURE_API perdure_status perdure_protect(perdure_checkpointer* checkpointer, const char* name,
                                           void* data, size_t size, const perdure_layout* layout);
/* The same for `count` elements in one dimension. */
PERDURE_API perdure_status perdure_protect_array(perdure_checkpointer* checkpointer,
                                                 const char* name, void* data, perdure_type type,
                                                 size_t count);
/* Protects a region that is located now, and again at each checkpoint and restore. The locator's
 * context is taken over even if this fails. */
PERDURE_API perdure_status perdure_protect_located(perdure_checkpointer* checkpointer,
                                                   const char* name,
                                                   const perdure_locator* locator);
/* The serializer's context is taken over even if this fails. */
PERDURE_API perdure_status perdure_protect_serialized(perdure_checkpointer* checkpointer,
                                                      const char* name,
                                                      const perdure_serializer* serializer);
PERDURE_API perdure_status perdure_unprotect(perdure_checkpointer* checkpointer, const char* name);

/* ---- Buffers on a GPU ----
 *
 * Any array may lie in CUDA memory, which Perdure tells from its address. A restore waits for all
 * of that GPU's work before it writes, and has ended its copies on return. */

/* By default a checkpoint also begins by waiting for all of the GPU's work. After this call its
 * copies come after what `stream`, a cudaStream_t, has been given by then, so perdure_start doesn't
 * wait. NULL is CUDA's default stream. The stream must outlive the checkpoints. */
PERDURE_API perdure_status perdure_set_stream(perdure_checkpointer* checkpointer, void* stream);

/* ---- Marking changes ----
 *
 * Checkpoints copy only the marked parts of a region that expects marks. A change that isn't marked
 * may not be saved, and nothing says so unless the `check_changes` setting is on. */

/* Promises that every change to a protected array will be marked from now on. The promise outlives
 * protecting the name again, and ends with perdure_unprotect. What Perdure can see for itself needs
 * no mark: a restore, protecting again, and another address or size than at the last checkpoint. */
PERDURE_API perdure_status perdure_expect_marks(perdure_checkpointer* checkpointer,
                                                const char* name);
/* Marks `size` bytes from byte `offset`, before or after they are written, with no checkpoint in
 * between. A located region may have grown, so bytes past its end are no error, and mark it all.
 *
 * Any number of threads may mark at once, also between perdure_start and perdure_fence, but not
 * while another call on this checkpointer is running. */
PERDURE_API perdure_status perdure_mark_changed(perdure_checkpointer* checkpointer,
                                                const char* name, size_t offset, size_t size);

/* ---- Checkpointing ----
 *
 * A version is any number from 0 up; the one written last is the newest. A checkpoint that fails
 * or is aborted on one rank still counts there, so carry on with the next: that version is never
 * offered to any rank. Only a call out of order doesn't count. */

/* Copies every protected region, and returns while the copy is flushed. May return
 * PERDURE_EARLIER_FAILURE. */
PERDURE_API perdure_status perdure_checkpoint(perdure_checkpointer* checkpointer, int64_t version);

/* Starts a checkpoint that is put together region by region, and ended by perdure_commit or
 * perdure_abort. If this fails, it has already ended.
 *
 * Each add copies at once. A name added twice keeps the later bytes. After an add has failed, the
 * commit fails too. */
PERDURE_API perdure_status perdure_begin(perdure_checkpointer* checkpointer, int64_t version);
/* Adds one protected region. */
PERDURE_API perdure_status perdure_add(perdure_checkpointer* checkpointer, const char* name);
PERDURE_API perdure_status perdure_add_all(perdure_checkpointer* checkpointer);
/* Adds a buffer that isn't protected, described as for perdure_protect. */
PERDURE_API perdure_status perdure_add_buffer(perdure_checkpointer* checkpointer, const char* name,
                                              const void* data, size_t size,
                                              const perdure_layout* layout);
/* May return PERDURE_EARLIER_FAILURE. */
PERDURE_API perdure_status perdure_commit(perdure_checkpointer* checkpointer);
PERDURE_API perdure_status perdure_abort(perdure_checkpointer* checkpointer);

/* The first phase of a two-phase checkpoint: runs the callbacks, and returns while the regions are
 * copied in the background. Until perdure_fence, they may be read, but not written or freed. */
PERDURE_API perdure_status perdure_start(perdure_checkpointer* checkpointer, int64_t version);
/* Waits for that copy, if there is one. May return PERDURE_EARLIER_FAILURE. The regions may be
 * written again even if it fails. Each checkpoint and collective call starts with a fence. */
PERDURE_API perdure_status perdure_fence(perdure_checkpointer* checkpointer);

/* Collective. Sets `*due` to 1 if the `interval` setting calls for a checkpoint, and else to 0.
 * The answer was agreed at the previous call, so it is cheap enough for every step. */
PERDURE_API perdure_status perdure_due(perdure_checkpointer* checkpointer, int* due);

/* How safe a version is. */
typedef int32_t perdure_level;
enum {
  PERDURE_LEVEL_NONE = 0,      /* Nothing has been written. */
  PERDURE_LEVEL_STAGED = 1,    /* It survives the process. */
  PERDURE_LEVEL_LOCAL = 2,     /* It survives a reboot. */
  PERDURE_LEVEL_REDUNDANT = 3, /* It survives the loss of the configured number of nodes. */
  PERDURE_LEVEL_DURABLE = 4    /* It survives the loss of all nodes. */
};

/* Collective. Waits until the newest version has reached the best level configured, and gives that
 * in the optional `level`. Fails with any rank's failure since the previous wait. */
PERDURE_API perdure_status perdure_wait(perdure_checkpointer* checkpointer, perdure_level* level);

/* ---- Stepping aside ---- */

/* Collective. Sets `*stop` to 1 if the job is to suspend: `perdure suspend` has asked, its time
 * limit is near, or a signal has come (see the `stop_signals` setting). All ranks get 1 at the same
 * call, and from then on. It is cheap enough for every step. */
PERDURE_API perdure_status perdure_should_stop(perdure_checkpointer* checkpointer, int* stop);

/* Collective. Takes `version`, or with PERDURE_NEWEST no further one, and waits until the job can
 * be resumed from it. It frees the checkpointer even if that fails. The program should then exit
 * with PERDURE_EXIT_SUSPENDED.
 *
 * Under `perdure preempt` it doesn't return: it flushes stdio, gives the regions' memory back as it
 * is saved, and waits for the supervisor to end the process. No other thread may read them then. */
PERDURE_API perdure_status perdure_suspend(perdure_checkpointer* checkpointer, int64_t version);

enum { PERDURE_EXIT_SUSPENDED = 75 };

/* ---- Comparing with a reference run ---- */

typedef int32_t perdure_verdict;
enum {
  PERDURE_VERDICT_SAME = 0,
  /* Nothing has been compared yet, or what is left of some version proves neither of the others. */
  PERDURE_VERDICT_UNDECIDED = 1,
  PERDURE_VERDICT_DIFFERENT = 2
};

typedef struct perdure_comparison {
  size_t struct_size;
  perdure_verdict verdict;
  int64_t agreed_through; /* The last version up to which all agree, or -1. */
  int64_t version;        /* The first that differs, else the first that is undecided, else -1. */
  const char* region;     /* One that makes it so, or "". Valid until the next check or close. */
  uint64_t compared;      /* Versions that both runs have. */
  uint64_t skipped;       /* Versions that the reference lacks. */
} perdure_comparison;

#define PERDURE_COMPARISON_INIT \
  { sizeof(perdure_comparison), PERDURE_VERDICT_UNDECIDED, -1, -1, "", 0, 0 }

/* Collective. Says how all checkpoints since the open compare with those of the run that the
 * `reference` setting names. They are compared in the background, and this waits for that, but not
 * for their flushes. Once the run has left the reference, the answer stays as it is. A version that
 * can't be read fails one call, and is then undecided. `comparison` starts from
 * PERDURE_COMPARISON_INIT. */
PERDURE_API perdure_status perdure_check_reference(perdure_checkpointer* checkpointer,
                                                   perdure_comparison* comparison);

/* ---- Restoring ----
 *
 * All ranks ask for the same version. A damaged newest version gives way, with a warning, to the
 * newest that every rank can read. A store in which none can be read is an error, and never
 * PERDURE_NO_CHECKPOINT.
 *
 * A version that was rejected, or whose last three restores all died or failed in a callback, is
 * passed over in the same way, unless it is asked for by number. */

/* In place of a version's number. */
enum {
  PERDURE_NEWEST = -1,
  PERDURE_SELECTED = -2 /* The selected version if there is one, and else the newest. */
};

/* Collective. Fills every protected region from `version`, gives its number in the optional
 * `restored`, and ends the selection. Or returns PERDURE_NO_CHECKPOINT.
 *
 * Each region must be stored with the same type, and the same shape or global shape; stored regions
 * that aren't protected are ignored. The number of ranks and their boxes may differ from those that
 * were stored, if the old boxes and the new each fill the global array without overlapping.
 *
 * No rank's buffers are touched until that holds on all ranks, and every byte has been checked.
 * Arrays are filled first, and then deserializers run in the order of protection. If a callback or
 * the storage fails at that stage, the state is partly restored. With `check_first = false`, each
 * chunk is checked as it is filled in, so any error may leave it so. */
PERDURE_API perdure_status perdure_restore(perdure_checkpointer* checkpointer, int64_t version,
                                           int64_t* restored);
/* Collective. The same for `count` protected regions, which may differ from rank to rank. The
 * version is left selected, so that the rest can follow from the same one. */
PERDURE_API perdure_status perdure_restore_only(perdure_checkpointer* checkpointer, int64_t version,
                                                const char* const* names, size_t count,
                                                int64_t* restored);

/* Has the next restore of a protected list give this rank `count` items from item `first`. Either
 * all ranks that protect the list choose, and take each item once, or none does. Then each gets its
 * own items back, or an even share if the number of ranks has changed. */
PERDURE_API perdure_status perdure_choose_range(perdure_checkpointer* checkpointer,
                                                const char* name, uint64_t first, uint64_t count);

/* Collective. Declares the version that was last selected or restored, even in vain, unfit to go on
 * from. It is kept, but this job and later ones pass it over, so restoring again gives the one
 * before it. `reason` is optional, and is shown with the version. Ends the selection. */
PERDURE_API perdure_status perdure_reject(perdure_checkpointer* checkpointer, const char* reason);

/* Collective. Finds and checks `version`, and gives its number in the optional `selected`. Or
 * returns PERDURE_NO_CHECKPOINT. The calls below then look at this rank's shard of it, and a
 * restore doesn't search again. It stays selected, and safe from pruning, until another is asked
 * for, perdure_restore succeeds or a checkpoint starts. */
PERDURE_API perdure_status perdure_select(perdure_checkpointer* checkpointer, int64_t version,
                                          int64_t* selected);
/* The number of ranks that wrote it. If this job has another, the calls below see the boxes, the
 * lists, and the other regions of rank 0. */
PERDURE_API perdure_status perdure_stored_ranks(perdure_checkpointer* checkpointer,
                                                uint32_t* ranks);
PERDURE_API perdure_status perdure_stored_count(perdure_checkpointer* checkpointer, size_t* count);
/* `stored` starts from PERDURE_STORED_INIT. */
PERDURE_API perdure_status perdure_stored_at(perdure_checkpointer* checkpointer, size_t index,
                                             perdure_stored* stored);
/* PERDURE_ERROR_NOT_FOUND if there is no such region. */
PERDURE_API perdure_status perdure_stored_find(perdure_checkpointer* checkpointer, const char* name,
                                               perdure_stored* stored);
/* Copies a stored region of any kind to the start of a buffer of `capacity` bytes. It reaches this
 * rank's own shard, and regions of up to 1 MiB that are the same on all ranks. Anything else takes
 * all ranks to fetch, so protect it and use perdure_restore_only. */
PERDURE_API perdure_status perdure_read(perdure_checkpointer* checkpointer, const char* name,
                                        void* buffer, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
