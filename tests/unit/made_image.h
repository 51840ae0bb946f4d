/* For tests that build a PE or Mach-O image byte by byte. Each is laid out the same in a file and in memory.
 */
#pragma once

#include "image/image.h"

#define MADE_IMAGE_SIZE 0x6000

struct made_image {
    uint8_t bytes[MADE_IMAGE_SIZE];
    size_t at;    /* where the next item is put */
    size_t reads; /* made through made_image_in_memory */
};

/* Little-endian. */
void put_number(struct made_image *made, uint64_t value, size_t size);
/* Cut, or filled with zeros, to `size`. */
void put_text(struct made_image *made, const char *text, size_t size);
void put_number_at(struct made_image *made, size_t offset, uint64_t value, size_t size);

struct image *image_of_bytes(struct bytes bytes, enum image_cpu cpu, struct error *error);
struct image *made_image_in_file(const struct made_image *made, struct error *error);
struct image *made_image_in_memory(struct made_image *made, struct error *error);

/* 0 if there is none. */
uint64_t address_of_symbol(struct image *image, const char *name);
/* Opening it must fail in this way, with these words in the message. */
void assert_image_refused(const struct made_image *made, enum error_kind kind, const char *words);
/* Cuts and alters the image in many ways. Each result must be refused with a message, or be safe to use. */
void assert_mutations_are_harmless(const struct made_image *made, const char *symbol, const char *section);
