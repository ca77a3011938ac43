/* Expressions: their grammar, their functions against the C library's in long double, and their messages. */
#include "tests/support/matrices.h"

static void assert_gives(const char *expression, const char *values)
{
    assert_json(formatted("calc \"%s\"; show ans", expression).text, "values", values);
}

TEST(precedence_is_pythons)
{
    static const struct {
        const char *text;
        double value;
    } cases[] = {{"-2^2", -4},
                 {"2^-1", 0.5},
                 {"2^3^2", 512},
                 {"2 ** 3 * 2", 16},
                 {"(-2)^3", -8},
                 {"7 - 2 - 1", 4},
                 {"-7 % 3", 2},
                 {"7 % -3", -2},
                 {"12 / 2 / 3", 2},
                 {"1 < 2 < 2", 0},
                 {"3 > 2 > 1", 1},
                 {"(3 > 2) > 1", 0},
                 {"not 1 == 2", 1},
                 {"1 or 0 and 0", 1},
                 {"not 0 and 0", 0},
                 {"round(2.5) + round(3.5)", 6},
                 {"floor(-.5)", -1},
                 {"--1e2", 100},
                 {"clip(9, 1, 3) + min(1, 2) * max(4, 5)", 8},
                 {"if(0, 1, 2) - if(-1, 4, 8)", -2},
                 {"'a' < 'b'", 1},
                 {"log10(1000) + log2(8) + 10^3 + 9^.5", 1009},
                 {"0^0", 1},
                 {"fill(0 / 0, 5) + missing(1 % 0)", 6},
                 {"9007199254740993 > 9007199254740992", 1},
                 {"-9007199254740993 == -9007199254740992", 0}};
    for (int i = 0; i < KL_LENGTH(cases); i++) {
        run("r = calc \"%s\"", cases[i].text);
        assert_near_at(number_of("r"), cases[i].value, 0, cases[i].text, __FILE__, __LINE__);
    }
    assert_json("calc 1 + 2; show ans", "values", "3");
}

/* Fails unless `got` is one of the two float64 around `wanted`. */
static void assert_faithful(double got, long double wanted, const char *what, double x, double y)
{
    const double nearest = (double)wanted;
    if (isnan(nearest) ? isnan(got)
                       : got == nearest || got == nextafter(nearest, wanted > nearest ? (double)INFINITY
                                                                                      : -(double)INFINITY))
        return;
    fail_msg("%s of %a and %a gives %a, and not %a", what, x, y, got, nearest);
}

TEST(elementary_functions_are_within_one_place)
{
    static const double edges[] = {0,
                                   -0.0,
                                   1,
                                   -1,
                                   2,
                                   -3,
                                   0.5,
                                   5e-324,
                                   1e-310,
                                   1.7e308,
                                   -1e-17,
                                   709.7,
                                   -745,
                                   1e3,
                                   -2.5,
                                   (double)INFINITY,
                                   -(double)INFINITY};
    enum { EDGES = KL_LENGTH(edges), COUNT = 6000 };
    double *x = new_array("x", KL_FLOAT64, COUNT, 0)->data, *y = new_array("y", KL_FLOAT64, COUNT, 0)->data;
    for (int i = 0; i < COUNT; i++) {
        const double spread =
            ldexp(random_uniform() - 0.3, (int)random_below(i % 3 ? 24 : 1200) - (i % 3 ? 14 : 600));
        x[i] = i < EDGES * EDGES ? edges[i / EDGES] : i % 3 == 1 ? 1 + spread : spread;
        y[i] = i < EDGES * EDGES ? edges[i % EDGES]
                                 : (random_uniform() - 0.5) * (i % 2 ? 9 : 1400 / log(fabs(x[i])));
    }
    static const struct {
        const char *name;
        long double (*reference)(long double);
    } functions[] = {{"exp", expl},   {"log", logl},     {"log1p", log1pl},
                     {"log2", log2l}, {"log10", log10l}, {"sqrt", sqrtl}};
    for (int f = 0; f < KL_LENGTH(functions); f++) {
        run("r = calc %s(x)", functions[f].name);
        const double *r = value_of("r")->data;
        for (int i = 0; i < COUNT; i++)
            assert_faithful(r[i], functions[f].reference(x[i]), functions[f].name, x[i], 0);
    }
    run("r = calc x^y");
    const double *r = value_of("r")->data;
    for (int i = 0; i < COUNT; i++) assert_faithful(r[i], powl(x[i], y[i]), "pow", x[i], y[i]);
}

