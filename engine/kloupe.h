/* The public face of libkloupe. Outside programs may rely on this header and on no other. */
#pragma once

#define KL_VERSION "0.1.0"

typedef enum {
    KL_OK,
    KL_INVALID,      /* the request or the data does not allow an answer */
    KL_FILE_ERROR,   /* a file is absent, damaged or cannot be written */
    KL_NO_MEMORY,    /* on the host or the GPU */
    KL_DEVICE_ERROR, /* no such GPU, or CUDA failed */
    KL_CANCELLED
} kl_status;
