#include <hdf5.h>
#include <unistd.h>

#include "tests/support/support.h"

static const char counting_up[] = "[[0,1,2],[3,4,5]]";

TEST(raw_files_take_any_layout_byte_order_and_offset)
{
    write_file("m.dat", (const int16_t[]){0, 1, 2, 3, 4, 5}, 12);
    assert_json("x = load m.dat dtype=int16 shape=2x-1; show x", "values", counting_up);
    assert_json("x = load m.dat dtype=int16 offset=8; show x", "values", "[4,5]");
    assert_json("x = load m.dat dtype=int16 shape=3x2 layout=f limit=2; show x", "values", "[[0,3],[1,4]]");
    assert_json("x = load m.dat dtype=uint16 endian=big limit=2; show x", "values", "[0,256]");
    refused("load m.dat", "12 bytes", "load m.dat dtype=int32");
    refused("load m.dat dtype=int16 shape=5x5", "50 bytes", "has 12");
    refused("load m.dat dtype=float64", "12 bytes", "multiple of the 8");
    refused("load m.dat dtype=int8 offset=13", "past the end");
    refused("load m.dat dtype=int8 shape=4e9x4e9x4e9", "has 12");
}

TEST(a_large_column_major_file_is_turned)
{
    enum { A = 4099, B = 5, C = 7 };
    int32_t *values = scratch((int64_t)A * B * C, sizeof *values);
    for (int32_t i = 0; i < A * B * C; i++) values[i] = (i % A * B + i / A % B) * C + i / A / B;
    write_file("m.bin", values, sizeof *values * A * B * C);
    run("x = load m.bin dtype=int32 shape=%dx%dx%d layout=f", A, B, C);
    const int32_t *loaded = value_of("x")->data;
    for (int32_t i = 0; i < A * B * C; i++) assert_int_equal(loaded[i], i);
}

static void write_npy(const char *dictionary, const void *data, size_t bytes)
{
    char file[512] = "\x93NUMPY\1\0\x76";
    snprintf(file + 10, 119, "%-117s\n", dictionary);
    memcpy(file + 128, data, bytes);
    write_file("x.npy", file, 128 + bytes);
}

TEST(npy_headers_are_read_as_numpy_reads_them)
{
    write_npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 3L), }", "\0\0\0\3\0\1\0\4\0\2\0\5", 12);
    assert_json("load x.npy; show x", "values", counting_up);
    write_npy("{'shape': (4,), 'fortran_order': False, 'descr': '<f2'}",
              (const uint16_t[]){0x3e00, 0xc000, 0x0400, 0x7e00}, 8);
    assert_json("load x.npy; show x", "values", "[1.5,-2,6.103515625e-5,null]");
    write_npy("{'descr': '|b1', 'fortran_order': False, 'shape': (), }", "\1", 1);
    assert_json("load x.npy", "dtype", "'uint8'");
    write_npy("{'descr': '<c16', 'fortran_order': False, 'shape': (0,), }", "", 0);
    refused("load x.npy", "complex");
    write_npy("{'descr': '<f8', 'fortran_order': False, 'shape': (100,), }", "12345678", 8);
    refused("load x.npy", "cut short", "928", "136");
    write_npy("{'descr': '<f8', 'fortran_order': False, 'shape': (-1,), }", "", 0);
    refused("load x.npy", "damaged");
    refused("load x.npy dtype=int8", "dtype= is for raw");
}

static void add_dataset(hid_t file, const char *path, hid_t type, hid_t creation)
{
    hid_t space = H5Screate_simple(2, (const hsize_t[]){2, 3}, NULL), links = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    hid_t dataset = H5Dcreate2(file, path, type, space, links, creation, H5P_DEFAULT);
    if (H5Tget_class(type) != H5T_STRING)
        assert_true(H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                             (const int[]){0, 1, 2, 3, 4, 5}) >= 0);
    H5Dclose(dataset);
    H5Pclose(links);
    H5Sclose(space);
}

