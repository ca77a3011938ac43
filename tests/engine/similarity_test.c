#include "tests/support/support.h"

#include <sys/stat.h>

#include "engine/core/sparse.h"

/* Words w0, w1... in clumps, of which every seventh has no vector; and documents of them, as dense weights.
 */
typedef struct {
    int64_t words, columns;
    double *vectors;
} lexicon;

static lexicon make_vectors(int64_t words, int64_t columns)
{
    lexicon made = {words, columns, scratch(words * columns, sizeof(double))};
    double *centres = scratch((words / 12 + 1) * columns, sizeof *centres);
    for (int64_t i = 0; i < (words / 12 + 1) * columns; i++) centres[i] = random_normal();
    FILE *file = fopen("v.bin", "wb");
    fprintf(file, "%ld %ld\n", words - kl_divide_up(words, 7), columns);
    for (int64_t term = 0; term < words; term++) {
        if (term % 7 == 0) continue;
        const double *centre = centres + random_below(words / 12 + 1) * columns,
                     size = term == 5 ? 0 : 0.1 + random_uniform();
        fprintf(file, "w%ld ", term);
        for (int64_t j = 0; j < columns; j++) {
            float element = (float)((centre[j] + random_normal()) * size / sqrt((double)columns));
            made.vectors[term * columns + j] = (double)element;
            fwrite(&element, sizeof element, 1, file);
        }
    }
    fclose(file);
    run("load v.bin");
    return made;
}

static double *make_documents(const char *name, int64_t count, int64_t words, int64_t used)
{
    double *weights = scratch(count * words, sizeof *weights);
    FILE *file = fopen(formatted("%s.txt", name).text, "w");
    for (int64_t row = 0; row < count; row++) {
        for (int64_t left = row == 1 ? 0 : row == 2 ? 400 : random_below(40); left > 0; left--) {
            int64_t term = (int64_t)(pow(random_uniform(), 2) * (double)used);
            weights[row * words + term]++;
            fprintf(file, "W%ld, ", term);
        }
        fputc('\n', file);
    }
    fclose(file);
    run("load %s.txt format=documents", name);
    return weights;
}

static double dot(const double *a, const double *b, int64_t length)
{
    double sum = 0;
    for (int64_t j = 0; j < length; j++) sum += a[j] * b[j];
    return sum;
}

static double *reference_matrix(lexicon of, kl_term_weighting rule)
{
    double *matrix = scratch(of.words * of.words, sizeof *matrix);
    for (int64_t s = 0; s < of.words; s++) {
        matrix[s * of.words + s] = 1;
        for (int64_t t = 0; t < s; t++) {
            const double *u = of.vectors + s * of.columns, *v = of.vectors + t * of.columns;
            double squares = dot(u, u, of.columns) * dot(v, v, of.columns),
                   cosine = dot(u, v, of.columns) / (rule.squared ? squares : sqrt(squares));
            if (cosine > rule.threshold)
                matrix[s * of.words + t] = matrix[t * of.words + s] = pow(cosine, rule.exponent);
        }
    }
    return matrix;
}

static double *times_matrix(const double *bags, int64_t count, const double *matrix, int64_t words)
{
    double *product = scratch(count * words, sizeof *product);
    for (int64_t at = 0; at < count * words; at++)
        for (int64_t t = 0; bags[at] != 0 && t < words; t++)
            product[at / words * words + t] += bags[at] * matrix[at % words * words + t];
    return product;
}

static double *reference_scores(const double *a, int64_t rows, const double *b, int64_t columns,
                                const double *matrix, int64_t words, bool raw)
{
    const double *spread_a = times_matrix(a, rows, matrix, words),
                 *spread_b = times_matrix(b, columns, matrix, words);
    double *scores = scratch(rows * columns, sizeof *scores);
    for (int64_t at = 0; at < rows * columns; at++) {
        int64_t x = at / columns * words, y = at % columns * words;
        double own = dot(spread_a + x, a + x, words), other = dot(spread_b + y, b + y, words);
        scores[at] = dot(spread_a + x, b + y, words);
        if (!raw) scores[at] = own > 0 && other > 0 ? fmax(-1, fmin(1, scores[at] / sqrt(own * other))) : 0;
    }
    return scores;
}

