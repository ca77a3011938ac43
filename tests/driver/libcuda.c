/* A stand-in for NVIDIA's driver library, which the real CUDA runtime loads. It has the version that
 * MOCK_VERSION names, and fails to start with the code in MOCK_INIT. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { NOT_SUPPORTED = 801 };

typedef void function(void);

static int number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? (int)strtol(text, NULL, 10) : 0;
}

int cuDriverGetVersion(int *version)
{
    *version = number_in("MOCK_VERSION");
    return 0;
}

int cuInit(unsigned flags)
{
    (void)flags;
    return number_in("MOCK_INIT");
}

static int unsupported(void)
{
    return NOT_SUPPORTED;
}

int cuGetProcAddress_v2(const char *name, function **found, int version, uint64_t flags, int *status)
{
    (void)version, (void)flags;
    *found = strcmp(name, "cuInit") == 0               ? (function *)cuInit
             : strcmp(name, "cuDriverGetVersion") == 0 ? (function *)cuDriverGetVersion
             : strcmp(name, "cuGetProcAddress") == 0   ? (function *)cuGetProcAddress_v2
                                                       : (function *)unsupported;
    if (status) *status = 0;
    return 0;
}
