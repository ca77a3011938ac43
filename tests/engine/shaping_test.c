#include "tests/support/reference.h"
#include "tests/support/support.h"

static void load_table(void)
{
    write_text("t.csv",
               ",kind,\"mass "
               "(g)\",id,flat\na,x,2,9007199254740993,5\nb,y,NA,9007199254740992,5\nc,x,4,3,5\nd,,6,4,5\n");
    run("load t.csv");
}

TEST(select_keeps_what_every_option_allows)
{
    load_table();
    assert_json("select t where=t.kind==x where=t.\"mass (g)\">2; show ans", "row_names", "['c']");
    assert_json("select t where=t.id==9007199254740993; show ans", "row_names", "['a']");
    assert_json("select t where='t.kind != x'; show ans", "row_names", "['b']");
    assert_json("select t rows=3,0..1 columns=1..2,kind missing=drop; show ans", "row_names", "['a']");
    assert_json("select t without=kind,2 missing=drop; show ans", "values", "[[2,5],[4,5],[6,5]]");
    assert_json("m = generate integers shape=50x2x3; select m sample=7", "shape", "[7,2,3]");
    refused("select t columns=mas", "mas", "mass (g)");
    refused("select t rows=4", "no row 4");
    refused("select t where=t.id=3", "==");
    refused("select t where=t.id>big", "big");
    refused("select t where=t.id==NaN", "NaN", "missing=drop");
    refused("select t where=t.\"mass (g)\"!=nan", "missing=drop");
    assert_json("select t where=t.kind!=NaN; show ans", "row_names", "['a','b','c']");
    refused("select m where=t.id>1", "50", "4");
}

TEST(where_compares_two_columns)
{
    write_text("t.csv", "n,m,truth,guess\n1,1,x,x\n2,1,y,x\n3,4,y,y\n4,,t.guess,\n");
    assert_json("load t.csv; select t where=t.truth!=t.guess; show ans.n", "values", "[2]");
    assert_json("select t where='truth == t.guess'; show ans.n", "values", "[1,3]");
    assert_json("select t where=t.truth>t.guess; show ans.n", "values", "[2]");
    assert_json("select t where=t.truth=='t.guess'; show ans.n", "values", "[4]");
    assert_json("select t where=n>=m; show ans.n", "values", "[1,2]");
    assert_json("c = count t.guess; select t where=t.n>c.distinct; show ans.n", "values", "[3,4]");
    assert_json("x = generate moves; select t where=t.truth==x; show ans.n", "values", "[1]");
    run("select t where=truth!=guess");
    assert_holds(complained(), "the text \"guess\"");
    run("select t where=truth!=t.gues");
    assert_holds(complained(), "the text \"t.gues\"");
    refused("select t where=t.truth==t.n", "text with t.n", "numbers");
    refused("select t where=t.n==t.nn", "no column called nn");
    refused("select t where=t.n==x", "4", "100,000");
}

TEST(where_orders_only_dates_that_have_the_year_first)
{
    write_text("t.csv",
               "n,dmy,mdy,worded,iso,version\n1,04-09-2012,9/4/12 8:30,4 Sep 2012,2012-09-04,1.2.10\n"
               "2,10-02-2014,2/10/14 9:00,10 Feb 2014,2014-02-10,1.3.11\n");
    run("load t.csv");
    refused("select t where=dmy>=01-01-2014", "date", "04-09-2012");
    refused("select t where=mdy<2014-01-01", "date");
    refused("select t where=worded<t.iso", "date", "Feb");
    refused("select t where=iso>31/01/2014", "date", "31/01/2014");
    assert_json("select t where=iso>=2014-01-01; show ans.n", "values", "[2]");
    assert_json("select t where=dmy==04-09-2012; show ans.n", "values", "[1]");
    assert_json("select t where=version>1.2.10; show ans.n", "values", "[2]");
}

TEST(columns_are_chosen_by_pattern_unless_one_has_that_name)
{
    write_text("t.csv", "MntA,b,MntB,x*,xy\n1,2,3,4,5\n");
    assert_json("load t.csv; select t columns=b,Mnt*,x*", "columns", "['b','MntA','MntB','x*']");
    assert_json("select t without=Mnt?,*y", "columns", "['b','x*']");
    refused("select t columns=Amt*", "no column like Amt*", "MntA");
}

TEST(wide_tables_and_full_workspaces_find_each_name)
{
    enum { MANY = 100 };
    run("x = generate integers shape=2x%d; t = table x", MANY);
    char *columns = scratch(MANY, 16), *end = columns;
    for (int j = MANY - 1; j >= 0; j--) {
        run("v%d = select t columns=x_%d", j, j);
        end += snprintf(end, 16, " t.x_%d", j);
    }
    run("u = table%s; drop v7 v70; v70 = select t columns=x_3", columns);
    for (int j = 0; j < MANY; j++) {
        const double wanted = kl_real_at(value_of("x"), j);
        assert_near(number_of(formatted("u.x_%d", j).text), wanted, 0);
        if (j != 7 && j != 70) assert_near(number_of(formatted("v%d.x_%d", j, j).text), wanted, 0);
    }
    assert_string_equal(tested->workspace.bindings[tested->workspace.count - 1].name, "v70");
    refused("show v7", "no value called v7");
    refused("table t t.x_85", "two columns", "x_85");
    refused("wide = generate integers shape=2x1048577; table wide", "1,048,576", "1,048,577");
}

