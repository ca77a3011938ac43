#include "engine/core/compare.h"
#include "tests/support/support.h"

static int by_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

enum { WORD_SIZE = 64 };
typedef char word_text[WORD_SIZE];

/* Writes reads of uneven length, some of them empty, from a genome with repeats. Returns their k-mers,
 * sorted. */
static word_text *write_reads(int reads, int k, bool is_canonical, int64_t *count)
{
    enum { GENOME = 3000, LONGEST = 150 };
    char genome[GENOME + LONGEST];
    for (int i = 0; i < GENOME + LONGEST; i++)
        genome[i] = "ACGT"[i > GENOME / 2 && i < GENOME ? 0 : random_below(4)];
    word_text *words = scratch((int64_t)reads * LONGEST, WORD_SIZE);
    FILE *file = fopen("reads.fa", "w");
    *count = 0;
    for (int i = 0; i < reads; i++) {
        char read[LONGEST + 1] = "";
        const int length = i % 7 == 3 ? 0 : (int)random_below(LONGEST);
        memcpy(read, genome + random_below(GENOME), (size_t)length);
        if (length > 0 && i % 3 == 0) read[random_below(length)] = "ACGTN"[random_below(5)];
        fprintf(file, ">%d\n%s\n", i, read);
        for (int first = 0; first + k <= length; first++) {
            if (memchr(read + first, 'N', (size_t)k)) continue;
            word_text reverse = "";
            for (int j = 0; j < k; j++)
                reverse[k - 1 - j] = "TGCA"[strcspn("ACGT", (char[]){read[first + j], 0})];
            memcpy(words[(*count)++],
                   is_canonical && memcmp(reverse, read + first, (size_t)k) < 0 ? reverse : read + first,
                   (size_t)k);
        }
    }
    fclose(file);
    qsort(words, (size_t)*count, WORD_SIZE, by_text);
    return words;
}

static void assert_fields_agree(const char *field)
{
    assert_true(
        kl_values_agree(value_of(formatted("a.%s", field).text), value_of(formatted("b.%s", field).text)));
}

static void assert_kmers(int reads, int k, bool is_canonical)
{
    int64_t count, distinct = 0, once = 0;
    word_text *words = write_reads(reads, k, is_canonical, &count);
    run("g = load reads.fa; r = kmers g k=%d canonical=%s", k, is_canonical ? "yes" : "no");
    const kl_value *values = value_of("r.value"), *counts = value_of("r.count");
    for (int64_t first = 0, end = 0; first < count; first = end, distinct++) {
        while (end < count && strcmp(words[end], words[first]) == 0) end++;
        assert_true(distinct < kl_elements(values));
        assert_string_equal(kl_text_at(values, distinct), words[first]);
        assert_int_equal(kl_integer_at(counts, distinct), end - first);
        once += end - first == 1;
    }
    assert_int_equal(kl_elements(values), distinct);
    assert_int_equal(number_of("r.distinct"), distinct);
    assert_int_equal(number_of("r.total"), count);
    assert_int_equal(number_of("r.multiplicity") == 1 ? number_of("r.spectrum") : 0, once);

    run("a = kmers g k=%d canonical=%s top=40; b = sort r by=-count; b = select b rows=0..%ld", k,
        is_canonical ? "yes" : "no", KL_MIN(distinct, 40) - 1);
    assert_fields_agree("count");
    for (int64_t i = 0; i < KL_MIN(distinct, 40); i++)
        assert_string_equal(kl_text_at(value_of("a.value"), i), kl_text_at(value_of("b.value"), i));
}

TEST(kmers_are_the_words_of_each_read)
{
    static const int lengths[] = {1, 2, 6, 8, 9, 16, 17, 30, 31};
    for (int i = 0; i < KL_LENGTH(lengths); i++) assert_kmers(120, lengths[i], i % 2);
    assert_kmers(120, 31, true);
}