static void assert_scores(const double *wanted, int64_t count)
{
    const kl_value *score = value_of("r.score");
    assert_int_equal(kl_elements(score), count);
    for (int64_t i = 0; i < count; i++) assert_near(kl_real_at(score, i), wanted[i], 1e-10);
}

/* The ranking must be that of the whole matrix, which must be in `full`: best first, and ties by index. */
static void assert_ranked(const char *command, int64_t top, bool skips_self)
{
    run("ranked = %s top=%ld", command, top);
    const kl_value *full = value_of("full.score"), *score = value_of("ranked.score"),
                   *index = value_of("ranked.index");
    int64_t columns = kl_columns(full);
    assert_int_equal(kl_columns(index), top = KL_MIN(top, columns - skips_self));
    for (int64_t row = 0; row < kl_rows(full); row++) {
        const double *all = (const double *)full->data + row * columns;
        kl_match last = {(double)INFINITY, -1};
        for (int64_t at = row * top; at < (row + 1) * top; at++) {
            kl_match next = {kl_real_at(score, at), kl_integer_at(index, at)};
            assert_in_range(next.index, 0, columns - 1);
            assert_true(kl_beats(last, next) && next.score == all[next.index] &&
                        !(skips_self && next.index == row));
            last = next;
        }
        int64_t better = 0;
        for (int64_t j = 0; j < columns; j++)
            better += !(skips_self && j == row) && kl_beats((kl_match){all[j], j}, last);
        assert_int_equal(better, top - 1);
    }
}

TEST(soft_cosines_are_their_definition)
{
    enum { WORDS = 700, QUERIES = 37, DOCUMENTS = 150 };
    static const kl_term_weighting rules[] = {
        {0.45, 1, false}, {0.3, 2.5, false}, {-0.2, 3, false}, {0.6, 1, true}};
    lexicon words = make_vectors(WORDS, 37);
    const double *a = make_documents("a", QUERIES, WORDS, WORDS),
                 *b = make_documents("b", DOCUMENTS, WORDS, 600);
    for (int i = 0; i < KL_LENGTH(rules); i++) {
        const double *matrix = reference_matrix(words, rules[i]);
        kl_small_string rule =
            formatted("vectors=v threshold=%g exponent=%g denominator=%s", rules[i].threshold,
                      rules[i].exponent, rules[i].squared ? "squared" : "norms");
        for (int raw = 0; raw < 2; raw++) {
            run("r = similarity a b %s normalize=%s", rule.text, raw ? "no" : "yes");
            assert_scores(reference_scores(a, QUERIES, b, DOCUMENTS, matrix, WORDS, raw),
                          QUERIES * DOCUMENTS);
            if (!testing_gpu()) continue;
            run("q = similarity a b %s normalize=%s device=cpu", rule.text, raw ? "no" : "yes");
            assert_memory_equal(value_of("r.score")->data, value_of("q.score")->data,
                                sizeof(double[QUERIES][DOCUMENTS]));
            assert_near(number_of("r.clipped"), number_of("q.clipped"), 0);
        }
        run("r = similarity a %s", rule.text);
        assert_scores(reference_scores(a, QUERIES, a, QUERIES, matrix, WORDS, false), QUERIES * QUERIES);
    }
}

TEST(tfidf_is_taken_over_the_collection)
{
    enum { WORDS = 300, QUERIES = 3, DOCUMENTS = 50 };
    const double *matrix = reference_matrix(make_vectors(WORDS, 16), (kl_term_weighting){0.45, 1, false});
    double *a = make_documents("a", QUERIES, WORDS, WORDS), *b = make_documents("b", DOCUMENTS, WORDS, 200);
    for (int64_t term = 0; term < WORDS; term++) {
        double holders = 0;
        for (int64_t row = 0; row < DOCUMENTS; row++) holders += b[row * WORDS + term] > 0;
        for (int64_t row = 0; row < QUERIES + DOCUMENTS; row++)
            (row < QUERIES ? a + row * WORDS : b + (row - QUERIES) * WORDS)[term] *=
                holders > 0 ? log2(DOCUMENTS / holders) : 0;
    }
    run("similarity a b vectors=v; r = similarity a b vectors=v weight=tfidf");
    assert_scores(reference_scores(a, QUERIES, b, DOCUMENTS, matrix, WORDS, false), QUERIES * DOCUMENTS);
}

