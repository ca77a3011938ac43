#include <unistd.h>
#include <zlib.h>

#include "tests/support/support.h"

static void assert_loads(const char *text, const char *options, const char *field, const char *wanted)
{
    write_text("t.csv", text);
    assert_json(formatted("load t.csv %s; show t", options).text, field, wanted);
}

TEST(one_table_loads_however_it_was_saved)
{
    static const char *const forms[] = {
        "1.5,20\n-3.25,4000\n",
        "a,b\r\n1.5,20\r\n-3.25,4000",
        "\xef\xbb\xbf"
        "a;b\r1,5;20\r-3,25;4.000\r",
        "a\tb\n1.5\t20\n-3.25\t4,000\n",
        "a|b|\n1.5|20|\n-3.25|4000|\n",
        "  1.5   20 \n -3.25 \t 4e3\n",
        "1,5 20\n-3,25 4000\n",
        "a, b\n+1.5 , 20\n\xe2\x88\x92"
        "3.25, 4000\n",
        "# made by hand\n\na,b\n1.5,20\n,\n# more\n-3.25,4000\n\n",
        "Survey, 2024, all\n\na,b\n1.5,20\n-3.25,4000\n",
        "Survey,\na,b\n1.5,20\n-3.25,4000\n",
        "sep=;\na;b\n1.5;20\n-3.25;4000\n",
        "\"a\",\"b\"\n\"1.5\",\"20\"\n\"-3.25\",\"4,000\"\n",
        "a,b\n\"1,5\",20\n\"-3,25\",4000\n",
        "\"\",\"a\",\"b\"\n\"1\",1.5,20\n\"2\",-3.25,4000\n",
        "a b\nfirst 1.5 20\nsecond -3.25 4000\n",
        ",0,1\n0,1.5,20\n1,-3.25,4000\n",
        "% three words here\n%\n1.5 20\n% and then more\n-3.25 4000\n",
        "a\t\tb\n1.5\t20\n-3.25\t\t\t4000\n",
        "a,b\n1.5,20,\n-3.25,4000,\n",
        "name,a,b\n\"Smith, \"\"J\"\"\nJr\",1.5,20\ncaf\xe9,-3.25,4000\n",
    };
    for (int i = 0; i < KL_LENGTH(forms); i++)
        assert_loads(forms[i], "", "values", "[[1.5,20],[-3.25,4000]]");
    assert_json("show t", "text", "{'name':['Smith, \\'J\\'\\nJr','café']}");
}

TEST(utf16_and_gzip_are_unpacked)
{
    write_file("t.txt",
               "\xff\xfe\xe9\0\t\0b\0\n\0"
               "1\0\t\0"
               "2\0",
               16);
    assert_json("load t.txt", "columns", "['é','b']");
    for (int member = 0; member < 2; member++) {
        gzFile file = gzopen("t.gz", "ab");
        for (int row = 0; row < 5000; row++) gzprintf(file, "%d %d\n", row, member);
        gzclose(file);
    }
    assert_json("load t.gz", "shape", "[10000,2]");
    assert_int_equal(truncate("t.gz", 5000), 0);
    refused("load t.gz", "cut short");
}

TEST(columns_get_their_own_types)
{
    const char *text = "id,zip,mass,note\n9007199254740993,00501,NA,x\n-2,90210,#N/A,\n3,10001,2.5,NA\n";
    assert_loads(text, "", "text", "{'zip':['00501','90210','10001'],'note':['x',null,null]}");
    assert_json("show t.id", "values", "[9007199254740993,-2,3]");
    assert_json("show t.mass", "values", "[null,null,2.5]");
    assert_json("count t.zip", "value", "['00501','10001','90210']");
    assert_loads(text, "text=id,2", "columns", "[]");
    assert_loads("a,a,\n1,2,3\n", "", "columns", "['a','a_1','column_2']");
    assert_loads("7\n8\n", "", "shape", "[2,1]");
}