TEST(arrays_broadcast_and_reduce)
{
    write_text("t.csv", "a,b\n1,10\n2,\n6,30\n");
    run("load t.csv; across = select t columns=a; across = transpose across");
    VECTOR("two", 100, 200);
    assert_gives("t + two", "[[101,210],[102,null],[106,230]]");
    assert_gives("t.a + across", "[[2,4,12]]");
    assert_gives("t / (rowsum(t.a) + t.a)", "[[0.5,5],[0.5,null],[0.5,2.5]]");
    assert_gives("t.a - mean(t.a)", "[-2,-1,3]");
    assert_gives("sum(t) + median(t * 2)", "[[13,80]]");
    assert_gives("rowsum(t)", "[[11],[null],[36]]");
    assert_gives("rowsum(t.a) * sum(t)", "[[9,40],[18,80],[54,240]]");
    assert_gives("std(t.a) == sqrt(7) and rownorm(across) == sqrt(41)", "[[1]]");
    assert_json("y = calc t*2; show y.b", "values", "[[20],[null],[60]]");
    kl_value *cube = new_array("cube", KL_FLOAT64, 3, 1);
    cube->ndim = 3;
    cube->shape[2] = 1;
    assert_json("calc cube + rowsum(cube) + mean(cube)", "shape", "[3,1,1]");
    kl_job job;
    kl_job_begin(&job, &tested->context);
    kl_value *no_columns = kl_matrix(&job, KL_FLOAT64, 2, 0);
    kl_bind(&job, &tested->workspace, "none", no_columns);
    kl_release(no_columns);
    kl_job_free(&job);
    assert_gives("rownorm(none) + 1", "[[1],[1]]");
    refused("calc t + t.a", "character 3", "3x2 and 3", "rowsum(VECTOR)");

    for (int64_t columns = 1; columns < 600; columns = 7 * columns + 2) {
        const kl_value *x = new_correlated("x", KL_FLOAT32, 9000 / columns, columns, 0),
                       *down = new_correlated("down", KL_INT8, 9000 / columns, 1, 0),
                       *along = new_correlated("along", KL_FLOAT64, 1, columns, 0);
        run("y = calc \"if(x > 0, x * down, along - x)\"");
        const kl_value *y = value_of("y");
        for (int64_t i = 0; i < kl_elements(x); i++)
            assert_near(kl_real_at(y, i),
                        kl_real_at(x, i) > 0 ? kl_real_at(x, i) * kl_real_at(down, i / columns)
                                             : kl_real_at(along, i % columns) - kl_real_at(x, i),
                        0);
    }
    assert_json("calc \"x / rowsum(x) * 0.1\"", "dtype", "'float32'");
    assert_json("calc x + down", "dtype", "'float64'");
}

TEST(missing_gives_missing_and_new_ones_are_counted)
{
    VECTOR("v", -1, 0, (double)NAN, 4);
    assert_gives("(v > 0) + (v or 1) + v^0 + min(v, 9)", "[1,2,null,7]");
    assert_json("calc v + 1", "notes", "[]");
    run("calc \"sqrt(v) / v\"");
    assert_holds(complained(), "2 values are undefined");
    run("calc mean(sqrt(v))");
    assert_holds(complained(), "1 value is undefined");
}

TEST(text_and_long_integers_compare_exactly)
{
    write_text("t.csv", "the kind,other,id\nb,b,9007199254740993\nit's,a,9007199254740992\n,c,-5\n");
    run("load t.csv");
    assert_gives("t.`the kind` == 'it''s'", "[0,1,null]");
    assert_gives("t.`the kind` > t.other", "[0,1,null]");
    assert_gives("missing(t.`the kind`) + (t.other != 'unseen')", "[1,1,2]");
    assert_gives("t.id == 9007199254740993", "[1,0,0]");
    assert_gives("t.id < -4", "[0,0,1]");
    refused("calc t.other + 1", "can only be compared");
    refused("calc \"t.other == 1\"", "compares text with a number");
}

TEST(an_error_points_to_its_place)
{
    VECTOR("speed", 1, 2);
    refused("calc \"1 + sped * 2\"", "character 5, \"sped * 2\"", "Did you mean speed?");
    refused("calc \"2 * sqr(speed)\"", "character 5", "Did you mean sqrt?");
    refused("calc \"speed +\"", "at the end");
    refused("calc \"(speed + 1\"", "character 1", "not closed");
    refused("calc \"speed = 1\"", "character 7", "==");
    refused("calc \"min(speed)\"", "min takes 2 arguments");
    refused("calc \"abs(speed, 2)\"", "abs takes 1 argument");
    refused("calc \"2speed\"", "write *");
    refused("calc \"'open\"", "quote is not closed");
    char deep[4000] = "calc ";
    memset(deep + 5, '(', 3000);
    refused(deep, "64 deep");
    for (int i = 0; i < 3000; i++) deep[5 + i] = i % 2 ? '+' : '1';
    refused(deep, "1000 parts");
    deep[5 + 799] = '\0';
    refused(deep, "too long");
}

int test_calc(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(precedence_is_pythons),
        LISTED(elementary_functions_are_within_one_place),
        LISTED(arrays_broadcast_and_reduce),
        LISTED(missing_gives_missing_and_new_ones_are_counted),
        LISTED(text_and_long_integers_compare_exactly),
        LISTED(an_error_points_to_its_place),
    };
    return cmocka_run_group_tests_name("calc", tests, NULL, NULL);
}
