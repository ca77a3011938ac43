#include "app/commands/commands.h"
#include "tests/support/support.h"

/* The first statement's words, with | between. */
static kl_small_string words_of(const char *text)
{
    statement read;
    kl_small_string joined = {""};
    next_statement(&(lexer){.at = text, .defined = &tested->defined}, &read);
    for (int i = 0; i < read.count; i++)
        joined = formatted("%s%s%s", joined.text, i ? "|" : "", read.words[i].text);
    statement_free(&read);
    return joined;
}

TEST(words_are_cut_as_a_shell_cuts_them)
{
    tested->defined = (definitions){(const char *[]){"A=old", "A=two words; x", "E="}, 3};
    assert_string_equal(words_of("\n # note\n load 'a #1'\"; b\" c#d # e\nnext").text, "load|a #1; b|c#d");
    assert_string_equal(words_of("a \\\r\n b\\ c '' \"\\\"\\n\"; d").text, "a|b c||\"\\n");
    assert_string_equal(words_of("$A '$A' \"<${A}>\" $E ${B:-7}x 5$").text,
                        "two words; x|$A|<two words; x>||7x|5$");
    refused("list\nshow $B", "test.kl:2: $B is not set", "-D B=");
    refused("list\n\nshow 'x\n", "test.kl:3:", "quote");
}

TEST(values_are_named_as_the_contract_says)
{
    write_text("2024-sales.csv.gz", "1\n2\n");
    assert_json("load 2024-sales.csv.gz", "name", "'_2024_sales'");
    assert_json("a=count _2024_sales; b =count a.count; c= count b.count; d = count c.count", "value", "[1]");
    assert_json("generate moves n=7; show ans; timing; list; plot a; show ans", "shape", "[7]");
    refused("all = generate moves", "reserved");
    refused("2x = generate moves", "cannot be a name");
    refused("x = list", "no value");
    refused("drop a nothing", "nothing");
    run("show a; drop a b");
    refused("show a", "no value called a");
}

TEST(a_misspelt_word_gets_the_nearest_known_one)
{
    run("points = generate blobs n=50; r = kmeans points k=2");
    refused("swep points", "Did you mean sweep?");
    refused("sweep points metirc=x", "Did you mean metric?");
    refused("sweep pionts", "Did you mean points?");
    refused("show r.lables", "Did you mean labels?");
    refused("generate blob", "Did you mean blobs?");
    refused("count r.labels strategy=per-tiles", "Did you mean per-tile?");
    refused("help strategy", "Did you mean strategies?");
    refused("points", "show points");
}

TEST(options_are_checked_before_anything_runs)
{
    run("x = generate blobs n=50");
    assert_json("sweep x k=6,2..4,1e1..20:5,3", "k", "[2,3,4,6,10,15,20]");
    static const char *const wrong[] = {"sweep x k=0..3",
                                        "sweep x k=5..2",
                                        "sweep x k=2..",
                                        "sweep x k=1..1e9",
                                        "sweep x k=",
                                        "kmeans x k=2.5",
                                        "sweep x tolerance=-1",
                                        "sweep x tolerance=nan",
                                        "set memory=12Q",
                                        "set device=gpu:x",
                                        "count x range=3",
                                        "add x x block=100",
                                        "generate integers shape=3x"};
    for (int i = 0; i < KL_LENGTH(wrong); i++) refused(wrong[i], strrchr(wrong[i], ' ') + 1, "will not do");
    refused("kmeans x k=2 k=3", "twice");
    refused("kmeans x 3", "one word too many");
    refused("silhouette x", "needs LABELS");
    assert_json("set memory=1.5G", "memory", "1610612736");
}

TEST(a_failure_stops_a_script_unless_it_keeps_going)
{
    refused("x = generate moves n=5\nx = load absent.csv\ny = generate moves", "test.kl:2: ");
    assert_json("list", "names", "['x']");
    tested->keep_going = true;
    refused("x = load absent.csv\nr = count x\nshow r\ny = generate moves",
            "test.kl:1: ", "test.kl:2: ", "test.kl:3: ");
    assert_json("x = generate moves n=6; count x; list", "names", "['x','y','ans']");
}

TEST(source_runs_a_script_and_tells_where_it_failed)
{
    write_text("good.kl", "\xef\xbb\xbfx = generate moves n=9\r\n");
    write_text("bad.kl", "\nnonsense\n");
    write_text("loop.kl", "source loop.kl\n");
    assert_json("source good.kl; count x", "total", "9");
    refused("source bad.kl", "bad.kl:2: there is no command", "test.kl:1: sourced");
    refused("source loop.kl", "32 deep");
}

TEST(history_replays)
{
    tested->defined = (definitions){(const char *[]){"F=my $file's.csv"}, 1};
    write_text("my $file's.csv", "\"a b\",c\n1,2\n1,3\n");
    write_text("inner.kl", "t = load $F\n");
    run("source inner.kl; help");
    refused("count nothing", "nothing");
    run("r = count t.'a b'; history out=again.kl; drop all");
    assert_string_equal(file_text("again.kl"), "t = load \"my \\$file's.csv\"\nr = count \"t.a b\"\n");
    assert_json("source again.kl; show r.count", "values", "[2]");
}

