#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "engine/similarity/documents.h"
#include "tests/support/support.h"

/* Like "a:1 b:2|c:1", for the documents d. */
static void assert_bags(const char *wanted)
{
    const kl_value *bags = kl_documents(value_of("d")), *starts = kl_get(bags, "starts");
    kl_small_string got = {""};
    for (int64_t row = 0; row + 1 < kl_elements(starts); row++) {
        if (row > 0) got = formatted("%s|", got.text);
        for (int64_t first = kl_integer_at(starts, row), at = first; at < kl_integer_at(starts, row + 1);
             at++)
            got = formatted("%s%s%s:%g", got.text, at > first ? " " : "",
                            kl_text_at(kl_get(bags, "terms"), at), kl_real_at(kl_get(bags, "weights"), at));
    }
    assert_string_equal(got.text, wanted);
}

TEST(one_set_of_vectors_loads_however_it_was_saved)
{
    static const char *const forms[] = {
        "a 1 0 0 0 0.5\n7 0 -2 0 0 0\n# 0 0 0 0 0\n",
        "3 5\na 1 0 0 0 0.5 \n7 0 -2 0 0 0 \n# 0 0 0 0 0 \n",
        "\357\273\2773 5\r\na\t1.0\t0\t0\t0\t5e-1\r\n\r\n7 0 -2. 0 0 0\r\n# 0 0 0 0 0",
        "a  +1 0 0 0 .5\r7 0 -2 0 0 0\r# 0 0 0 0 0\ra 9 9 9 9 9\r",
    };
    for (int i = 0; i < KL_LENGTH(forms); i++) {
        write_text("v.txt", forms[i]);
        assert_json("load v.txt", "kind", "'vectors'");
        assert_json("show v", "values", "[[1,0,0,0,0.5],[0,-2,0,0,0],[0,0,0,0,0]]");
        assert_json("show v", "row_names", "['a','7','#']");
    }
    assert_json("load v.txt limit=2", "shape", "[2,5]");
    assert_json("select v rows=0", "kind", "'vectors'");
    write_text("v.txt", "a 1 0 0 0 0.12345678901\n");
    assert_json("load v.txt", "dtype", "'float64'");
    write_text("v.txt", "1 1 0 0 0 0.5\n2 0 0 0 0 0\n");
    assert_json("load v.txt", "kind", "'array'");
}

TEST(binary_vectors_load_with_or_without_line_ends)
{
    for (int ends = 0; ends < 2; ends++) {
        gzFile file = gzopen("v.bin.gz", "wb");
        gzprintf(file, "9000 40\n");
        for (int row = 0; row < 9000; row++) {
            gzprintf(file, "w%d\xc3 ", row);
            for (int j = 0; j < 40; j++) gzwrite(file, &(float){(float)(row + j)}, sizeof(float));
            if (ends) gzputc(file, '\n');
        }
        gzclose(file);
        assert_json("load v.bin.gz limit=3", "shape", "[3,40]");
        assert_json("load v.bin.gz", "shape", "[9000,40]");
        assert_near(kl_real_at(value_of("v"), 9000 * 40 - 1), 8999 + 39, 0);
    }
    write_file("v.bin", "2 1\na \0\0\0\0b \0\0", 14);
    refused("load v.bin", "declares 2", "has 1");
}

TEST(a_word_may_hold_spaces)
{
    write_text("v.txt", "3 2\nnew york 1 2\n. . . 3 4\nfig 5 6\n");
    assert_json("load v.txt; show v", "row_names", "['new york','. . .','fig']");
    assert_json("show v", "values", "[[1,2],[3,4],[5,6]]");
    write_text("v.txt", "Ada King 1 2 3 4 5\nAlan Turing 1 2 3 4 5\n");
    assert_json("load v.txt", "kind", "'table'");
}