/* Half the genome is one letter, which overfills its partition. */
TEST(kmers_that_outgrow_memory_are_counted_by_partitions)
{
    int64_t count;
    write_reads(3000, 21, true, &count);
    run("g = load reads.fa; a = kmers g k=21 canonical=yes top=900; whole = kmers g k=21 canonical=yes");
    run("set memory=1M gpu_memory=1M; b = kmers g k=21 canonical=yes top=900");
    assert_int_equal(number_of("b.total"), count);
    static const char *const fields[] = {"value", "count", "distinct", "missing", "multiplicity", "spectrum"};
    for (int i = 0; i < KL_LENGTH(fields); i++) assert_fields_agree(fields[i]);
    run("b = kmers g k=21 canonical=yes; a = kmers g k=21 canonical=yes device=cpu");
    assert_true(kl_values_agree(value_of("whole.value"), value_of("b.value")));
    assert_true(kl_values_agree(value_of("whole.count"), value_of("b.count")));
}

TEST(kmers_take_any_alphabet)
{
    write_text("few.fa", ">a\nAACNA\n");
    run("g = load few.fa");
    assert_json("kmers g k=2 canonical=yes", "value", "['AA','AC']");
    assert_json("kmers g k=2", "missing", "2");
    assert_json("kmers g k=9", "total", "0");
    write_text("t.fa", ">a\nTTG\n");
    assert_json("g = load t.fa; kmers g k=2 canonical=yes", "value", "['AA','CA']");
    refused("kmers g k=32 canonical=yes", "31 at most");
    write_text("p.faa", ">p\nACDEFGHIKLMNPQRSTVWY\n");
    assert_json("p = load p.faa; kmers p k=14 top=2", "value", "['ACDEFGHIKLMNPQ','CDEFGHIKLMNPQR']");
    refused("kmers p k=15", "20 symbols", "14 at most");
    refused("kmers p k=3 canonical=yes", "DNA");
    VECTOR("x", 10, -3, 10, -3, (double)NAN, 9);
    assert_json("kmers x k=2", "value", "['-3 10','10 -3']");
    assert_json("kmers x k=2", "count", "[1,2]");
}

TEST(kmers_are_named_in_every_output)
{
    write_text("g.fa", ">a\nACGAC\n");
    run("g = load g.fa; r = kmers g k=2; save r r.csv; save r r.json; save all all.h5; drop all; restore "
        "all.h5; show r");
    assert_holds(printed(), "GA");
    assert_string_equal(file_text("r.csv"), "value,count\nAC,2\nCG,1\nGA,1\n");
    assert_holds(file_text("r.json"), "[\"AC\",\"CG\",\"GA\"]");
    assert_json("t = select r if=\"count > 1\"; show t.value", "values", "['AC']");
    run("plot r; plot r kind=counts");
    assert_holds(printed(), "spectrum of 3 distinct 2-mers");
    assert_holds(printed(), "CG");
}

/* Compares each position with every other in the same context. */
static double log_likelihood_by_definition(const kl_value *x, int order, int highest)
{
    const int64_t width = kl_columns(x), length = kl_elements(x);
    int64_t *scored = scratch(length, sizeof *scored), count = 0;
    for (int64_t at = 0; at < length; at++) {
        bool is_whole = at % width >= highest;
        for (int back = 0; is_whole && back <= highest; back++) is_whole = !isnan(kl_real_at(x, at - back));
        if (is_whole) scored[count++] = at;
    }
    const double *states = x->data;
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        double context = 0, same = 0;
        for (int64_t j = 0; j < count; j++) {
            if (memcmp((const char *)(states + scored[i] - order), (const char *)(states + scored[j] - order),
                       (size_t)order * 8) != 0)
                continue;
            context++;
            same += states[scored[i]] == states[scored[j]];
        }
        sum += log(same / context);
    }
    assert_int_equal(number_of("r.total"), count);
    return sum;
}