TEST(hdf5_datasets_load_however_they_are_stored)
{
    hid_t with_user_block = H5Pcreate(H5P_FILE_CREATE), packed = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_userblock(with_user_block, 1024);
    H5Pset_chunk(packed, 2, (const hsize_t[]){1, 2});
    H5Pset_shuffle(packed);
    H5Pset_deflate(packed, 4);
    hid_t file = H5Fcreate("f.data", H5F_ACC_TRUNC, with_user_block, H5P_DEFAULT);
    add_dataset(file, "plain", H5T_IEEE_F32LE, H5P_DEFAULT);
    add_dataset(file, "g/big", H5T_STD_U16BE, H5P_DEFAULT);
    add_dataset(file, "g/packed", H5T_IEEE_F64LE, packed);
    add_dataset(file, "words", H5T_C_S1, H5P_DEFAULT);
    H5Lcreate_soft("/gone", file, "broken", H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(file);
    H5Pclose(packed);
    H5Pclose(with_user_block);

    assert_json("contents f.data", "path", "['/broken','/g/big','/g/packed','/plain','/words']");
    assert_json("contents f.data", "dtype", "['link','uint16','float64','float32','text']");
    assert_json("x = load f.data path=plain; show x", "values", counting_up);
    assert_json("x = load f.data path=/g/big; show x", "values", counting_up);
    assert_json("x = load f.data path=g/packed limit=1; show x", "values", "[[0,1,2]]");
    refused("load f.data", "path=", "/g/big, /g/packed, /plain");
    refused("load f.data path=g", "group");
    refused("load f.data path=plane", "no plane", "/plain");
    refused("load f.data path=broken", "link", "/gone");
    assert_json("load f.data path=words", "dtype", "'text'");
    assert_int_equal(truncate("f.data", 3000), 0);
    refused("load f.data path=plain", "cut short", "3000");
}

TEST(vecs_rows_start_with_their_length)
{
    write_file("m.ivecs", (const int32_t[]){3, 0, 1, 2, 3, 3, 4, 5}, 32);
    assert_json("load m.ivecs; show m", "values", counting_up);
    write_file("m.bvecs", "\3\0\0\0\0\1\2\3\0\0\0\3\4\5", 14);
    assert_json("load m.bvecs; show m", "values", counting_up);
    write_file("m.fvecs", "\1\0\0\0\0\0\xc0\x3f\1\0\0\0\0\0\0\0", 16);
    assert_json("load m.fvecs limit=1; show m", "values", "[[1.5]]");
    write_file("m.ivecs", (const int32_t[]){3, 0, 1, 2, 2, 3, 4, 5}, 32);
    refused("load m.ivecs", "row 1", "declares 2");
    write_file("m.ivecs", (const int32_t[]){3, 0, 1, 2, 3, 3}, 24);
    refused("load m.ivecs", "cut short");
}

TEST(a_vecs_file_larger_than_memory_is_read_by_blocks)
{
    enum { ROWS = 600000 };
    int32_t(*rows)[3] = scratch(ROWS, sizeof *rows);
    for (int32_t i = 0; i < ROWS; i++) memcpy(rows[i], (const int32_t[]){2, i, -i}, sizeof *rows);
    write_file("m.ivecs", rows, ROWS * sizeof *rows);
    run("set memory=4M; load m.ivecs");
    assert_holds(complained(), "by blocks");
    assert_json("describe m", "mean", "[299999.5,-299999.5]");
    run("set memory=auto");
}

TEST(idx_files_are_big_endian_whatever_their_names)
{
    static const char file[] = "\0\0\x0b\2\0\0\0\2\0\0\0\3\0\0\0\1\0\2\0\3\0\4\0\5";
    write_file("m.dat", file, 24);
    assert_json("load m.dat; show m", "values", counting_up);
    assert_json("load m.dat dtype=int32", "shape", "[6]");
    write_file("m.dat", file, 22);
    refused("load m.dat", "dtype=");
    write_file("t10k-images", file, 22);
    refused("load t10k-images", "cut short", "24", "22");
}

TEST(raw_binary_may_start_like_gzip_by_chance)
{
    write_file("m.dat", (const int32_t[]){559903, 7, 7, 7}, 16);
    assert_json("load m.dat dtype=int32; show m", "values", "[559903,7,7,7]");
    write_file("m.dat.gz", (const int32_t[]){559903, 7, 7, 7}, 16);
    refused("load m.dat.gz dtype=int32", "gzipped");
}

TEST(a_dense_npz_keeps_its_names)
{
    write_text("t.csv", ",a,b\np,1,2\nq,3,4\n");
    run("t = load t.csv; x = calc 't + 1'; save x x.npz; y = load x.npz; save y y.csv; z = load x.npz "
        "limit=1; save z z.csv");
    assert_string_equal(file_text("y.csv"), ",a,b\np,2,3\nq,4,5\n");
    assert_string_equal(file_text("z.csv"), ",a,b\np,2,3\n");
}

TEST(a_foreign_file_is_called_what_it_is)
{
    static const char *const cases[][3] = {
        {"m.dat", "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n", "Git LFS"},
        {"old.xls", "\xd0\xcf\x11\xe0\xa1\xb1", "old Excel"},
        {"book.ods", "PK\3\4", "not .xlsx"},
        {"t.csv.bz2", "BZh61AY&SY", "bzip2"},
        {"t.csv", "\n\n<!DOCTYPE html>\n<html>", "web page"},
        {"page.csv", "<html>\n<body>\n", "web page"},
        {"export.xls", "<table border=\"1\">\n<tr>\n", "table in HTML"},
        {"t.dta", "<stata_dta><header>", "Stata"}};
    for (int i = 0; i < KL_LENGTH(cases); i++) {
        write_text(cases[i][0], cases[i][1]);
        refused(formatted("load %s", cases[i][0]).text, cases[i][2]);
    }
    refused("load m.dat format=raw dtype=uint8", "Git LFS");
    write_text("t.csv", "PAR1,ORC\n1,2\n");
    assert_json("load t.csv", "shape", "[1,2]");
}

TEST(no_error_advises_a_format_that_would_misread)
{
    write_text("m.mtx", "%%MatrixMarket matrix array real general\n1 1\n5\n");
    write_npy("{'descr': '|u1', 'fortran_order': False, 'shape': (), }", "\1", 1);
    static const char *const commands[] = {"load m.mtx offset=4", "load x.npy dtype=int8",
                                           "load x.npy skip=1"};
    for (int i = 0; i < KL_LENGTH(commands); i++) {
        refused(commands[i], "Leave it out");
        assert_null(strstr(complained(), "format="));
    }
}

TEST(a_file_that_cannot_be_read_says_why)
{
    refused("load absent.h5", "absent.h5", "No such file");
    refused("load /tmp", "folder");
    write_text("empty.csv", "");
    refused("load empty.csv", "no data");
    write_text("book.xlsx", "PK\3\4....");
    refused("load book.xlsx", "damaged", "workbook");
    write_file("stub.h5", "\x89HD\0", 4);
    refused("load stub.h5", "not HDF5");
}

int test_binary_files(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(raw_files_take_any_layout_byte_order_and_offset),
        LISTED(a_large_column_major_file_is_turned),
        LISTED(npy_headers_are_read_as_numpy_reads_them),
        LISTED(hdf5_datasets_load_however_they_are_stored),
        LISTED(vecs_rows_start_with_their_length),
        LISTED(a_vecs_file_larger_than_memory_is_read_by_blocks),
        LISTED(idx_files_are_big_endian_whatever_their_names),
        LISTED(raw_binary_may_start_like_gzip_by_chance),
        LISTED(a_dense_npz_keeps_its_names),
        LISTED(a_foreign_file_is_called_what_it_is),
        LISTED(no_error_advises_a_format_that_would_misread),
        LISTED(a_file_that_cannot_be_read_says_why),
    };
    return cmocka_run_group_tests_name("binary files", tests, NULL, NULL);
}
