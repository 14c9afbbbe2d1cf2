/* Checkpoints of the files that a program writes itself. perdure.h includes this header.
 *
 * Files share a version with regions. They keep their names, subfolders, permission bits and times
 * of modification. A symbolic link is kept if it is relative and stays among the files. Other
 * links, pipes, sockets and devices fail the checkpoint, as does a file that changes during the
 * copy. */
#ifndef PERDURE_FILES_H
#define PERDURE_FILES_H

#include <perdure/status.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct perdure_checkpointer;

/* Between perdure_begin and perdure_commit: gives the absolute path of an empty folder, of this
 * rank's own. The commit adds all that is in it, and fails if this process still has a file there
 * open for writing. Commit and abort delete the folder, and the path with it; until then, asking
 * again gives the same one. If this fails, the commit fails too. */
PERDURE_API perdure_status perdure_files_folder(struct perdure_checkpointer* checkpointer,
                                                const char** folder);

/* Between the same calls, for files that must be written elsewhere: copies at once all that is
 * below the folder `path`, or the file `path` under its base name. The originals are left alone.
 * Two files of one name are an error, as is a folder that holds the store. If this fails, the
 * commit fails too. */
PERDURE_API perdure_status perdure_files_add(struct perdure_checkpointer* checkpointer,
                                             const char* path);

/* Collective. Puts this rank's files of `version`, all checked, in a new folder, and gives its
 * absolute path, and the version's number in the optional `restored`. Or returns
 * PERDURE_NO_CHECKPOINT. Unless it returns PERDURE_OK, `*folder` is NULL.
 *
 * The version is left selected, so that perdure_restore can follow from the same one. Just after
 * that call, PERDURE_SELECTED means the version that it restored. The version must have
 * been written by as many ranks as read it. The folder and the path last until the next commit,
 * abort or restore of files, perdure_files_discard, or the close. */
PERDURE_API perdure_status perdure_files_restore(struct perdure_checkpointer* checkpointer,
                                                 int64_t version, const char** folder,
                                                 int64_t* restored);

enum {
  PERDURE_FILES_ALL_RANKS = 1, /* In place of a list of ranks. */
  PERDURE_FILES_BY_RANK = 2    /* Each writer's files go in a subfolder: "0", "1" and so on. */
};

/* Collective. The same for the files of the `count` writers in `ranks`, on any number of ranks.
 * Each rank passes its own list, which may be empty, and its own `flags`. Without
 * PERDURE_FILES_BY_RANK, two files of one name are an error. */
PERDURE_API perdure_status perdure_files_restore_from(struct perdure_checkpointer* checkpointer,
                                                      int64_t version, const uint32_t* ranks,
                                                      size_t count, uint32_t flags,
                                                      const char** folder, int64_t* restored);

/* Collective. Says that the restored files have been read, and deletes their folder, which may be
 * taking up memory. Until this, perdure_due, perdure_restore, a checkpoint or the close, the end
 * of the job, or perdure_release, counts as a failed restore of their version. */
PERDURE_API perdure_status perdure_files_discard(struct perdure_checkpointer* checkpointer);

#ifdef __cplusplus
}
#endif

#endif
