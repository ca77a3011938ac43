/* The names that AnnData, 10x Genomics, loom and kloupe keep beside an array, for its rows and columns. */
#include "formats/cell_ranger.h"
#include "formats/hdf5/read.h"

kl_texts *kl_hdf5_names_at(const kl_hdf5_file *file, hid_t group, const char *path, int64_t limit)
{
    KL_SCOPED id = H5Oopen(group, path, H5P_DEFAULT);
    kl_hdf5_object found = kl_hdf5_describe(id);
    bool is_list =
        found.object.ndim == 1 && (found.form == KL_HDF5_STRINGS || found.form == KL_HDF5_NUMBERS ||
                                   found.form == KL_HDF5_CODED || found.form == KL_HDF5_RECORDS);
    kl_value *list = is_list ? kl_hdf5_read(file, id, limit) : NULL;
    const kl_value *vector = list && list->kind == KL_TABLE ? kl_get(list, "index") : list;
    kl_texts *names = vector ? kl_names_of_vector(file->job, vector) : NULL;
    kl_release(list);
    return names;
}

/* Before AnnData 0.7, a frame was a dataset of records. */
kl_texts *kl_hdf5_index_of(const kl_hdf5_file *file, hid_t group, const char *frame, int64_t limit)
{
    KL_SCOPED id = H5Oopen(group, frame, H5P_DEFAULT);
    if (kl_hdf5_describe(id).form == KL_HDF5_RECORDS) return kl_hdf5_names_at(file, group, frame, limit);
    return kl_hdf5_has(id, "_index") ? kl_hdf5_names_at(file, id, kl_hdf5_string(id, "_index").text, limit)
                                     : NULL;
}

static void keep_if_fitting(kl_texts **place, kl_texts *names, int64_t count)
{
    if (names && names->count == count && !*place) *place = names;
    else kl_texts_release(names);
}

static void add_anndata_names(const kl_hdf5_file *file, const char *name, kl_value *array, int64_t columns)
{
    /* The frames whose indices name an array's rows and columns. */
    static const struct {
        const char *path, *rows, *columns;
    } annotated[] = {
        {"/X", "/obs", "/var"},         {"/layers/", "/obs", "/var"}, {"/raw/X", "/obs", "/raw/var"},
        {"/raw.X", "/obs", "/raw.var"}, {"/obsm/", "/obs", NULL},     {"/obsp/", "/obs", "/obs"},
        {"/varm/", "/var", NULL},       {"/obs/", "/obs", NULL},      {"/var/", "/var", NULL}};
    const int64_t rows = kl_rows(array);
    for (int i = 0; i < KL_LENGTH(annotated); i++) {
        const char *path = annotated[i].path, *rest = name + strlen(path);
        if (strncmp(name, path, strlen(path)) != 0 ||
            (rest[-1] == '/' ? strchr(rest, '/') != NULL : *rest != '\0'))
            continue;
        keep_if_fitting(&array->row_names, kl_hdf5_index_of(file, file->id, annotated[i].rows, rows), rows);
        if (annotated[i].columns)
            keep_if_fitting(&array->column_names, kl_hdf5_index_of(file, file->id, annotated[i].columns, 0),
                            columns);
    }
}

bool kl_hdf5_is_loom(const kl_hdf5_file *file)
{
    return H5Lexists(file->id, "matrix", H5P_DEFAULT) > 0 &&
           H5Lexists(file->id, "row_attrs", H5P_DEFAULT) > 0 &&
           H5Lexists(file->id, "col_attrs", H5P_DEFAULT) > 0;
}

/* 10x Genomics keeps the names in the matrix's own group, and loom at the root. The first that fit are taken.
 */
static void add_genes_and_cells(const kl_hdf5_file *file, hid_t group, kl_value *array)
{
    static const char *const genes[] = {"features/name",  "gene_names",          "row_attrs/Gene",
                                        "row_attrs/gene", "row_attrs/var_names", "row_attrs/Accession"},
                             *const cells[] = {"barcodes", "col_attrs/CellID", "col_attrs/obs_names"};
    const int64_t rows = kl_rows(array);
    for (int i = 0; i < KL_LENGTH(genes) && !array->row_names; i++)
        keep_if_fitting(&array->row_names, kl_hdf5_names_at(file, group, genes[i], rows), rows);
    for (int i = 0; i < KL_LENGTH(cells) && !array->column_names; i++)
        keep_if_fitting(&array->column_names, kl_hdf5_names_at(file, group, cells[i], 0), kl_columns(array));
    kl_note_genes_in_rows(file->job);
}

void kl_hdf5_add_names(const kl_hdf5_file *file, hid_t id, kl_value *array)
{
    const kl_small_string name = kl_hdf5_name(id);
    const int64_t rows = kl_rows(array), columns = array->ndim == 2 ? kl_columns(array) : -1;
    const bool is_10x = H5Iget_type(id) == H5I_GROUP && H5Lexists(id, "barcodes", H5P_DEFAULT) > 0,
               is_loom = (strcmp(name.text, "/matrix") == 0 || strncmp(name.text, "/layers/", 8) == 0) &&
                         kl_hdf5_is_loom(file);
    if (array->ndim == 2 && (is_10x || is_loom)) add_genes_and_cells(file, is_10x ? id : file->id, array);
    else add_anndata_names(file, name.text, array, columns);
    if (kl_hdf5_has(id, "kloupe_rows"))
        keep_if_fitting(&array->row_names,
                        kl_hdf5_names_at(file, file->id, kl_hdf5_string(id, "kloupe_rows").text, rows), rows);
    if (kl_hdf5_has(id, "kloupe_columns"))
        keep_if_fitting(&array->column_names,
                        kl_hdf5_names_at(file, file->id, kl_hdf5_string(id, "kloupe_columns").text, 0),
                        columns);
    array->is_vectors = array->row_names && strcmp(kl_hdf5_string(id, "kloupe_kind").text, "vectors") == 0;
}
