/* Finds the interpreters of a started CPython by their shape alone. */
#pragma once

#include "python/locate/probe.h"

struct scan {
    struct probe probe;
    const struct vector *regions;
    const struct image_range *data; /* where the image's variables are in the process */
    size_t data_count;
};

/* The variable that heads the list of interpreters, or 0. */
uint64_t scan_data(struct scan *scan);
/* Up to 3.6: the variable beside `head` that names the holder of the GIL, or 0. It shows only while held. */
uint64_t scan_current_thread(struct scan *scan, uint64_t head);
/* A word that points to the main interpreter for as long as its oldest thread lives, or 0. */
uint64_t scan_heap(struct scan *scan);