TEST(each_order_is_scored_on_the_same_positions)
{
    static const int cases[][2] = {{3, 0}, {3, 3}, {2, 20}, {40, 5}};
    for (int trial = 0; trial < KL_LENGTH(cases); trial++) {
        const int states = cases[trial][0], highest = cases[trial][1];
        kl_value *x = new_array("x", KL_FLOAT64, 15, 50);
        for (int64_t i = 0; i < 750; i++)
            set_element(x, i,
                        i % 97 == 96 ? (double)NAN
                                     : (double)(i < states ? i : random_below(i % 5 ? 2 : states)) *
                                           (1 + trial % 2 * 1000));
        run("r = markov x order=%d,0..%d:%d", highest, highest, highest > 5 ? 4 : 1);
        for (int64_t i = 0; i < kl_elements(value_of("r.order")); i++) {
            const int order = (int)kl_integer_at(value_of("r.order"), i);
            const double fit = log_likelihood_by_definition(x, order, highest),
                         parameters = pow(states, order) * (states - 1);
            assert_near(kl_real_at(value_of("r.log_likelihood"), i), fit, 1e-12);
            assert_near(kl_real_at(value_of("r.parameters"), i), parameters, 0);
            assert_near(kl_real_at(value_of("r.bic"), i), parameters * log(number_of("r.total")) - 2 * fit,
                        1e-12);
        }
    }
    refused("markov x order=12", "40 states", "order=0..11");
    VECTOR("x", 1, 2, 1);
    refused("markov x", "4 states in a row");
}

TEST(a_players_order_is_found)
{
    for (int order = 0; order < 4; order++) {
        run("m = generate moves n=20000 states=4 order=%d; r = markov m order=0..4", order);
        assert_int_equal(number_of("r.best_order"), order);
    }
    run("plot r");
    assert_holds(printed(), "best order = 3");
}

/* An event's successor is the one of its id with the least later time, or at the same time the next row. */
static void assert_log_counted(const kl_value *states, const kl_value *ids, const kl_value *times)
{
    int64_t wanted[3][3] = {0};
    for (int64_t row = 0; row < kl_elements(states); row++) {
        int64_t next = -1;
        for (int64_t other = 0; other < kl_elements(states); other++) {
            const long double time = kl_exactly_at(times, other), now = kl_exactly_at(times, row);
            if (kl_exactly_at(ids, other) == kl_exactly_at(ids, row) &&
                (time > now || (time == now && other > row)) &&
                (next < 0 || time < kl_exactly_at(times, next)))
                next = other;
        }
        if (next >= 0) wanted[kl_integer_at(states, row)][kl_integer_at(states, next)]++;
    }
    run("r = transitions x by=ids time=times range=0..2");
    assert_memory_equal(value_of("r.count")->data, wanted, sizeof wanted);
}

TEST(a_log_is_sorted_and_split_for_every_type_of_id_and_time)
{
    for (int trial = 0; trial < 2 * KL_DTYPES; trial++) {
        const int64_t count = trial == 0 ? 1 : 400;
        kl_value *states = new_array("x", (kl_dtype)(trial * 7 % KL_DTYPES), count, 0),
                 *ids = new_array("ids", (kl_dtype)(trial % KL_DTYPES), count, 0),
                 *times =
                     new_array("times", (kl_dtype)((trial * 3 + trial / KL_DTYPES) % KL_DTYPES), count, 0);
        for (int64_t row = 0; row < count; row++) {
            set_element(states, row, (double)random_below(3));
            if (kl_is_float(ids->dtype))
                set_element(ids, row, row % 50 ? (double)random_below(9) / 4 : (double)NAN);
            else
                kl_write_integer(ids->data, ids->dtype, row,
                                 (int64_t)kl_mix((uint64_t)random_below(trial == 4 ? 1 : 9)));
            if (kl_is_float(times->dtype))
                set_element(times, row,
                            row % 41 ? (double)random_below(30) * (row % 2 ? 0.5 : -0.5) : (double)NAN);
            else
                kl_write_integer(times->data, times->dtype, row, (int64_t)kl_mix((uint64_t)random_below(60)));
        }
        assert_log_counted(states, ids, times);
    }
}

