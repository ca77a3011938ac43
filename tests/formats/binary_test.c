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

TEST(a_file_that_cannot_be_read_says_why)
{
    refused("load absent.h5", "absent.h5", "No such file");
    refused("load /tmp", "folder");
    write_text("empty.csv", "");
    refused("load empty.csv", "no data");
    write_text("book.xlsx", "PK\3\4....");
    refused("load book.xlsx", "CSV");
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
        LISTED(a_file_that_cannot_be_read_says_why),
    };
    return cmocka_run_group_tests_name("binary files", tests, NULL, NULL);
}
