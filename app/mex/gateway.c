/* [result, details] = gateway(command, {argument...}, {name, value...}, in_matlab_wording)
 *
 * Runs a command through kl_run. `details` has the `device`, the `notes` and the `report`; or, if the command
 * failed, `status` and `error`. All the functions in this folder come through here, so that they share one
 * session, and CUDA starts once. */
#include <mex.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "engine/kloupe.h"

static const mxClassID classes[] = {mxINT8_CLASS,   mxINT16_CLASS,  mxINT32_CLASS,  mxINT64_CLASS,
                                    mxUINT8_CLASS,  mxUINT16_CLASS, mxUINT32_CLASS, mxUINT64_CLASS,
                                    mxSINGLE_CLASS, mxDOUBLE_CLASS};

static kl_session *session;

/* The first failure of the call. After one, the conversions below do nothing. */
static kl_status status;

/* The call's values. Any mx function may leave without returning when memory runs out, and then the next call
 * frees them. */
typedef struct held_value {
    kl_value *value;
    struct held_value *next;
} held_value;
static held_value *held;

static void *checked(void *memory)
{
    if (!memory) mexErrMsgIdAndTxt("kloupe:memory", "there is not enough memory");
    return memory;
}

static bool succeeds(kl_status outcome)
{
    if (status == KL_OK) status = outcome;
    return status == KL_OK;
}

static kl_value **place_to_hold(void)
{
    held_value *added = checked(malloc(sizeof *added));
    *added = (held_value){NULL, held};
    held = added;
    return &added->value;
}

static void free_held(void)
{
    for (held_value *next; held; held = next) {
        next = held->next;
        kl_value_free(held->value);
        free(held);
    }
}

static void close_session(void)
{
    free_held();
    kl_session_close(session);
    session = NULL;
}

static void open_session(void)
{
    session = checked(kl_session_open());
    mexLock(); /* or `clear all` would stop CUDA, and unload code that OpenMP's threads are in */
    mexAtExit(close_session);
}

/* The text is freed when the call ends. */
static const char *text_of(const mxArray *array)
{
    size_t size = 4 * mxGetNumberOfElements(array) + 1;
    char *text = mxCalloc(size, 1);
    mxGetString(array, text, (mwSize)size);
    return text;
}

static kl_type type_of(const mxArray *array)
{
    kl_type type = KL_TYPE_INT8;
    while (type <= KL_TYPE_FLOAT64 && classes[type] != mxGetClassID(array)) type++;
    return type;
}

/* A scalar as an array of no dimensions, which serves as a number. */
static kl_value *take_number(const mxArray *scalar)
{
    kl_value **number = place_to_hold();
    void *copy = memcpy(checked(malloc(8)), mxGetData(scalar), mxGetElementSize(scalar));
    kl_lent_array lent = {copy, KL_HOST_MEMORY, type_of(scalar), 0, NULL, free, copy};
    if (status != KL_OK || !succeeds(kl_value_borrow(session, &lent, number))) free(copy);
    return *number;
}

/* Converts what private/as_value.m leaves: a full real matrix, a cell array of texts, or a struct of such
 * columns. */
static kl_value *take_value(const mxArray *array)
{
    kl_value **value = place_to_hold();
    if (mxIsStruct(array)) {
        int count = mxGetNumberOfFields(array);
        kl_argument *columns = mxCalloc((size_t)count + 1, sizeof *columns);
        for (int i = 0; i < count; i++)
            columns[i] = (kl_argument){.value = take_value(mxGetFieldByNumber(array, 0, i)),
                                       .name = mxGetFieldNameByNumber(array, i)};
        if (status == KL_OK) succeeds(kl_run(session, "table", columns, NULL, value));
    } else if (mxIsCell(array)) {
        int64_t count = (int64_t)mxGetNumberOfElements(array);
        const char **texts = mxCalloc((size_t)count + 1, sizeof *texts);
        for (mwIndex i = 0; i < (mwIndex)count; i++)
            texts[i] = mxIsEmpty(mxGetCell(array, i)) ? NULL : text_of(mxGetCell(array, i));
        if (status == KL_OK) succeeds(kl_value_new_text(session, count, texts, value));
    } else if (status == KL_OK) {
        succeeds(kl_value_new(session, type_of(array), (int64_t)mxGetM(array), (int64_t)mxGetN(array),
                              KL_COLUMN_MAJOR, mxGetData(array), value));
    }
    return *value;
}

/* A scalar after the first argument is a number, as one typed in a command is. */
static const kl_argument *take_arguments(const mxArray *list)
{
    kl_argument *arguments = mxCalloc(mxGetNumberOfElements(list) + 1, sizeof *arguments);
    for (mwIndex i = 0; i < (mwIndex)mxGetNumberOfElements(list); i++) {
        const mxArray *given = mxGetCell(list, i);
        if (mxIsChar(given)) arguments[i].text = text_of(given);
        else if (i > 0 && mxIsNumeric(given) && mxGetNumberOfElements(given) == 1)
            arguments[i].value = take_number(given);
        else arguments[i].value = take_value(given);
    }
    return arguments;
}

static const kl_option *take_options(const mxArray *pairs)
{
    kl_option *options = mxCalloc(mxGetNumberOfElements(pairs) / 2 + 1, sizeof *options);
    for (mwIndex i = 0; 2 * i + 1 < (mwIndex)mxGetNumberOfElements(pairs); i++) {
        const mxArray *given = mxGetCell(pairs, 2 * i + 1);
        options[i].name = text_of(mxGetCell(pairs, 2 * i));
        if (mxIsChar(given)) options[i].text = text_of(given);
        else options[i].array = take_value(given);
    }
    return options;
}

