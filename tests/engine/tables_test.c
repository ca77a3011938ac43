/* derive, select if=, dates, sort and encode. tests/interop/tables_test.py compares them with pandas. */
#include <time.h>

#include "engine/core/compare.h"
#include "tests/support/support.h"

static void load_people(void)
{
    write_text("t.csv",
               ",kind,mass (g),id,Sepal.Length\na,x,2,9007199254740993,1\nb,y,NA,9007199254740992,2\n"
               "c,x,4,3,3\nd,,9,4,4\n");
    run("load t.csv");
}

TEST(derive_adds_and_replaces_columns_in_order)
{
    load_people();
    VECTOR("id", 5, 5, 5, 5);
    VECTOR("extra", 10, 20, 30, 40);
    assert_json(
        "u = derive t m=\"fill(`mass (g)`, median(`mass (g)`))\" m=m*2 Sepal.Length=Sepal.Length+m+extra "
        "copy=id one=1 'top mass'=mean(m)",
        "columns", "['mass (g)','id','Sepal.Length','m','copy','one','top mass']");
    assert_json("show u.m", "values", "[4,8,8,18]");
    assert_json("show u.Sepal.Length", "values", "[15,30,41,62]");
    assert_json("show u.copy", "values", "[9007199254740993,9007199254740992,3,4]");
    assert_json("show u.one", "row_names", "['a','b','c','d']");
    assert_json("show u.'top mass'", "values", "[9.5,9.5,9.5,9.5]");
    assert_json("show t.Sepal.Length", "values", "[1,2,3,4]");
    assert_json("derive t \"device\"=1 threads=1; show ans.device", "values", "[1,1,1,1]");
    assert_json("none = select t if=0; derive none a=id+1 b=2 c=\"'x'\"", "shape", "[0,5]");
    assert_json("d = describe t; derive d share=missing/4; show ans.share", "values", "[0.25,0,0]");
    run("derive t root=\"sqrt(Sepal.Length - 3)\"");
    assert_holds(complained(), "2 values of root are undefined");
}

TEST(expressions_choose_and_fill_text)
{
    load_people();
    run("u = derive t size=\"if(`mass (g)` > 3, 'large', kind)\" known=\"fill(kind, 'none')\" "
        "both=\"fill(size, 'x') == known\"");
    assert_json("show u.size", "values", "['x',null,'large','large']");
    assert_json("show u.known", "values", "['x','y','x','none']");
    assert_json("show u.both", "values", "[1,0,0,0]");
    assert_json("count u.size", "value", "['large','x']");
    refused("derive t a=\"if(id, kind, 1)\"", "this is text");
}

TEST(a_bad_derivation_names_its_place_and_the_nearest_name)
{
    load_people();
    VECTOR("three", 1, 2, 3);
    refused("derive t a=1 b=\"2 * knd\"", "in b=", "character 5", "Did you mean kind?");
    refused("derive t a=\"`mass g` + 1\"", "Did you mean `mass (g)`?");
    refused("derive t a=thre", "Did you mean three?");
    refused("derive t a=three", "4 rows", "gives 3");
    refused("derive t a=id + 1", "NAME=EXPRESSION", "double quotes");
    refused("derive three a=1", "needs a table");
    refused("select t if=\"kind == apple\"", "single quotes");
    refused("select t if=kind", "gives text");
    write_text("d.txt", "red apple\npie\n");
    refused("d = load d.txt format=documents; calc d*2", "x = terms d");

    /* The middle of a chain has two parents, and must not be worked out once for every path to it. */
    char chain[400] = "calc ", *end = chain + 5;
    for (int i = 0; i < 30; i++) end = stpcpy(end, "1<(");
    end = stpcpy(end, "1");
    for (int i = 0; i < 30; i++) end = stpcpy(end, ")<1");
    refused(chain, "too long");
}

TEST(select_keeps_the_rows_where_an_expression_is_true)
{
    load_people();
    assert_json("select t if=\"`mass (g)` > 2 or kind == 'x'\"; show ans", "row_names", "['a','c']");
    run("select t if=\"`mass (g)` > 2\"");
    assert_holds(complained(), "missing in 1 row");
    assert_json("select t if=\"id == 9007199254740993\"; show ans", "row_names", "['a']");
    assert_json("select t rows=3,2,0 if=\"(Sepal.Length - 1) * 1e-300\" where=id<4; show ans", "row_names",
                "['c']");
    assert_json("m = add t 0; select m if=\"Sepal.Length % 2 == 0\" columns=2; show ans", "values",
                "[[2],[4]]");
    run("v = generate integers shape=200000 range=0..9; many = table v; a = select many if=v>6 threads=3; b "
        "= select many where=v>6");
    assert_true(kl_values_agree(value_of("a"), value_of("b")));
    assert_json("c = count t.kind; select c if=\"count < 2\"; show ans.value", "values", "['y']");
}