/* Far closer than the screen can tell, on both sides, and across several tiles of rows. */
TEST(the_threshold_is_decided_in_float64)
{
    enum { PAIRS = 330, COLUMNS = 300 };
    FILE *vectors = fopen("v.txt", "w"), *text = fopen("d.txt", "w");
    for (int pair = 0; pair < PAIRS; pair++) {
        double u[COLUMNS], v[COLUMNS], cosine = 0.45 + (pair % 3 ? 1e-12 : -1e-12);
        for (int j = 0; j < COLUMNS; j++) {
            u[j] = random_normal();
            v[j] = random_normal();
        }
        double along = dot(u, v, COLUMNS) / dot(u, u, COLUMNS);
        for (int j = 0; j < COLUMNS; j++) v[j] -= along * u[j];
        double across = sqrt((1 - cosine * cosine) * dot(u, u, COLUMNS) / dot(v, v, COLUMNS));
        for (int side = 0; side < 2; side++) {
            fprintf(vectors, "\n%c%d", "ab"[side], pair);
            for (int j = 0; j < COLUMNS; j++)
                fprintf(vectors, " %.17g", side ? cosine * u[j] + across * v[j] : u[j]);
        }
        fprintf(text, "a%d b%d\n", pair, pair);
    }
    fclose(vectors);
    fclose(text);
    assert_json("load v.txt; load d.txt format=documents; similarity d vectors=v top=1", "term_pairs", "220");
    assert_json("similarity d vectors=v threshold=1", "term_pairs", "0");
    assert_json("similarity d vectors=v threshold=-1", "term_pairs", "217470");
}

TEST(documents_are_ranked_as_their_scores_are)
{
    make_vectors(200, 20);
    make_documents("b", 900, 200, 200);
    run("a = select b rows=0..69; full = similarity a b vectors=v");
    for (int64_t top = 1; top < 4000; top *= 7) assert_ranked("similarity a b vectors=v", top, false);
    run("full = similarity a vectors=v");
    assert_ranked("similarity a vectors=v", 5, true);
    assert_ranked("similarity a vectors=v", 70, true);
}

TEST(the_term_matrix_is_kept_until_its_inputs_change)
{
    make_vectors(200, 20);
    make_documents("d", 40, 200, 150);
    run("similarity d vectors=v; r = similarity d query='w1 w199 w198 new' vectors=v");
    assert_holds(complained(), "kept from before");
    const kl_value *with_kept = value_of("r.score");
    run("e = select d rows=0..39; r = similarity e query='w1 w199 w198 new' vectors=v");
    assert_null(strstr(complained(), "kept from before"));
    assert_scores(with_kept->data, 40);
    run("similarity d vectors=v threshold=0.5; v = select v rows=0..99; similarity d vectors=v "
        "threshold=0.5");
    assert_null(strstr(complained(), "kept from before"));
}

TEST(cosines_of_rows_hold_at_any_scale_and_type)
{
    static const struct {
        kl_dtype dtype;
        int64_t columns;
        double offset, scale;
    } cases[] = {{KL_FLOAT32, 50, 0, 1},
                 {KL_FLOAT32, 3, 30, 1e30},
                 {KL_FLOAT64, 17, 0, 1e200},
                 {KL_FLOAT64, 1, 0, 1e-300},
                 {KL_INT8, 4, 0, 1}};
    enum { ROWS = 1300, QUERIES = 45 };
    for (int i = 0; i < KL_LENGTH(cases); i++) {
        int64_t columns = cases[i].columns;
        kl_value *x = new_array("x", cases[i].dtype, ROWS, columns);
        double *plain = scratch(ROWS * columns, sizeof *plain),
               *wanted = scratch(QUERIES * ROWS, sizeof *wanted);
        for (int64_t at = columns; at < ROWS * columns; at++) {
            double value = (cases[i].offset + random_normal()) * cases[i].scale;
            set_element(x, at, kl_is_float(x->dtype) ? value : rint(value));
            plain[at] = kl_real_at(x, at) / cases[i].scale;
        }
        for (int64_t at = 0; at < QUERIES * ROWS; at++) {
            const double *u = plain + at / ROWS * columns, *v = plain + at % ROWS * columns;
            double squares = dot(u, u, columns) * dot(v, v, columns);
            wanted[at] = squares > 0 ? dot(u, v, columns) / sqrt(squares) : 0;
        }
        run("q = select x rows=0..%d; r = similarity q x; full = similarity q x", QUERIES - 1);
        assert_scores(wanted, QUERIES * ROWS);
        assert_ranked("similarity q x", 3, false);
        assert_ranked("similarity q x", 300, false);
        run("x = select x rows=0..399; full = similarity x");
        assert_ranked("similarity x", 4, true);
    }
}