static mxArray *give_text(kl_value *array, int64_t index)
{
    const char *text = NULL;
    succeeds(kl_value_text(array, NULL, index, &text));
    return mxCreateString(text ? text : "");
}

/* A vector becomes a column. Any other array is read with its dimensions reversed, which is its row-major
 * order, and is then permuted back. */
static mxArray *give_array(kl_value *array)
{
    kl_type type = KL_TYPE_FLOAT64;
    int64_t shape[8], rows = 0, columns = 0;
    int ndim = kl_value_dimensions(array, shape);
    succeeds(kl_value_shape(array, NULL, &type, &rows, &columns));
    if (type == KL_TYPE_TEXT && ndim == 0) return give_text(array, 0);

    mwSize reversed[8] = {(mwSize)rows, 1}, length = ndim < 2 ? 2 : (mwSize)ndim;
    for (int i = 0; ndim >= 2 && i < ndim; i++) reversed[i] = (mwSize)shape[ndim - 1 - i];
    mxArray *read = type == KL_TYPE_TEXT ? mxCreateCellArray(length, reversed)
                                         : mxCreateNumericArray(length, reversed, classes[type], mxREAL);
    if (type != KL_TYPE_TEXT) succeeds(kl_value_read(array, NULL, type, mxGetData(read), rows * columns));
    for (int64_t i = 0; type == KL_TYPE_TEXT && i < rows * columns; i++)
        mxSetCell(read, (mwIndex)i, give_text(array, i));
    if (ndim < 2) return read;

    mxArray *permuted, *inputs[] = {read, mxCreateDoubleMatrix(1, (mwSize)ndim, mxREAL)};
    for (int i = 0; i < ndim; i++) ((double *)mxGetData(inputs[1]))[i] = ndim - i;
    mexCallMATLAB(1, &permuted, 2, inputs, "permute");
    mxDestroyArray(read);
    return permuted;
}

static void set_field(mxArray *record, const char *name, mxArray *value)
{
    int number = mxGetFieldNumber(record, name);
    if (number < 0) number = mxAddField(record, name);
    if (number < 0) mexErrMsgIdAndTxt("kloupe:invalid", "a struct cannot have a field called %s", name);
    mxSetFieldByNumber(record, 0, number, value);
}

/* A list becomes a cell array, and a table or a result a struct. */
static mxArray *give_value(kl_value *value)
{
    const char *kind = kl_value_kind(value);
    if (strcmp(kind, "array") == 0 || strcmp(kind, "vectors") == 0 || strcmp(kind, "sequences") == 0)
        return give_array(value);
    int count = 0;
    while (kl_value_field_name(value, count)) count++;
    bool is_list = strcmp(kind, "list") == 0;
    mxArray *given = is_list ? mxCreateCellMatrix((mwSize)count, 1) : mxCreateStructMatrix(1, 1, 0, NULL);
    for (int i = 0; i < count; i++) {
        kl_value **field = place_to_hold();
        if (!succeeds(kl_value_field_at(value, i, field))) break;
        if (is_list) mxSetCell(given, (mwIndex)i, give_value(*field));
        else set_field(given, kl_value_field_name(value, i), give_value(*field));
    }
    return given;
}

static void give_details(mxArray *details)
{
    int count = 0;
    while (kl_session_note(session, count)) count++;
    mxArray *notes = mxCreateCellMatrix((mwSize)count, 1);
    for (int i = 0; i < count; i++) mxSetCell(notes, (mwIndex)i, mxCreateString(kl_session_note(session, i)));
    set_field(details, "device", mxCreateString(kl_session_device(session)));
    set_field(details, "notes", notes);
    kl_value **report = place_to_hold();
    if (succeeds(kl_session_report(session, report))) set_field(details, "report", give_value(*report));
}

static const char *name_of(kl_status failure)
{
    return failure == KL_NO_MEMORY      ? "memory"
           : failure == KL_DEVICE_ERROR ? "device"
           : failure == KL_FILE_ERROR   ? "file"
                                        : "invalid";
}

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[])
{
    if (nlhs != 2 || nrhs != 4)
        mexErrMsgIdAndTxt("kloupe:invalid", "the gateway takes four arguments, and gives two");
    if (!session) open_session();
    free_held();
    status = KL_OK;
    kl_session_set_wording(session, mxGetScalar(prhs[3]) != 0 ? KL_WORDING_MATLAB : KL_WORDING_SHELL);
    const kl_argument *arguments = take_arguments(prhs[1]);
    const kl_option *options = take_options(prhs[2]);
    kl_value **result = place_to_hold();
    if (status == KL_OK) succeeds(kl_run(session, text_of(prhs[0]), arguments, options, result));

    plhs[0] = status == KL_OK ? give_value(*result) : mxCreateDoubleMatrix(0, 0, mxREAL);
    plhs[1] = mxCreateStructMatrix(1, 1, 0, NULL);
    if (status == KL_OK) give_details(plhs[1]);
    if (status != KL_OK) {
        set_field(plhs[1], "status", mxCreateString(name_of(status)));
        set_field(plhs[1], "error", mxCreateString(kl_session_error(session)));
    }
    free_held();
}