TEST(a_table_that_looks_like_vectors_keeps_its_digits)
{
    FILE *file = fopen("v.txt", "w");
    for (int row = 0; row < 5000; row++) fprintf(file, "sample%d 0.123456791 2 3 4 %d\n", row, row);
    fflush(file);
    assert_json("load v.txt", "dtype", "'float32'");
    fputs("last 1 2 3 4 20240101\n", file);
    fclose(file);
    run("load v.txt");
    assert_holds(complained(), "format=csv");
    assert_near(kl_real_at(value_of("v"), 5001 * 5 - 1), 20240101, 0);
    write_text("v.txt", "a 1 2 3 4 5\nb 1 2 NA 4 5\n");
    refused("load v.txt", "line 2", "format=csv");
}

TEST(json_lines_from_python_keep_their_numbers)
{
    write_text("d.jsonl",
               "{\"text\":\"\\\"NaN\\\" NaN\",\"id\":null,\"x\":NaN,\"big\":18446744073709551615}\n"
               "{\"text\":NaN,\"id\":9007199254740993,\"x\":-Infinity,\"big\":1}\n");
    assert_json("load d.jsonl column=text; show d.id", "values", "[null,'9007199254740993']");
    assert_json("show d.big", "values", "['18446744073709551615','1']");
    assert_bags("nan:2|");
    assert_true(isnan(kl_real_at(value_of("d.x"), 0)) && kl_real_at(value_of("d.x"), 1) == -(double)INFINITY);
}

TEST(text_without_spaces_between_words_is_noted)
{
    write_text("d.txt", "我喜欢猫。\n今天天气很好\n");
    run("load d.txt format=documents");
    assert_holds(complained(), "\"今天天气很好\" is one term");
    write_text("d.txt", "我 喜欢 猫\n");
    run("load d.txt format=documents");
    assert_null(strstr(complained(), "one term"));
    assert_bags("喜欢:1 我:1 猫:1");
}

TEST(a_bad_line_of_vectors_is_named)
{
    write_text("v.vec", "a 1 2\nb 1.0 2.0 3.0\n");
    refused("load v.vec", "line 2", "3 numbers", "2");
    write_text("v.vec", "a 1 2\n\nnew 1 york\n");
    refused("load v.vec", "line 3", "york");
    write_text("v.vec", "a 1 2\nb nan 2\n");
    refused("load v.vec", "line 2", "nan");
    write_text("v.vec", "3 2\na 1 2\n");
    refused("load v.vec", "declares 3", "cut short");
    write_text("v.vec", "1 2000000000\na 1 2\n");
    refused("load v.vec", "line 2");
}

TEST(numbers_are_correctly_rounded)
{
    enum { COUNT = 60000 };
    double *wanted = scratch(COUNT, sizeof *wanted);
    FILE *file = fopen("v.vec", "w");
    for (int i = 0; i < COUNT; i++) {
        /* Every other one is all but halfway between two float64s. */
        double near = random_normal() * pow(10, (double)random_below(24) - 12);
        long double value = i % 2 ? near : ((long double)near + nextafter(near, 0)) / 2;
        kl_small_string text = formatted(i % 3 ? "%.*Lg" : "%.*Le", 15 + i % 5, value);
        wanted[i] = strtod(text.text, NULL);
        fprintf(file, "w%d %s\n", i, text.text);
    }
    fclose(file);
    run("load v.vec; t = load v.vec format=csv header=no");
    assert_memory_equal(value_of("v")->data, wanted, COUNT * sizeof *wanted);
    assert_memory_equal(value_of("t.column_1")->data, wanted, COUNT * sizeof *wanted);
}