TEST(labels_go_by_majority_and_then_to_the_nearest)
{
    write_text("b.csv", "kind,x,y\nnear,1,0\nfar,1,0.1\nNA,1,0.2\nfar,1,0.3\nnear,1,0.4\n");
    write_text("a.csv", "x,y\n1,0\n");
    run("load a.csv; load b.csv");
    assert_json("similarity a b top=3 labels=b.kind; show ans.predicted", "values", "['near']");
    assert_json("similarity a b top=4 labels=b.kind; show ans.predicted", "values", "['far']");
    assert_json("similarity a b top=5 labels=b.kind; show ans.predicted", "values", "['near']");
    refused("similarity a b labels=b.kind", "top=");
    refused("similarity b a top=1 labels=b.kind", "1 rows", "5 labels");
}

static void load_small_case(void)
{
    write_text("v.txt", "CAT 0 1\nCat 1 0\nkitten 4 3\ndog 3 4\nDog 1 0\n");
    write_text("d.txt", "cat cat fish\nkitten fish\n");
    run("load v.txt format=vectors; load d.txt format=documents");
}

TEST(a_term_takes_its_own_spelling_or_else_the_first_that_folds_to_it)
{
    load_small_case();
    assert_json("similarity d vectors=v normalize=no; show ans.score", "values", "[[5,2.2],[2.2,2]]");
    assert_json("similarity d query=DOG vectors=v normalize=no; show ans.score", "values", "[[1.6,0.96]]");
    assert_json("nearest v dog top=2", "word", "['kitten','CAT']");
    assert_json("nearest v Dog top=1", "word", "['Cat']");
    assert_json("nearest v KITTEN top=9", "score", "[0.96,0.8,0.8,0.6]");
    refused("nearest v cow", "cow");
}

TEST(a_score_is_explained_and_matches_are_shown_by_their_words)
{
    load_small_case();
    assert_json("r = similarity d vectors=v normalize=no explain=0,1", "term_b", "['kitten','fish']");
    assert_json("show r", "contribution", "[1.2,1]");
    run("similarity d vectors=v top=1");
    assert_holds(printed(), "0  cat cat fish\n    0.6957  1  kitten fish\n");
    assert_holds(complained(), "2 of 3 terms have vectors");
    run("set format=csv; show ans");
    assert_holds(printed(), "row,index,score,text\n0,1,0.695701085237,\"kitten fish\"\n");
    run("set format=table; plot r");
    assert_holds(printed(), "2.200");
}

TEST(what_cannot_be_compared_is_refused)
{
    load_small_case();
    VECTOR("holed", 1, (double)NAN);
    refused("similarity holed v", "row 0", "missing");
    refused("x = generate blobs n=9 d=3; similarity x v", "3 columns", "2");
    refused("similarity d v", "vectors=");
    refused("similarity v d", "format=documents");
    refused("similarity x vectors=v", "vectors= is for documents");
    refused("similarity d vectors=x", "no names");
    refused("similarity d explain=0,2", "2x2");
    refused("similarity d vectors=v threshold=-1 exponent=0.5", "negative");
    refused("x = generate blobs n=2e6; similarity x", "2000000x2000000", "TiB", "top=");
    make_vectors(1500, 4);
    make_documents("d", 400, 1500, 1500);
    refused("drop x; set memory=4M; similarity d vectors=v threshold=0 top=1", "threshold=0 keeps",
            "Raise it");
}

