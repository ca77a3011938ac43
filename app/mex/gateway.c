/* result = gateway(command, {matrix...}, {name, value...}, {field...})
 *
 * Runs one of kloupe.h's commands, and gives a struct of those fields that its result has, with `device` and
 * `notes`; or of `status` and `error`. A matrix comes transposed, and a result that is one is the field
 * `value`. The functions in this folder all come through here, so that they share one session, and CUDA
 * starts once. */
#include <mex.h>
#include <stdbool.h>
#include <string.h>

#include "engine/kloupe.h"

enum { MAX_OPTIONS = 32, MAX_VALUES = MAX_OPTIONS + 3 };

static const mxClassID classes[] = {mxINT8_CLASS,   mxINT16_CLASS,  mxINT32_CLASS,  mxINT64_CLASS,
                                    mxUINT8_CLASS,  mxUINT16_CLASS, mxUINT32_CLASS, mxUINT64_CLASS,
                                    mxSINGLE_CLASS, mxDOUBLE_CLASS};

static kl_session *session;

/* Any mx function may leave without returning, when memory runs out. Then the next call frees these. */
static kl_value *held[MAX_VALUES];
static int held_count;

static void free_held(void)
{
    while (held_count) kl_value_free(held[--held_count]);
}

static void close_session(void)
{
    free_held();
    kl_session_close(session);
    session = NULL;
}

static void open_session(void)
{
    session = kl_session_open();
    if (!session) mexErrMsgIdAndTxt("kloupe:memory", "there is not enough memory to start");
    mexLock(); /* or `clear all` would stop CUDA, and unload code that OpenMP's threads are in */
    mexAtExit(close_session);
}

static kl_value **place_to_hold(void)
{
    held[held_count] = NULL;
    return &held[held_count++];
}

/* The caller has made it full, real and numeric. */
static kl_status take_matrix(const mxArray *array, kl_value **matrix)
{
    kl_type type = KL_TYPE_INT8;
    while (type <= KL_TYPE_FLOAT64 && classes[type] != mxGetClassID(array)) type++;
    return kl_value_new(session, type, (int64_t)mxGetM(array), (int64_t)mxGetN(array), KL_COLUMN_MAJOR,
                        mxGetData(array), matrix);
}

/* It is freed when the call ends. */
static const char *text_of(const mxArray *array)
{
    size_t size = 4 * mxGetNumberOfElements(array) + 1;
    char *text = mxCalloc(size, 1);
    mxGetString(array, text, (mwSize)size);
    return text;
}

static kl_status take_options(const mxArray *pairs, kl_option *options)
{
    kl_status status = KL_OK;
    for (mwIndex i = 0; status == KL_OK && 2 * i < (mwIndex)mxGetNumberOfElements(pairs); i++) {
        const mxArray *value = mxGetCell(pairs, 2 * i + 1);
        kl_value **matrix = place_to_hold();
        if (!mxIsChar(value)) status = take_matrix(value, matrix);
        options[i] = (kl_option){text_of(mxGetCell(pairs, 2 * i)), mxIsChar(value) ? text_of(value) : NULL, 0,
                                 *matrix};
    }
    return status;
}

static kl_status run(const char *command, const mxArray *matrices, const mxArray *pairs, kl_value **result)
{
    kl_option options[MAX_OPTIONS + 1] = {{0}};
    kl_value **first = place_to_hold(), **second = place_to_hold();
    kl_status status = take_options(pairs, options);
    if (status == KL_OK) status = take_matrix(mxGetCell(matrices, 0), first);
    if (status == KL_OK && mxGetNumberOfElements(matrices) > 1)
        status = take_matrix(mxGetCell(matrices, 1), second);
    if (status != KL_OK) return status;
    if (strcmp(command, "sweep") == 0) return kl_run_sweep(*first, options, result);
    if (strcmp(command, "kmeans") == 0) return kl_run_kmeans(*first, options, result);
    if (strcmp(command, "silhouette") == 0) return kl_run_silhouette(*first, *second, options, result);
    if (strcmp(command, "count") == 0) return kl_run_count(*first, options, result);
    return kl_run_add(*first, *second, options, result);
}

static void set_field(mxArray *record, const char *name, mxArray *value)
{
    mxSetFieldByNumber(record, 0, mxAddField(record, name), value);
}

static kl_status give_field(mxArray *record, kl_value *result, const char *field)
{
    kl_type type;
    int64_t rows, columns;
    if (kl_value_shape(result, field, &type, &rows, &columns) != KL_OK) return KL_OK;
    mxArray *array = mxCreateNumericMatrix((mwSize)columns, (mwSize)rows, classes[type], mxREAL);
    kl_status status = kl_value_read(result, field, type, mxGetData(array), rows * columns);
    set_field(record, field ? field : "value", array);
    return status;
}

static kl_status give_result(mxArray *record, kl_value *result, const mxArray *fields)
{
    kl_status status = give_field(record, result, NULL);
    for (mwIndex i = 0; status == KL_OK && i < (mwIndex)mxGetNumberOfElements(fields); i++)
        status = give_field(record, result, text_of(mxGetCell(fields, i)));
    int count = 0;
    while (kl_session_note(session, count)) count++;
    mxArray *notes = mxCreateCellMatrix((mwSize)count, 1);
    for (int i = 0; i < count; i++) mxSetCell(notes, (mwIndex)i, mxCreateString(kl_session_note(session, i)));
    set_field(record, "device", mxCreateString(kl_session_device(session)));
    set_field(record, "notes", notes);
    return status;
}

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[])
{
    if (nlhs > 1 || nrhs != 4 || mxGetNumberOfElements(prhs[2]) > 2 * (size_t)MAX_OPTIONS)
        mexErrMsgIdAndTxt("kloupe:invalid", "there are too many options");
    if (!session) open_session();
    free_held();
    mxArray *record = mxCreateStructMatrix(1, 1, 0, NULL);
    kl_value **result = place_to_hold();
    kl_status status = run(text_of(prhs[0]), prhs[1], prhs[2], result);
    if (status == KL_OK) status = give_result(record, *result, prhs[3]);
    free_held();
    if (status != KL_OK) {
        set_field(record, "status",
                  mxCreateString(status == KL_NO_MEMORY      ? "memory"
                                 : status == KL_DEVICE_ERROR ? "device"
                                                             : "invalid"));
        set_field(record, "error", mxCreateString(kl_session_error(session)));
    }
    plhs[0] = record;
}