TEST(terms_are_runs_of_letters_marks_and_digits)
{
    write_text("d.txt", "Cafe\xcc\x81 CAF\xc3\x89, b2b_x\n\nThe cat's Stra\xc3\x9f"
                        "e\xe2\x80\x94the end\n");
    run("load d.txt format=documents");
    assert_bags("b2b:1 café:2 x:1||cat:1 end:1 s:1 strasse:1 the:2");
    assert_holds(complained(), "row 1");
    run("load d.txt case=keep stopwords=english");
    assert_bags("CAFÉ:1 Café:1 b2b:1 x:1||Straße:1 cat:1 end:1");
    write_text("stop.txt", "CAT\r\nend x\r\n");
    run("load d.txt stopwords=stop.txt; d = select d rows=2,0");
    assert_bags("s:1 strasse:1 the:2|b2b:1 café:2");
    assert_json("load d.txt format=documents limit=1", "shape", "[1,3]");
    refused("load d.txt stopwords=absent.txt", "absent.txt");
}

TEST(documents_come_from_columns_maps_and_folders)
{
    write_text("d.csv", "id;body;label\n1;\"one, two\nthree\";a\n2;null;b\n");
    assert_json("load d.csv column=body; show d.label", "values", "['a','b']");
    assert_bags("one:1 three:1 two:1|null:1");
    refused("load d.csv column=text", "text", "body");
    write_text("d.jsonl",
               "{\"text\":\"a b\",\"id\":9007199254740993,\"tags\":[]}\n\n{\"text\":\"\\u00e9\",\"id\":2}\n");
    assert_json("load d.jsonl column=text; show d.id", "values", "[9007199254740993,2]");
    assert_bags("a:1 b:1|é:1");
    refused("load d.jsonl", "line 1", "column=text");
    write_text("d.jsonl", "{\"New York\": 0.5, \"a\": -2}\n{}\n");
    run("load d.jsonl");
    assert_bags("New York:0.5 a:-2|");
    write_text("d.jsonl", "{\"a\": 1}\n{\"a\": \n");
    refused("load d.jsonl", "line 2");

    assert_int_equal(mkdir("d", 0700) | mkdir("d/pets", 0700), 0);
    write_text("d/pets/cat.txt", "cat\ncat");
    write_text("d/b.txt", "");
    write_text("d/.hidden", "no");
    assert_json("load d/; show d.label", "values", "[null,'pets']");
    assert_json("show d", "row_names", "['b.txt','pets/cat.txt']");
    assert_bags("|cat:2");
    assert_int_equal(unlink("d/pets/cat.txt") | unlink("d/b.txt") | unlink("d/.hidden") | rmdir("d/pets"), 0);
    refused("load d", "no documents");
    assert_int_equal(rmdir("d"), 0);
}

TEST(a_score_of_long_documents_is_explained)
{
    FILE *file = fopen("long.txt", "w");
    for (int term = 0; term < 60000; term++) fprintf(file, "t%d ", term);
    fputs("t7\n", file);
    for (int term = 0; term < 60000; term += 2) fprintf(file, "t%d ", term + 1);
    fclose(file);
    write_text("v.vec", "t1 1 0\nt2 1 0\nt3 0 1\n");
    run("d = load long.txt format=documents; v = load v.vec");
    assert_json("similarity d vectors=v normalize=no explain=0,1", "total_contribution", "30002");
    assert_json("similarity d vectors=v normalize=no explain=1,0", "total_contribution", "30002");
}

int test_word_files(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(one_set_of_vectors_loads_however_it_was_saved),
        LISTED(binary_vectors_load_with_or_without_line_ends),
        LISTED(a_word_may_hold_spaces),
        LISTED(a_table_that_looks_like_vectors_keeps_its_digits),
        LISTED(json_lines_from_python_keep_their_numbers),
        LISTED(text_without_spaces_between_words_is_noted),
        LISTED(a_bad_line_of_vectors_is_named),
        LISTED(numbers_are_correctly_rounded),
        LISTED(terms_are_runs_of_letters_marks_and_digits),
        LISTED(documents_come_from_columns_maps_and_folders),
        LISTED(a_score_of_long_documents_is_explained),
    };
    return cmocka_run_group_tests_name("vectors and documents", tests, NULL, NULL);
}