static double column_sum(const double *bags, int64_t count, int64_t words, int64_t term)
{
    double sum = 0;
    for (int64_t row = 0; row < count; row++) sum += bags[row * words + term];
    return sum;
}

static double *reference_terms(const double *bags, int64_t count, int64_t words, bool tfidf, int min_count)
{
    double *matrix = scratch(count * words, sizeof *matrix);
    for (int64_t term = 0; term < words; term++) {
        if (column_sum(bags, count, words, term) < min_count) continue;
        double holders = 0;
        for (int64_t row = 0; row < count; row++) holders += bags[row * words + term] > 0;
        for (int64_t at = term; at < count * words; at += words)
            matrix[at] = bags[at] * (tfidf ? log2((double)count / holders) : 1);
    }
    for (double *row = matrix; row < matrix + count * words; row += words) {
        const double length = sqrt(dot(row, row, words));
        for (int64_t term = 0; length > 0 && term < words; term++) row[term] /= length;
    }
    return matrix;
}

/* Returns the number of a word that make_documents wrote. */
static int64_t word_number(const char *text)
{
    return strtol(text + 1, NULL, 10);
}

static void assert_terms(const double *bags, int64_t count, int64_t words, bool tfidf, int min_count)
{
    run("x = terms d weight=%s min_count=%d; save x x.npy overwrite=yes; dense = load x.npy",
        tfidf ? "tfidf" : "tf", min_count);
    const double *wanted = reference_terms(bags, count, words, tfidf, min_count);
    const kl_value *dense = value_of("dense");
    const kl_texts *names = value_of("x")->column_names;
    int64_t columns = 0;
    for (int64_t term = 0; term < words; term++) columns += column_sum(bags, count, words, term) >= min_count;
    assert_int_equal(dense->dtype, KL_FLOAT64);
    assert_int_equal(kl_rows(dense), count);
    assert_int_equal(kl_columns(dense), columns);
    assert_int_equal(names->count, columns);
    for (int64_t j = 0; j < columns; j++) {
        assert_true(j == 0 || strcmp(kl_text(names, j - 1), kl_text(names, j)) < 0);
        for (int64_t row = 0, term = word_number(kl_text(names, j)); row < count; row++)
            assert_near(kl_real_at(dense, row * columns + j), wanted[row * words + term], 1e-13);
    }
}

TEST(the_matrix_of_terms_is_its_definition)
{
    for (int64_t words = 9; words <= 900; words *= 100) {
        const double *bags = make_documents("d", 150, words, words);
        for (int tfidf = 0; tfidf < 2; tfidf++) {
            assert_terms(bags, 150, words, tfidf, 4);
            assert_terms(bags, 150, words, tfidf, 1);
        }
        run("x = terms d");
        assert_int_equal(kl_sparse_of(kl_look_up(&tested->workspace, "x")->value) != NULL, words == 900);
    }
}

TEST(rows_of_terms_have_the_cosines_of_their_documents)
{
    make_documents("d", 60, 700, 700);
    run("full = similarity d weight=tfidf; x = terms d weight=tfidf; r = similarity x");
    assert_scores(value_of("full.score")->data, kl_elements(value_of("full.score")));
}

TEST(terms_keep_row_names_and_give_zeros_where_nothing_has_weight)
{
    assert_int_equal(mkdir("notes", 0700), 0);
    write_text("notes/a.txt", "the the");
    write_text("notes/b.txt", "The \xc3\xa9t\xc3\xa9 zoo");
    run("d = load notes format=documents; x = terms d weight=tfidf");
    assert_holds(complained(), "1 of the rows is all 0");
    assert_string_equal(kl_text(value_of("x")->row_names, 1), kl_text(value_of("d")->row_names, 1));
    assert_string_equal(kl_text(value_of("x")->column_names, 2), "\xc3\xa9t\xc3\xa9");
    for (int i = 0; i < 6; i++) assert_near(kl_real_at(value_of("x"), i), i < 4 ? 0 : sqrt(0.5), 1e-15);
    assert_json("terms d", "shape", "[2,3]");
}

