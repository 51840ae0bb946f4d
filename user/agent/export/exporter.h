/* Follows the archive and sends a profile of each interval to one destination, from a bounded queue.
 * It has threads of its own, so that neither sampling nor another destination ever waits for a server. */
#pragma once

#include "agent/archive.h"
#include "agent/export/destination.h"
#include "base/log.h"

struct exporter_options {
    uint64_t interval_ns;
    size_t queue_length; /* when it is full, the oldest profile is dropped */
    const struct log *log;
};

struct exporter_counts {
    const char *destination;
    uint64_t sent;
    uint64_t rejected;
    uint64_t dropped;
    uint64_t failed_attempts;
    uint64_t queued;
};

/* The destination and the archive must outlive it. */
struct exporter *exporter_start(struct destination *destination, struct archive *archive,
                                const struct exporter_options *options);
struct exporter_counts exporter_counts(struct exporter *exporter);

/* Once the archive has ended: has it send what is left, without backing off, until the deadline. */
void exporter_flush(struct exporter *exporter, uint64_t deadline_ns);
/* Waits for that, and logs what was not sent. False if a thread is stuck in a server or a file system: then
 * nothing that it uses may be destroyed. */
bool exporter_wait(struct exporter *exporter);
void exporter_destroy(struct exporter *exporter);