TEST(describe_counts_missing_cells_and_groups_rows)
{
    load_table();
    assert_json("u = select t columns=1,3; describe u", "std", "[2,0]");
    assert_json("describe u", "missing", "[1,0]");
    assert_json("describe u by=t.kind", "group", "['x','x','y','y']");
    assert_json("describe u by=t.kind", "mean", "[3,5,null,5]");
    VECTOR("far", 4e15, 4e15 + 1, 4e15 + 2);
    assert_json("describe far", "std", "[1]");
}

TEST(scaling_keeps_text_missing_cells_and_constants)
{
    load_table();
    assert_json("u = select t without=id; z = scale u; show z", "values", "[[-1,0],[null,0],[0,0],[1,0]]");
    assert_json("show z.kind", "values", "['x','y','x',null]");
    assert_json("scale u method=minmax; show ans", "values", "[[0,0],[null,0],[0.5,0],[1,0]]");
    VECTOR("v", 3e200, 4e200);
    assert_json("transpose v; scale ans method=unit; show ans", "values", "[[0.6,0.8]]");
}

TEST(tables_join_only_what_lines_up)
{
    load_table();
    VECTOR("v", 1, 2, 3, 4);
    assert_json("m = generate integers shape=4x2; table t.flat v again=t.kind m", "columns",
                "['flat','v','m_0','m_1']");
    assert_json("show ans.v", "row_names", "['a','b','c','d']");
    assert_json("add t 1; show ans.flat", "values", "[[6],[6],[6],[6]]");
    refused("table t t.id", "two columns");
    refused("u = select t rows=0..2; table t short=u.id", "4 rows", "3");
    refused("u = select t rows=1,0,2,3; table t other=u.id", "row names differ");
}

/* Uncorrelated, of falling variance, and keeping every distance: that is what makes them the components. */
TEST(principal_components_diagonalise_the_covariance)
{
    static const int64_t sizes[][2] = {{9, 1}, {40, 2}, {300, 3}, {500, 37}, {6, 20}};
    for (int trial = 0; trial < KL_LENGTH(sizes); trial++) {
        int64_t rows = sizes[trial][0], columns = sizes[trial][1];
        const kl_value *points = new_blobs("x", KL_FLOAT64, rows, columns, 3, 1, 1e6);
        const json_t *shares =
            json_object_get(json_of(formatted("p = pca x dims=%ld", columns).text), "explained");
        const double *p = value_of("p")->data;
        double total = 0, before = 0, after = 0;
        for (int64_t i = 0; i < rows * columns; i++) total += p[i] * p[i];
        for (int64_t a = 0; a < columns; a++) {
            before += pow(kl_real_at(points, a) - kl_real_at(points, columns + a), 2);
            after += pow(p[a] - p[columns + a], 2);
            double share = json_number_value(json_array_get(shares, (size_t)a));
            assert_true(a == 0 || share <= json_number_value(json_array_get(shares, (size_t)a - 1)));
            for (int64_t b = 0; b <= a; b++) {
                double product = 0;
                for (int64_t i = 0; i < rows; i++) product += p[i * columns + a] * p[i * columns + b];
                assert_near(product / total, a == b ? share : 0, 1e-10);
            }
        }
        assert_near(after, before, 1e-9);
    }
    load_table();
    assert_json("u = select t columns=1,3; pca u dims=1; show ans", "values", "[[-2],[null],[0],[2]]");
    refused("pca u dims=3", "2 columns");
}

TEST(a_bad_cell_is_told_by_its_column_name)
{
    write_text("t.csv", "kind,a,b,c\nx,1,2,3\ny,4,NA,Inf\nz,7,8,9\n");
    refused("load t.csv; scale t", "row 1 ", "column 2 (c).");
    refused("kmeans t k=2", "row 1 ", "column 2 (c).");
    refused("u = select t without=c; kmeans u k=2", "row 1 ", "column 1 (b).");
    VECTOR("v", 1, INFINITY);
    refused("scale v", "column 0.");
}

TEST(a_misspelt_column_gets_the_nearest)
{
    load_table();
    refused("select t columns=falt", "Did you mean flat?", "kind, mass (g), id, flat");
    refused("select t where=falt>1", "Did you mean flat?");
    refused("select t without=knid", "Did you mean kind?");
    refused("load t.csv text=knid", "Did you mean kind?");
}

TEST(a_selection_that_keeps_no_row_says_why)
{
    load_table();
    run("select t where=kind==X");
    assert_holds(complained(), "no row is kept: none meets where=");
    run("select t where=kind==y missing=drop");
    assert_holds(complained(), "no row is kept: missing=drop");
    assert_json("select t where=kind==y", "notes", "[]");
}

TEST(scaling_spans_the_range_of_float64)
{
    VECTOR("v", 1.7e308, -1.7e308);
    run("z = scale v");
    assert_near(number_of("z"), sqrt(0.5), 1e-15);
    assert_json("scale v method=minmax; show ans", "values", "[1,0]");
}

int test_shaping(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(select_keeps_what_every_option_allows),
        LISTED(where_compares_two_columns),
        LISTED(where_orders_only_dates_that_have_the_year_first),
        LISTED(columns_are_chosen_by_pattern_unless_one_has_that_name),
        LISTED(wide_tables_and_full_workspaces_find_each_name),
        LISTED(describe_counts_missing_cells_and_groups_rows),
        LISTED(scaling_keeps_text_missing_cells_and_constants),
        LISTED(tables_join_only_what_lines_up),
        LISTED(principal_components_diagonalise_the_covariance),
        LISTED(a_bad_cell_is_told_by_its_column_name),
        LISTED(a_misspelt_column_gets_the_nearest),
        LISTED(a_selection_that_keeps_no_row_says_why),
        LISTED(scaling_spans_the_range_of_float64),
    };
    return cmocka_run_group_tests_name("shaping", tests, NULL, NULL);
}