static void assert_dates(const char *cells, const char *format, const char *wanted)
{
    write_text("d.csv", formatted("day\n%s\n", cells).text);
    run("d = load d.csv sep=';' header=yes; d = derive d at=\"24 * date(day%s)\"", format);
    assert_json("calc round(3600*d.at)/3600; show ans", "values", wanted);
}

TEST(dates_are_read_in_every_usual_form)
{
    assert_dates("1970-01-02\n1970/1/2 6:30\n1969-12-31T23:00:00Z\n1970-01-02T00:00:00.0+05:30\n1970-02", "",
                 "[24,30.5,-1,18.5,744]");
    assert_dates(
        "2 January 1970\nJan 2nd, 1970 1:00 PM\n02-JAN-70\nFri, 02 Jan 1970 12:00:00 -0100\nFeb 1970", "",
        "[24,37,24,37,744]");
    assert_dates("02.01.1970\n13.01.1970", "", "[24,288]");
    assert_dates("2/1/1970 12:00 am\n1/13/1970", "", "[744,288]");
    assert_dates("01/01/1970\n02/02/1970", "", "[0,768]");
    assert_dates("19700102\n19700201", "", "[24,744]");
    assert_dates("02/01/1970\n31/02/1970\n02/01/1970 x", ", '%d/%m/%Y'", "[24,null,null]");
    assert_dates("1970 032 00:29:59.999 +0100", ", '%Y %j %H:%M:%S.%f %z'", "[743.5]");
    assert_dates("1970-01-02\n1970-02-29\nsoon\n1970-01-02 24:00", "", "[24,null,null,null]");
    run("derive d at=date(day)");
    assert_holds(complained(), "3 cells are not read as a date");
}

TEST(dates_that_cannot_be_settled_are_refused)
{
    write_text("t.csv",
               "n,either,mixed,word\n1,01/02/2024 8:30,13-01-2024,a\n2,03/04/2024 9:00,01-13-2024,b\n");
    run("load t.csv");
    refused("derive t d=date(either)", "'%d/%m/%Y %H:%M'", "'%m/%d/%Y %H:%M'");
    refused("derive t d=date(mixed)", "13-01-2024", "01-13-2024");
    refused("derive t d=date(word)", "\"a\" is not a date");
    refused("derive t d=\"date(mixed, '%Y')\"", "format '%Y'");
    refused("derive t d=year(mixed)", "year(date(TEXT))");
    refused("select t if=\"mixed < '2024-01-01'\"", "character 7", "date(COLUMN)");
    assert_json("first = select t rows=0; derive first d=month(date(mixed)); show ans.d", "values", "[1]");
}

TEST(the_parts_of_a_date_are_the_c_librarys)
{
    enum { COUNT = 3000 };
    kl_value *days = new_array("days", KL_FLOAT64, COUNT, 0);
    time_t *seconds = scratch(COUNT, sizeof *seconds);
    for (int i = 0; i < COUNT; i++) {
        const int64_t hours = i < 1500 ? 262900 + 24 * i + i % 24 : random_below(140000000) - 70000000;
        seconds[i] = 3600 * hours - i % 2;
        set_element(days, i, (double)seconds[i] / 86400);
    }
    run("t = table days; t = derive t y=year(days) m=month(days) d=day(days) h=hour(days) w=weekday(days)");
    const kl_value *table = value_of("t");
    for (int i = 0; i < COUNT; i++) {
        struct tm parts;
        gmtime_r(&seconds[i], &parts);
        const int wanted[] = {parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday, parts.tm_hour,
                              (parts.tm_wday + 6) % 7};
        for (int f = 0; f < KL_LENGTH(wanted); f++)
            assert_near(kl_real_at(table->fields[1 + f].value, i), wanted[f], 0);
    }
    VECTOR("odd", NAN, INFINITY, 1e300);
    assert_json("calc year(odd); show ans", "values", "[null,null,null]");
}

