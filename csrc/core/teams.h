/* Sharing the lines of an axis reduction or a scan among threads; see kernels/array/teams.cuh.
 * The choice depends only on sizes and the device, so that results repeat bit for bit. */
#ifndef GK_TEAMS_H
#define GK_TEAMS_H

#include "core/device.h"

#define GK_TEAM_BLOCK 256

/* As gk::Teams. */
typedef struct {
    uint32_t log_size, writes;
    gk_address tickets, partials;
} gk_teams;

typedef struct {
    int log_size;   /* of a team */
    int64_t blocks; /* that it takes to give each line a team */
    int64_t splits; /* how many teams share a line */
} gk_sharing;

/* `turns` is how often one thread alone would load, to get through a line. `across` says that
 * neighbouring lines are nearer in memory than neighbouring elements of a line. A team of a
 * reduction takes `depth` of the array's lines at once, and they count as one. */
gk_sharing gk_share_reduction(const gk_device *device, int64_t lines, int64_t turns, bool across,
                              int depth);
gk_sharing gk_share_scan(const gk_device *device, int64_t lines, int64_t turns, bool across);

#endif
