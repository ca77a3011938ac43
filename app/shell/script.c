/* Runs statements one after another, from a text or a stream. */
#include <stdlib.h>

#include "app/render/text.h"
#include "app/shell/call.h"
#include "engine/core/collectives.h"
#include "formats/input.h"

static void echo(const session *in, const char *from, const char *to)
{
    FILE *out = in->console.out;
    for (const char *end; from < to; from = end + 1) {
        end = from + KL_MIN((ptrdiff_t)strcspn(from, "\n"), to - from);
        fputs(end == from || *from == '#' ? "" : "kloupe> ", out);
        put_text(out, formatted("%.*s", (int)(end - from), from).text, false);
        fputc('\n', out);
    }
}

bool goes_on(const session *in, exit_status status, bool in_script)
{
    return !in->quitting && (status == EXIT_DONE || (status == EXIT_FAILED && in->keep_going && in_script));
}

/* Runs the complete statements, and leaves the lexer at the start of an unfinished one. With `is_all`, no
 * more text is coming, so an unfinished statement is an error. */
static exit_status run_complete(session *in, lexer *from, script_place where, bool is_all)
{
    exit_status status = EXIT_DONE;
    for (lex_outcome lexed = LEXED;
         (lexed == LEXED || lexed == LEX_FAULT) && goes_on(in, status, where.file);) {
        statement next;
        const char *start = from->at;
        lexed = next_statement(from, &next);
        where.line = next.line;
        if (in->echoes) echo(in, start, from->at);
        const char *fault = lexed == LEX_FAULT ? from->fault
                            : lexed == LEX_NEEDS_MORE && is_all
                                ? "the text ends within quotes or after a \\. Close the quote"
                                : NULL;
        exit_status last = lexed == LEXED || fault ? run_statement(in, &next, where, fault) : EXIT_DONE;
        status = KL_MAX(status, last);
        statement_free(&next);
    }
    return status;
}

exit_status run_text(session *in, const char *text, script_place from)
{
    in->expects_compute |= computes(text);
    return run_complete(in, &(lexer){.at = text, .line = 1, .defined = &in->defined}, from, true);
}

/* Runs each statement as soon as its last line arrives, so that another program can drive kloupe through a
 * pipe. */
exit_status run_stream(session *in, FILE *stream, const char *name)
{
    if (in->context.ranks.size > 1) {
        fputs("kloupe-mpi has no prompt, and only one rank gets the standard input. Give a script with -f or "
              "-c\n",
              in->console.err);
        return EXIT_USAGE;
    }
    char *line = malloc(LONGEST_COMMAND + 2), *pending = NULL;
    script_place where = {.file = name};
    lexer from = {.at = "", .line = 1, .defined = &in->defined};
    exit_status status = EXIT_DONE;
    bool has_memory = line != NULL;
    for (bool is_all = false;
         has_memory && !is_all && !from.has_given_up && goes_on(in, status, where.file);) {
        is_all = !fgets(line, LONGEST_COMMAND + 2, stream);
        if (atomic_load(in->cancel)) status = EXIT_INTERRUPTED;
        const char *more = is_all ? "" : pending ? line : kl_skip_bom(line);
        char *joined;
        has_memory = status == EXIT_INTERRUPTED || asprintf(&joined, "%s%s", from.at, more) >= 0;
        if (status == EXIT_INTERRUPTED || !has_memory) break;
        free(pending);
        from.at = pending = joined;
        exit_status last = run_complete(in, &from, where, is_all);
        status = KL_MAX(status, last);
    }
    free(line);
    free(pending);
    if (!has_memory) fputs("error: not enough memory to read the script\n", in->console.err);
    return has_memory ? status : EXIT_FAILED;
}

kl_status read_script(kl_job *job, const char *path, char **text)
{
    kl_text_file file;
    kl_read_text_at(job, path, &file);
    *text = file.bytes;
    return kl_check_same_on_all_ranks(job, job->status == KL_OK ? (uint64_t)file.length : 0, "the script");
}

bool computes(const char *text)
{
    lexer from = {.at = text};
    bool found = false;
    for (lex_outcome lexed = LEXED; !found && (lexed == LEXED || lexed == LEX_FAULT);) {
        statement next;
        lexed = next_statement(&from, &next);
        for (int i = 0, used; i < KL_MIN(next.count, 3); i++) {
            const char *sign = strchr(next.words[i].text, '=');
            const command *named = find_command(sign && i < 2 ? sign + 1 : next.words[i].text, NULL, &used);
            found |= named && named->flags & (COMPUTES | RUNS_COMMAND);
        }
        statement_free(&next);
    }
    return found;
}

bool is_unfinished(const char *text)
{
    lexer from = {.at = text};
    lex_outcome lexed = LEXED;
    while (lexed == LEXED || lexed == LEX_FAULT) {
        statement next;
        lexed = next_statement(&from, &next);
        statement_free(&next);
    }
    return lexed == LEX_NEEDS_MORE;
}