TEST(sorting_is_stable_with_missing_cells_last)
{
    load_people();
    assert_json("sort t by=-kind; show ans", "row_names", "['b','a','c','d']");
    assert_json("sort t by=kind,-'mass (g)'; show ans", "row_names", "['c','a','b','d']");
    assert_json("sort t by=-1; show ans", "row_names", "['d','c','a','b']");
    assert_json("sort t by=id; show ans", "row_names", "['c','d','b','a']");
    assert_json("m = add t 0; sort m by=-Sepal*; show ans", "row_names", "['d','c','b','a']");
    VECTOR("v", 0.0, INFINITY, NAN, -0.0, -INFINITY);
    run("sorted = sort v");
    assert_memory_equal(value_of("sorted")->data, ((double[]){-INFINITY, 0.0, -0.0, INFINITY, NAN}),
                        5 * sizeof(double));
    refused("sort t", "needs by=");
    refused("sort t by=-knd", "Did you mean kind?");
}

/* Long runs are split by all the threads, and here one bucket holds most of the rows. */
TEST(many_rows_sort_by_skewed_keys)
{
    enum { ROWS = 600000 };
    kl_value *coarse = new_array("coarse", KL_INT64, ROWS, 0), *fine = new_array("fine", KL_FLOAT32, ROWS, 0),
             *places = new_array("place", KL_INT32, ROWS, 0);
    for (int64_t row = 0; row < ROWS; row++) {
        set_element(coarse, row, row % 1000 ? (double)random_below(3) : 1e15 * random_normal());
        set_element(fine, row, row % 7 ? rint(100 * random_normal()) / 8 : (double)NAN);
        set_element(places, row, (double)row);
    }
    run("t = table coarse fine place; t = sort t by=coarse,-fine threads=3");
    const kl_value *order = value_of("t.place");
    for (int64_t i = 1; i < ROWS; i++) {
        const int64_t a = kl_integer_at(order, i - 1), b = kl_integer_at(order, i),
                      rise = kl_integer_at(coarse, b) - kl_integer_at(coarse, a);
        const double x = fmax(kl_real_at(fine, a), -1e9), y = fmax(kl_real_at(fine, b), -1e9);
        assert_true(rise ? rise > 0 : x != y ? x > y : a < b);
    }
}

TEST(encode_gives_each_level_a_column_in_place)
{
    load_people();
    assert_json("u = encode t", "columns", "['kind=x','kind=y','mass (g)','id','Sepal.Length']");
    assert_json("select u columns=kind=*; show ans", "values", "[[1,0],[0,1],[1,0],[0,0]]");
    assert_int_equal(value_of("u.kind=x")->dtype, KL_UINT8);
    assert_json("select t rows=1 columns=kind; encode ans", "columns", "['kind=y']");
    assert_json("derive t n=5*Sepal.Length; select ans columns=n,kind; encode ans columns=n", "columns",
                "['n=5','n=10','n=15','n=20']");
    refused("derive t half=id/2; encode ans columns=half", "column half", "1.5");

    char *lines = scratch(60, 16), *end = stpcpy(lines, "many,few\n");
    for (int i = 0; i < 51; i++) end += snprintf(end, 16, "a%d,b%d\n", i, i % 50);
    write_text("m.csv", lines);
    assert_json("load m.csv; encode m", "text_columns", "['many']");
    run("encode m");
    assert_holds(complained(), "over 50 levels stay text");
    assert_json("encode m columns=many", "shape", "[51,51]");
}

TEST(a_field_serves_as_a_number)
{
    run("x = generate blobs n=90 k=3; s = sweep x k=2..4");
    assert_json("kmeans x k=s.best_k", "k", "3");
    assert_json("pick s", "k", "3");
    assert_json("sweep x k=1,s.best_k..4", "k", "[1,3,4]");
    assert_json("select x rows=s.k", "shape", "[3,2]");
    assert_json("half = calc s.best_k/2; histogram x bins=1 range=0..half", "edges", "[0,1.5]");
    refused("kmeans x k=s.k", "one number");
    refused("kmeans x k=s.metric", "one number");
    refused("kmeans x k=half", "k=1.5 will not do");
    refused("kmeans x k=s.bestk", "Did you mean best_k?");
}

int test_tables(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(derive_adds_and_replaces_columns_in_order),
        LISTED(expressions_choose_and_fill_text),
        LISTED(a_bad_derivation_names_its_place_and_the_nearest_name),
        LISTED(select_keeps_the_rows_where_an_expression_is_true),
        LISTED(dates_are_read_in_every_usual_form),
        LISTED(dates_that_cannot_be_settled_are_refused),
        LISTED(the_parts_of_a_date_are_the_c_librarys),
        LISTED(sorting_is_stable_with_missing_cells_last),
        LISTED(many_rows_sort_by_skewed_keys),
        LISTED(encode_gives_each_level_a_column_in_place),
        LISTED(a_field_serves_as_a_number),
    };
    return cmocka_run_group_tests_name("tables", tests, NULL, NULL);
}
