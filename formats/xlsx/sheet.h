/* A worksheet's values, spelled as in a CSV file. */
#pragma once

#include "formats/xlsx/workbook.h"

typedef struct {
    int32_t row, column; /* from 0 */
} kl_sheet_place;

typedef struct {
    kl_texts *cells;        /* those that have a value, in the order of rows and then columns */
    kl_sheet_place *places; /* one for each cell */
    int64_t first_column, end_column, rows;
    int64_t uncomputed; /* formulas with no stored value */
} kl_sheet;

/* Reads at most `max_cells` cells. Free the sheet whatever this returns. */
kl_status kl_read_sheet(const kl_workbook *book, int64_t number, int64_t max_cells, kl_sheet *sheet);
void kl_sheet_free(kl_sheet *sheet);

/* Returns CSV text for kl_free, with a line for each row from the sheet's first. NULL if the job fails. */
char *kl_sheet_as_csv(kl_job *job, const kl_sheet *sheet, int64_t *length);