TEST(no_window_of_a_log_spans_two_ids_however_short_they_are)
{
    const int64_t lengths[] = {1, 2, 300, 1, 3, 4, 200, 2, 1};
    int32_t *states = new_array("x", KL_INT32, 514, 0)->data, *ids = new_array("ids", KL_INT32, 514, 0)->data;
    int64_t wanted[3][3][3] = {0};
    for (int32_t id = 0, at = 0; id < KL_LENGTH(lengths); id++) {
        for (int64_t i = 0; i < lengths[id]; i++, at++) {
            ids[at] = id;
            states[at] = (int32_t)random_below(3);
            if (i >= 3) wanted[states[at - 3]][states[at - 2]][states[at]]++;
        }
    }
    run("r = transitions x by=ids order=2 lag=2 range=0..2");
    assert_memory_equal(value_of("r.count")->data, wanted, sizeof wanted);
}

TEST(a_log_takes_columns_by_name_and_dates_as_times)
{
    write_text("e.csv", "userId,when "
                        "at,act\nann,13/01/2024,c\nbob,02/01/2024,a\nann,01/02/2023,a\n,01/01/2024,c\nbob,03/"
                        "01/2024,b\nann,02/01/2024,b\n");
    run("e = load e.csv; transitions e.act");
    assert_holds(complained(), "add by=userId time=\"when at\"");
    assert_json("transitions e.act by=userId time=\"when at\"", "count", "[[0,2,0],[0,0,1],[0,0,0]]");
    assert_holds(printed(), "1 event is left out, for want of an id");
    assert_json("transitions e.act by=e.userId", "count", "[[0,2,0],[0,0,0],[1,0,0]]");
    assert_json("transitions e.act time=e.\"when at\" lag=4", "count", "[[0,1,0],[0,0,0],[0,0,1]]");
    assert_json("markov e.act by=userId order=0..1", "total", "3");
    assert_json("kmers e.act k=3 by=userId", "value", "['cab']");
    refused("transitions e.act time=userId", "time=", "not a date");
    refused("transitions e by=userId", "one column");
    VECTOR("few", 1, 2);
    refused("transitions e.act by=few", "6 events", "2 entries");
    write_text("rows.csv", "id,act\n1,a\n2,b\n3,a\n");
    assert_json("e = load rows.csv; transitions e.act", "notes", "[]");
}

TEST(times_that_are_text_are_ordered_to_the_nanosecond)
{
    write_text("e.csv", "at,act\n2024-03-01T10:00:01Z,f\n2024-03-01T10:00:00.999999999Z,e\n9999-12-31,g\n"
                        "2024-03-01T10:00:00.0000001Z,d\n2024-03-01T11:00:00.000000099+01:00,c\n"
                        "1969-12-31 23:59:59.3,a\n1970-01-01 05:29:59.300+05:30,b\n,z\n");
    assert_json("e = load e.csv; kmers e.act k=7 time=at", "value", "['abcdefg']");
    write_text("e.csv", "at,act\n2200-01-01 00:00:00.000002,d\n2200-01-01 00:00:00.000001,c\nsoon,z\n"
                        "1969-12-31 23:59:59.3,a\n1970-01-01 05:29:59.300+05:30,b\n");
    assert_json("e = load e.csv; kmers e.act k=4 time=at", "value", "['abcd']");
    write_text("e.csv", "at,act\n1700000000000000002,b\n1700000000000000001,a\n,z\n1700000000000000002,c\n");
    assert_json("e = load e.csv; kmers e.act k=3 time=at", "value", "['abc']");
    write_text("e.csv", "at,act\n3,a\nlate,b\n1,c\n");
    refused("e = load e.csv; transitions e.act time=at", "\"late\" is not one");
}

TEST(each_row_of_a_table_of_text_is_a_sequence)
{
    write_text("t.csv", "t1,t2,t3,t4\nb,b,c,\nc,a,,\n");
    assert_json("t = load t.csv; transitions t", "count", "[[0,0,0],[0,1,1],[1,0,0]]");
    assert_json("kmers t k=3", "value", "['bbc']");
    write_text("t.csv", "user,t1,t2\nann,a,b\nbob,b,a\n");
    run("t = load t.csv; transitions t");
    assert_holds(complained(), "select t without=user");
}