TEST(numbers_are_correctly_rounded)
{
    enum { COUNT = 120000 };
    double *wanted = scratch(COUNT, sizeof *wanted);
    FILE *file = fopen("t.csv", "w");
    for (int i = 0; i < COUNT; i++) {
        kl_small_string text =
            formatted(i % 2 ? "%.*e" : "%.*f", (int)random_below(25),
                      random_normal() * pow(10, i % 2 ? (double)random_below(630) - 323 : 3));
        wanted[i] = strtod(text.text, NULL);
        fprintf(file, "%s%c", text.text, i % 4 == 3 ? '\n' : ',');
    }
    fclose(file);
    run("load t.csv");
    assert_memory_equal(value_of("t")->data, wanted, COUNT * sizeof *wanted);
    assert_json("load t.csv limit=29999", "shape", "[29999,4]");
}

TEST(what_stands_for_a_number_is_told)
{
    assert_loads("a,b\n1,?\n2,None\n3,4\n", "", "values", "[[1,null],[2,null],[3,4]]");
    run("load t.csv");
    assert_holds(complained(), "\"?\" on line 2");
    assert_loads("id,b\n9007199254740993,-\n,x\n", "", "text",
                 "{'id':['9007199254740993',null],'b':['-','x']}");
    write_text("t.csv", "name,price,n\na,$5,1\nb,$6,2\nTotal,$11,3\n");
    run("load t.csv");
    assert_holds(complained(), "\"$5\" on line 2");
    assert_holds(complained(), "limit=2");
}

TEST(a_limit_reads_on_past_comments_and_long_cells)
{
    for (int quoted = 0; quoted < 2; quoted++) {
        FILE *file = fopen("t.csv", "w");
        fputs(quoted ? "a,b\n1,x\n2,\"" : "a,b\n1,x\n", file);
        for (int line = 0; line < 400000; line++) fputs(quoted ? "7,words\n" : "# a note\n", file);
        fputs(quoted ? "\"\n3,y\n4,z\n" : "2,x\n3,y\n4,z\n", file);
        fclose(file);
        assert_json("load t.csv limit=3 sep=,; show t.a", "values", "[1,2,3]");
    }
}

TEST(symbols_come_one_a_line)
{
    assert_loads("rain\nsun\nrain\nlight rain\n", "", "shape", "[4,0]");
    assert_json("transitions t", "states", "['light rain','rain','sun']");
    assert_loads("weather\nsun\nrain\n", "", "text_columns", "['weather']");
    assert_loads("0\n1-5\n6+\n", "header=no", "shape", "[3,0]");
    assert_loads("6+\n0\n0\n1-5\n0\n6+\n0\n", "", "shape", "[7,0]");
    assert_loads("6+\n0\n0\n6+\n0\n", "", "text_columns", "['6+']");
    assert_holds(complained(), "add header=no");
}

TEST(what_is_guessed_is_noted_and_what_is_unsafe_is_refused)
{
    write_text("t.csv", "a,b\n1,2\n3,4\n5,1O.5\n");
    run("load t.csv");
    assert_holds(complained(), "\"1O.5\" on line 4");
    write_text("t.csv", "a,b\n1,2\n\n3,4,5\n6,7\n");
    refused("load t.csv", "line 4", "3 cells", "have 2");
    write_text("t.csv", "1,2,3\n4,5\n");
    refused("load t.csv", "line 2");
    write_text("t.csv", "a,b\n1,\"2\n3,4\n");
    refused("load t.csv", "line 2", "quote");
    write_text("t.csv", "price\n1,5\n2,25\n");
    refused("load t.csv", "decimal=", "sep=");
    assert_json("load t.csv decimal=,; show t", "values", "[[1.5],[2.25]]");
    refused("load t.csv dtype=float32", "format=raw");
    write_text("t.csv", "a,b\n");
    refused("load t.csv", "no rows");

    static const char *const doubtful[][2] = {{"colour,n\n#ff0000,1\nblue,3\n", "line 2, \"#ff0000,1\""},
                                              {"country,2020,2021\nUS,1,2\nFR,3,4\n", "header=yes"},
                                              {"item,price\n1,2,50\n2,3,75\n", "row names"},
                                              {"id\n12345678901234567890123\n", "id is read as text"},
                                              {"Report,,\n1,2,3\n4,5,6\n", "taken for a header"}};
    for (int i = 0; i < KL_LENGTH(doubtful); i++) {
        write_text("t.csv", doubtful[i][0]);
        run("load t.csv");
        assert_holds(complained(), doubtful[i][1]);
    }
    assert_loads("#,v\n1,2\n", "", "columns", "['#','v']");
    assert_loads("x\n1\n\"\"\n3\n", "", "values", "[[1],[null],[3]]");
}