TEST(weights_that_are_not_counts_are_counted_by_document)
{
    write_text("d.jsonl", "{\"a\": 0.25, \"b\": -1e-200}\n{\"b\": 3, \"c\": 4}\n");
    run("d = load d.jsonl format=documents");
    assert_json("count d of=terms", "count", "[1,2,1]");
    assert_holds(complained(), "once a document");
    assert_json("terms d", "shape", "[2,3]");
    run("x = terms d min_count=2");
    assert_near(kl_real_at(value_of("x"), 0), -1, 0);
    assert_near(kl_real_at(value_of("x"), 1), 1, 0);
}

TEST(terms_are_counted_over_all_documents)
{
    const double *bags = make_documents("d", 150, 900, 900);
    run("c = count d of=terms");
    const kl_value *terms = value_of("c.value"), *counts = value_of("c.count");
    for (int64_t i = 0; i < kl_elements(terms); i++)
        assert_near(kl_real_at(counts, i), column_sum(bags, 150, 900, word_number(kl_text_at(terms, i))), 0);
    double total = 0;
    for (int64_t term = 0; term < 900; term++) total += column_sum(bags, 150, 900, term);
    assert_near(number_of("c.total"), total, 0);

    write_text("e.txt", "plum fig fig\n\npear fig apple pear plum\n");
    assert_json("e = load e.txt format=documents; count e of=terms", "value",
                "['apple','fig','pear','plum']");
    assert_json("count e of=terms top=3", "value", "['fig','pear','plum']");
    assert_json("count e of=terms top=3", "distinct", "4");
    assert_json("count e of=terms top=9", "count", "[3,2,2,1]");
}

TEST(documents_given_for_a_matrix_point_to_terms)
{
    write_text("d.txt", "fig pear\nfig\nplum\n");
    run("d = load d.txt format=documents; count d");
    assert_holds(complained(), "of=terms");
    refused("kmeans d k=2", "documents", "x = terms d");
    refused("pca d", "x = terms d");

    write_text("t.csv", "text,author,stars\nfig pear,ann,1\nfig,bo,2\nplum,cy,6\n");
    assert_json("t = load t.csv column=text; describe t", "mean", "[3]");
    assert_holds(complained(), "with terms");
    refused("u = select t without=stars; count u", "of=terms");
}

TEST(what_has_no_terms_is_refused)
{
    write_text("d.txt", "the the\nand\n");
    refused("x = generate blobs n=9; terms x", "format=documents");
    refused("count x of=terms", "format=documents");
    refused("d = load d.txt format=documents; terms d min_count=3", "min_count=3", "is 2");
    refused("count d of=terms range=0..3", "range=");
    refused("d = load d.txt format=documents stopwords=english; terms d", "no terms");
    assert_json("count d of=terms top=2", "count", "[]");
}

int test_similarity(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(soft_cosines_are_their_definition),
        LISTED(tfidf_is_taken_over_the_collection),
        LISTED(the_threshold_is_decided_in_float64),
        LISTED(documents_are_ranked_as_their_scores_are),
        LISTED(the_term_matrix_is_kept_until_its_inputs_change),
        LISTED(cosines_of_rows_hold_at_any_scale_and_type),
        LISTED(labels_go_by_majority_and_then_to_the_nearest),
        LISTED(a_term_takes_its_own_spelling_or_else_the_first_that_folds_to_it),
        LISTED(a_score_is_explained_and_matches_are_shown_by_their_words),
        LISTED(what_cannot_be_compared_is_refused),
        LISTED(the_matrix_of_terms_is_its_definition),
        LISTED(rows_of_terms_have_the_cosines_of_their_documents),
        LISTED(terms_keep_row_names_and_give_zeros_where_nothing_has_weight),
        LISTED(weights_that_are_not_counts_are_counted_by_document),
        LISTED(terms_are_counted_over_all_documents),
        LISTED(documents_given_for_a_matrix_point_to_terms),
        LISTED(what_has_no_terms_is_refused),
    };
    return cmocka_run_group_tests_name("similarity", tests, NULL, NULL);
}
