/* Reads an input from its start, decompressed if it is gzipped or in zstd. */
#pragma once

#include "formats/input.h"

typedef struct kl_decompressor kl_decompressor;

/* Returns NULL if the job fails. */
kl_decompressor *kl_decompressor_open(kl_job *job, const kl_input *input);

/* Reads the next `bytes` bytes, at most 1 GiB, and reports the job's progress. Returns how many it got, which
 * is fewer only at the end, or if the job fails. */
int64_t kl_decompress(kl_decompressor *from, void *to, int64_t bytes);

/* Takes NULL. */
void kl_decompressor_close(kl_decompressor *from);

/* Sets `compression` from the input's head, and decompresses the head. Damage fails no job here, since it may
 * lie past all that will be read. */
void kl_decompress_head(kl_job *job, kl_input *input);