TEST(every_command_has_its_help)
{
    const command *entry;
    for (int i = 0; (entry = command_at(i)); i++) {
        run("help %s", entry->name);
        assert_holds(printed(), entry->example);
        const option *form;
        for (int j = 0; (form = option_at(entry, j)); j++) {
            assert_true(strlen(form->help) > 0 && strlen(form->help) < 170);
            assert_holds(printed(), formatted("  %s=", form->name).text);
        }
    }
    for (const help_topic *topic = help_topics; topic->name; topic++) {
        run("help %s", topic->name);
        assert_true(strlen(printed()) >= strlen(topic->text) - 2);
    }
}

TEST(a_script_is_seen_to_compute_before_it_runs)
{
    assert_true(computes("list; r = count x"));
    assert_true(computes("b=bench runs=3 strategy=auto count x"));
    assert_false(computes("load a.csv; show a # count a"));
}

TEST(history_replays_commands_that_made_files)
{
    run("x = generate moves n=9; save x x.npy; plot x; plot x out=x.svg; timing out=a.csv append=yes");
    run("save x x.npy overwrite=yes; b=bench out=b.csv runs=1 strategy=auto count x; history out=again.kl");
    assert_string_equal(file_text("again.kl"),
                        "x = generate moves n=9\n"
                        "save x x.npy overwrite=yes\n"
                        "plot x\n"
                        "plot x out=x.svg overwrite=yes\n"
                        "timing out=a.csv append=yes\n"
                        "save x x.npy overwrite=yes\n"
                        "b=bench out=b.csv runs=1 overwrite=yes strategy=auto count x\n");
    run("source again.kl");
}

TEST(habits_from_other_programs_get_the_way_to_say_it)
{
    write_text("t.csv", "kind,mass\na,1\nb,2\n");
    run("load t.csv");
    refused("head t", "Did you mean show?");
    refused("help filter", "Did you mean select?");
    refused("exit", "Did you mean quit?");
    refused("pwd", "no command pwd. To list");
    refused("generate blobs --help", "help generate blobs");
    write_text("-h", "1\n");
    run("load '-h'");
    refused("kmeans t --k=2", "as k=N");
    refused("kmeans t k = 2", "as k=N");
    refused("set device cpu", "as device=auto|cpu");
    refused("silhouette t kind", "Did you mean t.kind?");
    refused("show t[0]", "select t rows=");
    refused("m = t.mass", "m = select t.mass");
    assert_json("m = select t.mass; show m", "values", "[1,2]");
}

TEST(a_file_in_the_wrong_role_or_misspelt_gets_the_way_out)
{
    write_text("sales.csv", "1\n2\n");
    write_text("job.kl", "load sales.csv\n");
    refused("load sales.cvs", "cannot open sales.cvs", "Did you mean sales.csv?");
    refused("contents ./sales", "Did you mean sales.csv?");
    refused("source jbo.kl", "Did you mean job.kl?");
    refused("load nothing-like-it.csv", "working folder");
    refused("load job.kl", "source job.kl");
    run("load job.kl format=documents; source job.kl");
    refused("save copy.csv sales", "save sales copy.csv");
}

TEST(a_count_past_any_integer_is_still_spelled)
{
    assert_string_equal(kl_format_large_count(1234567).text, "1,234,567");
    assert_string_equal(kl_format_large_count(1e30).text, "1e+30");
}

TEST(other_words_for_clustering_get_the_command)
{
    refused("clustering x", "Did you mean cluster?");
    refused("dbscan x", "Did you mean hdbscan?");
    refused("evalclusters x", "Did you mean sweep?");
    refused("elbow x", "Did you mean sweep?");
    refused("silhouette_score x y", "Did you mean silhouette?");
    refused("ari x y", "Did you mean agreement?");
}

int test_shell(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(words_are_cut_as_a_shell_cuts_them),
        LISTED(values_are_named_as_the_contract_says),
        LISTED(a_misspelt_word_gets_the_nearest_known_one),
        LISTED(options_are_checked_before_anything_runs),
        LISTED(a_failure_stops_a_script_unless_it_keeps_going),
        LISTED(source_runs_a_script_and_tells_where_it_failed),
        LISTED(history_replays),
        LISTED(every_command_has_its_help),
        LISTED(a_script_is_seen_to_compute_before_it_runs),
        LISTED(history_replays_commands_that_made_files),
        LISTED(habits_from_other_programs_get_the_way_to_say_it),
        LISTED(a_file_in_the_wrong_role_or_misspelt_gets_the_way_out),
        LISTED(a_count_past_any_integer_is_still_spelled),
        LISTED(other_words_for_clustering_get_the_command),
    };
    return cmocka_run_group_tests_name("shell", tests, NULL, NULL);
}