TEST(predictions_are_the_likeliest_first)
{
    write_text("s.txt", "rock paper rock scissors rock paper rock rock lizard\n");
    run("s = load s.txt format=sequences; t = transitions s; u = transitions s order=2");
    assert_json("predict t after=rock", "state", "['paper','lizard','rock','scissors']");
    assert_json("predict t after=paper,ROCK", "probability", "[0.4,0.2,0.2,0.2]");
    assert_json("predict u after=paper,rock", "state", "['rock','scissors','lizard','paper']");
    refused("predict t after=lizard", "nothing was seen to follow lizard");
    refused("predict t after=papre", "Did you mean paper?");
    refused("predict u after=rock", "order 2");
    refused("predict s after=rock", "the result of transitions");
    run("m = markov s order=2");
    refused("predict m after=rock", "transitions with order=2");
    run("show u.probability; plot t.count");
    assert_holds(printed(), "paper rock");
    assert_null(json_object_get(json_of("show t.count"), "row_names"));
}

static void assert_stationary(const char *commands)
{
    run("%s", commands);
    const kl_value *shares = value_of("t.stationary"), *chances = value_of("t.probability");
    const int64_t states = kl_elements(shares);
    double sum = 0;
    for (int64_t to = 0; to < states; to++) {
        double arriving = 0;
        for (int64_t from = 0; from < states; from++)
            if (kl_real_at(shares, from) > 0)
                arriving += kl_real_at(shares, from) * kl_real_at(chances, from * states + to);
        assert_near(arriving, kl_real_at(shares, to), 1e-13);
        sum += kl_real_at(shares, to);
    }
    assert_near(sum, 1, 1e-13);
}

TEST(a_chain_has_its_stationary_distribution_or_a_reason)
{
    VECTOR("x", 0, 1, 2, 0, 1, 2, 0, 1);
    assert_stationary("t = transitions x range=-1..3");
    assert_near(kl_real_at(value_of("t.stationary"), 1), 1.0 / 3, 1e-15);
    VECTOR("x", 2, 1, 2, 0, 0, 0);
    assert_json("transitions x", "stationary", "[1,0,0]");
    VECTOR("x", 0, 1, 1, (double)NAN, 0, 2, 3, 2);
    assert_null(json_object_get(json_of("transitions x"), "stationary"));
    assert_holds(printed(), "never lead to each other");
    VECTOR("x", 0, 1, 0, 7);
    assert_null(json_object_get(json_of("transitions x"), "stationary"));
    assert_holds(printed(), "nothing was seen to follow 7");

    assert_stationary("x = generate moves n=50000 states=200 order=1; t = transitions x");
    kl_value *slow_cycle = new_array("x", KL_INT32, 1000, 0);
    for (int i = 0; i < 1000; i++) set_element(slow_cycle, i, i % 300);
    assert_stationary("t = transitions x");
    assert_near(number_of("t.stationary"), 1.0 / 300, 1e-15);
}

int test_sequences(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(kmers_are_the_words_of_each_read),
        LISTED(kmers_that_outgrow_memory_are_counted_by_partitions),
        LISTED(kmers_take_any_alphabet),
        LISTED(kmers_are_named_in_every_output),
        LISTED(each_order_is_scored_on_the_same_positions),
        LISTED(a_players_order_is_found),
        LISTED(a_log_is_sorted_and_split_for_every_type_of_id_and_time),
        LISTED(no_window_of_a_log_spans_two_ids_however_short_they_are),
        LISTED(a_log_takes_columns_by_name_and_dates_as_times),
        LISTED(times_that_are_text_are_ordered_to_the_nanosecond),
        LISTED(each_row_of_a_table_of_text_is_a_sequence),
        LISTED(predictions_are_the_likeliest_first),
        LISTED(a_chain_has_its_stationary_distribution_or_a_reason),
    };
    return cmocka_run_group_tests_name("sequences", tests, NULL, NULL);
}