TEST(fasta_records_are_separate_and_case_blind)
{
    write_text("g.txt", ">one first\r\nACg\r\ntNA\r\n\r\n>empty\r\n>two\r\nTTA");
    assert_json("load g.txt; show g", "values", "['ACGT?A','','TTA']");
    assert_json("count g", "missing", "1");
    assert_json("transitions g", "count", "[[0,1,0,0],[0,0,1,0],[0,0,0,1],[1,0,0,1]]");
    assert_json("transitions g lag=2", "total", "4");
    write_text("p.fa", ">protein\nMKLVE*\n");
    assert_json("load p.fa; count p", "value", "['E','K','L','M','V']");
    write_text("p.fa", "ACGT\n");
    refused("load p.fa", "line 1", ">");
}

TEST(a_protein_is_told_from_dna)
{
    static const char *const cases[][2] = {{">a\nGAGAGAGAGAGAGAGAGAGAGAGAGAGAGAGAMEF\n", "0"},
                                           {">silk\nGAGAGSGAGAGSGAGAGS\n", "0"},
                                           {">dna\nACGTRYACGTNNACGTACGT\n", "4"}};
    for (int i = 0; i < KL_LENGTH(cases); i++) {
        write_text("p.fa", cases[i][0]);
        assert_json("load p.fa; count p", "missing", cases[i][1]);
    }
    write_text("p.faa", ">peptide\nGNAT\n");
    assert_json("load p.faa; count p", "value", "['A','G','N','T']");
}

TEST(fastq_reads_are_sequences)
{
    write_text("r.fq", "@one x\r\nACgN\r\n+\r\n@+>I \r\n \r\n@two\nAC\nG\n+two\n+I\n@\n@none\n\n+\n\n");
    assert_json("load r.fq; show r", "values", "['ACG?','ACG','']");
    assert_json("load r.fq limit=2; show r", "row_names", "['one','two']");
    write_text("r.fq", "@one\nACGT\n+\nIIII\n@two\nACGT\n+\nII");
    refused("load r.fq", "line 5", "cut short");
    write_text("r.fq", "@one\nACGT\n+\nIIIII\n@two\nA\n+\nI\n");
    refused("load r.fq", "line 1", "damaged");

    FILE *file = fopen("r.fq", "w");
    for (int half = 0; half < 2; half++) {
        fputs(half ? "+\n" : "@folded\n", file);
        for (int line = 0; line < 150000; line++) fputs("ACGT\n", file);
    }
    fclose(file);
    assert_json("load r.fq limit=1; count r", "total", "600000");
}

TEST(prose_is_pointed_to_documents)
{
    write_text("notes.txt", "The cat sat on the mat.\nA dog barked at the moon all night.\n");
    run("load notes.txt");
    assert_holds(complained(), "format=documents");
    write_text("ragged.txt",
               "The cat sat on the mat, and then it slept.\nA dog barked at us, and then it left.\n"
               "We saw it go by, and we ran after it, but it was too fast for us.\n");
    refused("load ragged.txt", "format=documents");
    write_text("names.txt", "name\nAda King Lovelace\nLudwig van Beethoven\n");
    run("load names.txt");
    assert_null(strstr(complained(), "format=documents"));
}

int test_text_files(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(one_table_loads_however_it_was_saved),
        LISTED(utf16_and_gzip_are_unpacked),
        LISTED(columns_get_their_own_types),
        LISTED(numbers_are_correctly_rounded),
        LISTED(what_stands_for_a_number_is_told),
        LISTED(a_limit_reads_on_past_comments_and_long_cells),
        LISTED(symbols_come_one_a_line),
        LISTED(what_is_guessed_is_noted_and_what_is_unsafe_is_refused),
        LISTED(fasta_records_are_separate_and_case_blind),
        LISTED(a_protein_is_told_from_dna),
        LISTED(fastq_reads_are_sequences),
        LISTED(prose_is_pointed_to_documents),
    };
    return cmocka_run_group_tests_name("text files", tests, NULL, NULL);
}
